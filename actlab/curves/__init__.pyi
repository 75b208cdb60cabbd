from .catalogue import activation_curve, logistic4, logistic5
from .contract import Curve
from .fitting import fit_curve
from .formula import formula_curve
from .pka import PkaFit, fit_pka
from .result import CurveFit
from .species import two_point_pka

__all__ = [
    "Curve",
    "CurveFit",
    "PkaFit",
    "activation_curve",
    "fit_curve",
    "fit_pka",
    "formula_curve",
    "logistic4",
    "logistic5",
    "two_point_pka",
]
