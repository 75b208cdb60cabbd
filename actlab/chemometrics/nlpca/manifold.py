"""The equations of a fitted nonlinear PCA, on standardised rows z."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from actlab.models.program import Program
from actlab.stages import Chain, run
from actlab.stages.contract import Values

_GAUSS_NEWTON_STEPS = 12


class FactorBlock(NamedTuple):
    """One network's halves, t = G(z) and ẑ = H(t). Each starts with a `Dense` stage."""

    mapping: Chain
    demapping: Chain

    @property
    def factors(self) -> int:
        return len(self.demapping[0].weights)  # pyright: ignore[reportAttributeAccessIssue]


class Manifold(NamedTuple):
    """The curve or sheet that a model fits.

    Attributes:
        blocks: One for simultaneous factors. Sequential ones have one each, which models what
            the earlier ones left.
        landmarks: The scores of some training rows, `(factors, rows)`.
        noise: The mean squared residual of a cell.
    """

    blocks: tuple[FactorBlock, ...]
    landmarks: Values
    noise: Values


def encode(manifold: Manifold, z: Array) -> Array:
    """Return the scores."""
    scores = []
    for block in manifold.blocks:
        scores.append(run(block.mapping, z))
        z = z - run(block.demapping, scores[-1])
    return jnp.concatenate(scores, axis=-1)


def decode(manifold: Manifold, scores: Array) -> Array:
    """Return the points of the manifold that have these scores."""
    ends = np.cumsum([block.factors for block in manifold.blocks])
    parts = zip(manifold.blocks, jnp.split(scores, ends[:-1], axis=-1), strict=True)
    return jnp.stack([run(block.demapping, t) for block, t in parts]).sum(axis=0)


def fill(manifold: Manifold, z: Array) -> Array:
    """Fill each NaN from the point of the manifold that lies nearest to the row's known cells.

    The search starts at the nearest landmark t₀, since a curved manifold has false minima. It
    minimises ‖z − H(t)‖² + noise·‖(t − t₀)/spread‖², so that what no cell decides stays at t₀.
    """
    is_known, landmarks = ~jnp.isnan(z), manifold.landmarks.T
    known, points = jnp.where(is_known, z, 0), decode(manifold, landmarks)
    squared_distances = is_known @ (points**2).T - 2 * known @ points.T
    pull = jnp.sqrt(manifold.noise / (landmarks.var(axis=0) + 1e-12))

    def project(known: Array, is_known: Array, start: Array) -> Array:
        def residuals(t: Array) -> Array:
            misfit = jnp.where(is_known, decode(manifold, t[None])[0] - known, 0)
            return jnp.concatenate([misfit, pull * (t - start)])

        def step(_: Array, search: tuple[Array, Array]) -> tuple[Array, Array]:
            t, length = search
            r, jacobian = residuals(t), jax.jacfwd(residuals)(t)
            trial = t - length * _solve(jacobian.T @ jacobian, jacobian.T @ r)
            is_better = jnp.sum(residuals(trial) ** 2) < r @ r
            return jnp.where(is_better, trial, t), jnp.where(is_better, 1, length / 3)

        return lax.fori_loop(0, _GAUSS_NEWTON_STEPS, step, (start, jnp.ones(())))[0]

    scores = jax.vmap(project)(known, is_known, landmarks[squared_distances.argmin(axis=1)])
    return jnp.where(is_known, z, decode(manifold, scores))


def compiled(function: Callable[[Manifold, Array], Array], manifold: Manifold) -> Program:
    """Return one of the functions above for NumPy rows of any number."""
    return Program(function, manifold)  # pyright: ignore[reportArgumentType]


def with_gaps_filled(z: np.ndarray, fill: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a compiled `fill` to only the rows that need it. An empty row becomes the mean."""
    gaps = np.isnan(z)
    if not gaps.any():
        return z
    rows, filled = gaps.any(axis=1) & ~gaps.all(axis=1), np.nan_to_num(z)
    filled[rows] = fill(z[rows])
    return filled


def _solve(matrix: Array, vector: Array) -> Array:
    """Solve a small positive definite system. Batched LAPACK calls in two threads can deadlock."""
    return jax.scipy.sparse.linalg.cg(matrix, vector, tol=1e-10, maxiter=2 * len(vector))[0]
