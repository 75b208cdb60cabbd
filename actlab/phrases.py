"""Pieces of the sentences in notices and errors."""

import math
import textwrap
from collections.abc import Iterable
from typing import SupportsInt


def counted(number: SupportsInt, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{int(number):,} {noun}{'' if int(number) == 1 else 's'}"


def written(value: float, digits: int = 4) -> str:
    """A number as people write it, to so many significant digits: 35,530, 0.1883, 0.00002.

    Only numbers that would be mostly zeros get an exponent.
    """
    rounded = float(f"{value:.{digits}g}")
    if not 1e-6 <= abs(rounded) < 1e12:  # and zero, infinity and NaN
        return f"{rounded + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    text = f"{rounded:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def numbered_rows(numbers: Iterable[int], limit: int = 6) -> str:
    """`row 7`, `rows 7, 9 and 20 more`."""
    rows = [str(number) for number in numbers]
    rest = f" and {len(rows) - limit:,} more" if len(rows) > limit else ""
    return f"row{'' if len(rows) == 1 else 's'} {', '.join(rows[:limit])}{rest}"


def listed(names: Iterable[object], limit: int = 10) -> str:
    """The names in quotes, cut short so that a spectrum does not fill the screen."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def wrapped(text: str) -> str:
    """A paragraph in lines that fit a terminal."""
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False)


def named(names: Iterable[object], most: int = 12) -> str:
    """The names in a line, with the middle of a long list left out."""
    words = [str(name) for name in names]
    return ", ".join(words if len(words) <= most else [*words[: most // 2], "…", words[-1]])
