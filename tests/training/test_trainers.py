"""Problems with known answers, crossed with the trainers."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge

import actlab
from actlab.networks import Priors, Settings
from actlab.training import (
    LBFGS,
    Descent,
    Evidence,
    LeastSquares,
    LevenbergMarquardt,
    LogisticLoss,
    Problem,
    Rows,
    SoftmaxLoss,
    SquaredError,
    Status,
    TableObjective,
    choice,
    minimise,
)
from actlab.training.noise import spent_by_output
from actlab.training.stalls import learned_nothing, plainest_trend

pytestmark = pytest.mark.usefixtures("strict_float64")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4))
Y = X @ [1.0, -2.0, 0.5, 0.0] + 3 + RNG.normal(size=80)
TIGHT = {
    "lm": (LevenbergMarquardt(tolerance=1e-10), 1e-5),
    "lbfgs": (LBFGS(tolerance=1e-10), 1e-5),
    "adam": (Descent(optax.adam, tolerance=1e-9), 2e-3),
    "optax with a line search": (Descent(optax.lbfgs(), tolerance=1e-12, patience=3), 1e-5),
    "minibatches": (Descent(optax.sgd(0.02), batch_size=24, tolerance=1e-9, patience=200), 0.05),
}


def linear_problem(y, loss, weight_decay):
    network = actlab.mlp(f"4-{len(y)} l")
    theta, unravel = ravel_pytree(network.init(jax.random.key(0)))
    rows = jax.device_put(Rows(X.T, y, np.ones(len(X))))
    objective = TableObjective(network, Settings(), unravel, loss, rows)
    return Problem(objective, theta, network.priors(), weight_decay, learning_rate=0.05)


def solve(trainer, problem, **options):
    return jax.jit(lambda start: minimise(trainer, replace(problem, start=start), **options))(
        problem.start
    )


@pytest.mark.parametrize("name", TIGHT)
def test_weight_decay_is_the_alpha_of_ridge_regression(name):
    trainer, tolerance = TIGHT[name]
    solution = solve(trainer, linear_problem(Y[None], SquaredError(), 7.0))
    ridge = Ridge(alpha=7.0).fit(X, Y)
    assert solution.status == Status.converged
    assert_allclose(solution.theta, [*ridge.coef_, ridge.intercept_], atol=tolerance)


@pytest.mark.parametrize("name", ["lm", "lbfgs"])
@pytest.mark.parametrize("classes", [2, 3])
def test_classes_match_logistic_regression(name, classes):
    labels = np.digitize(Y, [2, 4][: classes - 1])
    y, loss = (labels[None] * 1.0, LogisticLoss())
    if classes > 2:
        y, loss = np.eye(classes)[labels].T, SoftmaxLoss()
    theta = solve(TIGHT[name][0], linear_problem(y, loss, 2.0)).theta
    reference = LogisticRegression(C=0.5, tol=1e-10).fit(X, labels)
    assert_allclose(theta.reshape(len(y), -1)[:, :-1], reference.coef_, atol=1e-4)


@pytest.mark.parametrize("name", ["lm", "lbfgs"])
def test_rosenbrocks_valley_is_followed_to_its_end(name):
    valley = LeastSquares(lambda t: jnp.stack([10 * (t[1] - t[0] ** 2), 1 - t[0]]), 2)
    solution = solve(TIGHT[name][0], Problem(valley, jnp.array([-1.2, 1.0])))
    assert solution.status == Status.converged
    assert_allclose(solution.theta, [1, 1], atol=1e-6)


@pytest.mark.parametrize("search", [LevenbergMarquardt(), LBFGS()], ids=["lm", "lbfgs"])
def test_the_evidence_of_a_linear_model_matches_bayesian_ridge(search):
    y = Y - Y.mean()
    objective = LeastSquares(lambda theta: X @ theta - y, len(y))
    problem = Problem(objective, jnp.full(4, 0.1), Priors(np.zeros(4, int)), weight_decay=0.3)
    solution = solve(Evidence(search, caution=1.0, tolerance=1e-8), problem)
    ridge = BayesianRidge(fit_intercept=False, tol=1e-10).fit(X, y)
    penalty, eigenvalues = ridge.lambda_ / ridge.alpha_, np.linalg.eigvalsh(X.T @ X)
    assert_allclose(solution.penalties, penalty, rtol=1e-4)
    assert_allclose(solution.theta, ridge.coef_, rtol=1e-4)
    assert_allclose(solution.effective_parameters, sum(eigenvalues / (eigenvalues + penalty)), 1e-4)


def test_the_evidence_switches_off_an_irrelevant_input():
    solution = solve(Evidence(tolerance=1e-6), linear_problem(Y[None], SquaredError(), 0.3))
    assert solution.penalties[3] > 30 * solution.penalties[:2].max()


def test_early_stopping_returns_the_best_step_and_not_the_last():
    # Each step multiplies θ by 0.9, so the validation loss is least after exactly 37.
    problem = Problem(LeastSquares(lambda theta: theta, 1), jnp.ones(1))
    trainer = Descent(optax.sgd(0.1), max_steps=40)
    solution = solve(trainer, problem, validation=lambda t: (t[0] - 0.9**37) ** 2, keep_path=True)
    assert (solution.steps, solution.status) == (40, Status.max_steps)
    assert_allclose(solution.theta, 0.9**37)
    assert_allclose(solution.path[:, 0], 0.9 ** np.arange(41))


def test_divergence_is_a_status_that_spares_the_other_runs():
    problem = linear_problem(Y[None], SquaredError(), 0.0)
    solutions = jax.vmap(
        lambda rate: minimise(Descent(optax.sgd), replace(problem, learning_rate=rate))
    )(jnp.array([0.1, 50.0]))
    assert solutions.status.tolist() == [Status.converged, Status.diverged]


@pytest.mark.parametrize("trainer", [LevenbergMarquardt(), LBFGS(), Evidence()], ids=type)
@pytest.mark.parametrize("start", [-1.0, 0.0], ids=["NaN loss", "infinite gradient"])
def test_a_start_that_cannot_be_evaluated_has_diverged(trainer, start):
    problem = Problem(LeastSquares(lambda t: jnp.sqrt(t) - 1, 1), jnp.array([start]))
    assert solve(trainer, problem).status == Status.diverged


@pytest.mark.parametrize(
    ("optimiser", "batch_size", "least"),
    [
        (optax.adam(optax.warmup_cosine_decay_schedule(0, 0.02, 1000, 3000)), None, 2500),
        (optax.inject_hyperparams(optax.sgd)(optax.linear_schedule(0, 0.01, 2, 800)), 40, 400),
    ],
    ids=["warm-up", "late start in batches"],
)
def test_a_schedule_has_its_say_before_any_stop(optimiser, batch_size, least):
    problem = linear_problem(Y[None], SquaredError(), 7.0)
    trainer = Descent(optimiser, batch_size)
    solution = solve(trainer, problem, validation=problem.penalised)
    ridge = Ridge(alpha=7.0).fit(X, Y)
    assert solution.status == Status.converged
    assert least < solution.steps < trainer.max_steps
    assert_allclose(solution.theta, [*ridge.coef_, ridge.intercept_], atol=0.05)


def test_steps_too_short_to_make_progress_have_stalled():
    problem = linear_problem(Y[None], SquaredError(), 0.0)
    solutions = jax.vmap(
        lambda rate: minimise(Descent(optax.sgd), replace(problem, learning_rate=rate))
    )(jnp.array([1e-9, 1e-6, 0.1]))
    assert solutions.status.tolist() == [Status.stalled, Status.stalled, Status.converged]


def test_an_optimiser_sees_the_weight_matrices():
    problem = linear_problem(np.stack([Y, X[:, 3]]), SquaredError(), 0.0)
    orthogonal = optax.stateless_with_tree_map(
        lambda gradient, _: -0.01 * jnp.matmul(*jnp.linalg.svd(gradient, False)[::2])
    )
    step = solve(Descent(orthogonal, max_steps=1), problem).theta - problem.start
    assert_allclose(np.linalg.svd(step.reshape(2, 5), compute_uv=False), 0.01)


@pytest.mark.parametrize("loss", [SquaredError(), LogisticLoss(), SoftmaxLoss()], ids=type)
def test_a_constant_has_learned_nothing_unless_the_targets_are_noise(loss):
    def judge(x, y, gain):
        rows = Rows(jnp.asarray(x), jnp.asarray(y), jnp.ones(x.shape[1]))
        p = y.mean(axis=1, keepdims=True)
        if isinstance(loss, SquaredError):
            constant = jnp.sum((y - p) ** 2)
        else:
            constant = -2 * jnp.sum(y * jnp.log(p) + (len(y) == 1) * (1 - y) * jnp.log(1 - p))
        table = TableObjective(actlab.mlp("4-1 l"), Settings(), None, loss, rows)
        return learned_nothing(table, (1 - gain) * constant, plainest_trend(rows))

    def targets(values):
        if isinstance(loss, SoftmaxLoss):
            return np.eye(3)[np.digitize(values, [0.3, 1])].T
        return values[None] if isinstance(loss, SquaredError) else (values[None] > 1) * 1.0

    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 400))
    for y in map(targets, (x[0], x[0] ** 2)):
        assert judge(x, y, 0.0)
        assert not judge(x, y, 0.05)
    assert sum(judge(x, targets(rng.lognormal(size=400)), 0.0) for _ in range(100)) <= 3


def test_the_automatic_choice_follows_size_and_activation():
    small, huge = choice.ProblemSize(80, 1000, 1), choice.ProblemSize(100_000, 1_000_000, 1)
    assert choice.automatic(small, 0.1, layered=True, plain_descent=False) == "lbfgs"
    assert choice.automatic(small, 0.0, layered=True, plain_descent=False) == "lm"
    assert choice.automatic(small, 0.1, layered=False, plain_descent=False) == "lm"
    assert choice.automatic(small, 0.1, layered=True, plain_descent=True) == "adam"
    assert choice.automatic(huge, 0.1, layered=True, plain_descent=False) == "adam"


@pytest.mark.parametrize("rows", [80, 4], ids=["more rows than weights", "fewer"])
def test_each_output_of_a_linear_model_spends_the_parameters_of_its_own_ridge(rows):
    problem = linear_problem(np.stack([Y, -Y]), SquaredError(), 0.0)
    table = problem.objective.on(
        jax.tree.map(lambda each: each[..., :rows], problem.objective.rows)
    )
    precisions = np.array([1.0, 0.02])
    spent = jax.jit(
        lambda theta: spent_by_output(table, theta, jnp.asarray(precisions), jnp.ones(10))
    )(problem.start)
    design = np.column_stack([X[:rows], np.ones(rows)])
    eigenvalues = np.outer(precisions, np.linalg.eigvalsh(design.T @ design))
    assert_allclose(spent, np.sum(eigenvalues / (eigenvalues + 1), axis=1), rtol=1e-6)


@pytest.mark.parametrize("search", [LevenbergMarquardt(), LBFGS()], ids=["lm", "lbfgs"])
def test_the_evidence_weighs_each_output_by_its_own_noise(search):
    noise = Y - X @ np.linalg.lstsq(X, Y)[0]
    y = X[:, 0] + np.outer([0.1, 0.5], noise - noise.mean())
    solution = solve(Evidence(search), linear_problem(y, SquaredError(), 0.3))
    assert_allclose(solution.precisions, [1, (0.1 / 0.5) ** 2], rtol=0.15)
