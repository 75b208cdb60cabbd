"""Read all columns as numbers, letting each tell the others which mark is the decimal one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from actlab.io.cells import are_numbers
from actlab.io.quantities import PERCENT
from actlab.io.reading import notation
from actlab.io.reading.grid import compute, mask, matches
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.spelling import OTHER_MARK
from actlab.io.reading.values import RawColumn, is_name_of_labels
from actlab.notices import Notice
from actlab.phrases import listed

_GROUPED = {mark: f"{mark!r} groups thousands" for mark in ".,"}


def read_numbers(columns: Sequence[RawColumn], options: ReadOptions, semicolons: bool) -> None:
    """Fill in the values of the columns that hold numbers."""
    cleaned: dict[RawColumn, pa.Array] = {}
    for column in columns:
        cells = column.typed
        column.values = notation.cast(cells, pa.float64())
        if column.values is not None:
            cleaned[column] = cells
        elif not is_name_of_labels(column.name) and (
            split := notation.without_unit(cells, options.missing)
        ):
            cleaned[column], column.unit = split
            column.values = notation.cast(cleaned[column], pa.float64())
            column.remark = f"the unit {column.unit!r} is taken off the numbers"
        elif notation.has_numbers(cells):
            cleaned[column] = notation.without_gaps(cells, options.missing)
            column.values = notation.cast(cleaned[column], pa.float64())
    if options.decimal == "," or semicolons or any(each.values is None for each in cleaned):
        marks = _DecimalMarks(cleaned, options.decimal, semicolons)
        for column, cells in cleaned.items():
            _read_with(marks, column, cells)


@dataclass
class _DecimalMarks:
    """What the columns of a file show about its decimal mark."""

    columns: dict[RawColumn, pa.Array]
    given: str | None
    semicolons: bool

    @cached_property
    def own(self) -> dict[RawColumn, str | None]:
        return {each: notation.shown_decimal(cells) for each, cells in self.columns.items()}

    @cached_property
    def shared(self) -> set[str]:
        return {mark for mark in self.own.values() if mark}

    @cached_property
    def grouping(self) -> set[str]:
        return {
            mark
            for mark in ".,"
            for cells in self.columns.values()
            if notation.proves_grouping(cells, mark)
        }

    def decimal(self, column: RawColumn) -> str:
        return self.given or self.own[column] or ("," if self.shared == {","} else ".")


def _read_with(marks: _DecimalMarks, column: RawColumn, cells: pa.Array) -> None:
    decimal = marks.decimal(column)
    if column.values is None or decimal == ",":
        values, is_text = notation.parse(cells, decimal)
        words = cells.filter(is_text).to_pandas()
        if is_text.any() and not are_numbers(values[~np.isnan(values)], words):
            column.values = None
            return
        column.values, column.stray, column.decimal = values, is_text, decimal
    size = np.abs(column.values)
    if notation.contains(cells, OTHER_MARK[decimal]):
        is_grouped = mask(compute.match_substring(cells, OTHER_MARK[decimal])) & (size >= 1000)
        if is_grouped.any() and not marks.given:
            column.remark = _GROUPED[OTHER_MARK[decimal]]
            # Only a cell such as 1,234.5 shows that this file groups digits at all.
            if OTHER_MARK[decimal] not in marks.grouping:
                column.doubtful = is_grouped
    elif marks.semicolons and not (marks.given or marks.shared) and (size >= 100).any():
        # 850 beside 1.234, in a file whose semicolons hint at a decimal comma.
        either = matches(cells, notation.AMBIGUOUS)
        column.doubtful = either if either.any() and (size[~either] >= 100).any() else None
    if notation.contains(cells, "%") and mask(compute.ends_with(cells, "%")).any():
        column.unit, column.remark = PERCENT, "percentages are fractions"


def notation_notices(columns: Sequence[RawColumn], options: ReadOptions) -> list[Notice]:
    """Say how numbers were read, where that was not the plain way."""
    numeric = [column for column in columns if column.values is not None]
    notices = []
    if options.decimal is None and any(column.decimal == "," for column in numeric):
        notices.append(
            Notice("decimal_comma", "Numbers have a decimal comma.", override="decimal=")
        )
    for remark in dict.fromkeys(column.remark for column in numeric if column.remark):
        names = [column.name for column in numeric if column.remark == remark]
        code, override = (
            ("thousands", "decimal=") if remark in _GROUPED.values() else ("units", "text_columns=")
        )
        notices.append(Notice(code, f"In {listed(names)}, {remark}.", (), names, override))
    return notices
