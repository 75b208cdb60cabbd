"""The reference sweep on an NVIDIA GPU: against the processor's scores, and against optax."""

import shutil
import sys

import numpy as np

from experiments.benchmarks.speed import workloads
from experiments.benchmarks.speed.processes import timed
from experiments.benchmarks.speed.sweeps import contest

MANY_SEEDS = 209  # 50,160 fits
ON_GPU = {"JAX_PLATFORMS": "cuda,cpu"}


def main() -> None:
    if shutil.which("nvidia-smi") is None:
        print("\ngpu: skipped, as there is none")
        return
    few = workloads.make("reference", None)
    for work in (few, few._replace(seeds=MANY_SEEDS)):
        print(f"\ngpu: {work.fits:,} reference fits")
        found = {
            "actlab": contest(work, "actlab", **ON_GPU),
            "actlab, repeated": contest(work, "actlab", 2, **ON_GPU),
            "actlab, processor": contest(work, "actlab"),
            "optax": contest(work, "optax", **ON_GPU),
        }
        for name, each in found.items():
            whole = "" if "repeated" in name else f"{each.seconds:6.1f} s in all,"
            print(f"  {name:18} {whole:16} {each.last:6.1f} s  error {each.errors.mean():.4f}")
        cells = len(list(work.cells()))
        gaps = found["actlab"].errors / found["actlab, processor"].errors - 1
        print(
            f"  {found['optax'].seconds / found['actlab'].seconds:.1f}× optax. Against the "
            f"processor, the median fit differs by {np.median(np.abs(gaps)):.2%} and a "
            f"configuration by at most {np.abs(gaps.reshape(cells, -1).mean(axis=1)).max():.2%}",
            flush=True,
        )
    recipe = [sys.executable, "-m", "actlab", "sweep", "--example", "concrete"]
    on_gpu, on_processor = timed(recipe, **ON_GPU).seconds, timed(recipe).seconds
    print(f"\ngpu: the default recipe takes {on_gpu:.1f} s; on the processor {on_processor:.1f} s")
