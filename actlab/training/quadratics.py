"""The Gauss-Newton model of a loss near θ: loss + 2·gᵀp + pᵀJᵀJp, with g = Jᵀr.

It is solved in the space of the weights or of the rows, whichever is smaller, or by QR where
every digit counts.
"""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from actlab.networks import Factor
from actlab.networks.initialisation import DEEP
from actlab.training import jacobians
from actlab.training.qr import QR, factorise


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WeightSpace:
    """The model as the normal equations."""

    loss: Array
    gradient: Array
    packed_gram: Array
    shapes: jacobians.Shapes = field(metadata={"static": True})

    def step(self, pull: Array, stiffness: Array) -> Array:
        """Solve (JᵀJ + diag(stiffness))·p = −(g + pull)."""
        gram = jacobians.unpack_gram(self.packed_gram, self.shapes)
        return -_solve(_cholesky(gram, stiffness), self.gradient + pull)

    def determined(self, stiffness: Array) -> Array:
        """Return the diagonal of (JᵀJ + diag(stiffness))⁻¹·JᵀJ: how far the data fix a weight."""
        gram = jacobians.unpack_gram(self.packed_gram, self.shapes)
        stiffness += _rounding(gram, len(self.shapes))
        return 1 - stiffness * jnp.sum(_invert(_cholesky(gram, stiffness)) ** 2, axis=0)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowSpace:
    """The same model through Woodbury's identity, with K = J·diag(1/stiffness)·Jᵀ."""

    loss: Array
    gradient: Array
    residuals: Array
    factors: list[Factor]

    def step(self, pull: Array, stiffness: Array) -> Array:
        """Solve (JᵀJ + diag(stiffness))·p = −(g + pull)."""
        # Working from r rather than from g avoids subtracting two large, nearly equal vectors.
        shrunk = self.residuals - jacobians.times(self.factors, pull / stiffness)
        factor = _cholesky(jacobians.row_gram(self.factors, 1 / stiffness), 1.0)
        after = _solve(factor, shrunk.ravel()).reshape(shrunk.shape)
        return -(jacobians.transposed_times(self.factors, after) + pull) / stiffness

    def determined(self, stiffness: Array) -> Array:
        """Return how far the data fix each weight; only its sum over a layer's units is exact.

        It equals ∂ log det(I + K) / ∂ log variance, and ∂ log det(I + K) / ∂K = (I + K)⁻¹.
        """
        kernel, pull_back = jax.vjp(lambda v: jacobians.row_gram(self.factors, v), 1 / stiffness)
        inverse_root = _invert(_cholesky(kernel, 1 + _rounding(kernel, len(self.factors))))
        return pull_back(inverse_root.T @ inverse_root)[0] / stiffness


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Triangular:
    """The same model as ‖R·p + Qᵀr‖² plus a constant, where J = Q·R. See `QR` for the fields."""

    upper: Array
    norms: Array

    @property
    def loss(self) -> Array:
        return self.norms[-1]

    @property
    def gradient(self) -> Array:
        return jnp.sum(self.upper[:-1] * self.upper[-1:], axis=1)

    @property
    def reducible(self) -> Array:
        """‖Qᵀr‖², the part of the loss that an undamped step would remove."""
        return jnp.sum(self.upper[-1] ** 2)

    def step(self, pull: Array, stiffness: Array) -> Array:
        """Solve (JᵀJ + diag(stiffness))·p = −(g + pull)."""
        return self.stiffened(pull, stiffness).solution

    def determined(self, stiffness: Array) -> Array:
        """Return the diagonal of (JᵀJ + diag(stiffness))⁻¹·JᵀJ: how far the data fix a weight."""
        inverse_form = self.stiffened(0 * stiffness, stiffness).inverse_form
        return 1 - jax.vmap(inverse_form)(jnp.diag(jnp.sqrt(stiffness)))

    def stiffened(self, pull: Array, stiffness: Array) -> QR:
        """Factorise the model with one more row per weight, √stiffness·p + pull / √stiffness."""
        root = jnp.sqrt(stiffness)[None]
        rows = [
            root * np.eye(root.size, dtype=root.dtype),
            jnp.where(root > 0, pull[None] / root, 0),
        ]
        return factorise(jnp.concatenate([self.upper, jnp.concatenate(rows)], axis=1))


Quadratic = WeightSpace | RowSpace | Triangular


def linearised(loss: Array, residuals: Array, factors: list[Factor], by_rows: bool) -> Quadratic:
    """Build the model from the residuals and their Jacobian."""
    gradient = jacobians.transposed_times(factors, residuals)
    if by_rows:
        return RowSpace(loss, gradient, residuals, factors)
    return WeightSpace(loss, gradient, jacobians.packed_gram(factors), jacobians.shapes_of(factors))


def _cholesky(gram: Array, diagonal: Array | float) -> Array:
    """Factorise gram + diag(diagonal). A failure gives NaN, which rejects the step."""
    on_diagonal = jnp.eye(len(gram), dtype=bool)
    matrix = gram + jnp.where(on_diagonal, jnp.atleast_2d(diagonal), 0)
    # LAPACK stores by columns, so the transpose of this symmetric matrix needs no copy.
    return lax.linalg.cholesky(matrix.T, symmetrize_input=False)


def _rounding(gram: Array, layers: int) -> Array:
    """Return an addition to the diagonal that outweighs the rounding errors in a Gram matrix."""
    # A deep network's layers repeat each other's effects, and their errors add up.
    margin = 50 * (layers if layers > DEEP else 1)
    return margin * jnp.finfo(gram.dtype).eps * jnp.diagonal(gram)


def _solve(lower: Array, vector: Array) -> Array:
    return jax.scipy.linalg.cho_solve((lower, True), vector)


def _invert(lower: Array) -> Array:
    identity = jnp.eye(len(lower), dtype=lower.dtype)
    return lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
