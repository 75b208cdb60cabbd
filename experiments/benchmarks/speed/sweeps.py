"""Whole sweeps, side by side with the peers."""

import json
import pickle
import shutil
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.benchmarks.speed.processes import timed
from experiments.benchmarks.speed.workloads import Workload

PEERS = {
    "scikit-learn": True,
    "optax": True,
    "nnet": shutil.which("Rscript") is not None,
    "pytorch": find_spec("torch") is not None,
}


class Result(NamedTuple):
    """`seconds` is the whole process, and `last` its last sweep alone."""

    seconds: float
    last: float
    gigabytes: float
    errors: np.ndarray


def contest(
    work: Workload, name: str, repeats: int = 1, limit: float | None = None, **environment: str
) -> Result | None:
    """Run a contender in a fresh process, unless it takes longer than `limit`."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(work))
        module = "experiments.benchmarks.speed.contenders"
        seconds, gigabytes, output = timed(
            [sys.executable, "-m", module, name, file.name, repeats], limit, **environment
        )
    if output is None:
        return None
    report = json.loads(output)
    assert len(report["errors"]) == work.fits, f"{name} made {len(report['errors'])} fits"
    return Result(seconds, report["last"], gigabytes, np.array(report["errors"]))


def compare(title: str, work: Workload, peers: Sequence[str]) -> None:
    """Print how actlab compares with the fastest peer."""
    print(f"\n{title}: {work.x.shape[0]:,} × {work.x.shape[1]}, {work.fits:,} fits")
    finished: dict[str, Result] = {}
    for name in peers:
        limit = min((each.seconds for each in finished.values()), default=None)
        if not PEERS[name] or (name == "nnet" and "relu" in work.activation):
            print(f"  {name:22} is not installed, or lacks an activation")
        elif (found := contest(work, name, limit=limit)) is None:
            print(f"  {name:22} stopped after {limit:.1f} s, no longer able to be the fastest")
        else:
            finished[name] = found
            print(f"  {name:22} {found.seconds:6.1f} s  error {found.errors.mean():.4f}")
    peer = min(finished.values(), key=lambda each: each.seconds)

    def show(label: str, seconds: float, against: float, remark: str) -> None:
        print(f"  {label:22} {seconds:6.1f} s  {against / seconds:5.1f}×  {remark}", flush=True)

    cold = contest(work, "actlab")
    error, excess = cold.errors.mean(), cold.errors.mean() / peer.errors.mean() - 1
    remark = f"error {error:.4f} ({excess:+.1%}), {cold.gigabytes:.2f} GB"
    show("actlab", cold.seconds, peer.seconds, remark)
    show("actlab, repeated", contest(work, "actlab", 2).last, peer.last, "imports not counted")
    if work.seeds > 1:
        raced = contest(work, "actlab racing")
        cells = len(list(work.cells()))
        full, partial = (each.errors.reshape(cells, -1).mean(axis=1) for each in (cold, raced))
        regret = full[np.nanargmin(partial)] / full.min() - 1
        remark = f"{np.isfinite(raced.errors).sum()} fits, its pick {regret:+.1%} from the best"
        show("actlab, racing", raced.seconds, peer.seconds, remark)
    tight = contest(work, "actlab 100× tighter")
    change = f"error {tight.errors.mean() / error - 1:+.1%} against the default"
    show("actlab, 100× tighter", tight.seconds, peer.seconds, change)
