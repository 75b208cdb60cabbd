"""Load a program from the cache, or else compile it and leave it there.

An executable is kept under the hash of its traced operations, so a changed function never meets a
stale one. A program of actlab's own parts also gets a shortcut to that entry from its description,
so that it loads without tracing.
"""

import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

import jax
import numpy as np
from jax.experimental import serialize_executable
from jax.sharding import make_single_device_sharding
from jax.stages import Compiled, Lowered, Traced

from actlab.engine.cache import Cache, open_cache
from actlab.engine.descriptions import Description, digest
from actlab.engine.devices import Device, hardware
from actlab.engine.lapack import link_lapack, without_batches
from actlab.engine.provenance import LIBRARIES, versions
from actlab.garbage import collector_paused
from actlab.traces import full_text

# JAX's settings with these words in their names cannot change a program.
_HARMLESS_SETTINGS = ("cache", "log_", "logging", "dump", "traceback", "platform")
_withdrawn: set[str] = set()  # the options that this version of XLA has refused

# Tracing holds the interpreter. Taking turns lets the first program compile during the second's.
_ONE_TRACE = threading.RLock()


def executable(
    function: Callable[..., Any],
    arguments: tuple,
    device: Device,
    options: dict[str, Any],
    description: Description | None,
) -> Compiled:
    """Return `function`, compiled under this thread's JAX settings.

    Args:
        arguments: Pytrees of `jax.ShapeDtypeStruct`.
        options: For XLA.
        description: Of the function and the structure of its arguments, if they are actlab's own.
    """
    place = make_single_device_sharding(device)
    placed = jax.tree.map(lambda each: each.update(sharding=place), arguments)

    def trace(function: Callable[..., Any]) -> Traced:
        # Without its unused arguments, the text would not say which are used.
        return jax.jit(function, keep_unused=True).trace(*placed)

    def lower() -> tuple[Traced, Lowered]:
        with _ONE_TRACE, collector_paused():
            traced = trace(function)
            if device.platform == "cpu" and (looped := without_batches(traced)):
                traced = trace(looped)
            return traced, traced.lower()

    if (entries := open_cache()) is None:
        return _compile(lower()[1], options)
    leaves, inputs = jax.tree.flatten((arguments, {}))
    types = [(each.shape, each.dtype, each.weak_type) for each in leaves]
    context = digest(_environment(device), sorted(options.items()), types)

    shortcut = description and digest(context, versions()["actlab"], description.text)
    if shortcut and (found := entries.read(shortcut)):
        with suppress(Exception):  # whatever is wrong with an entry, compiling replaces it
            key, outputs = pickle.loads(found)
            return _load(entries, key, inputs, outputs, device)

    traced, lowered = lower()
    text = full_text(traced, lowered)
    if "callback" in text:  # its Python is not in the executable
        return _compile(lowered, options)
    key = digest(context, text.encode())
    try:
        program = _load(entries, key, inputs, lowered.out_tree, device)
    except Exception:
        program = _compile(lowered, _past_jax_cache(options))
        with suppress(Exception):  # not every backend can serialise every program
            serialised, *_ = serialize_executable.serialize(program)
            entries.write(key, pickle.dumps((serialised, "lapack_" in text)))
    if shortcut:
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            entries.write(shortcut, pickle.dumps((key, lowered.out_tree)))
    return program


def _environment(device: Device) -> list[Any]:
    """Return all that shapes an executable, other than the program and the compiler's options."""
    settings = [
        (name, value)
        for name, value in sorted(jax.config.values.items())
        if not any(word in name for word in _HARMLESS_SETTINGS)
    ]
    libraries = [versions()[name] for name in LIBRARIES]
    return [libraries, np.__version__, hardware(device), os.environ.get("XLA_FLAGS"), settings]


def _load(entries: Cache, key: bytes, inputs: Any, outputs: Any, device: Device) -> Compiled:
    if (entry := entries.read(key)) is None:
        raise KeyError(key)
    serialised, calls_lapack = pickle.loads(entry)
    if calls_lapack:
        link_lapack()
    return serialize_executable.deserialize_and_load(
        serialised, inputs, outputs, device.client, [device]
    )


def _past_jax_cache(options: dict[str, Any]) -> dict[str, Any]:
    """Miss JAX's own cache, if that is on: a program from there is serialised without its code."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        return options
    passes = filter(None, [options.get("xla_disable_hlo_passes"), f"no-such-pass-{uuid4()}"])
    return options | {"xla_disable_hlo_passes": ",".join(passes)}


def _compile(lowered: Lowered, options: dict[str, Any]) -> Compiled:
    """Compile with those of the options that this version of XLA still has."""
    known = {name: value for name, value in options.items() if name not in _withdrawn}
    try:
        return lowered.compile(known)
    except jax.errors.JaxRuntimeError as error:
        if not (refused := {name for name in known if f"'{name}'" in str(error)}):
            raise
        _withdrawn.update(refused)
        return _compile(lowered, known)
