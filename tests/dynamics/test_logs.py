"""Records as loggers write them: dated, with outages, at other rates and beyond the old range."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

import actlab
from actlab.dynamics import from_table, identify
from actlab.dynamics.sheets import SimulationRequest, simulate_table

from ..cli.commands import invoke
from .systems import POLES, filtered

U = np.random.default_rng(0).uniform(-1, 1, 300)
WHEN = pd.date_range("2025-03-01 23:30", periods=300, freq="10s", name="when")
DATED = pd.DataFrame({"u": U, "y": filtered(U)}, WHEN)
LOG = DATED.reset_index()
IDENTIFY = ["identify", "log.csv", "--inputs", "u", "--outputs", "y", "--kind", "arx"]

CALLS = {
    "simulate": lambda u, y: model().simulate(u, y.iloc[:20]),
    "members": lambda u, y: model().simulate_members(u, y.iloc[:20]),
    "one step": lambda u, y: model().predict_one_step(u, y),
    "evaluate": lambda u, y: model().evaluate([DATED.u, u], [DATED.y, y]),
    "residuals": lambda u, y: model().residual_correlations(u, y),
    "plot": lambda u, y: model().plot(u, y),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@cache
def model():
    return identify(DATED.u, DATED.y, "arx", lags=2, delay=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model().save("model.safetensors")
    yield
    plt.close("all")


def with_outage(table, start=100, stop=110):
    return table.mask((table.index.to_series() >= start) & (table.index.to_series() < stop), axis=0)


@each_call
@pytest.mark.parametrize("shift", [3, 150])
def test_signals_of_different_instants_are_refused(call, shift):
    u, y = DATED.u.iloc[:100], DATED.y.iloc[shift : 100 + shift]
    for refusing in (call, identify):
        with pytest.raises(ValueError, match="different index labels"):
            refusing(u, y)


@each_call
def test_another_rate_is_refused(call):
    with pytest.raises(ValueError, match=r"every 50 s, but the model's sample time is 10 s"):
        call(DATED.u.iloc[::5], DATED.y.iloc[::5])


def test_a_rate_is_compared_only_where_both_are_known():
    plain = identify(LOG.u, LOG.y, "arx")
    assert_allclose(plain.simulate(DATED.u), model().simulate(LOG.u))
    with pytest.raises(ValueError, match=r"every 5 rows.* 1 row\."):
        plain.simulate(LOG.u.iloc[::5])
    in_minutes = identify(U, filtered(U), "arx", sample_time=1 / 6)
    assert_allclose(in_minutes.simulate(DATED.u), model().simulate(U))
    with pytest.raises(ValueError, match="every 50 s"):
        in_minutes.simulate(DATED.u.iloc[::5])
    with pytest.raises(ValueError, match="every 50 s"):
        model().simulate(LOG.iloc[::5].reset_index(drop=True))  # by the column's name


def test_a_model_saved_without_its_clock_goes_by_its_sample_time():
    old = replace(model(), signals=replace(model().signals, clock=None))
    assert_array_equal(old.simulate(DATED.u), model().simulate(U))
    with pytest.raises(ValueError, match="every 50 s"):
        old.simulate(DATED.u.iloc[::5])
    untimed = actlab.load(Path(__file__).parent / "format_1/narx.safetensors")
    untimed = replace(untimed, signals=replace(untimed.signals, sample_time=1.0))
    with pytest.warns(UserWarning, match="check the rate"):
        untimed.simulate(pd.Series(untimed.signals.u.mean[0], WHEN))


@pytest.mark.parametrize(
    "times",
    [{"when": WHEN}, {"clock": WHEN.strftime("%H:%M:%S")}, {"Time (s)": 10 * np.arange(300)}],
)
def test_the_commands_find_the_time_column_unaided(times):
    log = pd.DataFrame(times | {"u": U, "y": filtered(U)})
    log.to_csv("log.csv", index=False)
    assert "with a step of 10" in invoke(*IDENTIFY, "--out", "run").stdout
    log.iloc[::5].to_csv("fifth.csv", index=False)
    with pytest.raises(ValueError, match=r"every 50.* is 10"):
        invoke("simulate", "run/model.safetensors", "fifth.csv")
    invoke("simulate", "run/model.safetensors", "fifth.csv", "--time", "none")
    log.drop(range(100, 110)).to_csv("log.csv", index=False)
    with pytest.raises(ValueError, match="has a gap"):
        invoke(*IDENTIFY)


@pytest.mark.parametrize("columns", [["u", "y"], ["when", "u", "y"], ["batch", "when", "u", "y"]])
def test_empty_rows_are_a_gap(columns):
    table = with_outage(LOG.assign(batch="a")[columns])
    u, y = from_table(table, "u", "y", record="batch" if "batch" in columns else None)
    with pytest.raises(ValueError, match=r"has a gap.*(row 100|after 2025-03-01 23:46:30)"):
        identify(u, y, "arx")
    assert_allclose(identify(u, y, "arx", gaps="split").poles, POLES)


def test_a_jump_in_the_times_of_u_alone_is_a_gap():
    kept = DATED.drop(WHEN[100:110])
    found = identify(kept.u, kept.y.reset_index(drop=True), "arx", gaps="split")
    assert_allclose(found.poles, POLES)


@given(st.integers(30, 200), st.integers(1, 40), st.booleans(), st.sampled_from([None, 1]))
def test_a_table_is_simulated_row_for_row_and_never_across_a_gap(start, length, is_cut, ahead):
    table = with_outage(LOG, start, start + length)
    table = table.dropna().reset_index(drop=True) if is_cut else table
    added, notes = simulate_table(model(), table, SimulationRequest(ahead=ahead))
    run = added.iloc[:, 0]
    assert run.isna().sum() == table.y.isna().sum() + (2 * model().memory if ahead else 0)
    assert_allclose(run.dropna(), table.y[run.notna()], atol=1e-8)
    assert "2 parts" in " ".join(notes)


def test_the_commands_keep_empty_rows():
    with_outage(LOG).to_csv("log.csv", index=False)
    with pytest.raises(ValueError, match="--gaps split"):
        invoke(*IDENTIFY)
    assert "free-run RMSE" in invoke(*IDENTIFY, "--gaps", "split", "--test", "log.csv").stdout
    invoke("simulate", "model.safetensors", "log.csv", "--out", "run.csv")
    assert_allclose(pd.read_csv("run.csv").simulation, with_outage(LOG).y, atol=1e-8)


def test_each_sample_outside_the_training_range_is_flagged():
    is_far = np.arange(300) % 50 == 7
    u = np.where(is_far, 3 * np.sign(U), U)
    assert_array_equal(model().outside_domain(u), is_far)
    for call in (model().simulate, lambda u: model().evaluate(u, filtered(u))):
        with pytest.warns(UserWarning, match="6 of 300 samples: 'u' runs from") as caught:
            call(u)
        assert caught[0].filename == __file__

    LOG.assign(u=u).to_csv("far.csv", index=False)
    notes = invoke("simulate", "model.safetensors", "far.csv", "--out", "run.csv").stderr
    assert notes.count("6 of 300 samples") == 1
    assert_array_equal(pd.read_csv("run.csv").outside_domain, is_far)
    model().report("report.html", test=(u, filtered(u)))
    assert "6 of 300 samples" in Path("report.html").read_text(encoding="utf-8")
    assert len(model().plot(u, filtered(u)).axes[0].collections[0].get_paths()) == 6
