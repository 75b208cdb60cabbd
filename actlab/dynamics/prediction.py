"""One-step, k-step and free-run predictions of a committee.

All but `simulate` work in standardised units.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from actlab.checks import whole_number
from actlab.dynamics.logs import check_in_step, shared_clock
from actlab.dynamics.records import read_channels
from actlab.dynamics.segments import SignalRecord, Span, cut, predictions
from actlab.dynamics.signals import Signals, warn_of_range
from actlab.dynamics.timeline import LaggedSystem
from actlab.phrases import counted, written

SETTLING = 2000
"""A run that is given no outputs first waits this many samples at its first input."""

LONGEST_SIMULATION = 10_000_000  # samples
_RUNAWAY = 100.0  # times the largest output that inputs of this size should give
_OBSERVER = 32  # samples over which a Wiener model's hidden state is found
_VALUES_AT_ONCE = 2**18


class DivergenceError(ValueError):
    """A simulation has left every plausible range."""


def simulate(
    members: Sequence[LaggedSystem],
    signals: Signals,
    u: Any,
    y0: Any,
    steps: int | None,
    averaged: bool,
) -> np.ndarray:
    """Check the arguments of `DynamicModel.simulate`, and run free in the user's units."""
    has_inputs = bool(signals.u.names)
    if steps is None and u is None and not has_inputs:
        raise ValueError(
            "This model has no inputs. Give the length of the run: simulate(y0=y, steps=100)."
        )
    if steps is not None and (u is not None or has_inputs):
        raise ValueError("A run is as long as u, so leave out steps.")
    length = 0 if steps is None else whole_number(steps, "steps", most=LONGEST_SIMULATION)
    u, y0 = signals.timed(u), signals.timed(y0)
    if isinstance(u, pd.Series | pd.DataFrame) and isinstance(y0, pd.Series | pd.DataFrame):
        check_in_step(u.iloc[: len(y0)], y0, ("u", "y0"))
    signals.check_rate(shared_clock(u, y0)[0])
    inputs = read_channels(u, signals.u.schema, "u", length)
    is_given = y0 is not None and np.size(y0) > 0
    first = (
        read_channels(y0, signals.y.schema, "y0")
        if is_given
        else np.zeros((0, len(signals.y.names)))
    )
    needed = max(member.lags.outputs for member in members)
    if len(first) < needed and (is_given or not has_inputs):
        remedy = " Give more, or none to start at rest." if has_inputs else ""
        raise ValueError(
            f"y0 is shorter than the model's lags: it has {counted(len(first), 'sample')}, and "
            f"{needed} must set the state.{remedy}"
        )
    if len(inputs) < max(len(first), 1):
        raise ValueError(
            f"The run has {counted(len(inputs), 'sample')} and y0 has {len(first):,}. The run "
            "starts with y0, so u (or steps) must cover those samples and the ones to simulate."
        )
    scaled = signals.u.standardised(inputs)
    runs = free_runs(members, scaled, signals.y.standardised(first))
    runs = without_runaways(runs, scaled, len(first), signals)
    warn_of_range(inputs, signals.u)
    outputs = signals.y.in_units(runs.mean(axis=0) if averaged else runs)
    outputs[..., : len(first), :] = first  # exactly, whatever scaling has rounded
    return signals.shaped(outputs)


def free_runs(members: Sequence[LaggedSystem], u: np.ndarray, y0: np.ndarray) -> np.ndarray:
    """Return `(members, samples, outputs)`, which start with y0. No later output is ever read."""
    start = len(y0)
    if start == len(u):
        return np.stack([y0] * len(members))
    if not start:
        waiting = np.concatenate([np.repeat(u[:1], SETTLING + 1, axis=0), u])
        return free_runs(members, waiting, np.zeros((1, y0.shape[1])))[:, SETTLING + 1 :]
    record = SignalRecord(u, np.pad(y0, [(0, len(u) - start), (0, 0)]))
    runs = []
    for member in members:
        warm_up = max(start, _warm_up(member))
        segments = cut([record], [Span(0, start, len(u))], member.lags, warm_up)
        runs.append(np.concatenate([y0, predictions(member.system, segments)]))
    return np.stack(runs)


def ahead(members: Sequence[LaggedSystem], record: SignalRecord, steps: int) -> np.ndarray:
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


def _warm_up(member: LaggedSystem) -> int:
    return max(member.lags.outputs, _OBSERVER if member.system.after else 0)
