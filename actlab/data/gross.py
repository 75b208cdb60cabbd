"""Find the cells that cannot be measurements: codes for "missing", and slipped decimal points.

Each column is judged by the gap between its most extreme values and the rest. How wide a gap is
too wide depends on the column's own tail, so a long tail is left alone.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

# What loggers, instruments and statistics packages write where there is no value.
_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999.9, 9999.99, *(10**n - 1 for n in range(4, 10)))
_INTEGER_LIMITS = (-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)
_OTHERS = (-200, -777, -888, -999.25, -7777, -8888)
CODES = (*_NINES, *(-each for each in _NINES), *_INTEGER_LIMITS, *_OTHERS)
_OVERLOAD = 1e20  # such as the 9.9e37 of a multimeter, or the largest float32

_LEAST_ROWS = 12  # fewer do not show what is usual
_LEAST_DISTINCT = 10  # with fewer, a column holds the levels of a design, and has no tail
_TAIL = 30  # the values from which the length of a tail is estimated
_MOST_SLIPS = 3  # in one column, or one in 200 rows if that is more: more are a population
_LEAST_JUMP = 4.0  # times as far from the median as the next value
# A gap must also exceed this times the square of the tail's step, all in logarithms. Beside a
# normal tail that is a factor of about 4, and beside a lognormal one with σ = 1.5 one of hundreds.
_TAIL_STEPS = 7.0
_SHORT_TAIL = 5  # an estimate from so few values leaves twice the doubt
_LOG_DEVIATIONS = 5.0
_SKEWED = 0.3  # the standard deviation of logarithms from which a column has a long tail
_FAR_DEVIATIONS = 4.0


class GrossCells(NamedTuple):
    """Which cells of a table are gross errors, and each column's codes for "missing"."""

    where: np.ndarray
    codes: tuple[tuple[float, ...], ...]


def find_gross_cells(table: np.ndarray, numeric: np.ndarray) -> GrossCells:
    """Screen the `numeric` columns of a table of inputs and targets, with NaN for gaps."""
    coded, slipped = np.zeros(table.shape, bool), np.zeros(table.shape, bool)
    codes: list[tuple[float, ...]] = [()] * table.shape[1]
    for at in _worth_a_look(table, numeric):
        column = table[:, at]
        codes[at] = _codes(column[~np.isnan(column)])
        coded[:, at] = np.isin(column, codes[at])
        slipped[:, at] = np.isin(column, _slips(column[~np.isnan(column) & ~coded[:, at]]))
    if len(rows := np.flatnonzero(slipped.any(axis=1))):
        # One slip changes one cell. A row that is extreme elsewhere too is an extreme sample.
        far = _is_far(table[rows], np.where(coded | slipped, np.nan, table)) & ~coded[rows]
        slipped[rows[((far & numeric) | slipped[rows]).sum(axis=1) > 1]] = False
    return GrossCells(coded | slipped, tuple(codes))


def _worth_a_look(table: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """The columns that end in a code or reach well beyond their quartiles."""
    ends = np.array([np.fmin.reduce(table), np.fmax.reduce(table)])
    unit = np.abs(ends).max(axis=0, initial=np.finfo(float).tiny)
    low, high = ends / unit
    inner = np.sort(table[:: len(table) // 500 + 1] / unit, axis=0)  # NaN sorts last
    known = np.count_nonzero(~np.isnan(inner), axis=0)
    lower, upper = np.take_along_axis(inner, np.array([known // 4, known * 3 // 4]), axis=0)
    reaches = np.maximum(high - upper, lower - low) > 2 * (upper - lower)
    has_code = (np.isin(ends, CODES) | (np.abs(ends) >= _OVERLOAD)).any(axis=0)
    return np.flatnonzero(numeric & (has_code | reaches))


def _codes(values: np.ndarray) -> tuple[float, ...]:
    """The customary codes that stand apart at either end of a column, however often they occur."""
    distinct = np.unique(values)
    is_code = np.isin(distinct, CODES) | (np.abs(distinct) >= _OVERLOAD)
    rest = distinct[~is_code]
    if len(rest) < 2 or np.abs(rest).max() > _OVERLOAD / 1e6:  # large units are no overload
        return ()
    low, high = rest[0], rest[-1]
    gaps = np.maximum(low - distinct, distinct - high)
    if len(rest) < _LEAST_DISTINCT:
        # A design's highest level may be 999, but its lowest is not −999 with the others near 1.
        return tuple(distinct[is_code & (gaps > 10 * (high - low) + np.abs(rest).max())].tolist())
    stands_apart = gaps > 2 * (high - low)
    # Beside a long tail of positive values, a negative code is near but still unmistakable.
    usual_step = (rest[_LEAST_DISTINCT - 1] - low) / (_LEAST_DISTINCT - 1)
    is_lone_negative = (low > distinct / 4) & (low - distinct > 10 * usual_step) & (distinct < 0)
    return tuple(distinct[is_code & (stands_apart | is_lone_negative)].tolist())


def _slips(values: np.ndarray) -> np.ndarray:
    """The few values that lie too far from all the others."""
    if len(values) < _LEAST_ROWS:
        return values[:0]
    most = max(_MOST_SLIPS, len(values) // 200)
    is_beyond = _beyond_the_tail(values, most)
    if is_beyond.any() and _is_lognormal_tail(values[is_beyond], values[~is_beyond]):
        return values[:0]
    return np.concatenate([values[is_beyond], _off_by_ten(np.sort(values[~is_beyond]), most)])


def _beyond_the_tail(values: np.ndarray, most: int) -> np.ndarray:
    """Which values a gap cuts off from the tail, in logarithms of the distance from the median.

    The tail's step is Hill's estimate: the mean excess of its values over the lowest of them.
    """
    distances = np.abs(values - np.median(values))
    tail = np.unique(distances[distances > 0])[::-1]
    is_beyond, length = np.zeros(len(values), bool), min(_TAIL, len(tail) // 3)
    if len(tail) < _LEAST_DISTINCT:
        return is_beyond
    for top in np.flatnonzero(tail[1 : most + 1] < tail[:-1][:most] / _LEAST_JUMP):
        logs = np.log(tail[top : top + length + 2])
        gap, step = logs[0] - logs[1], np.mean(logs[1:-1] - logs[-1])
        doubt = 1 + _SHORT_TAIL / length
        if gap > _TAIL_STEPS * doubt * step**2 and (distances >= tail[top]).sum() <= most:
            is_beyond = distances >= tail[top]
    return is_beyond


def _is_lognormal_tail(extremes: np.ndarray, rest: np.ndarray) -> bool:
    """Whether some large values are to be expected, given the logarithms of positive others."""
    if rest.min() < 0 or extremes.min() <= 0 or len(logs := np.log(rest[rest > 0])) < 2:
        return False
    limit = _LOG_DEVIATIONS * (1 + _SHORT_TAIL / len(logs))
    is_skewed = logs.std() > _SKEWED
    return bool(is_skewed and np.log(extremes.max()) - logs.mean() < limit * logs.std())


def _off_by_ten(ordered: np.ndarray, most: int) -> np.ndarray:
    """In a column of one sign and one order of magnitude, the values of another order.

    A value that is ten times too small is still near the others in units of their spread, and
    shows only in this way.
    """
    sign = np.sign(ordered[len(ordered) // 2])
    sizes = np.sort(sign * ordered[ordered != 0])  # zero is a blank, and no slip makes one
    if len(sizes) < max(_LEAST_ROWS, 0.9 * len(ordered)) or sizes[0] <= 0:
        return ordered[:0]
    orders = np.log10(sizes)
    trim = min(most, len(sizes) // 6)
    core = orders[trim : len(orders) - trim]
    # Cut at gaps wider than the core itself, and than half an order.
    cuts = np.flatnonzero(np.diff(orders) > max(core[-1] - core[0], 0.5)) + 1
    start, stop = cuts[cuts <= trim].max(initial=0), cuts[cuts > trim].min(initial=len(sizes))
    usual, odd = sizes[start:stop], np.concatenate([sizes[:start], sizes[stop:]])
    if not len(odd) or usual[-1] > 10 * usual[0]:
        return ordered[:0]
    middle = np.median(usual)
    mean, deviation = np.mean(usual / middle), np.std(usual / middle)
    mended = odd / middle / 10 ** np.round(np.log10(odd / middle))
    is_far = np.abs(odd / middle - mean) > _FAR_DEVIATIONS * deviation
    return sign * odd[is_far & (np.abs(mended - mean) <= _FAR_DEVIATIONS * deviation)]


def _is_far(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Which cells of some rows are the highest or lowest of a table's, and lie far out."""
    known = pd.DataFrame(table)
    low, lower, upper, high = known.quantile([0, 0.05, 0.95, 1]).to_numpy()
    spread = upper - lower
    return ((rows >= high) & (rows > upper + spread)) | ((rows <= low) & (rows < lower - spread))
