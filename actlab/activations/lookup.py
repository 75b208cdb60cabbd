"""From whatever a user calls an activation to the `Activation` itself."""

import difflib
import re
from dataclasses import replace

from actlab.activations.catalogue import CATALOGUE
from actlab.activations.contract import Activation, Elementwise
from actlab.activations.custom import UserFunction, from_function
from actlab.activations.mixture import Mixed

ActivationLike = str | Activation | Elementwise


class _Name(str):
    """A name that remembers its activation."""

    activation: Activation


def name_of(activation: Activation) -> str:
    """Return a name from which `get` finds this activation, even if it is a user's "gelu"."""
    if CATALOGUE.get(activation.name) == activation:
        return activation.name
    name = _Name(activation.name)
    name.activation = activation
    return name


def _spelling(name: str) -> str:
    """Make "LeakyReLU", "leaky-relu" and "leaky_relu" the same."""
    return re.sub(r"[\s_-]", "", name).lower()


_BY_LETTER = {each.letter: each for each in CATALOGUE.values() if each.letter}
_BY_SPELLING = {
    _spelling(name): each for each in CATALOGUE.values() for name in (each.name, *each.aliases)
}


def get(spec: ActivationLike) -> Activation:
    """Return the activation that a name, an alias, a letter or a function stands for.

    Names ignore case, spaces, hyphens and underscores, and "tanh+sine" is a `mix`. Letters are
    case-sensitive. A function must be elementwise JAX code of one argument. The result holds a
    copy of it, which later changes to its globals or attributes do not reach. While it computes
    the same it gives an equal `Activation`, so its analysis and compiled programs are reused.

    Raises:
        ValueError: The name is unknown, or the function is not elementwise or cannot be traced.
    """
    if isinstance(spec, Activation):
        return spec if _is_fixed(spec) else replace(spec, function=UserFunction.of(spec.function))
    if isinstance(spec, _Name):
        return spec.activation
    if isinstance(spec, str):
        return mix(*map(_named, spec.split("+")))
    if callable(spec):
        return from_function(UserFunction.of(spec))
    raise ValueError(f"An activation is a name such as 'tanh' or a function, not {spec!r}.")


def mix(first: ActivationLike, *others: ActivationLike) -> Activation:
    """Let a layer's units take k activations in turn: unit j of the last axis gets number j mod k.

    The result is named like "tanh+sine", and lists the activations in `parts`.
    """
    parts = [part for each in (first, *others) for part in get(each).parts]
    return parts[0] if len(parts) == 1 else Mixed.of(parts)


def _is_fixed(activation: Activation) -> bool:
    """Tell actlab's own activations from one that a user has built around their function."""
    function = activation.function
    is_made_here = type(function).__module__.startswith("actlab.")
    return is_made_here or any(function is each.function for each in CATALOGUE.values())


def _named(name: str) -> Activation:
    if found := _BY_LETTER.get(name.strip()) or _BY_SPELLING.get(_spelling(name)):
        return found
    nearest = difflib.get_close_matches(_spelling(name), _BY_SPELLING, n=1)
    hint = f" Did you mean {_BY_SPELLING[nearest[0]].name!r}?" if nearest else ""
    raise ValueError(
        f"Unknown activation {name!r}.{hint} Choose from {', '.join(CATALOGUE)}, "
        f"or the letters {' '.join(_BY_LETTER)}."
    )
