"""Read the cells of one column as numbers or as categories."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

UNSEEN = -1

# These mean "missing" among numbers only: among words, "None" and "Na" are categories.
GAP_MARKERS = (
    *("", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "#nv", "<na>", "nan", "-nan", "null", "none"),
    *("(null)", "\\n", "missing", "1.#qnan", "-1.#ind", "-", "--", "---", "–", "—", "?", "."),
)
# What stands in for a measurement: a detection limit, "not detected", or a spreadsheet's error.
FAILED_NUMBER = (
    r"[<>≤≥]=? ?(?:[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?|(?i:lo[dq]|[mr]?dl))"
    r"|(?i:n\.?d\.?|bdl|bql|blq)|#[A-Z/0]+[!?]|#{3,}|Err:\d+"
)


def is_numeric(dtype: Any) -> bool:
    """Whether a NumPy or pandas type holds only real numbers or booleans."""
    return dtype.kind in "biuf"


def spellings_of(code: float) -> list[float]:
    """A code for "missing", and what becomes of it in float32, which cannot hold -999.9."""
    with np.errstate(over="ignore"):
        single = float(np.float32(code))
    return [code, single] if single != code and np.isfinite(single) and single else [code]


def is_code(x: np.ndarray, code: float) -> np.ndarray:
    """Which numbers are this code for "missing"."""
    return np.isin(x, spellings_of(code))


def label(value: object) -> str:
    """The text that identifies a category: 1, 1.0 and " 1" are the same one."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return normalize("NFC", str(value)).strip()  # macOS may write é as e and an accent


def count_labels(column: pd.Series) -> Counter[str]:
    """How many rows each category has, blanks aside."""
    counts: Counter[str] = Counter()
    for value, count in column.value_counts(sort=False).items():
        counts[label(value)] += count
    del counts[""]
    return +counts  # without a Categorical's unused levels


def is_blank(column: pd.Series) -> np.ndarray:
    """Which cells are missing or hold only spaces."""
    if is_numeric(column.dtype):
        return column.isna().to_numpy()
    return spelled_as(column, ("",)) | column.isna().to_numpy()


def spelled_as(column: pd.Series, labels: Collection[str]) -> np.ndarray:
    """Which cells have one of these labels."""
    cells, distinct = column.factorize()  # which numbers a missing cell -1
    return np.array([*(label(value) in labels for value in distinct.tolist()), False])[cells]


def parse_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The column as float64, with NaN for gaps and for text, and which cells hold text."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_numeric(column.dtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), np.zeros(len(column), bool)
    cells, distinct = column.factorize()
    parsed = [*map(parse_number, distinct.tolist()), np.nan]
    is_text = np.array([number is None for number in parsed])
    return np.array(parsed, dtype=np.float64)[cells], is_text[cells]


def are_numbers(known: np.ndarray, text: pd.Series) -> bool:
    """Whether a column with these numbers and these cells of text is meant to be numeric."""
    words = text.unique()
    # Distinct values count too: in trace analysis most cells may be below the detection limit.
    if len(known) > len(text) or len(pd.unique(known)) > len(words):
        return True
    is_failure = (re.fullmatch(FAILED_NUMBER, str(word).strip()) for word in words)
    has_error = len(words) > 0 and str(words[0]).startswith("#")
    return (len(known) > 0 or has_error) and all(is_failure)


def parse_number(value: Any) -> float | None:
    """One cell as a number: NaN for a gap, and None for text."""
    if isinstance(value, str):
        if value.strip().casefold() in GAP_MARKERS:
            return np.nan
        if "_" in value:  # Python would read the code "12_3" as 123
            return None
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def numbers_among(words: Collection[str]) -> list[float]:
    """The codes for missing that are numbers, and so match however a cell spells them."""
    return [code for code in map(parse_number, words) if code is not None and not np.isnan(code)]


def numbers(column: pd.Series, role: str) -> np.ndarray:
    """The column as float64 with NaN for gaps. Text is an error."""
    values, is_text = parse_numbers(column)
    if is_text.any():
        raise ValueError(
            f"{describe_cell(column, is_text, role)} where a number is expected. "
            "Replace it with a number or leave the cell empty. If the column holds categories, "
            "give it pandas' category type before fitting."
        )
    return values


def describe_cell(column: pd.Series, where: np.ndarray, role: str) -> str:
    """Point at the first cell where the mask is true, by its pandas row label."""
    first = column.iloc[[int(where.argmax())]]
    others = f" (the first of {where.sum():,} such cells)" if where.sum() > 1 else ""
    return (
        f"{role} has {first.tolist()[0]!r} in row {first.index.tolist()[0]!r}, "
        f"column {str(column.name)!r}{others},"
    )


def is_ordered(values: np.ndarray) -> bool:
    """Whether the values strictly rise or strictly fall."""
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
