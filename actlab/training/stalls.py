"""Tell a run that has stopped short from one that has converged."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from actlab.training.loop import Problem
from actlab.training.objectives import BLOCK_ROWS, Rows, TableObjective

_NEXT_TO_NOTHING = 0.01  # of the loss of a constant
_CHANCE = 0.005  # at most this share of tables of pure noise seem to have a trend


def fall_in_reach(problem: Problem, theta: Array) -> Array:
    """Return how far the best of a few steps down the gradient would lower the objective."""
    value, gradient = jax.value_and_grad(problem.penalised)(theta)
    to_zero = (
        gradient * jnp.abs(value) / (gradient @ gradient + 1e-30)
    )  # were the objective a plane
    shares = jnp.asarray(0.5 ** np.arange(7), theta.dtype)
    return value - jnp.nanmin(lax.map(lambda s: problem.penalised(theta - s * to_zero), shares))


def learned_nothing(table: TableObjective, value: Array, trend: ArrayLike) -> Array:
    """Tell whether a run ended no better than a constant, although one input alone does better.

    On pure noise a constant is the right answer, and this is False.

    Args:
        value: The penalised objective where the run ended.
        trend: The table's `plainest_trend`.
    """
    _, y, weight = table.rows
    mean = (y @ weight / weight.sum())[:, None]
    constant = jnp.broadcast_to(table.criterion.link(mean), y.shape)
    gain = 1 - value / (weight @ table.criterion.per_row(constant, y))
    return jnp.greater(trend, 0) & (gain < jnp.minimum(_NEXT_TO_NOTHING, trend / 10))


def plainest_trend(rows: Rows) -> np.float32:
    """Return the largest share of the targets' variance that one input, or its size, explains.

    Only correlations beyond chance count. Each sum is judged against its own terms, for which
    P(sum² > t · Σ term²) ≤ 2·exp(−t/2), so that no far-out row can make a trend. All runs on a
    fold share the answer, so it is found in NumPy.
    """
    used = np.flatnonzero(rows.weight[:BLOCK_ROWS])
    x, y, weight = (np.asarray(values)[..., used].astype(float) for values in rows)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (values @ weight / (weight.sum() + 1e-30))[:, None]

    x, y = centred(x), centred(y)
    x = np.concatenate([x, centred(np.abs(x))])
    weighted, squares = y * weight, x**2
    squared_sums = (x @ weighted.T) ** 2
    is_real = squared_sums > 2 * math.log(squared_sums.size / _CHANCE) * (squares @ weighted.T**2)
    explained = np.where(is_real, squared_sums, 0).sum(axis=1) / (squares @ weight + 1e-30)
    return np.float32(explained.max() / (np.sum(y * weighted) + 1e-30))
