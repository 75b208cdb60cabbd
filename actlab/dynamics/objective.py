"""The simulation error as an Objective, with its Jacobian from the sensitivity equations."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.dynamics.system import Segments, System
from actlab.networks import Factor
from actlab.training.jacobians import dense_factor
from actlab.training.quadratics import Quadratic, linearised

# JᵀJ only steers the steps, so a sample of a long record's segments will do for it.
_SAMPLE = 4096
_SAMPLE_PER_PARAMETER = 16
_WORTH = 3  # samples that an isolated measurement counts for, since neighbours repeat each other


@dataclass(frozen=True)
class SimulationError:
    """Σ((ŷ − y) / unit)² over the scored samples. The segments say how far ahead ŷ looks.

    Attributes:
        system: Turns θ into the model.
        observations: How many independent numbers the residuals amount to.
    """

    system: Callable[[Array], System]
    segments: Segments
    observations: ArrayLike
    unit: ArrayLike = 1.0
    infers_noise: bool = True

    def residuals(self, theta: Array) -> Float[Array, "time segments outputs"]:
        errors = self.system(theta)(self.segments) - self.segments.y
        return jnp.where(self.segments.counts, errors / self.unit, 0)

    def loss(self, theta: Array) -> Array:
        return jnp.sum(self.residuals(theta) ** 2)

    def thinnings(self, theta: Array) -> int:
        return 0

    def loss_and_gradient(self, theta: Array, thinning: ArrayLike = 0) -> tuple[Array, Array]:
        loss, gradient = jax.value_and_grad(self.loss)(theta)
        return loss, gradient / 2

    def layers(self, theta: Array) -> list[Factor]:
        return []

    def quadratic(self, theta: Array) -> Quadratic:
        steps, count, outputs = self.segments.y.shape
        if self.segments.picked is not None:
            steps = min(steps, _WORTH * len(self.segments.picked))
        sampled = -(-max(_SAMPLE, _SAMPLE_PER_PARAMETER * theta.size) // (steps * outputs))
        if count < 2 * sampled:
            return self._linearised(theta)
        sample, stand_for = _by_amplitude(self.segments, sampled)
        model = replace(self, segments=sample)._linearised(theta, stand_for)
        loss, gradient = self.loss_and_gradient(theta)
        return replace(model, loss=loss, gradient=gradient)

    def _linearised(self, theta: Array, stand_for: Array | None = None) -> Quadratic:
        outputs, jacobian = sensitivities(self.system, theta, self.segments)
        if stand_for is not None:
            jacobian *= jnp.sqrt(stand_for)[None, :, None, None]
        residuals = self._counted(outputs - self.segments.y).reshape(1, -1)
        factor = dense_factor(self._counted(jacobian).reshape(-1, theta.size))
        return linearised(jnp.sum(residuals**2), residuals, [factor], False)

    def _counted(self, values: Array) -> Array:
        counts, picked = jnp.asarray(self.segments.counts), self.segments.picked
        if picked is not None:
            at = picked, jnp.arange(picked.shape[1])[None]
            counts, values = counts[at], values[at]
        return jnp.where(jnp.expand_dims(counts, range(3, values.ndim)), values / self.unit, 0)


def _by_amplitude(segments: Segments, wanted: int) -> tuple[Segments, Array]:
    """Return so many of the segments, and how many each stands for. The largest are all there.

    The few peaks of a record hold most of what it says about a nonlinearity. A random sample
    misses them, and the steps that it steers then fail until training gives up.
    """
    count, places = segments.y.shape[1], np.arange(wanted + 1)
    edges = places + ((count - wanted) * (places / wanted) ** 4).astype(int)
    peaks = jnp.where(segments.counts, jnp.abs(segments.y), 0).max(axis=(0, 2))
    chosen = jnp.argsort(-peaks)[edges[:-1]]
    sample = jax.tree.map(lambda values: jnp.take(values, chosen, axis=1), segments)
    sizes = np.diff(edges)
    share = (sample.counts.sum(axis=(0, 2)) @ sizes).clip(1) / segments.counts.sum()
    return sample, (sizes / share).astype(peaks.dtype)


def sensitivities(
    system: Callable[[Array], System], theta: Array, segments: Segments
) -> tuple[Array, Float[Array, "time segments outputs parameters"]]:
    """Return ŷ and ∂ŷ/∂θ, by way of S[t] = ∂z[t]/∂θ:

        S[t] = Σᵢ Aᵢ[t]·S[t − i] + B[t]

    A and B are the derivatives of a single step. They come from one batch along the simulated
    path, which is far cheaper than carrying every parameter's tangent through the scan.
    """
    model = system(theta)
    # Where each state is its measurement, no step waits for another and both scans can be skipped.
    is_one_step = jnp.all(segments.measured) & (not model.after)
    z = lax.cond(is_one_step, lambda: jnp.asarray(segments.y), lambda: model.states(segments))

    def step(theta: Array, past: Array, y: Array, measured: Array, inputs: Array) -> tuple:
        model = system(theta)
        past = jnp.where(measured[:, None], model.implied(past, y), past)
        return (z := model.advance(past[None], inputs[None])[0]), z

    histories = (_earlier(each, len(model.a)) for each in (z, segments.y, segments.measured))
    slopes_and_value = jax.jacrev(step, argnums=(0, 1), has_aux=True)
    (b, a), z = _at_each_sample(slopes_and_value, theta, *histories, segments.inputs)
    by_state = lax.cond(is_one_step, lambda: b, lambda: _recursion(a, b))
    if not model.after:
        return z, by_state
    output = jax.jacrev(lambda theta, z: system(theta).output(z), argnums=(0, 1))
    direct, slopes = _at_each_sample(output, theta, z)
    return model.output(z), direct + jnp.sum(slopes[..., None] * by_state[:, :, None], axis=3)


def _recursion(
    a: Float[Array, "time segments outputs lags outputs"],
    b: Float[Array, "time segments outputs parameters"],
) -> Array:
    """Keep S[t] in slot t mod lags of a ring, and turn A to match, so that no S is ever moved."""
    steps, count, _, lags, _ = a.shape
    times = np.arange(steps)
    lag_in_slot = (times[:, None] - 1 - np.arange(lags)) % lags
    a = jnp.take_along_axis(a, lag_in_slot[:, None, None, :, None], axis=3)

    def step(ring: Array, now: tuple) -> tuple[Array, Array]:
        a, b, slot = now
        newest = b + jnp.einsum("solk,slkp->sop", a, ring)
        return lax.dynamic_update_index_in_dim(ring, newest, slot, axis=1), newest

    return lax.scan(step, jnp.zeros((count, lags, *b.shape[2:]), b.dtype), (a, b, times % lags))[1]


def _earlier(values: Array, lags: int) -> Array:
    """Put each sample's predecessors, newest first, on a new third axis. Zeros come before all."""
    padded = jnp.pad(values, [(lags, 0)] + [(0, 0)] * (values.ndim - 1))
    return jnp.stack([padded[lags - lag : -lag] for lag in range(1, lags + 1)], axis=2)


def _at_each_sample(function: Callable, theta: Array, *series: Array) -> tuple:
    steps, count = series[0].shape[:2]
    rows = [each.reshape(steps * count, *each.shape[2:]) for each in series]
    results = jax.vmap(lambda *row: function(theta, *row))(*rows)
    return jax.tree.map(lambda each: each.reshape(steps, count, *each.shape[1:]), results)
