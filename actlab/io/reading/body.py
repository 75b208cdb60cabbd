"""TableParts the table out of a grid: its names, and the rows that are samples."""

import re
from typing import NamedTuple

import numpy as np

from actlab.io.cells import label
from actlab.io.reading.excerpt import Excerpt, row_range
from actlab.io.reading.grid import CellGrid, compute, mask, matches, trimmed
from actlab.io.reading.header import TableTop
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.spelling import COMMENT, RULE
from actlab.io.reading.start import NO_ROWS, TableStart, find_start, refuse_two_tables
from actlab.notices import Notice
from actlab.phrases import counted, numbered_rows

_LOOK_BACK = 100  # the header lies this near to the top of the file, or to first_row


class TableParts(NamedTuple):
    """A table's parts."""

    names: list[str] | None  # the header's cells, if there is one
    body: CellGrid  # the rows of samples
    empty_rows: np.ndarray  # the numbers of the rows below the header whose cells are all empty


def cut_table(grid: CellGrid, options: ReadOptions, notices: list[Notice]) -> TableParts:
    """Find the header and the samples."""
    blank = grid.blank_rows()
    empty_rows = grid.rows[blank[grid.widths[blank] > 0]]
    grid = grid.without(blank)
    if not len(grid):
        raise ValueError("it is empty. Save a table with one row per sample.")
    grid = _within_given_rows(grid, options)
    start = find_start(grid, options, notices)
    excerpt, header = start.top.excerpt, start.header
    names = None if header is None else start.top.respaced(header) or excerpt.text[header].tolist()
    body = grid.between(start.first)
    if options.last_row is None:
        body = _without_footer(body, start.top, notices)
    body = _without_interruptions(body, start, notices)
    if not len(body):
        raise ValueError(NO_ROWS)
    _check_rows(body, start, names)
    top = body.rows[0] if names is None else grid.rows[start.first - 1]
    empty_rows = empty_rows[empty_rows >= max(top, options.first_row or 0)]
    return TableParts(None if names is None else _tidy(names, start), body, empty_rows)


def _within_given_rows(grid: CellGrid, options: ReadOptions) -> CellGrid:
    for name in ("header_row", "first_row"):
        if (row := getattr(options, name)) and row > grid.rows[-1]:
            raise ValueError(f"{name} is {row}, but the last row is {grid.rows[-1]}.")
    if options.last_row is not None:
        grid = grid.between(0, grid.position(options.last_row + 1))
    first = grid.position(options.first_row or 0)
    if first == len(grid):
        raise ValueError(f"there are no samples up to last_row={options.last_row}.")
    if not options.header_row:
        if options.header_row == 0:
            return grid.between(first)
        return grid.without(np.arange(_LOOK_BACK, first - _LOOK_BACK))
    if options.header_row not in grid.rows:
        raise ValueError(f"row {options.header_row} is empty. Give header_row= another row.")
    header = grid.position(options.header_row)
    return grid.take(np.r_[header, max(first, header + 1) : len(grid)])


def _without_footer(body: CellGrid, top: TableTop, notices: list[Notice]) -> CellGrid:
    """Drop closing remarks, but not a last sample that has a name and no measurements yet."""
    if top.used.sum() < 2 or len(body) < 2:
        return body
    offset = max(len(body) - 40, 0)
    tail, footer = Excerpt(body.between(offset)), None
    for at in reversed(range(1, len(tail))):
        is_remark = tail.is_comment(at) or (tail.is_setting(at) and tail.filled[at].sum() <= 2)
        is_sparse = tail.filled[at].sum() <= top.used.sum() / 2 and tail.word[at].any()
        is_short = tail.widths[at] <= np.flatnonzero(top.used)[-1]
        has_values = (tail.number | tail.failed)[at, top.numeric].any()
        if not is_remark and (has_values or not is_sparse):
            break
        is_prose = len(tail.cells(at)[0].split()) > 3 or ": " in tail.cells(at)[0]
        is_misplaced = tail.word[at, top.numeric].any() and tail.filled[at].sum() == 1
        if is_remark or is_short or is_prose or is_misplaced or tail.follows_blank(at):
            footer = at
    if footer is None:
        return body
    rows = tail.rows[footer:]
    sentence = f"Skipped {row_range(rows)} below the table, starting {tail.quote(footer)}."
    notices.append(
        Notice("skipped_below", sentence, rows.tolist(), override=f"last_row={rows[-1]}")
    )
    return body.between(0, offset + footer)


def _without_interruptions(body: CellGrid, start: TableStart, notices: list[Notice]) -> CellGrid:
    """Drop comments, ruled lines, and the header where joined exports repeat it."""
    excerpt, header = start.top.excerpt, start.header
    column = int(start.top.used.argmax())
    heading = [] if header is None else excerpt.text[header : start.first].tolist()
    cells = trimmed(body.cells.column(column))
    suspect = matches(cells, f"{COMMENT}|{RULE}")
    for row in heading:
        suspect |= mask(compute.equal(cells, row[column]))
    if start.header is not None and start.top.numbers[start.header] > start.top.words[start.header]:
        suspect[:1] = False
    if not (suspects := np.flatnonzero(suspect)).size:
        return body
    rows = Excerpt(body.take(suspects), len(suspects))
    # "# 12" is a sample's name if the row is as full as the others.
    is_sparse = rows.filled.sum(axis=1) < start.top.used.sum()
    dropped = [
        at
        for at in range(len(rows))
        if rows.text[at].tolist() in heading
        or (rows.is_comment(at) and (is_sparse[at] or start.top.numeric.any()))
    ]
    if dropped:
        numbers = rows.rows[dropped].tolist()
        sentence = (
            f"Skipped comments, ruled lines or a repeated header in {numbered_rows(numbers)}."
        )
        notices.append(Notice("skipped_within", sentence, numbers))
    return body.without(suspects[dropped])


def _check_rows(body: CellGrid, start: TableStart, names: list[str] | None) -> None:
    """Refuse a row that is too short or too long, and a second table."""
    top, header = start.top, start.header
    excerpt = top.excerpt
    model = top.anchor if header is None or top.respaced(header) else header
    filled = top.used if names is None else np.array([bool(name) for name in names])
    fewest, most = np.flatnonzero(filled)[-1] + 1, excerpt.widths[model]
    is_ragged = body.widths < fewest
    for column in body.cells.columns[most:]:
        is_ragged |= mask(compute.not_equal(trimmed(column), ""))
    is_wordy = np.full(len(body), top.numeric.sum() >= 2)
    for at in np.flatnonzero(top.numeric)[[0, -1]].tolist() if is_wordy.any() else ():
        is_wordy &= matches(body.cells.column(at), r"\s*[\pL\[(].*")
        if not is_wordy.any():
            break
    for at in np.flatnonzero(is_ragged | is_wordy)[:3].tolist():
        rest = TableTop(Excerpt(body.between(at)))
        second = rest.find_header()
        if at and second is not None and rest.words[second] >= 2 and rest.anchor > second:
            cells = rest.excerpt.cells(second)
            if len(set(cells)) == len(cells) and not rest.is_like_samples(second):
                first = 0 if header is None else excerpt.rows[header]
                refuse_two_tables(first, int(body.rows[at - 1]), rest.excerpt.rows[second])
    if is_ragged.any():
        at = int(is_ragged.argmax())
        raise ValueError(
            f"row {body.rows[at]} has {counted(int(body.widths[at]), 'cell')} but row "
            f"{excerpt.rows[model]} has {most}. Give each row one cell per column, and look for a "
            "stray separator or quotation mark. If the layout is misjudged, pass delimiter=, "
            "header_row= or last_row=."
        )


def _tidy(names: list[str], start: TableStart) -> list[str]:
    """Names on one line, without NumPy's "# ", and with their group's name if they repeat."""
    names = [re.sub(r"\s*[\r\n]\s*", " ", label(name)) for name in names]
    names[0] = re.sub(r"^#\s+(?!of )", "", names[0])
    given = [name for name in names if name]
    if start.header and len(set(given)) < len(given):
        group = ""
        for at, above in enumerate(start.top.excerpt.text[start.header - 1, : len(names)]):
            group = above or group
            names[at] = f"{group} {names[at]}".strip() if given.count(names[at]) > 1 else names[at]
    return names
