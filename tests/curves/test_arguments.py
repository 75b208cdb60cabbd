"""Labelled and timed arguments of curve fits, and functions that change."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from actlab.color import color_constancy
from actlab.curves import activation_curve, fit_curve, fit_pka
from actlab.io.times import read_times

PH = np.arange(3, 7.1, 0.5)
RUNS = pd.DataFrame({"pH": PH, "mu": -35 / (1 + 10 ** (4.7 - PH)), "sd": PH / 10, "I": PH / 100})
WELLS = pd.DataFrame({"A": PH, "B": 2 * PH})
LINE = "a * x + b"


@pytest.mark.parametrize(
    "fit",
    [
        lambda u, v: fit_curve("tanh", u.pH, v.mu),
        lambda u, v: fit_curve("tanh", u.pH, u[["mu", "I"]], sigma=v.sd),
        lambda u, v: fit_curve("tanh", u.pH, u.mu.to_numpy(), sigma=v.sd),
        lambda u, v: fit_pka(u.pH, v.mu),
        lambda u, v: fit_pka(u.pH, u.mu, sigma=v.sd),
        lambda u, v: fit_pka(u.pH, u.mu, ionic_strength=v.I, unit=1e-9),
    ],
)
def test_rows_that_are_out_of_step_are_refused(fit):
    for pair in ((RUNS, RUNS[::-1]), (RUNS.drop(1), RUNS.drop(7))):
        with pytest.raises(ValueError, match="index labels"):
            fit(*pair)


@pytest.mark.parametrize(
    "options", [{"sigma": WELLS[["B", "A"]]}, {"fixed": {"b": pd.Series({"B": 0, "A": 1})}}]
)
def test_curves_in_another_order_are_refused(options):
    with pytest.raises(ValueError, match="lists the curves as 'B', 'A'"):
        fit_curve(LINE, PH, WELLS, [1, 0], **options)


def test_an_empty_row_needs_no_ionic_strength():
    holed = RUNS.reindex([0, 1, 2, -1, *range(3, 9)])
    whole, found = (fit_pka(t.pH, t.mu, ionic_strength=t.I, unit=1e-9) for t in (RUNS, holed))
    assert_allclose(found.pka, whole.pka)


def test_times_are_seconds_in_fitting_and_predicting():
    elapsed = pd.to_timedelta(60 * PH, unit="s")
    dates = pd.Timestamp("2025-03-01") + elapsed
    for x in (elapsed, elapsed.to_numpy(), list(elapsed.to_pytimedelta()), dates.to_series()):
        fit = fit_curve(LINE, x, 120 * PH, [1, 1])
        assert_allclose(fit.params[0], 2)
        assert_allclose(fit.predict(x[3:]), 120 * PH[3:])
    assert "time (s since 2025-03-01 00:03:00)" in str(fit)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=5))
def test_any_elapsed_time_is_read_back(seconds):
    text = pd.Series([f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds])
    assert read_times(text, "x").dt.total_seconds().tolist() == seconds


POWER = 1.0


def power_law(x, p):
    return p[0] * x**POWER


def squashed(x):
    return jnp.tanh(POWER * x)


class PowerLaw:
    power = 1.0

    def __call__(self, x, p):
        return p[0] * x**self.power


@pytest.mark.parametrize("f", [power_law, jax.jit(power_law), PowerLaw()])
def test_a_fit_keeps_its_function_as_it_was(f, monkeypatch):
    fits = {}
    for power in (1.0, 2.0):
        monkeypatch.setitem(globals(), "POWER", power)
        monkeypatch.setattr(PowerLaw, "power", power)
        fits[power] = fit_curve(f, PH, np.stack([3 * PH**power] * 2), [1])
    for power, fit in fits.items():
        assert_allclose(fit.params, 3)
        assert_allclose(fit[0].predict([10, 20]), 3 * np.array([10, 20]) ** power)


def test_a_changed_activation_is_another_curve_and_another_colour(monkeypatch):
    image = np.random.default_rng(0).uniform(size=(8, 8))
    for power in (1.0, 2.0):
        monkeypatch.setitem(globals(), "POWER", power)
        fit = fit_curve(activation_curve(squashed), PH, np.tanh(PH - 5))
        assert_allclose(abs(fit.params[0]), 1 / power, rtol=1e-6)
        expected = color_constancy(image, activation="tanh", steepness=power)
        assert_allclose(color_constancy(image, activation=squashed), expected, atol=1e-4)


def test_dates_whose_order_of_day_and_month_matters_are_refused():
    with pytest.raises(ValueError, match="01/03/2025"):
        read_times(pd.Series(["01/03/2025 14:00", "02/03/2025 14:00"]), "x")
