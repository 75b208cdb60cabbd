"""How held-out predictions are judged.

A model's *scores* are its predictions in the user's units or, for classes, its logits. Its *error*
has one definition: the mean loss over the held-out rows of all folds together, or the root of that
for squares. A figure that rows have only together, such as an AUC, is averaged over the folds.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from actlab.data import Dataset, Fold
from actlab.evaluation.criteria import CellMetric, FoldMetric, Metric, usual_metric
from actlab.evaluation.metrics import LEAST_PROBABILITY, fit_temperature
from actlab.evaluation.paired import PairedRows

Columns = dict[str, np.ndarray]  # of a run table, with a value for each of some fits

_CONSTANTS = np.linspace(0.02, 0.98, 49)  # the quantiles among which the best constant is sought
_BLOCKS, _LEAST_BLOCKS = 30, 3  # of the jackknife: in all folds together, and in each


class HeldOut:
    """The test rows of all folds, one fold after another. Repeated splits repeat rows.

    Attributes:
        positions: Where each held-out row is in the data.
        spans: Which of them belong to each fold.
        weights: How much each counts; 1 on average.
        calibrates: Whether probabilities are calibrated, which would undo any other loss.
    """

    is_by_row = True
    calibrates = True

    def __init__(
        self, data: Dataset, folds: Sequence[Fold], metric: CellMetric | None = None
    ) -> None:
        self.data, self.metric = data, metric or usual_metric(data)
        self.positions = np.concatenate([fold.test for fold in folds])
        ends = np.cumsum([len(fold.test) for fold in folds])
        self.spans = [slice(end - len(k.test), end) for k, end in zip(folds, ends, strict=True)]
        self.y = data.y[self.positions]
        weights = data.weights_of(self.positions)
        self.weights = weights / weights.mean()
        self.is_regression = data.target.task == "regression"
        self._has_several = self.is_regression and self.y.shape[1] > 1
        # Several targets are judged on one scale, so that their units do not pick the winner.
        self._scale = np.ones(1)
        if self._has_several:
            mean = np.broadcast_to(data.y.mean(axis=0), data.y.shape)
            self._scale = 1 / self.metric.cells(mean, data.y).mean(axis=0)
        # The RMSE or the log loss is given beside any other metric.
        self._usual = None if self.metric is usual_metric(data) else HeldOut(data, folds)

    @staticmethod
    def by(metric: Metric | None, data: Dataset, folds: Sequence[Fold]) -> "HeldOut":
        """Return the held-out rows as this metric judges them."""
        if isinstance(metric, FoldMetric):
            return _HeldOutFolds(data, folds, metric)
        return HeldOut(data, folds, metric)

    @property
    def criterion(self) -> str:
        """The name of the figure that ranks models."""
        return f"relative_{self.metric.name}" if self._has_several else self.metric.name

    @property
    def sound(self) -> np.ndarray:
        """Which held-out rows have a say in the error."""
        return self.data.sound[self.positions]

    @cached_property
    def paired(self) -> PairedRows:
        """These rows, for comparing two models' losses on them."""
        units = np.unique(self.data.units[self.positions], return_inverse=True)[1]
        return PairedRows(units, self.metric.are_squares)

    def losses(self, scores: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """Return each row's loss, such as its squared error, times its weight.

        The scores of several fits may be stacked on a first axis.
        """
        cells = self.metric.cells(self._predictions(scores), self.y[span])
        if not self._has_several:
            return self.weights[span] * cells.sum(axis=-1)
        return self.weights[span] * np.einsum("...t,t", cells, self._scale) / cells.shape[-1]

    def joint_losses(self, of_targets: Sequence[np.ndarray]) -> np.ndarray:
        """Return the losses of several numeric targets from those of each alone."""
        # BLAS would round a fit's sum differently, depending on how many are scored at once.
        return (np.stack(of_targets, axis=-1) * self._scale).mean(axis=-1)

    def error(self, mean_loss: np.ndarray) -> np.ndarray:
        """Return the criterion from the mean of some losses."""
        return self.paired.error(mean_loss)

    @cached_property
    def constant_losses(self) -> np.ndarray:
        """The losses of always predicting the best single value, or the classes' shares."""
        best = np.average(self.y, axis=0, weights=self.weights)
        if not self.is_regression:
            best = np.log(np.maximum(best, LEAST_PROBABILITY))
        elif self._usual and self.is_by_row:  # only squares are least at the mean
            values = np.vstack([best, np.quantile(self.y, _CONSTANTS, axis=0)])
            totals = [
                self.weights @ self.metric.cells(np.broadcast_to(each, self.y.shape), self.y)
                for each in values
            ]
            best = values[np.nanargmin(totals, axis=0), np.arange(len(best))]
        return self.losses(np.broadcast_to(best, self.y.shape))

    def figures(self, scores: np.ndarray, span: slice, losses: np.ndarray | None = None) -> Columns:
        """Return the run table's columns for some fits, stacked on the first axis of `scores`.

        Args:
            losses: Theirs, if those are at hand.
        """
        y, weights = self.y[span], self.weights[span]
        if self._has_several:
            columns = self._by_target(np.average(self.metric.cells(scores, y), 1, weights))
        else:
            losses = self.losses(scores, span) if losses is None else losses
            columns = {self.criterion: self.error(losses.mean(axis=1) / weights.mean())}
        if self._usual:
            return _before(columns, self._usual.figures(scores, span))
        if not self.is_regression:
            is_right = scores.argmax(axis=2) == y.argmax(axis=1)
            columns["accuracy"] = np.average(is_right, axis=1, weights=weights)
        return columns

    def joint_figures(self, of_targets: Sequence[Mapping[str, Any]]) -> dict[str, float]:
        """Return the columns of one fit to several targets, from those of each alone."""
        means = np.array([[each[self.metric.name] for each in of_targets]])
        columns = self._by_target(means**2 if self.metric.are_squares else means)
        own = {name: each.item() for name, each in columns.items()}
        return own | (self._usual.joint_figures(of_targets) if self._usual else {})

    def temperature(self, scores: np.ndarray) -> float:
        """Return what to divide scores by for calibrated probabilities; 1 for regression."""
        if self.is_regression or not self.calibrates:
            return 1.0
        return fit_temperature(scores, self.y, None if self.data.weights is None else self.weights)

    def pooled(self, values: np.ndarray, folds: Sequence[int], column: str = "") -> np.ndarray:
        """Combine, over the first axis, the figures of fits on these folds into that of all rows.

        Args:
            column: Theirs in the run table. By default they are errors.
        """
        column, shares = column or self.criterion, self._fold_weights[folds]
        is_root = self.is_regression and column.removeprefix("relative_").split("(")[0] == "rmse"
        if is_root and (self.is_by_row or column != self.criterion):
            return np.sqrt(np.average(values**2, 0, shares))
        return np.average(values, 0, shares)

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.is_regression else softmax(scores)

    def _by_target(self, means: np.ndarray) -> Columns:
        """Return the run table's columns from mean losses, `(fits, targets)`."""
        name = self.metric.name
        names = [f"{name}({each})" for each in self.data.target.names]
        return {
            self.criterion: self.error(self.joint_losses(list(means.T))),
            name: self.error(means.mean(axis=1)),
            **dict(zip(names, self.error(means).T, strict=True)),
        }

    @cached_property
    def _fold_weights(self) -> np.ndarray:
        return np.array([self.weights[span].sum() for span in self.spans])


class _HeldOutFolds(HeldOut):
    """Held-out rows under a figure that each fold has as a whole.

    The jackknife shares a fold's error out among blocks of its rows (Tukey, 1958). The shares have
    that error as their mean, and its uncertainty as their spread, so they serve as losses.
    """

    is_by_row = False

    def __init__(self, data: Dataset, folds: Sequence[Fold], metric: FoldMetric) -> None:
        super().__init__(data, folds)
        self._whole, self._usual = metric, HeldOut(data, folds)
        self._perfect_values: dict[tuple[int, int], float] = {}
        for number, span in enumerate(self.spans, start=1):
            if np.isnan(self._perfect(span)):
                raise ValueError(
                    f"The metric {metric.name!r} is undefined on the {span.stop - span.start} "
                    f"held-out rows of fold {number}. Use fewer folds, or another metric."
                )

    @property
    def criterion(self) -> str:
        return self._whole.criterion

    @cached_property
    def paired(self) -> PairedRows:
        units = self.data.units[self.positions]
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        fold = np.searchsorted([span.stop for span in self.spans], first, side="right")
        # Dealt out within its fold, a unit keeps its block wherever a repeated split puts it.
        order = np.lexsort((np.random.default_rng(0).random(len(fold)), fold))
        count = max(-(-_BLOCKS // len(self.spans)), _LEAST_BLOCKS)
        blocks = fold * count + order.argsort() % count
        return PairedRows(np.unique(blocks, return_inverse=True)[1][unit], are_squares=False)

    def losses(self, scores: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        if scores.ndim > 2:
            return np.array([self.losses(each, span) for each in scores]).reshape(scores.shape[:2])
        if span == slice(None):
            return np.concatenate([self.losses(scores[each], each) for each in self.spans])
        predictions, weights = self._predictions(scores), self.weights[span]
        error = self._shortfall(self._value(predictions, span), span)
        blocks = np.unique(self.paired.units[span], return_inverse=True)[1]
        shares = np.bincount(blocks, weights) / weights.sum()
        left_out = np.unique(self.paired.units[span]).tolist()
        without = [self._shortfall(self._value(predictions, span, k), span, k) for k in left_out]
        own = np.maximum(error - (1 - shares) * np.nan_to_num(without, nan=error), 0) / shares
        own = own * error / (shares @ own) if shares @ own > 0 else np.full_like(own, error)
        return weights * own[blocks]

    def figures(self, scores: np.ndarray, span: slice, losses: np.ndarray | None = None) -> Columns:
        assert self._usual is not None
        metric = self._whole
        values = np.array([self._value(each, span) for each in self._predictions(scores)])
        columns = {self.criterion: self._shortfall(values, span), metric.name: values}
        return _before(columns, self._usual.figures(scores, span))

    def _value(self, predictions: np.ndarray, span: slice, without: int = -1) -> float:
        """Return the figure on a fold's rows, less any one block."""
        if not (kept := self.sound[span] & (self.paired.units[span] != without)).any():
            return np.nan
        weights = None if self.data.weights is None else self.weights[span][kept]
        return self._whole.value(self.y[span][kept], predictions[kept], weights)

    def _perfect(self, span: slice, without: int = -1) -> float:
        """Return that of right predictions, which for a profit or a count depends on the rows."""
        if (key := (span.start, without)) not in self._perfect_values:
            right = self.y[span] if self.is_regression else self.y[span].clip(LEAST_PROBABILITY)
            self._perfect_values[key] = self._value(right, span, without)
        return self._perfect_values[key]

    def _shortfall(self, values: Any, span: slice, without: int = -1) -> Any:
        return np.maximum(self._whole.sign * (values - self._perfect(span, without)), 0)


def _before(own: Columns, others: Columns) -> Columns:
    return own | {name: each for name, each in others.items() if name not in own}


def softmax(scores: np.ndarray) -> np.ndarray:
    """Return class probabilities from `(..., classes)` scores."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
