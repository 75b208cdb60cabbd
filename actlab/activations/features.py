"""The active interval, range, gain, symmetry and breaks of a function, from its values alone.

Each kind of function has its own rule for the active interval, where it responds to its input:

    periodic     one period
    levels off   where the slope is a fair share of the steepest (sigmoids, bumps)
    straightens  around the bend (the ReLU family, straight lines)
    other        around the point where it turns steep (x², exp)
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from actlab.activations.contract import Continuity, Interval
from actlab.activations.sampling import (
    BLOCK,
    Floats,
    SampledCurve,
    Sampler,
    centre_and_radius,
    grid,
    lowest,
    minimiser,
    neighbours,
    rounded,
    rounding,
    zoom,
)

Monotonic = Literal["increasing", "decreasing", "constant"]
Parity = Literal["even", "odd"]
BreakKind = Literal["kink", "jump"]

MAX_BREAKS = 16

# The constants are chosen together, so that tanh, the Gaussian and ReLU all get (−2, 2).
RADIUS = 2.0
SIGMOID_SHARE = 1 / math.cosh(RADIUS) ** 2  # tanh's slope at 2, as a share of its steepest
BUMP_SHARE = RADIUS * math.exp((1 - RADIUS**2) / 2)  # the same for the Gaussian
_LEAST_POINTS = 64  # with fewer finite values, a curve has no shape to measure


class Symmetry(NamedTuple):
    """An even function mirrors in the vertical through (x, y); an odd one turns about it."""

    kind: Parity
    x: float
    y: float


class Break(NamedTuple):
    """A point without a derivative."""

    kind: BreakKind
    x: float


def find_gain(f: Sampler) -> float:
    """The reciprocal of the standard deviation of f(z) for standard normal z, or else 1."""
    z = np.linspace(-10, 10, 4 * BLOCK)
    y, weights = f(z), np.exp(-z * z / 2)
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    gain = 1 / np.sqrt(variance)
    return rounded(gain, 4, gain) if np.ptp(y) > 0 and 0 < gain < np.inf else 1.0


def find_range(f: Sampler, active: Interval) -> Interval:
    """The infimum and supremum of f, ignoring NaN."""
    low, high = _infimum(f, active), -_infimum(lambda x: -f(x), active)
    scale = _size(f, active)
    return rounded(low, 9, scale), rounded(high, 9, scale)


def _infimum(f: Sampler, active: Interval) -> float:
    """Minus infinity if looking closer (a pole) or further out (growth) finds much lower values."""
    centre, radius = centre_and_radius(active)

    def least(*points: Floats) -> float:
        return np.fmin.reduce(f(np.concatenate(points)))

    x = grid(active, extent=1e6)
    dip = zoom(f, lowest(x, f(x)), rounds=2)
    near = least(x, np.linspace(*dip, 3))
    far = radius * np.geomspace(1e6, 1e12, 64)
    best = np.fmin(near, least(np.linspace(*zoom(f, dip, rounds=3), 3), centre - far, centre + far))
    is_bounded = near - best <= 0.01 * (abs(near - least(np.array(active))) + _size(f, active))
    return best if is_bounded else -np.inf


def _size(f: Sampler, active: Interval) -> float:
    """The magnitude of typical outputs."""
    y = np.abs(f(np.linspace(*active, 16)))
    return y.max(initial=0, where=np.isfinite(y))


def find_monotonic(f: Sampler, active: Interval) -> Monotonic | None:
    """Whether f never falls, never rises, or does neither. None if it does both."""
    curve = SampledCurve.around(f, active)
    if not curve.x.size:
        return None
    changes, noise = np.diff(curve.y), rounding(curve.y, _size(f, active))[1:]
    if (changes > noise).any():
        return None if (changes < -noise).any() else "increasing"
    return "decreasing" if (changes < -noise).any() else "constant"


def find_symmetry(f: Sampler, active: Interval) -> Symmetry | None:
    """A symmetry about x = 0 if there is one, or else about any point of the active interval."""
    _, radius = centre_and_radius(active)
    # The second set makes a test about 0 reach the active interval, however far off it lies.
    offsets = np.append(radius * np.geomspace(1e-6, 7, 96), np.linspace(*active, 16)[1:-1])
    tolerance = 1e-6 * np.ptp(f(np.linspace(*active, 16)))

    def sides(centres: Floats) -> tuple[Floats, Floats]:
        return f(centres[:, None] - offsets), f(centres[:, None] + offsets)

    def not_even(centres: Floats) -> Floats:
        return np.abs(np.subtract(*sides(centres))).mean(axis=1)

    def not_odd(centres: Floats) -> Floats:
        return np.add(*sides(centres)).std(axis=1)

    defects: dict[Parity, Callable[[Floats], Floats]] = {"even": not_even, "odd": not_odd}
    for about_zero in (True, False):
        for kind, defect in defects.items():
            x = 0.0 if about_zero else minimiser(defect, active, rounds=5)
            if defect(np.array([x]))[0] <= tolerance:
                y = float(np.mean(f([x - offsets[0], x + offsets[0]])))
                return Symmetry(kind, rounded(x, 6, radius), rounded(y, 5, _size(f, active)))
    return None


def find_saturated(f: Sampler, active: Interval) -> tuple[Interval, ...]:
    """The tails in which the slope stays below 7 % of the steepest in the active interval."""
    curve = SampledCurve.around(f, active)
    steepness, middles = np.abs(curve.slopes), (curve.x[1:] + curve.x[:-1]) / 2
    steepest = steepness.max(initial=0, where=(active[0] <= middles) & (middles <= active[1]))
    steep = middles[steepness > SIGMOID_SHARE * steepest]
    if not steep.size:
        return ()
    centre, radius = centre_and_radius(active)
    start, end = rounded(steep[0], 3, radius), rounded(steep[-1], 3, radius)
    # A slope that fades only at the end of the grid, or of the finite values, proves nothing.
    left = [(-np.inf, start)] if centre - start < (centre - curve.x[0]) / 2 else []
    right = [(end, np.inf)] if end - centre < (curve.x[-1] - centre) / 2 else []
    return (*left, *right)


def find_breaks(f: Sampler, active: Interval) -> tuple[Break, ...]:
    """The jumps and kinks of f: up to 16, those nearest the centre of the active interval."""
    curve = SampledCurve.around(f, active)
    centre, radius = centre_and_radius(active)
    size = _size(f, active)
    # A break spreads over up to three points, and stands out from the turns beyond them.
    turns = curve.turns
    noise = rounding(curve.y, size)[4:-4] / np.diff(curve.x)[4:-3]
    spikes = 4 + np.flatnonzero(turns[3:-3] > 4 * np.maximum(turns[:-6], turns[6:]) + noise)
    spikes = spikes[np.diff(spikes, prepend=-4) > 3]

    def smoothness(x: Floats) -> Floats:
        step = x[1] - x[0]
        return -np.abs(f(x - step) - 2 * f(x) + f(x + step))

    breaks = []
    for index in sorted(spikes, key=lambda index: abs(curve.x[index] - centre))[:MAX_BREAKS]:
        x = minimiser(smoothness, (float(curve.x[index - 2]), float(curve.x[index + 3])), rounds=3)
        if kind := _kind_of_break(f, x, radius, size):
            breaks.append(Break(kind, rounded(x, 6, radius)))
    return tuple(sorted(breaks, key=lambda each: each.x))


def _kind_of_break(f: Sampler, x: float, radius: float, size: float) -> BreakKind | None:
    """Seen 100 times closer, a smooth function varies 100 times less. A break does not shrink."""
    far, near = f(x + radius * np.outer([1e-4, 1e-6], [-3, -1, 1, 3]))
    noise = rounding(near, size).max()
    if np.ptp(near) > max(0.9 * np.ptp(far), noise):
        return "jump"
    if np.ptp(np.diff(near)) > max(0.5 * np.ptp(np.diff(far)) / 100, noise):
        return "kink"
    return None


def continuity_of(breaks: tuple[Break, ...]) -> Continuity:
    if any(each.kind == "jump" for each in breaks):
        return "jump"
    return "kinked" if breaks else "smooth"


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
