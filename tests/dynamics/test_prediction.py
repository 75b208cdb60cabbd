"""Lag conventions, and the difference between one-step, k-step and free-run predictions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from actlab.dynamics import DivergenceError, identify

from .systems import FRESH_TANK, block_model, filtered, linear_model, noise, rmse, tank_model

U, Y = FRESH_TANK.pump.to_numpy(), FRESH_TANK.level.to_numpy()


@pytest.mark.parametrize("given", [{}, {"lags": 1, "delay": 1}])
def test_the_lag_convention(given):
    u = noise(0, 200)
    model = identify(u, lfilter([0, 1], [1, -0.5], u), "arx", **given)
    assert model.best == {"lags": 1, "input_lags": 1, "delay": 1}
    assert_allclose(model.simulate([1, 0, 0, 0], y0=[0]), [0, 1, 0.5, 0.25], atol=1e-9)


@pytest.mark.filterwarnings("ignore:The inputs are outside")
@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 6))
def test_lags_and_delay_mean_what_they_do_in_a_filter(lags, input_lags, delay):
    b, a = [0] * delay + [1, 0.5, 0.9][:input_lags], np.poly([0.6, -0.3, 0.2][:lags])
    u, fresh = noise(0, 2, 150)
    model = identify(u, lfilter(b, a, u), "arx", lags=lags, input_lags=input_lags, delay=delay)
    y = lfilter(b, a, fresh)
    assert model.memory == max(lags, delay + input_lags - 1)
    assert_allclose(model.simulate(fresh, y[: model.memory]), y, atol=1e-8)


def test_a_free_run_starts_with_y0_and_is_causal():
    run = tank_model().simulate(U, Y[:7])
    assert run.shape == U.shape
    assert_array_equal(run[:7], Y[:7])
    changed = tank_model().simulate(np.where(np.arange(len(U)) < 100, U, 1.0), Y[:7])
    assert_array_equal(changed[:101], run[:101])
    assert changed[101] != run[101]
    assert_allclose(tank_model().simulate_members(U, Y[:7]).mean(axis=0), run)


@pytest.mark.parametrize("steps", [1, 5])
def test_a_k_step_prediction_is_the_end_of_a_short_free_run(steps):
    model = tank_model()
    predicted = model.predict_ahead(U, Y, steps)
    first = model.memory + steps - 1
    assert_array_equal(np.isnan(predicted), np.arange(len(Y)) < first)
    for t in (first, 123, len(Y) - 1):
        assert_allclose(predicted[t], model.simulate(U[: t + 1], Y[: t + 1 - steps])[-1])


def test_each_reported_error_says_which_it_is():
    model = tank_model()
    errors = model.evaluate(U, Y, steps=5)["level"]
    for name, each in {"NARX": model, "ARX": model.baseline}.items():
        predictions = {
            "one-step RMSE": each.predict_one_step(U, Y),
            "5-step RMSE": each.predict_ahead(U, Y, 5),
            "free-run RMSE": each.simulate(U, Y[:50]),
        }
        expected = {key: rmse(values[50:], Y[50:]) for key, values in predictions.items()}
        assert errors[name].to_dict() == pytest.approx(expected)
    assert "free-run RMSE" in str(model.verdict)


def test_without_y0_a_run_starts_at_rest():
    assert_allclose(linear_model().simulate([2.0] * 5), filtered([2.0] * 300)[-1])


def test_a_wiener_model_finds_its_hidden_state_from_y0():
    u = np.random.default_rng(5).uniform(-2, 2, 200)
    y = np.tanh(filtered(u))[100:]
    assert rmse(block_model("wiener").simulate(u[100:], y[:50])[50:60], y[50:60]) < 0.02


def with_gains(*gains):
    model = linear_model()
    ((system, _),) = (member,) = model.members
    members = [member._replace(system=replace(system, a=gain * system.a)) for gain in gains]
    return replace(model, members=tuple(members))


def test_a_diverging_simulation_says_where_and_why():
    with pytest.raises(DivergenceError, match=r"diverged at sample \d+\. The model is unstable"):
        with_gains(2).simulate(np.ones(300), [0, 0])
    with pytest.raises(ValueError, match="has left the range of the training records"):
        with_gains(2).simulate(np.full(300, 9.0), [0, 0])
    u = noise(3, 300)
    assert np.isinf(with_gains(2).evaluate(u, filtered(u)).iloc[-1, 0])


def test_a_diverging_minority_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="Of 3 committee members, 1 diverged"):
        run = with_gains(1, 2, 1).simulate(np.ones(300), [0, 0])
    assert_allclose(run, linear_model().simulate(np.ones(300), [0, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.simulate(U, Y[:1]), "y0 is shorter than the model's lags"),
        (lambda m: m.simulate(U[:5], Y[:9]), "The run has 5 samples and y0 has 9"),
        (lambda m: m.simulate(None, Y[:9]), "u is missing"),
        (lambda m: m.simulate(U, steps=9), "leave out steps"),
        (lambda m: m.simulate(np.r_[U[:9], np.nan], Y[:3]), "u has a gap"),
        (lambda m: m.predict_one_step(U[:2], Y[:2]), "shorter than its lags"),
        (lambda m: m.predict_one_step([U, U], [Y, Y]), "one record at a time"),
        (lambda m: m.predict_ahead(U, Y, 0), "steps"),
        (lambda m: m.step_response("valve"), "valve"),
        (lambda m: m.step_response(size=np.nan), "size"),
        (lambda m: m.poles, "linearise"),
        (lambda m: m.static_curves(), "hammerstein"),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(tank_model())
