"""Every cell of a file as text, before anything is known about its table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute

compute: Any = pyarrow.compute  # its functions are generated on import, out of a checker's sight

MAX_CELLS = 250_000_000
MAX_COLUMNS = 100_000
_FEW_RUNS = 20


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Cells in Arrow's columns, which hold millions without a Python object for each."""

    cells: pa.Table  # null where empty
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    widths: np.ndarray  # how many cells each row had before it was padded; 0 for a blank line

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> Self:
        """Pad rows of any lengths into a grid."""
        widths = np.array([len(row) for row in rows], dtype=int)
        check_size(len(rows), widths.max(initial=0))
        columns = [[cell or None for cell in column] for column in zip_longest(*rows)]
        arrays = [pa.array(column, pa.string()) for column in columns or [[None] * len(rows)]]
        return cls(_table(arrays), np.arange(1, len(rows) + 1), widths)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.cells.num_columns

    def column(self, at: int) -> pa.Array:
        """One column, in one piece."""
        return pa.concat_arrays(self.cells.column(at).chunks or [pa.nulls(0, pa.string())])

    def position(self, row: int) -> int:
        """Where the first row with at least this number lies."""
        return int(np.searchsorted(self.rows, row))

    def between(self, start: int, stop: int | None = None) -> Self:
        """The rows in a range of positions."""
        part = slice(start, stop)
        return replace(self, cells=self.cells[part], rows=self.rows[part], widths=self.widths[part])

    def take(self, positions: np.ndarray) -> Self:
        """The rows at these positions. Long runs of them are not copied."""
        breaks = np.flatnonzero(np.diff(positions) != 1) + 1
        if len(positions) and len(breaks) < _FEW_RUNS:
            runs = np.split(positions, breaks)
            cells = pa.concat_tables([self.cells.slice(run[0], len(run)) for run in runs])
        else:
            cells = self.cells.take(pa.array(positions, pa.int64()))
        return replace(self, cells=cells, rows=self.rows[positions], widths=self.widths[positions])

    def without(self, positions: np.ndarray) -> Self:
        """The other rows."""
        return self.take(np.delete(np.arange(len(self)), positions)) if len(positions) else self

    def merged(self, other: Self) -> Self:
        """The rows of both grids, in the order of their numbers."""
        rows = np.concatenate([self.rows, other.rows])
        check_size(len(rows), max(self.width, other.width))
        cells = pa.concat_tables([self.cells, other.cells], promote_options="default")
        both = type(self)(cells, rows, np.concatenate([self.widths, other.widths]))
        return both.take(np.argsort(rows, kind="stable"))

    def blank_rows(self) -> np.ndarray:
        """The positions of the rows that hold only spaces and separators."""
        blank = np.flatnonzero(is_blank(self.cells.column(0)))
        for column in self.cells.columns[1:]:
            if not len(blank):
                break
            if column.null_count < len(column):
                blank = blank[is_blank(column.take(blank))]
        return blank


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that would exhaust memory."""
    if columns > MAX_COLUMNS or int(rows) * int(columns) > MAX_CELLS:
        raise ValueError(
            f"{rows:,} rows of {columns:,} columns are too many: the limits are {MAX_CELLS:,} "
            f"cells and {MAX_COLUMNS:,} columns. Save only the part that you need."
        )


def mask(flags: Any) -> np.ndarray:
    """Arrow's booleans as NumPy's, false for an empty cell."""
    return np.asarray(flags.fill_null(False), dtype=bool)


def matches(cells: Any, pattern: str) -> np.ndarray:
    """Which cells match a regular expression as a whole."""
    return mask(compute.match_substring_regex(cells, f"^(?:{pattern})$"))


def trimmed(cells: Any) -> Any:
    """The cells without outer spaces."""
    return compute.utf8_trim_whitespace(cells)


def is_blank(cells: Any) -> np.ndarray:
    """Which cells are empty or hold only spaces."""
    return ~mask(compute.not_equal(trimmed(cells), ""))


def _table(columns: list[pa.Array]) -> pa.Table:
    return pa.table(columns, names=[str(at) for at in range(len(columns))])
