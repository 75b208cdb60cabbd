"""Compile whole loops into single kernels, which a processor runs with no dispatch between steps.

Without dispatch, small blocks of rows cost no more than one product over all rows, so one program
can serve tables of every length. XLA writes these kernels itself: they can hold no factorisation
and no callback, and only small products are quick.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.core import eval_jaxpr
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.networks import MLP, Factor, Params
from actlab.stages import full_precision
from actlab.training.objectives import Rows, TableObjective

# The room for a table's inputs. A kernel gains only while they stay in the cache. Later versions of
# XLA ignore the request from 256 kB on, and it makes no promise for those that have not been tried.
_VERSION = jax.__version_info__
KERNEL_BYTES = 2**20 if _VERSION < (0, 11) else 250_000 if _VERSION < (0, 13) else 0

# XLA vectorises a product in a kernel only up to (32 × 128) @ (128 × 128).
KERNEL_UNITS = 32
KERNEL_ROWS = 64

_Result = TypeVar("_Result")


def in_one_kernel(function: Callable[[], _Result]) -> _Result:
    """Call a function, which takes its arrays from its closure, as one kernel.

    If it multiplies matrices, its program must be compiled with the engine's `KERNEL_OPTIONS`.
    """
    with full_precision(on_processor=True):
        traced, shapes = jax.make_jaxpr(function, return_shape=True)()

    @jax.jit
    def kernel(inputs: list[Array]) -> Any:
        # XLA aborts if such a kernel has an unused input, so a number of each is handed back.
        return eval_jaxpr(traced.jaxpr, inputs), [each.ravel()[:1] for each in inputs]

    (first, *others), kept = kernel(traced.consts)
    first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")  # marks the call
    results, _ = lax.optimization_barrier(([first, *others], kept))
    return jax.tree.structure(shapes).unflatten(results)


def product_in_tiles(left: Array, right: Array) -> Array:
    """Return `left @ right` as products that are small enough to be quick in a kernel."""
    firsts = range(0, len(left), KERNEL_UNITS)
    return jnp.concatenate([left[first : first + KERNEL_UNITS] @ right for first in firsts])


@dataclass(frozen=True)
class KernelObjective(TableObjective):
    """An MLP's loss over small blocks, with no work in a block but that on its own rows.

    Attributes:
        transposed: `rows.x` again, as the gradient's product reads it.
    """

    network: MLP
    transposed: Float[Array, "rows inputs"] = field(kw_only=True)

    def loss_and_gradient(self, theta: Array, thinning: ArrayLike = 0) -> tuple[Array, Array]:
        layers, to_theta = jax.vjp(
            lambda theta: self.network.scaled_layers(self.unravel(theta), self.settings), theta
        )

        def of_block(rows: Rows, transposed: Array) -> Params:
            def loss(layers: Any) -> Array:
                outputs = self.network.apply_scaled(layers, rows.x, transposed, self.settings)
                return rows.weight @ self.criterion.per_row(outputs, rows.y)

            return jax.value_and_grad(loss)(layers)

        loss, gradient = self._total(of_block, self._thinned(thinning), self.transposed)
        return loss, to_theta(gradient)[0] / 2

    def sum_over_layers(self, function: Callable[[list[Factor]], Params], theta: Array) -> Params:
        return in_one_kernel(lambda: TableObjective.sum_over_layers(self, function, theta))
