"""Name a run by all that can change its result, and by nothing else.

That is its data, its settings, the libraries' versions and its program. A program of actlab's own
parts is known by its fields and by the code of the modules that it uses. One that holds a user's
code is traced, which takes longer but sees every function, global and constant of that code.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from types import FunctionType
from typing import Any

import jax
import numpy as np

from actlab.activations import Activation
from actlab.activations.catalogue import CATALOGUE
from actlab.engine.compilation import precision, signature
from actlab.engine.jobs import Job, Run
from actlab.engine.provenance import LIBRARIES, SOURCE, versions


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
            data = map(self._of_array, jax.tree.leaves(job.data))
            self._jobs[run.job] = digest(self._of_program(job, run.settings), *data)
        return digest(self._jobs[run.job], *map(np.asarray, jax.tree.leaves(run.settings)))

    def _of_array(self, array: Any) -> bytes:
        if id(array) not in self._arrays:
            self._arrays[id(array)] = array, digest(np.asarray(array))
        return self._arrays[id(array)][1]

    def _of_program(self, job: Job, settings: Any) -> bytes:
        structure, _ = arguments = signature(job.data, settings)
        if (job.program, arguments) not in self._programs:
            # The compiler's options affect rounding, and the arguments' classes have methods.
            modules = {precision.__module__, *_modules_of_nodes(structure)}
            try:
                text = _describe(job.program, modules)
            except _ForeignCodeError:
                with precision(self._float64):
                    text = jax.jit(job.program).lower(job.data, settings).as_text()
            leaves = jax.tree.leaves_with_path((job.data, settings))
            paths = [jax.tree_util.keystr(path) for path, _ in leaves]
            libraries = [versions()[name] for name in LIBRARIES]
            code = SOURCE.code_hash(modules)
            self._programs[job.program, arguments] = digest(
                libraries, code, self._float64, paths, text
            )
        return self._programs[job.program, arguments]


def _modules_of_nodes(structure: Any) -> Iterator[str]:
    """Yield the module of each container's class in a pytree's structure."""
    if node := structure.node_data():
        yield node[0].__module__
    for child in structure.children():
        yield from _modules_of_nodes(child)


class _ForeignCodeError(Exception):
    """A value is not determined by its name and actlab's source."""


def _describe(value: Any, modules: set[str]) -> Any:
    """Write a program as names and plain values, and add where its parts are from to `modules`."""

    def name(definition: Any) -> str:
        if not definition.__module__.startswith("actlab."):
            raise _ForeignCodeError
        modules.add(definition.__module__)
        return f"{definition.__module__}.{definition.__qualname__}"

    if value is None or isinstance(value, str | int | float | np.generic | np.dtype | Enum):
        return value
    if isinstance(value, Activation) and CATALOGUE.get(value.name) == value:
        modules.add("actlab.activations.catalogue")
        return "activation", value.name
    if isinstance(value, tuple | list):
        modules.add(type(value).__module__)
        return [_describe(each, modules) for each in value]
    if isinstance(value, FunctionType) and "<" not in value.__qualname__:  # no lambda or closure
        return name(value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, each.name) for each in fields(value)]
        return name(type(value)), _describe(parts, modules)
    raise _ForeignCodeError
