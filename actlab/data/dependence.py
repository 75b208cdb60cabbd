"""Work out how a table's rows arose: as independent samples, as replicates, or as a series."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from actlab.data.groups import ENOUGH_GROUPS, identical_rows, join_groups, renumber
from actlab.data.replicates import find_replicates, rows_per_sample
from actlab.data.schema import Schema
from actlab.data.series import find_series
from actlab.notices import Notice
from actlab.phrases import counted


@dataclass(frozen=True, eq=False)
class Dependence:
    """What ties a table's rows together.

    Attributes:
        groups: Codes of the rows that no split may separate.
        time: If the rows are a series, the place of each in it.
        memory: Over how many rows a series' errors stay alike.
        copies: How many rows there are for each one that tells a model something new. It is 1 for
            classes, whose evidence would otherwise give up on a few samples of each.
        grouped_by: What the rows of a group share, in words.
        ordered_by: The column of dates that orders a series, if the rows' own order does not.
    """

    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    memory: int = 0
    copies: float = 1.0
    grouped_by: tuple[str, ...] = ()
    ordered_by: str | None = None

    def subset(self, positions: np.ndarray) -> Self:
        """The same for only some rows."""
        groups = None if self.groups is None else self.groups[positions]
        if self.time is None:
            return replace(self, groups=groups)
        time = self.time[positions]
        spacing = np.median(np.diff(np.sort(time)))  # the rows that are left lie further apart
        memory = max(1, round(self.memory / spacing))
        return replace(self, groups=groups, time=np.argsort(np.argsort(time)), memory=memory)


def find_dependence(
    x: np.ndarray,
    y: np.ndarray,
    schema: Schema,
    are_classes: bool,
    *,
    given: np.ndarray | None,
    identifiers: dict[str, pd.Series],
    dates: dict[str, pd.Series],
    ordered: bool | None,
) -> tuple[Dependence, list[Notice]]:
    """Return what ties encoded rows together, and notices.

    Args:
        given: The user's groups, beside which no replicates or series are inferred.
        ordered: True or False if the user's folds say whether the rows are a series.
    """

    def copies(samples: np.ndarray | None) -> float:
        return 1.0 if are_classes else rows_per_sample(x, y, schema, samples)

    repeats = identical_rows(x)
    if given is None:
        groups, causes = find_replicates(x, y, schema, are_classes, repeats, identifiers)
    else:
        groups, causes = renumber(given), ("the same label in groups",)

    series = None
    if ordered or (ordered is None and given is None):
        series = find_series(x, y, schema, are_classes, groups, repeats, dates, bool(ordered))
    if series is not None:
        # In a series the same inputs may well come back, with another history behind them.
        time, memory, column = series
        return Dependence(groups, time, memory, copies(groups), causes, column), []

    joined, notices = _with_repeats(groups, repeats)
    if joined is not None and (groups is None or joined.max() < groups.max()):
        causes += ("identical inputs",)
    return Dependence(joined, copies=copies(joined), grouped_by=causes), notices


def _with_repeats(
    groups: np.ndarray | None, repeats: np.ndarray
) -> tuple[np.ndarray | None, list[Notice]]:
    """Join some groups with the rows whose inputs are identical."""
    distinct = int(repeats.max()) + 1
    if distinct == len(repeats):
        return groups, []

    def notice(treatment: str) -> list[Notice]:
        rows = counted(len(repeats) - distinct, "row")
        sentence = f"Repeated inputs: {rows} with those of an earlier row. {treatment}"
        return [Notice("repeated_inputs", sentence)]

    if distinct < ENOUGH_GROUPS:
        split_up = notice(f"With only {distinct} distinct rows, repeats may be split up.")
        return groups, split_up if groups is None else []
    if (joined := join_groups(groups, repeats)) is None:
        return groups, notice("Some link different groups, and splits follow the groups.")
    return joined, notice("Repeats stay on one side of each split that actlab makes.")
