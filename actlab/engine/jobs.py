"""The units of work."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from actlab.engine.compilation import Program


@dataclass(frozen=True, eq=False)
class Job:
    """What many runs have in common. Each is a call of `program(shared, own)`.

    Attributes:
        program: A pure, hashable function. Equal programs are compiled once.
        shared: A pytree of NumPy arrays, copied to each device once.
        footprint: About how many bytes one run needs. Larger runs start first.
        stored_as: The same job without what cannot affect its results, which keys them in a store.
    """

    program: Program
    shared: Any
    footprint: int
    stored_as: "Job | None" = None


class Run(NamedTuple):
    """One call. `own` is a pytree of small NumPy arrays, over which chunks are vmapped."""

    job: Job
    own: Any


@dataclass(frozen=True, eq=False)
class Kind:
    """What is compiled once for many chunks. Programs are slow to hash, so it is known by identity.

    Attributes:
        arguments: Their `signature`.
        width: The runs are padded to this many.
    """

    program: Program
    arguments: tuple
    width: int


class Chunk(NamedTuple):
    """Runs of one job that execute together.

    Attributes:
        positions: Where the runs stand in the caller's list.
    """

    job: Job
    kind: Kind
    positions: list[int]
