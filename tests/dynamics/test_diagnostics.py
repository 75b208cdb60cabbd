"""Derivatives, linearisation, step responses and residual correlations, against references."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from scipy import signal

from actlab.dynamics import identify
from actlab.dynamics.objective import SimulationError, sensitivities
from actlab.dynamics.segments import Lags, SignalRecord, Span, cut, divided
from actlab.dynamics.system import System

from .systems import (
    DENOMINATOR,
    NUMERATOR,
    block_model,
    filtered,
    linear_model,
    noise,
    tank_model,
    two_by_two,
)


def coupled_model():
    u = noise(0, 200, 2)
    return identify(u, two_by_two(u), "arx", lags=1, delay=(1, 4))


NONLINEAR = [tank_model, lambda: block_model("hammerstein-wiener")]


@pytest.mark.parametrize("make", [*NONLINEAR, coupled_model])
@pytest.mark.parametrize("one_step", [False, True])
def test_the_sensitivity_equations_give_the_jacobian_of_the_scan(make, one_step):
    model = make()
    system, lags = model.members[0]
    record = SignalRecord(noise(0, 40, len(model.inputs)), noise(1, 40, len(model.outputs)))
    segments = cut([record], [Span(0, 5, 25), Span(0, 25, 40)], lags, 5)
    segments = segments.one_step() if one_step else segments
    with jax.enable_x64(True):
        theta, unravel = ravel_pytree(system)
        outputs, found = jax.jit(lambda theta: sensitivities(unravel, theta, segments))(theta)
        expected = jax.jit(jax.jacfwd(lambda theta: unravel(theta)(segments)))(theta)
        assert_allclose(outputs, jax.jit(lambda: unravel(theta)(segments))(), atol=1e-9)
    assert_allclose(found, expected, atol=1e-9)


def test_a_linear_model_linearises_to_its_transfer_function():
    system = linear_model().linearise()
    assert system.dt == 0.5
    numerator, denominator = signal.ss2tf(system.A, system.B, system.C, system.D)
    assert_allclose(numerator[0], NUMERATOR, atol=1e-9)
    assert_allclose(denominator, DENOMINATOR)


def test_coupled_outputs_keep_their_delays_and_units():
    u = noise(1, 60, 2) * (np.arange(60) > 4)[:, None]
    assert_allclose(signal.dlsim(coupled_model().linearise(), u)[1], two_by_two(u), atol=1e-6)


@pytest.mark.parametrize("make", NONLINEAR)
def test_the_linearisation_follows_a_small_step(make):
    model = replace(make(), members=make().members[:1])
    response = model.step_response(at=1.2, size=1e-6, steps=30).to_numpy()
    expected = signal.dlsim(model.linearise(at=1.2), np.ones(30))[1]
    assert_allclose((response[1:] - response[0]) / 1e-6, expected, atol=1e-4)


def test_the_pole_of_a_tank_moves_as_torricelli_says():
    for pump in (1.5, 1.8):
        pole = np.abs(np.linalg.eigvals(tank_model().linearise(at=pump).A)).max()
        assert pole == pytest.approx(1 - 0.125 / (0.8 * pump), abs=0.015)


def test_a_step_response_is_in_the_users_time():
    response = linear_model().step_response(at=0, size=2, steps=20)
    assert_allclose(response.index, 0.5 * np.arange(-1, 20))
    assert_allclose(response.iloc[1:, 0], filtered(np.full(20, 2.0)), atol=1e-9)


def test_white_residuals_stay_in_the_bands_and_a_missed_lag_does_not():
    u, e = noise(4, 2, 1000)
    y = filtered(u) + signal.lfilter([1], DENOMINATOR, e)
    table = linear_model().residual_correlations(u, y, lags=100)
    assert table.outside.mean() < 0.1
    assert_allclose(table.band, 1.96 / np.sqrt(998), rtol=0.15)
    found = table.set_index(["against", "lag"]).correlation
    assert found["residual", 3] == pytest.approx(np.corrcoef(e[5:], e[2:-3])[0, 1], abs=1e-3)

    missed = signal.lfilter([0] * 7 + [0.5], DENOMINATOR, u)
    table = linear_model().residual_correlations(u, y + missed)
    worst = table.loc[table.correlation.idxmax()]
    assert (worst.against, worst.lag, worst.outside) == (linear_model().inputs[0], 7, True)


def test_the_sampled_curvature_of_a_long_record_takes_in_its_one_peak():
    u = noise(0, 40_000, 1)
    u[30_000:30_020] *= 100
    record = SignalRecord(u, np.roll(u, 1))
    segments = cut([record], divided([Span(0, 1, len(u))], 256), Lags(1, 1, (1,)), 1)

    def system(gain):
        return System(jnp.zeros((1, 1, 1)), gain.reshape(1, 1, 1), jnp.zeros(1))

    objective = SimulationError(system, jax.tree.map(jnp.asarray, segments), len(u))
    curvature = jax.jit(objective.quadratic)(jnp.ones(1)).packed_gram
    assert_allclose(curvature, np.sum(u**2), rtol=0.15)
