"""The pure function that the engine runs to train one dynamic model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from actlab.dynamics.arx import Start
from actlab.dynamics.objective import SimulationError
from actlab.dynamics.structure import Parameters, Structure
from actlab.dynamics.system import Segments, System
from actlab.networks import Params, Settings
from actlab.training import Problem, Status, Trainer, minimise

_BATCH = 32  # samples, over which errors are summed to find their long-run variance
_WORTHWHILE = 0.7  # training resumes if it has brought that variance down to this share
_MOST_PASSES = 5


class Shared(NamedTuple):
    """The training segments, the ARX start, regressors to place units by, and the activations."""

    segments: Segments
    start: Start
    sample: Any
    choice: Any


class Own(NamedTuple):
    """One run. Its penalty is λ = weight_decay + shrinkage × the variance of its errors."""

    params: Parameters
    weight_decay: Any
    shrinkage: Any
    settings: Settings
    seed: Any


class Outcome(NamedTuple):
    """A trained model."""

    params: Parameters
    status: Any
    steps: Any


@dataclass(frozen=True)
class Train:
    """Lower the error on some segments, which decide whether it is one-step or free-run.

    The penalty follows the error down: while the model is far off it stays near the stable ARX
    model, and training resumes under a lighter penalty for as long as the error keeps falling.
    """

    structure: Structure
    trainer: Trainer

    def __call__(self, shared: Shared, own: Own) -> Outcome:
        structure, segments = self.structure, shared.segments
        settings = own.settings._replace(choice=shared.choice)
        drawn = structure.draw(own.seed, settings, shared.sample, own.params.a)
        given, unravel = ravel_pytree(own.params)
        fresh = ravel_pytree(own.params._replace(networks=drawn))[0]

        def chain(params: Params) -> Any:
            return (partial(structure.network.apply, params, settings=settings),)

        def system(theta: Array) -> System:
            return structure.system(unravel(theta), shared.start, chain)

        count = segments.scored.sum().astype(given.dtype) * segments.y.shape[-1]
        objective = SimulationError(system, segments, count)
        priors = structure.priors(own.params)

        def measured(theta: Array, status: Any, steps: Any, before: Any, passes: Any) -> _Pass:
            residuals = objective.residuals(theta)
            mse = jnp.sum(residuals**2) / count + jnp.finfo(given.dtype).eps
            variance = jnp.maximum(mse, _long_run_squares(residuals) / count)
            return _Pass(theta, status, steps, mse, variance, before, passes)

        def train(last: _Pass) -> _Pass:
            # In units of the error, which may be 1e-4, the trainers' limits on damping hold.
            penalty = (own.weight_decay + own.shrinkage * last.variance) / last.mse
            scaled = replace(objective, unit=jnp.sqrt(last.mse))
            fit = minimise(
                self.trainer,
                Problem(scaled, last.theta, priors, penalty, seed=own.seed, unravel=unravel),
            )
            steps, passes = last.steps + fit.steps, last.passes + 1
            return measured(fit.theta, fit.status, steps, last.variance, passes)

        def is_falling(last: _Pass) -> Array:
            return (last.variance < _WORTHWHILE * last.before) & (last.passes < _MOST_PASSES)

        zero = jnp.asarray(0)
        start = jnp.where(jnp.isnan(given), fresh, given)
        first = measured(start, zero + Status.diverged.value, zero, jnp.inf * count, zero)
        last = lax.while_loop(is_falling, train, first)
        return Outcome(unravel(last.theta), last.status, last.steps)


class _Pass(NamedTuple):
    theta: Array
    status: Array
    steps: Array
    mse: Array
    variance: Array
    before: Array
    passes: Array


def _long_run_squares(residuals: Array) -> Array:
    """Return the sum of squares by batch means, in which a slow error counts for its duration.

    Free-run errors drift, so N of them say much less than N independent ones would.
    """
    spare = -len(residuals) % _BATCH
    batches = jnp.pad(residuals, [(0, spare), (0, 0), (0, 0)]).reshape(
        -1, _BATCH, residuals[0].size
    )
    return jnp.sum(batches.sum(axis=1) ** 2)
