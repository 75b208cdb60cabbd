"""Tell whether rows depend on their neighbours, as those of a log or a drifting instrument do.

Neighbours are also alike in a table that is sorted, or that runs through a grid. There the
likeness follows from the sorted columns, and nothing is left of it once their trend is removed.
"""

import numpy as np
from numpy.polynomial import chebyshev

from actlab.data.scaling import autoscale

LEAST_ROWS = 20

_MOST_ROWS = 5000  # of a longer table, some stretches spread over it are examined
_STRETCH = 500
_MOST_COLUMNS = 24
_STANDARD_ERRORS = 3.3  # of a correlation between independent neighbours, 1/√rows
_SLOW_INPUTS = 0.7  # inputs this like their neighbours' tell a network when a row was measured
_SLOW_ERRORS = 0.5  # errors this like their neighbours' are largely known from them
_SORTED = 0.85  # the share of steps that go one way, allowing for sorting within groups
_NEARLY_SORTED = 0.97  # a rank correlation with the row number, as of settings that were measured
_TREND_TERMS = 12  # enough to follow a curve through a few turns
_WANDERING = 0.005  # the least share of a column's variance that a trend must leave to its drift


def is_series(x: np.ndarray, y: np.ndarray, are_classes: bool, timed: bool) -> bool:
    """Judge rows of finite numeric inputs and of targets, which may have no columns.

    Args:
        timed: Whether dates or a column of times put the rows in this order.
    """
    if len(x) < LEAST_ROWS:
        return False
    rows = _stretches(len(x))
    x, y = _spread_out(x[rows]), _spread_out(y[rows])
    chance = _STANDARD_ERRORS / np.sqrt(len(x))
    if y.shape[1] and lag_correlation(_standardised(y)).max() < chance:
        return False

    is_key = np.array([_is_sorted(column) for column in x.T], bool)
    is_free = ~is_key & np.array([_is_measured(column) for column in x.T], bool)
    # The classes of a table often come one after another, in no order that the columns show.
    by_target = np.array([are_classes or _is_sorted(column) for column in y.T], bool)
    moves = np.diff(x[:, is_free], axis=0) != 0
    x, y = _standardised(x), _standardised(y)
    free, keys = x[:, is_free], np.hstack([x[:, is_key], y[:, by_target]])
    errors = _left_by(x, y)
    has_slow_errors = (lag_correlation(errors) > max(_SLOW_ERRORS, chance)).any()
    # A lone input that is sorted, even a time, is the x of a curve.
    may_drift = timed and has_slow_errors and not (is_key.all() or by_target.any())
    if may_drift and (not is_key.any() or (is_key.sum() == 1 and _wander(errors, keys, x))):
        return True
    if not is_free.any():
        return False
    if are_classes:
        free = _left_by(y, free)
        has_slow_errors &= timed
    if not (has_slow_errors or np.median(lag_correlation(free, moves)) > _SLOW_INPUTS):
        return False
    is_unsorted = y.shape[1] and not keys.shape[1]
    return bool(is_unsorted or _wander(free, keys))


def memory(x: np.ndarray, y: np.ndarray) -> int:
    """Over how many rows the errors of a series stay alike: their integrated correlation time."""
    rows = _stretches(len(x))
    x, y = (_standardised(_spread_out(each[rows])) for each in (x, y))
    errors = _left_by(x, y) if y.shape[1] else x
    spectrum = np.abs(np.fft.rfft(errors, 2 * len(errors), axis=0)) ** 2
    covariance = np.fft.irfft(spectrum.sum(axis=1))[: len(errors)]
    positive = covariance[: np.append(covariance <= 0, True).argmax()]
    return max(1, round(2 * positive.sum() / positive[0] - 1)) if len(positive) else 1


def lag_correlation(z: np.ndarray, moves: np.ndarray | bool = True) -> np.ndarray:
    """Each centred column's correlation with itself one row later, from its mean squared step.

    Args:
        moves: The steps that count. A setting that is held for some rows does not drift.
    """
    squares = np.mean(z**2, axis=0)
    steps = np.mean(np.diff(z, axis=0) ** 2, axis=0, where=moves)
    return np.where(squares > 1e-20, 1 - steps / np.maximum(2 * squares, 1e-20), 0.0)


def _stretches(rows: int) -> np.ndarray:
    if rows <= _MOST_ROWS:
        return np.arange(rows)
    starts = np.linspace(0, rows - _STRETCH, _MOST_ROWS // _STRETCH).astype(int)
    return (starts[:, None] + np.arange(_STRETCH)).ravel()


def _spread_out(table: np.ndarray) -> np.ndarray:
    """Some columns from all over a wide table, such as a spectrum."""
    return table[:, :: table.shape[1] // (_MOST_COLUMNS + 1) + 1]


def _standardised(table: np.ndarray) -> np.ndarray:
    """Without their extremes, two of which side by side would pass for dependence."""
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
    follows_rows = (
        abs(np.corrcoef(np.argsort(column), np.arange(len(column)))[0, 1]) > _NEARLY_SORTED
    )
    return bool(in_blocks or follows_rows or max(rising, changes - rising) >= _SORTED * changes)


def _is_measured(column: np.ndarray) -> bool:
    """Whether a column is no factor of a design: it keeps changing, among many unequal levels."""
    counts = np.unique(column, return_counts=True)[1]
    is_balanced = counts.min() > 1 and counts.max() <= 2 * counts.min()
    keeps_changing = 2 * np.count_nonzero(np.diff(column)) > len(column)
    return bool(keeps_changing and len(counts) > np.sqrt(len(column)) / 2 + 2 and not is_balanced)


def _left_by(regressors: np.ndarray, table: np.ndarray) -> np.ndarray:
    """What least squares leaves of centred columns, with at most one regressor per four rows."""
    used = regressors[:, : len(table) // 4]
    used = used - used.mean(axis=0)
    gram = used.T @ used + 1e-9 * len(used) * np.eye(used.shape[1])
    return table - used @ np.linalg.solve(gram, used.T @ table)


def _wander(x: np.ndarray, keys: np.ndarray, *others: np.ndarray) -> bool:
    """Whether most columns drift about their trend along the rows, the sorted `keys` and others."""
    terms = min(_TREND_TERMS, len(x) // 16 + 1)
    along = chebyshev.chebvander(np.linspace(-1, 1, len(x)), terms)[:, 1:]
    left = _left_by(np.hstack([keys, along, keys**2, keys**3, *others]), x)
    correlation = lag_correlation(left)
    drifts = correlation * np.mean(left**2, axis=0) > _WANDERING
    return bool(np.median(correlation * drifts) > max(0.35, 2 / np.sqrt(len(x))))


def runs_one_way(column: np.ndarray) -> bool:
    """Whether a column never falls, or never rises."""
    steps = np.diff(column)
    return bool((steps >= 0).all() or (steps <= 0).all())
