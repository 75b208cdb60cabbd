"""When samples were taken: a log's time column and rate, its recordings and its gaps."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from actlab.data.pairing import check_pairing
from actlab.io import cells
from actlab.io.tables import select_columns
from actlab.io.times import is_timed, past_midnight, read_times
from actlab.phrases import listed, written

_UNEVEN = 0.4  # the share by which one time step may differ from the usual one
_SAME_RATE = 0.1  # and that by which two records' steps may, as February does from a mean month
_UNITS = (0.001, 1, 60, 3600, 86_400)  # in seconds: what plain numbers may count in
_NO_TIME = "none"
_TIME_NAME = re.compile(  # such as "time", "t_s" or "Time (min)". A capital T is a temperature
    r"(t|(?i:(elapsed[ _]?)?time|timestamp|elapsed|sec(ond)?s?|minutes?|hours?|days?))"
    r"([ _,/]+(m?s|sec|seconds|min|minutes|h|hours|d|days)| ?[(\[].*[)\]])?"
)


class Clock(NamedTuple):
    """The usual step of an index.

    Attributes:
        kind: "dates" step in seconds, and "numbers" in the user's unit. "rows" are whole numbers
            without a name, or called "row", which only count the rows of some table.
        name: Of the time column.
    """

    kind: Literal["dates", "numbers", "rows", "none"] = "none"
    step: float = 1.0
    name: str | None = None

    @property
    def is_timed(self) -> bool:
        return self.kind in ("dates", "numbers")

    @property
    def shows_rate(self) -> bool:
        """Rows numbered one by one could have been sampled at any rate."""
        return self.is_timed or self.step != 1

    def agrees_with(self, other: "Clock") -> bool:
        """Tell whether two steps are the same. Beside dates, numbers may be in any usual unit."""
        dated, plain = (self, other) if self.kind == "dates" else (other, self)
        units = _UNITS if (dated.kind, plain.kind) == ("dates", "numbers") else (1,)
        return any(abs(np.log(plain.step * unit / dated.step)) <= _SAME_RATE for unit in units)

    def __str__(self) -> str:
        unit = {"dates": " s", "rows": " row" if self.step == 1 else " rows"}.get(self.kind, "")
        return written(self.step, 6) + unit


def read_clock(values: Any) -> tuple[Clock, np.ndarray]:
    """Return the clock of a table's index, and the positions that follow an uneven step."""
    index = getattr(values, "index", None)
    if (
        not isinstance(index, pd.Index)
        or index.dtype.kind not in "iufmM"
        or index.notna().sum() < 2
    ):
        return Clock(), np.zeros(0, int)
    times = _elapsed(index, index.dropna()[0])
    usual = float(np.median(np.diff(times[~np.isnan(times)])))
    if not usual > 0:
        raise ValueError("The rows' times do not increase. Sort them by time, or reset the index.")
    is_even = np.abs(np.diff(times) - usual) <= _UNEVEN * usual
    name = None if index.name in (None, "row") else str(index.name)
    if index.dtype.kind in "mM":
        kind = "dates"
    else:
        kind = "rows" if index.dtype.kind in "iu" and name is None else "numbers"
    return Clock(kind, usual, name), np.flatnonzero(~is_even) + 1


def shared_clock(u: Any, y: Any) -> tuple[Clock, np.ndarray]:
    """Return the more telling of the clocks of u and y, and the uneven steps of both."""
    (of_u, u_jumps), (of_y, y_jumps) = read_clock(u), read_clock(y)
    clock = max(of_y, of_u, key=lambda each: (each.is_timed, each.shows_rate, each.kind != "none"))
    return clock, np.union1d(u_jumps, y_jumps)


def check_in_step(u: Any, y: Any, roles: tuple[str, str]) -> None:
    """Refuse inputs and outputs whose indexes show that they are of different instants."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (u, y)) or len(u) != len(y):
        return
    is_known = np.asarray(pd.notna(u.index.to_flat_index()) & pd.notna(y.index.to_flat_index()))
    u, y = u[is_known], y[is_known]
    check_pairing(u, y, roles)

    # Times are comparable even where the two share no label, as with two separate stretches.
    if u.index.dtype.kind != y.index.dtype.kind or not (clock := read_clock(u)[0]).is_timed:
        return
    if (getattr(u.index, "tz", None) is None) != (getattr(y.index, "tz", None) is None):
        return
    if not read_clock(y)[0].is_timed:
        return
    apart = np.abs(_elapsed(u.index, u.index[0]) - _elapsed(y.index, u.index[0]))
    if (is_apart := apart > _UNEVEN * clock.step).any():
        at, (one, other) = int(is_apart.argmax()), roles
        raise ValueError(
            f"{one} and {other} have different index labels: at position {at:,}, {one} has "
            f"{u.index[at]} and {other} has {y.index[at]}. Take both from the same instants, or "
            f"pair them by position with {other}.to_numpy()."
        )


def _elapsed(index: Any, origin: Any) -> np.ndarray:
    if index.dtype.kind in "mM":
        return (index - origin).total_seconds().to_numpy(float, na_value=np.nan)
    return index.to_numpy(float, na_value=np.nan) - float(origin)


def from_table(
    table: pd.DataFrame,
    inputs: str | Sequence[str] | None,
    outputs: str | Sequence[str],
    *,
    time: str | None = None,
    record: str | None = None,
) -> tuple[Any, Any]:
    """Return the `u` and `y` of `identify` from a table's columns.

    Args:
        inputs: None for a time series.
        time: A column of times or dates, which gives the sample time and reveals missing rows.
            The default is a rising one of dates, or with a name such as "time". "none" uses none.
        record: A column whose value tells separate recordings apart.
    """
    u_names = select_columns(table, inputs, "inputs") if inputs else []
    y_names = select_columns(table, outputs, "outputs")
    if both := [name for name in u_names if name in y_names]:
        raise ValueError(f"{listed(both)} is both an input and an output. Choose one role for it.")
    tables = [part for _, part in split_table(table, time, record, [*u_names, *y_names])]
    u = [each[u_names] for each in tables] if u_names else None
    return u, [each[y_names[0] if len(y_names) == 1 else y_names] for each in tables]


def split_table(
    table: pd.DataFrame, time: str | None, record: str | None, signals: Sequence[Any]
) -> list[tuple[np.ndarray, pd.DataFrame]]:
    """Return the positions and the rows, indexed by time, of each value of `record`."""
    positions = [np.arange(len(table))] if record is None else _recordings(table, record)
    parts = [table.iloc[each] for each in positions]
    if time is None:
        name = None if read_clock(parts[0])[0].is_timed else _time_column(parts, signals)
    elif time == _NO_TIME and time not in table:
        name = None
    else:
        name = select_columns(table, time, "time")[0]
    if name is not None:
        parts = [each.set_axis(times_in(each.loc[:, name])) for each in parts]
    elif any(np.diff(each).max(initial=1) > 1 for each in positions):
        # The row numbers of records that take turns in a table say nothing of their rate.
        parts = [
            each.reset_index(drop=True) if read_clock(each)[0].kind == "rows" else each
            for each in parts
        ]
    return list(zip(positions, parts, strict=True))


def times_in(column: pd.Series) -> pd.Index:
    """Return a column of numbers, elapsed times or dates as an index. A blank stays missing."""
    if not is_timed(column):
        values, is_text = cells.parse_numbers(column)
        if not is_text.any():
            return pd.Index(values, name=column.name)
    return pd.Index(past_midnight(read_times(column, "time")), name=column.name)


def is_complete(values: np.ndarray) -> np.ndarray:
    """Return which samples have a value in every channel."""
    return np.asarray(np.isfinite(values).all(axis=1))


def stretches(is_known: np.ndarray, jumps: np.ndarray) -> list[slice]:
    """Return the runs of known samples that no jump in time interrupts."""
    edges = np.union1d([0, len(is_known), *jumps], np.flatnonzero(np.diff(is_known)) + 1)
    bounds = edges.astype(int).tolist()
    return [slice(a, b) for a, b in pairwise(bounds) if is_known[a]]


def _recordings(table: pd.DataFrame, record: str) -> list[np.ndarray]:
    """An empty row is a gap in each recording that has rows on both sides of it."""
    labels = table.loc[:, select_columns(table, record, "record")[0]]
    is_empty = table.isna().all(axis=1).to_numpy()
    if (blank := cells.is_blank(labels) & ~is_empty).any():
        raise ValueError(f"{cells.describe_cell(labels, blank, 'record')} so it is in no record.")
    codes, empty = labels.factorize()[0], np.flatnonzero(is_empty)
    groups = (rows for code, rows in labels.groupby(codes).indices.items() if code != -1)
    return [np.union1d(rows, empty[(empty > rows[0]) & (empty < rows[-1])]) for rows in groups]


def _time_column(parts: list[pd.DataFrame], signals: Sequence[Any]) -> Any:
    """Return the first spare column that is plainly a time, and rises through every recording."""
    for name, column in parts[0].items():
        if name in signals or not (_TIME_NAME.fullmatch(str(name)) or is_timed(column)):
            continue
        try:
            times = [times_in(each.loc[:, name]).dropna() for each in parts]
        except ValueError:  # not times after all
            continue
        is_filled = 2 * sum(map(len, times)) > sum(map(len, parts))
        if is_filled and all(each.is_monotonic_increasing and each.is_unique for each in times):
            return name
    return None
