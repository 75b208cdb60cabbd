"""One-step, k-step and free-run predictions of a committee, in standardised units."""

import warnings
from collections.abc import Sequence

import numpy as np

from actlab.dynamics.segments import Record, Span, cut, predictions
from actlab.dynamics.signals import Signals
from actlab.dynamics.timeline import Member
from actlab.phrases import written

SETTLING = 2000
"""A run that is given no outputs first waits this many samples at its first input."""

_RUNAWAY = 100.0  # times the largest output that inputs of this size should give
_OBSERVER = 32  # samples over which a Wiener model's hidden state is found
_VALUES_AT_ONCE = 2**18


class DivergenceError(ValueError):
    """A simulation has left every plausible range."""


def free_runs(members: Sequence[Member], u: np.ndarray, y0: np.ndarray) -> np.ndarray:
    """Return `(members, samples, outputs)`, which start with y0. No later output is ever read."""
    start = len(y0)
    if start == len(u):
        return np.stack([y0] * len(members))
    if not start:
        waiting = np.concatenate([np.repeat(u[:1], SETTLING + 1, axis=0), u])
        return free_runs(members, waiting, np.zeros((1, y0.shape[1])))[:, SETTLING + 1 :]
    record = Record(u, np.pad(y0, [(0, len(u) - start), (0, 0)]))
    runs = []
    for member in members:
        segments = cut(
            [record], [Span(0, start, len(u))], member.lags, max(start, _warm_up(member))
        )
        runs.append(np.concatenate([y0, predictions(member.system, segments)]))
    return np.stack(runs)


def ahead(members: Sequence[Member], record: Record, steps: int) -> np.ndarray:
    """Return each ŷ[t] from the outputs up to t − steps, and NaN where there are too few."""
    memory, length = max(member.lags.memory for member in members), len(record.y)
    result = np.full((len(members), *record.y.shape), np.nan)
    for runs, member in zip(result, members, strict=True):
        warm_up = max(memory, _warm_up(member))
        if steps == 1:
            segments = cut([record], [Span(0, memory, length)], member.lags, warm_up)
            runs[memory:] = predictions(member.system, segments.one_step())
            continue
        ends = np.arange(memory + steps, length + 1)
        at_once = max(_VALUES_AT_ONCE // (warm_up + steps), 1)
        for some in np.split(ends, range(at_once, len(ends), at_once)):
            spans = [Span(0, end - steps, end) for end in some]
            outputs = predictions(member.system, cut([record], spans, member.lags, warm_up))
            runs[some - 1] = outputs[steps - 1 :: steps]
    return result.mean(axis=0)


def without_runaways(runs: np.ndarray, u: np.ndarray, start: int, signals: Signals) -> np.ndarray:
    """Leave out, with a warning, members that diverge. If half of them do, it is an error."""
    drives = np.abs(u) / np.maximum(signals.u.extent, 1), np.abs(runs[0, :start]) / signals.y.extent
    limit = _RUNAWAY * signals.y.extent * max(each.max(initial=1.0) for each in drives)
    is_out = ~(np.abs(runs) <= limit).all(axis=2)
    diverged = is_out.any(axis=1)
    if not diverged.any():
        return runs
    first = int(is_out.any(axis=0).argmax())
    values = signals.u.in_units(u[: first + 1])
    beyond = ((values < signals.u.low) | (values > signals.u.high)).any(axis=0)
    cause = "The model is unstable here: identify it from a record that covers these conditions."
    if beyond.any():
        at = int(beyond.argmax())
        cause = (
            f"The input {signals.u.names[at]!r} has left the range of the training records, "
            f"{written(signals.u.low[at])} to {written(signals.u.high[at])}. Stay within it, or "
            "identify the model from a record that covers it."
        )
    if diverged.mean() >= 0.5:
        raise DivergenceError(f"The simulation diverged at sample {first:,}. {cause}")
    warnings.warn(
        f"Of {len(runs)} committee members, {diverged.sum()} diverged from sample {first:,} on and "
        f"had to be left out. {cause}",
        stacklevel=4,
    )
    return runs[~diverged]


def _warm_up(member: Member) -> int:
    return max(member.lags.outputs, _OBSERVER if member.system.after else 0)
