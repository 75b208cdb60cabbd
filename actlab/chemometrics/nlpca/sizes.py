"""Choose the size of a nonlinear PCA by cross-validation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from actlab.chemometrics.nlpca.training import BlockFit, BlockSize, BlockTrainer
from actlab.data import Dataset, Fold
from actlab.data.scaling import Scaling
from actlab.evaluation.selection import smallest_as_good

_AS_GOOD = 1.02  # a smaller network is preferred if its error is within this factor of the lowest
_ROUNDING = np.sqrt(np.finfo("float32").eps)  # errors that differ by less are the same
_CLEARLY_WORSE = 1.1  # a penalty that raises the error by this factor ends the search for higher
_DONORS = 1000  # the most rows that gaps are copied from
_ENOUGH_ROWS = 100  # to set the limit of the SPE by


class SizeTrial(NamedTuple):
    """One size's network in each fold, and its row of the table of sizes."""

    size: BlockSize
    fits: list[BlockFit]
    row: dict[str, Any]

    @property
    def error(self) -> float:
        return self.row["cv_adjusted"]

    def ends_search(self, last: "SizeTrial | None") -> bool:
        """Tell whether the penalty has done harm, or has left no overfitting to cure."""
        is_harmful = last is not None and self.error > _CLEARLY_WORSE * last.error
        return is_harmful or self.row["cv_rmse"] <= _AS_GOOD * self.row["train_rmse"]


class FactorSearch:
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
        trainer: BlockTrainer,
    ) -> None:
        self._folds, self._trainer = folds, trainer
        self._weights = data.weights_of()
        self.residuals: list[np.ndarray] = []
        self.chosen: list[SizeTrial] = []
        self.rows: list[dict[str, Any]] = []
        for train, _ in folds:
            z = scale(data.x[train], self._weights[train]).standardise(data.x)
            self._is_known = ~np.isnan(z)
            self.residuals.append(z if self._is_known.all() else _filled_from_neighbours(z, train))

    def add_block(
        self, factors: Sequence[int], hidden: dict[int, list[int]], penalties: Sequence[float]
    ) -> None:
        """Try each number of factors with its `hidden` sizes, and beside them linear PCA.

        Penalties are tried from the weakest, each going on from the last, while they may help.
        """
        positions = np.arange(len(self._weights))
        views = [
            self._trainer.view(z, self._weights * np.isin(positions, fold.train))
            for z, fold in zip(self.residuals, self._folds, strict=True)
        ]
        trials: list[SizeTrial] = []
        for count in factors:
            for units in sorted({0, *hidden[count]}):
                last = None
                for penalty in penalties if units else [0.0]:
                    size = BlockSize(count, units, penalty)
                    fits = self._trainer.fit(views, size, last.fits if last else ())
                    trials.append(SizeTrial(size, fits, self._judge(size, fits)))
                    if trials[-1].ends_search(last):
                        break
                    last = trials[-1]

        eligible = [each for each in trials if each.size.hidden in hidden[each.size.factors]]
        best = smallest_as_good(
            eligible,
            error=lambda trial: trial.error,
            size=lambda trial: (trial.size.factors, trial.size.hidden),
            is_as_good=lambda trial, best: trial.error <= _AS_GOOD * best.error + _ROUNDING,
        )
        self.rows += [each.row | {"chosen": each is best} for each in trials]
        self.chosen.append(best)
        self.residuals = [z - fit.z_hat for z, fit in zip(self.residuals, best.fits, strict=True)]

    def best_fold(self) -> list[BlockFit]:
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

    def _judge(self, size: BlockSize, fits: Sequence[BlockFit]) -> dict[str, Any]:
        fitted, held_out = np.average(
            [
                [self._mean_square(z - fit.z_hat, rows) for rows in fold]
                for z, fit, fold in zip(self.residuals, fits, self._folds, strict=True)
            ],
            axis=0,
            weights=[len(fold.test) for fold in self._folds],
        )
        columns = self._is_known.shape[1]
        cells = np.mean([self._is_known[fold.train].sum() for fold in self._folds])
        blocks = [size, *(trial.size for trial in self.chosen)]
        factors = sum(each.factors for each in blocks)
        weights = sum(_count_weights(each, columns) for each in blocks)
        fpe = fitted * (cells + weights) / (cells - weights) if weights < cells else np.inf
        return {
            **size._replace(factors=factors)._asdict(),
            "weights": weights,
            "train_rmse": float(np.sqrt(fitted)),
            "cv_rmse": float(np.sqrt(held_out)),
            # A held-out row still sets its own scores, so each factor fits one value for free.
            "cv_adjusted": float(np.sqrt(held_out) / (1 - factors / columns)),
            "fpe": float(fpe),
            "aic": float(np.log(max(fitted, 1e-300)) + 2 * weights / cells),
        }

    def _mean_square(self, residuals: np.ndarray, rows: np.ndarray) -> float:
        weights = self._weights[rows, None] * self._is_known[rows]
        return float(np.sum(weights * residuals[rows] ** 2) / max(weights.sum(), 1e-300))


def _count_weights(size: BlockSize, columns: int) -> int:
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
