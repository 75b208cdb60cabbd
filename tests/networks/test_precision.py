import re

import jax
import numpy as np
import pytest

import actlab
from actlab.chemometrics.nlpca.network import autoassociative
from actlab.networks import rbf, wavelet_network

X = np.random.default_rng(0).normal(size=(20, 3)).astype("float32")


def assert_no_product_would_be_rounded_on_a_gpu(function, *arguments):
    program = jax.jit(function).lower(*arguments).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", program)
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in each for each in products)


@pytest.mark.parametrize(
    "net",
    [actlab.mlp("3-4-3-1 ttl"), rbf(3, 4, 2), wavelet_network(3, 4, 2), autoassociative(3, 4, 2)],
    ids=["mlp", "rbf", "wavelet", "autoassociative"],
)
def test_a_network_and_its_gradient_keep_float32_outside_a_sweep(net):
    params = jax.eval_shape(net.init, jax.random.key(0))
    with_gradient = jax.value_and_grad(lambda params: net.apply(params, X).sum())
    assert_no_product_would_be_rounded_on_a_gpu(with_gradient, params)


def test_a_model_as_a_flax_module_keeps_float32():
    module, variables = actlab.fit(X, X[:, 0] ** 2, hidden=2, weight_decay=0.1).to_flax()
    assert_no_product_would_be_rounded_on_a_gpu(module.apply, variables, X)
