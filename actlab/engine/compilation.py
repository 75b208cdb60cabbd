"""Compile each program once, and quickly."""

import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import platformdirs
from jax.sharding import make_single_device_sharding

from actlab.engine.devices import Device
from actlab.stages import full_precision

RunFunction = Callable[[Any, Any], Any]

CACHE_BYTES = 256 * 2**20
_MOST_PACKED = 256  # numbers in an array; a longer one is not worth copying to save a transfer

# Together these compile a training loop in under half the time, and it runs as fast.
_CPU_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_prefer_vector_width": 512,
    # The cores are shared out among runs; splitting single operations too only adds waiting.
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_use_fusion_emitters": False,
}
# From jax 0.12 a sum is vectorised only if it may be reordered. Without that, training takes twice
# as long. Nothing else is relaxed, and nothing at all for those who ask for float64.
_REORDERED_SUMS = {"xla_cpu_enable_fast_math": True} | {
    f"xla_cpu_fast_math_honor_{each}": True for each in ("nans", "infs", "division", "functions")
}
# Generating and timing kernels for the products makes compiling seven times as slow, for no gain.
_GPU_OPTIONS = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_exclude_nondeterministic_ops": True,  # or a repeated fit would round differently
}
_withdrawn: set[str] = set()  # the options that this version of XLA has refused

# Tracing holds the interpreter. Taking turns lets the first program compile during the second's.
_ONE_TRACE = threading.RLock()


@contextmanager
def precision(float64: bool) -> Iterator[None]:
    """Set the number type for this thread alone, and keep GPUs from rounding products to TF32."""
    with jax.enable_x64(float64), full_precision():
        yield


def signature(*arguments: Any) -> tuple:
    """Return all that compiling needs to know of some arguments, in hashable form."""
    leaves, structure = jax.tree.flatten(arguments)
    return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


class _Packing:
    """Gathers a run's small arrays into one per dtype, since each array costs a transfer."""

    def __init__(self, settings: Any) -> None:
        self._leaves, self._structure = jax.tree.flatten(settings)
        groups: dict[Any, list[int]] = {}
        for at, leaf in enumerate(self._leaves):
            groups.setdefault(str(leaf.dtype) if leaf.size <= _MOST_PACKED else at, []).append(at)
        self._groups = list(groups.values())

    def pack(self, settings: Any, xp: Any = np) -> list[Any]:
        leaves = self._structure.flatten_up_to(settings)
        return [
            xp.concatenate([leaves[at] for at in group], axis=None)
            if len(group) > 1
            else leaves[group[0]]
            for group in self._groups
        ]

    def unpack(self, packed: list[jax.Array]) -> Any:
        leaves = {}
        for group, array in zip(self._groups, packed, strict=True):
            sizes = [self._leaves[at].size for at in group]
            parts = jax.lax.split(array, sizes) if len(group) > 1 else [array]
            for at, part in zip(group, parts, strict=True):
                leaves[at] = part.reshape(self._leaves[at].shape)
        return self._structure.unflatten(leaves[at] for at in sorted(leaves))


@lru_cache(maxsize=128)  # each holds some hundred memory maps, of which a process may have 65,530
def compiled(
    program: RunFunction, arguments: tuple, width: int, device: Device, float64: bool
) -> RunFunction:
    """Compile `program(data, settings)` for one run, or under `vmap` for `width` of them."""
    structure, leaves = arguments
    data, settings = structure.unflatten(jax.ShapeDtypeStruct(*each) for each in leaves)
    place = make_single_device_sharding(device)

    def compile_for(function: RunFunction, settings: Any) -> RunFunction:
        placed = jax.tree.map(lambda each: each.update(sharding=place), (data, settings))
        with _ONE_TRACE:
            lowered = jax.jit(function).lower(*placed)
        return _compile(lowered, _options(device.platform, float64))

    with precision(float64):
        if width > 1:  # one transfer serves many runs, so packing would gain nothing
            wide = jax.tree.map(lambda each: each.update(shape=(width, *each.shape)), settings)
            return compile_for(jax.vmap(program, in_axes=(None, 0)), wide)
        packing = _Packing(settings)
        packed = jax.eval_shape(partial(packing.pack, xp=jnp), settings)
        executable = compile_for(lambda data, each: program(data, packing.unpack(each)), packed)
    return lambda data, settings: executable(data, packing.pack(settings))


def _options(platform: str, float64: bool) -> dict[str, Any]:
    if platform == "cpu":
        return _CPU_OPTIONS if float64 else _CPU_OPTIONS | _REORDERED_SUMS
    return _GPU_OPTIONS if platform == "gpu" else {}


def _compile(lowered: jax.stages.Lowered, options: dict[str, Any]) -> jax.stages.Compiled:
    """Compile with those of the options that this version of XLA still has."""
    known = {name: value for name, value in options.items() if name not in _withdrawn}
    try:
        return lowered.compile(known)
    except jax.errors.JaxRuntimeError as error:
        if not (refused := {name for name in known if f"'{name}'" in str(error)}):
            raise
        _withdrawn.update(refused)
        return _compile(lowered, known)


def enable_compilation_cache(folder: str | Path | None = None) -> Path:
    """Keep compiled programs on disk, so that later processes start sooner, and return the folder.

    This sets JAX's own cache for the whole process, so call it before anything compiles. The
    folder is private to the user, since its files are run as code, and holds at most 256 MB.
    """
    path = Path(folder or platformdirs.user_cache_path("actlab") / "compiled")
    path.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    path.chmod(stat.S_IRWXU)
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    return path
