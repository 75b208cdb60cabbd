"""How held-out predictions are judged.

A model's *scores* are its predictions in the user's units or, for classes, its logits. Its *error*
has one definition: the root of the mean squared error, or the mean log loss, over the held-out
rows of all folds together.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from actlab.data import Dataset, Fold
from actlab.evaluation.metrics import LEAST_PROBABILITY, fit_temperature
from actlab.evaluation.paired import PairedRows


class HeldOut:
    """The test rows of all folds, one fold after another. Repeated splits repeat rows.

    Attributes:
        positions: Where each held-out row is in the data.
        spans: Which of them belong to each fold.
        weights: How much each counts; 1 on average.
    """

    def __init__(self, data: Dataset, folds: Sequence[Fold]) -> None:
        self.data = data
        self.positions = np.concatenate([fold.test for fold in folds])
        ends = np.cumsum([len(fold.test) for fold in folds])
        self.spans = [slice(end - len(k.test), end) for k, end in zip(folds, ends, strict=True)]
        self.y = data.y[self.positions]
        weights = data.weights_of(self.positions)
        self.weights = weights / weights.mean()
        self.is_regression = data.target.task == "regression"
        # Several targets are judged on one scale, so that their units do not pick the winner.
        self._scale = 1 / data.y.var(axis=0) if self.y.shape[1] > 1 else np.ones(1)

    @property
    def criterion(self) -> str:
        """The name of the figure that ranks models."""
        if not self.is_regression:
            return "log_loss"
        return "rmse" if self.y.shape[1] == 1 else "relative_rmse"

    @property
    def sound(self) -> np.ndarray:
        """Which held-out rows have a say in the error."""
        return self.data.sound[self.positions]

    @cached_property
    def paired(self) -> PairedRows:
        """These rows, for comparing two models' losses on them."""
        units = np.unique(self.data.units[self.positions], return_inverse=True)[1]
        return PairedRows(units, self.is_regression)

    def losses(self, scores: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """Return each row's squared error, or −ln p(true class), times its weight.

        The scores of several fits may be stacked on a first axis.
        """
        y, weights = self.y[span], self.weights[span]
        if self.is_regression:
            return weights * np.einsum("...t,t", (scores - y) ** 2, self._scale) / y.shape[1]
        return -weights * np.log(np.maximum((softmax(scores) * y).sum(axis=-1), LEAST_PROBABILITY))

    def joint_losses(self, of_targets: Sequence[np.ndarray]) -> np.ndarray:
        """Return the losses of several numeric targets from those of each alone."""
        return self._scale @ np.array(of_targets) / len(of_targets)

    def error(self, mean_loss: np.ndarray) -> np.ndarray:
        """Return the criterion from the mean of some losses."""
        return self.paired.error(mean_loss)

    @property
    def constant_losses(self) -> np.ndarray:
        """The losses of always predicting the mean, or the classes' shares."""
        mean = np.average(self.y, axis=0, weights=self.weights)
        scores = mean if self.is_regression else np.log(np.maximum(mean, LEAST_PROBABILITY))
        return self.losses(np.broadcast_to(scores, self.y.shape))

    def figures(
        self, scores: np.ndarray, losses: np.ndarray, span: slice
    ) -> list[dict[str, float]]:
        """Return the run table's columns for each of some fits, stacked on the first axis."""
        y, weights = self.y[span], self.weights[span]
        columns = {self.criterion: self.error(losses.mean(axis=1) / weights.mean())}
        if not self.is_regression:
            is_right = scores.argmax(axis=2) == y.argmax(axis=1)
            columns["accuracy"] = np.average(is_right, axis=1, weights=weights)
        elif y.shape[1] > 1:
            columns |= self.by_target(np.average((scores - y) ** 2, axis=1, weights=weights))
        rows = np.column_stack(list(columns.values())).tolist()
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def by_target(self, squares: np.ndarray) -> dict[str, np.ndarray]:
        """Return the run table's columns from mean squared errors, `(fits, targets)`."""
        names = [f"rmse({name})" for name in self.data.target.names]
        return {
            self.criterion: np.sqrt(self.joint_losses(list(squares.T))),
            "rmse": np.sqrt(squares.mean(axis=1)),
            **dict(zip(names, np.sqrt(squares).T, strict=True)),
        }

    def temperature(self, scores: np.ndarray) -> float:
        """Return what to divide scores by for calibrated probabilities; 1 for regression."""
        return 1.0 if self.is_regression else fit_temperature(scores, self.y)

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """Return what a model's prediction intervals are made from."""
        return (self.y - scores)[self.sound]

    def pooled(self, errors: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        """Combine, over the first axis, the errors of fits on these folds into that of all rows."""
        shares = self._fold_weights[folds]
        return self.error(np.average(errors**2 if self.is_regression else errors, 0, shares))

    @cached_property
    def _fold_weights(self) -> np.ndarray:
        return np.array([self.weights[span].sum() for span in self.spans])


def softmax(scores: np.ndarray) -> np.ndarray:
    """Return class probabilities from `(..., classes)` scores."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
