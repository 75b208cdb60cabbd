"""Cut runs into chunks, with one width per program so that each compiles once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax

from actlab.engine.compilation import Program, signature
from actlab.engine.jobs import Chunk, Job, Kind, Run

_FULL_CHUNK = 128  # with fewer runs, a GPU spends its time on starting kernels
_POOLED_BYTES = 2**28


def plan(runs: Sequence[Run], widest: int, room: int) -> list[Chunk]:
    """Return the chunks, the largest runs first.

    Args:
        widest: The most runs in a chunk.
        room: The bytes that a chunk may fill.
    """
    chunks = []
    for (program, arguments), jobs in _alike(runs).items():
        most = max(1, min(widest, room // max(job.footprint for job in jobs)))
        width = _width(max(map(len, jobs.values())), most)
        kind = Kind(program, arguments, width)
        chunks += [
            Chunk(job, kind, positions[start : start + width])
            for job, positions in jobs.items()
            for start in range(0, len(positions), width)
        ]
    return chunks


def pooled(runs: Sequence[Run], widest: int) -> list[Run]:
    """Merge the jobs of a program that have too few runs to fill a chunk.

    Each run then carries its own copy of what its job shared, such as its fold.
    """
    result = list(runs)
    for (program, _), jobs in _alike(runs).items():
        first, counts = next(iter(jobs)), [len(positions) for positions in jobs.values()]
        copies = sum(counts) * sum(leaf.nbytes for leaf in jax.tree.leaves(first.shared))
        if len(jobs) > 1 and max(counts) < min(widest, _FULL_CHUNK) and copies <= _POOLED_BYTES:
            merged = Job(_SelfContained(program), None, first.footprint)
            for job, positions in jobs.items():
                for at in positions:
                    result[at] = Run(merged, (job.shared, runs[at].own))
    return result


@dataclass(frozen=True)
class _SelfContained:
    program: Program

    def __call__(self, _: None, arguments: tuple) -> Any:
        return self.program(*arguments)


def _alike(runs: Sequence[Run]) -> dict[tuple, dict[Job, list[int]]]:
    """Group the runs' positions by what they compile to, and then by job."""
    by_job: dict[Job, list[int]] = defaultdict(list)
    for position, run in enumerate(runs):
        by_job[run.job].append(position)
    groups: dict[tuple, dict[Job, list[int]]] = defaultdict(dict)
    for job, positions in sorted(by_job.items(), key=lambda item: -item[0].footprint):
        groups[job.program, signature(job.shared, runs[positions[0]].own)][job] = positions
    return groups


def _width(runs: int, most: int) -> int:
    """Divide the runs evenly, and round up so that similar calls share a program."""
    even = math.ceil(runs / math.ceil(runs / most))
    step = next((each for each in (1, 4, 16, 64) if each >= even), _FULL_CHUNK)
    return min(most, step * math.ceil(even / step))
