"""The one loop that runs every trainer, and what goes in and comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from actlab.networks import FREE, Priors
from actlab.stages import full_precision
from actlab.training.objectives import Objective


class Status(IntEnum):
    """Why a run ended. It has `stalled` if it stopped making progress far from a good fit."""

    converged = 0
    max_steps = 1
    diverged = 2
    stalled = 3


@dataclass(frozen=True)
class Problem:
    """Minimise objective(θ) + Σ λ·θ², starting from `start`.

    Attributes:
        priors: Which parameters are penalised, and in which groups. None penalises all alike.
        weight_decay: λ. The evidence starts from it.
        learning_rate: For the trainers that have one.
        seed: For shuffling minibatches.
        unravel: Turns θ into the arrays that an optax transformation sees. None leaves that to a
            `TableObjective`, and θ flat for any other.
    """

    objective: Objective
    start: Array
    priors: Priors | None = None
    weight_decay: ArrayLike = 0.0
    learning_rate: ArrayLike = 0.01
    seed: ArrayLike = 0
    unravel: Callable[[Array], Any] | None = None

    @property
    def groups(self) -> np.ndarray:
        """Each parameter's prior group."""
        return np.zeros(self.start.size, int) if self.priors is None else self.priors.groups

    @property
    def penalties(self) -> Array:
        """Each parameter's λ."""
        return jnp.where(self.groups == FREE, 0, self.weight_decay).astype(self.start.dtype)

    def penalised(self, theta: Array) -> Array:
        """Return what is minimised."""
        return self.objective.loss(theta) + self.penalties @ theta**2


class State(NamedTuple):
    """Where a trainer stands.

    Attributes:
        value: The penalised objective at θ. It is not finite if the run has diverged.
        effective_parameters: NaN unless the trainer computes it.
        inner: The trainer's own memory.
        least_steps: The run is not stopped sooner, unless it diverges.
        precisions: How much each output's loss counts, if the trainer infers that.
    """

    theta: Array
    value: Array
    converged: Array
    penalties: Array
    effective_parameters: Array
    inner: Any
    least_steps: ArrayLike = 0
    precisions: Array | None = None

    @staticmethod
    def at_start(problem: Problem, inner: Any) -> "State":
        """Return the state before the first step."""
        unknown = jnp.asarray(jnp.nan, problem.start.dtype)
        value = jnp.zeros_like(unknown)
        return State(problem.start, value, jnp.asarray(False), problem.penalties, unknown, inner)


@runtime_checkable
class Trainer(Protocol):
    """A frozen, hashable minimiser, given as its first state and its step."""

    @property
    def max_steps(self) -> int: ...

    @property
    def patience(self) -> int:
        """Early stopping waits this many steps for a better validation loss."""
        ...

    def init(self, problem: Problem) -> State: ...

    def step(self, problem: Problem, state: State) -> State: ...


@runtime_checkable
class CanStall(Protocol):
    """A trainer whose progress can cease because its steps are too short."""

    def has_stalled(self, problem: Problem, state: State) -> Array: ...


class Solution(NamedTuple):
    """The end of a run.

    Attributes:
        status: A `Status`.
        penalties: Each parameter's final λ.
        path: θ at the start and after each step, if asked for. Rows past `steps` are zero.
        precisions: As in `State`.
    """

    theta: Array
    status: Array
    steps: Array
    value: Array
    penalties: Array
    effective_parameters: Array
    path: Array | None
    precisions: Array | None = None


class Progress(NamedTuple):
    """How many steps have passed since a value last fell by a worthwhile fraction."""

    mark: Array
    stalled: Array

    @staticmethod
    def none(like: Array) -> "Progress":
        return Progress(jnp.asarray(jnp.inf, like.dtype), jnp.asarray(0))

    def after(self, value: Array, fraction: ArrayLike) -> "Progress":
        improved = value < self.mark * (1 - fraction)
        return select(
            improved, Progress(value, jnp.asarray(0)), Progress(self.mark, self.stalled + 1)
        )


def noise_share(problem: Problem, theta: Array, least: float = 0.01) -> Array:
    """Return parameters / observations, kept within `least` to 0.3: the unit of the tolerances.

    Fitting pure noise lowers a loss by that fraction, so a far smaller gain means nothing. With
    more parameters than observations that argument fails, and the unit is 0.02.
    """
    in_use = jnp.count_nonzero(theta).astype(theta.dtype)  # padding stays at zero
    share = in_use / problem.objective.observations
    return jnp.where(share > 1, 0.02, jnp.clip(share, least, 0.3))


def select(condition: Array, if_true: Any, if_false: Any) -> Any:
    """Choose between two pytrees of the same form."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


@full_precision()
def minimise(
    trainer: Trainer,
    problem: Problem,
    *,
    validation: Callable[[Array], Array] | None = None,
    keep_path: bool = False,
) -> Solution:
    """Step until the trainer converges, diverges or reaches its limit. Pure: jit and vmap it.

    Args:
        validation: A loss of θ on rows that the objective leaves out. Training then also stops
            when it no longer falls, and returns the θ at which it was lowest.
        keep_path: Record θ after every step.
    """

    class Carry(NamedTuple):
        state: State
        steps: Array
        best: tuple[Array, Progress] | None
        path: Array | None

    def unfinished(carry: Carry) -> Array:
        state = carry.state
        return ~state.converged & jnp.isfinite(state.value) & (carry.steps < trainer.max_steps)

    def advance(carry: Carry) -> Carry:
        state, steps, best, path = carry
        state, steps = trainer.step(problem, state), steps + 1
        if validation is not None and best is not None:
            best_theta, progress = best
            progress = progress.after(validation(state.theta), 0.0)
            best = jnp.where(progress.stalled == 0, state.theta, best_theta), progress
            out_of_patience = progress.stalled >= trainer.patience
            state = state._replace(converged=state.converged | out_of_patience)
        state = state._replace(converged=state.converged & (steps >= state.least_steps))
        return Carry(state, steps, best, None if path is None else path.at[steps].set(state.theta))

    start = problem.start
    best = None if validation is None else (start, Progress.none(start))
    path = jnp.pad(start[None], ((0, trainer.max_steps), (0, 0))) if keep_path else None
    first = Carry(trainer.init(problem), jnp.asarray(0), best, path)
    state, steps, best, path = lax.while_loop(unfinished, advance, first)
    status = jnp.where(state.converged, Status.converged.value, Status.max_steps.value)
    if isinstance(trainer, CanStall):
        status = jnp.where(trainer.has_stalled(problem, state), Status.stalled.value, status)
    status = jnp.where(jnp.isfinite(state.value), status, Status.diverged.value)
    theta = state.theta if best is None else best[0]
    inferred = state.penalties, state.effective_parameters
    return Solution(theta, status, steps, state.value, *inferred, path, state.precisions)
