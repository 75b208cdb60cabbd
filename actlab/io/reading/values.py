"""Decide what each column holds, and refuse a cell that does not belong there."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from actlab.io.cells import FAILED_NUMBER, parse_numbers
from actlab.io.columns import is_identifier_name
from actlab.io.reading import notation
from actlab.io.reading.grid import compute, mask, matches, trimmed
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.workbook import UNCALCULATED

_FEW_LEVELS = 12
_NEVER_LABELS = ("", "NaN", "nan", "<NA>", "#N/A", "NULL")  # unlike "NA" and "None"
_TRUTHS = ("false", "true", "False", "True", "FALSE", "TRUE")
_FREE_TEXT = re.compile(r"(.*[\W_])?(name|label|code|notes?|comments?|remarks?)", re.IGNORECASE)
_ONLY_GAPS = r"NA|N/A|n/a|#N/A|(?i:nan|null)|[^a-zA-Z]*\d.*"


@dataclass(eq=False)
class RawColumn:
    """One column on its way from text to values."""

    name: str
    typed: pa.Array  # as in the file
    values: np.ndarray | None = None  # None for a column of text
    stray: np.ndarray | None = None  # cells that are text among the numbers
    doubtful: np.ndarray | None = None  # cells such as 1,234 that nothing explains
    decimal: str = "."
    unit: str = ""  # that every cell carried
    remark: str | None = None  # how it was read, if that is worth saying
    stored: pd.Series | None = None  # the column itself, if the file records its type

    @classmethod
    def of(cls, name: str, series: pd.Series) -> "RawColumn":
        """A column that already has a type. Only text is interpreted further."""
        if series.dtype != "category" and pd.api.types.infer_dtype(series) == "string":
            cells = pa.array(series.to_numpy(object), pa.string(), from_pandas=True)
            # Plain digits were stored as text on purpose, and stay text.
            if notation.cast(cells, pa.float64()) is None:
                return cls(name, cells)
        values = parse_numbers(series)[0] if series.dtype.kind in "iuf" else None
        return cls(name, pa.nulls(0, pa.string()), values, stored=series)

    @property
    def has_stray(self) -> bool:
        """Whether there is text among its numbers."""
        return self.stray is not None and bool(self.stray.any())

    def text(self, options: ReadOptions) -> pd.Series:
        """The cells as typed, less outer spaces."""
        if self.stored is not None:
            return self.stored
        cells = notation.tidied(self.typed)
        is_gap = mask(compute.is_in(cells, pa.array([*_NEVER_LABELS, *options.missing])))
        return notation.blanked(cells, is_gap).to_pandas()

    def take(self, positions: np.ndarray) -> "RawColumn":
        """The same column with fewer rows."""
        arrays = {name: getattr(self, name) for name in ("values", "stray", "doubtful")}
        taken = {name: array[positions] for name, array in arrays.items() if array is not None}
        if self.stored is None:
            return replace(self, typed=self.typed.take(positions), **taken)
        return replace(self, stored=self.stored.iloc[positions].reset_index(drop=True), **taken)

    def finished(self, options: ReadOptions) -> Any:
        """The column in the type that pandas would give it in a clean file."""
        if self.stored is not None:
            if self.values is None or not options.missing:
                return self.stored
            return self.stored.mask(np.isnan(self.values))
        if (values := self.values) is None:
            flags = _booleans(self.typed, options)
            return self.text(options) if flags is None else flags
        if np.isnan(values[0]) and np.isnan(values).all():  # "None" or "Na" throughout is a label
            text = self.text(options)
            return values if text.dropna().str.fullmatch(_ONLY_GAPS).all() else text
        is_whole = values[0].is_integer() and np.abs(values).max() < 2**63
        if not is_whole or notation.contains(self.typed, f"{self.decimal}eEdD%"):
            return values
        exact = notation.cast(self.typed, pa.int64()) if np.abs(values).max() >= 2**53 else None
        return values.astype(np.int64) if exact is None else exact


def describe_fault(column: RawColumn, rows: np.ndarray) -> str | None:
    """What is wrong with a column of numbers, and the remedy."""
    if column.stray is not None and column.has_stray:
        cell = _first(column, column.stray)
        if cell == UNCALCULATED:
            return (
                f"{_place(column, column.stray, rows, 'a formula without a result')}. Open the "
                "workbook in a spreadsheet program and save it."
            )
        is_top = column.stray[0] and not re.fullmatch(FAILED_NUMBER, cell)
        message = (
            f"{first_stray(column, rows)}. Correct the cell, pass missing={cell!r} to read it as "
            f"missing, or pass text_columns={column.name!r} if the column holds labels."
        )
        if is_top:
            message += f" If the row is no sample, pass header_row= or first_row={rows[0] + 1}."
        return message
    if column.doubtful is not None and column.doubtful.any():
        cell = _first(column, column.doubtful)
        mark = "," if "," in cell else "."
        return (
            f"{_place(column, column.doubtful, rows, repr(cell))}, which is ambiguous. Pass "
            f"thousands={mark!r} if it means {cell.replace(mark, '')}, or decimal={mark!r} if it "
            f"means {cell.replace(mark, '.')}."
        )
    return None


def first_stray(column: RawColumn, rows: np.ndarray) -> str:
    """Point at the first cell of text among a column's numbers."""
    assert column.stray is not None
    return f"{_place(column, column.stray, rows, repr(_first(column, column.stray)))} among numbers"


def holds_labels(column: RawColumn) -> bool:
    """Whether text beside numbers is meant: sample 12b, or the grades 1, 2 and 3+."""
    if column.values is None or column.stored is not None:
        return column.values is None
    is_name = is_name_of_labels(column.name)
    numbers = column.values[np.isfinite(column.values)] if is_name or column.has_stray else None
    if numbers is None or (numbers != np.round(numbers)).any():
        return False
    if is_name:
        return column.has_stray or bool(matches(column.typed, r"0\d+").any())
    words = column.typed.filter(column.stray)
    is_repeated = len(words) > len(words.unique())
    is_graded = is_repeated and 0 < len(np.unique(numbers)) <= _FEW_LEVELS
    return is_graded and not matches(trimmed(words), FAILED_NUMBER).any()


def is_name_of_labels(name: str) -> bool:
    """Whether a column's name, such as "sample" or "notes", says that it holds no measurements."""
    return is_identifier_name(name) or _FREE_TEXT.fullmatch(name) is not None


def _first(column: RawColumn, where: np.ndarray) -> str:
    return column.typed[int(where.argmax())].as_py().strip()[:60]


def _place(column: RawColumn, where: np.ndarray, rows: np.ndarray, what: str) -> str:
    others = f" (the first of {where.sum():,} such cells)" if where.sum() > 1 else ""
    return f"row {rows[where.argmax()]}, column {column.name!r} holds {what}{others}"


def _booleans(cells: pa.Array, options: ReadOptions) -> np.ndarray | None:
    """The truth values, with NaN for gaps, or None if some cell is neither."""
    spellings = pa.array([*_TRUTHS, *notation.GAPS, *options.missing])

    def look_up(part: pa.Array) -> np.ndarray | None:
        found = compute.index_in(notation.tidied(part), spellings)
        is_known = found.null_count == part.null_count
        return found.fill_null(len(_TRUTHS)).to_numpy() if is_known else None

    if look_up(cells[:20]) is None or (codes := look_up(cells)) is None:  # text shows at once
        return None
    is_true, is_gap = codes % 2 == 1, codes >= len(_TRUTHS)
    return np.where(is_gap, np.nan, is_true) if is_gap.any() else is_true
