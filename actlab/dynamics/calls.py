"""The methods of `DynamicModel` that take a user's records: check, compute, return in units."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from actlab.checks import whole_number
from actlab.dynamics.clock import check_in_step, shared_clock
from actlab.dynamics.domain import ExtrapolationWarning, outside_range, range_notice, warn_of_range
from actlab.dynamics.findings import TITLES
from actlab.dynamics.prediction import DivergenceError, ahead, free_runs, without_runaways
from actlab.dynamics.records import signals
from actlab.dynamics.residuals import correlations
from actlab.dynamics.segments import Record
from actlab.io.columns import locate_columns
from actlab.phrases import counted, written

if TYPE_CHECKING:
    from actlab.dynamics.model import DynamicModel

_USUAL_START = 50
_MOST_STEPS = 10_000_000


def simulate(
    model: "DynamicModel", u: Any, y0: Any, steps: int | None, averaged: bool
) -> np.ndarray:
    """See `DynamicModel.simulate`."""
    known = model.signals
    if (steps is not None) != (u is None and not model.inputs):
        raise ValueError(
            "A run is as long as u, so leave out steps."
            if steps is not None
            else "This model has no inputs. Give the length of the run: simulate(y0=y, steps=100)."
        )
    length = 0 if steps is None else whole_number(steps, "steps", most=_MOST_STEPS)
    u, y0 = known.timed(u), known.timed(y0)
    if isinstance(u, pd.Series | pd.DataFrame) and isinstance(y0, pd.Series | pd.DataFrame):
        check_in_step(u.iloc[: len(y0)], y0, ("u", "y0"))
    known.check_rate(shared_clock(u, y0)[0])
    inputs = signals(u, known.u.schema, "u", length)
    is_given = y0 is not None and np.size(y0) > 0
    first = signals(y0, known.y.schema, "y0") if is_given else np.zeros((0, len(model.outputs)))
    needed = max(member.lags.outputs for member in model.members)
    if len(first) < needed and (is_given or not model.inputs):
        raise ValueError(
            f"y0 is shorter than the model's lags: it has {counted(len(first), 'sample')}, and "
            f"{needed} must set the state."
            + " Give more, or none to start at rest."
            * bool(model.inputs)
        )
    if len(inputs) < max(len(first), 1):
        raise ValueError(
            f"The run has {counted(len(inputs), 'sample')} and y0 has {len(first):,}. The run "
            "starts with y0, so u (or steps) must cover those samples and the ones to simulate."
        )
    scaled = known.u.standardised(inputs)
    runs = free_runs(model.members, scaled, known.y.standardised(first))
    runs = without_runaways(runs, scaled, len(first), known)
    warn_of_range(inputs, known.u)
    outputs = known.y.in_units(runs.mean(axis=0) if averaged else runs)
    outputs[..., : len(first), :] = first  # exactly, whatever scaling has rounded
    return known.shaped(outputs)


def outside_domain(model: "DynamicModel", u: Any) -> np.ndarray:
    """See `DynamicModel.outside_domain`."""
    inputs = signals(u, model.signals.u.schema, "u", allow_gaps=True)
    return np.asarray(outside_range(inputs, model.signals.u).any(axis=1))


def predict_ahead(model: "DynamicModel", u: Any, y: Any, steps: int) -> np.ndarray:
    """See `DynamicModel.predict_ahead`."""
    steps = whole_number(steps, "steps")
    record, *others = _records(model, u, y, model.memory + steps)
    if others:
        raise ValueError("Predict one record at a time.")
    warn_of_range(record.u, model.signals.u)
    outputs = ahead(model.members, model.signals.standardised(record), steps)
    return model.signals.shaped(model.signals.y.in_units(outputs))


def usual_start(model: "DynamicModel", samples: int) -> int:
    """Return how many samples of a record set the state, unless the user says."""
    memory = max(each.memory for each in (model, model.baseline or model))
    return max(min(_USUAL_START, samples // 5), memory)


def evaluate(model: "DynamicModel", u: Any, y: Any, steps: int, start: int | None) -> pd.DataFrame:
    """See `DynamicModel.evaluate`."""
    steps, least = whole_number(steps, "steps"), usual_start(model, 0)
    given = _records(model, u, y, least + 1)
    records = [model.signals.standardised(each) for each in given]
    shortest = min(len(record.y) for record in records)
    start = usual_start(model, shortest) if start is None else start
    start = whole_number(start, "start", least, shortest - 1)
    horizons = {"one-step": 1, f"{steps}-step": steps, "free-run": None}
    if steps == 1 or least + steps > shortest:
        del horizons[f"{steps}-step"]

    def rmse(model: "DynamicModel", steps: int | None) -> np.ndarray:
        first = max(start, least + steps - 1) if steps else start
        errors = [(_predicted(model, each, steps, start) - each.y)[first:] for each in records]
        return model.signals.y.deviation * np.sqrt(np.mean(np.concatenate(errors) ** 2, axis=0))

    rows = {
        (TITLES[each.kind], f"{name} RMSE"): rmse(each, steps)
        for each in filter(None, (model, model.baseline))
        for name, steps in horizons.items()
    }
    warn_of_range(np.concatenate([each.u for each in given]), model.signals.u)
    index = pd.MultiIndex.from_tuples(list(rows), names=["model", "error"])
    return pd.DataFrame(list(rows.values()), index, list(model.outputs))


def errors_and_notice(model: "DynamicModel", u: Any, y: Any) -> tuple[pd.DataFrame, str | None]:
    """Return `evaluate`'s table, and as a sentence what it would warn of."""
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        errors = model.evaluate(u, y)
    inputs = np.concatenate([each.u for each in model.signals.read(u, y)])
    return errors, range_notice(inputs, model.signals.u)


def describe_test(model: "DynamicModel", u: Any, y: Any) -> str:
    """Return the errors on a test record as text."""
    errors, notice = errors_and_notice(model, u, y)
    return "\n".join(filter(None, [errors.to_string(float_format=written), notice]))


def beside_measured(model: "DynamicModel", u: Any, y: Any) -> np.ndarray:
    """Return `(series, samples, outputs)`: the first record, its free run, and that of ARX."""
    record = model.signals.standardised(_records(model, u, y, usual_start(model, 0) + 1)[0])
    start = usual_start(model, len(record.y))
    runs = [_predicted(each, record, None, start) for each in (model, model.baseline) if each]
    return model.signals.y.in_units(np.stack([record.y, *runs]))


def _predicted(model: "DynamicModel", record: Record, steps: int | None, start: int) -> np.ndarray:
    if steps:
        return ahead(model.members, record, steps)
    runs = free_runs(model.members, record.u, record.y[:start])
    try:
        return without_runaways(runs, record.u, start, model.signals).mean(axis=0)
    except DivergenceError:
        return np.full_like(record.y, np.inf)


def residual_correlations(model: "DynamicModel", u: Any, y: Any, lags: int) -> pd.DataFrame:
    """See `DynamicModel.residual_correlations`."""
    pieces = [
        Record(each.u[model.memory :], (each.y - ahead(model.members, each, 1))[model.memory :])
        for each in map(model.signals.standardised, _records(model, u, y, model.memory + 2))
    ]
    return correlations(pieces, model.signals, whole_number(lags, "lags"))


def step_response(
    model: "DynamicModel", input: str | int, at: Any, size: float | None, steps: int
) -> pd.DataFrame:
    """See `DynamicModel.step_response`."""
    known, before = model.signals, operating_point(model, at)
    if isinstance(input, str):
        (input,) = locate_columns(model.inputs, [input], "input")
    input = whole_number(input, "input", 0, len(model.inputs) - 1)
    if size is not None and not np.isfinite(size):
        raise ValueError(f"size must be a finite number, not {size!r}.")
    u = np.tile(known.u.in_units(before), (whole_number(steps, "steps", most=_MOST_STEPS) + 1, 1))
    u[1:, input] += known.u.deviation[input] if size is None else size
    time = pd.Index(known.sample_time * np.arange(-1, steps), name="time")
    return pd.DataFrame(model.simulate(u), time, list(model.outputs))


def operating_point(model: "DynamicModel", at: Any) -> np.ndarray:
    """Return constant inputs, standardised."""
    if not model.inputs:
        raise ValueError("This model of a time series has no input to respond to.")
    if at is None:
        return np.zeros(len(model.inputs))
    rows = signals(at, model.signals.u.schema, "at")
    if len(rows) != 1:
        raise ValueError(f"at must hold one value for each input, but it has {len(rows)} rows.")
    return model.signals.u.standardised(rows[0])


def unbroken(model: "DynamicModel", u: Any, y: Any) -> tuple[Any, Any]:
    """Return the u and y of the pieces between a record's gaps that are long enough to score."""
    least = usual_start(model, 0)
    pieces = [each for each in model.signals.read(u, y, split=True) if len(each.y) > least]
    if not pieces:
        raise ValueError(f"No stretch between the record's gaps has over {max(least, 16)} samples.")
    return [each.u for each in pieces] if model.inputs else None, [each.y for each in pieces]


def _records(model: "DynamicModel", u: Any, y: Any, needed: int) -> list[Record]:
    records = model.signals.read(u, y)
    if (shortest := min(len(record.y) for record in records)) < needed:
        raise ValueError(
            f"The record is shorter than its lags: it has {counted(shortest, 'sample')}, and this "
            f"needs at least {needed:,}."
        )
    return records
