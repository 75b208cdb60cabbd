"""Split a text file into cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from actlab.io.quantities import split_unit
from actlab.io.reading.grid import CellGrid, check_size
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.spaced import split_spaced
from actlab.io.reading.spelling import is_number
from actlab.notices import Notice

MAX_SPACED_BYTES = 200_000_000  # it is split in Python, at ten times its size in memory
_UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars", " ": "spaces"}
_SAMPLE_BYTES = 2_000_000
_SAMPLE_CHARACTERS = 30_000
_BLOCK_BYTES = 2**25


def read_text(data: bytes, options: ReadOptions, notices: list[Notice]) -> tuple[CellGrid, str]:
    """The cells of delimited or space-aligned text, and the delimiter."""
    data = _as_utf8(data, options.encoding, notices).removesuffix(b"\x1a")  # DOS's end of file
    sample = _sample(data, options.header_row or options.first_row or 1)
    declared = re.match(rb'"?sep=([,;\t|])"?\s', data)  # Excel's way of naming the delimiter
    delimiter = options.delimiter or (declared[1].decode() if declared else _find_delimiter(sample))
    if options.delimiter is None and delimiter != "," and any(delimiter in line for line in sample):
        sentence = f"Cells are separated by {_DELIMITERS[delimiter]}."
        notices.append(Notice("delimiter", sentence, override="delimiter="))
    if delimiter == " ":
        if len(data) > MAX_SPACED_BYTES:
            limit = MAX_SPACED_BYTES // 10**6
            raise ValueError(f"aligned text is limited to {limit} MB. Save it as CSV or Parquet.")
        return CellGrid.of(split_spaced(re.split(r"\r\n?|\n", data.decode()))), delimiter
    if any(f'{delimiter} "' in line for line in sample):  # a quote counts only as a cell's start
        data = re.sub(rb'(?<=%b) +(?="[^"])' % re.escape(delimiter.encode()), b"", data)
    widths = Counter(len(_split(line, delimiter)) for line in sample[len(sample) // 2 :])
    grid = _parse(data, delimiter, max(widths, key=widths.__getitem__, default=1))
    grid.widths[_blank_lines(grid, data, delimiter)] = 0
    return grid, delimiter


def _blank_lines(grid: CellGrid, data: bytes, delimiter: str) -> list[int]:
    """The positions of lines without even a separator, which Arrow gives as rows of empty cells."""
    blank = grid.blank_rows().tolist()
    if not blank:
        return []
    lines = data.splitlines()
    if len(lines) != len(grid):  # some cell spans lines
        start = rb"(?<![^%b\r\n])" % re.escape(delimiter.encode())
        lines = re.sub(start + rb'(?:"[^"]*")+', b'""', data).splitlines()
    if len(lines) != len(grid):
        return blank
    return [at for at in blank if not lines[at].strip() and delimiter.encode() not in lines[at]]


def _as_utf8(data: bytes, encoding: str | None, notices: list[Notice]) -> bytes:
    if encoding is None and data.isascii() and b"\0" not in data:
        return data
    if encoding is None:
        encoding = _find_encoding(data)
        if encoding != "utf_8":
            name = "UTF-16" if encoding in _UTF_16 else "Windows-1252"
            notices.append(Notice("encoding", f"The text is in {name}.", override="encoding="))
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"encoding is {encoding!r}. Give a name such as 'cp1250'.") from None
    except UnicodeError:
        raise ValueError(
            f"it is not text in {encoding}. Name its encoding, as in encoding='cp1250', or save "
            "it as CSV in UTF-8."
        ) from None
    if re.search(r"[\x01-\x08\x0e-\x19]", text[:1000]):
        raise ValueError("it is not text. Save the table as CSV, .xlsx or Parquet.")
    return text.removeprefix("\ufeff").replace("\0", "").encode()


def _find_encoding(data: bytes) -> str:
    """Valid UTF-8 is never put to the vote: a detector judges by prose, and tables have little."""
    is_wide = data[:1000].count(0) > len(data[:1000]) / 5  # half of each digit's bytes in UTF-16
    if not is_wide and data.decode(errors="ignore").encode() == data:
        return "utf_8"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_UTF_16 if is_wide else ["cp1252"], threshold=9).best()
    return "utf_8" if best is None else best.encoding


def _sample(data: bytes, first_row: int) -> list[str]:
    """Whole lines from the top, enough to get past a block of settings."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    lines, size = [], 0
    for line in islice(text, first_row - 1, None):
        if line.strip():
            lines.append(line.rstrip("\n"))
        size += len(line)
        if size > _SAMPLE_BYTES or (size > _SAMPLE_CHARACTERS and len(lines) > 10):
            break
    return lines


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader(io.StringIO(line, newline=""), delimiter=delimiter))
    except csv.Error:
        raise ValueError(f"a quotation mark is not closed in {line[:40]!r}. Remove it.") from None


def _find_delimiter(lines: list[str]) -> str:
    """CleverCSV chooses among the marks that set numbers apart. It knows no aligned text."""
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    digits = {mark: sum(_digits_set_apart(line, mark) for line in lines) for mark in present}
    spaced, most = digits.pop(" ", 0), max(digits.values(), default=0)
    if spaced > most:
        return " "
    if most and "," not in lines[0] and all(is_number(line) for line in lines[1:]):
        return "," if is_number(lines[0]) else ";"  # one name over one column of decimal commas
    candidates = [mark for mark, count in digits.items() if count >= 0.8 * most]
    if len(candidates) < 2:  # spares most files the import
        return candidates[0] if candidates else ","
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(lines[-100:]), delimiters=candidates)
    found = None if dialect is None else dialect.delimiter
    return found or candidates[0]


def _digits_set_apart(line: str, mark: str) -> int:
    cells = _split(line[:2000], mark)
    numbers = [cell for cell in map(_without_unit, cells) if is_number(cell)]
    # "Mix 1,5" is a name and a number more often than a word and one and a half.
    if len(cells) < 2 or (mark == " " and len(numbers) == 1 and "," in numbers[0]):
        return 0
    return sum(map(str.isdigit, "".join(numbers)))


def _without_unit(cell: str) -> str:
    """The space in "5 mg" sets no number apart that the cell's own delimiter does not."""
    number, ending = split_unit(cell)
    return cell.strip() if re.search(r"[\s,;|]", ending) else number


def _parse(data: bytes, delimiter: str, width: int) -> CellGrid:
    """Arrow splits the rows of the usual width, and hands over the few others."""
    check_size(1, width)
    others: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        others[row.number] = row.text
        return "skip"

    names = [str(at) for at in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        raise ValueError("a row never ends. Look for a quotation mark left open.") from None
    numbers = np.array(list(others), dtype=int)
    rows = np.delete(np.arange(1, len(cells) + len(others) + 1), numbers - 1)
    grid = CellGrid(cells, rows, np.full(len(rows), width))
    if not others:
        return grid
    rest = CellGrid.of([_split(line, delimiter) for line in others.values()])
    return grid.merged(replace(rest, rows=numbers))
