"""Tell whether rows depend on their neighbours, as those of a log or a drifting instrument do.

Neighbours are also alike in a table that is sorted, or that runs through a grid. There the
likeness follows from the sorted columns, and nothing is left of it once their trend is removed.
"""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev

from actlab.data.dates import order_by_dates
from actlab.data.groups import first_rows, renumber
from actlab.data.scaling import autoscale, column_means
from actlab.data.schema import Schema
from actlab.io.columns import plain_name
from actlab.stages import Impute

_TIME_WORDS = "t|time|timestamp|date|sec|second|min|minute|hour|day|week|month|year|cycle"
_TIME_NAME = re.compile(rf"(.*[ _])?({_TIME_WORDS})s?([ _(\[].*)?")

_LEAST_ROWS = 20  # fewer show no dependence beyond chance
_MOST_ROWS, _STRETCH = 5000, 500  # of a longer table, stretches spread over it are examined
_MOST_COLUMNS = 24
_STANDARD_ERRORS = 3.3  # of a correlation between independent neighbours, 1/√rows
_SLOW_INPUTS = 0.7  # inputs this like their neighbours' tell a network when a row was measured
_SLOW_ERRORS = 0.5  # errors this like their neighbours' are largely known from them
_SLOW_DRIFT = 0.35  # the same for what a trend leaves, which has lost the slowest changes
_SORTED = 0.85  # the share of steps that go one way, allowing for sorting within groups
_NEARLY_SORTED = 0.97  # a rank correlation with the row number, as of settings that were measured
_TREND_TERMS = 12  # enough to follow a curve through a few turns
_ROWS_PER_TERM = 16  # with fewer, the trend would follow the drift too
_LEAST_DRIFT = 0.005  # the share of a column's variance that a trend must leave to its drift


class TimeOrder(NamedTuple):
    """The `time`, `memory` and `ordered_by` of a `Dependence`."""

    time: np.ndarray
    memory: int
    column: str | None


def find_series(
    x: np.ndarray,
    y: np.ndarray,
    schema: Schema,
    are_classes: bool,
    samples: np.ndarray | None,
    repeats: np.ndarray,
    dates: dict[str, pd.Series],
    is_certain: bool,
) -> TimeOrder | None:
    """Try the order of the dates, and then that of the rows. None if neither makes a series.

    Args:
        samples, repeats: Codes of the replicates, and of the rows with identical inputs.
        is_certain: Whether the user has said that the rows are a series.
    """
    x = x if schema.numeric.all() else x[:, schema.numeric]
    x = Impute(column_means(x))(x) if np.isnan(x).any() else x
    has_clock = any(map(_is_clock, compress(schema.names, schema.numeric), x.T))
    orders: list[tuple[np.ndarray, str | None]] = [(np.arange(len(x)), None)]
    if (dated := order_by_dates(dates)) is not None:
        if is_certain and dated.is_ambiguous:
            raise ValueError(
                f"The dates in {dated.column!r} could have the day or the month first, which gives "
                "two orders in time. Write them as 2024-12-31, or sort the rows by date."
            )
        orders.insert(0, (dated.positions, dated.column))
    for order, column in orders:
        # Replicates are alike without being a series, so each sample is represented by one row.
        if samples is None:
            rows = order[np.diff(repeats[order], prepend=-1) != 0]
        else:
            rows = order[first_rows(renumber(samples[order]))]
        inputs, targets = _part_to_examine(x, rows), _part_to_examine(y, rows)
        is_timed = has_clock or column is not None
        if is_certain or _is_series(inputs, targets, are_classes, is_timed):
            memory = round(_memory(inputs, targets) * len(x) / len(rows))
            return TimeOrder(np.argsort(order), memory, column)
    return None


def _is_series(x: np.ndarray, y: np.ndarray, are_classes: bool, is_timed: bool) -> bool:
    """Whether the errors of a linear model drift in time, or else the measured inputs drift.

    Args:
        y: The targets, which may have no columns.
        is_timed: Whether dates or a column of times put the rows in this order.
    """
    if len(x) < _LEAST_ROWS:
        return False
    has_target, chance = y.shape[1] > 0, _STANDARD_ERRORS / np.sqrt(len(x))
    if has_target and _lag_correlation(_standardised(y)).max() < chance:
        return False  # a row's neighbours tell nothing of its target

    is_sorted = np.array([_is_sorted(column) for column in x.T], bool)
    is_measured = ~is_sorted & np.array([_is_measured(column) for column in x.T], bool)
    # The classes of a table often come one after another, in no order that the columns show.
    is_sorted_target = np.array([are_classes or _is_sorted(column) for column in y.T], bool)
    moves = np.diff(x[:, is_measured], axis=0) != 0
    x, y = _standardised(x), _standardised(y)
    sort_keys = np.hstack([x[:, is_sorted], y[:, is_sorted_target]])

    errors = _residuals(y, on=x)
    has_slow_errors = (_lag_correlation(errors) > max(_SLOW_ERRORS, chance)).any()
    # Sorted inputs with no others beside them, even a lone time, are the x of a curve.
    if is_timed and has_slow_errors and not is_sorted.all() and not is_sorted_target.any():
        keys = np.count_nonzero(is_sorted)
        if keys == 0 or (keys == 1 and _drift_about_trend(errors, sort_keys, x)):
            return True

    if not is_measured.any():
        return False
    measured = x[:, is_measured]
    if are_classes:  # rows of one class are alike, and so are their errors, without any drift
        measured, has_slow_errors = _residuals(measured, on=y), has_slow_errors and is_timed
    has_slow_inputs = np.median(_lag_correlation(measured, moves)) > _SLOW_INPUTS
    if not (has_slow_errors or has_slow_inputs):
        return False
    is_unsorted = has_target and not sort_keys.shape[1]
    return is_unsorted or _drift_about_trend(measured, sort_keys)


def _memory(x: np.ndarray, y: np.ndarray) -> int:
    """Over how many rows the errors of a series stay alike: their integrated correlation time."""
    x, y = _standardised(x), _standardised(y)
    errors = _residuals(y, on=x) if y.shape[1] else x
    power = np.abs(np.fft.rfft(errors, 2 * len(errors), axis=0)) ** 2
    covariances = np.fft.irfft(power.sum(axis=1))[: len(errors)]  # by lag
    positive = covariances[np.logical_and.accumulate(covariances > 0)]
    return max(1, round(2 * positive.sum() / positive[0] - 1)) if len(positive) else 1


def _lag_correlation(z: np.ndarray, moves: np.ndarray | bool = True) -> np.ndarray:
    """Each centred column's correlation with itself one row later, from its mean squared step.

    Args:
        moves: The steps that count. A setting that is held for some rows does not drift.
    """
    squares = np.mean(z**2, axis=0)
    steps = np.mean(np.diff(z, axis=0) ** 2, axis=0, where=moves)
    return np.where(squares > 1e-20, 1 - steps / np.maximum(2 * squares, 1e-20), 0.0)


def _part_to_examine(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Stretches from all over the rows of a long table, and columns from all over a wide one."""
    if len(rows) > _MOST_ROWS:
        starts = np.linspace(0, len(rows) - _STRETCH, _MOST_ROWS // _STRETCH).astype(int)
        rows = rows[(starts[:, None] + np.arange(_STRETCH)).ravel()]
    return table[rows, :: table.shape[1] // (_MOST_COLUMNS + 1) + 1]


def _standardised(table: np.ndarray) -> np.ndarray:
    """Clip 2.5 % at each end and autoscale. Two adjacent extremes would pass for dependence."""
    ordered, cut = np.sort(table, axis=0), len(table) // 40
    clipped = np.clip(table, ordered[cut], ordered[-1 - cut])
    return autoscale(clipped)(clipped)


def _is_sorted(column: np.ndarray) -> bool:
    """Whether a column mostly runs one way, or holds each of its values in one block."""
    steps = np.diff(column)
    rising, changes = np.count_nonzero(steps > 0), np.count_nonzero(steps)
    if not changes:
        return False
    in_blocks = 2 * changes < len(column) and changes + 1 == len(np.unique(column))
    runs_one_way = max(rising, changes - rising) >= _SORTED * changes
    rank_correlation = np.corrcoef(np.argsort(column), np.arange(len(column)))[0, 1]
    return bool(in_blocks or runs_one_way or abs(rank_correlation) > _NEARLY_SORTED)


def _is_measured(column: np.ndarray) -> bool:
    """Whether a column is no factor of a design: it keeps changing, among many unequal levels."""
    counts = np.unique(column, return_counts=True)[1]
    is_balanced = counts.min() > 1 and counts.max() <= 2 * counts.min()
    keeps_changing = 2 * np.count_nonzero(np.diff(column)) > len(column)
    has_many_levels = len(counts) > np.sqrt(len(column)) / 2 + 2
    return bool(keeps_changing and has_many_levels and not is_balanced)


def _is_clock(name: str, column: np.ndarray) -> bool:
    """Whether a column is named as a time, and never falls or never rises."""
    if not _TIME_NAME.fullmatch(plain_name(name)):
        return False
    steps = np.diff(column)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _residuals(table: np.ndarray, on: np.ndarray) -> np.ndarray:
    """What least squares leaves of centred columns, with at most one regressor per four rows."""
    used = on[:, : len(table) // 4]
    used = used - used.mean(axis=0)
    gram = used.T @ used + 1e-9 * len(used) * np.eye(used.shape[1])
    return table - used @ np.linalg.solve(gram, used.T @ table)


def _drift_about_trend(table: np.ndarray, sort_keys: np.ndarray, *others: np.ndarray) -> bool:
    """Whether most columns still drift without their trend along the rows, keys and `others`."""
    terms = min(_TREND_TERMS, len(table) // _ROWS_PER_TERM + 1)
    along_rows = chebyshev.chebvander(np.linspace(-1, 1, len(table)), terms)[:, 1:]
    trend = np.hstack([sort_keys, along_rows, sort_keys**2, sort_keys**3, *others])
    left = _residuals(table, on=trend)
    correlation = _lag_correlation(left)
    is_large_enough = correlation * np.mean(left**2, axis=0) > _LEAST_DRIFT
    typical = np.median(np.where(is_large_enough, correlation, 0))
    return bool(typical > max(_SLOW_DRIFT, 2 / np.sqrt(len(table))))
