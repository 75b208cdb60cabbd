"""The pure functions that the engine runs. Each is written for a single network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from actlab.networks import Network, Params, Settings
from actlab.training import Loss, Rows, Status, TableObjective, Trainer, minimise
from actlab.training.runs import Outcome, RunSettings
from actlab.training.stalls import learned_nothing


class FoldRows(NamedTuple):
    """What the runs on one fold share. A batched `choice` would run every activation."""

    train: Rows
    validation: Rows | None
    test: Any
    choice: Any

    def through(self, change: Callable[[Any], Any]) -> "FoldRows":
        """Pass the inputs of every row through a function of `(inputs, rows)`."""
        train, validation, test, choice = self
        return FoldRows(
            train._replace(x=change(train.x)),
            None if validation is None else validation._replace(x=change(validation.x)),
            None if test is None else change(test),
            choice,
        )


def first_rows(rows: Rows, count: int) -> Rows:
    """Return a sample of a long table, whose rows come shuffled."""
    return jax.tree.map(lambda values: values[..., :count], rows)


@dataclass(frozen=True)
class Train:
    """Initialise a network and train it."""

    network: Network
    trainer: Trainer
    loss: Loss
    keep_path: bool = False

    def __call__(self, fold: FoldRows, run: RunSettings) -> Outcome:
        params = self.network.init(run.key, run.settings(fold.choice), fold.train.x.T)
        return self.from_start(params, fold, run)

    def from_start(self, params: Params, fold: FoldRows, run: RunSettings) -> Outcome:
        """Train from these parameters instead."""
        settings = run.settings(fold.choice)
        start, unravel = ravel_pytree(params)
        objective = TableObjective(self.network, settings, unravel, self.loss, fold.train)
        solution = minimise(
            self.trainer,
            run.problem(objective, start, self.network.priors()),
            validation=None if fold.validation is None else objective.on(fold.validation).loss,
            keep_path=self.keep_path,
        )
        is_idle = (solution.status == Status.converged) & learned_nothing(objective, solution.value)
        status = jnp.where(is_idle, Status.stalled.value, solution.status)
        outcome = Outcome(status, solution.steps, solution.effective_parameters)
        if fold.test is not None:
            return outcome._replace(outputs=objective.outputs(solution.theta, fold.test))
        return outcome._replace(
            params=unravel(solution.theta),
            penalties=solution.penalties,
            precisions=solution.precisions,
            path=jax.vmap(unravel)(solution.path) if solution.path is not None else None,
        )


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
