"""Find the time column, the separate recordings and the gaps of a logged table."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from actlab.dynamics.clock import read_clock
from actlab.io import cells
from actlab.io.tables import select_columns
from actlab.io.times import is_timed, past_midnight, read_times
from actlab.phrases import listed

_NO_TIME = "none"
_TIME_NAME = re.compile(  # such as "time", "t_s" or "Time (min)". A capital T is a temperature
    r"(t|(?i:(elapsed[ _]?)?time|timestamp|elapsed|sec(ond)?s?|minutes?|hours?|days?))"
    r"([ _,/]+(m?s|sec|seconds|min|minutes|h|hours|d|days)| ?[(\[].*[)\]])?"
)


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
