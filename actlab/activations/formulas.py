"""The built-in functions, written so that values and slopes keep their digits in the tails.

Textbook forms fail in two ways. A slope such as 1 − tanh²x cancels to zero long before the true
one underflows, and an exponential that overflows turns into NaN, even in the branch that `where`
discards. So slopes are written as products, and every exponential gets a bounded argument.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from actlab.activations.contract import Elementwise

SELU_SCALE = 1.0507009873554804934
SELU_ALPHA = 1.6732632423543772848


def with_slope(value_and_slope: Callable[[Array], tuple[Array, Array]]) -> Elementwise:
    """Turn x ↦ (value, slope) into x ↦ value, which JAX differentiates with that slope."""
    value = jax.custom_jvp(lambda x: value_and_slope(x)[0])

    @value.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        y, slope = value_and_slope(*primals)
        return y, slope * tangents[0]

    # A plain function can be pickled by name, which a custom_jvp object cannot.
    @functools.wraps(value_and_slope, assigned=("__module__", "__name__", "__qualname__"))
    def function(x: Array) -> Array:
        return value(x)

    return function


# Straight pieces


def linear(x: Array) -> Array:
    return x


def capped_linear(x: Array) -> Array:
    return jnp.clip(x, 0, 1)


def hard_tanh(x: Array) -> Array:
    return jnp.clip(x, -1, 1)


@with_slope
def step(x: Array) -> tuple[Array, Array]:
    # The true slope is zero and would train nothing, so that of (1 + tanh x)/2 stands in for it.
    return jnp.heaviside(x, 1.0), _sech_squared(x) / 2


# Sigmoids


@with_slope
def sigmoid(x: Array) -> tuple[Array, Array]:
    decay = lax.exp(-lax.abs(x))
    total = 1 + decay
    return jnp.where(x < 0, decay, 1) / total, decay / (total * total)


@with_slope
def tanh(x: Array) -> tuple[Array, Array]:
    return lax.tanh(x), _sech_squared(x)


def _sech_squared(x: Array) -> Array:
    # Equal to 1 − tanh²x, with neither a subtraction nor a division.
    rise = 1 + lax.abs(lax.tanh(x))
    return lax.exp(-2 * lax.abs(x)) * rise * rise


def bipolar_sigmoid(x: Array) -> Array:
    return tanh(x / 2)


def lecun_tanh(x: Array) -> Array:
    return 1.7159 * tanh(2 / 3 * x)


def atan(x: Array) -> Array:
    return 2 / math.pi * lax.atan(x)


def erf(x: Array) -> Array:
    return lax.erf(x)


@with_slope
def softsign(x: Array) -> tuple[Array, Array]:
    total = 1 + lax.abs(x)
    return x / total, (1 / total) ** 2


@with_slope
def algebraic(x: Array) -> tuple[Array, Array]:
    return x / multiquadric(x), inverse_multiquadric(x) ** 3


@with_slope
def gudermannian(x: Array) -> tuple[Array, Array]:
    decay = lax.exp(-lax.abs(x))
    return 2 * lax.atan(lax.tanh(x / 2)), 2 * decay / (1 + decay * decay)


def gompertz(x: Array) -> Array:
    # Below −10 the result is zero in every precision.
    return lax.exp(-lax.exp(-jnp.maximum(x, -10)))


# The ReLU family


def relu(x: Array) -> Array:
    return jax.nn.relu(x)


def leaky_relu(x: Array) -> Array:
    return jnp.where(x < 0, 0.01 * x, x)


@with_slope
def softplus(x: Array) -> tuple[Array, Array]:
    # Not relu(x): at 0 its slope and that of |x| take different sides, which spoils Hessians.
    return jnp.where(x < 0, 0, x) + lax.log1p(lax.exp(-lax.abs(x))), sigmoid(x)


@with_slope
def elu(x: Array) -> tuple[Array, Array]:
    negative_part = jnp.where(x < 0, x, 0)
    return jnp.where(x < 0, lax.expm1(negative_part), x), lax.exp(negative_part)


def selu(x: Array) -> Array:
    return SELU_SCALE * jnp.where(x > 0, x, SELU_ALPHA * elu(x))


def silu(x: Array) -> Array:
    return x * sigmoid(x)


@with_slope
def gelu(x: Array) -> tuple[Array, Array]:
    normal_cdf = lax.erfc(-math.sqrt(0.5) * x) / 2
    return x * normal_cdf, normal_cdf + x * gaussian(x) / math.sqrt(2 * math.pi)


def mish(x: Array) -> Array:
    return x * tanh(softplus(x))


# Periodic and local functions


def sine(x: Array) -> Array:
    return lax.sin(x)


def cosine(x: Array) -> Array:
    return lax.cos(x)


@with_slope
def snake(x: Array) -> tuple[Array, Array]:
    # The slope is 1 + sin 2x, which cancels where it touches zero unless written as a square.
    return x + lax.sin(x) ** 2, (lax.sin(x) + lax.cos(x)) ** 2


@with_slope
def soft_cube(x: Array) -> tuple[Array, Array]:
    near_zero = lax.abs(x) < 1  # where the difference cancels
    inside = jnp.where(near_zero, x, 0)
    value = jnp.where(near_zero, inside**3 * _sine_series(inside, 3), 6 * (x - lax.sin(x)))
    return value, 12 * lax.sin(x / 2) ** 2


def sinc(x: Array) -> Array:
    near_zero = lax.abs(x) < 1  # where the quotient's slope cancels
    inside, outside = jnp.where(near_zero, x, 0), jnp.where(near_zero, 1, x)
    return jnp.where(near_zero, _sine_series(inside, 1), lax.sin(outside) / outside)


def _sine_series(x: Array, power: int) -> Array:
    """Sum the sine's series from a power on, over that first term. It is exact within ±1."""
    series, square = jnp.ones_like(x), x**2
    for n in range(18, power, -2):
        series = 1 - series * square / (n * (n + 1))
    return series


def _within_bell(x: Array) -> Array:
    # Beyond ±40 a Gaussian is zero in every precision, and x² could only overflow.
    return jnp.clip(x, -40, 40)


def gaussian(x: Array) -> Array:
    return lax.exp(-(_within_bell(x) ** 2) / 2)


def radbas(x: Array) -> Array:
    return lax.exp(-(_within_bell(x) ** 2))


def morlet(x: Array) -> Array:
    return lax.cos(1.75 * _within_bell(x)) * gaussian(x)


def mexican_hat(x: Array) -> Array:
    return (1 - _within_bell(x) ** 2) * gaussian(x)


@with_slope
def multiquadric(x: Array) -> tuple[Array, Array]:
    root = jnp.hypot(x, 1.0)
    return root, x / root


@with_slope
def inverse_multiquadric(x: Array) -> tuple[Array, Array]:
    value = 1 / multiquadric(x)
    return value, -(x * value) * value * value
