"""What a user gives as a Flax `network=`: a module, or a function or class that makes one."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from actlab.snapshots import name_of

if TYPE_CHECKING:
    from flax.linen import Module

SWEPT = ("hidden", "activation", "steepness")
OFFERED = (*SWEPT, "outputs")

_USAGE = (
    "Give a flax.linen module, or a function or module class that makes one from any of "
    "hidden, activation, steepness and outputs."
)


def is_module(value: object) -> bool:
    """Tell an instance of a `flax.linen` module from anything else."""
    from flax import linen  # only those who use Flax wait for its import

    return isinstance(value, linen.Module)


def values_taken(source: Any) -> dict[str, bool]:
    """Return the offered values that a source names, and whether it has a default for each."""
    if is_module(source):
        return {}
    if not callable(source):
        raise ValueError(f'network is {source!r}, which is not "mlp" or notation. {_USAGE}')
    has_default = {
        name: each.default is not each.empty
        for name, each in inspect.signature(source).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    if unknown := [name for name in has_default if not has_default[name] and name not in OFFERED]:
        raise ValueError(
            f"The network {name_of(source)} needs {', '.join(unknown)}, which actlab cannot "
            f"supply. {_USAGE} functools.partial can fix other arguments."
        )
    return {name: has_default[name] for name in OFFERED if name in has_default}


def make_module(source: Any, values: Mapping[str, Any]) -> "Module":
    """Call a source with those of the values that it takes."""
    if is_module(source):
        return source
    taken = {name: values[name] for name in values_taken(source) if name in values}
    try:
        module = source(**taken)
    except Exception as error:  # the user's code can raise anything
        raise ValueError(
            f"The network {name_of(source)} failed when called with {taken} ({brief(error)}). "
            "hidden is an int, or a tuple for layers."
        ) from error
    if not is_module(module):
        raise ValueError(
            f"The network {name_of(source)} returned a {type(module).__name__}. {_USAGE}"
        )
    return module


def brief(error: Exception) -> str:
    """Return an exception's kind and first line."""
    return f"{type(error).__name__}: {error}".splitlines()[0]
