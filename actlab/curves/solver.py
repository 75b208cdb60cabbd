"""Run the least-squares solver on many curves, from one compiled program."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from actlab.curves.contract import Curve, FrozenFunction, Measurements
from actlab.engine import Engine, Job, Run
from actlab.engine.compilation import precision
from actlab.snapshots import Snapshot
from actlab.training import Problem, minimise
from actlab.training.kernels import in_one_kernel
from actlab.training.objectives import padded_length
from actlab.training.qr import QR
from actlab.training.trust_region import PreciseLeastSquares, ScaledLevenbergMarquardt

_BLOCK_CELLS = 2**14  # a call fits as many curves as have about this many points
_CELLS_AT_ONCE = 2**23

# On a short curve, launching each operation takes ten times as long as doing it. XLA can compile a
# whole block as one kernel instead, provided that it is small and calls no library.
_KERNEL_CELLS = 4000
_KERNEL_FITS = 100
_KERNEL_OPERATIONS = (
    "abs add and atan atan2 broadcast_in_dim clamp concatenate convert_element_type cos cosh "
    "custom_jvp_call div dynamic_slice eq erf exp exp2 expm1 ge gt integer_pow is_finite jit le "
    "log log1p logistic lt max min mul ne neg not or pow reduce_max reduce_sum reshape rsqrt "
    "select_n sign sin sinh slice split sqrt square squeeze stack stop_gradient sub tan tanh "
    "transpose unstack"
)


class Minimum(NamedTuple):
    """The ends of some runs, with the factors of [J | r] there."""

    theta: Any
    status: Any
    steps: Any
    factors: QR

    @property
    def rss(self) -> np.ndarray:
        """The weighted sum of squares, which is infinite for a run that could not start."""
        norms = self.factors.norms
        return np.where(np.isfinite(norms).all(-1), norms[..., -1], np.inf)

    def take(self, index: Any) -> "Minimum":
        return jax.tree.map(lambda values: values[index], self)


@dataclass(frozen=True)
class _FitBlock:
    """The program."""

    curve: Curve
    trainer: ScaledLevenbergMarquardt
    one_kernel: bool
    mends: bool = False

    def __call__(self, shared_x: Array | None, block: tuple) -> Minimum:
        def fit(run: tuple) -> Minimum:
            own_x, y, weight, start, is_free = run

            def residuals(theta: Array) -> Array:
                theta = jnp.where(is_free, theta, start)
                fitted = self.curve.at(shared_x if own_x is None else own_x, theta)
                return jnp.where(weight > 0, weight * (fitted.ravel() - y), 0)

            objective = PreciseLeastSquares(residuals, y.size, mends=self.mends)
            end = minimise(self.trainer, Problem(objective, start))
            return Minimum(end.theta, end.status, end.steps, objective.factorised(end.theta))

        fit_all = partial(lax.map, fit, block)
        return in_one_kernel(fit_all) if self.one_kernel else fit_all()


@dataclass(frozen=True)
class Solver:
    """Fits one curve's function to any number of data sets of one length."""

    curve: Curve
    program: _FitBlock
    engine: Engine

    @staticmethod
    def of(curve: Curve, data: Measurements, fits: int, max_steps: int, engine: Engine) -> "Solver":
        """Check the function, and choose how to compile it for about so many fits."""
        curve, operations = _frozen(curve, data)
        one_kernel = (
            engine.devices[0].platform == "cpu"
            and fits >= _KERNEL_FITS
            and data.y.shape[1] * (len(curve.parameters) + 1) <= _KERNEL_CELLS
            and operations <= set(_KERNEL_OPERATIONS.split())
        )
        trainer = ScaledLevenbergMarquardt(max_steps=max_steps)
        return Solver(curve, _FitBlock(curve.bare, trainer, one_kernel), engine)

    def __call__(self, data: Measurements, starts: np.ndarray, is_free: np.ndarray) -> Minimum:
        """Fit each curve from its `(curves, starts, parameters)` θ, and return its best end."""
        curves, count, size = starts.shape
        is_free = np.broadcast_to(is_free, (curves, size))
        if self.curve.is_built_in and not self.program.one_kernel:
            data = _padded(data)
        rows = data.y.shape[1]
        footprint = 64 * rows * (size + 1)
        self.engine.check_fits(footprint, "Fit fewer points, or average neighbouring ones.")
        job = Job(self.program, data.x if data.shares_x else None, footprint)
        group = max(1, _CELLS_AT_ONCE // (rows * count))
        parts = [slice(first, first + group) for first in range(0, curves, group)]
        return _joined([self._best(job, data.take(at), starts[at], is_free[at]) for at in parts])

    def _best(
        self, job: Job, data: Measurements, starts: np.ndarray, is_free: np.ndarray
    ) -> Minimum:
        curves, count, size = starts.shape
        owner, theta = np.repeat(np.arange(curves), count), starts.reshape(-1, size)
        ends = self._run(job, data, owner, theta, is_free)

        # Few functions lose slopes, so the program that mends them is compiled only for those.
        norms = ends.factors.norms
        again = np.flatnonzero(np.isnan(norms).any(axis=1) & np.isfinite(norms[:, -1]))
        if again.size:
            job = replace(job, program=replace(self.program, mends=True))
            mended = self._run(job, data, owner[again], theta[again], is_free)
            for values, better in zip(*map(jax.tree.leaves, (ends, mended)), strict=True):
                values[again] = better

        # Of equally good minima, such as a sigmoid and its mirror image, the first start's wins.
        rss = ends.rss.reshape(curves, count)
        slack = 1e-9 * rss.min(axis=1) + 1e-26 * np.sum((data.weight * data.y) ** 2, axis=1)
        first = np.argmax(rss <= (rss.min(axis=1) + slack)[:, None], axis=1)
        return ends.take(np.arange(curves) * count + first)

    def _run(
        self, job: Job, data: Measurements, owner: np.ndarray, theta: np.ndarray, free: np.ndarray
    ) -> Minimum:
        """Fit the curve `owner[i]` from the start `theta[i]`, in blocks."""
        on_processor = self.engine.devices[0].platform == "cpu"  # elsewhere the engine batches
        most = 256 if self.program.one_kernel else 16 if on_processor else 1
        length = int(np.clip(_BLOCK_CELLS // data.y.shape[1], 1, most))

        # Blocks have one length, so that one program serves. Spare runs end at once, on NaN.
        spare = -len(owner) % length
        owners = np.pad(owner, (0, spare)).reshape(-1, length)
        starts = np.pad(theta, ((0, spare), (0, 0)), constant_values=np.nan)
        blocks = [
            (None if data.shares_x else data.x[at], data.y[at], data.weight[at], start, free[at])
            for at, start in zip(owners, starts.reshape(len(owners), length, -1), strict=True)
        ]
        ends = _joined(self.engine.map([Run(job, block) for block in blocks]))
        return ends.take(slice(len(owner)))


def _padded(data: Measurements) -> Measurements:
    """Add points without weight, so that curves of similar lengths share a program.

    Only a function that treats each point on its own can be given them.
    """
    rows, axis = data.y.shape[1], 0 if data.shares_x else 1
    if data.x.shape[axis] != rows:
        return data
    places = np.arange(padded_length(rows))
    last = np.minimum(places, rows - 1)
    x, weight = data.x.take(last, axis), data.weight[:, last] * (places < rows)
    return replace(data, x=x, y=data.y[:, last], weight=weight)


def _joined(parts: list[Minimum]) -> Minimum:
    return jax.tree.map(lambda *values: np.concatenate(values), *parts)


def _frozen(curve: Curve, data: Measurements) -> tuple[Curve, set[str]]:
    """Return the curve with a copy of its function, which equals any that computes the same.

    Limits, bands and plots trace the function again later, when its variables may have changed.
    The names of its operations are returned too.
    """
    if curve.is_built_in or isinstance(curve.function, FrozenFunction):
        return curve, set(_operations(_trace(curve, data)))
    traces = []

    def trace(function: Any) -> str:
        traced = _trace(replace(curve, function=function), data)
        traces.append(traced)
        return str(traced) + "".join(np.asarray(each).tobytes().hex() for each in traced.consts)

    snapshot = Snapshot.of(curve.function, trace, is_complete=False)  # it hides custom slopes
    return replace(curve, function=FrozenFunction(snapshot)), set(_operations(traces[-1]))


def _operations(jaxpr: Any) -> Iterator[str]:
    """Yield the primitive of each equation, also inside jitted and custom functions."""
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for value in equation.params.values():
            if hasattr(value, "eqns"):
                yield from _operations(value)


def _reads_past_the_end(curve: Curve, x: np.ndarray) -> bool:
    """Trace f with a NumPy array of parameters, which checks its bounds."""
    try:
        with precision(float64=True), np.errstate(all="ignore"):
            jax.eval_shape(lambda x: curve(x, np.ones(len(curve.parameters))), x)
    except Exception as error:  # other failures only mean that f needs a JAX array
        return isinstance(error, IndexError)
    return False


def _trace(curve: Curve, data: Measurements) -> Any:
    """Return the function's operations, or say why it cannot be fitted."""
    x, rows, size = data.x_of(0), data.y.shape[1], len(curve.parameters)
    try:
        with precision(float64=True):
            traced = jax.make_jaxpr(lambda x, theta: curve.at(x, theta))(x, np.zeros(size))
    except Exception as error:  # the user's code can raise anything
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ValueError(
            f"JAX cannot trace f(x, p) with {size} parameters ({reason}). It takes x and one array "
            "p. Write it with jax.numpy, not numpy or math, and with jnp.where in place of `if`."
        ) from error
    # JAX takes p[3] of a shorter p to be its last element, which would fit another curve silently.
    if _reads_past_the_end(curve, x):
        raise ValueError(f"f(x, p) uses more than {size} parameters. Give each a value in p0.")
    (result,) = traced.out_avals
    if result.size not in (1, rows) or result.dtype != np.float64:
        raise ValueError(
            f"f(x, p) must return one float64 for each of the {rows} values of y, but for x of "
            f"shape {x.shape} it returns {result.dtype} of shape {result.shape}. "
            "In an array of several curves, each row is one curve."
        )
    return traced
