"""Turn configurations into runs of the engine, and the results into scored systems."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from actlab import activations
from actlab.activations import Activation
from actlab.activations.sampling import finest_sampler, probing
from actlab.dynamics.arx import ArxFit, noise_gain
from actlab.dynamics.grid import ModelDesign
from actlab.dynamics.program import Parameters, Structure, TrainingData, TrainSystem
from actlab.dynamics.segments import LaggedSystem, Lags, Span, divided, padded, with_picked
from actlab.dynamics.timeline import Timeline
from actlab.engine import Engine, Job, Run
from actlab.networks import MLP, RBF, Menu, Network, WaveletNetwork
from actlab.training import Status, Trainer
from actlab.training.runs import Outcome, RunSettings

ONE_STEP, FREE_RUN = "one-step", "free-run"

# The most samples that each round trains on. A long record is sampled in segments.
_MOST_SAMPLES = (4096, 16_384, 131_072)
_MOST_STRETCHED = 4  # times as many, where few of them were measured
_STEPS = 16  # segments are padded to a multiple of this, so that other delays share a program
# And layers to a multiple of these. A spare unit costs NARX a weight for every lag.
_NARX_UNITS, _CURVE_UNITS = 4, 8
_SAMPLE_ROWS = 256  # regressors, by which units are first placed


class SystemFit(NamedTuple):
    """A model on its way through the rounds.

    Attributes:
        training: The error that it is trained on.
        round_index: The latest round in which it was trained, from 0.
        errors: Its standardised free-run mean squared error in each round so far.
        runs: Those free runs, for as long as it has been stable.
        afresh: Whether it began in the last round, rather than going through the others.
        settles: Whether it comes to rest under a constant input. The first round does not ask.
    """

    design: ModelDesign
    seed: int = 0
    training: str = ONE_STEP
    round_index: int = 0
    params: Parameters | None = None
    member: Any = None
    status: str = Status.converged.name
    steps: int = 0
    errors: tuple[float, ...] = ()
    runs: tuple[np.ndarray, ...] = ()
    afresh: bool = False
    settles: bool = True

    @property
    def is_stable(self) -> bool:
        return self.status not in ("unstable", "unsettled", Status.diverged.name)


def fit_arx(timeline: Timeline, fit: SystemFit, round_index: int) -> SystemFit:
    """Fit a linear model to a round's samples by least squares, and score it."""
    lags = fit.design.lags
    system = timeline.regression(round_index, lags, lags.memory).solve().system
    solved = fit._replace(round_index=round_index, member=LaggedSystem(system, lags))
    return scored(timeline, solved._replace(status=Status.converged.name))


def scored(timeline: Timeline, fit: SystemFit) -> SystemFit:
    """Add a fit's free run and its error, or mark it as unstable."""
    if fit.is_stable:
        run = timeline.simulated(fit.member, fit.round_index)
        is_linear = fit.design.units is None
        if timeline.is_bounded(run) and (is_linear or timeline.survives_stress(fit.member)):
            error = float(np.nanmean((run - timeline.measured(fit.round_index)) ** 2))
            settles = is_linear or fit.round_index == 0 or timeline.settles(fit.member)
            return fit._replace(errors=(*fit.errors, error), runs=(*fit.runs, run), settles=settles)
    return fit._replace(status="unstable", errors=(*fit.errors, np.inf))


@dataclass(frozen=True)
class Fitter:
    """Trains the networks of one grid.

    Attributes:
        warm_up: How many measured samples lead into each training segment.
        horizon: How many samples each training segment then runs free.
        limits: Of the outputs, as the samples of each round show them.
    """

    timeline: Timeline
    kind: str
    network: str
    designs: Sequence[ModelDesign]
    trainer: Trainer
    engine: Engine
    warm_up: int
    horizon: int
    bar: tqdm
    limits: Sequence[np.ndarray] | None
    _starts: dict[Lags, tuple[ArxFit, np.ndarray]] = field(default_factory=dict)

    def train(
        self, fits: Sequence[SystemFit], round_index: int, slack: float = 1.0
    ) -> list[SystemFit]:
        """Carry each fit on from where it stands, with a round's samples, and score it.

        Args:
            slack: A factor on the trainer's tolerance.
        """
        jobs: dict[tuple, Job] = {}
        runs = []
        for fit in fits:
            key = fit.design.lags, self._structure(fit.design), fit.design.activation, fit.training
            if key not in jobs:
                jobs[key] = self._job(fit, round_index)
            runs.append(Run(jobs[key], self._cast(self._run_settings(fit, slack))))
        trained = list(fits)

        def receive(position: int, outcome: Outcome) -> None:
            trained[position] = self._finished(fits[position], outcome, round_index)
            self.bar.update()

        self.bar.total += len(runs)
        self.engine.stream(runs, receive)
        return trained

    def _finished(self, fit: SystemFit, outcome: Outcome, round_index: int) -> SystemFit:
        params = jax.tree.map(np.float64, outcome.params)
        structure = self._structure(fit.design)
        settings = self._run_settings(fit).settings(self._choice(fit.design))
        start, _ = self._start(fit.design.lags, round_index)
        system = structure.system(params, start, lambda p: structure.network.to_stages(p, settings))
        system = jax.tree.map(lambda leaf: np.array(leaf, float), system)
        fit = fit._replace(
            round_index=round_index,
            params=params,
            member=LaggedSystem(system, fit.design.lags),
            status=Status(int(outcome.status)).name,
            steps=int(outcome.steps),
            errors=fit.errors[:round_index],
            runs=fit.runs[:round_index],
        )
        return scored(self.timeline, fit)

    def _job(self, fit: SystemFit, round_index: int) -> Job:
        spans, length, count = self._segments(round_index)
        lags, structure = fit.design.lags, self._structure(fit.design)
        segments = self.timeline.segments(round_index, spans, lags, self.warm_up, length)
        segments = padded(segments, -(-len(segments.y) // _STEPS) * _STEPS, _bucketed(count))
        most = 2 ** (int(segments.counts.any(axis=2).sum(axis=0).max()) - 1).bit_length()
        if self.timeline.is_sparse and 2 * most <= length:
            segments = with_picked(segments, most)
        segments = segments.one_step() if fit.training == ONE_STEP else segments
        data = TrainingData(segments, *self._start(lags, round_index), self._choice(fit.design))
        size = sum(leaf.size for leaf in jax.tree.leaves(structure.from_arx(data.start.system)))
        footprint = 8 * size * (4 * min(segments.y.size, max(8192, 32 * size)) + 4 * size)
        self.engine.check_fits(footprint, "Use fewer lags, hidden units or channels.")
        return Job(TrainSystem(structure, self.trainer), self._cast(data), footprint)

    def _segments(self, round_index: int) -> tuple[list[Span], int, int]:
        """Return a round's segments in a shuffled order, and the shape that they are padded to."""
        spans, everything = (
            divided(self.timeline.training(each, self.warm_up), self.horizon)
            for each in (round_index, -1)
        )
        length = min(self.horizon, max(len(each.y) for each in self.timeline.records))
        # Short records give every round the same shape, and so one program.
        missing = self.timeline.missing
        stretched = min(round(1 / missing.share), _MOST_STRETCHED) if missing else 1
        count = min(len(everything), -(-_MOST_SAMPLES[round_index] * stretched // length))
        order = np.random.default_rng(0).permutation(len(spans))
        return [spans[at] for at in order[:count]], length, count

    def _start(self, lags: Lags, round_index: int = 0) -> tuple[ArxFit, np.ndarray]:
        """Return the first round's ARX model with this round's limits, and some regressors."""
        if lags not in self._starts:
            table = self.timeline.regression(0, lags, self.warm_up)
            arx = table.solve()
            x = table.x[np.linspace(0, len(table.x) - 1, _SAMPLE_ROWS).astype(int)]
            if (missing := self.timeline.missing) and missing.is_sparse:
                # The regression has seen only estimates, so its own errors say nothing.
                arx = arx._replace(rmse=missing.scatter / noise_gain(arx.system))
                if self.kind == "narx":
                    arx, x = arx._replace(mixing=missing.mixing(lags)), x @ missing.mixing(lags)
            self._starts[lags] = arx, x
        start, sample = self._starts[lags]
        limited = replace(start.system, limits=self.limits and self.limits[round_index])
        return start._replace(system=limited), sample

    def _run_settings(self, fit: SystemFit, slack: float = 1.0) -> RunSettings:
        design, units = fit.design, fit.design.units
        assert units is not None, "ARX is not trained"
        arx, _ = self._start(design.lags)
        return RunSettings(
            seed=np.array(fit.seed, np.uint32),
            weight_decay=np.array(units.weight_decay, float),
            steepness=np.array(units.steepness),
            widths=np.array(design.hidden, np.int32),
            start=fit.params or self._structure(design).from_arx(arx.system),
            parameters={
                "shrinkage": np.array(design.shrinkage * self._slope(design)),
                "slack": np.array(slack),
            },
        )

    def _slope(self, design: ModelDesign) -> float:
        """Return the factor on the penalty that makes up for shallow units.

        A sigmoid is a tanh of half the width and half the height, so to do the same it needs
        weights twice as large on both sides. Its penalty is a quarter, as its steepest slope is.
        """
        return min(map(_steepest, design.activation)) if self.network == "mlp" else 1.0

    def _structure(self, design: ModelDesign) -> Structure:
        inputs, outputs = (each.shape[1] for each in self.timeline.records[0])
        if self.kind == "narx":
            width = design.lags.outputs * outputs + design.lags.inputs * inputs
            return Structure(self._network(design, width, outputs))
        network = self._network(design, 1, 1)
        before = inputs if "hammerstein" in self.kind else 0
        return Structure(network, before, after=outputs if "wiener" in self.kind else 0)

    def _network(self, design: ModelDesign, inputs: int, outputs: int) -> Network:
        """Pad the layers, so that similar widths share a program."""
        multiple = _NARX_UNITS if self.kind == "narx" else _CURVE_UNITS
        units = [-(-each // multiple) * multiple for each in design.hidden]
        menus = (self._menu,) * len(units)
        if self.network == "rbf":
            return RBF(inputs, units[0], outputs, self._menu)
        family = WaveletNetwork if self.network == "wavelet" else MLP
        return family((inputs, *units, outputs), (*menus, Menu((activations.linear,))))

    @property
    def _menu(self) -> Menu:
        used = (each for design in self.designs for each in design.activation)
        return Menu(tuple(dict.fromkeys(used)))

    def _choice(self, design: ModelDesign) -> np.ndarray:
        return np.array([self._menu.options.index(each) for each in design.activation], np.int32)

    def _cast(self, tree: Any) -> Any:
        dtype = np.float64 if self.engine.float64 else np.float32
        return jax.tree.map(lambda x: np.asarray(x, dtype if x.dtype.kind == "f" else None), tree)


def _bucketed(count: int) -> int:
    """Round up by at most an eighth, so that records of similar lengths share a program."""
    unit = 2 ** max(count.bit_length() - 4, 0)
    return -(-count // unit) * unit


@lru_cache(maxsize=64)
def _steepest(activation: Activation) -> float:
    """Return an activation's steepest slope to two decimals, or 1 if it is steeper."""
    x = np.linspace(*activation.active, 1001)
    with probing():
        slopes = np.diff(finest_sampler(activation.function)(x)) / np.diff(x)
    return float(np.clip(np.abs(slopes).max().round(2), 0.01, 1))
