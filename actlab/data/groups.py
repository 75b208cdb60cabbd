"""Find the rows that must stay on one side of every split."""

import numpy as np
import pandas as pd

from actlab.data.scaling import varies

# With fewer, the table is a replicated design, and holding out whole points would ask the model
# to extrapolate rather than measure how well it predicts.
ENOUGH_GROUPS = 20


def renumber(labels: np.ndarray) -> np.ndarray:
    """Codes 0, 1, ... in order of first appearance. All NaNs share a code."""
    return pd.factorize(labels, use_na_sentinel=False)[0]


def join_groups(groups: np.ndarray | None, others: np.ndarray) -> np.ndarray | None:
    """Codes that split no group of either kind, or None if that would chain `groups` into a few.

    A blank that is measured in every batch would otherwise make one group of all the batches.
    """
    if groups is None:
        return others
    joined = _connect(groups, others)
    too_few = joined.max() + 1 < min(ENOUGH_GROUPS, groups.max() + 1)
    too_large = np.bincount(joined).max() > max(len(groups) / 2, np.bincount(groups).max())
    return None if too_few or too_large else joined


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The position of each code's first row, for codes in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def share_within(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The variance within groups over the whole variance, for each column that varies."""
    frame = pd.DataFrame(table[:, varies(table)])
    frame /= frame.abs().max()  # so that squares neither overflow nor vanish
    within = ((frame - frame.groupby(codes).transform("mean")) ** 2).sum()
    return np.asarray(within / max(len(codes) - codes.max() - 1, 1) / frame.var())


def identical_rows(x: np.ndarray) -> np.ndarray:
    """Compare column by column, dropping rows once they are unique: most are after the first."""
    tied = np.arange(len(x))
    codes = np.zeros(len(x), dtype=np.int64)
    for column in x.T:
        codes = renumber(codes * len(x) + renumber(column[tied]))
        still_tied = np.bincount(codes)[codes] > 1
        tied, codes = tied[still_tied], codes[still_tied]
        if not tied.size:
            return np.arange(len(x))
    labels = np.arange(len(x))
    labels[tied] = len(x) + codes
    return renumber(labels)


def _connect(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest grouping that splits no group of either: each row finds its lowest relative."""
    leader = np.arange(len(first))
    while True:
        before = leader.copy()
        for codes in (first, second):
            lowest = np.full(codes.max() + 1, len(codes))
            np.minimum.at(lowest, codes, leader)
            np.minimum.at(leader, leader.copy(), lowest[codes])
            leader = leader[leader]
        if np.array_equal(leader, before):
            return renumber(leader)
