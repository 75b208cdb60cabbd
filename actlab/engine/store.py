"""Keep each run's result on disk as it finishes, so that no later call repeats it.

The file is an SQLite database, whose transactions survive a kill or a full disk. It holds the
bytes of arrays and nothing else: their shapes and names come from tracing the program.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from actlab.engine.compilation import precision
from actlab.engine.jobs import Run
from actlab.engine.keys import Keys
from actlab.engine.planning import Chunk, CompileKey

FORMAT = 1
_APPLICATION = int.from_bytes(b"actl")

_CREATE = f"""
    BEGIN;
    CREATE TABLE results (key BLOB PRIMARY KEY, checksum INTEGER, arrays BLOB);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    """The stored results of some runs, by their positions."""

    def __init__(
        self, database: sqlite3.Connection, runs: Sequence[Run], keys: Keys, float64: bool
    ) -> None:
        self._database, self._runs, self._float64 = database, runs, float64
        self._keys = [keys.of(run) for run in runs]
        self._outlines: dict[CompileKey, tuple[list[Any], Any]] = {}

    def has(self, position: int) -> bool:
        query = "SELECT 1 FROM results WHERE key = ?"
        return self._database.execute(query, [self._keys[position]]).fetchone() is not None

    def save(self, results: Mapping[int, Any]) -> None:
        """Write all of these results, or none."""
        with self._database:
            for position, result in results.items():
                arrays = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(result))
                row = self._keys[position], zlib.crc32(arrays), arrays
                self._database.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", row)

    def load(self, chunk: Chunk, position: int) -> Any:
        query = "SELECT checksum, arrays FROM results WHERE key = ?"
        checksum, arrays = self._database.execute(query, [self._keys[position]]).fetchone()
        outlines, structure = self._outline(chunk)
        sizes = [each.size * each.dtype.itemsize for each in outlines]
        if zlib.crc32(arrays) != checksum or len(arrays) != sum(sizes):
            raise sqlite3.DatabaseError("a result does not match its checksum")
        leaves, start = [], 0
        for each, size in zip(outlines, sizes, strict=True):
            leaves.append(np.frombuffer(arrays, each.dtype, each.size, start).reshape(each.shape))
            start += size
        return structure.unflatten(map(np.array, leaves))

    def _outline(self, chunk: Chunk) -> tuple[list[Any], Any]:
        if chunk.key not in self._outlines:
            job, settings = self._runs[chunk.positions[0]]
            with precision(self._float64):
                result = jax.eval_shape(job.program, job.data, settings)
            self._outlines[chunk.key] = jax.tree.flatten(result)
        return self._outlines[chunk.key]


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open or create a store for this process alone, and explain whatever goes wrong with it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"Cannot create {path}: {error.strerror}. Name another store.") from None
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            # Holding the lock also lets the write-ahead log work on a network drive.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchall()
            if not is_new:
                _check_format(database, path)
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = NORMAL")  # a commit does not wait for the disk
            if is_new:
                database.executescript(_CREATE)
            yield database
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise ValueError(f"Another process is using {path}. Wait for it to finish.") from None
        raise ValueError(
            f"Cannot write to {path}: {error}. The finished fits are kept, so free some space "
            "or mend the path, and run the same command again."
        ) from None
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a store of fits ({error}). "
            "If you delete a damaged store, its fits are trained again."
        ) from None


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
        raise ValueError(f"{path} is some other database. Choose another name for the store.")
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise ValueError(
            f"{path} has format {found}, but this actlab reads up to {FORMAT}. Upgrade actlab."
        )
