"""Backpropagation against the delta rule, and Thimm's equivalence of steepness and scale."""

from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree

import actlab
from actlab.networks import Settings, Weights
from actlab.training import Descent, Problem, Rows, SquaredError, TableObjective, minimise
from actlab.training.choice import TRAINERS

NET = actlab.mlp("2-2-2 ss")
START = [
    np.array([[0.15, 0.20, 0.35], [-0.25, 0.30, -0.35]]),
    np.array([[0.40, -0.45, 0.60], [0.50, 0.55, -0.10]]),
]
PATTERNS = np.array([[0.0, 1.0], [1.0, 0.5], [-1.0, 0.2]])
TARGETS = np.array([[0.9, 0.1], [0.1, 0.9], [0.3, 0.3]])


def delta_rule(layers, x, target, rate, momentum=0.0, previous=(0.0, 0.0)):
    """The generalised delta rule for two layers of logistic units, as textbooks write it."""
    v, w = layers
    x = np.append(x, 1)
    h = 1 / (1 + np.exp(-v @ x))
    o = 1 / (1 + np.exp(-w @ np.append(h, 1)))
    delta_o = (target - o) * o * (1 - o)
    delta_h = h * (1 - h) * (delta_o @ w[:, :-1])
    return {
        "sums": (v @ x, w @ np.append(h, 1)),
        "outputs": (h, o),
        "error": target - o,
        "deltas": (delta_h, delta_o),
        "changes": (
            rate * np.outer(delta_h, x) + momentum * previous[0],
            rate * np.outer(delta_o, np.append(h, 1)) + momentum * previous[1],
        ),
    }


def weights(layers):
    return Weights(tuple(jnp.asarray(each, float) for each in layers))


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def objective(net, params, x, y, steepness=1.0):
    start, unravel = ravel_pytree(params)
    rows = Rows(jnp.asarray(x.T), jnp.asarray(y.T), jnp.ones(len(x)))
    return TableObjective(net, Settings(steepness), unravel, SquaredError(), rows), start


@given(st.integers(0, 2**32 - 1))
def test_the_four_stages_follow_the_delta_rule(seed):
    rng = np.random.default_rng(seed)
    layers, previous = rng.normal(size=(2, 2, 2, 3))
    x, target, (rate, momentum) = rng.uniform(size=(3, 2))
    step = actlab.backpropagate(
        NET, weights(layers), x, target,
        learning_rate=rate, momentum=momentum, previous=weights(previous),
    )  # fmt: skip
    by_hand = delta_rule(layers, x, target, rate, momentum, previous)
    for stage, expected in by_hand.items():
        np.testing.assert_allclose(flat(getattr(step, stage)), flat(expected), atol=2e-6)
    np.testing.assert_allclose(flat(step.params), flat(layers) + flat(step.changes), atol=1e-6)


def test_a_step_in_round_numbers():
    # The hidden sum is 0, so h = ½ and h′ = ¼. The output is 2·½ + 1 = 2, and the error is 1.
    params = weights([[[1.0, -2.0]], [[2.0, 1.0]]])
    step = actlab.backpropagate(actlab.mlp("1-1-1 sl"), params, 2, 3, learning_rate=0.5)
    assert flat(step.deltas).tolist() == [0.5, 1.0]
    assert flat(step.changes).tolist() == [0.5, 0.25, 0.25, 0.5]


def test_more_than_one_pattern_is_refused():
    with pytest.raises(ValueError, match="one pattern at a time"):
        actlab.backpropagate(NET, weights(START), PATTERNS, TARGETS)


@pytest.mark.parametrize(
    ("trainer", "momentum"),
    [(TRAINERS["backprop"], 0.9), (Descent(optax.sgd(0.5, momentum=0.3), batch_size=1), 0.3)],
)
def test_one_online_pass_equals_the_updates_by_hand(trainer, momentum):
    table, start = objective(NET, weights(START), PATTERNS, TARGETS)
    problem = Problem(table, start, learning_rate=0.5)
    trained = jax.jit(lambda: trainer.step(problem, trainer.init(problem)).theta)()

    def by_hand(order):
        layers, changes = START, (0.0, 0.0)
        for row in order:  # the trainer averages over the two outputs, which halves the rate
            stages = delta_rule(layers, PATTERNS[row], TARGETS[row], 0.25, momentum, changes)
            changes = stages["changes"]
            layers = [layer + change for layer, change in zip(layers, changes, strict=True)]
        return flat(layers)

    misfits = sorted(np.abs(by_hand(order) - trained).max() for order in permutations(range(3)))
    assert misfits[0] < 1e-6 < 1e-4 < misfits[1]  # the patterns come in one shuffled order


def test_steepness_is_a_change_of_initial_scale_learning_rate_and_penalty():
    """Thimm, Moerland and Fiesler (1996), for the one layer that has the steepness."""
    net, s, steps = actlab.mlp("2-3-1 sl"), 3.0, 30
    x = np.random.default_rng(0).normal(size=(16, 2))
    params = net.init(jax.random.key(0))
    scale = np.where(np.arange(net.size) < params.layers[0].size, s, 1.0)

    @jax.jit
    def path(steepness, stretch, rates, decays):
        table, start = objective(net, params, x, np.sin(x[:, :1]), steepness)
        by_weight = optax.stateless(lambda gradient, _: rates * gradient)
        trainer = Descent(
            optax.chain(by_weight, optax.sgd(0.05)), max_steps=steps, elementwise=True
        )
        problem = Problem(table, stretch * start, net.priors(), decays)
        return minimise(trainer, problem, keep_path=True).path

    ones = np.ones(net.size)
    steep = path(s, ones, ones, 0.2 * ones)
    np.testing.assert_allclose(path(1.0, scale, scale**2, 0.2 / scale**2), scale * steep, atol=1e-5)
    assert np.abs(path(1.0, scale, ones, 0.2 / scale**2) - scale * steep).max() > 0.01
    assert np.abs(path(1.0, scale, scale**2, 0.2 * ones) - scale * steep).max() > 0.01
