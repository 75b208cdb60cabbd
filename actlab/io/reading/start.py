"""Settle where a table's header and first sample lie, and say what was skipped."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from actlab.io.reading.excerpt import Excerpt, row_range
from actlab.io.reading.grid import CellGrid
from actlab.io.reading.header import TableTop
from actlab.io.reading.options import ReadOptions
from actlab.notices import Notice
from actlab.phrases import listed

NO_ROWS = "it has a header but no rows. Add one row per sample."


@dataclass(frozen=True)
class TableStart:
    """Where a table starts, as positions in a grid."""

    header: int | None
    first: int
    top: TableTop


def find_start(grid: CellGrid, options: ReadOptions, notices: list[Notice]) -> TableStart:
    """The start of the table in a grid without blank rows."""
    given = None if options.first_row is None else grid.position(options.first_row)
    excerpt = Excerpt(grid, given or 0)
    if options.header_row and len(grid) == 1:
        raise ValueError(NO_ROWS)
    top = TableTop(excerpt, given or (1 if options.header_row else 0))
    if options.header_row is None:
        top, header = _find_header(top, given)
    else:
        header = 0 if options.header_row else None

    if header is None:
        first = top.first_sample() if given is None else given
        if options.header_row is None:
            sentence = "There is no header, so the columns are called column_1, column_2 and so on."
            notices.append(Notice("no_header", sentence, override=f"header_row={grid.rows[first]}"))
    else:
        first = header + 1 if given is None else given
        if options.header_row is None and top.numbers[header] > top.words[header] == 0:
            row = int(grid.rows[header])
            sentence = f"The numbers in row {row} are taken as column names."
            notices.append(Notice("numeric_header", sentence, [row], override="header_row=0"))
    if (skipped := first if header is None else header) and given is None:
        if options.header_row is None and (earlier := top.earlier_table(skipped)):
            refuse_two_tables(*grid.rows[[*earlier, skipped]])
        rows, override = grid.rows[:skipped], "first_row=" if header is None else "header_row="
        sentence = f"Skipped {row_range(rows)} above the table, starting {excerpt.quote(0)}."
        notices.append(Notice("skipped_above", sentence, rows.tolist(), override=override))
    while header is not None and given is None and first < min(header + 4, len(excerpt) - 1):
        if not top.holds_units(first, header):
            break
        row = int(grid.rows[first])
        sentence = f"Skipped the units in row {row}: {listed(excerpt.cells(first), 6)}."
        notices.append(Notice("skipped_units", sentence, [row], override=f"first_row={row}"))
        first += 1
    return TableStart(header, first, top)


def _find_header(top: TableTop, first: int | None) -> tuple[TableTop, int | None]:
    """The header, looking past a few numbers that belong to the settings above it."""
    excerpt, header = top.excerpt, top.find_header()
    if first is not None:
        return top, header if header is not None and header < first else None
    is_name_row = (excerpt.word[:, top.used].all(axis=1) & (top.words > 0))[: len(excerpt) - 1]
    for at in np.flatnonzero(is_name_row)[:20][::-1].tolist():
        if at <= top.anchor or (header is not None and excerpt.cells(at) == excerpt.cells(header)):
            continue
        are_pairs = top.numeric.sum() == 1 and top.used.sum() <= 3 and excerpt.follows_blank(at)
        if are_pairs or (header is None and at - top.anchor <= 3 and top.words[at] > 1):
            later = TableTop(excerpt, at + 1)
            if later.find_header() == at:
                return later, at
    return top, header


def refuse_two_tables(header: int, last: int, second: int) -> NoReturn:
    """Name the options that choose between two tables, given their rows' numbers."""
    raise ValueError(
        f"it holds more than one table. Pass header_row={header} and last_row={last} for the "
        f"first, or header_row={second} for the next."
    )
