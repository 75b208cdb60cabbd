"""Three rounds on ever more of the time: choose, judge, and refit.

1. Train on the first 60 % and rank by the free run through the next 20 %.
2. Train the leaders on 80 % and run through the last 20 %. The verdict is taken here, from a
   committee that round 1 chose, so no choice has seen the samples that judge it.
3. Train those that did best over both stretches on everything. A short record cannot rank models
   reliably, so there the committee is large, and half of it starts afresh for variety.

From round 2 on, models that keep oscillating under a constant input drop out, unless they simulate
the record clearly better than those that settle. In round 1 more samples may still cure them.
"""

from collections.abc import Iterable, Sequence
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from actlab.dynamics.fitter import FREE_RUN, Fitter, SystemFit, fit_arx
from actlab.dynamics.grid import ModelDesign
from actlab.dynamics.timeline import JUDGED, Timeline
from actlab.evaluation.selection import smallest_as_good

_NEAR = 2.0  # a member's RMSE is at most this many times the leaders'
_AS_GOOD = 0.05  # a filter of lower order is preferred unless its RMSE is higher by this share
_SPOILT = 1.5  # times the leaders' RMSE. Members err alike, so averaging cannot make up for more
_WORTH_UNREST = 1.5  # times the RMSE of the best, which the best that settles must exceed
_SLACK = 10.0  # on the tolerance of free runs that only pick the entrants to a large committee
_MOST_RACED = 8  # configurations that get further seeds
_NEGLIGIBLE = 1e-4  # of the output's spread; errors below it count as equal


class RoundResults(NamedTuple):
    """Every fit that was made, and two committees.

    Attributes:
        judged: The first round's choice, as it stood after the second.
    """

    fits: list[SystemFit]
    judged: list[SystemFit]
    final: list[SystemFit]

    @property
    def tried(self) -> list[SystemFit]:
        """The members that ran through both stretches, or else the judged committee."""
        return [fit for fit in self.final if not fit.afresh] or self.judged


def held_out_errors(
    fits: Sequence[SystemFit], timeline: Timeline, rounds: Sequence[int] = (0, JUDGED)
) -> np.ndarray:
    """Return a committee's errors through the rounds' stretches, end to end."""
    return np.concatenate([mean_run(fits, timeline, at) - timeline.measured(at) for at in rounds])


def mean_run(fits: Sequence[SystemFit], timeline: Timeline, round_index: int) -> np.ndarray:
    """Return a committee's free run through a stretch, which is infinite if it has no members."""
    if not fits:
        return np.full_like(timeline.measured(round_index), np.inf)
    return np.mean([fit.runs[round_index] for fit in fits], axis=0)


def search_arx(timeline: Timeline, designs: Sequence[ModelDesign]) -> RoundResults:
    """Take linear models through the rounds. Of those that are as good, the shortest wins."""
    first = [fit_arx(timeline, SystemFit(design), 0) for design in designs]
    second = [fit_arx(timeline, fit, 1) for fit in first]
    judged = leaders(second, 1, rounds=1, lowest_order=True)
    for chosen in leaders(second, 1, lowest_order=True) + leaders(second, len(second)):
        if (final := fit_arx(timeline, chosen, 2)).is_stable:
            return RoundResults([*first, *second, final], judged, [final])
    return RoundResults([*first, *second], judged, [])


def search_networks(
    fitter: Fitter, seeds: Sequence[int], committee: int, race: bool, afresh: bool, is_long: bool
) -> RoundResults:
    """Take networks through the rounds.

    Args:
        race: Give the seeds after the first only to the leading configurations.
        afresh: Fill half of the committee with the leaders, trained again from the start.
        is_long: Whether the record can tell which kind of units suits the plant.
    """
    one_order = fitter.kind != "narx"  # so that the members have the same poles
    places = -(-committee // 2) if afresh else committee

    def from_scratch(fits: list[SystemFit], round_index: int = 0) -> list[SystemFit]:
        """Train on the one-step error, where the measurements allow that, and then running free."""
        early = [] if fitter.timeline.is_sparse else fitter.train(fits, round_index)
        free = [fit._replace(training=FREE_RUN) for fit in early or fits]
        only_ranks = afresh and bool(early) and round_index == 0
        return early + fitter.train(free, round_index, _SLACK if only_ranks else 1.0)

    first = from_scratch(
        [*starmap(SystemFit, product(fitter.designs, seeds[: 1 if race else None]))]
    )
    if race:
        designs = list(dict.fromkeys(fit.design for fit in leaders(first, len(first))))
        raced = product(designs[: min(places, _MOST_RACED)], seeds[1:])
        first += from_scratch([*starmap(SystemFit, raced)])

    chosen = leaders(first, places, lowest_order=one_order)
    # One stretch may lack the conditions that tell models apart, so many go on to the second.
    entrants = int(np.clip(2 * len(fitter.designs) // 3, 3 * places // 2, 4 * places))
    others = leaders(first, entrants, near=1.5 * _NEAR)
    second = prefer_settled(
        fitter.train(list({id(fit): fit for fit in chosen + others}.values()), 1)
    )
    judged = [fit for fit in second[: len(chosen)] if fit.is_stable]
    judged = judged or leaders(second, places, rounds=1, lowest_order=one_order)

    finalists = leaders(
        like_the_best(second) if is_long else second, places, lowest_order=one_order
    )
    third = fitter.train(finalists, 2)
    starts = dict.fromkeys((fit.design, fit.seed) for fit in finalists)
    again = [SystemFit(*each, afresh=True) for each in starts][: committee - places]
    third = prefer_settled(third + from_scratch(again, 2)[-len(again) or None :])
    return RoundResults([*first, *second, *third], judged, unspoilt(third))


def like_the_best(fits: Sequence[SystemFit]) -> list[SystemFit]:
    """Keep the leader's kind of units. Kinds that agree on the record part ways beyond it."""
    best = [fit.design.activation for fit in leaders(fits, 1)]
    return [fit for fit in fits if fit.design.activation in best]


def unspoilt(refits: Sequence[SystemFit]) -> list[SystemFit]:
    """Return the stable fits that simulate the record they learned from as the leaders do.

    The leaders may have fitted the noise, so the least error on any held-out stretch always passes.
    """
    stable = [fit for fit in refits if fit.is_stable]
    usual = _lower_quartile([fit.errors[-1] for fit in stable]) + _NEGLIGIBLE**2
    held_out = min((e for fit in stable if not fit.afresh for e in fit.errors[:-1]), default=0.0)
    return [fit for fit in stable if fit.errors[-1] <= max(_SPOILT**2 * usual, held_out)]


def prefer_settled(fits: list[SystemFit]) -> list[SystemFit]:
    """Mark the fits that keep oscillating, unless the record shows that the plant does."""

    def least(fits: Iterable[SystemFit]) -> float:
        return min((fit.errors[-1] for fit in fits if fit.is_stable), default=np.inf)

    if least(fit for fit in fits if fit.settles) > _WORTH_UNREST**2 * least(fits) + _NEGLIGIBLE**2:
        return fits
    return [
        fit._replace(status="unsettled") if fit.is_stable and not fit.settles else fit
        for fit in fits
    ]


def leaders(
    fits: Sequence[SystemFit],
    most: int,
    *,
    rounds: int = 2,
    near: float = _NEAR,
    lowest_order: bool = False,
) -> list[SystemFit]:
    """Return the stable fits that are near the best over the first `rounds`, best first."""

    def rmse(fit: SystemFit) -> float:
        return float(np.sqrt(np.mean(fit.errors[:rounds]))) + _NEGLIGIBLE

    def order(fit: SystemFit) -> int:
        return fit.design.lags.outputs + fit.design.lags.inputs

    ranked = sorted((fit for fit in fits if fit.is_stable and np.isfinite(rmse(fit))), key=rmse)
    if ranked and lowest_order:
        lags = smallest_as_good(ranked, rmse, order, _AS_GOOD).design.lags
        ranked = [fit for fit in ranked if fit.design.lags == lags]
    usual = _lower_quartile([rmse(fit) for fit in ranked[:most]])
    return [fit for fit in ranked[:most] if rmse(fit) <= near * usual]


def _lower_quartile(errors: Sequence[float]) -> float:
    """Return what the leaders reach. The very best of many is a lucky draw, and no yardstick."""
    return sorted(errors)[(len(errors) - 1) // 4] if errors else 0.0
