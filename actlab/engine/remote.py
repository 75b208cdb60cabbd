"""Execute chunks on an executor's workers, in batches that are long enough to hide the trip."""

import pickle
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

import cloudpickle
import jax

from actlab.engine.backlog import Backlog
from actlab.engine.couriers import courier_for
from actlab.engine.jobs import Chunk, Job, Run
from actlab.engine.keys import digest
from actlab.engine.local import Finished
from actlab.engine.provenance import versions
from actlab.engine.worker import Label, Order, Reply, work

BATCH_SECONDS = 1.0
# One runs while the next is on its way. With over two, Dask deals them out to whichever worker is
# free, rather than to those that hold the data already.
_BATCHES_PER_WORKER = 3


class _Batch(NamedTuple):
    chunks: list[Chunk]
    orders: bytes
    needs: frozenset[str]
    lacking: frozenset[str] = frozenset()


class Workers:
    """An executor, and what has been sent to it."""

    def __init__(self, executor: Any, platform: str | None, float64: bool) -> None:
        self._courier = courier_for(executor)
        self._options = platform, float64, versions()
        self._labels: dict[Any, Label] = {}  # of programs, and of arrays by their digests

    def execute(self, chunks: Sequence[Chunk], runs: Sequence[Run]) -> Finished:
        """Yield each batch's results as it finishes."""
        labels = self._pack(list(dict.fromkeys(chunk.job for chunk in chunks)))
        waiting = Backlog(chunks, BATCH_SECONDS)
        flying: dict[Future[Reply], _Batch] = {}

        def batch_of(taken: list[Chunk]) -> _Batch:
            orders = [
                Order(*labels[each.job], [runs[at].own for at in each.positions], each.kind.width)
                for each in taken
            ]
            used = jax.tree.leaves([labels[job] for job in {each.job for each in taken}])
            return _Batch(taken, pickle.dumps(orders), frozenset(label.parcel for label in used))

        def send(batch: _Batch) -> None:
            parcels = self._courier.enclosures(batch.needs, batch.lacking)
            task = work, batch.orders, batch.needs, parcels, *self._options
            flying[self._courier.executor.submit(*task)] = batch

        try:
            while waiting or flying:
                slots = _BATCHES_PER_WORKER * self._courier.count_workers()
                while waiting and len(flying) < slots:
                    send(batch_of(waiting.take(slots)))
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    batch, reply = flying.pop(future), future.result()
                    if reply.lacking:
                        send(batch._replace(lacking=batch.lacking | reply.lacking))
                        continue
                    waiting.record(batch.chunks, reply.seconds)
                    positions = (at for chunk in batch.chunks for at in chunk.positions)
                    yield dict(zip(positions, pickle.loads(reply.results), strict=True))
        finally:
            for future in flying:
                future.cancel()

    def _pack(self, jobs: list[Job]) -> dict[Job, tuple[Label, Any]]:
        """Make a parcel of whatever no earlier one holds, and label each job's parts."""
        arrays = {id(leaf): leaf for job in jobs for leaf in jax.tree.leaves(job.shared)}
        keys = {identity: digest(array) for identity, array in arrays.items()}
        items = {job.program: job.program for job in jobs}
        items |= {keys[identity]: array for identity, array in arrays.items()}
        if new := {key: item for key, item in items.items() if key not in self._labels}:
            parcel = cloudpickle.dumps(list(new.values()))  # unlike pickle, it can send a lambda
            self._courier.accept(name := digest(parcel).hex(), parcel)
            self._labels |= {key: Label(name, at) for at, key in enumerate(new)}
        labels = self._labels
        return {
            job: (labels[job.program], jax.tree.map(lambda a: labels[keys[id(a)]], job.shared))
            for job in jobs
        }
