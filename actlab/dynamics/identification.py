"""`identify`: from recorded inputs and outputs to a model that simulates well."""

import os
from typing import Any

import numpy as np

from actlab.checks import is_auto, seed_list, whole_number
from actlab.dynamics import grid
from actlab.dynamics.analysis import hidden_ranges
from actlab.dynamics.findings import gather, verdict_on
from actlab.dynamics.fitter import Fitter
from actlab.dynamics.model import DynamicModel
from actlab.dynamics.records import CheckedRecords, read_records
from actlab.dynamics.search import RoundResults, held_out_errors, search_arx, search_networks
from actlab.dynamics.signals import Signals, output_limits
from actlab.dynamics.timeline import CUTS, JUDGED, Timeline
from actlab.dynamics.trust import ErrorBand, choose_observer
from actlab.engine import DeviceLike
from actlab.engine.opening import open_engine
from actlab.engine.progress import progress_bar
from actlab.notices import Notice
from actlab.phrases import counted
from actlab.training import Trainer, choice

FEWEST_SAMPLES = 30
LONGEST_REACH = 48

_FEWEST_IN_A_STRETCH = 3  # measurements of each output
_HORIZON, _HORIZON_WITHOUT_INPUT = 256, 10
_WIENER_WARM_UP = 16  # samples, since a state behind a curve is only found by degrees
_MOST_STEPS = {"lm": 100, "lbfgs": 30}
_COMMITTEE, _LARGE_COMMITTEE = 8, 40
_SHORT = 2000  # measurements, below which NARX gets a large committee if one output keeps it cheap
_ARX_INSTEAD = Notice(
    "arx_instead",
    "This is the ARX model, because no network simulated the held-out time as well. To get the "
    "network all the same, turn fallback off.",
)


def identify(
    u: Any,
    y: Any,
    kind: str = "narx",
    *,
    lags: Any = None,
    input_lags: Any = None,
    delay: Any = None,
    hidden: Any = None,
    activation: Any = None,
    steepness: Any = None,
    network: str = "mlp",
    shrinkage: Any = None,
    weight_decay: Any = "auto",
    seeds: Any = None,
    seed: int = 0,
    committee: int | None = None,
    horizon: int | None = None,
    saturation: bool = True,
    fallback: bool = True,
    gaps: str = "refuse",
    lab_delay: Any = 0,
    sample_time: float | None = None,
    trainer: Any = "auto",
    max_steps: int | None = None,
    dtype: Any = "float64",
    device: DeviceLike = None,
    chunk_size: int | None = None,
    executor: Any = None,
    store: str | os.PathLike | None = None,
    progress: bool | None = None,
) -> DynamicModel:
    """Fit dynamic models, choose by their free runs on later samples, and compare with ARX.

    From `lags` to `weight_decay`, `network` aside, a list is a grid and None means the default.

    Args:
        u: The inputs, a row per sample, or None for a time series.
        y: The outputs, with NaN where one was not measured. Give both as lists of arrays or tables
            for several recordings.
        kind: "narx", "hammerstein", "wiener", "hammerstein-wiener" or "arx".
        lags: y[t] depends on y[t − 1] … y[t − lags].
        input_lags: And on so many values of u, by default `lags`.
        delay: The newest of which is u[t − delay]. A tuple has one for each input.
        hidden: Units of each network. A tuple is layers.
        network: "mlp", "rbf" or "wavelet".
        shrinkage: The penalty on the weights, as a multiple of the variance of the errors.
        weight_decay: A fixed penalty instead.
        seeds: Starts for every configuration, or a list of seeds. By default each has one, and
            the leading ones three.
        committee: The most members whose simulations are averaged.
        horizon: The length of the free runs in training. The default is 256, or 10 without inputs.
        saturation: If an output stays at its largest or smallest value while the inputs vary,
            NARX takes that for a limit and never passes it.
        fallback: Return the ARX model in place of NARX if it simulates the held-out time better.
        gaps: "split" treats the parts between missing inputs or times as separate recordings.
        lab_delay: An output is logged so many samples after it was sampled. A tuple has one for
            each output.
        sample_time: For time axes and `linearise`. The default is the step of a pandas index.
        trainer: "lm" (which "auto" means), "lbfgs", "adam", an optax transformation or a `Trainer`.
        executor, store: As in `sweep`.

    Example:
        >>> import numpy as np
        >>> u = np.random.default_rng(0).normal(size=200)
        >>> y = np.convolve(u, [0, *0.5 ** np.arange(60)])[:200]  # y[t] = 0.5·y[t − 1] + u[t − 1]
        >>> model = identify(u, y, kind="arx")
        >>> model.simulate([1, 0, 0, 0], y0=[0]).round(6).tolist()
        [0.0, 1.0, 0.5, 0.25]
    """
    kind = grid.choice(kind, "kind", grid.KINDS)
    network = grid.choice(network, "network", list(grid.NETWORKS))
    data = read_records(u, y, gaps, lab_delay)
    has_inputs = bool(data.inputs.names)
    if not has_inputs and kind not in ("narx", "arx"):
        raise ValueError(f'A {kind} model needs an input u. For a time series, use kind="narx".')
    given = grid.GridArguments(
        lags, input_lags, delay, hidden, activation, steepness, weight_decay, shrinkage
    )
    given = grid.checked_lags(given, len(data.inputs.names))
    size = _size(data, grid.longest_memory(given))
    usual_horizon = _HORIZON if has_inputs else _HORIZON_WITHOUT_INPUT
    horizon = whole_number(usual_horizon if horizon is None else horizon, "horizon")
    is_varied = kind == "narx" and size.measurements < _SHORT and size.outputs == 1
    if committee is None:
        committee = _LARGE_COMMITTEE if is_varied else _COMMITTEE
    committee = whole_number(committee, "committee", most=100)
    starts = seed_list(3 if seeds is None else seeds, seed)
    minimiser = _trainer(trainer, max_steps)
    engine = open_engine(dtype, device, chunk_size, executor, store)

    signals = Signals.of(data, sample_time)
    records = [signals.standardised(each) for each in data.records]
    timeline = Timeline(records, size.reach, None if has_inputs else horizon)
    _refuse_unmeasured_stretches(timeline, signals)
    dead = timeline.dead_times()
    linear = search_arx(
        timeline, grid.arx_designs(size, dead.candidates, given if kind == "arx" else None)
    )
    found = linear
    if kind != "arx":
        delays = _likeliest_delays(linear, dead.earliest)
        designs = grid.network_designs(kind, network, given, size, delays, timeline.is_sparse)
        warm_up = max(design.lags.memory for design in designs)
        if "wiener" in kind:
            warm_up = max(warm_up, min(_WIENER_WARM_UP, size.reach))
        _refuse_short_records(data, warm_up)
        limits = None
        if kind == "narx" and saturation:
            stretches = (
                timeline.training(round_index, warm_up) for round_index in range(len(CUTS))
            )
            limits = [output_limits(records, spans) for spans in stretches]
        with progress_bar(0, progress) as bar:
            fitter = Fitter(
                timeline, kind, network, designs, minimiser, engine, warm_up, horizon, bar, limits
            )
            is_long = kind == "narx" and size.measurements >= grid.LONG
            found = search_networks(fitter, starts, committee, seeds is None, is_varied, is_long)
    kept = found
    if kind == "narx" and fallback and _is_arx_better(timeline, signals, found, linear):
        kept = linear
    if not kept.final:
        raise ValueError(
            f"Every {kind} model diverged in a free run. The system may be unstable on its own, or "
            "driven by an input that is not in u. Try fewer lags, a larger shrinkage, or the "
            "differences of y."
        )
    notices = [*data.notices, *_sparse_notices(timeline, size)]

    def assembled(kind: str, found: RoundResults, kept: RoundResults) -> DynamicModel:
        members = tuple(fit.member for fit in kept.final)
        observer = choose_observer(members, timeline, is_least_squares=kept is linear)
        own = notices if kept is found else [*notices, _ARX_INSTEAD]
        return DynamicModel(
            "arx" if kept is linear else kind,
            signals,
            members,
            gather(kind, timeline, signals, found, linear, kept, observer, own),
            assembled("arx", linear, linear) if linear.final and kind != "arx" else None,
            hidden_ranges(members, observer, records) if "wiener" in kind else None,
            observer,
            _band(timeline, signals, kept),
        )

    return assembled(kind, found, kept)


def _is_arx_better(
    timeline: Timeline, signals: Signals, found: RoundResults, linear: RoundResults
) -> bool:
    """Go by the verdict, and in a tie by both stretches."""
    if not (found.final and linear.final):
        return bool(linear.final)
    winner = verdict_on("narx", timeline, signals, found, linear).winner
    own, of_arx = (
        np.nanmean(held_out_errors(each.judged, timeline) ** 2) for each in (found, linear)
    )
    return winner == "linear" or (winner == "tie" and bool(of_arx < own))


def _band(timeline: Timeline, signals: Signals, search: RoundResults) -> ErrorBand:
    steps = None
    if timeline.horizon:
        runs = [*timeline.runs(0), *timeline.runs(JUDGED)]
        steps = np.concatenate([np.arange(stop - start) for _, start, stop in runs])
    return ErrorBand.of(signals.y.deviation * held_out_errors(search.tried, timeline), steps)


def _sparse_notices(timeline: Timeline, size: grid.RecordSize) -> list[Notice]:
    if timeline.missing is None:
        return []
    sentence = (
        f"{100 * timeline.missing.share:.3g} % of the outputs were measured. The models were "
        "trained and judged on those, in free runs through all the samples."
    )
    return [Notice("missing_outputs", sentence)] if size.measurements < size.samples else []


def _size(data: CheckedRecords, memory: int) -> grid.RecordSize:
    """Settle how far back a model may reach, and check that enough samples then remain."""
    _refuse_short_records(data, memory)
    lengths = np.array([len(each.y) for each in data.records] or [0])
    reach = max(int(np.clip(np.median(lengths) // 5, 1, LONGEST_REACH)), memory)
    if (samples := int(np.maximum(lengths - reach, 0).sum())) < FEWEST_SAMPLES:
        raise ValueError(
            f"There are {counted(int(lengths.sum()), 'sample')}, and the first {reach} of a record "
            f"only set its lags. Identification needs at least {FEWEST_SAMPLES} more than those. "
            "Record for longer, or use fewer lags."
        )
    counts = sum((~np.isnan(each.y[reach:])).sum(axis=0) for each in data.records)
    if (fewest := int(np.min(counts))) < FEWEST_SAMPLES:
        raise ValueError(
            f"The output {data.outputs.names[np.argmin(counts)]!r} has "
            f"{counted(fewest, 'measurement')} after the first {reach} samples of a record, which "
            f"only set the lags. Identification needs at least {FEWEST_SAMPLES}. Measure more "
            "often, or record for longer."
        )
    return grid.RecordSize(samples, len(data.inputs.names), len(data.outputs.names), reach, fewest)


def _refuse_unmeasured_stretches(timeline: Timeline, signals: Signals) -> None:
    first = [timeline.records[at].y[a:b] for at, a, b in timeline.training(0, timeline.reach)]
    parts = {
        "first 60 %": np.concatenate(first),
        "following 20 %": timeline.measured(0),
        "last 20 %": timeline.measured(JUDGED),
    }
    for part, y in parts.items():
        counts = np.count_nonzero(~np.isnan(y), axis=0)
        if counts.min() < _FEWEST_IN_A_STRETCH:
            raise ValueError(
                f"The output {signals.y.names[counts.argmin()]!r} has "
                f"{counted(int(counts.min()), 'measurement')} in the {part} of the record, and "
                f"needs at least {_FEWEST_IN_A_STRETCH}. Identify it in a model of its own."
            )


def _refuse_short_records(data: CheckedRecords, memory: int) -> None:
    for number, record in enumerate(data.records):
        if len(record.y) <= memory:
            name = f"Record {number}" if len(data.records) > 1 else "The record"
            raise ValueError(
                f"{name} is shorter than its lags: it has {counted(len(record.y), 'sample')}, and "
                f"the lags and delay reach {memory} back, so it needs at least {memory + 1}. "
                "Use fewer lags or a longer record."
            )


def _likeliest_delays(linear: RoundResults, dead_time: tuple[int, ...]) -> dict[int, list]:
    """For each order: the dead time, then the other delays by ARX's error in the first round."""
    first = sorted(
        (fit for fit in linear.fits if fit.round_index == 0), key=lambda fit: fit.errors[0]
    )
    delays: dict[int, list] = {}
    for lags in (fit.design.lags for fit in first):
        known = delays.setdefault(lags.outputs, [dead_time])
        if lags.delay not in known:
            known.append(lags.delay)
    return delays


def _trainer(trainer: Any, max_steps: int | None) -> Trainer:
    trainer = "lm" if is_auto(trainer) else choice.checked(trainer)
    if trainer == "backprop":
        raise ValueError('A free run has no rows to present one by one. Use trainer="sgd".')
    usual = _MOST_STEPS.get(trainer) if isinstance(trainer, str) else None
    steps = usual if max_steps is None else whole_number(max_steps, "max_steps")
    return choice.build(trainer, choice.ProblemSize(1, 1, 1), evidence=False, max_steps=steps)
