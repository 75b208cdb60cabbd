"""A loop that is one kernel computes what plain JAX does, for all that it may be given."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import actlab
from actlab.activations.catalogue import CATALOGUE
from actlab.engine.compilation import KERNEL_OPTIONS
from actlab.networks import MLP, Menu, Settings
from actlab.training import LogisticLoss, Rows, SquaredError, TableObjective, kronecker
from actlab.training.kernels import (
    KERNEL_BYTES,
    KERNEL_ROWS,
    KernelObjective,
    in_one_kernel,
    product_in_tiles,
)

pytestmark = pytest.mark.skipif(not KERNEL_BYTES, reason="this version of JAX has not been tried")


def test_a_kernel_may_leave_an_input_unused():
    def function(a, b):
        return in_one_kernel(lambda: {"sum": jax.lax.fori_loop(0, 3, lambda _, t: t + a, 0 * b)})

    assert jax.jit(function)(2, 5) == {"sum": 6}


@pytest.mark.parametrize("rows", [1, 32, 33, 65])
def test_tiles_make_up_the_product(rows):
    left, right = np.random.default_rng(rows).integers(9, size=(2, rows, rows))
    assert np.array_equal(product_in_tiles(jnp.asarray(left), right), left @ right)


@pytest.mark.slow
@pytest.mark.parametrize(("hidden", "loss"), [((5,), SquaredError()), ((4, 3), LogisticLoss())])
def test_the_gradient_is_that_of_the_whole_table_for_every_activation(hidden, loss):
    menu = Menu(tuple(CATALOGUE.values()))
    network = MLP((3, *hidden, 1), (*[menu] * len(hidden), Menu((actlab.activations.linear,))))
    rng, room = np.random.default_rng(0), 4 * KERNEL_ROWS
    with jax.enable_x64(True):
        theta, unravel = ravel_pytree(network.init(jax.random.key(0)))

        @partial(jax.jit, compiler_options=KERNEL_OPTIONS)
        def both(theta, rows, choice):
            settings = Settings(1.5, None, jnp.full(len(hidden), choice))
            parts = network, settings, unravel, loss, rows, KERNEL_ROWS
            objective = KernelObjective(*parts, transposed=rows.x.T)

            def half(theta):
                outputs = network.apply(unravel(theta), rows.x.T, settings).T
                return rows.weight @ loss.per_row(outputs, rows.y) / 2

            found = in_one_kernel(lambda: objective.loss_and_gradient(theta))
            return found, jax.value_and_grad(half)(theta)

        for choice in range(len(menu.options)):
            weight = rng.uniform(size=room) * (np.arange(room) < rng.integers(1, room))
            rows = Rows(rng.normal(size=(3, room)), rng.uniform(size=(1, room)), weight)
            (value, gradient), (half, expected) = both(theta, rows, choice)
            assert_allclose(value, 2 * half, rtol=1e-9)
            assert_allclose(gradient, expected, rtol=1e-7, atol=1e-9)


def test_a_block_with_more_inputs_than_rows_keeps_their_correlations():
    inputs, room = KERNEL_ROWS, 3 * KERNEL_ROWS  # the bias is one more input
    network, rng = actlab.mlp(f"{inputs}-3-1 tl"), np.random.default_rng(0)
    rows = Rows(rng.normal(size=(inputs, room)), rng.normal(size=(1, room)), np.ones(room))

    @partial(jax.jit, compiler_options=KERNEL_OPTIONS)
    def both(params, rows):
        theta, unravel = ravel_pytree(params)
        parts = network, Settings(), unravel, SquaredError(), rows
        objectives = (
            KernelObjective(*parts, KERNEL_ROWS, transposed=rows.x.T),
            TableObjective(*parts),
        )
        return [kronecker.grams_at(each, theta)[0].inputs for each in objectives]

    with jax.enable_x64(True):
        found, expected = both(network.init(jax.random.key(0)), rows)
    assert found.shape == (inputs + 1, inputs + 1)
    assert_allclose(found, expected, atol=1e-9)
