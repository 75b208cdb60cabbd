"""Which samples train a model, which later ones judge it, and how it fares on those."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from actlab.dynamics.arx import widened
from actlab.dynamics.segments import (
    Lags,
    SignalRecord,
    Span,
    at_scored,
    cut,
    divided,
    joined,
    predictions,
)
from actlab.dynamics.system import System

CUTS = (0.6, 0.8, 1.0)
"""The rounds train on the time up to these fractions, and are scored up to the next."""

_LONGEST_RUN = 32_768
_STRESS_SAMPLES = 1024
_STRESS = 1.5  # times the recorded input
_RUNAWAY = 10.0  # times the largest recorded output
_WIDE = 16  # lags, which is the most that ARX has by default


class LaggedSystem(NamedTuple):
    """A fitted system, and the lags with which it is fed."""

    system: System
    lags: Lags


@dataclass(frozen=True)
class Timeline:
    """Standardised records, one after another.

    Attributes:
        reach: How many samples at the start of each record set the state and are never scored.
        horizon: The length of a held-out free run. None runs through each stretch.
    """

    records: list[SignalRecord]
    reach: int
    horizon: int | None

    def training(self, round_index: int, warm_up: int) -> list[Span]:
        """Return all samples before a round's cut that have `warm_up` predecessors."""
        ends = self._ends(CUTS[round_index])
        return [Span(at, warm_up, end) for at, end in enumerate(ends) if end > warm_up]

    def held_out(self, round_index: int) -> list[Span]:
        """Return the stretch after a round's cut, or every record for the last round."""
        first, last = CUTS[round_index : round_index + 2] if CUTS[round_index] < 1 else (0, 1)
        starts, stops = self._ends(first), self._ends(last)
        spans = map(Span, range(len(stops)), [max(each, self.reach) for each in starts], stops)
        return [span for span in spans if span.stop > span.start]

    def measured(self, round_index: int) -> np.ndarray:
        """Return the outputs that `simulated` tries to match."""
        return np.concatenate([self.records[at].y[a:b] for at, a, b in self.held_out(round_index)])

    def simulated(self, member: LaggedSystem, round_index: int) -> np.ndarray:
        """Return a free run through the held-out stretch, from the samples just before it."""
        spans = divided(self.held_out(round_index), self.horizon or _LONGEST_RUN)
        system, lags = _common_shape(member)
        return predictions(system, cut(self.records, spans, lags, self.reach))

    def is_bounded(self, outputs: np.ndarray) -> bool:
        """Tell whether a run stayed within ten times the largest recorded output."""
        return bool((np.abs(outputs) <= self._limit).all())

    def survives_stress(self, member: LaggedSystem) -> bool:
        """Run free on an input that no model has seen: reversed, and half as large again."""
        u, y = max(self.records, key=lambda record: len(record.y))
        count = min(len(y), _STRESS_SAMPLES)
        record = SignalRecord(_STRESS * u[count - 1 :: -1], y[:count])
        segments = cut([record], [Span(0, self.reach, count)], member.lags, self.reach)
        return self.is_bounded(predictions(member.system, segments))

    def one_step_residuals(
        self, members: list[LaggedSystem], round_index: int
    ) -> list[SignalRecord]:
        """Return the inputs beside y − ŷ one step ahead, for each piece of a held-out stretch."""
        pieces = []
        for span in self.held_out(round_index):
            errors = []
            for system, lags in map(_common_shape, members):
                segments = cut(self.records, [span], lags, self.reach).one_step()
                errors.append(at_scored(segments.y, segments) - predictions(system, segments))
            u = self.records[span.record].u[span.start : span.stop]
            pieces.append(SignalRecord(u, np.mean(errors, axis=0)))
        return pieces

    @cached_property
    def _limit(self) -> np.ndarray:
        return _RUNAWAY * np.abs(joined(self.records).y).max(axis=0)

    def _ends(self, fraction: float) -> list[int]:
        """Return how much of each record lies before a fraction of all the scored time."""
        lengths = np.array([len(record.y) for record in self.records])
        scored = np.maximum(lengths - self.reach, 0)
        left = round(fraction * scored.sum()) - (np.cumsum(scored) - scored)
        is_reached = (left > 0) | (fraction == 1)
        ends = np.minimum(self.reach + np.maximum(left, 0), lengths)
        return np.where(is_reached, ends, 0).tolist()


def _common_shape(member: LaggedSystem) -> LaggedSystem:
    """Give all ARX models the same lags, so that one compiled simulation serves them."""
    system, lags = member
    if system.network or system.before or system.after:
        return member
    wide = Lags(max(lags.outputs, _WIDE), max(lags.inputs, _WIDE), lags.delay)
    return LaggedSystem(widened(system, wide.outputs, wide.inputs), wide)
