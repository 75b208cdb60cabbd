"""Hand out chunks in batches that last long enough to hide the cost of handing them out."""

from collections import deque
from collections.abc import Iterable
from itertools import islice, takewhile

from actlab.engine.jobs import Chunk, Kind

_MOST_SHRINKING = 4
_FASTEST_GROWTH = 16  # a few quick runs say little about the next thousand


class Backlog:
    """The chunks that are still to do. A batch holds one kind, and is sized by its past batches.

    Args:
        seconds: About how long a batch should take.
    """

    def __init__(self, chunks: Iterable[Chunk], seconds: float) -> None:
        self._waiting, self._seconds = deque(chunks), seconds
        self._sizes: dict[Kind, int] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self, slots: int) -> list[Chunk]:
        """Return the next batch, of which up to `slots` are out at a time."""
        kind = self._waiting[0].kind
        size = self._sizes.get(kind, 1)
        # Batches shrink towards the end, so that all workers finish together.
        size = min(size, max(len(self._waiting) // slots, size // _MOST_SHRINKING, 1))
        batch = list(takewhile(lambda chunk: chunk.kind is kind, islice(self._waiting, size)))
        return [self._waiting.popleft() for _ in batch]

    def put_back(self, chunks: list[Chunk]) -> None:
        """Return what is left of a batch to the front."""
        self._waiting.extendleft(reversed(chunks))

    def record(self, batch: list[Chunk], seconds: float) -> None:
        """Note how long a batch took."""
        fitting = int(self._seconds * len(batch) / max(seconds, 1e-6))
        self._sizes[batch[0].kind] = max(1, min(fitting, _FASTEST_GROWTH * len(batch)))
