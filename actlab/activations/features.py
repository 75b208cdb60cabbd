"""The range, gain, symmetry and breaks of a function, found from its values alone."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from actlab.activations.active import SIGMOID_SHARE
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
    rounded,
    rounding,
    zoom,
)

Monotonic = Literal["increasing", "decreasing", "constant"]
Parity = Literal["even", "odd"]
BreakKind = Literal["kink", "jump"]

MAX_BREAKS = 16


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
