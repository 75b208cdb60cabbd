"""Everything that can be learned about an activation by evaluating it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from actlab.activations.contract import Continuity, Elementwise, Interval
from actlab.activations.features import (
    Break,
    Monotonic,
    Symmetry,
    continuity_of,
    find_active,
    find_breaks,
    find_gain,
    find_monotonic,
    find_period,
    find_range,
    find_saturated,
    find_symmetry,
)
from actlab.activations.lookup import ActivationLike, get
from actlab.activations.sampling import Sampler, finest_sampler, probing, rounded, sampler

QUANTITIES = ("value", "derivative", "second derivative")


class Trouble(NamedTuple):
    """What goes wrong, and the input nearest zero at which it was seen."""

    problem: str
    x: float


@dataclass(frozen=True)
class Analysis:
    """What `analyse` found. Print it for a summary.

    Attributes:
        name: The activation's name.
        range: Its infimum and supremum.
        monotonic: "increasing" or "decreasing" (flat stretches allowed), "constant", or None.
        symmetry: Even or odd, and about which point, or None.
        period: The shortest shift that changes the function by only a constant, or None.
        slope_at_zero: The derivative at 0, or None if there is none.
        active: The interval over which the function responds.
        saturated: The tails in which its slope is under 7 % of the steepest in `active`.
        breaks: The jumps and kinks.
        gain: The factor that gives f(z) unit variance when z is standard normal, or 1 if none does.
        trouble: What goes wrong in float32, each with an input that shows it.
    """

    name: str
    range: Interval
    monotonic: Monotonic | None
    symmetry: Symmetry | None
    period: float | None
    slope_at_zero: float | None
    active: Interval
    saturated: tuple[Interval, ...]
    breaks: tuple[Break, ...]
    gain: float
    trouble: tuple[Trouble, ...]

    @property
    def continuity(self) -> Continuity:
        """The worst of the breaks: "smooth", "kinked" or "jump"."""
        return continuity_of(self.breaks)

    def __str__(self) -> str:
        symmetry, slope = self.symmetry, self.slope_at_zero
        rows = {
            "range": interval_text(self.range),
            "monotonic": self.monotonic or "no",
            "symmetry": symmetry and f"{symmetry.kind} about ({symmetry.x:g}, {symmetry.y:g})",
            "period": self.period and f"{self.period:g}",
            "slope at zero": None if slope is None else f"{slope:g}",
            "active": interval_text(self.active),
            "saturated": ", ".join(map(interval_text, self.saturated)),
            "breaks": ", ".join(f"{kind} at {x:g}" for kind, x in self.breaks),
            "gain": f"{self.gain:g}",
            "trouble": f"\n{'':17}".join(f"{problem} at x = {x:g}" for problem, x in self.trouble),
        }
        return "\n".join(
            [self.name, *(f"  {key:15}{text or 'none'}" for key, text in rows.items())]
        )


def interval_text(interval: Interval) -> str:
    """An interval for people to read, such as "-0.2785 to inf"."""
    return "{:.4g} to {:.4g}".format(*interval)


def analyse(spec: ActivationLike) -> Analysis:
    """Measure a built-in activation or any elementwise JAX function.

    The facts come from sampling, not from proof: a feature beyond ±10⁶, or narrower than about a
    thousandth of its distance from zero, can be missed.
    """
    activation = get(spec)
    if len(activation.parts) > 1:
        raise ValueError(f"{activation.name!r} is a mix. Analyse its parts one at a time.")
    with probing():
        f = finest_sampler(activation.function)
        active, period = find_active(f), find_period(f)
        breaks = find_breaks(f, active)
        slope = float(finest_sampler(derivative(activation.function))(0.0))
        has_slope = math.isfinite(slope) and all(each.x != 0 for each in breaks)
        return Analysis(
            name=activation.name,
            range=find_range(f, active),
            monotonic=find_monotonic(f, active),
            symmetry=find_symmetry(f, active),
            period=period and rounded(period, 7, period),
            slope_at_zero=slope + 0.0 if has_slope else None,
            active=active,
            saturated=() if period else find_saturated(f, active),
            breaks=breaks,
            gain=find_gain(f),
            trouble=find_trouble(activation.function, active, [each.x for each in breaks]),
        )


def derivative(function: Elementwise) -> Elementwise:
    """The elementwise derivative, in reverse mode, where a discarded branch can leak a NaN."""
    return jax.grad(lambda x: function(x).sum())


def find_trouble(
    function: Elementwise, active: Interval, suspects: Iterable[float]
) -> tuple[Trouble, ...]:
    """Try inputs of every magnitude up to 10³⁰, the active interval and the suspect points."""
    sizes = np.concatenate([np.arange(1, 200), np.outer([1, 2, 5], 10.0 ** np.arange(-6, 30)).flat])
    x = np.concatenate([[0, -1e30, 1e30, *suspects], -sizes, sizes, np.linspace(*active, 40)])
    x = x[np.argsort(np.abs(x), kind="stable")].astype(np.float32).astype(np.float64)

    orders = (function, derivative(function), derivative(derivative(function)))
    value, slope, curvature = (sampler(each, np.float32)(x) for each in orders)
    found = {}
    explained = np.zeros(x.shape, bool)  # a bad value makes a bad derivative no news
    for quantity, y in zip(QUANTITIES, (value, slope, curvature), strict=True):
        found[f"the {quantity} is NaN"] = np.isnan(y) & ~explained
        found[f"the {quantity} is infinite"] = np.isinf(y) & ~explained
        explained |= ~np.isfinite(y)
    for quantity, each, y in zip(QUANTITIES, orders, (value, slope), strict=False):
        wrong = _disagrees(y, finest_sampler(each), x)
        found[f"the {quantity} loses its digits"] = wrong & (y != 0)
        found[f"the {quantity} rounds to zero"] = wrong & (y == 0)
    found["the derivative is zero everywhere"] = np.full(x.shape, not slope.any())
    # Going through text gives 1e-06 rather than 9.999999974752427e-07.
    first = {problem: str(np.float32(x[at][0])) for problem, at in found.items() if at.any()}
    return tuple(Trouble(problem, float(text)) for problem, text in first.items())


def _disagrees(single: np.ndarray, double: Sampler, x: np.ndarray) -> np.ndarray:
    """Where float32 is over 1 % from float64, and further than rounding the input explains."""
    exact, below, above = double([x, x * (1 - 1e-6), x * (1 + 1e-6)])
    allowed = 0.01 * np.abs(exact) + np.abs(below - exact) + np.abs(above - exact)
    # Beyond 10⁴, rounding the input alone can carry an oscillation past its peak.
    judged = np.isfinite(single) & (np.abs(exact) > 1e-30) & (np.abs(x) < 1e4)
    return judged & (np.abs(single - exact) > allowed)
