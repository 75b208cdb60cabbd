"""The fitted model: predictions, intervals, domain, explanations and the model file."""

from actlab.evaluation.intervals import summarise_residuals
from actlab.evaluation.metrics import (
    ClassificationFigures,
    RegressionFigures,
    classification_figures,
    fit_temperature,
    regression_figures,
)
from actlab.models.domain import Domain
from actlab.models.model import Model, load

__all__ = [
    "ClassificationFigures",
    "Domain",
    "Model",
    "RegressionFigures",
    "classification_figures",
    "fit_temperature",
    "load",
    "regression_figures",
    "summarise_residuals",
]
