"""The catalogue in textbook form, evaluated by mpmath with digits to spare."""

from functools import cache

import jax
import mpmath
import numpy as np

mp = mpmath.MPContext()
mp.dps = 360  # differences have to resolve a slope of 1e-290 beside a value of 1


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


def selu(x):
    scale, alpha = mp.mpf("1.0507009873554804934"), mp.mpf("1.6732632423543772848")
    return scale * (x if x > 0 else alpha * (mp.exp(x) - 1))


TEXTBOOK = {
    "step": lambda x: mp.mpf(x >= 0),
    "linear": lambda x: x,
    "capped_linear": lambda x: min(max(x, 0), 1),
    "sigmoid": logistic,
    "tanh": mp.tanh,
    "atan": lambda x: 2 / mp.pi * mp.atan(x),
    "sine": mp.sin,
    "cosine": mp.cos,
    "gaussian": lambda x: mp.exp(-x * x / 2),
    "morlet": lambda x: mp.cos(1.75 * x) * mp.exp(-x * x / 2),
    "softplus": softplus,
    "relu": lambda x: max(x, 0),
    "silu": lambda x: x * logistic(x),
    "bipolar_sigmoid": lambda x: 2 * logistic(x) - 1,
    "softsign": lambda x: x / (1 + abs(x)),
    "erf": mp.erf,
    "algebraic": lambda x: x / mp.sqrt(1 + x * x),
    "gudermannian": lambda x: mp.atan(mp.sinh(x)),
    "gompertz": lambda x: mp.exp(-mp.exp(min(-x, 50))),  # capped far below the smallest float
    "lecun_tanh": lambda x: mp.mpf("1.7159") * mp.tanh(2 * x / 3),
    "hard_tanh": lambda x: min(max(x, -1), 1),
    "leaky_relu": lambda x: max(x, x / 100),
    "elu": lambda x: x if x > 0 else mp.exp(x) - 1,
    "selu": selu,
    "gelu": lambda x: x * mp.ncdf(x),
    "mish": lambda x: x * mp.tanh(softplus(x)),
    "snake": lambda x: x + mp.sin(x) ** 2,
    "soft_cube": lambda x: 6 * (x - mp.sin(x)),
    "sinc": mp.sinc,
    "mexican_hat": lambda x: (1 - x * x) * mp.exp(-x * x / 2),
    "radbas": lambda x: mp.exp(-x * x),
    "multiquadric": lambda x: mp.sqrt(1 + x * x),
    "inverse_multiquadric": lambda x: 1 / mp.sqrt(1 + x * x),
}

SMALLEST = {np.float32: 1e-30, np.float64: 1e-290}


def inputs(count):
    """Float32 numbers of both signs: `count` each in the middle, in the tails and at all scales."""
    sizes = np.concatenate(
        [
            np.linspace(0.02, 4, count),
            np.geomspace(4.1, 660, count),
            np.geomspace(1e-25, 1e30, count),
        ]
    )
    return tuple(np.concatenate([-sizes, sizes]).astype(np.float32).tolist())


@cache
def derivatives(name, points):
    """The value and the first two derivatives, as the three rows of a float64 array."""
    h = mp.mpf(2) ** -70

    def at(x):
        # The step shrinks with x so as never to straddle a kink at zero.
        step = h * min(abs(x), 1) if x else h
        below, y, above = (TEXTBOOK[name](mp.mpf(x) + k * step) for k in (-1, 0, 1))
        return y, (above - below) / (2 * step), (above - 2 * y + below) / step**2

    return np.array([[float(each) for each in at(x)] for x in points]).T


def worst_errors(function, name, points, dtype):
    """The largest relative error of the value and of `jax.grad`.

    Each is divided by the condition number |x·g′/g| where that exceeds 1, which also turns it
    into an absolute error beside a zero crossing.
    """
    x, true = np.array(points), derivatives(name, points)
    with jax.enable_x64(dtype is np.float64):
        computed = np.array(jax.jit(jax.vmap(jax.value_and_grad(function)))(x.astype(dtype)))
    scale = np.maximum(np.abs(true[:2]), np.abs(x * true[1:]))
    judged = np.abs(true[:2]) > SMALLEST[dtype]
    errors = np.divide(np.abs(computed - true[:2]), scale, out=np.zeros_like(scale), where=judged)
    return tuple(errors.max(axis=1))
