"""The built-in activations.

Each entry gives the name, function, range, active interval and gain, then the rest by keyword.
The numbers are what `analyse` finds. They are stored so that importing computes nothing, and the
tests keep them true.
"""

from math import inf, pi
from types import MappingProxyType

from actlab.activations import formulas
from actlab.activations.contract import Activation, Step

REALS = (-inf, inf)
POSITIVE = (0.0, inf)
UNIT = (0.0, 1.0)
SIGNED = (-1.0, 1.0)

# fmt: off

# The classical set

step = Step(
    "step", formulas.step, UNIT, (-2.0, 2.0), 2.0,
    formula="1 if x ≥ 0, else 0", source="McCulloch and Pitts (1943)",
    continuity="jump", aliases=("hardlim", "heaviside", "threshold"),
)
linear = Activation(
    "linear", formulas.linear, REALS, (-2.0, 2.0), 1.0,
    formula="x", source="Widrow and Hoff (1960)",
    letter="l", aliases=("identity", "purelin"),
)
capped_linear = Activation(
    "capped_linear", formulas.capped_linear, UNIT, (0.0, 1.0), 2.513,
    formula="min(max(x, 0), 1)", source="MATLAB's satlin",
    continuity="kinked", aliases=("satlin",),
)
sigmoid = Activation(
    "sigmoid", formulas.sigmoid, UNIT, (-4.0, 4.0), 4.801,
    formula="1 / (1 + exp(−x))", source="Rumelhart, Hinton and Williams (1986)",
    letter="s", aliases=("logistic", "logsig", "expit"),
)
tanh = Activation(
    "tanh", formulas.tanh, SIGNED, (-2.0, 2.0), 1.593,
    formula="tanh x", source="LeCun, Bottou, Orr and Müller (1998)",
    letter="t", aliases=("tansig",),
)
atan = Activation(
    "atan", formulas.atan, SIGNED, (-3.63, 3.63), 2.342,
    formula="(2/π) · atan x", source="NIST DLMF §4.23",
)
sine = Activation(
    "sine", formulas.sine, SIGNED, (-3.14, 3.14), 1.521,
    formula="sin x", source="Sitzmann et al. (2020)",
    aliases=("sin",),
)
cosine = Activation(
    "cosine", formulas.cosine, SIGNED, (-3.14, 3.14), 2.237,
    formula="cos x", source="Rahimi and Recht (2007)",
    letter="c", aliases=("cos",),
)
gaussian = Activation(
    "gaussian", formulas.gaussian, UNIT, (-2.0, 2.0), 3.596,
    formula="exp(−x²/2)", source="Broomhead and Lowe (1988)",
    letter="g",
)
morlet = Activation(
    "morlet", formulas.morlet, (-0.289133094, 1.0), (-1.1, 1.1), 2.142,
    formula="cos(1.75x) · exp(−x²/2)", source="Szu, Telfer and Kadambe (1992)",
)
softplus = Activation(
    "softplus", formulas.softplus, POSITIVE, (-2.62, 2.62), 1.919,
    formula="ln(1 + exp x)", source="Dugas et al. (2001)",
    letter="p",
)
relu = Activation(
    "relu", formulas.relu, POSITIVE, (-2.0, 2.0), 1.713,
    formula="max(x, 0)", source="Nair and Hinton (2010)",
    continuity="kinked", letter="r", aliases=("poslin",),
)
silu = Activation(
    "silu", formulas.silu, (-0.27846454, inf), (-2.22, 2.22), 1.787,
    formula="x · sigmoid(x)", source="Elfwing, Uchibe and Doya (2018)",
    aliases=("swish",),
)

# Other sigmoids

bipolar_sigmoid = Activation(
    "bipolar_sigmoid", formulas.bipolar_sigmoid, SIGNED, (-4.0, 4.0), 2.401,
    formula="2 / (1 + exp(−x)) − 1", source="Fausett (1994)",
    aliases=("bipolar_logistic",),
)
softsign = Activation(
    "softsign", formulas.softsign, SIGNED, (-2.77, 2.77), 2.338,
    formula="x / (1 + |x|)", source="Elliott (1993)",
    aliases=("elliotsig",),
)
erf = Activation(
    "erf", formulas.erf, SIGNED, (-1.63, 1.63), 1.467,
    formula="erf x", source="NIST DLMF §7.2",
)
algebraic = Activation(
    "algebraic", formulas.algebraic, SIGNED, (-2.2, 2.2), 1.704,
    formula="x / √(1 + x²)", source="Carlile et al. (2017)",
    aliases=("isru",),
)
gudermannian = Activation(
    "gudermannian", formulas.gudermannian, (-pi / 2, pi / 2), (-3.34, 3.34), 1.328,
    formula="2 · atan(tanh(x/2))", source="NIST DLMF §4.23",
    aliases=("gd",),
)
gompertz = Activation(
    "gompertz", formulas.gompertz, UNIT, (-1.67, 3.62), 3.764,
    formula="exp(−exp(−x))", source="Gompertz (1825)",
)
lecun_tanh = Activation(
    "lecun_tanh", formulas.lecun_tanh, (-1.7159, 1.7159), (-3.0, 3.0), 1.154,
    formula="1.7159 · tanh(2x/3)", source="LeCun, Bottou, Orr and Müller (1998)",
)
hard_tanh = Activation(
    "hard_tanh", formulas.hard_tanh, SIGNED, (-1.0, 1.0), 1.392,
    formula="min(max(x, −1), 1)", source="Collobert (2004)",
    continuity="kinked", aliases=("satlins",),
)

# The ReLU family

leaky_relu = Activation(
    "leaky_relu", formulas.leaky_relu, REALS, (-2.0, 2.0), 1.705,
    formula="max(x, 0.01x)", source="Maas, Hannun and Ng (2013)",
    continuity="kinked",
)
elu = Activation(
    "elu", formulas.elu, (-1.0, inf), (-3.11, 1.43), 1.271,
    formula="x if x > 0, else exp x − 1", source="Clevert, Unterthiner and Hochreiter (2016)",
)
selu = Activation(
    "selu", formulas.selu, (-formulas.SELU_SCALE * formulas.SELU_ALPHA, inf), (-2.27, 1.22), 1.0,
    formula="1.0507 · (x if x > 0, else 1.6733 · (exp x − 1))", source="Klambauer et al. (2017)",
    continuity="kinked",
)
gelu = Activation(
    "gelu", formulas.gelu, (-0.16997121, inf), (-2.04, 2.04), 1.701,
    formula="x · (1 + erf(x/√2)) / 2", source="Hendrycks and Gimpel (2016)",
)
mish = Activation(
    "mish", formulas.mish, (-0.30884341, inf), (-2.39, 1.94), 1.592,
    formula="x · tanh(softplus(x))", source="Misra (2019)",
)

# Periodic and local functions

snake = Activation(
    "snake", formulas.snake, REALS, (-1.57, 1.57), 0.9447,
    formula="x + sin²x", source="Ziyin, Hartwig and Ueda (2020)",
)
soft_cube = Activation(
    "soft_cube", formulas.soft_cube, REALS, (-3.14, 3.14), 0.3559,
    formula="6 · (x − sin x)", source="NIST DLMF §4.19",
)
sinc = Activation(
    "sinc", formulas.sinc, (-0.217233628, 1.0), (-3.68, 3.68), 5.602,
    formula="sin(x) / x", source="Whittaker (1915)",
)
mexican_hat = Activation(
    "mexican_hat", formulas.mexican_hat, (-0.44626032, 1.0), (-1.36, 1.36), 1.962,
    formula="(1 − x²) · exp(−x²/2)", source="Ricker (1953)",
    aliases=("ricker",),
)
radbas = Activation(
    "radbas", formulas.radbas, UNIT, (-1.41, 1.41), 2.963,
    formula="exp(−x²)", source="MATLAB's radbas",
)
multiquadric = Activation(
    "multiquadric", formulas.multiquadric, (1.0, inf), (-2.83, 2.83), 2.46,
    formula="√(1 + x²)", source="Hardy (1971)",
)
inverse_multiquadric = Activation(
    "inverse_multiquadric", formulas.inverse_multiquadric, UNIT, (-2.06, 2.06), 5.577,
    formula="1 / √(1 + x²)", source="Hardy (1971)",
)

# fmt: on

CATALOGUE = MappingProxyType(
    {each.name: each for each in list(globals().values()) if isinstance(each, Activation)}
)
