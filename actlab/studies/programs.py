"""The pure functions that the engine runs. Each is written for a single network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from actlab.networks import Network, Params, Settings
from actlab.training import Loss, Problem, Rows, Status, TableObjective, Trainer, minimise
from actlab.training.stalls import learned_nothing


class Shared(NamedTuple):
    """What the runs of a chunk have in common. A batched `choice` would run every activation."""

    train: Rows
    validation: Rows | None
    test: Any
    choice: Any

    def through(self, change: Callable[[Any], Any]) -> "Shared":
        """Pass the inputs of every row through a function of `(inputs, rows)`."""
        train, validation, test, choice = self
        return Shared(
            train._replace(x=change(train.x)),
            None if validation is None else validation._replace(x=change(validation.x)),
            None if test is None else change(test),
            choice,
        )


def first_rows(rows: Rows, count: int) -> Rows:
    """Return a sample of a long table, whose rows come shuffled."""
    return jax.tree.map(lambda values: values[..., :count], rows)


class Own(NamedTuple):
    """What differs between the runs of a chunk, in two arrays because each costs a transfer.

    Attributes:
        integers: The seed, then each hidden layer's width.
        reals: The weight decay, the learning rate, then each hidden layer's steepness.
    """

    integers: Any
    reals: Any

    @property
    def key(self) -> jax.Array:
        return jax.random.key(self.integers[0])

    def settings(self, choice: Any) -> Settings:
        return Settings(self.reals[2:], self.integers[1:].astype("int32"), choice)


class Outcome(NamedTuple):
    """A trained network: its outputs on the test rows or, if there are none, its parameters."""

    status: Any
    steps: Any
    effective_parameters: Any
    test_outputs: Any = None
    params: Any = None
    penalties: Any = None
    path: Any = None
    precisions: Any = None

    def rebuilt(self, convert: Callable[[Params], Params]) -> "Outcome":
        """Convert the parameters, and those along any path."""
        path = None if self.path is None else jax.vmap(convert)(self.path)
        return self._replace(params=convert(self.params), path=path)


@dataclass(frozen=True)
class Train:
    """Initialise a network and train it."""

    network: Network
    trainer: Trainer
    loss: Loss
    keep_path: bool = False

    def __call__(self, shared: Shared, own: Own) -> Outcome:
        params = self.network.init(own.key, own.settings(shared.choice), shared.train.x.T)
        return self.from_start(params, shared, own)

    def from_start(self, params: Params, shared: Shared, own: Own) -> Outcome:
        """Train from these parameters instead."""
        seed, (weight_decay, learning_rate) = own.integers[0], own.reals[:2]
        settings = own.settings(shared.choice)
        start, unravel = ravel_pytree(params)
        objective = TableObjective(self.network, settings, unravel, self.loss, shared.train)
        solution = minimise(
            self.trainer,
            Problem(objective, start, self.network.priors(), weight_decay, learning_rate, seed),
            validation=None if shared.validation is None else objective.on(shared.validation).loss,
            keep_path=self.keep_path,
        )
        is_idle = (solution.status == Status.converged) & learned_nothing(objective, solution.value)
        status = jnp.where(is_idle, Status.stalled.value, solution.status)
        outcome = Outcome(status, solution.steps, solution.effective_parameters)
        if shared.test is not None:
            return outcome._replace(test_outputs=objective.outputs(solution.theta, shared.test))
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

    def __call__(self, rows: Rows, own: tuple[Any, Settings]) -> tuple[Any, ...]:
        params, settings = own
        theta, unravel = ravel_pytree(params)
        objective = TableObjective(self.network, settings, unravel, self.loss, rows)
        outputs = objective.outputs(theta, rows.x)
        return outputs, objective.jacobian(theta, rows.x), *self.loss.least_squares(outputs, rows.y)
