"""A network's linear output layer: which hidden units to give it, and its weights on them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

# The penalties to choose from, as shares of ‖Φ‖², a factor of 1.8 apart.
_SHARES = np.logspace(1, -20, 85)
# Smaller singular values, in units of the rounding of Φ, are too noisy to be trusted by default.
_TRUSTED = 10
# Plain generalised cross-validation now and then fits the noise (Kim and Gu, 2004).
_CAUTION = 1.4


class OutputLayer(NamedTuple):
    """The weights, a row per output with the bias last, and the penalty that gave them."""

    weights: Float[Array, "outputs features+1"]
    penalty: Array
    effective_parameters: Array


def solve_output_layer(
    design: Float[Array, "features rows"],
    y: Float[Array, "outputs rows"],
    weight: Float[Array, " rows"],
    penalty: ArrayLike | None,
) -> OutputLayer:
    """Minimise ‖y − wΦ − bias‖² + λ‖w‖², through the singular values σ of the centred Φ.

    Args:
        penalty: λ, or None for the one that generalised cross-validation prefers. With 0 and a
            singular Φ, the smallest weights that fit are returned.
    """
    features, observations = len(design), weight.sum()
    table = jnp.concatenate([design, y])
    means = table @ weight / observations
    centred = (table - means[:, None]) * jnp.sqrt(weight)[None]
    # One QR of [Φ y] reduces any number of rows without squaring the condition number.
    triangle = jnp.linalg.qr(centred.T, mode="r")
    left, sigma, right = jnp.linalg.svd(triangle[:, :features], full_matrices=False)
    along = left.T @ triangle[:, features:]
    beyond = jnp.sum((triangle[:, features:] - left @ along) ** 2)

    size = jnp.sum(design**2 * weight[None]) + jnp.finfo(y.dtype).tiny
    rounding = jnp.finfo(y.dtype).eps ** 2 * size
    if penalty is None:
        choices = jnp.maximum(size * _SHARES.astype(y.dtype), _TRUSTED**2 * rounding)
        penalty = _cross_validated(choices, sigma, along, beyond, observations)
    gain = jnp.where(sigma**2 > 4 * rounding, sigma / (sigma**2 + penalty), 0)
    weights = (along.T * gain[None]) @ right
    bias = means[features:] - weights @ means[:features]
    return OutputLayer(
        jnp.concatenate([weights, bias[:, None]], axis=1),
        jnp.asarray(penalty),
        len(y) * (sigma @ gain + 1),
    )


def _cross_validated(
    penalties: Array, sigma: Array, along: Array, beyond: Array, observations: Array
) -> Array:
    """Minimise error / (N − caution·effective parameters)², or take the largest penalty."""
    shrunk = 1 / (1 + sigma[None] ** 2 / penalties[:, None])
    error = beyond + shrunk**2 @ jnp.sum(along**2, axis=1)
    spare = observations - _CAUTION * (1 + jnp.sum(1 - shrunk, axis=1))
    return penalties[jnp.argmin(jnp.where(spare > 0, error / spare**2, jnp.inf))]


class _Remainder(NamedTuple):
    """What the units chosen so far leave of the candidates and of the targets."""

    candidates: Array
    targets: Array

    def without(self, direction: Array) -> "_Remainder":
        unit = direction * lax.rsqrt(direction @ direction + jnp.finfo(direction.dtype).tiny)
        return _Remainder(*(each - jnp.outer(each @ unit, unit) for each in self))


def orthogonal_least_squares(
    candidates: Float[Array, "candidates rows"],
    y: Float[Array, "outputs rows"],
    weight: Float[Array, " rows"],
    in_use: Bool[Array, " units"],
    allowed: Bool[Array, " candidates"] | None = None,
    penalty: ArrayLike = 0.0,
) -> Int[Array, " units"]:
    """Choose units one at a time, each the candidate that lowers the squared error the most.

    After the bias and the units chosen so far are projected out, a candidate p lowers the error
    by (pᵀy)² / pᵀp (Chen, Cowan and Grant, 1991). Returns the candidates' positions in order.

    Args:
        allowed: Which candidates may be chosen. None means all.
        penalty: Added to pᵀp, so that a faint candidate cannot win by fitting noise.
    """
    root = jnp.sqrt(weight)
    weighted = candidates * root[None]
    # A candidate of which only rounding is left must not win by chance.
    least = (100 * jnp.finfo(y.dtype).eps) ** 2 * jnp.sum(weighted**2, axis=1) + 1e-30 + penalty

    def add_unit(unit: Array, state: tuple[Array, Array, _Remainder]) -> tuple:
        chosen, allowed, left = state
        explained = jnp.sum((left.candidates @ left.targets.T) ** 2, axis=1)
        fall = explained / (jnp.sum(left.candidates**2, axis=1) + least)
        best = jnp.argmax(jnp.where(allowed, fall, -1))
        left = left.without(left.candidates[best])
        return chosen.at[unit].set(best), allowed.at[best].set(False), left

    allowed = jnp.ones(len(candidates), bool) if allowed is None else allowed
    left = _Remainder(weighted, y * root[None]).without(root)
    return lax.fori_loop(0, in_use.sum(), add_unit, (jnp.zeros(len(in_use), int), allowed, left))[0]
