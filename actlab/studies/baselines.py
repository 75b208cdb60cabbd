"""The linear models that a network has to beat, on the same folds and preprocessing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from actlab.data import Dataset, Preprocessing, autoscale
from actlab.data.phrases import written
from actlab.linear import LinearFit, least_squares, logistic_path, pls_path, ridge_path
from actlab.stages import Chain, Dense, run
from actlab.studies.bench import Bench
from actlab.studies.scoring import HeldOut

MOST_COMPONENTS = 25
_RIDGE_PENALTIES = (1e5, 1e4, 1e3, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.01, 1e-3, 1e-4)
_LOGISTIC_PENALTIES = (1e3, 100.0, 10.0, 1.0, 0.1, 0.01, 1e-3)


class Family(NamedTuple):
    """A linear method, the setting that cross-validation chooses for it, and its values."""

    name: str
    setting: str | None
    values: Sequence[float]
    fit: Callable[[np.ndarray, np.ndarray, Sequence, np.ndarray | None], list[LinearFit]]


@dataclass(frozen=True, eq=False)
class Baseline:
    """One linear model with its out-of-fold outputs."""

    family: Family
    value: float
    preprocessing: Preprocessing
    held_out: HeldOut
    outputs: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Baseline"], held_out: HeldOut) -> "Baseline":
        """Combine the same model of each target alone."""
        outputs = np.hstack([part.outputs for part in parts])
        return replace(parts[0], held_out=held_out, outputs=outputs)

    @cached_property
    def temperature(self) -> float:
        """PLS-DA's outputs are not logits, so they get a scale before they are judged."""
        return self.held_out.temperature(self.outputs) if self.family.name == "PLS-DA" else 1.0

    @property
    def scores(self) -> np.ndarray:
        return self.outputs / self.temperature

    @property
    def losses(self) -> np.ndarray:
        return self.held_out.losses(self.scores)

    @cached_property
    def fits(self) -> list[dict[str, float]]:
        """Each fold's figures."""
        scores, losses, held_out = self.scores, self.losses, self.held_out
        return [
            held_out.figures(scores[None, span], losses[None, span], span)[0]
            for span in held_out.spans
        ]

    @property
    def error(self) -> float:
        return float(self.held_out.error(self.losses.mean()))

    def refit(self, data: Dataset) -> Chain:
        """Fit to all rows, as stages that end in a committee of one."""
        chain = self.preprocessing.fit(data.x, data.y, data.schema)
        (fitted,) = self.family.fit(run(chain, data.x), data.y, [self.value], data.weights_of())
        return (*chain, Dense(*(part[None] / self.temperature for part in fitted)))

    def __str__(self) -> str:
        details = [f"{self.family.setting} {written(self.value)}"] if self.family.setting else []
        if self.preprocessing != Preprocessing():
            details.append(f"preprocessing {self.preprocessing}")
        return f"{self.family.name} ({', '.join(details)})" if details else self.family.name


def describe_baselines(chosen: Sequence[Baseline]) -> str:
    """Name a linear model, or the mean of several."""
    return f"the mean of {'; '.join(map(str, chosen))}" if len(chosen) > 1 else str(chosen[0])


def cross_validate(bench: Bench, held_out: HeldOut, shrinkage: bool) -> list[Baseline]:
    """Fit every baseline to every fold.

    Args:
        shrinkage: Add ridge regression, or tune the penalty of logistic regression.
    """
    data, baselines = bench.study.data, []
    fewest_rows = min(len(fold.train) for fold in bench.folds)
    for option, chains in bench.chains.items():
        # What the recipe adds for the networks' sake must not bend the linear model.
        is_bent = shrinkage and option.unskew and replace(option, unskew=False) in bench.chains
        if option.compression or is_bent:
            continue
        components = max(1, min(option.width(data.schema), fewest_rows - 1, MOST_COMPONENTS))
        families = _families(held_out.is_regression, components, shrinkage)
        members = [(family, value) for family in families for value in family.values]
        scores = np.empty((len(members), *held_out.y.shape))
        for fold, span, chain in zip(bench.folds, held_out.spans, chains, strict=True):
            x, test = run(chain, data.x[fold.train]), run(chain, data.x[fold.test])
            y, weights = data.y[fold.train], data.weights_of(fold.train)
            fits = [fit for each in families for fit in each.fit(x, y, each.values, weights)]
            scores[:, span] = [test @ fit.weights + fit.bias for fit in fits]
        baselines += [
            Baseline(*member, option, held_out, scores[at]) for at, member in enumerate(members)
        ]
    return baselines


def _families(is_regression: bool, components: int, shrinkage: bool) -> list[Family]:
    counts = range(1, components + 1)
    if not is_regression:
        penalties = _LOGISTIC_PENALTIES if shrinkage else (1.0,)
        logistic = Family("logistic regression", "penalty", penalties, logistic_path)
        return [logistic, Family("PLS-DA", "components", counts, _pls)]
    mlr = Family("MLR", None, (0,), lambda x, y, _, weights: [least_squares(x, y, weights)])
    ridge = [Family("ridge", "penalty", _RIDGE_PENALTIES, ridge_path)] if shrinkage else []
    return [mlr, Family("PLS", "components", counts, _pls), *ridge]


def _pls(
    x: np.ndarray, y: np.ndarray, counts: Sequence[int], weights: np.ndarray | None
) -> list[LinearFit]:
    """PLS on targets of unit variance, as scikit-learn's `PLSRegression` does by default."""
    scale = autoscale(y).scale
    scale = np.where(scale > 0, scale, 1.0)
    path = pls_path(x, y * scale, max(counts), weights)
    return [LinearFit(path[k - 1].weights / scale, path[k - 1].bias / scale) for k in counts]
