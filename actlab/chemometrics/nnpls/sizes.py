"""Choose by cross-validation how many components NNPLS has, and how many units in each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from actlab import activations
from actlab.data import Fold, Preprocessing
from actlab.evaluation.scoring import HeldOut
from actlab.evaluation.selection import SelectionRule, correct, smallest_as_good
from actlab.evaluation.trials import Trial
from actlab.families.grid import Configuration
from actlab.sweeps.folds import PreparedFolds
from actlab.sweeps.study import Study

Size = tuple[int, ...]  # the units of each component

_BATCH = 4  # more components are tried, so many at a time, until none of them helps
_HEADS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # numbers of leading components that may be curved
_AS_GOOD = 0.005  # the share by which a smaller model's error may exceed the lowest
_SLOTS = 20  # sizes are padded to a multiple of this, so that they share a program


class ComponentSearch:
    """Cross-validates whole models, so that a unit is judged by its effect on the prediction."""

    def __init__(
        self,
        study: Study,
        folds: Sequence[Fold],
        preprocessing: Preprocessing,
        weight_decay: float | str,
        seed: int,
    ) -> None:
        self.study, self.folds, self.seed = study, folds, seed
        self.held_out = HeldOut(study.data, folds)
        self.trials: dict[Size, Trial] = {}
        self._options = weight_decay, None, preprocessing

    def choose(self, components: Sequence[int], units: Sequence[int]) -> Size:
        """Find the number of components with middling networks, then settle each one's units."""
        middling = units[len(units) // 2]
        sizes = [(middling,) * count for count in components]
        best = sizes[0]
        for start in range(0, len(sizes), _BATCH):
            best = self.best_of([best, *sizes[start : start + _BATCH]])
            if best not in sizes[start : start + _BATCH]:
                break
        # The weak components mostly become lines, so those are settled together.
        tailed = [best[:at] + (units[0],) * len(best[at:]) for at in _HEADS if at < len(best)]
        best = self.best_of([*tailed, best])
        for a in reversed(range(best.count(middling))):
            best = self.best_of([(*best[:a], count, *best[a + 1 :]) for count in units])
        return best

    def best_of(self, sizes: Sequence[Size]) -> Size:
        """Cross-validate those that are new, and return the best, preferring the small."""
        new = {size: self.cell(size) for size in sizes if size not in self.trials}
        if new:
            prepared = self.prepared(list(new.values()))
            trials = {size: Trial(cell, self.held_out) for size, cell in new.items()}
            prepared.cross_validate(list(trials.values()), [self.seed], range(len(self.folds)))
            self.trials |= trials
        return smallest_as_good(sizes, self._error, _parts, _AS_GOOD)

    def cell(self, size: Size) -> Configuration:
        """Write a size as the NNPLS family reads it: the components, then the units in each."""
        hidden = (len(size), *size, *[0] * (-len(size) % _SLOTS))
        return Configuration(hidden, (activations.tanh,), (1.0,), *self._options)  # pyright: ignore[reportArgumentType]

    def prepared(self, cells: Sequence[Configuration]) -> PreparedFolds:
        """Prepare the folds and, last, all the rows, so that one program serves them all."""
        everything = Fold(np.arange(len(self.study.data.x)), np.arange(0))
        return PreparedFolds(self.study, cells, [*self.folds, everything])

    def corrected_scores(self) -> np.ndarray:
        """Return held-out predictions that are free of the optimism of picking the best size."""
        sound = [trial for trial in self.trials.values() if trial.is_complete]
        return correct(sound, SelectionRule(), self.held_out).scores

    def table(self, chosen: Size) -> pd.DataFrame:
        """Return a row for each size, in the order in which they were tried."""
        criterion = self.held_out.criterion
        return pd.DataFrame(
            {
                "components": len(size),
                "units": " ".join(map(str, size)),
                criterion: trial.error,
                f"{criterion}_se": float(pd.Series(trial.errors).sem()),  # pyright: ignore[reportArgumentType]
                "chosen": size == chosen,
            }
            for size, trial in self.trials.items()
        )

    def _error(self, size: Size) -> float:
        trial = self.trials[size]
        return np.inf if trial.failures else trial.error


def _parts(size: Size) -> int:
    """Count the components and their units."""
    return len(size) + sum(size)
