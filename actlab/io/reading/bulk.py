"""A short cut through the middle of a large text file.

Both ends are read like a small file, which settles the layout. Arrow then converts the rows
between them straight to numbers. Anything unusual there sends the whole file the long way, so
the short cut decides nothing and words no error.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from actlab.io.columns import is_identifier_name
from actlab.io.reading import notation
from actlab.io.reading.body import cut_table
from actlab.io.reading.grid import check_size, is_blank
from actlab.io.reading.marks import read_numbers
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.sheet import Sheet, name_columns, refuse_open_quotes
from actlab.io.reading.text import read_text
from actlab.io.reading.values import RawColumn, holds_labels
from actlab.notices import Notice

END_BYTES = 500_000
_POOL = pa.system_memory_pool()  # fresh memory costs several times as much from the default one
_BLOCK_ROWS = 500  # at least, since each block costs a little for each column

TextColumns = Callable[[list[str]], set[str]]
"""Picks, from a table's names, the columns whose text is needed."""


def read_large(path: Path, options: ReadOptions, as_text: TextColumns) -> Sheet | None:
    """The table, or None if the file is small or has to go the long way."""
    size = path.stat().st_size
    if size < 8 * END_BYTES or options.last_row:
        return None
    with pa.OSFile(str(path)) as file:
        head, tail = file.read_at(END_BYTES, 0), file.read_at(END_BYTES, size - END_BYTES)
        head, tail = head[: head.rfind(b"\n") + 1], tail[tail.find(b"\n") + 1 :]
        is_cut_cleanly = head.count(b'"') % 2 == tail.count(b'"') % 2 == 0
        if not (head and tail and is_cut_cleanly) or b"\0" in head or b' "' in head:
            return None
        middle = file.get_stream(len(head), size - len(head) - len(tail))
        try:
            return _read(head, middle, tail, options, as_text)
        except ValueError:  # Arrow's errors too
            return None


def _read(
    head: bytes, middle: pa.NativeFile, tail: bytes, options: ReadOptions, as_text: TextColumns
) -> Sheet | None:
    notices: list[Notice] = []
    ends, delimiter = read_text(head + tail, options, notices)
    seam = len(head.splitlines())
    if delimiter == " " or max(options.header_row or 0, options.first_row or 0) >= seam:
        return None
    if len(ends) != seam + len(tail.splitlines()):  # some cell spans lines
        return None
    on_layout: list[Notice] = []
    on_names: list[Notice] = []
    names, body, empty_rows = cut_table(ends, options, on_layout)
    sample = name_columns(names, body, on_names)
    read_numbers(list(sample.values()), options, delimiter == ";")
    wanted = as_text([column.name for column in sample.values()])
    plain = {at for at, each in sample.items() if each.name not in wanted and _is_plain(each)}
    is_unusual = any(each.remark or each.doubtful is not None for each in sample.values())
    marks = {sample[at].decimal for at in plain}
    if is_unusual or len(marks) != 1 or not body.rows[0] < seam < body.rows[-1]:
        return None

    width = int(body.widths[body.position(seam) - 1])
    block_size = max(2**20, _BLOCK_ROWS * len(head) // seam)
    cells = _convert(middle, width, plain, delimiter, marks.pop(), options.missing, block_size)
    if _has_surprises(cells, set(sample)):
        return None
    if np.diff(body.rows[body.position(seam) :], append=len(ends) + 1).max() > 1:
        # Rows were skipped near the end, and the notices must give their true numbers.
        rows = np.where(ends.rows > seam, ends.rows + len(cells), ends.rows)
        on_layout.clear()
        cut_table(replace(ends, rows=rows), options, on_layout)
    cut = body.position(seam + 1)
    columns = [_spliced(column, cells.column(at), cut) for at, column in sample.items()]
    between = np.arange(len(cells)) + seam + 1
    rows = np.concatenate([body.rows[:cut], between, body.rows[cut:] + len(cells)])
    refuse_open_quotes(columns, rows, delimiter)
    empty_rows = np.where(empty_rows > seam, empty_rows + len(cells), empty_rows)
    return Sheet(columns, rows, notices + on_layout + on_names, delimiter == ";", empty_rows)


def _is_plain(column: RawColumn) -> bool:
    if column.values is None or column.has_stray or np.isnan(column.values).all():
        return False
    is_label = is_identifier_name(column.name) or holds_labels(column)
    return not is_label and np.nanmax(np.abs(column.values)) < 1e15


def _convert(
    stream: pa.NativeFile,
    width: int,
    plain: set[int],
    delimiter: str,
    decimal: str,
    missing: tuple[str, ...],
    block_size: int,
) -> pa.Table:
    types = {str(at): pa.float64() if at in plain else pa.string() for at in range(width)}
    cells = pyarrow.csv.read_csv(
        stream,
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=block_size),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types, decimal_point=decimal, null_values=[*notation.GAPS, *missing]
        ),
        memory_pool=_POOL,
    )
    check_size(len(cells), width)
    return cells


def _has_surprises(cells: pa.Table, known: set[int]) -> bool:
    """Whether there is a row without numbers, or a value in a column that seemed empty."""
    numeric = [column for column in cells.columns if column.type == pa.float64()]
    all_have_gaps = all(column.null_count for column in numeric)
    empty = np.arange(len(cells) if all_have_gaps else 0)
    for column in numeric:
        empty = empty[np.asarray(column.take(empty).is_null(), dtype=bool)] if len(empty) else empty
    unknown = (column for at, column in enumerate(cells.columns) if at not in known)
    is_narrow = max(known) >= cells.num_columns
    return is_narrow or len(empty) > 0 or not all(is_blank(column).all() for column in unknown)


def _spliced(ends: RawColumn, middle: pa.ChunkedArray, cut: int) -> RawColumn:
    """The whole column."""
    outer = ends.typed if middle.type == pa.string() else pa.array(ends.values)
    cells = pa.chunked_array([outer[:cut], *middle.chunks, outer[cut:]])
    if middle.type == pa.string():
        return RawColumn(ends.name, pa.concat_arrays(cells.chunks, _POOL))
    stored = cells.to_pandas(memory_pool=_POOL)
    values = stored.to_numpy()
    is_whole = not notation.contains(ends.typed, f"{ends.decimal}eEdD")
    is_whole = is_whole and np.abs(values).max() < 2**53 and (values == np.floor(values)).all()
    stored = stored.astype(np.int64) if is_whole else stored
    return RawColumn(ends.name, ends.typed, values, decimal=ends.decimal, stored=stored)
