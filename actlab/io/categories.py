"""Match cells to the categories that a model knows, however they were typed."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from actlab.io.cells import UNSEEN, label, parse_number
from actlab.io.quantities import parse_quantity

_Key = TypeVar("_Key", bound=Hashable)


def category_codes(
    column: pd.Series, levels: Sequence[str], missing: Sequence[str] = ()
) -> np.ndarray:
    """Each cell's position among `levels`: UNSEEN if it is not there, NaN if it is `missing`.

    "Red" is "red" and 7 is "007", unless `levels` has both.
    """
    exact = dict.fromkeys(("", *missing), np.nan) | {text: at for at, text in enumerate(levels)}
    unit = column.attrs.get("units", {}).get(str(column.name), "")  # which reading a file removed
    by_spelling, by_value = codes_by_spelling(levels), codes_by_value(levels, unit)

    def code(value: object) -> float:
        text = label(value)
        if text in exact:
            return exact[text]
        return by_spelling.get(folded(text), by_value.get(parse_number(value), UNSEEN))

    positions, distinct = column.factorize()
    return np.array([*map(code, distinct.tolist()), np.nan])[positions]  # -1 is a missing cell


def folded(text: str) -> str:
    """A label without differences of case and spacing."""
    return " ".join(text.casefold().split())


def codes_by_spelling(levels: Sequence[str]) -> dict[str, int]:
    """The code of each folded label that only one of the levels has."""
    return _unambiguous([folded(level) for level in levels])


def codes_by_value(levels: Sequence[str], unit: str = "") -> dict[float | None, int]:
    """The code of each number that only one of the levels spells, as "007" spells 7."""
    values = [value if own == unit else None for value, own in map(parse_quantity, levels)]
    return {
        value: code
        for value, code in _unambiguous(values).items()
        if value is not None and math.isfinite(value)
    }


def _unambiguous(keys: list[_Key]) -> dict[_Key, int]:
    counts = Counter(keys)
    return {key: code for code, key in enumerate(keys) if counts[key] == 1}
