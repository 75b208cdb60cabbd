"""Check that tables whose rows are paired by position describe the same samples."""

from typing import Any

import numpy as np
import pandas as pd


def check_pairing(first: Any, second: Any, roles: tuple[str, str] = ("X", "y")) -> None:
    """Refuse two pandas objects of one length in which a label stands at different positions.

    That is what sorting, dropping or slicing only one side leaves behind. Anything without an
    index passes, and so do different lengths, which the caller reports.
    """
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (first, second)):
        return
    ours, theirs = first.index.to_flat_index(), second.index.to_flat_index()
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    one, other = roles
    ours_shared, theirs_shared = ours.isin(theirs), theirs.isin(ours)
    if ours_shared.all() and theirs_shared.all():
        raise ValueError(
            f"{one} and {other} have the same index labels in a different order. Pass "
            f"{other}.loc[{one}.index] to pair rows by label, or {other}.to_numpy() to pair by "
            "position."
        )
    if _is_renumbered(ours, theirs) or _is_renumbered(theirs, ours):
        return
    misplaced = (ours_shared | theirs_shared) & (ours.astype(object) != theirs.astype(object))
    if misplaced.any():
        at = int(np.argmax(misplaced))
        raise ValueError(
            f"{one} and {other} have different index labels: at position {at:,}, {one} has "
            f"{ours[at]} and {other} has {theirs[at]}. Pair rows by label with "
            f"{one}.align({other}, join='inner', axis=0), or by position with {other}.to_numpy()."
        )


def _is_renumbered(index: pd.Index, other: pd.Index) -> bool:
    """One side of a shuffled split gets the labels 0, 1, 2, … when it passes through an array."""
    return index.equals(pd.RangeIndex(len(index))) and not other.is_monotonic_increasing
