"""The linear models that a network has to beat, on the same folds and preprocessing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from actlab.data import Dataset, Fold, Preprocessing, autoscale
from actlab.evaluation.scoring import HeldOut
from actlab.evaluation.trials import Trial
from actlab.linear import LinearFit, least_squares, logistic_path, pls_path, ridge_path
from actlab.phrases import written
from actlab.stages import Chain, Dense, run

MOST_COMPONENTS = 25
_RIDGE_PENALTIES = (1e5, 1e4, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.01, 1e-3, 1e-4)
_LOGISTIC_PENALTIES = (1e3, 100.0, 10.0, 1.0, 0.1, 0.01, 1e-3)


class LinearMethod(NamedTuple):
    """A linear method, the setting that cross-validation chooses for it, and its values."""

    name: str
    setting: str | None
    values: Sequence[float]
    fit: Callable[[np.ndarray, np.ndarray, Sequence, np.ndarray | None], list[LinearFit]]


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A linear method with one value of its setting.

    Attributes:
        temperature: PLS-DA's outputs are not logits, so they are divided by this.
    """

    method: LinearMethod
    value: float
    preprocessing: Preprocessing
    temperature: float = 1.0

    def as_cells(self) -> dict[str, Any]:
        setting = {self.method.setting: self.value} if self.method.setting else {}
        return {"model": self.method.name, "preprocessing": str(self.preprocessing), **setting}

    def fit(self, data: Dataset) -> Chain:
        """Fit to all rows, as stages that end in a committee of one."""
        chain = self.preprocessing.fit(data.x, data.y, data.schema)
        (fitted,) = self.method.fit(run(chain, data.x), data.y, [self.value], data.weights_of())
        return (*chain, Dense(*(part[None] / self.temperature for part in fitted)))

    def __str__(self) -> str:
        details = [f"{self.method.setting} {written(self.value)}"] if self.method.setting else []
        if self.preprocessing != Preprocessing():
            details.append(f"preprocessing {self.preprocessing}")
        return f"{self.method.name} ({', '.join(details)})" if details else self.method.name


def describe_baselines(chosen: Sequence[LinearModel]) -> str:
    """Name a linear model, or the mean of several."""
    return f"the mean of {'; '.join(map(str, chosen))}" if len(chosen) > 1 else str(chosen[0])


def linear_trials(
    held_out: HeldOut,
    folds: Sequence[Fold],
    chains: Mapping[Preprocessing, list[Chain]],
    shrinkage: bool,
) -> list[Trial[LinearModel]]:
    """Fit every linear model to every fold.

    Args:
        chains: Each preprocessing, fitted to each fold.
        shrinkage: Add ridge regression, or tune the penalty of logistic regression.
    """
    data, trials = held_out.data, []
    fewest_rows = min(len(fold.train) for fold in folds)
    for option, fitted in chains.items():
        # Baselines skip the recipe's `unskew`, which would make them nonlinear in the inputs.
        is_bent = shrinkage and option.unskew and replace(option, unskew=False) in chains
        if option.compression or is_bent:
            continue
        components = max(1, min(option.width(data.schema), fewest_rows - 1, MOST_COMPONENTS))
        methods = _methods(held_out.is_regression, components, shrinkage)
        models = [
            LinearModel(method, value, option) for method in methods for value in method.values
        ]
        outputs = np.empty((len(models), *held_out.y.shape))
        for fold, span, chain in zip(folds, held_out.spans, fitted, strict=True):
            x, test = run(chain, data.x[fold.train]), run(chain, data.x[fold.test])
            y, weights = data.y[fold.train], data.weights_of(fold.train)
            fits = [fit for each in methods for fit in each.fit(x, y, each.values, weights)]
            outputs[:, span] = [test @ fit.weights + fit.bias for fit in fits]
        for at, model in enumerate(models):
            scores = outputs[at]
            temperature = held_out.temperature(scores) if model.method.name == "PLS-DA" else 1.0
            trial = Trial(replace(model, temperature=temperature), held_out)
            trials.append(trial.record_solved(scores / temperature))
    return trials


def _methods(is_regression: bool, components: int, shrinkage: bool) -> list[LinearMethod]:
    counts = range(1, components + 1)
    if not is_regression:
        penalties = _LOGISTIC_PENALTIES if shrinkage else (1.0,)
        logistic = LinearMethod("logistic regression", "penalty", penalties, logistic_path)
        return [logistic, LinearMethod("PLS-DA", "components", counts, _pls)]
    mlr = LinearMethod("MLR", None, (0,), lambda x, y, _, weights: [least_squares(x, y, weights)])
    ridge = [LinearMethod("ridge", "penalty", _RIDGE_PENALTIES, ridge_path)] if shrinkage else []
    return [mlr, LinearMethod("PLS", "components", counts, _pls), *ridge]


def _pls(
    x: np.ndarray, y: np.ndarray, counts: Sequence[int], weights: np.ndarray | None
) -> list[LinearFit]:
    """PLS on targets of unit variance, as scikit-learn's `PLSRegression` does by default."""
    scale = autoscale(y).scale
    scale = np.where(scale > 0, scale, 1.0)
    path = pls_path(x, y * scale, max(counts), weights)
    return [LinearFit(path[k - 1].weights / scale, path[k - 1].bias / scale) for k in counts]
