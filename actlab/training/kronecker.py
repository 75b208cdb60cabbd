"""A cheap stand-in for JᵀJ: one Kronecker product per layer (Martens and Grosse, 2015).

A layer's block Σ (δδᵀ ⊗ xxᵀ) is taken as (Σ δδᵀ) ⊗ mean(xxᵀ), and blocks between layers as
zero. Solving with it costs four small matrix products per layer.
"""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Float

from actlab.networks import Factor
from actlab.training.jacobians import shapes_of, split_layers

Solver = Callable[[Array], Array]


def inverse(factors: Sequence[Factor], stiffness: Array, uncorrelated: bool = False) -> Solver:
    """Return the map by (approximate JᵀJ + diag(stiffness))⁻¹.

    A layer's units share the stiffness of each input. With no factors, JᵀJ is taken as zero.

    Args:
        uncorrelated: Take the first layer's inputs as such, which halves its products.
    """
    if not factors:
        return lambda vector: vector / stiffness
    shapes = shapes_of(factors)
    solvers = [
        _invert(factors[layer], matrix[0], uncorrelated and layer == 0)
        for layer, matrix in enumerate(split_layers(stiffness, shapes))
    ]

    def solve(vector: Array) -> Array:
        layers = zip(solvers, split_layers(vector, shapes), strict=True)
        return jnp.concatenate([solver(matrix).ravel() for solver, matrix in layers])

    return solve


def _invert(factor: Factor, stiffness: Float[Array, " inputs"], uncorrelated: bool) -> Solver:
    """Return one layer's part of the inverse, which is diagonal on the axes U ⊗ V."""
    delta, x = factor
    # Weighting rows by their sensitivity leaves out padding, and is exact for a lone unit.
    importance = jnp.sum(delta**2, axis=(0, 1))[None]
    is_wide = len(x) > x.shape[1]
    if len(delta) == 1 and not is_wide:
        exact = _inverse_by_cholesky((x * importance) @ x.T, stiffness)
        return lambda matrix: matrix @ exact
    importance /= importance.sum() + 1e-30
    flat = delta.reshape(len(delta), -1)
    u, of_units = _eigen(flat @ flat.T)
    if uncorrelated or is_wide:  # a wide table comes rotated onto uncorrelated axes
        gains = 1 / (of_units[:, None] * (importance @ (x**2).T) + stiffness[None])
        return lambda matrix: u @ (u.T @ matrix * gains)
    scale = lax.rsqrt(stiffness)[:, None]  # in these units the stiffness is the identity
    v, of_inputs = _eigen(scale * ((x * importance) @ x.T) * scale.T)
    v, gains = scale * v, 1 / (of_units[:, None] * of_inputs[None] + 1)
    return lambda matrix: u @ ((u.T @ matrix @ v * gains) @ v.T)


def _inverse_by_cholesky(gram: Array, stiffness: Array) -> Array:
    identity = np.eye(len(gram), dtype=gram.dtype)
    rounding = 200 * jnp.finfo(gram.dtype).eps * gram  # could otherwise make it indefinite
    matrix = gram + identity * (stiffness[None] + rounding)
    return cho_solve((lax.linalg.cholesky(matrix.T, symmetrize_input=False), True), identity)


def _eigen(matrix: Array) -> tuple[Array, Array]:
    axes, values = lax.linalg.eigh(matrix.T, symmetrize_input=False)
    return axes, jnp.maximum(values, 0)
