"""Run the examples of README.md and docs/, as a reader would.

    python -m experiments.check_manual             # every page
    python -m experiments.check_manual models flax

A page's `python` blocks and the `actlab` commands of its `sh` blocks run in order, in a fresh
process and a temporary folder. Its first `toml` block is lab.toml there. A `py` or `console` block
needs something that is not here, such as a cluster or public data, and is not run.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_of(page: Path, languages: tuple[str, ...] = ("python",)) -> str:
    """The page's code with everything else blanked, so that line numbers are the page's own."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in FENCED.finditer(text):
        if block[1] in languages:
            code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def script_of(page: Path) -> str:
    """The page's Python, with each of its commands as a call on the command's own line."""
    lines = zip_longest(*(code_of(page, (each,)).splitlines() for each in ("python", "sh")))
    return "\n".join(
        f"command({shell!r})" if (shell or "").startswith("actlab ") else python or ""
        for python, shell in lines
    )


def command(line: str) -> None:
    """Run a command in this process, which spares it the imports."""
    from actlab.cli import app

    app(shlex.split(line, comments=True)[1:], prog_name="actlab", standalone_mode=False)


def write_stand_ins(folder: Path) -> None:
    """Synthetic versions of the files that the examples take to be the reader's own."""
    random = np.random.default_rng(0)

    def noisy(values: Any, noise: float) -> Any:
        return values + random.normal(0, noise, np.shape(values))

    mixes = pd.DataFrame(random.uniform(size=(80, 3)), columns=["cement", "water", "age"])
    mixes["strength"] = noisy(mixes["cement"] / (0.5 + mixes["water"]), 0.05)
    mixes = mixes.assign(batch=np.arange(80) // 4, operator=random.choice(["A", "B"], 80))
    dose, time, ph = (
        np.geomspace(0.01, 100, 12),
        np.tile(np.arange(10.0), 2),
        np.linspace(2, 11, 16),
    )
    ions = 30 * (1 / (1 + 10 ** (ph - 4)) - 1 / (1 + 10 ** (9 - ph)))
    tank = pd.read_csv(ROOT / "experiments/tank.csv").rename(columns={"time": "seconds"})
    process = noisy(np.sin(random.uniform(0, 3, (100, 1)) + np.arange(5)), 0.05)
    peaks = np.exp(-((np.linspace(-4, 4, 100) - random.normal(size=(3, 1))) ** 2))
    tables = {
        "lab": mixes[:60],
        "new": mixes[60:],
        "doses": {"dose": dose, "response": noisy(100 / (1 + dose), 2)},
        "runs": {
            "sample": np.repeat(["a", "b"], 10),
            "time": time,
            "signal": noisy(0.8**time, 0.01),
        },
        "mobilities": {"pH": ph, "compound": noisy(ions, 0.3)},
        "plant": tank[:300],
        "later": tank[300:],
        "normal": pd.DataFrame(process[:80]).add_prefix("sensor "),
        "today": pd.DataFrame(process[80:]).add_prefix("sensor "),
        "spectra": pd.DataFrame(noisy(peaks, 0.01), columns=range(1000, 1200, 2)),
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    Image.fromarray(random.integers(0, 256, (48, 64, 3), np.uint8)).save(folder / "photo.jpg")


def run(page: Path) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as name:
        write_stand_ins(Path(name))
        configs = (
            text for language, text in FENCED.findall(page.read_text("utf-8")) if language == "toml"
        )
        Path(name, "lab.toml").write_text(next(configs, ""), encoding="utf-8")
        script = Path(name, f"{page.name}.py")
        script.write_text(script_of(page), encoding="utf-8")
        names = f"runpy.run_path({__file__!r})"
        start = f"import runpy; runpy.run_path({script.name!r}, {{'command': {names}['command']}})"
        return subprocess.run(
            [sys.executable, "-c", start],
            cwd=name,
            env=os.environ | {"MPLBACKEND": "Agg", "PYTHONUTF8": "1", "ACTLAB_CACHE": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m experiments.check_manual",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("pages", nargs="*", help="names such as README or models; by default all")
    parser.add_argument("--show", action="store_true", help="show what the examples print")
    options = parser.parse_args()
    names = [Path(page).stem for page in options.pages] or list(PAGES)
    if unknown := [name for name in names if name not in PAGES]:
        parser.error(f"there is no page {unknown[0]!r}. Choose from {', '.join(PAGES)}.")

    names, failed = [name for name in names if script_of(PAGES[name]).strip()], []
    with ThreadPoolExecutor(2) as pool:  # one page can compile while another trains
        for name, outcome in zip(names, pool.map(run, map(PAGES.get, names)), strict=True):
            print(f"{name}: {'FAILED' if outcome.returncode else 'ran'}", flush=True)
            if outcome.returncode or options.show:
                print(outcome.stdout, flush=True)
            if outcome.returncode:
                failed.append(name)
    if failed:
        sys.exit(f"Examples fail in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
