"""Take the cells of a worksheet."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from actlab.io.cells import label
from actlab.io.columns import find_columns
from actlab.io.reading.grid import CellGrid
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.spelling import is_number
from actlab.notices import Notice
from actlab.phrases import listed

UNCALCULATED = "#FORMULA!"  # stands for a formula whose result is not in the file
MAX_UNPACKED_BYTES = 250_000_000
_MAX_CELLS = 20_000_000  # empty ones included
_PEEKED_ROWS = 200
_SAVE_AS = "Save it as .xlsx or CSV."


def read_workbook(data: bytes, options: ReadOptions, notices: list[Notice]) -> CellGrid:
    """The cells of the sheet that holds the table, as the text of a CSV file would give them."""
    try:
        _check_archive(data)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # styles that it cannot keep
            rows = _read_values(data, options.sheet, notices)
    except (zipfile.BadZipFile, zipfile.zlib.error, LookupError, OSError, SyntaxError, TypeError):  # pyright: ignore[reportAttributeAccessIssue]
        raise ValueError(f"the workbook is damaged. {_SAVE_AS}") from None
    has_commas = any(
        isinstance(value, str) and "," in value and is_number(value.strip())
        for row in rows
        for value in row
    )
    decimal = options.decimal or "."
    grid = CellGrid.of([[_text(value, decimal, has_commas) for value in row] for row in rows])
    grid.widths[:] = grid.width  # a sheet has no short rows
    return grid


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    if not any(part.filename == "xl/workbook.xml" for part in parts):
        raise ValueError(f"it is a zip archive or a workbook of another kind. {_SAVE_AS}")
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"the workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save the sheet as CSV."
        )


def _read_values(data: bytes, wanted: str | int | None, notices: list[Notice]) -> list[list[Any]]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        sheets = book.worksheets
        sheet = _choose(sheets, notices) if wanted is None else _find(sheets, wanted)
        rows, is_doubtful = [], False
        for row in _rows(sheet):
            rows.append([cell.value for cell in row])
            is_doubtful = is_doubtful or any(
                cell.value is None and cell is not EMPTY_CELL for cell in row
            )
            # A formula that gives "" has a result, unlike one that was never calculated.
            for at, cell in enumerate(row):
                if cell.value is None and cell.data_type != "n":
                    rows[-1][at] = ""
    if is_doubtful:
        with closing(load_workbook(io.BytesIO(data), read_only=True)) as book:
            for values, row in zip(rows, _rows(book[sheet.title]), strict=True):
                for at, cell in enumerate(row):
                    if cell.data_type == "f" and values[at] is None:
                        values[at] = UNCALCULATED
    for values in rows:
        while values and values[-1] is None:
            values.pop()
    return rows


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # many programs record them wrongly
    cells = 0
    for row in sheet.iter_rows():
        if (cells := cells + len(row) + 1) > _MAX_CELLS:
            raise ValueError(f"the sheet spans over {_MAX_CELLS:,} cells. Save it as CSV.")
        yield row


def _find(sheets: list[Any], wanted: str | int) -> Any:
    titles = [sheet.title for sheet in sheets]
    (at,) = find_columns(titles, [str(wanted)])
    is_position = str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets)
    if is_position and (at is None or isinstance(wanted, int)):
        at = int(wanted) - 1
    if at is None:
        raise ValueError(
            f"there is no sheet {wanted!r}. Give one of {listed(titles, 20)}, or its position "
            "counted from 1."
        )
    return sheets[at]


def _choose(sheets: list[Any], notices: list[Notice]) -> Any:
    """The first visible sheet with a fair share of the numbers: notes and covers have few."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(sheets) == 1:
        return sheets[0]
    numbers, filled = {}, {}
    for sheet in visible:
        top = [cell.value for row in islice(_rows(sheet), _PEEKED_ROWS) for cell in row]
        numbers[sheet] = sum(1 for value in top if is_number(str(value).strip()))
        filled[sheet] = sum(value is not None for value in top)
    sizes = numbers if any(numbers.values()) else filled
    chosen = next(sheet for sheet in visible if sizes[sheet] >= max(sizes.values()) / 3)
    others = [sheet.title for sheet in visible if filled[sheet] and sheet is not chosen]
    if others or chosen is not sheets[0]:
        rest = f", and not {listed(others)}" if others else ""
        notices.append(
            Notice("sheet", f"Read the sheet {chosen.title!r}{rest}.", override="sheet=")
        )
    return chosen


def _text(value: Any, decimal: str, has_commas: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if not isinstance(value, float):
        return str(value)
    text = label(value) if abs(value) < 1e15 else repr(value)
    # A cell that is stored as a number must not raise the question whether 1.234 is a thousand.
    padding = "0" if has_commas and re.search(r"\.\d{3}$", text) else ""
    return text.replace(".", decimal) + padding
