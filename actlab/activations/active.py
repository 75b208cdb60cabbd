"""Where a function responds to its input, found from its values alone.

Each kind of function has its own rule:

    periodic     one period
    levels off   where the slope is a fair share of the steepest (sigmoids, bumps)
    straightens  around the bend (the ReLU family, straight lines)
    other        around the point where it turns steep (x², exp)
"""

import math
from collections.abc import Callable

import numpy as np

from actlab.activations.contract import Interval
from actlab.activations.sampling import (
    Floats,
    SampledCurve,
    Sampler,
    centre_and_radius,
    minimiser,
    neighbours,
    rounded,
)

# The constants are chosen together, so that tanh, the Gaussian and ReLU all get (−2, 2).
RADIUS = 2.0
SIGMOID_SHARE = 1 / math.cosh(RADIUS) ** 2  # tanh's slope at 2, as a share of its steepest
BUMP_SHARE = RADIUS * math.exp((1 - RADIUS**2) / 2)  # the same for the Gaussian
_LEAST_POINTS = 64  # with fewer finite values, a curve has no shape to measure


def find_active(f: Sampler) -> Interval:
    """A finite interval over which f responds, which moves and stretches with f."""
    centre, radius = _centre_and_radius(f)
    return rounded(centre - radius, 3, radius), rounded(centre + radius, 3, radius)


def find_period(f: Sampler) -> float | None:
    """The shortest shift that changes f by only a constant, if f is not a straight line."""
    x = SampledCurve.wide(f).x
    if len(x) < _LEAST_POINTS:
        return None
    few = x[:: len(x) // 32]

    def unevenness(shifts: Floats, x: Floats = few) -> Floats:
        change = f(x + shifts[:, None]) - f(x)
        return np.abs(change - np.median(change, axis=1, keepdims=True)).mean(axis=1)

    shifts = np.geomspace(1e-3, 1e4, 4096)
    cost = unevenness(shifts)
    dips = np.flatnonzero(cost < 0.1 * np.maximum.accumulate(cost))
    if not dips.size:
        return None
    guess = float(shifts[dips[0]])
    period = minimiser(unevenness, (0.9 * guess, 1.1 * guess), rounds=5)
    # Those few points may have missed a bump, so the whole curve has to confirm the period.
    at_period, at_half = unevenness(np.array([period, period / 2]), x)
    rises_above_rounding = at_half > 1e-6 * np.ptp(f(np.linspace(0, period, 16)))
    return period if rises_above_rounding and at_period < 1e-3 * at_half else None


def _centre_and_radius(f: Sampler) -> tuple[float, float]:
    curve = SampledCurve.wide(f)
    if len(curve.x) < _LEAST_POINTS or np.ptp(curve.y) == 0:
        return 0.0, RADIUS
    if period := find_period(f):
        return 0.0, period / 2

    tails = (curve.x <= curve.x[0] / 2, curve.x >= curve.x[-1] / 2)
    if _settles(curve.y, tails):
        is_bump = abs(curve.y[-1] - curve.y[0]) < np.ptp(curve.y) / 2
        share = BUMP_SHARE if is_bump else SIGMOID_SHARE
        centre, radius = _locate(f, curve, lambda curve: _steep_part(curve, share))
        return centre, radius or RADIUS

    # Far out the grid is too sparse to show oscillations, so these slopes are taken close up.
    slopes = (f(curve.x + 1e-3) - curve.y) / 1e-3
    if curve.turns.sum() < 1e-3 * np.abs(curve.slopes).max():
        centre, bend = float(np.interp(0, np.sign(slopes[0]) * curve.y, curve.x)), 0.0
    elif _settles(slopes, tails):
        centre, bend = _locate(f, curve, _bend)
    else:
        centre, bend = _onset(curve), 0.0

    # A kink has no size of its own, so the rise of the output sets the scale. A round bend has
    # one, and bounds it: multiplying softplus by 100 must not confine it to a straight stretch.
    radius = _reach(f, centre, rise=min(RADIUS, np.ptp(curve.y) / 2))
    return centre, float(np.clip(radius, 1.5 * bend, 5 * bend)) if bend else radius


def _settles(values: Floats, tails: tuple[np.ndarray, ...]) -> bool:
    """Whether the values hardly vary in either tail."""
    finite = np.isfinite(values)
    ends = [values[tail & finite] for tail in tails]
    return all(end.size > 8 and np.ptp(end) < 0.01 * np.ptp(values[finite]) for end in ends)


def _locate(
    f: Sampler, curve: SampledCurve, find: Callable[[SampledCurve], Interval]
) -> tuple[float, float]:
    """The centre and radius of a feature, on ever closer grids. A point has radius 0."""
    low, high = find(curve)
    points = 0
    for _ in range(2):
        curve = SampledCurve.around(f, (low, high))
        if len(curve.x) < _LEAST_POINTS:
            break
        low, high = find(curve)
        points = np.count_nonzero((low <= curve.x) & (curve.x <= high))
    centre, radius = centre_and_radius((low, high))
    return centre, radius if points > 8 else 0.0


def _steep_part(curve: SampledCurve, share: float) -> Interval:
    steepness = np.abs(curve.slopes)
    steep = np.flatnonzero(steepness >= share * steepness.max())
    return float(curve.x[steep[0]]), float(curve.x[steep[-1] + 1])


def _bend(curve: SampledCurve) -> Interval:
    """The interval that holds the middle half of all changes of slope."""
    turned = np.cumsum(curve.turns)
    first, last = 1 + np.searchsorted(turned, turned[-1] * np.array([0.25, 0.75]))
    return neighbours(curve.x, first)[0], neighbours(curve.x, last)[1]


def _onset(curve: SampledCurve) -> float:
    """The middle of the (at most two) points nearest zero where the slope passes ±1."""
    crossings = curve.x[1:-1][np.diff(np.abs(curve.slopes) > 1)]
    return float(np.mean(sorted(crossings, key=abs)[:2])) if crossings.size else 0.0


def _reach(f: Sampler, centre: float, rise: float) -> float:
    """The distance from the centre at which f has first changed by `rise`, on either side."""
    distances = np.geomspace(1e-6, 1e6, 4096)
    right, left = np.abs(f([centre + distances, centre - distances]) - f(centre))
    change = np.fmax.accumulate(np.fmax(left, right))
    if not change[0] < rise <= change[-1]:  # a jump, a pole, or no value at the centre
        return RADIUS
    return float(np.interp(rise, change, distances))
