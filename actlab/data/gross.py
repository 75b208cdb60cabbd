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
# How far a code lies from the other values: in their ranges, or in the steps between the lowest.
_CODE_RANGES, _CODE_RANGES_IN_DESIGN, _CODE_STEPS = 2, 10, 10

_MOST_SLIPS, _ROWS_PER_SLIP = 3, 200  # in one column, whichever allows more: more are a population
_TAIL = 30  # the values from which the length of a tail is estimated
_LEAST_JUMP = 4.0  # times as far from the median as the next value
# A gap must also exceed this times the square of the tail's step, all in logarithms. Beside a
# normal tail that is a factor of about 4, and beside a lognormal one with σ = 1.5 one of hundreds.
_TAIL_STEPS = 7.0
_SHORT_TAIL = 5  # an estimate from so few values leaves twice the doubt
_SKEWED = 0.3  # the standard deviation of logarithms from which a column has a long tail
_LOG_DEVIATIONS = 5.0  # how far such a tail may reach
_SAMPLE = 500  # rows, from which the columns that need a closer look are picked
_SUSPECT = 3.0  # a factor, a little under any that makes a slip
_FAR_DEVIATIONS = 4.0  # a slipped value lies beyond this, and would lie within it once mended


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
        known = column[~np.isnan(column)]
        codes[at] = _codes(known)
        coded[:, at] = np.isin(column, codes[at])
        slipped[:, at] = np.isin(column, _slips(known[~np.isin(known, codes[at])]))
    if len(rows := np.flatnonzero(slipped.any(axis=1))):
        # One slip changes one cell. A row that is extreme elsewhere too is an extreme sample.
        usual = np.where(coded | slipped, np.nan, table)
        is_extreme = slipped[rows] | (_is_far(table[rows], usual) & numeric & ~coded[rows])
        slipped[rows[is_extreme.sum(axis=1) > 1]] = False
    return GrossCells(coded | slipped, tuple(codes))


def _worth_a_look(table: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """The columns that end in a code, or whose extremes are out of proportion to a sample's."""
    ends = np.array([np.fmin.reduce(table), np.fmax.reduce(table)])
    unit = np.abs(ends).max(axis=0, initial=np.finfo(float).tiny)  # so that nothing overflows
    sample = table[:: len(table) // _SAMPLE + 1] / unit
    low, middle, high = _inner_range(sample)
    reach = np.abs(ends / unit - middle).max(axis=0)
    is_beyond = reach > _SUSPECT * np.maximum(high - middle, middle - low)
    small, _, large = _inner_range(np.where(sample == 0, np.nan, np.abs(sample)))
    is_tight = large <= 10 * small
    is_off = (np.abs(ends / unit).min(axis=0) < small / _SUSPECT) | (_SUSPECT * large < 1)
    return np.flatnonzero(
        numeric & (_is_customary(ends).any(axis=0) | is_beyond | is_tight & is_off)
    )


def _inner_range(sample: np.ndarray) -> np.ndarray:
    """Each column's lowest, middle and highest value, once any slips are cut off."""
    ordered = np.sort(sample, axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    cut = np.minimum(2 * _MOST_SLIPS, last // 4)
    return np.take_along_axis(ordered, np.array([cut, last // 2, last - cut]), axis=0)


def _is_customary(values: np.ndarray) -> np.ndarray:
    return np.isin(values, CODES) | (np.abs(values) >= _OVERLOAD)


def _codes(values: np.ndarray) -> tuple[float, ...]:
    """The customary codes that stand apart at either end of a column, however often they occur."""
    distinct = np.unique(values)
    is_suspect = _is_customary(distinct)
    suspects, rest = distinct[is_suspect], distinct[~is_suspect]
    if len(rest) < 2 or np.abs(rest).max() > _OVERLOAD / 1e6:  # large units are no overload
        return ()
    low, high = rest[0], rest[-1]
    gaps = np.maximum(low - suspects, suspects - high)
    if len(rest) < _LEAST_DISTINCT:
        # A design's highest level may be 999, but its lowest is not −999 with the others near 1.
        is_code = gaps > _CODE_RANGES_IN_DESIGN * (high - low) + np.abs(rest).max()
    else:
        # Beside a long tail of positive values, a negative code is near but still unmistakable.
        usual_step = (rest[_LEAST_DISTINCT - 1] - low) / (_LEAST_DISTINCT - 1)
        is_far_below_zero = suspects < min(0, 4 * low)
        is_lone_negative = is_far_below_zero & (low - suspects > _CODE_STEPS * usual_step)
        is_code = (gaps > _CODE_RANGES * (high - low)) | is_lone_negative
    return tuple(suspects[is_code].tolist())


def _slips(values: np.ndarray) -> np.ndarray:
    """The few values that lie too far from all the others."""
    if len(values) < _LEAST_ROWS:
        return values[:0]
    most = max(_MOST_SLIPS, len(values) // _ROWS_PER_SLIP)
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
    doubt = 1 + _SHORT_TAIL / length
    for above in np.flatnonzero(tail[1:] < tail[:-1] / _LEAST_JUMP):  # the value above each jump
        is_cut_off = distances >= tail[above]
        if is_cut_off.sum() > most:
            break
        logs = np.log(tail[above : above + length + 2])
        gap, step = logs[0] - logs[1], np.mean(logs[1:-1] - logs[-1])
        if gap > _TAIL_STEPS * doubt * step**2:
            is_beyond = is_cut_off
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
    has_many_zeros = len(sizes) < 0.9 * len(ordered)
    if len(sizes) < _LEAST_ROWS or has_many_zeros or sizes[0] <= 0:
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
    mean, limit = np.mean(usual / middle), _FAR_DEVIATIONS * np.std(usual / middle)
    ratios = odd / middle
    mended = ratios / 10 ** np.round(np.log10(ratios))
    return sign * odd[(np.abs(ratios - mean) > limit) & (np.abs(mended - mean) <= limit)]


def _is_far(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Which cells of some rows are the highest or lowest of a table's, and lie far out."""
    low, lower, upper, high = pd.DataFrame(table).quantile([0, 0.05, 0.95, 1]).to_numpy()
    spread = upper - lower
    return ((rows >= high) & (rows > upper + spread)) | ((rows <= low) & (rows < lower - spread))
