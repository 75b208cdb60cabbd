"""Training rows in one canonical form, so that a weight of 3 is exactly three repeats.

Training is sensitive to rounding, and folds to the order of the rows. Merging identical rows and
sorting them turns every way of writing a problem into the same arrays.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.data.groups import ENOUGH_GROUPS

_MOST_REPEATS = 100_000

Splits = list[tuple[np.ndarray, np.ndarray]]


class TrainingRows(NamedTuple):
    """Which of the given rows to train on, their weights, and the splits in terms of them."""

    positions: np.ndarray
    weights: np.ndarray | None
    splits: Splits | None


def canonical_rows(tables: list[Any], weights: np.ndarray, splits: Splits | None) -> TrainingRows:
    """Merge the rows that agree in all `tables` and in the part they play in each split."""
    columns = [column for table in tables for _, column in pd.DataFrame(table).items()]
    keys = [column.factorize(sort=True)[0] for column in columns]
    roles = [_members(part, len(weights)) for split in splits or () for part in split]
    kept = np.flatnonzero(weights > 0)
    _, first, merged_into = np.unique(
        np.column_stack([*keys, *roles])[kept], axis=0, return_index=True, return_inverse=True
    )
    positions, totals = kept[first], np.bincount(merged_into.ravel(), weights[kept])

    is_counts = (totals == totals.round()).all() and totals.sum() <= _MOST_REPEATS
    if is_counts and len(positions) < ENOUGH_GROUPS:  # a replicated design needs its replicates
        positions, totals = np.repeat(positions, totals.astype(int)), np.ones(1)
    parts = [np.flatnonzero(role[positions]) for role in roles]
    return TrainingRows(
        positions,
        None if (totals == 1).all() else totals,
        None if splits is None else list(zip(parts[::2], parts[1::2], strict=True)),
    )


def _members(part: np.ndarray, rows: int) -> np.ndarray:
    members = np.zeros(rows, dtype=bool)
    try:
        members[part] = True
    except IndexError:
        raise ValueError(f"cv must hold row positions from 0 to {rows - 1}.") from None
    return members
