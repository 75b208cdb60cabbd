"""A user's function as an activation."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from actlab.activations.contract import Activation
from actlab.activations.features import (
    continuity_of,
    find_active,
    find_breaks,
    find_gain,
    find_range,
)
from actlab.activations.sampling import BLOCK, Sampler, finest_sampler, probing
from actlab.snapshots import Snapshot, brief, name_of, program_text

ADVICE = (
    "An activation takes one array and treats each element on its own. Write it with jax.numpy, "
    "using jnp.where in place of `if`, as in `lambda x: jnp.where(x > 0, x, jnp.tanh(x))`."
)


@dataclass(frozen=True)
class UserFunction:
    """A callable as it was when `of` met it, made to return its input's dtype."""

    name: str
    snapshot: Snapshot

    @staticmethod
    def of(function: Callable[[Array], Any]) -> "UserFunction":
        """Refuse a function that JAX cannot trace, or that changes its input's shape."""
        name = name_of(function)
        with probing():
            return UserFunction(name, Snapshot.of(function, functools.partial(_checked_text, name)))

    def __call__(self, x: Array) -> Array:
        return jnp.asarray(self.snapshot.code(x)).astype(x.dtype)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from 0.3.0 holds the function itself.
        vars(self).update(vars(self.of(state["function"])) if "function" in state else state)


@functools.lru_cache(maxsize=256)
def from_function(wrapped: UserFunction) -> Activation:
    """Check a user's function and measure the facts that training needs."""
    name = wrapped.name
    with probing():
        f = finest_sampler(wrapped)
        _check_elementwise(f, name)
        active = find_active(f)
        continuity = continuity_of(find_breaks(f, active))
        return Activation(name, wrapped, find_range(f, active), active, find_gain(f), continuity)


def _checked_text(name: str, function: Callable[[Array], Any]) -> str:
    layer = jax.ShapeDtypeStruct((2, 3), jnp.float32)
    try:
        output = jax.eval_shape(lambda x: jnp.asarray(function(x)), layer)
        text = program_text(function, (BLOCK,))
    except Exception as error:  # the user's code can raise anything
        reason = brief(error)
        raise ValueError(f"JAX cannot trace the activation {name!r} ({reason}) {ADVICE}") from error
    if output.shape != layer.shape or output.dtype.kind == "c":
        raise ValueError(
            f"The activation {name!r} must return one real number per element, but for shape "
            f"{layer.shape} it returned {output.dtype} of shape {output.shape}. {ADVICE}"
        )
    return text


def _check_elementwise(f: Sampler, name: str) -> None:
    # Move half of the inputs and replace the rest: an elementwise function takes no notice.
    x = np.linspace(-3, 5, BLOCK)
    moved = np.concatenate([x[::2], 2 * x[::2]])
    if not np.allclose(f(x)[::2], f(moved)[: BLOCK // 2], atol=1e-12, equal_nan=True):
        raise ValueError(
            f"The activation {name!r} is not elementwise: an output depends on other elements, "
            f"as in softmax or normalisation. {ADVICE}"
        )
