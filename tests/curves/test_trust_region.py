import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from actlab.training import Problem, Status, minimise
from actlab.training.qr import factorise
from actlab.training.trust_region import PreciseLeastSquares, ScaledLevenbergMarquardt


@given(seed=st.integers(0, 10**6))
def test_the_factors_match_numpy_whatever_the_units(seed):
    rng = np.random.default_rng(seed)
    plain, r, units = rng.normal(size=(12, 4)), rng.normal(size=12), 10 ** rng.uniform(-12, 12, 4)
    with jax.enable_x64(True):
        factors = factorise(jnp.vstack([(plain * units).T, r]))
        solution, form = np.array(factors.solution), float(factors.inverse_form(jnp.asarray(units)))
    assert_allclose(solution * units, np.linalg.lstsq(plain, -r)[0], atol=1e-11)
    assert_allclose(form, np.linalg.inv(plain.T @ plain).sum())


def test_a_problem_beyond_the_normal_equations(strict_float64):
    powers = np.vander(np.linspace(1, 2, 40), 9)
    assert np.linalg.cond(powers.T @ powers) > 1e16
    objective = PreciseLeastSquares(lambda p: powers @ p - powers.sum(axis=1), 40)
    solution = minimise(ScaledLevenbergMarquardt(), Problem(objective, jnp.zeros(9)))
    assert solution.status == Status.converged
    assert_allclose(solution.theta, 1, atol=1e-4)


def test_a_penalty_gives_ridge_regression(strict_float64):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 4)), rng.normal(size=12)
    objective = PreciseLeastSquares(lambda p: x @ p - y, 12)
    problem = Problem(objective, jnp.ones(4), weight_decay=3.0)
    inverse = np.linalg.inv(x.T @ x + 3 * np.eye(4))
    assert_allclose(minimise(ScaledLevenbergMarquardt(), problem).theta, inverse @ x.T @ y)
    determined = objective.quadratic(problem.start).determined(problem.penalties)
    assert determined == pytest.approx(np.diag(inverse @ x.T @ x))
