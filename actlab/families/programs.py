"""The pure functions that the engine runs. Each is written for a single network."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from actlab.engine.rounds import LoopProgram
from actlab.networks import MLP, Network, Params, Settings
from actlab.training import Loss, Rows, Solution, Status, TableObjective, Trainer
from actlab.training.cell_losses import CellLoss, Units
from actlab.training.kernels import KernelObjective, in_one_kernel
from actlab.training.loop import Loop
from actlab.training.runs import History, Outcome, RunSettings
from actlab.training.stalls import learned_nothing

_HISTORY_POINTS = (11, 201)  # the fewest and the most steps at which a run is looked at
_HISTORY_OUTPUTS = 2**22  # of one run, which on a long table limits those steps

_Kind = TypeVar("_Kind", bound="Train")


class FoldRows(NamedTuple):
    """What the runs on one fold share. A batched `choice` would run every activation.

    Attributes:
        trend: The `plainest_trend` of `train`, for a `Train` program.
        transposed: Its inputs row by row, for a program that runs `in_kernels`.
    """

    train: Rows
    validation: Rows | None
    test: Any
    choice: Any
    units: Units | None = None
    trend: Any = None
    transposed: Any = None

    def through(self, change: Callable[[Any], Any]) -> "FoldRows":
        """Pass the inputs of every row through a function of `(inputs, rows)`."""
        train, validation, test, *_ = self
        return self._replace(
            train=train._replace(x=change(train.x)),
            validation=None if validation is None else validation._replace(x=change(validation.x)),
            test=None if test is None else change(test),
            trend=0.0,  # unknown for the new inputs
        )


def first_rows(rows: Rows, count: int) -> Rows:
    """Return a sample of a long table, whose rows come shuffled."""
    return jax.tree.map(lambda values: values[..., :count], rows)


@dataclass(frozen=True)
class Train(LoopProgram):
    """Initialise a network and train it. A trainer whose tolerance is 0 takes all its steps.

    Attributes:
        keep_path: Return the run's `History` and, if it has no test rows, its path.
        keeps_params: Return the parameters even with test rows, so that one compiled program
            serves the folds and the final model.
        block: As in `TableObjective`.
        in_kernels: Train on a `KernelObjective`.
    """

    network: Network
    trainer: Trainer
    loss: Loss | CellLoss
    keep_path: bool = False
    keeps_params: bool = False
    block: int | None = None
    in_kernels: bool = False

    def as_a(self, kind: type[_Kind], **changes: Any) -> _Kind:
        """Return another kind of training with the same options."""
        return kind(**{each.name: getattr(self, each.name) for each in fields(Train)} | changes)

    def loop(self, fold: FoldRows, run: RunSettings) -> tuple[Loop, Callable[[Solution], Outcome]]:
        def draw() -> Params:
            x = fold.train.x
            used = jnp.where(x.any(axis=1), jnp.arange(len(x)) + 1, 1).max()  # the rest is padding
            return self.network.init(run.key, run.settings(fold.choice)._replace(inputs=used), x.T)

        # One kernel also compiles sooner than its twenty parts.
        return self._loop_from(in_one_kernel(draw) if self.in_kernels else draw(), fold, run)

    def from_start(self, params: Params, fold: FoldRows, run: RunSettings) -> Outcome:
        """Train from these parameters instead."""
        loop, conclude = self._loop_from(params, fold, run)
        return conclude(loop.solve())

    def _loop_from(
        self, params: Params, fold: FoldRows, run: RunSettings
    ) -> tuple[Loop, Callable[[Solution], Outcome]]:
        start, unravel = ravel_pytree(params)
        loss, trainer = self.loss, self.trainer
        if isinstance(loss, CellLoss):
            assert fold.units is not None
            loss = loss.on(fold.train, fold.units, run.parameters)
        settings = run.settings(fold.choice)
        parts = settings, unravel, loss, fold.train, self.block
        if self.in_kernels:
            table = KernelObjective(cast(MLP, self.network), *parts, transposed=fold.transposed)
        else:
            table = TableObjective(self.network, *parts)
        loop = Loop(
            trainer,
            run.problem(table, start, self.network.priors()),
            validation=None if fold.validation is None else table.on(fold.validation).loss,
            steps=trainer.max_steps if getattr(trainer, "tolerance", None) == 0 else None,
            keep_path=self.keep_path,
        )
        return loop, lambda solution: self._outcome(solution, table, fold)

    def _outcome(self, solution: Solution, table: TableObjective, fold: FoldRows) -> Outcome:
        test, status = fold.test, solution.status
        is_idle = (status == Status.converged) & learned_nothing(table, solution.value, fold.trend)
        status = jnp.where(is_idle, Status.stalled.value, status)
        outcome = Outcome(status, solution.steps, solution.effective_parameters)
        if test is not None:
            outcome = outcome._replace(outputs=table.outputs(solution.theta, test))
        if test is None or self.keeps_params:
            outcome = outcome._replace(
                params=table.unravel(solution.theta),
                penalties=solution.penalties,
                precisions=solution.precisions,
            )
        if solution.path is None:
            return outcome
        path = jax.vmap(table.unravel)(solution.path) if test is None else None
        return outcome._replace(path=path, history=_history(solution, table, test))


def _history(solution: Solution, table: TableObjective, test: Array | None) -> History:
    """Look back along the path, so that the training itself is as without a history."""
    path, last = jnp.asarray(solution.path), solution.steps
    outputs = 1 if test is None else test.shape[1] * len(table.rows.y)
    fewest, most = _HISTORY_POINTS
    points = min(max(_HISTORY_OUTPUTS // outputs, fewest), most, len(path))
    steps = jnp.arange(points, dtype=last.dtype)
    steps = jnp.where(last < points, jnp.minimum(steps, last), steps * last // (points - 1))

    def at(step: Array) -> tuple[Array, Array | None]:
        theta = path[step]
        # A loss of classes is twice the log loss, for each row and not for each output.
        count = table.observations if table.infers_noise else 2 * table.rows.weight.sum()
        return table.loss(theta) / count, None if test is None else table.outputs(theta, test)

    return History(steps, *lax.map(at, steps))


@dataclass(frozen=True)
class Linearise:
    """Return a trained network's outputs on some rows, their Jacobian, and the loss's r and R."""

    network: Network
    loss: Loss

    def __call__(self, rows: Rows, trained: tuple[Any, Settings]) -> tuple[Any, ...]:
        params, settings = trained
        theta, unravel = ravel_pytree(params)
        objective = TableObjective(self.network, settings, unravel, self.loss, rows)
        outputs = objective.outputs(theta, rows.x)
        return outputs, objective.jacobian(theta, rows.x), *self.loss.least_squares(outputs, rows.y)
