"""Activation functions: an exact catalogue, and the analysis of any other function.

>>> from actlab import activations
>>> activations.sigmoid(0.0, steepness=2.0)
Array(0.5, dtype=float32)
>>> activations.get("tansig").name
'tanh'
>>> activations.analyse(lambda x: activations.tanh(x - 3)).active
(1.0, 5.0)
"""

from actlab.activations.analysis import Analysis, analyse
from actlab.activations.catalogue import (
    CATALOGUE,
    algebraic,
    atan,
    bipolar_sigmoid,
    capped_linear,
    cosine,
    elu,
    erf,
    gaussian,
    gelu,
    gompertz,
    gudermannian,
    hard_tanh,
    inverse_multiquadric,
    leaky_relu,
    lecun_tanh,
    linear,
    mexican_hat,
    mish,
    morlet,
    multiquadric,
    radbas,
    relu,
    selu,
    sigmoid,
    silu,
    sinc,
    sine,
    snake,
    soft_cube,
    softplus,
    softsign,
    step,
    tanh,
)
from actlab.activations.contract import Activation
from actlab.activations.lookup import ActivationLike, get, mix
from actlab.activations.mixture import Mixed, distinctly_named
from actlab.activations.shapes import Shaped, shaped
from actlab.activations.storage import describe, restore

__all__ = [
    "CATALOGUE",
    "Activation",
    "ActivationLike",
    "Analysis",
    "Mixed",
    "Shaped",
    "algebraic",
    "analyse",
    "atan",
    "bipolar_sigmoid",
    "capped_linear",
    "cosine",
    "describe",
    "distinctly_named",
    "elu",
    "erf",
    "gaussian",
    "gelu",
    "get",
    "gompertz",
    "gudermannian",
    "hard_tanh",
    "inverse_multiquadric",
    "leaky_relu",
    "lecun_tanh",
    "linear",
    "mexican_hat",
    "mish",
    "mix",
    "morlet",
    "multiquadric",
    "radbas",
    "relu",
    "restore",
    "selu",
    "shaped",
    "sigmoid",
    "silu",
    "sinc",
    "sine",
    "snake",
    "soft_cube",
    "softplus",
    "softsign",
    "step",
    "tanh",
]
