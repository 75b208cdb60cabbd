"""Levenberg-Marquardt for parameters that are themselves the result, and may have any units."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from actlab.training.levenberg_marquardt import Attempt, LevenbergMarquardt
from actlab.training.loop import Problem, State
from actlab.training.objectives import LeastSquares
from actlab.training.qr import QR, factorise
from actlab.training.quadratics import Triangular
from actlab.training.slopes import linearise

_MOST_DAMPINGS = 30
_NEAR_ENOUGH = 0.1  # the share by which a step may exceed the radius, as in Moré's method


@dataclass(frozen=True)
class PreciseLeastSquares(LeastSquares):
    """A sum of squares whose model is factorised by QR.

    Attributes:
        mends: Whether to mend the slopes that the chain rule loses, which takes longer to compile.
            Otherwise the model takes them as 0, and `factorised` shows them as NaN.
    """

    mends: bool = field(default=True, kw_only=True)

    def factorised(self, theta: Array) -> QR:
        """Return the factors of [J | r] at θ."""
        return factorise(self._columns(theta))

    def quadratic(self, theta: Array) -> Triangular:
        columns = self._columns(theta)
        is_slope = np.arange(len(columns))[:, None] < theta.size
        factors = factorise(jnp.where(is_slope & jnp.isnan(columns), 0, columns))
        return Triangular(factors.upper, factors.norms)

    def _columns(self, theta: Array) -> Array:
        residuals, slopes = linearise(self.residuals, theta, self.mends)
        return jnp.concatenate([slopes, residuals[None]])


class Region(NamedTuple):
    """The model at θ, and the steps p that it is trusted for: Σ scales·p² ≤ radius²."""

    model: Triangular
    scales: Array
    radius: Array

    def length(self, step: Array) -> Array:
        return jnp.sqrt(jnp.sum(self.scales * step * step))


class _DampedStep(NamedTuple):
    """The step under one μ, and the share by which it is longer than the radius."""

    step: Array
    excess: Array
    mu: Array
    next_mu: Array
    tries: Array | int


@dataclass(frozen=True)
class ScaledLevenbergMarquardt(LevenbergMarquardt):
    """Moré's form of the method, for a `PreciseLeastSquares` objective.

    The damping is μ·D², where D holds the greatest length that each column of J has had, so units
    do not matter. μ is the least that keeps ‖D·p‖ within a radius, which follows the ratio of the
    actual to the predicted fall. Near the minimum μ is 0, and the steps are Gauss-Newton's.

    Attributes:
        tolerance: A run has converged when a step moves the residuals by less than this fraction
            of their length, or is lost in the rounding of θ.
    """

    tolerance: float = 1e-8
    max_steps: int = 2000

    def init(self, problem: Problem) -> State:
        # An infinite loss makes the first step evaluate the start, so the model is compiled once.
        size, dtype = problem.start.size, problem.start.dtype
        unknown = np.array([*[0] * size, np.inf], dtype)
        model = Triangular(jnp.zeros((size + 1, size), dtype), jnp.asarray(unknown))
        return State.at_start(problem, Region(model, model.norms[:-1], model.loss))

    def resume(self, problem: Problem, state: State) -> State:
        """Carry on after the penalties have changed, which lets a stalled search move again."""
        return state._replace(inner=state.inner._replace(radius=state.inner.length(state.theta)))

    def _propose(self, memory: Region, pull: Array, penalties: Array) -> tuple[Array, Array]:
        """Find μ by Newton's method on 1 / ‖D·p‖, which rises to it from 0 without overshooting."""

        def improve(last: _DampedStep) -> _DampedStep:
            mu = last.next_mu
            factors = memory.model.stiffened(pull, penalties + mu * memory.scales)
            length = memory.length(factors.solution)
            excess = length / memory.radius - 1
            slope = factors.inverse_form(memory.scales * factors.solution / length)
            return _DampedStep(factors.solution, excess, mu, mu + excess / slope, last.tries + 1)

        def too_long(last: _DampedStep) -> Array:
            return (last.excess > _NEAR_ENOUGH) & (last.tries < _MOST_DAMPINGS)

        zero = jnp.zeros_like(memory.radius)
        found = lax.while_loop(too_long, improve, _DampedStep(pull, zero + 1, zero, zero, 0))
        return found.step, found.mu * memory.scales

    def _measure(self, model: Triangular, trial: Triangular, difference: Array) -> Array:
        """Judge the last digits by the reducible loss, as the whole loss no longer shows them."""
        unresolved = jnp.maximum(model.reducible, jnp.abs(difference))
        rounding = jnp.finfo(difference.dtype).eps ** (2 / 3) * trial.loss
        return jnp.where(unresolved < rounding, model.reducible - trial.reducible, difference)

    def _adapt(self, problem: Problem, state: State, attempt: Attempt) -> State:
        model, scales, radius = state.inner
        is_first, norms = jnp.isinf(radius), model.norms[:-1]
        region = Region(model, jnp.maximum(scales, norms), radius)

        gain = jnp.where(attempt.accepted, attempt.fall / attempt.predicted_fall, 0)
        length = region.length(attempt.step)
        radius = jnp.where(gain > 0.75, jnp.maximum(radius, 2 * length), radius)
        radius = jnp.where(gain < 0.25, length / 2, radius)
        # The first step may change the parameters by their own size, unless they start near 0.
        first_radius = jnp.maximum(region.length(state.theta), jnp.sqrt(state.value) / 1000)

        rounding = 4 * jnp.finfo(radius.dtype).eps * state.theta
        is_lost = jnp.sum(norms * (attempt.step**2 - rounding**2)) <= 0
        is_small = attempt.predicted_fall <= self.tolerance**2 * state.value
        return state._replace(
            converged=(is_small | is_lost) & ~is_first,
            inner=region._replace(radius=jnp.where(is_first, first_radius, radius)),
        )
