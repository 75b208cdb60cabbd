"""Name a run by its content, so that any process finds it again and any change is noticed."""

import hashlib
from dataclasses import fields, is_dataclass
from enum import Enum
from types import FunctionType
from typing import Any

import jax
import numpy as np

from actlab.activations import Activation
from actlab.activations.catalogue import CATALOGUE
from actlab.engine.compilation import Program, precision, signature
from actlab.engine.jobs import Job, Run
from actlab.engine.provenance import versions


def digest(*parts: Any) -> bytes:
    """Hash bytes, arrays with their type and shape, and anything else by its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | np.generic):
            total.update(f"{part.dtype.str}{part.shape}".encode())
            part = part.tobytes()
        data = part if isinstance(part, bytes) else repr(part).encode()
        total.update(len(data).to_bytes(8, "little"))
        total.update(data)
    return total.digest()[:16]


class Keys:
    """The keys of one call's runs. What several runs share is hashed once."""

    def __init__(self, float64: bool) -> None:
        self._float64 = float64
        self._jobs: dict[Job, bytes] = {}
        self._programs: dict[tuple, bytes] = {}
        self._arrays: dict[int, tuple[Any, bytes]] = {}  # holding the array keeps its id in use

    def of(self, run: Run) -> bytes:
        if run.job not in self._jobs:
            job = run.job.stored_as or run.job
            shared = map(self._of_array, jax.tree.leaves(job.shared))
            self._jobs[run.job] = digest(self._of_program(job, run.own), *shared)
        return digest(self._jobs[run.job], *map(np.asarray, jax.tree.leaves(run.own)))

    def _of_array(self, array: Any) -> bytes:
        if id(array) not in self._arrays:
            self._arrays[id(array)] = array, digest(np.asarray(array))
        return self._arrays[id(array)][1]

    def _of_program(self, job: Job, own: Any) -> bytes:
        kind = job.program, signature(job.shared, own)
        if kind not in self._programs:
            arguments = jax.tree.leaves_with_path((job.shared, own))
            paths = [jax.tree_util.keystr(path) for path, _ in arguments]
            text = _text_of(job.program, job.shared, own, self._float64)
            self._programs[kind] = digest(versions(), self._float64, paths, text)
        return self._programs[kind]


def _text_of(program: Program, shared: Any, own: Any, float64: bool) -> str:
    """Spell out a program of actlab's own parts, and trace one that holds other code.

    Tracing takes longer, but sees every function, global and constant that the code uses.
    """
    try:
        return repr(_spell(program))
    except _ForeignCodeError:
        with precision(float64):
            return jax.jit(program).lower(shared, own).as_text()


class _ForeignCodeError(Exception):
    """A value is not determined by its name and actlab's source."""


def _spell(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | np.generic | np.dtype | Enum):
        return value
    if isinstance(value, Activation) and CATALOGUE.get(value.name) == value:
        return "activation", value.name
    if isinstance(value, tuple | list):
        return [_spell(each) for each in value]
    if isinstance(value, FunctionType) and "<" not in value.__qualname__:  # no lambda or closure
        return _name_in_actlab(value)
    if is_dataclass(value) and not isinstance(value, type):
        return _name_in_actlab(type(value)), [_spell(getattr(value, f.name)) for f in fields(value)]
    raise _ForeignCodeError


def _name_in_actlab(definition: Any) -> str:
    if not definition.__module__.startswith("actlab."):
        raise _ForeignCodeError
    return f"{definition.__module__}.{definition.__qualname__}"
