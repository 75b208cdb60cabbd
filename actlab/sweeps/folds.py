"""Turn configurations and folds into runs for the engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from actlab.activations.keywords import is_number
from actlab.activations.parametric import traced_keywords, without_numbers
from actlab.data import Fold, Preprocessing, fit_all, holdout
from actlab.engine import Job, Run
from actlab.engine.host import on_cores
from actlab.evaluation.trials import Trial
from actlab.families.grid import Configuration
from actlab.families.options import AXES
from actlab.families.programs import FoldRows, Train
from actlab.networks import Menu, Perceptron
from actlab.stages import Chain
from actlab.sweeps.partitions import Layout, Partition, make_partition
from actlab.sweeps.setups import set_up
from actlab.sweeps.study import Study
from actlab.training import padded_length
from actlab.training.runs import Outcome, RunSettings

LEARNING_RATE = 0.01
VALIDATION_SHARE = 0.15

_TEST_SHARE = 4  # test rows are padded to multiples of the training rows over this
_SCORED_AT_ONCE = 2**16  # outputs; scoring small fits one by one takes longer than training them


class PreparedFolds:
    """Some folds, prepared for a grid. Whatever several runs need is worked out once."""

    def __init__(
        self,
        study: Study,
        grid: Sequence[Configuration],
        folds: Sequence[Fold],
        keep_path: bool = False,
        baselines: Sequence[Preprocessing] | None = None,
    ) -> None:
        self.study, self.folds = study, folds
        options = [cell.preprocessing for cell in grid] if baselines is None else baselines
        self._baselines = list(dict.fromkeys(each.without_compression() for each in options))
        self._cells = len(study.data.x) * Preprocessing().width(study.data.schema)
        self._dtype = np.dtype(study.method.dtype)
        self.setups = {cell: set_up(study, cell, folds, keep_path) for cell in grid}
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
        """Each preprocessing of the networks and of the baselines, fitted to each fold."""
        data = self.study.data
        options = list(
            dict.fromkeys([cell.preprocessing for cell in self.setups] + self._baselines)
        )
        fitted = on_cores(
            lambda fold: fit_all(options, data.x[fold.train], data.y[fold.train], data.schema),
            self.folds,
            self._cells,
        )
        return dict(zip(options, map(list, zip(*fitted, strict=True)), strict=True))

    @property
    def baseline_chains(self) -> dict[Preprocessing, list[Chain]]:
        """Those of the baselines. By default they are the networks', without any compression."""
        return {option: self.chains[option] for option in self._baselines}

    def partitions(self, cell: Configuration) -> list[Partition]:
        """Return each fold's rows as this configuration sees them."""
        data, setup = self.study.data, self.setups[cell]
        stops_early = setup.training.stops_early
        always_tests = getattr(setup.training.program, "keeps_params", False)
        family, method = self.study.of(cell).family, self.study.of(cell).method
        rows, output = setup.rows, method.output_activation
        is_tamed = family.is_tamed(cell, method) and not cell.preprocessing.ramps
        shapes = stops_early, always_tests, rows, setup.inputs, setup.rotates, is_tamed
        key = cell.preprocessing, output, cell.log_target, shapes
        if key not in self._partitions:
            inner = [
                holdout(data, fold.train, VALIDATION_SHARE, seed=0)
                if stops_early
                else Fold(fold.train, fold.train[:0])
                for fold in self.folds
            ]
            step, tested = rows // _TEST_SHARE, max(len(fold.test) for fold in self.folds)
            layout = Layout(
                padded_length(max(len(k.train) for k in inner)) if stops_early else rows,
                padded_length(max(len(k.test) for k in inner)) if stops_early else 0,
                step * max(-(-tested // step), always_tests),
                setup.inputs,
                setup.rotates,
                is_tamed,
            )
            loss = self.study.loss_for(cell)
            codings = (loss.code(data, fold.train, output) for fold in self.folds)
            parts = self.folds, inner, self.chains[cell.preprocessing], codings
            self._partitions[key] = on_cores(
                lambda each: make_partition(data, *each, layout=layout, dtype=self._dtype),
                list(zip(*parts, strict=True)),
                self._cells,
            )
        return self._partitions[key]

    def runs(self, cell: Configuration, fold: int, seeds: Sequence[int]) -> list[Run]:
        """Return the runs that train a configuration on one fold."""
        training, dtype = self.setups[cell].training, self._dtype
        family = self.study.of(cell).family
        # A network that takes no widths may have any depth, for which one steepness serves.
        is_one = not family.shares_programs and len(set(cell.steepness)) == 1
        shapes = {axis.name for axis in (*AXES, *family.further_axes) if axis.is_shape}
        numbers = {k: v for k, v in cell.further if k not in shapes and is_number(v)}
        keywords = {k: v for each in cell.activation for k, v in traced_keywords(each).items()}
        is_traced = keywords and family.shares_programs
        settings = RunSettings(
            seed=None,
            weight_decay=np.array(training.penalty, dtype),
            learning_rate=np.array(cell.learning_rate or LEARNING_RATE, dtype),
            steepness=np.array(cell.steepness[0] if is_one else cell.steepness or 1, dtype),
            widths=np.array(cell.hidden, np.int32) if family.shares_programs else None,
            parameters={name: np.array(v, dtype) for name, v in (keywords | numbers).items()},
            active=np.array([f.active for f in cell.activation], dtype) if is_traced else None,
        )
        job = self._job(cell, fold, tuple(settings.parameters))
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

            def scores_of(outputs: Any) -> np.ndarray:
                tested = np.asarray(outputs, np.float64)[..., : len(self.folds[fold].test)]
                return partition.after(tested.mT)

            with np.errstate(invalid="ignore", over="ignore"):
                trial.record(fold, unscored, scores_of([e.outputs for e in unscored.values()]))
                for seed, each in unscored.items():
                    if (history := each.history) is not None:
                        kept = history.without_repeats()
                        trial.record_history(seed, fold, kept, scores_of(kept.outputs))
            unscored.clear()

        self.study.engine.stream(runs, receive)

    def _job(self, cell: Configuration, fold: int, numbers: tuple[str, ...]) -> Job:
        setup, rows = self.setups[cell], self.partitions(cell)[fold]
        chosen = tuple(map(without_numbers, cell.activation))
        key = setup.training.program, rows, chosen, numbers
        if key not in self._jobs:
            choice = None
            if self.study.of(cell).family.shares_programs:
                options = self.study.menu_for(cell).options
                choice = np.array([options.index(f) for f in chosen], np.int32)
            program = setup.training.program
            shared = FoldRows(rows.train, rows.validation, rows.test, choice, rows.units)
            if isinstance(program, Train):  # no other program reads these
                transposed = rows.transposed if program.in_kernels else None
                shared = shared._replace(trend=rows.trend, transposed=transposed)
            job = Job(program, shared, setup.footprint)
            self._jobs[key] = replace(job, stored_as=_without_unused_activations(job))
        return self._jobs[key]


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
