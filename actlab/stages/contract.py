"""A stage is one fitted step of a model: a few arrays and the formula that uses them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import jax

# NumPy on the host, so that preparing a fold compiles nothing; JAX when predicting or explaining.
Values = Any

KINDS: dict[str, type["Stage"]] = {}


class Stage:
    """Maps `(..., rows, features)` to the same. A leading axis holds a committee's members."""

    def __call__(self, x: Values) -> Values:
        raise NotImplementedError


Chain = tuple[Stage, ...]
_S = TypeVar("_S", bound=Stage)


def static(**options: Any) -> Any:
    """Mark a field as part of a stage's description rather than one of its arrays."""
    return field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, field))
def stage(kind: type[_S]) -> type[_S]:
    """Make a frozen pytree of a stage, and let model files refer to it by its class name."""
    kind = jax.tree_util.register_dataclass(dataclass(frozen=True, eq=False)(kind))
    KINDS[kind.__name__] = kind
    return kind


def run(stages: Iterable[Stage], x: Values) -> Values:
    """Pass `x` through the stages in order."""
    for step in stages:
        x = step(x)
    return x


_PRECISION = ContextVar("precision", default="highest")


@contextmanager
def full_precision(on_processor: bool = False) -> Iterator[None]:
    """Apply to the products traced in a block or a decorated function, in this thread alone.

    Args:
        on_processor: Promise that they, and those in nested blocks, run on one. Its default is
            full precision, and from jax 0.12 asking for more makes small products slow.
    """
    token = _PRECISION.set("default" if on_processor else _PRECISION.get())
    try:
        with jax.default_matmul_precision(_PRECISION.get()):
            yield
    finally:
        _PRECISION.reset(token)
