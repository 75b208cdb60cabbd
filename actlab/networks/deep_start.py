"""Starting weights that carry a signal through any number of layers.

Independent draws change the signal's size by a factor in each layer, and lose some of its
directions. Both compound with depth. So each layer is made orthogonal (Saxe et al., 2014), and is
then centred and scaled on the signal that reaches it (Mishkin and Matas, 2016).
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from actlab.networks.initialisation import LayerDraw

DEEP = 3
"""From this many hidden layers on, independent draws leave too little of the signal."""

_SAMPLE_ROWS = 256
_SPREAD = 0.25  # of a unit's sum, in half-widths of its active interval
_PLACES = np.array([0.0, 0.25, -0.25, 0.5, -0.5])  # for its mean, in the same unit
_QUANTILES = np.array([NormalDist().inv_cdf((at + 0.5) / 16) for at in range(16)])
_ORTHOGONALISING_STEPS = 20  # each raises a small singular value by half


class Signal(NamedTuple):
    """A layer's inputs on a sample of rows, and which of the rows are not padding."""

    values: Float[Array, "inputs rows"]
    is_real: Bool[Array, "1 rows"]

    @staticmethod
    def of(data: Float[Array, "rows inputs"] | None, inputs: int) -> "Signal":
        """Take the first rows, or else standard normal ones. Rows of zeros are padding."""
        if data is None:
            data = jnp.asarray(np.random.default_rng(0).normal(size=(_SAMPLE_ROWS, inputs)))
        values = data[:_SAMPLE_ROWS].T
        return Signal(values, values.any(axis=0, keepdims=True))


def keeping_signal(
    layer: LayerDraw, signal: Signal, mean: Float[Array, "units 1"], half_width: Array
) -> Float[Array, "units inputs+1"]:
    """Return orthogonal weights whose sums have this mean, and a fixed share of `half_width`."""
    in_use = np.arange(len(layer.noise))[:, None] < layer.units
    weights = _orthogonal(jnp.where(in_use, layer.noise[:, :-1], 0))
    sums = weights @ signal.values
    variance = sums.var(axis=1, where=signal.is_real).sum() / jnp.asarray(layer.units, sums.dtype)
    scale = jnp.where(variance > 0, _SPREAD * half_width * lax.rsqrt(variance), 1)
    bias = mean - scale * jnp.nan_to_num(sums.mean(axis=1, keepdims=True, where=signal.is_real))
    return jnp.concatenate([scale * weights, bias], axis=1)


def straightest_place(
    f: Callable[[Array], Array], units: int, centre: Array, half_width: Array
) -> Float[Array, "units 1"]:
    """Return the input around which each unit's f is most nearly a sloping line.

    That is the middle of a sigmoid, the flank of a bump, and the open side of a ReLU.
    """
    places = centre + half_width * _PLACES
    x = places[:, None] + _SPREAD * half_width * _QUANTILES[None]
    y = f(jnp.broadcast_to(x.ravel(), (units, x.size))).reshape(units, *x.shape)
    correlation = jnp.abs(y @ _QUANTILES) / len(_QUANTILES) / (y.std(axis=-1) + 1e-30)
    # The first of those that tie, so that rounding does not choose between two flanks.
    is_best = correlation >= correlation.max(axis=1, keepdims=True) - 1e-3
    return places[is_best.argmax(axis=1)][:, None]


def _orthogonal(matrix: Array) -> Array:
    """Bring the singular values to 1 by the Newton-Schulz iteration, which keeps padding at 0."""
    start = matrix / jnp.linalg.norm(matrix)
    return lax.fori_loop(0, _ORTHOGONALISING_STEPS, lambda _, m: 1.5 * m - m @ (m.T @ m) / 2, start)
