"""L-BFGS that starts from an approximation of JᵀJ instead of from the identity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.training import kronecker
from actlab.training.kernels import KernelObjective, in_one_kernel
from actlab.training.loop import Problem, State, noise_share, select

_PAIRS = 10  # of moves and changes of gradient that are remembered
_DAMPING = 0.15  # of the objective's value, so that it fades as the fit improves


class Curvature(NamedTuple):
    """The latest moves s and changes of gradient y, in a ring, for the compact form of L-BFGS.

    Attributes:
        inverse: The inverse of R, where R[i, j] = sᵢ·yⱼ if pair i is no newer than pair j.
        products: The diagonal of R.
        scale: The factor on the first guess, which drifts toward making steps the right length.
    """

    s: Float[Array, "pairs parameters"]
    y: Float[Array, "pairs parameters"]
    inverse: Float[Array, "pairs pairs"]
    products: Float[Array, " pairs"]
    scale: Array

    @staticmethod
    def empty(theta: Array) -> "Curvature":
        pairs, square = (jnp.zeros((_PAIRS, size), theta.dtype) for size in (theta.size, _PAIRS))
        return Curvature(pairs, pairs, square, square[0], jnp.ones((), theta.dtype))

    def added(self, oldest: Array, s: Array, y: Array, promised: Array) -> "Curvature":
        """Replace the oldest pair, or just drop it if the new one curves the wrong way.

        `promised` is what s·y would have been had the curvature along s been known.
        """
        product = s @ y
        usable = (product > 1e-20) & jnp.isfinite(product)
        all_s, all_y = (
            lax.dynamic_update_index_in_dim(
                old, jnp.where(usable, new, 0), oldest, 0, allow_negative_indices=False
            )
            for old, new in ((self.s, s), (self.y, y))
        )
        slot = jnp.arange(_PAIRS) == oldest
        inverse = jnp.where(slot[:, None] | slot[None, :], 0, self.inverse)
        new_column = jnp.where(slot, 1, -_times(inverse, all_s @ y)) / product
        new_column = jnp.where(usable, new_column, 0)
        ratio = jnp.where(usable, jnp.clip(promised / product, 0.25, 4), 1)
        return Curvature(
            all_s,
            all_y,
            jnp.where(slot[None, :], new_column[:, None], inverse),
            jnp.where(slot, jnp.where(usable, product, 0), self.products),
            self.scale * lax.sqrt(lax.sqrt(ratio)),
        )

    def solve(self, first_guess: Callable[[Array], Array], gradient: Array) -> Array:
        """Apply the inverse Hessian that the pairs make of a first guess (Byrd et al., 1994)."""
        alpha = _times(self.inverse, self.s @ gradient)
        guessed = self.scale * first_guess(gradient - alpha @ self.y)
        return guessed + _times(self.inverse.T, self.products * alpha - self.y @ guessed) @ self.s


def _times(small: Array, vector: Array) -> Array:
    """Return `small @ vector` in a form that fuses with its neighbours, as a product does not."""
    return (small * vector[None]).sum(axis=1)


class LBFGSMemory(NamedTuple):
    """The best point so far, with the objective's half-gradient and the next step's length.

    Attributes:
        opening: The objective when it was first evaluated on the present sample.
    """

    theta: Array
    value: Array
    gradient: Array
    length: Array
    history: Curvature
    thinning: Array
    opening: Array

    @staticmethod
    def unevaluated(theta: Array, history: Curvature, thinning: ArrayLike = 0) -> "LBFGSMemory":
        """With no gradient yet, the first move goes nowhere and evaluates θ."""
        value, length = jnp.asarray(jnp.inf, theta.dtype), jnp.ones((), theta.dtype)
        return LBFGSMemory(
            theta, value, jnp.zeros_like(theta), length, history, jnp.asarray(thinning), value
        )


@dataclass(frozen=True)
class LBFGS:
    """Each step refreshes a Kronecker approximation of JᵀJ and tries up to 20 quasi-Newton moves.

    A move that fails to lower the objective is halved. It takes about five moves to gain what a
    Levenberg-Marquardt step gains, but each costs only a gradient.

    Attributes:
        tolerance: A run has converged when a step lowers the objective by less than the fraction
            `tolerance` × `noise_share`.
        samples_first: Fit a long table on a sample, which grows fourfold each time the search
            settles. Moves are dear there, so a step has only 10.
        uncorrelated: Whether the inputs are known to be, which makes the approximation cheaper.
    """

    tolerance: float = 0.02
    max_steps: int = 250
    patience: int = 3
    samples_first: bool = True
    uncorrelated: bool = False

    def init(self, problem: Problem) -> State:
        start, thinning = problem.start, self._thinnings(problem)
        return State.at_start(
            problem, LBFGSMemory.unevaluated(start, Curvature.empty(start), thinning)
        )

    def resume(self, problem: Problem, state: State) -> State:
        """Carry on after the penalties have changed, on all the data."""
        return state._replace(inner=LBFGSMemory.unevaluated(state.theta, state.inner.history))

    def step(self, problem: Problem, state: State) -> State:
        before: LBFGSMemory = state.inner
        # Before the first evaluation, a loss of 1 per observation is a fair guess.
        level = jnp.where(state.value > 0, state.value, problem.objective.observations)
        grams = kronecker.grams_at(problem.objective, before.theta, self.uncorrelated)
        first_guess = kronecker.inverse(grams, state.penalties + _DAMPING * level)

        def move(iteration: Array, search: LBFGSMemory) -> LBFGSMemory:
            step = -search.length * search.history.solve(first_guess, search.gradient)
            theta = search.theta + step
            loss, gradient = problem.objective.loss_and_gradient(theta, before.thinning)
            value, gradient = loss + state.penalties @ theta**2, gradient + state.penalties * theta
            accepted = (value < search.value) & jnp.isfinite(gradient @ step)
            promised = -search.length * (search.gradient @ step)
            oldest, change = lax.rem(iteration, _PAIRS), gradient - search.gradient
            return search._replace(
                theta=jnp.where(accepted, theta, search.theta),
                value=jnp.where(accepted, value, search.value),
                gradient=jnp.where(accepted, gradient, search.gradient),
                opening=jnp.where(jnp.isinf(search.value), value, search.opening),
                length=jnp.where(accepted, 1, search.length / 2),
                history=search.history.added(oldest, step, change, promised),
            )

        is_sampled = self._thinnings(problem) > 0
        turns = 2 - is_sampled  # of the ring, so that every step starts at the same slot
        moves = partial(lax.fori_loop, 0, turns * _PAIRS, move, before)
        is_one_kernel = isinstance(problem.objective, KernelObjective)
        after: LBFGSMemory = in_one_kernel(moves) if is_one_kernel else moves()
        worthwhile = self.tolerance * noise_share(problem, after.theta, least=0.05)
        mark = jnp.minimum(before.value, after.opening)
        settled = after.value >= mark * (1 - jnp.sign(mark) * worthwhile)
        state = state._replace(
            theta=after.theta, value=after.value, converged=settled & (before.thinning == 0)
        )
        if is_sampled is not False:  # it is traced in a program for any length
            fuller = LBFGSMemory.unevaluated(after.theta, after.history, before.thinning - 1)
            after = select(settled & (before.thinning > 0), fuller, after)
        return state._replace(inner=after)

    def _thinnings(self, problem: Problem) -> int | Array:
        return problem.objective.thinnings(problem.start) if self.samples_first else 0
