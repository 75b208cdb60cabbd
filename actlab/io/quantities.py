"""Read cells that carry a unit, such as "5 mg", as numbers."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from actlab.io import cells
from actlab.io.reading.spelling import is_unit

PERCENT = "%"  # 30 % is read as 0.3, which is how a spreadsheet stores it
FEW_QUANTITIES = 12  # more numbers than this with one ending show that it is a unit, known or not
_NEARLY_ALL = 0.8  # in the labels 1A, 1B and 1C, two of three endings happen to be units
_PROBED = 300  # distinct cells
_NUMBER_AND_ENDING = re.compile(
    r"([-+−]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?)\s*((?![eE][-+]?\d)(?:[^\W\d_]|[%‰°℃€$£/]).{0,19})"
)


def split_unit(value: Any) -> tuple[str, str]:
    """The text of a cell's number, and its ending: "5" and "mg". Other cells have no ending."""
    text = cells.label(value)
    found = _NUMBER_AND_ENDING.fullmatch(text)
    if found is None:
        return text, ""
    return found[1].replace("−", "-"), found[2]


def parse_quantity(value: Any) -> tuple[float | None, str]:
    """A cell's number, as `cells.parse_number` gives it, and its unit."""
    if (number := cells.parse_number(value)) is not None:
        return number, ""
    text, unit = split_unit(value)
    number = cells.parse_number(text)
    return number / 100 if number is not None and unit == PERCENT else number, unit


def is_same_unit(first: str, second: str) -> bool:
    """The micro sign is the Greek mu, and ℃ is °C. Case counts: mM is not mm."""
    return normalize("NFKC", first) == normalize("NFKC", second)


def end_in_units(distinct: Iterable[Any]) -> bool:
    """Whether what follows the numbers in these cells is units, not parts of labels."""
    endings = Counter(unit for _, unit in map(split_unit, distinct) if unit)
    units = sum(
        count
        for ending, count in endings.items()
        if is_unit(normalize("NFKC", ending))
        or (count > FEW_QUANTITIES and not re.search(r"[\d\s]", ending))
    )
    return units > _NEARLY_ALL * endings.total()


def holds_quantities(column: pd.Series) -> bool:
    """Whether a column is meant as numbers with a unit, even if some cells lack it or differ."""
    if cells.is_numeric(column.dtype) or not end_in_units(column.dropna().unique()[:_PROBED]):
        return False
    values, is_text, _ = _parse(column)
    return cells.are_numbers(values[~np.isnan(values)], column.loc[is_text])


def unit_of(column: pd.Series) -> str:
    """The unit that most numbers of a column have, or had in their file. Empty if none."""
    if not holds_quantities(column):
        return column.attrs.get("units", {}).get(str(column.name), "")
    values, _, units = _parse(column)
    return Counter(units[~np.isnan(values)].tolist()).most_common(1)[0][0]


def numbers(column: pd.Series, role: str, unit: str | None = None) -> np.ndarray:
    """The column as float64 with NaN for gaps. Either all its numbers carry `unit`, or none does.

    By default `unit` is the column's own.
    """
    values, is_text = cells.parse_numbers(column)
    if not is_text.any():
        return values
    unit = unit_of(column) if unit is None else unit
    if not unit:
        return cells.numbers(column, role)
    values, _, units = _parse(column)
    alike = [each for each in set(units) if is_same_unit(each, unit)]
    is_other = is_text & (np.isnan(values) | ~np.isin(units, alike))
    is_bare = ~is_text & (np.abs(values) > 0)  # zero is zero in any unit
    for wrong in (is_other, is_bare):
        if wrong.any():
            raise ValueError(
                f"{cells.describe_cell(column, wrong, role)} where a number in {unit!r} is "
                "expected. Give every cell that unit, or leave the cell empty. If the column holds "
                "categories, give it pandas' category type, or name it in text_columns, before "
                "fitting."
            )
    return values


def _parse(column: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's number or NaN, whether it is other text, and its unit."""
    positions, distinct = column.factorize()
    values, units = zip(*map(parse_quantity, [*distinct.tolist(), np.nan]), strict=True)
    is_text = np.array([value is None for value in values])
    return np.array(values, float)[positions], is_text[positions], np.array(units)[positions]
