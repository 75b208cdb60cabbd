"""Reproduce the speed figures: python -m experiments.benchmarks.speed [DATA_FOLDER]"""

import argparse
import sys
from pathlib import Path

from experiments.benchmarks.speed import gpu, scale, sweeps, waiting, workloads
from experiments.benchmarks.speed.processes import timed

PARTS = (*workloads.GRIDS, "calls", "waiting", "scale", "gpu")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, nargs="?", help="the folder with uci_energy/ and so on")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--peers", nargs="+", choices=sweeps.PEERS, default=list(sweeps.PEERS))
options = parser.parse_args()

for part in options.only:
    if part == "calls":
        print(timed([sys.executable, "-m", "experiments.benchmarks.speed.calls"]).output, end="")
    elif part in ("waiting", "scale", "gpu"):
        {"waiting": waiting, "scale": scale, "gpu": gpu}[part].main()
    elif (work := workloads.make(part, options.data)) is None:
        print(f"\n{part}: skipped, as it needs the data folder")
    else:
        sweeps.compare(part, work, options.peers)
