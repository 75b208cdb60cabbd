"""The folds on which a size is chosen."""

from typing import Any

import numpy as np

from actlab.data import Dataset, Fold, make_folds
from actlab.data.splits import makes_own_folds

MOST_ROWS = 4000  # more would sharpen the choice of a size very little


def folds_for_choosing(data: Dataset, cv: Any, seed: int) -> tuple[Dataset, list[Fold]]:
    """Return the rows to cross-validate on, and their folds.

    A long table is sampled, unless `cv` is a splitter or pairs, which refer to all its rows.
    """
    rows = len(data.x)
    if rows > MOST_ROWS and makes_own_folds(cv):
        sample = np.random.default_rng(seed).choice(rows, MOST_ROWS, replace=False)
        data = data.subset(np.sort(sample))
    return data, make_folds(data, cv, seed)
