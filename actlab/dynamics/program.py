"""The parameters of each kind of model, and the pure function that the engine runs to fit them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from actlab.dynamics.arx import ArxFit
from actlab.dynamics.objective import SimulationError
from actlab.dynamics.system import Segments, System
from actlab.networks import FREE, Network, Params, Priors, Settings
from actlab.stages import Affine, Chain, Dense, Shortcut
from actlab.training import LevenbergMarquardt, Status, Trainer, minimise
from actlab.training.runs import Outcome, RunSettings

_CURVE_AMPLITUDE = 0.3  # so that a curve starts out nearly straight
_SEED_STRIDE = 7919  # between the seeds of a model's curves, which keeps them from another run's
_BATCH = 32  # samples, over which errors are summed to find their long-run variance
_WORTHWHILE = 0.7  # training resumes if it has brought that variance down to this share
_MOST_PASSES = 5


class Parameters(NamedTuple):
    """What is trained. Each network lies beside a linear path.

    Attributes:
        networks: NARX's one, or one for each input curve and then for each output curve.
        slopes: Of the curves' linear paths.
        a, b, bias: The changes to the ARX model's coefficients.
    """

    networks: tuple[Params, ...]
    slopes: Any
    a: Any
    b: Any
    bias: Any


@dataclass(frozen=True)
class Structure:
    """Where the networks sit: inside the recursion, or as so many curves before and after it."""

    network: Network
    before: int = 0
    after: int = 0

    @property
    def curves(self) -> int:
        return self.before + self.after

    def from_arx(self, arx: System) -> Parameters:
        """Return the start of training, with NaN for the weights that `TrainSystem` is to draw."""
        networks = (_undrawn(self.network),) * max(self.curves, 1)
        changes = map(np.zeros_like, (arx.a, arx.b, arx.bias))
        return Parameters(networks, np.ones((self.curves, 1, 1)), *changes)

    def draw(self, seed: Array, settings: Settings, sample: Array, a: Array) -> tuple[Params, ...]:
        """Draw the networks' weights, to suit a sample of regressors."""
        first_input = a.shape[0] * a.shape[1]
        columns = [*range(first_input, first_input + self.before), *range(self.after)]
        data = [sample[:, at : at + 1] for at in columns] or [sample]
        keys = [jax.random.key(seed + _SEED_STRIDE * at) for at in range(len(data))]
        return tuple(self.network.init(k, settings, x) for k, x in zip(keys, data, strict=True))

    def system(self, params: Parameters, start: ArxFit, chain: Callable[[Params], Chain]) -> System:
        """Assemble the model from `chain`'s form of each network."""
        # What NARX adds to ARX is measured in units of the error that it is there to remove.
        arx, unit = start.system, np.ones(1, params.a.dtype) if self.curves else start.rmse
        a, b = (old + unit[None, None] * new for old, new in ((arx.a, params.a), (arx.b, params.b)))
        linear = System(a, b, arx.bias + unit * params.bias)
        if not self.curves:
            network = (*chain(params.networks[0]), _times(unit))
            if (mixing := start.mixing) is not None:
                network = (Dense(mixing, 0 * mixing[0]), *network)
            return replace(linear, network=network, limits=arx.limits)
        damped = _times(np.full(1, _CURVE_AMPLITUDE, params.a.dtype))
        pairs = zip(params.networks, params.slopes, strict=True)
        curves = tuple((Shortcut((*chain(each), damped), slope),) for each, slope in pairs)
        return replace(linear, before=curves[: self.before], after=curves[self.before :])

    def priors(self, params: Parameters) -> Priors:
        """Penalise the networks' weights, and NARX's departure from the stable ARX model."""
        groups = np.tile(np.minimum(self.network.priors().groups, 0), len(params.networks))
        changes = np.full(params.a.size + params.b.size, FREE if self.curves else 0)
        slopes, bias = (np.full(each.size, FREE) for each in (params.slopes, params.bias))
        return Priors(np.concatenate([groups, slopes, changes, bias]))


def _times(factor: Any) -> Affine:
    return Affine(0 * factor[None], factor[None], 0 * factor[None])


@lru_cache(maxsize=64)
def _undrawn(network: Network) -> Params:
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0)))
    return jax.tree.map(lambda leaf: np.full(leaf.shape, np.nan), shapes)


class TrainingData(NamedTuple):
    """The training segments, the ARX start, regressors to place units by, and the activations."""

    segments: Segments
    start: ArxFit
    sample: Any
    choice: Any


@dataclass(frozen=True)
class TrainSystem:
    """Lower the error on some segments, which decide whether it is one-step or free-run.

    The penalty is λ = weight_decay + shrinkage × the variance of the errors, where shrinkage is
    one of a run's `parameters`. So it follows the error down. While the model is far off it stays
    near the stable ARX model, and training resumes under a lighter penalty for as long as the
    error keeps falling. The parameter slack multiplies Levenberg-Marquardt's tolerance.
    """

    structure: Structure
    trainer: Trainer

    def __call__(self, data: TrainingData, run: RunSettings) -> Outcome:
        structure, segments = self.structure, data.segments
        settings = run.settings(data.choice)
        drawn = structure.draw(run.seed, settings, data.sample, run.start.a)
        given, unravel = ravel_pytree(run.start)
        fresh = ravel_pytree(run.start._replace(networks=drawn))[0]

        def chain(params: Params) -> Any:
            return (partial(structure.network.apply, params, settings=settings),)

        def system(theta: Array) -> System:
            return structure.system(unravel(theta), data.start, chain)

        count = segments.counts.sum().astype(given.dtype)
        objective = SimulationError(system, segments, count)
        priors, trainer = structure.priors(run.start), self.trainer
        if type(trainer) is LevenbergMarquardt:
            trainer = replace(trainer, tolerance=trainer.tolerance * run.parameters["slack"])

        def measured(theta: Array, status: Any, steps: Any, before: Any, passes: Any) -> _Pass:
            residuals = objective.residuals(theta)
            mse = jnp.sum(residuals**2) / count + jnp.finfo(given.dtype).eps
            variance = jnp.maximum(mse, _long_run_squares(residuals) / count)
            return _Pass(theta, status, steps, mse, variance, before, passes)

        def train(last: _Pass) -> _Pass:
            # In units of the error, which may be 1e-4, the trainers' limits on damping hold.
            penalty = (run.weight_decay + run.parameters["shrinkage"] * last.variance) / last.mse
            scaled = replace(objective, unit=jnp.sqrt(last.mse))
            problem = run.problem(scaled, last.theta, priors, weight_decay=penalty, unravel=unravel)
            fit = minimise(trainer, problem)
            steps, passes = last.steps + fit.steps, last.passes + 1
            return measured(fit.theta, fit.status, steps, last.variance, passes)

        def is_falling(last: _Pass) -> Array:
            return (last.variance < _WORTHWHILE * last.before) & (last.passes < _MOST_PASSES)

        zero = jnp.asarray(0)
        start = jnp.where(jnp.isnan(given), fresh, given)
        first = measured(start, zero + Status.diverged.value, zero, jnp.inf * count, zero)
        last = lax.while_loop(is_falling, train, first)
        return Outcome(last.status, last.steps, params=unravel(last.theta))


class _Pass(NamedTuple):
    """Where training under one penalty has ended. `before` is the variance that set it."""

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
    padded = jnp.pad(residuals, [(0, spare), (0, 0), (0, 0)])
    return jnp.sum(padded.reshape(-1, _BATCH, residuals[0].size).sum(axis=1) ** 2)
