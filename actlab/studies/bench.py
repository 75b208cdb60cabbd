"""Turn configurations and folds into runs for the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from actlab.data import Dataset, Fold, Preprocessing, fit_all
from actlab.engine import Engine, Job, Run
from actlab.networks import Menu
from actlab.stages import Chain
from actlab.studies.families.contract import Fitter
from actlab.studies.families.multilayer import NARROW_TABLE
from actlab.studies.grid import Configuration
from actlab.studies.method import Method
from actlab.studies.partitions import (
    Partition,
    make_partitions,
    network_outputs,
    split_for_validation,
)
from actlab.studies.programs import Own, Shared, Train
from actlab.training import LBFGS, LogisticLoss, Loss, SoftmaxLoss, SquaredError, padded_length
from actlab.training.choice import Size

LEARNING_RATE = 0.01
_LARGEST_ROTATION = 1500  # beyond this, finding the axes costs more than it saves
_FEW_ROWS_PER_INPUT = 40


@dataclass(frozen=True)
class Study:
    """What stays the same through a call of `fit` or `sweep`."""

    data: Dataset
    method: Method
    menu: Menu
    engine: Engine

    @property
    def loss(self) -> Loss:
        if self.data.target.task == "regression":
            return SquaredError()
        return LogisticLoss() if network_outputs(self.data) == 1 else SoftmaxLoss()

    def weights(self, cell: Configuration) -> int:
        """Count the weights and biases of a configuration's network."""
        inputs, outputs = cell.preprocessing.width(self.data.schema), network_outputs(self.data)
        return self.method.network_for(cell, self.menu, inputs, outputs).size


class Setup(NamedTuple):
    """How one configuration is trained."""

    program: Fitter
    size: Size
    penalty: float
    stops_early: bool
    refits: bool
    rotated_width: int | None
    footprint: int


class Bench:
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
    ) -> "Bench":
        """Return a bench with one fold that holds nothing out."""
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
        key = cell.preprocessing, setup.stops_early, setup.rotated_width
        if key not in self._partitions:
            inner = [
                split_for_validation(study.data, fold)
                if setup.stops_early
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
        setup, rows = self.setups[cell], self.partitions(cell)[fold]
        key = setup.program, rows, cell.activation
        if key not in self._jobs:
            choice = np.array([self.study.menu.options.index(f) for f in cell.activation], np.int32)
            shared = Shared(rows.train, rows.validation, rows.test, choice)
            self._jobs[key] = Job(setup.program, shared, setup.footprint)
        reals = np.array(
            [setup.penalty, cell.learning_rate or LEARNING_RATE, *cell.steepness], self._dtype
        )
        job = self._jobs[key]
        return [
            Run(job, Own(np.array([seed % 2**32, *cell.hidden], np.uint32), reals))
            for seed in seeds
        ]

    def _set_up(self, cell: Configuration, keep_path: bool) -> Setup:
        study, method, rows = self.study, self.study.method, self._rows
        inputs, outputs = cell.preprocessing.width(study.data.schema), network_outputs(study.data)
        rotates = method.family.rotates and rows < min(inputs, _LARGEST_ROTATION)
        inputs = rows if rotates else inputs
        network = method.network_for(cell, study.menu, inputs, outputs, rows)
        size = Size(network.size, rows, outputs)
        program, penalty, numbers, stops_early, refits = method.family.training(
            method, cell, network, size, study.loss, keep_path
        )
        if not rotates and (quicker := _on_principal_axes(program, method, rows, inputs)):
            program, rotates = quicker, True
        if cell.weight_decay != "auto":  # the rows' weights were divided by the same
            penalty /= study.data.weight_unit * study.data.dependence.copies
        footprint = (numbers + 2 * rows * (inputs + outputs)) * self._dtype.itemsize
        study.engine.check_fits(
            footprint + len(self.folds) * len(study.data.x) * inputs * self._dtype.itemsize,
            f'With {cell}, use fewer units, rows or folds, or trainer="adam".',
        )
        return Setup(
            program, size, penalty, stops_early, refits, inputs if rotates else None, footprint
        )


def _on_principal_axes(program: Fitter, method: Method, rows: int, inputs: int) -> Fitter | None:
    """Return the program for uncorrelated inputs, where it is quicker and has the same minima.

    With many inputs and few rows, L-BFGS would spend much of its time on finding those axes.
    """
    is_squat = NARROW_TABLE < inputs <= _LARGEST_ROTATION and rows <= _FEW_ROWS_PER_INPUT * inputs
    is_plain = method.is_mlp and method.initialisation == "auto" and not method.linear_path
    if is_squat and is_plain and type(program) is Train and isinstance(program.trainer, LBFGS):
        return replace(program, trainer=replace(program.trainer, uncorrelated=True))
    return None
