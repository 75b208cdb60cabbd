"""Read a column of text as numbers, with a decimal point or a decimal comma."""

import re

import numpy as np
import pyarrow as pa

from actlab.io.cells import GAP_MARKERS
from actlab.io.quantities import PERCENT, end_in_units, split_unit
from actlab.io.reading.grid import compute, mask, matches, trimmed
from actlab.io.reading.spelling import GROUP_MARKS, MINUS_SIGNS, NUMBER, OTHER_MARK, number_pattern

AMBIGUOUS = rf"[-+{MINUS_SIGNS}]?[1-9]\d{{0,2}}[.,]\d{{3}}"  # a thousand or so, or about one
_PROBED = 300
GAPS = {case(gap) for gap in GAP_MARKERS for case in (str.lower, str.upper, str.title)} | {"NaN"}


def cast(cells: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """The values, if every cell is a plain number or empty."""
    try:
        cells[:20].cast(kind)  # a failing cast is slow, so let it fail early
        return cells.cast(kind).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def tidied(cells: pa.Array) -> pa.Array:
    """The cells without outer spaces, which most columns are spared the search for."""
    return trimmed(cells) if contains(cells, " \t\r\n\u00a0") else cells


def without_gaps(cells: pa.Array, codes: tuple[str, ...]) -> pa.Array:
    """Trimmed cells, empty where they spell "missing"."""
    cells = tidied(cells)
    return blanked(cells, mask(compute.is_in(cells, pa.array([*GAPS, *codes]))))


def without_unit(cells: pa.Array, codes: tuple[str, ...]) -> tuple[pa.Array, str] | None:
    """The cells' numbers and their unit, if one unit runs through them. `parse` reads percent."""
    sample = without_gaps(probe(cells), codes).drop_null().unique().to_pylist()
    unit = next((unit for _, unit in map(split_unit, sample) if unit), PERCENT)
    if unit == PERCENT or not end_in_units(sample):
        return None
    cells = without_gaps(cells, codes)
    ending = f"[{GROUP_MARKS}]*{re.escape(unit)}"
    if matches(cells, f"(?:{NUMBER}){ending}|0").sum() < len(cells) - cells.null_count:
        return None
    return compute.replace_substring_regex(cells, f"{ending}$", ""), unit


def blanked(cells: pa.Array, where: np.ndarray) -> pa.Array:
    """The cells, emptied where the mask is true."""
    return compute.if_else(where, pa.scalar(None, cells.type), cells) if where.any() else cells


def contains(cells: pa.Array, characters: str) -> bool:
    """Whether any cell has one of the characters. Arrow keeps the cells' bytes end to end."""
    data = _bytes(cells)
    return any(character.encode() in data for character in characters)


def probe(cells: pa.Array) -> pa.Array:
    """A few cells from all over a column."""
    cells = cells.drop_null()
    return cells.take(np.arange(0, len(cells), len(cells) // _PROBED + 1))


def has_numbers(cells: pa.Array) -> bool:
    """Whether it is worth reading a column as numbers."""
    sample = without_gaps(probe(cells), ())
    return sample.null_count == len(sample) or bool(matches(sample, f"{NUMBER}|#[A-Z].*!").any())


def shown_decimal(cells: pa.Array) -> str | None:
    """The decimal mark that a column proves by cells such as 0,5 or 1,234.5, if any."""
    if not contains(cells, ".,"):
        return None
    for sample in (probe(cells), cells):
        point, comma = (matches(sample, number_pattern(mark)).sum() for mark in ".,")
        if point != comma:
            return "." if point > comma else ","
    return None


def proves_grouping(cells: pa.Array, mark: str) -> bool:
    """Whether some cell, such as 1,234.5 or 1,234,567, can only have the mark between thousands."""
    group, fraction = rf"[{mark}]\d{{3}}", rf"[{OTHER_MARK[mark]}]\d+"
    pattern = rf"\D?\d{{1,3}}(?:{group})+(?:{group}|{fraction})"
    return contains(cells, mark) and bool(matches(cells, pattern).any())


def parse(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN for gaps and text, and which cells are text."""
    if not contains(cells, OTHER_MARK[decimal]):
        values = cast(_with_points(cells) if decimal == "," else cells, pa.float64())
        if values is not None:
            return values, np.zeros(len(cells), dtype=bool)
    is_number = matches(cells, number_pattern(decimal))
    plain = blanked(cells, ~is_number)
    is_percent = mask(compute.ends_with(plain, "%"))
    dropped = f"{OTHER_MARK[decimal]}{GROUP_MARKS}%"
    for old, new in ((dropped, ""), (MINUS_SIGNS, "-"), ("dD", "e"), (",", ".")):
        if contains(plain, old):
            plain = compute.replace_substring_regex(plain, f"[{old}]", new)
    values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    is_gap = mask(compute.is_in(compute.utf8_lower(cells), pa.array(GAP_MARKERS)))
    is_text = mask(cells.is_valid()) & ~is_number & ~is_gap
    if is_percent.sum() > (is_number & ~is_percent).sum():
        values /= 100
        is_percent = is_number & ~is_percent & (values != 0)
    values[is_percent] = np.nan  # 5 % among plain numbers, or the reverse, could mean 5 or 0.05
    return values, is_text | is_percent


def _bytes(cells: pa.Array) -> bytes:
    data = cells.buffers()[2]
    return b"" if data is None else data.to_pybytes()


def _with_points(cells: pa.Array) -> pa.Array:
    """Swap the bytes in one go, which is ten times quicker than cell by cell."""
    buffers = [*cells.buffers()[:2], pa.py_buffer(_bytes(cells).replace(b",", b"."))]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
