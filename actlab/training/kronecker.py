"""A cheap stand-in for JᵀJ: one Kronecker product per layer (Martens and Grosse, 2015).

A layer's block Σ (δδᵀ ⊗ xxᵀ) is taken as (Σ δδᵀ) ⊗ mean(xxᵀ), and blocks between layers as
zero. Solving with it costs four small matrix products per layer.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Float

from actlab.networks import Factor
from actlab.training.jacobians import split_layers
from actlab.training.kernels import KernelObjective, product_in_tiles
from actlab.training.objectives import Objective, TableObjective

Solver = Callable[[Array], Array]


class Grams(NamedTuple):
    """A layer's two factors, as sums over rows.

    Attributes:
        units: Σ δδᵀ.
        inputs: Σ ‖δ‖²·xxᵀ, or its diagonal if the inputs are uncorrelated. Weighting rows by
            their sensitivity leaves out padding, and is exact for a lone unit.
    """

    units: Array
    inputs: Array


def grams_at(objective: Objective, theta: Array, uncorrelated: bool = False) -> list[Grams]:
    """Return each layer's factors at θ, or none if the Jacobian does not come in layers."""
    in_kernel = isinstance(objective, KernelObjective)
    summarise = partial(summarised, uncorrelated=uncorrelated, in_kernel=in_kernel)
    if isinstance(objective, TableObjective) and objective.block:
        return objective.sum_over_layers(summarise, theta)
    return summarise(objective.layers(theta))


def summarised(
    factors: Sequence[Factor], uncorrelated: bool = False, in_kernel: bool = False
) -> list[Grams]:
    """Sum a Jacobian's factors over their rows.

    Args:
        uncorrelated: Take the first layer's inputs as such, which halves its products.
        in_kernel: The rows are one short block of a table that has more rows than inputs.
    """
    grams, product = [], product_in_tiles if in_kernel else jnp.matmul
    for layer, (delta, x) in enumerate(factors):
        importance, flat = jnp.sum(delta**2, axis=(0, 1))[None], delta.reshape(len(delta), -1)
        # A wide table comes rotated onto uncorrelated axes.
        is_wide = len(x) > x.shape[1] and not in_kernel
        is_diagonal = is_wide or (uncorrelated and layer == 0 and len(delta) > 1)
        inputs = x**2 @ importance[0] if is_diagonal else product(x * importance, x.T)
        grams.append(Grams(flat @ flat.T, inputs))
    return grams


def inverse(grams: Sequence[Grams], stiffness: Array) -> Solver:
    """Return the map by (approximate JᵀJ + diag(stiffness))⁻¹.

    A layer's units share the stiffness of each input. With no factors, JᵀJ is taken as zero.
    """
    if not grams:
        return lambda vector: vector / stiffness
    solvers = [
        _invert(each, own[0]) for each, own in zip(grams, _split(stiffness, grams), strict=True)
    ]

    def solve(vector: Array) -> Array:
        layers = zip(solvers, _split(vector, grams), strict=True)
        return jnp.concatenate([solver(matrix).ravel() for solver, matrix in layers])

    return solve


def determined(grams: Sequence[Grams], stiffness: Array) -> Array:
    """Return the diagonal of (JᵀJ + diag(stiffness))⁻¹·JᵀJ: how far the data fix each weight.

    What two layers can both do is counted in each, so the sum is too high.
    """
    layers = []
    for each, own in zip(grams, _split(stiffness, grams), strict=True):
        if each.inputs.ndim == 1:
            each = each._replace(inputs=jnp.diag(each.inputs))
        u, v, curvatures = _axes(each, own[0])
        layers.append((u**2 @ (curvatures / (curvatures + 1)) @ v.T**2).ravel())
    return jnp.concatenate(layers)


def _split(vector: Array, grams: Sequence[Grams]) -> list[Array]:
    return split_layers(vector, tuple((len(each.units), len(each.inputs)) for each in grams))


def _invert(grams: Grams, stiffness: Float[Array, " inputs"]) -> Solver:
    """Return one layer's part of the inverse, which is diagonal on the axes U ⊗ V."""
    if grams.inputs.ndim == 1:
        u, of_units = _eigen(_shares(grams.units))
        gains = 1 / (of_units[:, None] * grams.inputs[None] + stiffness[None])
        return lambda matrix: u @ (u.T @ matrix * gains)
    if len(grams.units) == 1:
        exact = _inverse_by_cholesky(grams.inputs, stiffness)
        return lambda matrix: matrix @ exact
    u, v, curvatures = _axes(grams, stiffness)
    v, gains = lax.rsqrt(stiffness)[:, None] * v, 1 / (curvatures + 1)
    return lambda matrix: u @ ((u.T @ matrix @ v * gains) @ v.T)


def _axes(grams: Grams, stiffness: Float[Array, " inputs"]) -> tuple[Array, Array, Array]:
    """Return U, V and the curvature along each pair of their columns, where the stiffness is 1."""
    scale = lax.rsqrt(stiffness)[:, None]
    u, of_units = _eigen(_shares(grams.units))
    v, of_inputs = _eigen(scale * grams.inputs * scale.T)
    return u, v, of_units[:, None] * of_inputs[None]


def _shares(of_units: Array) -> Array:
    """Divide by Σ ‖δ‖², which the inputs' factor also holds."""
    return of_units / (jnp.trace(of_units) + 1e-30)


def _inverse_by_cholesky(gram: Array, stiffness: Array) -> Array:
    identity = np.eye(len(gram), dtype=gram.dtype)
    rounding = 200 * jnp.finfo(gram.dtype).eps * gram  # could otherwise make it indefinite
    matrix = gram + identity * (stiffness[None] + rounding)
    return cho_solve((lax.linalg.cholesky(matrix.T, symmetrize_input=False), True), identity)


def _eigen(matrix: Array) -> tuple[Array, Array]:
    axes, values = lax.linalg.eigh(matrix.T, symmetrize_input=False)
    return axes, jnp.maximum(values, 0)
