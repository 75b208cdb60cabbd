"""Starting weights. A weight's draw depends on its place alone, never on the layer's padding."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float


class LayerDraw(NamedTuple):
    """What an initialiser knows about the layer that it fills.

    Attributes:
        noise: Uniform on (−1, 1), and zero where an input is padding. The last column is the bias.
        units: The units in use.
        fan_in: The inputs in use.
        input_gain: One over the typical size of an input.
    """

    noise: Float[Array, "units inputs+1"]
    units: ArrayLike
    fan_in: ArrayLike
    input_gain: ArrayLike


def uniform_noise(key: Array, layer: int, units: int, inputs: int) -> Array:
    """Hash (key, layer, unit, input) to (−1, 1), with one more column for the biases.

    `jax.random` would give other numbers for another shape, and takes ten times as long to compile.
    """
    places = _scramble(np.arange(units, dtype=np.uint32)[:, None] + np.uint32((layer + 1) << 24))
    places = _scramble(places + np.roll(np.arange(inputs + 1, dtype=np.uint32), -1))
    words = jax.random.key_data(key)
    bits = _scramble(_scramble(words[0] + places) ^ words[-1])
    return ((bits >> 8).astype(float) + 0.5) / 2**23 - 1


def _scramble(bits: Array | np.ndarray) -> Array:
    """The 32-bit finaliser of MurmurHash3: each input bit flips about half the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)  # pyright: ignore[reportReturnType]


def near_linear(layer: LayerDraw) -> Array:
    """Start each unit in the middle of its active interval, here taken as (−1, 1).

    Training then adds only the curvature that the data ask for. With few inputs the units have
    few directions to differ in, so they start further apart.
    """
    spread = 0.3 + 0.5 / jnp.asarray(layer.fan_in)
    weight = spread * layer.input_gain * jnp.sqrt(3 / jnp.asarray(layer.fan_in))
    is_bias = np.arange(layer.noise.shape[1]) == layer.noise.shape[1] - 1
    return layer.noise * jnp.where(is_bias[None], spread, weight)


def nguyen_widrow(layer: LayerDraw) -> Array:
    """Tile the cube (−1, 1)ⁿ with the units' active intervals (Nguyen and Widrow, 1990).

    Each of the H weight vectors has length 0.7·H^(1/n), and each bias is uniform within ± that.
    """
    length = 0.7 * jnp.asarray(layer.units, float) ** (1 / jnp.asarray(layer.fan_in, float))
    weights, bias = layer.noise[:, :-1], layer.noise[:, -1:]
    directions = weights / jnp.linalg.norm(weights, axis=1, keepdims=True)
    return length * jnp.concatenate([directions, bias], axis=1)


def input_gain(data: Float[Array, "rows inputs"]) -> Array:
    """Return one over the root mean square of the inputs. Rows of zeros are padding."""
    squares = jnp.mean(data**2, axis=1)
    return jnp.sqrt(jnp.count_nonzero(squares).astype(data.dtype) / (squares.sum() + 1e-30))


def stretch_over(weights: Array, data: Float[Array, "rows inputs"]) -> Array:
    """Rewrite a layer that expects inputs in (−1, 1) for the range that `data` has."""
    low, high = data.min(axis=0, keepdims=True), data.max(axis=0, keepdims=True)
    slopes = weights[:, :-1] / jnp.where(high > low, (high - low) / 2, 1)
    bias = weights[:, -1:] - slopes @ (high + low).T / 2
    return jnp.concatenate([slopes, bias], axis=1)


INITIALISERS = {"auto": near_linear, "nguyen-widrow": nguyen_widrow}
