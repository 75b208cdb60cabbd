"""How held-out predictions are judged.

A model's *scores* are its predictions in the user's units or, for classes, its logits.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from actlab.data import Dataset, Fold
from actlab.models import fit_temperature
from actlab.models.metrics import LEAST_PROBABILITY

_TINY_FOLD = 10


class HeldOut:
    """The test rows of all folds, one fold after another. Repeated splits repeat rows.

    Attributes:
        positions: Where each held-out row is in the data.
        spans: Which of them belong to each fold.
    """

    def __init__(self, data: Dataset, folds: Sequence[Fold]) -> None:
        self.data = data
        self.positions = np.concatenate([fold.test for fold in folds])
        ends = np.cumsum([len(fold.test) for fold in folds])
        self.spans = [slice(end - len(k.test), end) for k, end in zip(folds, ends, strict=True)]
        self.y = data.y[self.positions]
        weights = [data.weights_of(fold.test) for fold in folds]
        self._weights = np.concatenate([each / each.mean() for each in weights])
        self.is_regression = data.target.task == "regression"
        # Several targets are judged on one scale, so that their units do not pick the winner.
        self._scale = 1 / data.y.var(axis=0) if self.y.shape[1] > 1 else np.ones(1)

    @property
    def criterion(self) -> str:
        """The name of the figure that ranks models."""
        if not self.is_regression:
            return "log_loss"
        return "rmse" if self.y.shape[1] == 1 else "relative_rmse"

    @cached_property
    def units(self) -> np.ndarray:
        """A number for each held-out row, shared by rows that are not independent."""
        groups = self.positions if self.data.groups is None else self.data.groups[self.positions]
        return np.unique(groups, return_inverse=True)[1]

    def losses(self, scores: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """Return each row's squared error, or −ln p(true class), times its weight in its fold.

        The scores of several fits may be stacked on a first axis.
        """
        y, weights = self.y[span], self._weights[span]
        if self.is_regression:
            return weights * np.einsum("...t,t", (scores - y) ** 2, self._scale) / y.shape[1]
        return -weights * np.log(np.maximum((softmax(scores) * y).sum(axis=-1), LEAST_PROBABILITY))

    def error(self, mean_loss: np.ndarray) -> np.ndarray:
        """Return the criterion from the mean of some losses."""
        return np.sqrt(mean_loss) if self.is_regression else mean_loss

    def figures(
        self, scores: np.ndarray, losses: np.ndarray, span: slice
    ) -> list[dict[str, float]]:
        """Return the run table's columns for each of some fits, stacked on the first axis."""
        y, weights = self.y[span], self._weights[span]
        columns = {self.criterion: self.error(losses.mean(axis=1))}
        if not self.is_regression:
            is_right = scores.argmax(axis=2) == y.argmax(axis=1)
            columns["accuracy"] = np.average(is_right, axis=1, weights=weights)
        elif y.shape[1] > 1:
            squares = np.average((scores - y) ** 2, axis=1, weights=weights)
            columns["rmse"] = np.sqrt(squares.mean(axis=1))
            for name, values in zip(self.data.target.names, np.sqrt(squares).T, strict=True):
                columns[f"rmse({name})"] = values
        rows = np.column_stack(list(columns.values())).tolist()
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def temperature(self, scores: np.ndarray) -> float:
        """Return what to divide scores by for calibrated probabilities; 1 for regression."""
        return 1.0 if self.is_regression else fit_temperature(scores, self.y)

    def average(self, errors: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        """Average over the first axis the errors of fits on these folds.

        The RMSEs of tiny folds are pooled, since their mean runs low: with one row it is the MAE.
        """
        sizes = np.array([span.stop - span.start for span in self.spans])
        if self.is_regression and sizes.min() < _TINY_FOLD:
            return np.sqrt(np.average(errors**2, axis=0, weights=sizes[folds]))
        return errors.mean(axis=0)

    def log_ratio(self, losses: np.ndarray, others: np.ndarray) -> tuple[float, float]:
        """Return the log of one model's error over another's, and its paired standard error.

        This is the delta method, with each unit as one draw. A plain difference would not do: its
        spread grows with the worse model's errors, so that a hopeless one could tie.
        """
        mean, other_mean = (max(each.mean(), np.finfo(float).tiny) for each in (losses, others))
        power = 0.5 if self.is_regression else 1.0  # an RMSE is the root of a mean
        influence = losses / mean - others / other_mean
        totals = np.bincount(self.units, influence - influence.mean())
        variance = totals @ totals * len(totals) / (len(totals) - 1) if len(totals) > 1 else np.inf
        size = np.log(mean) - np.log(other_mean)
        return float(power * size), float(power * np.sqrt(variance) / len(losses))

    @cached_property
    def t_quantile(self) -> float:
        """How many standard errors make a two-sided 95 % interval."""
        from scipy.special import stdtrit

        return float(stdtrit(max(self.units.max(), 1), 0.975))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Return class probabilities from `(..., classes)` scores."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
