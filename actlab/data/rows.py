"""Name rows as their user knows them."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from actlab.io.cells import label
from actlab.notices import Notice
from actlab.phrases import counted, listed, written

_MOST_NAMED = 10


class RowNames(NamedTuple):
    """Each row's pandas label, which a command sets to its row in the file, and any identifier."""

    labels: pd.Index
    identifier: pd.Series | None

    @classmethod
    def of(cls, labels: pd.Index, identifiers: dict[str, pd.Series]) -> Self:
        """Take the identifier that tells the most rows apart, other than the labels themselves."""
        own = {str(name or "index") for name in labels.names}
        others = [column.rename(name) for name, column in identifiers.items() if name not in own]
        return cls(labels, max(others, key=pd.Series.nunique, default=None))

    def describe(self, position: int) -> str:
        """`row 7`, or `row 7 (sample S06)`."""
        row = f"row {self.labels[position]}"
        if self.identifier is None or pd.isna(value := self.identifier.iloc[position]):
            return row
        return f"{row} ({self.identifier.name} {label(value)})"


def describe_gross_cells(
    table: np.ndarray, where: np.ndarray, columns: Sequence[str], rows: RowNames, treatment: str
) -> Notice:
    """Name each cell or, for a value that fills many, their number and columns."""
    parts = []
    values, counts = np.unique(table[where], return_counts=True)
    for value, count in zip(values[:_MOST_NAMED], counts[:_MOST_NAMED], strict=True):
        at_rows, at_columns = np.nonzero(where & (table == value))
        if count > _MOST_NAMED:
            names = listed(np.take(list(columns), np.unique(at_columns)), 15)
            places = (
                f"{counted(int(count), 'cell')} of {names}, first in {rows.describe(at_rows[0])}"
            )
        else:
            cells = zip(at_rows.tolist(), at_columns.tolist(), strict=True)
            places = " and ".join(f"{rows.describe(i)}, column {columns[j]!r}" for i, j in cells)
        parts.append(f"{written(value, 7)} in {places}")
    if unnamed := int(counts[_MOST_NAMED:].sum()):
        parts.append(f"{counted(unnamed, 'more cell')}")
    return Notice(
        "gross_errors",
        f"Cannot be a measurement: {'; '.join(parts)}. {treatment}.",
        rows.labels[where.any(axis=1)],
        compress(columns, where.any(axis=0)),
        "keep_gross_errors=True",
    )
