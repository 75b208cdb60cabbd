"""Find the limits at which outputs saturate, as a tank that overflows or a sensor at full scale."""

from collections.abc import Iterator, Sequence

import numpy as np

from actlab.dynamics.segments import SignalRecord, Span
from actlab.dynamics.signals import Channels
from actlab.notices import Notice
from actlab.phrases import written

_FEWEST = 8  # samples at a limit
_BAND = 0.02  # of the output's range
_PILE_UP = 2  # times as many samples as rounding or a steady state would put there


def output_limits(records: Sequence[SignalRecord], spans: Sequence[Span]) -> np.ndarray:
    """Return `(2, outputs)`: the lower and upper limits in the spans, infinite where none shows."""
    u, y = (
        np.concatenate([records[at][signal][start:stop] for at, start, stop in spans])
        for signal in (0, 1)
    )
    return np.array([[sign * _ceiling(u, sign * each) for each in y.T] for sign in (-1, 1)])


def limit_notices(limits: np.ndarray | None, outputs: Channels) -> Iterator[Notice]:
    """Tell the user of each limit, since one that is wrong would clip a simulation."""
    if limits is None:
        return
    for side, at in np.argwhere(np.isfinite(limits)):
        name, limit = outputs.names[at], written(outputs.in_units(limits).item(side, at))
        sentence = (
            f"The output {name!r} saturates at {limit}, so no simulation passes that. "
            "If this is no real limit, turn saturation off."
        )
        yield Notice("saturation", sentence, columns=[name])


def _ceiling(u: np.ndarray, y: np.ndarray) -> float:
    """Return the largest value, if y piles up there whatever the input does."""
    top = y.max()
    is_held = y == top
    held, below = is_held.sum(), y[~is_held]
    if held < _FEWEST or not below.size:
        return np.inf
    # A coarsely rounded signal repeats its next value too, and a steady state has one input.
    nearby = np.sum(below >= min(below.max(), top - _BAND * np.ptp(y)))
    same_input = np.unique(u[is_held], axis=0, return_counts=True)[1].max()
    return top if held >= _PILE_UP * max(nearby, same_input) else np.inf
