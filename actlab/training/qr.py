"""Linear least squares by QR, which keeps the digits that forming JᵀJ would lose.

This is modified Gram-Schmidt on [J | r], which is as accurate as Householder's method when r is
treated as one more column. It is written out because for thousands of small problems a LAPACK
call costs more than its arithmetic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float


class QR(NamedTuple):
    """[J | r] = Q·R, with J's dependent columns left out of Q.

    Attributes:
        upper: The columns of R, of which the last is Qᵀr.
        recipes: Row k weighs the columns of [J | r] to give what is new in column k. For a
            dependent column that is nothing, so the row is a null vector of J.
        precisions: 1 / R_kk², or 0 for a dependent column. (JᵀJ)⁻¹ = Σ precision·recipe·recipeᵀ.
        norms: The squared length of each column of [J | r].
    """

    upper: Float[Array, "parameters+1 parameters"]
    recipes: Float[Array, "parameters+1 parameters"]
    precisions: Float[Array, " parameters"]
    norms: Float[Array, " parameters+1"]

    @property
    def solution(self) -> Array:
        """The p that minimises ‖J·p + r‖."""
        return self.recipes[-1]

    def inverse_form(self, vector: Array) -> Array:
        """Return vᵀ·(JᵀJ)⁻¹·v."""
        return jnp.sum(self.precisions * jnp.sum(self.recipes[:-1] * vector[None], axis=1) ** 2)


@jax.jit
def factorise(columns: Float[Array, "columns rows"]) -> QR:
    """Factorise [J | r], given with one column in each row."""
    size = len(columns) - 1
    norms = jnp.sum(columns * columns, axis=1)
    rounding = (500 * jnp.finfo(columns.dtype).eps) ** 2 * norms

    def remove(carry: tuple[Array, Array], step: tuple[Array, Array]) -> tuple[tuple, tuple]:
        """Subtract from every later column its projection on column k."""
        (columns, recipes), (k, negligible) = carry, step
        products = jnp.sum(columns * _row(columns, k), axis=1)
        length = _row(products, k)[0]
        precision = jnp.where(length > negligible, 1 / length, 0)
        order = lax.iota(k.dtype, size + 1)
        shares = jnp.where(order > k, products * precision, 0)[:, None]
        carry = columns - shares * _row(columns, k), recipes - shares * _row(recipes, k)
        return carry, (jnp.where(order >= k, products * jnp.sqrt(precision), 0), precision)

    start = columns, jnp.eye(size + 1, size, dtype=columns.dtype)
    (_, recipes), (upper, precisions) = lax.scan(remove, start, (jnp.arange(size), rounding[:-1]))
    return QR(upper.T, recipes, precisions, norms)


def _row(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, allow_negative_indices=False)
