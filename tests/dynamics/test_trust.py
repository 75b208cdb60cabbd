"""Sparse outputs, the band, settling, and the choice of ARX."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import butter, lfilter

import actlab
from actlab import plots
from actlab.dynamics import identify
from actlab.dynamics.arx import noise_gain
from actlab.dynamics.fitter import SystemFit
from actlab.dynamics.grid import GridArguments, ModelDesign, RecordSize, network_designs
from actlab.dynamics.observer import Observer
from actlab.dynamics.search import prefer_settled, search_networks, unspoilt
from actlab.dynamics.segments import LaggedSystem, Lags, SignalRecord
from actlab.dynamics.system import System
from actlab.dynamics.timeline import Timeline
from actlab.dynamics.trust import choose_observer
from actlab.dynamics.verdict import judge
from actlab.families.grid import make_grid

from ..cli.commands import invoke
from .systems import DENOMINATOR, POLES, SMALL, curve, filtered, noise, rmse, two_by_two

U, FRESH = np.random.default_rng(0).uniform(-2, 2, (2, 2000))
TIME = np.arange(2000)
PATTERNS = {
    "every tenth": TIME % 10 == 3,
    "irregular": np.random.default_rng(1).random(2000) < 0.1,
    "outages": (TIME % 400 < 300) & ((TIME < 1100) | (TIME > 1700)),
    "one missing": TIME != 700,
}


def noisy(y, seed=1):
    return y + 0.02 * noise(seed, *y.shape)


def only(y, pattern="every tenth"):
    return np.where(PATTERNS[pattern], y, np.nan)


def late(y, delay):
    return np.r_[np.full(delay, np.nan), y[:-delay]]


@cache
def sparse_model():
    return identify(U, only(noisy(filtered(curve(U)))), "hammerstein", **SMALL)


def second_order(a1, a2):
    system = System(np.reshape([a1, a2], (2, 1, 1)), np.ones((1, 1, 1)), np.zeros(1))
    return LaggedSystem(system, Lags(2, 1, (1,)))


def timeline(y):
    return Timeline([SignalRecord(U[:, None], y[:, None])], 48, None)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_linear_plant_is_found_whatever_is_missing(pattern):
    model = identify(U, only(filtered(U), pattern), "arx", lags=2, delay=1)
    assert_allclose(model.poles, POLES, rtol=0.01)
    assert rmse(model.simulate(FRESH, [0, 0])[50:], filtered(FRESH)[50:]) < 0.01


@pytest.mark.slow
def test_one_output_in_ten_is_nearly_as_good_as_all_and_beats_interpolation():
    y, expected = noisy(filtered(curve(U))), noisy(filtered(curve(FRESH)), 2)
    lines = pd.Series(only(y)).interpolate().bfill()
    models = sparse_model(), *(identify(U, each, "hammerstein", **SMALL) for each in (y, lines))
    sparse, full, interpolated = (rmse(m.simulate(FRESH, expected[:50]), expected) for m in models)
    assert sparse < min(1.5 * full, interpolated / 5)
    assert "10 % of the outputs were measured" in str(sparse_model())


@pytest.mark.slow
def test_narx_learns_from_sparse_outputs_and_reloads(tmp_path):
    model = identify(U, only(noisy(filtered(np.tanh(U)))), **SMALL | {"seeds": 1})
    expected = filtered(np.tanh(FRESH))
    errors = [
        rmse(each.simulate(FRESH, expected[:50]), expected) for each in (model, model.baseline)
    ]
    assert errors[0] < errors[1] / 2
    model.save(tmp_path / "model.safetensors")
    loaded = actlab.load(tmp_path / "model.safetensors")
    assert_array_equal(loaded.simulate_interval(FRESH), model.simulate_interval(FRESH))


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 3, 25])
def test_the_dead_time_is_found_from_sparse_outputs(delay):
    y = noisy(lfilter([0] * delay + [1], [1, -0.7], U))
    assert identify(U, only(y), "arx", lags=1).best["delay"] == delay


@pytest.mark.slow
def test_each_output_has_its_own_measurements_and_delay():
    u = np.column_stack([U, FRESH])
    y = two_by_two(u)
    logged = np.column_stack([late(only(y[:, 0]), 7), late(only(y[:, 1], "irregular"), 2)])
    model = identify(u, logged, "arx", lab_delay=(7, 2))
    assert rmse(model.simulate(u[::-1])[60:] / y.std(0), two_by_two(u[::-1])[60:] / y.std(0)) < 0.02
    assert (model.evaluate(u, logged).iloc[-1] < 0.02 * y.std(0)).all()
    with pytest.raises(ValueError, match="has 0 measurements in the following 20 %"):
        identify(u, np.column_stack([only(y[:, 0]), np.where(TIME < 1000, y[:, 1], np.nan)]), "arx")


def test_a_late_value_is_not_used_before_it_arrives():
    y = late(noisy(filtered(U)), 5)
    model = identify(U, y, "arx", lab_delay=5, lags=2, delay=1)
    changed = model.predict_one_step(U, np.where(TIME == 100, 3, y))
    assert np.flatnonzero(np.abs(changed - model.predict_one_step(U, y)) > 0)[0] == 101


def test_the_first_round_learns_nothing_from_later_sparse_outputs():
    y = only(noisy(filtered(U)))
    rounds = [timeline(each).regression(0, Lags(2, 2, (1,)), 2) for each in (y, y * (TIME < 1300))]
    assert_array_equal(rounds[0].y, rounds[1].y)


@pytest.mark.slow
def test_the_commands_take_late_sparse_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"u": U, "y": late(only(noisy(filtered(U))), 4)}).to_csv("log.csv", index=False)
    flags = ["--inputs", "u", "--outputs", "y", "--kind", "arx", "--lab-delay", 4, "--no-fallback"]
    printed = invoke("identify", "log.csv", *flags, "--test", "log.csv", "--out", "run").stdout
    assert "The 90 % band holds" in printed
    assert "How far to trust it" in Path("run/report.html").read_text("utf-8")
    assert actlab.load("run/model.safetensors").signals.lab_delay == (4,)
    notes = invoke("simulate", "run/model.safetensors", "log.csv", "--out", "out.csv").stderr
    assert "Free-run RMSE of y: 0.02" in notes
    found = pd.read_csv("out.csv")[100:]
    assert rmse(found.simulation, filtered(U)[100:]) < 0.02
    assert (
        0.8 < pd.Series(noisy(filtered(U), 5))[100:].between(found.lower, found.upper).mean() < 0.97
    )
    plt.close("all")


@pytest.mark.slow
@given(st.integers(0, 100), st.floats(0, 0.8), st.sampled_from([0.5, 0.9]))
def test_the_band_covers_fresh_measurements_under_coloured_noise(seed, colour, level):
    y, fresh = (
        filtered(u) + lfilter([0.1], [1, -colour], noise(2 * seed + at, 2000))
        for at, u in enumerate((U, FRESH))
    )
    model = identify(U, y, "arx", lags=2, delay=1)
    low, high = model.simulate_interval(FRESH, fresh[:50], level)
    assert np.mean((low <= fresh) & (fresh <= high)) == pytest.approx(level, abs=0.07)


def test_the_band_of_a_forecast_widens_as_theory_says():
    y = lfilter([1], [1, -0.9], noise(0, 8000))
    model = identify(None, y, "arx", lags=1)
    with pytest.warns(UserWarning, match="infinite beyond the 10 steps"):
        low, high = model.simulate_interval(y0=y[:5], steps=16)
    expected = 1.645 * np.sqrt(np.cumsum(0.81 ** np.arange(10)))
    assert_allclose((high - low) / 2, [0] * 5 + [*expected, np.inf], rtol=0.12)


def test_noise_is_not_fed_back_but_a_disturbance_is():
    member, exact = second_order(*-DENOMINATOR[1:]), lfilter([0, 1], DENOMINATOR, U)
    disturbed = exact + lfilter([1], DENOMINATOR, noise(1, 2000))
    assert choose_observer([member], timeline(disturbed), False).dense == 1
    assert choose_observer([member], timeline(exact + noise(1, 2000)), False).dense == 0.125
    assert "magnify" in Observer(0.125).remark
    impulse = lfilter([1], DENOMINATOR, TIME == 0)
    assert noise_gain(member.system) == pytest.approx(np.linalg.norm(impulse))


@pytest.mark.parametrize(
    ("poles", "settles"),
    [(POLES, True), ([1, 0.5], True), (np.exp([0.5j, -0.5j]), False), ([1.02, 0.5], False)],
    ids=["damped", "integrating", "oscillating", "unstable"],
)
def test_a_lasting_oscillation_is_seen(poles, settles):
    assert timeline(filtered(U)).settles(second_order(*-np.poly(poles).real[1:])) == settles


@pytest.mark.parametrize(("calm", "status"), [(1.2, "unsettled"), (3.0, "converged")])
def test_an_oscillating_model_stays_only_if_the_record_needs_it(calm, status):
    design = ModelDesign(Lags(1, 1, (1,)))
    fits = [SystemFit(design, errors=(1.0,), settles=False), SystemFit(design, errors=(calm**2,))]
    assert [fit.status for fit in prefer_settled(fits)] == [status, "converged"]


@pytest.mark.slow
def test_arx_is_handed_over_where_it_is_better():
    u = U[:400]
    y = noisy(lfilter([0, 1], np.poly([*POLES, 0.9j, -0.9j]).real, u))  # beyond two lags
    model = identify(u, y, **SMALL)
    assert (model.kind, model.verdict.winner, len(model.members)) == ("arx", "linear", 1)
    assert "This is the ARX model" in str(model)
    assert_array_equal(model.simulate(u), model.baseline.simulate(u))
    assert list(model.evaluate(u, y).index.unique("model")) == ["ARX"]
    assert identify(u, y, fallback=False, **SMALL).kind == "narx"


@pytest.mark.parametrize(("held_out", "members"), [(1.0, 5), (2.0, 6)])
def test_a_member_that_misses_its_record_is_dropped_unless_the_others_overfit(held_out, members):
    design, rmses = ModelDesign(Lags(1, 1, (1,))), [0.5, 1.0, 1.1, 1.2, 1.3, 1.8]
    refits = [SystemFit(design, errors=(held_out**2, 9.0, each**2)) for each in rmses]
    assert unspoilt(refits) == refits[:members]


def test_the_next_in_line_is_judged_if_the_first_choice_turns_unstable():
    def train(fits, round_index, slack=1):
        return [
            fit._replace(status="unstable", errors=(*fit.errors, np.inf))
            if round_index and fit.seed == 0
            else fit._replace(errors=(*fit.errors, 1.0 + 5 * fit.seed))
            for fit in fits
        ]

    designs, sparse = [ModelDesign(Lags(1, 1, (1,)))], SimpleNamespace(is_sparse=True)
    fitter = SimpleNamespace(kind="narx", designs=designs, timeline=sparse, train=train)
    found = search_networks(fitter, [0, 1], committee=2, race=False, afresh=False, is_long=False)
    assert [fit.seed for fit in found.judged] == [1]
    verdict = judge(np.full((50, 1), np.inf), np.ones((50, 1)), 1.0, "NARX", "RMSE")
    assert str(verdict).startswith("No NARX model stayed stable")


def test_a_long_record_gets_more_input_lags_in_place_of_poles():
    size = RecordSize(50_000, 1, 1, 48, 50_000)
    designs = network_designs("narx", "mlp", GridArguments(), size, {2: [(1,)]})
    assert {design.lags[:2] for design in designs} == {(2, 8), (4, 10)}
    given = network_designs("narx", "mlp", GridArguments(lags=[8]), size, {2: [(1,)]})
    assert {design.lags[:2] for design in given} == {(8, 8)}


def test_the_residuals_of_an_unmeasured_output_leave_empty_panels():
    u = np.column_stack([U, FRESH])[:300]
    y = two_by_two(u) + 0.01 * noise(0, 300, 2)
    model = identify(u, y, "arx", lags=1, delay=(1, 4))
    figure = plots.plot_residual_correlations(model, u, y * [np.nan, 1])
    assert [len(ax.lines[0].get_xdata()) for ax in figure.axes] == [0, 0, 0, 20, 21, 21]
    plt.close(figure)


def test_a_step_is_doubted_if_the_record_was_smooth(tmp_path):
    u = lfilter(*butter(4, 0.05), noise(0, 600))
    halves = [u[:300], u[300:] + 1]  # the jump between two records is no change of the input
    identify(halves, list(map(filtered, halves)), "arx", lags=2, delay=1).save(tmp_path / "model")
    model = actlab.load(tmp_path / "model")
    model.simulate(u[::-1])
    with pytest.warns(UserWarning, match="changes by 0.4 in one sample"):
        model.step_response(size=0.4)
    model.report(tmp_path / "report.html")
    assert "a record with steps" in (tmp_path / "report.html").read_text("utf-8")


def test_a_long_record_keeps_only_the_leading_kind_of_units():
    designs = [
        ModelDesign(Lags(1, 1, (1,)), u) for u in make_grid({"activation": ["tanh", "silu"]})
    ]

    def train(fits, _, slack=1):
        errors = {designs[0]: 1.1, designs[1]: 1.0}
        return [fit._replace(errors=(*fit.errors, errors[fit.design])) for fit in fits]

    sparse = SimpleNamespace(is_sparse=True)
    fitter = SimpleNamespace(kind="narx", designs=designs, timeline=sparse, train=train)
    for is_long, kinds in [(False, {*designs}), (True, {designs[1]})]:
        found = search_networks(fitter, [0, 1], 8, race=False, afresh=False, is_long=is_long)
        assert {fit.design for fit in found.final} == kinds
