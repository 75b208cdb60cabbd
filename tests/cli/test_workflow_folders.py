"""Every command that fits something leaves the same kind of run folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from actlab.chemometrics import NLPCA, Compression
from actlab.curves import CurveFit, PkaFit
from actlab.dynamics import DynamicModel
from actlab.experiment import compare_runs, open_run

from ..engine.spies import count_fits
from .commands import invoke

T = np.linspace(2, 8, 60)
NOISE = np.random.default_rng(0).normal(size=(3, 60)) / 100
U = np.random.default_rng(1).normal(size=60)
TABLES = {
    "identify": {"u": U, "y": np.convolve(U, [0, 1, 0.5])[:60] + NOISE[0]},
    "nlpca": {"a": T + NOISE[0], "b": T**2 + NOISE[1], "c": np.sin(T) + NOISE[2]},
    "compress": {f"{400 + at}": [np.sinc(t - 5), np.sinc(t - 4)] for at, t in enumerate(T)},
    "curve": {"t": T, "y": 3 * np.exp(-T / 2) + NOISE[0]},
    "pka": {"pH": T, "acid": -30 / (1 + 10 ** (5 - T)) + NOISE[0]},
}
# Each command's options, and one more that makes it another experiment.
OPTIONS = {
    "identify": ("--inputs u --outputs y --kind arx --lags 2", "--seed 1"),
    "nlpca": ("--hidden 2 --starts 1 --weight-decay 1 --cv 2", "--level 0.9"),
    "compress": ("--units 1", "--ignore 400"),
    "curve": ("--curve a*exp(-k*x) --start a=1,k=1", "--positive k"),
    "pka": ("--noise constant", "--ionic-strength 0.05"),
}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Drawing takes longer than all else here, and other tests look at it."""
    for kind in (DynamicModel, NLPCA, Compression, CurveFit, PkaFit):
        monkeypatch.setattr(kind, "report", lambda _, path, **__: path.write_text("report"))


def arguments_of(command):
    pd.DataFrame(TABLES[command]).to_csv("data.csv", index=False)
    return [command, "data.csv", *OPTIONS[command][0].split(), "--out", "run"]


@pytest.mark.parametrize("command", TABLES)
def test_a_folder_reopens_resumes_and_repeats(command, monkeypatch):
    arguments, other = arguments_of(command), OPTIONS[command][1].split()
    invoke(*arguments)
    record = open_run("run")
    assert str(record) in invoke("show", "run").stdout
    assert record.findings["error"] > 0
    if command not in ("curve", "pka"):
        assert type(record.model) in (DynamicModel, NLPCA, Compression)
        with monkeypatch.context() as patch:
            done = count_fits(patch)
            invoke(*arguments)
        assert sum(done) == 0

    invoke("run", "run/experiment.toml", "--out", "again")
    assert_frame_equal(open_run("again").summary, record.summary)
    with pytest.raises(ValueError, match=r"another config.*--force"):
        invoke(*arguments, *other)
    Path("run/report.html").write_text("my notes")
    with pytest.raises(ValueError, match=r"report\.html has been edited"):
        invoke(*arguments)
    invoke(*arguments, *other, "--force")
    assert other[0].strip("-").replace("-", "_") in " ".join(compare_runs(["run", "again"]))


def test_watching_new_rows_is_a_run_too_and_spares_its_model():
    invoke(*arguments_of("nlpca"))
    new = pd.DataFrame(TABLES["nlpca"]).assign(spare=[*range(59), "oops"])
    new.to_csv("new.csv", index=False)
    watch = ["nlpca", "new.csv", "--model", "run/model.safetensors", "--out"]
    invoke(*watch, "today")
    invoke("run", "today/experiment.toml", "--out", "again")
    assert Path("again/scores.csv").read_text() == Path("today/scores.csv").read_text()
    assert "share of alarms" in invoke("compare", "run", "today").stdout
    invoke(*watch, "run", "--force")
    assert Path("run/model.safetensors").exists()
    with pytest.raises(ValueError, match="--model: Cannot read absent"):
        invoke("nlpca", "new.csv", "--model", "absent")
