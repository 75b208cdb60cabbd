"""A table of records, with a model's outputs added as columns."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from actlab.checks import whole_number
from actlab.dynamics.logs import is_complete, read_clock, split_table, stretches
from actlab.dynamics.model import DynamicModel
from actlab.dynamics.records import read_channels
from actlab.dynamics.scoring import usual_start
from actlab.dynamics.signals import ExtrapolationWarning, range_notice
from actlab.io.columns import column_names, find_columns
from actlab.io.tables import select_columns
from actlab.phrases import counted, listed, written


class SimulationRequest(NamedTuple):
    """What `actlab simulate` is asked for. None takes the model's names and the usual start."""

    inputs: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    time: str | None = None
    record: str | None = None
    start: int | None = None
    ahead: int | None = None
    extend: int | None = None


def simulate_table(
    model: DynamicModel, table: pd.DataFrame, request: SimulationRequest
) -> tuple[pd.DataFrame, list[str]]:
    """Return the new columns, row for row with the table, and notes on what they are."""
    if request.extend is not None and (model.inputs or request.ahead or request.record):
        raise ValueError("--extend continues one time series that has no inputs, in a free run.")
    u_names = _columns(table, request.inputs, model.inputs, "--inputs")
    is_measured = None not in find_columns(column_names(table), model.outputs)
    needs_y = request.outputs or request.ahead or request.start or not model.inputs
    y_names = []
    if is_measured or needs_y:
        y_names = _columns(table, request.outputs, model.outputs, "--outputs")

    u = table.loc[:, u_names].set_axis(model.inputs, axis=1)
    inputs = read_channels(u, model.signals.u.schema, "u", allow_gaps=True)
    measured = None
    if y_names:
        y = table.loc[:, y_names].set_axis(model.outputs, axis=1)
        measured = read_channels(y, model.signals.y.schema, "y", allow_gaps=True)
    pieces, is_broken = _pieces(model, table, request, inputs, measured, [*u_names, *y_names])

    extra = 0 if request.extend is None else whole_number(request.extend, "--extend")
    outputs = np.full((len(table) + extra, len(model.outputs)), np.nan)
    is_scored, starts = np.zeros(len(table), bool), [0]
    for rows in pieces:
        if rows[-1] == len(table) - 1:
            rows = np.concatenate([rows, len(table) + np.arange(extra)])
        given = rows[rows < len(table)]
        record = inputs[given], None if measured is None else measured[given]
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):  # see below
            values, start = _run(model, *record, len(rows), request, is_broken)
        outputs[rows] = values.reshape(len(rows), -1)
        is_scored[given[start:]] = True
        starts.append(start)

    stem = "simulation" if request.ahead is None else f"prediction_{request.ahead}_step"
    names = [f"{stem}_{name}" for name in model.outputs] if len(model.outputs) > 1 else [stem]
    added, notes = pd.DataFrame(outputs, columns=names), []
    if request.ahead is None:
        first = counted(max(starts), "measured sample")
        notes.append(f"Ran free from {f'the first {first}' if max(starts) else 'rest'}.")
    if is_broken:
        notes.append(
            f"The table has gaps, so the run starts afresh after each: it has "
            f"{counted(len(pieces), 'part')}, and leaves "
            f"{counted(int(np.isnan(outputs[:, 0]).sum()), 'row')} empty."
        )
    if model.inputs:
        added["outside_domain"] = model.outside_domain(inputs)
        if notice := range_notice(inputs, model.signals.u):
            notes.append(f"{notice} The column outside_domain flags each such sample.")
    if measured is not None:
        kind = "Free-run" if request.ahead is None else f"{request.ahead}-step"
        errors = pd.DataFrame((outputs[: len(table)] - measured)[is_scored])
        rmse = zip(y_names, (errors**2).mean() ** 0.5, strict=True)
        notes += [f"{kind} RMSE of {name}: {written(e)}" for name, e in rmse if pd.notna(e)]
    return added, notes


def _pieces(
    model: DynamicModel,
    table: pd.DataFrame,
    request: SimulationRequest,
    u: np.ndarray,
    y: np.ndarray | None,
    signal_names: list,
) -> tuple[list[np.ndarray], bool]:
    """Return the positions of each unbroken stretch, and whether any recording has a gap."""
    is_known = is_complete(u)
    if y is not None and (request.ahead is not None or not model.inputs):
        has_y = is_complete(y)
        is_to_forecast = ~np.maximum.accumulate(has_y[::-1])[::-1] & (request.ahead is None)
        is_known &= has_y | is_to_forecast
    time, own = request.time, model.signals.clock
    if time is None and own and own.name in column_names(table):
        time = own.name

    pieces, is_broken = [], False
    for rows, part in split_table(table, time, request.record, signal_names):
        clock, jumps = read_clock(part)
        model.signals.check_rate(clock)
        found = [rows[at] for at in stretches(is_known[rows], jumps)]
        if [len(each) for each in found] != [len(rows)]:
            is_broken = True
            found = [each for each in found if len(each) >= model.memory + (request.ahead or 1)]
        pieces += found
    if not pieces:
        raise ValueError(
            "No stretch between the table's gaps is longer than the model's lags, which reach "
            f"{counted(model.memory, 'sample')} back. Fill the gaps."
        )
    return pieces, is_broken


def _run(
    model: DynamicModel,
    u: np.ndarray,
    y: np.ndarray | None,
    steps: int,
    request: SimulationRequest,
    is_broken: bool,
) -> tuple[np.ndarray, int]:
    """Return one stretch's outputs, and how many at its start are only copies."""
    if y is None:
        return model.simulate(u), 0
    if request.ahead is not None:
        return model.predict_ahead(u, y, request.ahead), 0
    known = int(is_complete(y).cumprod().sum())  # they may be blank after a start
    if request.start is None:
        start = known if request.extend else min(usual_start(model, len(y)), known)
    else:
        wanted = min(request.start, known) if is_broken else request.start
        start = whole_number(wanted, "--start", 0, known)
    if is_broken and model.inputs and known < model.memory:
        start = 0  # too few measurements follow the gap to set the state
    if not model.inputs:
        return model.simulate(None, y[:start], steps=steps), start
    return model.simulate(u, y[:start]), start


def _columns(
    table: pd.DataFrame, given: Sequence[str] | None, own: Sequence[str], flag: str
) -> list:
    if given is not None and len(given) != len(own):
        raise ValueError(f"{flag} must name {counted(len(own), 'column')}, for {listed(own)}.")
    try:
        return select_columns(table, own if given is None else given, "The model's signals")
    except ValueError as error:
        raise ValueError(f"{error} Name the columns to use with {flag}.") from None
