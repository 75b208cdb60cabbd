"""What an executor's worker does. It keeps the programs and arrays that it has been sent."""

import pickle
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import jax

from actlab.engine.compilation import compiled, precision, signature
from actlab.engine.devices import find_devices
from actlab.engine.local import blas, call
from actlab.engine.provenance import differences

KEPT_BYTES = 2**28  # of parcels that are not in use


@dataclass(frozen=True)
class Label:
    """Where a program or an array is: in which parcel, and at which place."""

    parcel: str
    place: int


class Order(NamedTuple):
    """A chunk as it travels, with labels in place of the program and of each shared array."""

    program: Label
    shared: Any
    own: list[Any]
    width: int


class Reply(NamedTuple):
    """Each run's result and the seconds they took to compute, or else the parcels lacking.

    The results are pickled in one piece, since Dask would send each small array on its own.
    """

    results: bytes
    seconds: float
    lacking: frozenset[str] = frozenset()


_kept: OrderedDict[str, tuple[list[Any], int]] = OrderedDict()  # with their sizes, oldest first
_UNPACKING = threading.Lock()
_COMPILING = threading.Lock()  # a worker's threads would otherwise each compile the program


def work(
    orders: bytes,
    needs: frozenset[str],
    parcels: dict[str, bytes],
    platform: str | None,
    float64: bool,
    expected: dict[str, str],
) -> Reply:
    """Carry out some pickled orders on one core, or on this worker's first accelerator."""
    if other := differences(expected):
        raise ValueError(
            f"The sweep was started with {other}, which a worker has. Give every machine the same "
            "environment, and restart the workers after an upgrade."
        )
    held = _unpack(parcels, needs)
    if lacking := frozenset(needs - held.keys()):
        return Reply(b"", 0.0, lacking)

    def find(label: Label) -> Any:
        return held[label.parcel][label.place]

    device, results, seconds = find_devices(platform)[0], [], 0.0
    blas().limit(limits=1)
    with precision(float64):
        for _, group in groupby(pickle.loads(orders), lambda each: (each.program, each.shared)):
            first, *_ = alike = list(group)
            shared = jax.device_put(jax.tree.map(find, first.shared), device)
            arguments = signature(shared, first.own[0])
            with _COMPILING:
                program = compiled(find(first.program), arguments, first.width, device, float64)
            start = time.perf_counter()
            for order in alike:  # one at a time, since this worker may use only one core
                results += call(program, [(shared, order.own)], order.width, device)
            seconds += time.perf_counter() - start
    return Reply(pickle.dumps(results), seconds)


def _unpack(parcels: dict[str, bytes], needs: frozenset[str]) -> dict[str, list[Any]]:
    """Keep new parcels, forget the least recently used, and return those needed."""
    with _UNPACKING:
        for name in parcels.keys() - _kept.keys():
            _kept[name] = pickle.loads(parcels[name]), len(parcels[name])
        held = {name: _kept[name][0] for name in needs & _kept.keys()}
        for name in held:
            _kept.move_to_end(name)
        spare = sum(size for name, (_, size) in _kept.items() if name not in held)
        while spare > KEPT_BYTES:
            spare -= _kept.popitem(last=False)[1][1]
        return held
