"""Compile each program once, and quickly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from actlab.engine.descriptions import describe
from actlab.engine.devices import Device
from actlab.engine.executables import executable
from actlab.engine.rounds import widened
from actlab.stages import full_precision

RunFunction = Callable[[Any, Any], Any]

_MOST_PACKED = 256  # numbers in an array; a longer one is not worth copying to save a transfer

# The cores are shared out among runs; splitting single operations too only adds waiting.
ONE_CORE = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# Together these compile a training loop in under half the time, and it runs as fast. Other code
# can run three times as slowly, so a program may bring `compiler_options` of its own.
_CPU_OPTIONS = ONE_CORE | {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_use_fusion_emitters": False,
    # A call to the library costs more than a small sum, so it gets only the matrix products.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
# A loop that is one kernel cannot call the library, and is slow on a transposed factor.
KERNEL_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": f"{_CPU_OPTIONS['xla_disable_hlo_passes']},transpose-folding",
}
# From jax 0.12 a sum is vectorised only if it may be reordered, and without that training takes
# twice as long. XLA then reorders all other arithmetic too, which can undo a careful formula. So
# this is only for float32 programs that hold none of the user's code.
SUMS_NEED_REORDERING = jax.__version_info__ >= (0, 12)
_REORDERED_SUMS = {"xla_cpu_enable_fast_math": True} | {
    f"xla_cpu_fast_math_honor_{each}": True for each in ("nans", "infs", "division", "functions")
}
# Generating and timing kernels for the products makes compiling seven times as slow, for no gain.
_GPU_OPTIONS = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_exclude_nondeterministic_ops": True,  # or a repeated fit would round differently
}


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

    def shapes(self) -> list[jax.ShapeDtypeStruct]:
        """Return those of the packed arrays."""
        groups = [[self._leaves[at] for at in group] for group in self._groups]
        return [
            first.update(shape=(first.size + sum(each.size for each in rest),)) if rest else first
            for first, *rest in groups
        ]

    def pack(self, settings: Any) -> list[Any]:
        leaves = self._structure.flatten_up_to(settings)
        return [
            np.concatenate([leaves[at] for at in group], axis=None)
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


@lru_cache(maxsize=64)  # each holds some hundred memory maps, of which a process may have 65,530
def compiled(
    program: RunFunction, arguments: tuple, width: int, device: Device, float64: bool
) -> RunFunction:
    """Compile `program(data, settings)` for one run, or under `vmap` for `width` of them."""
    structure, leaves = arguments
    data, settings = structure.unflatten(jax.ShapeDtypeStruct(*each) for each in leaves)
    description = describe((program, structure, leaves, width))
    options = getattr(program, "compiler_options", None)
    if options is None:
        options = _options(device.platform, may_reorder=description is not None and not float64)
    if getattr(program, "in_kernels", False):
        options = options | KERNEL_OPTIONS

    def compile_for(function: RunFunction, settings: Any) -> RunFunction:
        with precision(float64):
            return executable(function, (data, settings), device, options, description)

    if width > 1:  # one transfer serves many runs, so packing would gain nothing
        wide = jax.tree.map(lambda each: each.update(shape=(width, *each.shape)), settings)
        return compile_for(widened(program, width, device.platform), wide)
    packing = _Packing(settings)
    packed = compile_for(lambda data, each: program(data, packing.unpack(each)), packing.shapes())
    return lambda data, settings: packed(data, packing.pack(settings))


def _options(platform: str, may_reorder: bool) -> dict[str, Any]:
    if platform == "cpu":
        return _CPU_OPTIONS | (_REORDERED_SUMS if may_reorder and SUMS_NEED_REORDERING else {})
    return _GPU_OPTIONS if platform == "gpu" else {}
