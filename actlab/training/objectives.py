"""What a trainer minimises: a loss of one flat vector of parameters θ."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.networks import Factor, Factored, Network, Params, Settings
from actlab.training.jacobians import dense_factor
from actlab.training.losses import Loss
from actlab.training.quadratics import Quadratic, linearised

BLOCK_ROWS = 2048
"""Long tables are worked through in blocks that stay in the processor's cache."""

_LENGTHS = (32, 64, 128, 256)
_LENGTHS_PER_DOUBLING = 8  # beyond those

# A sample of this size will do for JᵀJ, which only steers the steps, and for a rough first fit.
_SAMPLE_ROWS = 4096
_SAMPLE_ROWS_PER_PARAMETER = 16

_WIDEST_LAYER = 1600  # a wider one takes longer to precondition than to train


class Objective(Protocol):
    """A sum of squares, or twice a negative log likelihood, without any penalty."""

    @property
    def observations(self) -> ArrayLike:
        """How many numbers are being fitted."""
        ...

    @property
    def infers_noise(self) -> bool:
        """Whether the loss has an unknown noise variance as its unit."""
        ...

    def loss(self, theta: Array) -> Array: ...

    def thinnings(self, theta: Array) -> int | Array:
        """Say how many times the data can be cut to a quarter and still give a rough fit."""
        ...

    def loss_and_gradient(self, theta: Array, thinning: ArrayLike = 0) -> tuple[Array, Array]:
        """Return the loss and half its gradient, estimated from 1 / 4^thinning of the data."""
        ...

    def quadratic(self, theta: Array) -> Quadratic: ...

    def layers(self, theta: Array) -> list[Factor]:
        """Return the Jacobian of a sample that stands for all rows, if it comes in layers."""
        ...


@dataclass(frozen=True)
class LeastSquares:
    """The sum of squares of any JAX function's `observations` residuals."""

    residuals: Callable[[Array], Array]
    observations: int
    infers_noise: bool = True

    def loss(self, theta: Array) -> Array:
        return jnp.sum(self.residuals(theta) ** 2)

    def thinnings(self, theta: Array) -> int:
        return 0

    def loss_and_gradient(self, theta: Array, thinning: ArrayLike = 0) -> tuple[Array, Array]:
        loss, gradient = jax.value_and_grad(self.loss)(theta)
        return loss, gradient / 2

    def quadratic(self, theta: Array) -> Quadratic:
        residuals = self.residuals(theta).reshape(1, -1)
        factor = dense_factor(jax.jacfwd(self.residuals)(theta).reshape(-1, theta.size))
        return linearised(jnp.sum(residuals**2), residuals, [factor], theta.size > residuals.size)

    def layers(self, theta: Array) -> list[Factor]:
        return []


class Rows(NamedTuple):
    """A table with its rows on the last axis. Padding has weight 0; long tables come shuffled."""

    x: Float[Array, "inputs rows"]
    y: Float[Array, "outputs rows"]
    weight: Float[Array, " rows"]


def padded_length(rows: int, closely: bool = False) -> int:
    """Round a number of rows up, so that tables of similar lengths share compiled programs.

    A short table's padding costs little, so its lengths lie far apart. A long one gets whole
    blocks of equal length, each a multiple of 16.

    Args:
        closely: Add an eighth at most, as to a longer table, since training on it takes long.
    """
    if rows <= _LENGTHS[-1] and not closely:
        return next(length for length in _LENGTHS if length >= rows)
    step = max(2 ** (rows - 1).bit_length() // (2 * _LENGTHS_PER_DOUBLING), 1)
    rows = step * math.ceil(rows / step)
    step = 16 * math.ceil(rows / BLOCK_ROWS)
    return step * math.ceil(rows / step)


@dataclass(frozen=True)
class TableObjective:
    """A network's loss summed over the rows of a table.

    Attributes:
        unravel: Turns θ into the network's parameters.
        block: If given, the rows are taken so many at a time, and blocks of mere padding are
            skipped. One compiled program then serves tables of any length that fits.
    """

    network: Network
    settings: Settings
    unravel: Callable[[Array], Params]
    criterion: Loss
    rows: Rows
    block: int | None = None
    _count: int = field(init=False)
    _used: int | Array = field(init=False)
    _weight: Array = field(init=False)

    def __post_init__(self) -> None:
        weight = self.rows.weight
        count = used = math.ceil(weight.size / (self.block or BLOCK_ROWS))
        if self.block:
            used = jnp.max(jnp.where(weight > 0, jnp.arange(weight.size), 0)) // self.block + 1
        if spare := -weight.size % count:

            def padded(values: Array) -> Array:
                return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)])

            object.__setattr__(self, "rows", jax.tree.map(padded, self.rows))
        object.__setattr__(self, "_count", count)
        object.__setattr__(self, "_used", used)
        object.__setattr__(self, "_weight", weight.sum())

    @property
    def observations(self) -> Array:
        return self._weight * len(self.rows.y)

    @property
    def infers_noise(self) -> bool:
        return self.criterion.infers_noise

    def on(self, rows: Rows) -> "TableObjective":
        """Return the same objective on other rows."""
        return replace(self, rows=rows)

    def outputs(self, theta: Array, x: Float[Array, "inputs rows"]) -> Array:
        """Return the network's `(outputs, rows)`."""
        return self.network.apply(self.unravel(theta), x.T, self.settings).T

    def loss(self, theta: Array) -> Array:
        if self._count == 1:
            return self._loss(theta, self.rows)
        return self._total(jax.checkpoint(partial(self._loss, theta)), self._used)

    def thinnings(self, theta: Array) -> int | Array:
        rough = max(self._sample_blocks(theta) - 1, 1)  # a first fit can do with a block fewer
        most = int(math.log(self._count / rough, 4))
        return sum(self._used >= rough * 4**times for times in range(1, most + 1))

    def loss_and_gradient(self, theta: Array, thinning: ArrayLike = 0) -> tuple[Array, Array]:
        of_rows = partial(jax.value_and_grad(self._loss), theta)
        if self._count == 1:
            loss, gradient = of_rows(self.rows)
        else:
            loss, gradient = self._total(of_rows, self._thinned(thinning))
        return loss, gradient / 2

    def quadratic(self, theta: Array) -> Quadratic:
        by_rows = theta.size > self.rows.y.size
        if by_rows or self._count == 1:
            return linearised(*self._linearise(theta, self.rows), by_rows)
        sampled = self._sample_blocks(theta)
        model = self._total(
            lambda rows: linearised(*self._linearise(theta, rows), False),
            jnp.minimum(sampled, self._used),
        )
        if sampled == self._count:
            return model
        loss, gradient = self.loss_and_gradient(theta)
        return replace(model, loss=loss, gradient=gradient)

    def layers(self, theta: Array) -> list[Factor]:
        widest = max(max(leaf.shape, default=1) for leaf in jax.tree.leaves(self.unravel(theta)))
        if not isinstance(self.network, Factored) or widest > _WIDEST_LAYER:
            return []
        sample = jax.tree.map(lambda values: values[..., :BLOCK_ROWS], self.rows)
        weight = sample.weight * self._weight / sample.weight.sum()
        return self._linearise(theta, sample._replace(weight=weight))[2]

    def sum_over_layers(self, function: Callable[[list[Factor]], Params], theta: Array) -> Params:
        """Add up a function of what `layers` returns, a block at a time."""

        def of_rows(rows: Rows) -> Params:
            return function(self._linearise(theta, rows)[2])

        return self._total(of_rows, jnp.minimum(self._used, BLOCK_ROWS // self._length))

    @property
    def _length(self) -> int:
        return self.rows.weight.size // self._count

    def _sample_blocks(self, theta: Array) -> int:
        wanted = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_PARAMETER * theta.size)
        return min(math.ceil(wanted / self._length), self._count)

    def _thinned(self, thinning: ArrayLike) -> ArrayLike:
        return self._used // 4 ** jnp.asarray(thinning)

    def _total(self, function: Callable[..., Params], blocks: ArrayLike, *by_row: Array) -> Params:
        """Add up a function's results over the first blocks, scaled to stand for all rows.

        Args:
            by_row: Arrays with the rows on their first axis, whose blocks the function also takes.
        """

        @jax.jit
        def of_block(index: ArrayLike) -> Params:
            def cut(values: Array, axis: int) -> Array:
                first, length = index * self._length, self._length
                return lax.dynamic_slice_in_dim(
                    values, first, length, axis, allow_negative_indices=False
                )

            rows = jax.tree.map(lambda values: cut(values, values.ndim - 1), self.rows)
            return function(rows, *(cut(each, 0) for each in by_row)), rows.weight.sum()

        def add(index: Array, total: Params) -> Params:
            return jax.tree.map(jnp.add, total, of_block(index))

        total, weight = lax.fori_loop(0, blocks, add, zeros_like_result(of_block, 0))
        return jax.tree.map(lambda part: part * (self._weight / weight), total)

    def _loss(self, theta: Array, rows: Rows) -> Array:
        return rows.weight @ self.criterion.per_row(self.outputs(theta, rows.x), rows.y)

    def _linearise(self, theta: Array, rows: Rows) -> tuple[Array, Array, list[Factor]]:
        """Return the loss, the residuals and their Jacobian."""
        if isinstance(self.network, Factored):
            outputs, factors = self.network.linearise(self.unravel(theta), rows.x, self.settings)
        else:
            outputs, factors = self.outputs(theta, rows.x), partial(self._dense, theta, rows.x)
        residuals, root = self.criterion.least_squares(outputs, rows.y)
        scale = jnp.sqrt(rows.weight)[None]
        jacobian = factors(root * scale[None])
        residuals = (residuals * scale).reshape(jacobian[0].sensitivities.shape[1:])
        return rows.weight @ self.criterion.per_row(outputs, rows.y), residuals, jacobian

    def _dense(self, theta: Array, x: Array, seeds: Array) -> list[Factor]:
        jacobian = jnp.einsum("orn,nop->rnp", seeds, self.jacobian(theta, x))
        return [dense_factor(jacobian.reshape(-1, theta.size))]

    def jacobian(self, theta: Array, x: Array) -> Float[Array, "rows outputs parameters"]:
        """Return ∂outputs/∂θ for each row."""
        of_one_row = jax.jacrev(lambda theta, row: self.outputs(theta, row[:, None])[:, 0])
        return jax.vmap(of_one_row, in_axes=(None, 1))(theta, x)


def zeros_like_result(function: Callable, *args: ArrayLike) -> Params:
    """Return zeros in the form of a function's result, without compiling the function twice."""
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *args))
