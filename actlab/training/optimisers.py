"""A user's optax transformation: a copy that stays as it was, and the length of its schedules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from actlab.snapshots import Snapshot, program_text

if TYPE_CHECKING:
    import optax

_PROBES = 256  # of a schedule, evenly spaced over the longest run
_SETTLED = 0.01  # of the largest step


@dataclass(frozen=True)
class UserOptimiser:
    """A function from the learning rate to a transformation, equal to others that do the same."""

    snapshot: Snapshot

    @staticmethod
    def of(given: Any) -> "UserOptimiser":
        """Take a transformation, or a function of the learning rate that makes one."""
        if isinstance(given, UserOptimiser):
            return given
        if not (callable(given) or hasattr(given, "update")):
            raise ValueError(f"trainer must be a name or an optax transformation, not {given!r}.")
        # It may treat the network's arrays otherwise than the one that it is traced on.
        return UserOptimiser(Snapshot.of(given, _text_of, is_complete=False))

    @property
    def takes_learning_rate(self) -> bool:
        """A finished transformation has its rate built in."""
        return not hasattr(self.snapshot.code, "update")

    def __call__(self, learning_rate: Array) -> "optax.GradientTransformation":
        return transformation(self.snapshot.code, learning_rate)


def transformation(given: Any, learning_rate: ArrayLike) -> "optax.GradientTransformationExtraArgs":
    """Return a transformation, or the one that a function makes of the learning rate."""
    import optax  # a third of a second that Levenberg-Marquardt does not need

    made = given if hasattr(given, "update") else given(jnp.asarray(learning_rate))
    return optax.with_extra_args_support(made)


def _text_of(given: Any) -> str:
    def step(weights: Array, learning_rate: Array) -> Any:
        made = transformation(given, learning_rate)
        return made.update(weights, made.init(weights), weights)[0]

    try:
        return program_text(step, (2, 3), ())
    except Exception:  # it needs the network's own parameters, or a line search's arguments
        return ""


def schedule_length(
    state: "optax.OptState", step_from: Callable[["optax.OptState"], Array], updates: ArrayLike
) -> Array | None:
    """Return the share of so many updates after which the steps keep their size.

    A schedule is hidden in its transformation, so its clock is set forward and a step is tried.
    Without a schedule the result is None.
    """

    def is_clock(node: Any) -> bool:  # by name, since optax keeps one of the classes private
        return "Schedule" in type(node).__name__ and "count" in getattr(node, "_fields", ())

    def size_at(share: Array) -> Array:
        def set_forward(node: Any) -> Any:
            if not is_clock(node):
                return node
            return node._replace(count=(share * updates).astype(node.count.dtype))

        return jnp.linalg.norm(step_from(jax.tree.map(set_forward, state, is_leaf=is_clock)))

    if not any(map(is_clock, jax.tree.leaves(state, is_clock))):
        return None
    shares = jnp.linspace(0, 1, _PROBES + 1)
    sizes = lax.map(size_at, shares)
    unsettled = jnp.abs(sizes - sizes[-1]) >= _SETTLED * sizes.max()
    return jnp.where(unsettled, shares + 1 / _PROBES, 0).max()
