"""Turn configurations and folds into runs for the engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from actlab.data import Fold, Preprocessing, fit_all, holdout
from actlab.engine import Job, Run
from actlab.evaluation.trials import Trial
from actlab.families.contract import Training, TrainingProgram
from actlab.families.grid import Configuration
from actlab.families.mlp import NARROW_TABLE, Multilayer
from actlab.families.options import AXES
from actlab.families.programs import FoldRows, Train
from actlab.networks import Menu, Perceptron
from actlab.stages import Chain
from actlab.sweeps.partitions import Partition, make_partitions
from actlab.sweeps.study import Study
from actlab.training import LBFGS, padded_length
from actlab.training.choice import ProblemSize
from actlab.training.runs import Outcome, RunSettings

LEARNING_RATE = 0.01
VALIDATION_SHARE = 0.15

_LARGEST_ROTATION = 1500  # beyond this, finding the axes costs more than it saves
_FEW_ROWS_PER_INPUT = 40  # with more, L-BFGS finds those axes quickly enough
_SCORED_AT_ONCE = 2**16  # outputs; scoring small fits one by one takes longer than training them


class Setup(NamedTuple):
    """How one configuration is trained."""

    training: Training
    size: ProblemSize
    rotated_width: int | None
    footprint: int


class PreparedFolds:
    """Some folds, prepared for a grid. Whatever several runs need is worked out once."""

    def __init__(
        self,
        study: Study,
        grid: Sequence[Configuration],
        folds: Sequence[Fold],
        keep_path: bool = False,
    ) -> None:
        self.study, self.folds = study, folds
        self._dtype = np.dtype(study.method.dtype)
        self._rows = padded_length(max(len(fold.train) for fold in folds))
        self.setups = {cell: self._set_up(cell, keep_path) for cell in grid}
        self._partitions: dict[tuple, list[Partition]] = {}
        self._jobs: dict[tuple, Job] = {}

    @classmethod
    def on_all_rows(
        cls, study: Study, grid: Sequence[Configuration], keep_path: bool = False
    ) -> "PreparedFolds":
        """Prepare one fold that holds nothing out."""
        return cls(study, grid, [Fold(np.arange(len(study.data.x)), np.arange(0))], keep_path)

    @cached_property
    def chains(self) -> dict[Preprocessing, list[Chain]]:
        """Each preprocessing, with and without its compression, fitted to each fold."""
        data = self.study.data
        options = [cell.preprocessing for cell in self.setups]
        options = list(dict.fromkeys(options + [each.without_compression() for each in options]))
        fitted = [
            fit_all(options, data.x[k.train], data.y[k.train], data.schema) for k in self.folds
        ]
        return dict(zip(options, map(list, zip(*fitted, strict=True)), strict=True))

    def partitions(self, cell: Configuration) -> list[Partition]:
        """Return each fold's rows as this configuration sees them."""
        study, setup = self.study, self.setups[cell]
        key = cell.preprocessing, setup.training.stops_early, setup.rotated_width
        if key not in self._partitions:
            inner = [
                holdout(study.data, fold.train, VALIDATION_SHARE, seed=0)
                if setup.training.stops_early
                else Fold(fold.train, fold.train[:0])
                for fold in self.folds
            ]
            self._partitions[key] = make_partitions(
                study.data,
                self.folds,
                inner,
                self.chains[cell.preprocessing],
                study.method.output_activation,
                self._dtype,
                setup.rotated_width,
            )
        return self._partitions[key]

    def runs(self, cell: Configuration, fold: int, seeds: Sequence[int]) -> list[Run]:
        """Return the runs that train a configuration on one fold."""
        training, family, dtype = self.setups[cell].training, self.study.family, self._dtype
        # A network that takes no widths may have any depth, for which one steepness serves.
        is_one = not family.shares_programs and len(set(cell.steepness)) == 1
        numbers = {axis.name for axis in (*AXES, *family.axes) if not axis.is_shape}
        settings = RunSettings(
            seed=None,
            weight_decay=np.array(training.penalty, dtype),
            learning_rate=np.array(cell.learning_rate or LEARNING_RATE, dtype),
            steepness=np.array(cell.steepness[0] if is_one else cell.steepness or 1, dtype),
            widths=np.array(cell.hidden, np.int32) if family.shares_programs else None,
            parameters={name: np.array(v, dtype) for name, v in cell.further if name in numbers},
        )
        job = self._job(cell, fold)
        return [Run(job, settings._replace(seed=np.array(s % 2**32, np.uint32))) for s in seeds]

    def cross_validate(
        self,
        trials: Sequence[Trial[Configuration]],
        seeds: Sequence[int],
        folds: Sequence[int] | None = None,
        on_fit: Callable[[], Any] = lambda: None,
    ) -> None:
        """Train each configuration from these seeds on these folds, and record the results."""
        folds = range(len(self.folds)) if folds is None else folds
        places = [(t, fold, self.partitions(t.learner)[fold]) for t in trials for fold in folds]
        runs = [run for trial, fold, _ in places for run in self.runs(trial.learner, fold, seeds)]
        unscored: dict[int, Outcome] = {}  # the engine sends a fold's seeds one after another

        def receive(position: int, outcome: Outcome) -> None:
            place, at = divmod(position, len(seeds))
            unscored[seeds[at]] = outcome
            on_fit()
            if at + 1 < len(seeds) and len(unscored) * outcome.outputs.size < _SCORED_AT_ONCE:
                return
            trial, fold, partition = places[place]
            outputs = np.array([each.outputs for each in unscored.values()], np.float64)
            with np.errstate(invalid="ignore", over="ignore"):
                scores = partition.after(outputs[..., : len(self.folds[fold].test)].mT)
                trial.record(fold, unscored, scores)
            unscored.clear()

        self.study.engine.stream(runs, receive)

    def _job(self, cell: Configuration, fold: int) -> Job:
        setup, rows = self.setups[cell], self.partitions(cell)[fold]
        key = setup.training.program, rows, cell.activation
        if key not in self._jobs:
            choice = None
            if self.study.family.shares_programs:
                choice = np.array(
                    [self.study.menu.options.index(f) for f in cell.activation], np.int32
                )
            shared = FoldRows(rows.train, rows.validation, rows.test, choice)
            job = Job(setup.training.program, shared, setup.footprint)
            self._jobs[key] = replace(job, stored_as=_without_unused_activations(job))
        return self._jobs[key]

    def _set_up(self, cell: Configuration, keep_path: bool) -> Setup:
        study, rows, data = self.study, self._rows, self.study.data
        context = replace(study.context(cell), rows=rows, keep_path=keep_path)
        rotates = study.family.rotates and rows < min(context.inputs, _LARGEST_ROTATION)
        context = replace(context, inputs=rows) if rotates else context
        inputs, network = context.inputs, study.family.network(cell, context)
        training = study.family.training(cell, network, context)
        if not rotates and (quicker := _on_principal_axes(training.program, study, rows, inputs)):
            training, rotates = training._replace(program=quicker), True
        if cell.weight_decay != "auto":  # the rows' weights were divided by the same
            unit = data.weight_unit * data.dependence.copies
            training = training._replace(penalty=training.penalty / unit)
        footprint = (training.numbers + 2 * rows * (inputs + data.outputs)) * self._dtype.itemsize
        study.engine.check_fits(
            footprint + len(self.folds) * len(data.x) * inputs * self._dtype.itemsize,
            f'With {cell}, use fewer units, rows or folds, or trainer="adam".',
        )
        return Setup(training, context.size(network.size), inputs if rotates else None, footprint)


def _on_principal_axes(
    program: TrainingProgram, study: Study, rows: int, inputs: int
) -> Train | None:
    """Return the program for uncorrelated inputs, where it is quicker and has the same minima.

    With many inputs and few rows, L-BFGS would spend much of its time on finding those axes.
    """
    method = study.method
    is_squat = NARROW_TABLE < inputs <= _LARGEST_ROTATION and rows <= _FEW_ROWS_PER_INPUT * inputs
    is_plain = (
        isinstance(study.family, Multilayer)
        and method.initialisation == "auto"
        and not method.linear_path
    )
    if is_squat and is_plain and type(program) is Train and isinstance(program.trainer, LBFGS):
        return replace(program, trainer=replace(program.trainer, uncorrelated=True))
    return None


def _without_unused_activations(job: Job) -> Job | None:
    """Keep only the chosen activation on each menu, since the others come from the grid."""
    program, fold = job.program, job.data
    if (
        not isinstance(program, Train)
        or not isinstance(program.network, Perceptron)
        or fold.choice is None
    ):
        return None
    *hidden, output = program.network.menus
    chosen = [Menu((menu.options[at],)) for menu, at in zip(hidden, fold.choice, strict=True)]
    network = replace(program.network, menus=(*chosen, output))
    fold = fold._replace(choice=np.zeros_like(fold.choice))
    return Job(replace(program, network=network), fold, job.footprint)
