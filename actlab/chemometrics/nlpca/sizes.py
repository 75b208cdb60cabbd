"""Choose the size of a nonlinear PCA by cross-validation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from actlab.chemometrics.nlpca.measurements import Scaling
from actlab.chemometrics.nlpca.training import Fit, Size, Training
from actlab.data import Dataset, Fold

_AS_GOOD = 1.02  # a smaller network is preferred if its error is within this factor of the lowest
_CLEARLY_WORSE = 1.1
_DONORS = 1000
_ENOUGH_ROWS = 100


class Trial(NamedTuple):
    """One size's network in each fold, and its row of the table of sizes."""

    size: Size
    fits: list[Fit]
    row: dict[str, Any]

    @property
    def error(self) -> float:
        return self.row["cv_adjusted"]


class SizeSearch:
    """Adds one block of factors after another to a model in each fold.

    Attributes:
        residuals: What each fold's model leaves of all the rows, scaled as in that fold.
        chosen: The trial behind each block.
        rows: The table of sizes.
    """

    def __init__(
        self,
        data: Dataset,
        folds: Sequence[Fold],
        scale: Callable[[np.ndarray, np.ndarray], Scaling],
        training: Training,
    ) -> None:
        self._folds, self._training = folds, training
        self._weights = data.weights_of(np.arange(len(data.x)))
        self.residuals: list[np.ndarray] = []
        self.chosen: list[Trial] = []
        self.rows: list[dict[str, Any]] = []
        for train, _ in folds:
            z = scale(data.x[train], self._weights[train]).standardise(data.x)
            self._is_known = ~np.isnan(z)
            self.residuals.append(z if self._is_known.all() else _filled_from_neighbours(z, train))

    def add_block(
        self, factors: Sequence[int], hidden: dict[int, list[int]], penalties: Sequence[float]
    ) -> None:
        """Try each number of factors with its `hidden` sizes, and beside them linear PCA.

        Penalties are tried from the weakest, each going on from the last, until one does harm.
        """
        positions = np.arange(len(self._weights))
        views = [
            self._training.view(z, self._weights * np.isin(positions, fold.train))
            for z, fold in zip(self.residuals, self._folds, strict=True)
        ]
        trials: list[Trial] = []
        for count in factors:
            for units in sorted({0, *hidden[count]}):
                last = None
                for penalty in penalties if units else [0.0]:
                    size = Size(count, units, penalty)
                    fits = self._training.fit(views, size, last.fits if last else ())
                    trials.append(Trial(size, fits, self._judge(size, fits)))
                    if last and trials[-1].error > _CLEARLY_WORSE * last.error:
                        break
                    last = trials[-1]

        eligible = [each for each in trials if each.size.hidden in hidden[each.size.factors]]
        bar = _AS_GOOD * min(each.error for each in eligible) + np.sqrt(np.finfo("float32").eps)
        good = [each for each in eligible if each.error <= bar]
        best = min(good, key=lambda each: (each.size.factors, each.size.hidden, each.error))
        self.rows += [each.row | {"chosen": each is best} for each in trials]
        self.chosen.append(best)
        self.residuals = [z - fit.z_hat for z, fit in zip(self.residuals, best.fits, strict=True)]

    def best_fold(self) -> list[Fit]:
        """Return the blocks of the fold whose model best fits all the rows."""
        everywhere = np.arange(len(self._weights))
        at = int(np.argmin([self._mean_square(z, everywhere) for z in self.residuals]))
        return [trial.fits[at] for trial in self.chosen]

    def held_out_residuals(self) -> np.ndarray:
        """Return the residuals of each fold's test rows, with NaN for gaps.

        The folds fill gaps only roughly, so rows with gaps are left out if enough have none.
        """
        pairs = zip(self.residuals, self._folds, strict=True)
        rows = np.concatenate([np.where(self._is_known, z, np.nan)[k.test] for z, k in pairs])
        whole = rows[~np.isnan(rows).any(axis=1)]
        return whole if len(whole) >= min(_ENOUGH_ROWS, len(rows) / 2) else rows

    def _judge(self, size: Size, fits: Sequence[Fit]) -> dict[str, Any]:
        e, held_out = np.average(
            [
                [self._mean_square(z - fit.z_hat, rows) for rows in fold]
                for z, fit, fold in zip(self.residuals, fits, self._folds, strict=True)
            ],
            axis=0,
            weights=[len(fold.test) for fold in self._folds],
        )
        columns = self._is_known.shape[1]
        cells = np.mean([self._is_known[fold.train].sum() for fold in self._folds])
        factors = size.factors + sum(trial.size.factors for trial in self.chosen)
        weights = _weights(size, columns) + sum(_weights(t.size, columns) for t in self.chosen)
        return {
            **size._replace(factors=factors)._asdict(),
            "weights": weights,
            "train_rmse": float(np.sqrt(e)),
            "cv_rmse": float(np.sqrt(held_out)),
            # A held-out row still sets its own scores, which is so many of its values for free.
            "cv_adjusted": float(np.sqrt(held_out) / (1 - factors / columns)),
            "fpe": float(e * (cells + weights) / (cells - weights)) if weights < cells else np.inf,
            "aic": float(np.log(max(e, 1e-300)) + 2 * weights / cells),
        }

    def _mean_square(self, residuals: np.ndarray, rows: np.ndarray) -> float:
        weights = self._weights[rows, None] * self._is_known[rows]
        return float(np.sum(weights * residuals[rows] ** 2) / max(weights.sum(), 1e-300))


def _weights(size: Size, columns: int) -> int:
    if size.hidden == 0:
        return columns * (size.factors + 1)
    return 2 * size.hidden * (columns + size.factors + 1) + columns + size.factors


def _filled_from_neighbours(z: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Copy each gap from the nearest of the fuller training rows; a mean would leave the curve."""
    from sklearn.impute import KNNImputer

    fullest = train[np.argsort(np.isnan(z[train]).sum(axis=1), kind="stable")]
    donors = np.random.default_rng(0).permutation(fullest[: len(train) // 2 + 1])[:_DONORS]
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True).fit(z[donors])
    return np.asarray(imputer.transform(z))
