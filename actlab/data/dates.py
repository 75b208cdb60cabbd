"""Put a table's rows in the order of its dates."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

_CLOCK = r"(?i)^(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([ap]m)?$"
_READABLE = 0.9  # the share of a column's cells that must read as dates


class DateOrder(NamedTuple):
    """The positions of the rows from earliest to latest, and the column that says so.

    Attributes:
        is_ambiguous: Whether reading the day before the month gives another order than the reverse.
    """

    positions: np.ndarray
    column: str
    is_ambiguous: bool


def order_by_dates(columns: dict[str, pd.Series]) -> DateOrder | None:
    """Order rows by the column of dates that they follow most closely, then by any time of day."""
    clocks = {name: _seconds_of_day(column) for name, column in columns.items()}
    clock = next((each for each in clocks.values() if each is not None), None)
    readings = [
        (name, _ordered(instants, clock))
        for name, column in columns.items()
        if clocks[name] is None
        for instants in _readings(column)
    ]
    if not readings:
        return None
    name, positions = min(readings, key=lambda reading: _jumps(reading[1]))
    rivals = [order for other, order in readings if other == name]
    is_ambiguous = _jumps(positions) > 0 and not np.array_equal(rivals[0], rivals[-1])
    return DateOrder(positions, name, is_ambiguous)


def _jumps(positions: np.ndarray) -> int:
    return int(np.count_nonzero(np.abs(np.diff(positions)) > 1))


def _ordered(instants: np.ndarray, clock: np.ndarray | None) -> np.ndarray:
    """Rows of one date keep their order, which runs backwards if the newest date comes first."""
    steps, rows = np.diff(instants), np.arange(len(instants))
    rows = -rows if np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0) else rows
    return np.lexsort((rows, instants) if clock is None else (rows, clock, instants))


def _readings(column: pd.Series) -> list[np.ndarray]:
    """The column as numbers, with the month first and with the day first where both read."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return [_as_numbers(column)]
    codes, texts = pd.factorize(column.astype(str).str.strip())
    year_first = bool(pd.Series(texts).str.match(r"\d{4}").any())
    attempts = [("ISO8601", False), (None, False)] if year_first else [(None, False), (None, True)]
    with warnings.catch_warnings(action="ignore"):  # pandas tells of each format that it infers
        parsed = [
            pd.to_datetime(pd.Series(texts), format=form, dayfirst=day, errors="coerce", utc=True)
            for form, day in attempts
        ]
    most = max(each.count() for each in parsed)
    if most < _READABLE * len(texts) - 1:
        return []
    return [_as_numbers(each.reindex(codes)) for each in parsed if each.count() == most]


def _as_numbers(dates: pd.Series) -> np.ndarray:
    """A row without a date takes that of the row above, as where only a day's first has one."""
    return (dates - dates.min()).dt.total_seconds().ffill().bfill().fillna(0).to_numpy()


def _seconds_of_day(column: pd.Series) -> np.ndarray | None:
    """Read 18:30, 6:30:00 pm or 18.30.00. None if the column holds anything else."""
    first_cells = column.iloc[:200].dropna()
    if column.dtype.kind == "M" or not first_cells.astype(str).str.match(_CLOCK).all():
        return None
    codes, texts = pd.factorize(column.astype(str).str.strip(), use_na_sentinel=False)
    parts = pd.Series(texts).str.extract(_CLOCK)
    hours, minutes, seconds = (parts[at].astype(float) for at in range(3))
    is_date = parts[2].notna() & minutes.between(1, 12) & (hours > 0)  # such as 18.03.04
    if (is_date & pd.Series(texts).str.match(r"\d+\.")).all():
        return None
    half = parts[3].str.lower()
    hours = hours.mask(half.notna(), hours % 12 + 12 * (half == "pm"))
    return (3600 * hours + 60 * minutes + seconds.fillna(0)).fillna(0).to_numpy()[codes]
