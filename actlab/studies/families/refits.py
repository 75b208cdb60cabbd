"""Held-out scores for a fitted model, by cross-validating its configuration.

Linearising at the trained weights misses what a family decided before training them, such as
which rows became centres. Nor can it leave out more than a row at a time, as replicates and
series need.
"""

from collections.abc import Sequence

import numpy as np

from actlab.data import make_folds
from actlab.studies.bench import Bench
from actlab.studies.committee import Member
from actlab.studies.scoring import HeldOut
from actlab.studies.trials import Trial, train

_MOST_SEEDS = 3
_ENOUGH_ROWS = 4000  # a long table needs only some of its folds


def cross_validated_scores(
    bench: Bench, members: Sequence[Member]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' positions, and their scores from networks that were fitted without them."""
    cell, data = members[0].cell, bench.study.data
    if data.independent_rows < 2:
        return np.arange(0), data.y[:0]
    folds = make_folds(data, None)
    folds = folds[: -(-_ENOUGH_ROWS // len(folds[0].test))]
    trial = Trial(cell, HeldOut(data, folds))
    seeds = range(min(len(members), _MOST_SEEDS))
    train(Bench(bench.study, [cell], folds), [trial], seeds, range(len(folds)), lambda: None)
    if not trial.is_complete:
        return np.arange(0), data.y[:0]
    return trial.held_out.positions, trial.scores
