"""Read a column of elapsed times, such as 0:14:10, or of timestamps."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from actlab.io import cells

_DAY = 86_400.0

# 14:10, 0:14:10.5 or 26:14:10, with any days before it as in 1.02:14:10 or "1 day, 2:14:10".
_ELAPSED = re.compile(
    r"(?P<sign>-?)(?:(?:(?P<days>\d+)(?:\.| days?,? ))?(?P<hours>\d+):(?=[0-5]\d:))?"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
)
# A workbook holds 26:14:10 as a time on its first day, 1 January 1900.
_WORKBOOK_DAYS = re.compile(r"1900-01-(\d\d)(?: (\S+))?")


def is_timed(column: pd.Series) -> bool:
    """Tell whether a column's first cell is an elapsed time or a timestamp."""
    if column.dtype.kind in "mM" or cells.is_numeric(column.dtype):
        return column.dtype.kind in "mM"
    first = column.dropna().iloc[:1]
    return bool(cells.parse_numbers(first)[1].any() and _parsed(first).notna().all())


def read_times(column: pd.Series, role: str) -> pd.Series:
    """Return timedeltas or timestamps, with NaT for blanks. Two fields are minutes and seconds."""
    if column.dtype.kind in "mM":
        return column
    times = _parsed(column)
    if (is_unread := times.isna().to_numpy() & ~cells.is_blank(column)).any():
        raise ValueError(
            f"{cells.describe_cell(column, is_unread, role)} which is neither a number, an elapsed "
            "time such as 0:14:10, nor a date such as 2025-03-01 14:00."
        )
    return times


def past_midnight(times: pd.Series) -> pd.Series:
    """Add a day wherever a clock goes from 23:50 to 0:05 in about its usual step."""
    if times.dtype.kind != "m" or not times.max() < pd.Timedelta(days=1):
        return times
    steps = times.ffill().dt.total_seconds().diff()
    wraps = (steps < -_DAY / 2) & (steps + _DAY <= 2 * steps[steps > 0].median())
    return times + pd.to_timedelta(wraps.cumsum(), unit="D")


def _parsed(column: pd.Series) -> pd.Series:
    """Read every cell in the manner of the first, with NaT where that fails."""
    text = column.astype(object).map(lambda cell: str(cell).strip() or None, na_action="ignore")
    first = next(iter(text.dropna()), "")
    if not np.isnan(_seconds(first)):
        return pd.to_timedelta(text.map(_seconds, na_action="ignore").astype(float), unit="s")
    has_zone = bool(re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d\d)$", first))
    dates = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=has_zone)
    return dates if dates.notna().any() else _local_dates(text, first)


def _seconds(text: str) -> float:
    if day := _WORKBOOK_DAYS.fullmatch(text):
        return int(day[1]) * _DAY + _seconds(day[2] or "0:00")
    if not (found := _ELAPSED.fullmatch(text)):
        return np.nan
    days, hours, minutes = (int(found[unit] or 0) for unit in ("days", "hours", "minutes"))
    seconds = days * _DAY + 3600 * hours + 60 * minutes + float(found["seconds"].replace(",", "."))
    return -seconds if found["sign"] else seconds


def _local_dates(text: pd.Series, first: str) -> pd.Series:
    """Read 01/03/2025 14:00, unless the order of day and month is open and matters."""
    with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that cannot be
        formats = {guess_datetime_format(first, dayfirst=each) for each in (True, False)}
    with_year = sorted(each for each in formats if each and "%Y" in each and "%d" in each)
    readings = [pd.to_datetime(text, errors="coerce", format=each) for each in with_year]
    whole = [each for each in readings if each.count() == text.count()]
    if whole and whole[0].diff().equals(whole[-1].diff()):
        return whole[0]
    return pd.Series(pd.NaT, text.index, "datetime64[ns]", text.name)
