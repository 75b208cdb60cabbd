"""Colour constancy from local space average colour, after Ebner."""

from functools import lru_cache, partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from actlab import activations
from actlab.activations import Activation, ActivationLike
from actlab.color.surroundings import AxisWeights, Surroundings
from actlab.stages import full_precision

_LEAST_RADIUS = 0.005
_SCAN_POINTS = 2000  # an even number, so that a crossing at 0 lies between two of them


def color_constancy(
    image: Any,
    *,
    radius: float = 0.1,
    spread: str = "local",
    activation: ActivationLike = "sigmoid",
    steepness: float = 1.0,
    floor: float = 0.02,
) -> np.ndarray:
    """Return f(steepness · (c − a) / s) for each channel c, with f mapped to [0, 1].

    Here a is the local average of the channel, and s the root mean square of c − a. Coloured light
    multiplies c, a and s alike, so it cancels. A pixel equal to its surroundings becomes 0.5.

    Args:
        image: `(height, width)` or `(height, width, channels)`. The last of 2 or 4 channels is
            alpha, which is kept, and transparent pixels count in no average.
        radius: The standard deviation of the Gaussian surroundings, as a share of the longer side.
        spread: "local" takes s from each pixel's surroundings, and "global" from the whole image.
        activation: Any bounded one. It is shifted so that f(0) is the middle of its range.
        floor: s is kept above this share of a, so that the noise of flat areas stays faint.

    Returns:
        The same shape, as float32 from 0 to 1. A uint8 or uint16 image keeps its type and scale.
    """
    pixels = _checked(np.asarray(image))
    if spread not in ("local", "global"):
        raise ValueError(f"spread must be 'local' or 'global', not {spread!r}.")
    if not _LEAST_RADIUS <= radius <= 10:
        raise ValueError(
            f"radius is a share of the longer side, from {_LEAST_RADIUS} to 10, not {radius!r}."
        )
    if not 0 < steepness < np.inf:
        raise ValueError(f"steepness must be a finite number above 0, not {steepness!r}.")
    if not 0.001 <= floor <= 1:
        raise ValueError(f"floor must lie from 0.001 to 1, not {floor!r}.")
    f = activations.get(activation)
    axes = [AxisWeights.of(length, radius * max(pixels.shape[:2])) for length in pixels.shape[:2]]
    settings = np.array([steepness, floor, _midpoint(f)], np.float32)
    with full_precision():
        result = _constancy(np.atleast_3d(pixels), *axes, settings, f, spread == "local")
    return np.array(result).reshape(pixels.shape)


@partial(jax.jit, static_argnames=("f", "is_local"))
def _constancy(
    pixels: Array,
    rows: AxisWeights,
    columns: AxisWeights,
    settings: Array,
    f: Activation,
    is_local: bool,
) -> Array:
    steepness, floor, midpoint = settings
    is_whole = jnp.issubdtype(pixels.dtype, jnp.integer)
    white = jnp.iinfo(pixels.dtype).max if is_whole else 1
    planes = jnp.moveaxis(pixels, 2, 0).astype(jnp.float32) / white
    color, alpha = jnp.split(planes, [1 if len(planes) < 3 else 3])
    around = Surroundings(rows, columns, alpha if len(alpha) else jnp.ones_like(color[:1]))

    average = around.level(color)
    difference = color - average
    if is_local:
        variance = around.mean(difference**2)
    else:
        total = jnp.sum(around.opacity * difference**2, axis=(1, 2), keepdims=True)
        variance = total / jnp.maximum(around.opacity.sum(), 1e-30)
    z = difference * jax.lax.rsqrt(variance + (floor * average) ** 2 + 1e-30)

    output = _unit_range(f, midpoint + steepness * z)
    # No input gives the middle of a step, and rounding would pick a side.
    if f.continuity == "jump":
        output = jnp.where(jnp.abs(z) < 1e-3, 0.5, output)
    output = jnp.moveaxis(jnp.concatenate([jnp.clip(output, 0, 1), alpha]), 0, 2)
    # An exact 0.5 lies between two levels. The nudge stops rounding errors from speckling it.
    return jnp.round(white * output + 0.05).astype(pixels.dtype) if is_whole else output


def _unit_range(f: Activation, x: Any) -> Array:
    low, high = f.range
    return (f(x) - low) / (high - low)


@lru_cache(maxsize=64)
def _midpoint(f: Activation) -> float:
    """Return the input nearest 0 at which f passes the middle of its range, rising if it can."""
    from scipy.optimize import brentq

    if not np.isfinite(f.range).all() or len(f.parts) > 1:
        raise ValueError(
            f"activation must be one bounded function, such as sigmoid or tanh, not {f.name!r}."
        )
    low, high = f.active
    x = np.linspace(2 * low - high, 2 * high - low, _SCAN_POINTS)
    in_unit_range = jax.jit(partial(_unit_range, f))

    def above_middle(x: Any) -> np.ndarray:
        return np.asarray(in_unit_range(np.asarray(x, np.float32)), float) - 0.5

    change = np.diff((above_middle(x) >= 0).astype(int))
    at = np.flatnonzero(change > 0 if change.max() > 0 else change)
    if not at.size:
        raise ValueError(
            f"activation {f.name!r} does not reach the middle of its range near {f.active}."
        )
    nearest = at[np.argmin(np.abs(x[at] + x[at + 1]))]
    return cast(float, brentq(above_middle, x[nearest], x[nearest + 1]))


def _checked(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(
            f"image must be (height, width), or (height, width, channels) with 1 to 4 channels, "
            f"not of shape {pixels.shape}. For a file, call read_image first."
        )
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"image must hold real numbers, not {pixels.dtype}.")
    pixels = pixels.astype(np.float32, copy=False)
    if not np.isfinite(pixels).all():
        row, column = np.argwhere(~np.isfinite(pixels))[0, :2]
        raise ValueError(f"image is not finite at row {row}, column {column}. Fill that pixel in.")
    alpha = pixels[..., -1] if pixels.shape[2:] in ((2,), (4,)) else np.ones(1)
    if alpha.min() < 0 or alpha.max() > 1:
        raise ValueError(
            "The alpha of an image must lie from 0 to 1, unless it is uint8 or uint16."
        )
    return pixels
