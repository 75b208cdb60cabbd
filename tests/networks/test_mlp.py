import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import actlab
from actlab import activations
from actlab.networks import FREE, MLP, Menu, Settings
from actlab.stages import run

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
NETWORKS = [
    actlab.mlp("3-4-3-1 ttl"),
    actlab.mlp("3-2 s"),
    actlab.mlp((3, 5, 2), "tanh+sine", output_activation="softplus", linear_path=True),
    actlab.mlp((3, 4, 4, 1), ("relu", lambda x: x**3), initialisation="nguyen-widrow"),
    actlab.mlp((3, 4, 1), learn="shape"),
    actlab.mlp((3, 4, 2, 1), learn="layer-steepness"),
]


def shaken(network):
    theta, unravel = ravel_pytree(network.init(KEY))
    return unravel(theta + 0.2 * jax.random.normal(KEY, theta.shape))


def test_the_forward_pass_is_the_textbook_formula():
    network = actlab.mlp("3-4-3-1 tsl")
    first, second, third = map(np.asarray, network.init(KEY).layers)
    hidden = np.tanh(2 * (X @ first[:, :-1].T + first[:, -1]))
    hidden = 1 / (1 + np.exp(-2 * (hidden @ second[:, :-1].T + second[:, -1])))
    found = network.apply(network.init(KEY), X, Settings(steepness=2.0))
    assert_allclose(found, hidden @ third[:, :-1].T + third[:, -1], atol=1e-6)
    assert network.size == 35


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_every_network_keeps_the_contract(network):
    params, settings = shaken(network), Settings(steepness=1.5)
    assert ravel_pytree(params)[0].size == network.size == len(network.priors().groups)
    assert (network.priors().groups == FREE).sum() == sum(network.sizes[1:])
    outputs = jax.jit(network.apply)(params, X, settings)
    assert_allclose(network.apply(params, X[0], settings), outputs[0], rtol=1e-4, atol=1e-5)
    assert_allclose(network.apply(params, X[None], settings)[0], outputs, rtol=1e-4, atol=1e-5)
    stages = network.to_stages(jax.device_get(params), settings)
    assert_allclose(run(stages, X), outputs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("initialisation", ["auto", "nguyen-widrow"])
def test_a_padded_network_with_a_menu_equals_the_plain_one(initialisation):
    options = {"linear_path": True, "initialisation": initialisation}
    plain = actlab.mlp((3, 5, 2, 2), ("sigmoid", "gaussian"), **options)
    menu = Menu((activations.gaussian, activations.tanh, activations.sigmoid))
    padded = MLP((3, 8, 16, 2), (menu, menu, Menu((activations.linear,))), **options)
    settings = Settings(1.0, np.array([5, 2]), np.array([2, 0]))
    params = padded.init(KEY, settings)
    assert_allclose(padded.apply(params, X, settings), plain.apply(plain.init(KEY), X), atol=1e-6)
    gradient = jax.grad(lambda p: padded.apply(p, X, settings).sum())(params)
    assert np.count_nonzero(ravel_pytree(gradient)[0]) == plain.size


def test_nguyen_widrow_gives_each_unit_the_published_length():
    layer = actlab.mlp((3, 27, 1), initialisation="nguyen-widrow").init(KEY).layers[0]
    half_width = activations.tanh.active[1]
    assert_allclose(jnp.linalg.norm(layer[:, :-1], axis=1), 0.7 * 3 * half_width, rtol=1e-5)
    assert np.abs(layer[:, -1]).max() <= 0.7 * 3 * half_width


def test_starting_weights_are_uniform_independent_and_differ_by_seed():
    network = actlab.mlp((100, 100, 1))
    first, second = (network.init(jax.random.key(seed)).layers[0][:, :-1] for seed in (0, 1))
    counts, _ = np.histogram(first, bins=10)
    assert np.abs(counts - 1000).max() < 120
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.04
    assert_allclose(network.init(jax.random.PRNGKey(0)).layers[0][:, :-1], first)


def test_a_users_function_starts_inside_its_active_interval():
    network = actlab.mlp((3, 20, 20, 1), lambda x: jnp.tanh((x - 50) / 10))
    stages = network.to_stages(jax.device_get(network.init(KEY)))
    for depth in (1, 3):
        sums = run(stages[:depth], X)
        assert np.mean(np.abs(sums - 50) < 20) > 0.9
        assert np.std(sums) > 2


@given(st.lists(st.tuples(st.integers(1, 999), st.sampled_from("ltsprgc")), min_size=1, max_size=5))
def test_the_notation_prints_as_it_was_written(layers):
    sizes, letters = zip(*layers, strict=True)
    text = f"7-{'-'.join(map(str, sizes))} {''.join(letters)}"
    assert str(actlab.mlp(text)) == text


def test_letters_mean_what_they_do_in_n2p2():
    names = [menu.options[0].name for menu in actlab.mlp("1-1-1-1-1-1-1-1 ltsprgc").menus]
    assert names == ["linear", "tanh", "sigmoid", "softplus", "relu", "gaussian", "cosine"]
    assert str(actlab.mlp(str(actlab.mlp((3, 4, 1), "mish")))) == "3-4-1 mish,linear"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("3-4-1 t", "needs 2"), ("3-0-1 tl", "at least one unit"), ("3", "Cannot read")],
)
def test_bad_notation_names_its_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        actlab.mlp(text)


@pytest.mark.parametrize("names", ["tanh sigmoid", "tanh sigmoid gaussian silu elu mish"])
def test_a_menu_gives_each_activation_and_its_slope(names):
    options = tuple(map(activations.get, names.split()))
    x = jnp.array([[-1000.0, -30, -2, -0.1, 0, 0.5, 3, 30, 1000]])
    with_slope = jax.jit(lambda at: jax.jvp(lambda x: Menu(options)(at, x), (x,), (x * 0 + 1,)))
    for at, activation in enumerate(options):
        expected = jax.jvp(activation, (x,), (jnp.ones_like(x),))
        assert_allclose(with_slope(at), expected, atol=1e-6, rtol=1e-6)


def layer_sums(network, settings, x):
    stages = network.to_stages(jax.device_get(network.init(KEY, settings, x)), settings)
    return [run(stages[:end], x) for end in range(1, len(stages) + 1, 2)]


def test_a_deep_network_starts_with_its_signal_intact_whatever_the_activation():
    options = tuple(map(activations.get, ["gelu", "silu", "sigmoid", "gaussian"]))
    network = MLP((8, *[8] * 10, 1), (*[Menu(options)] * 10, Menu((activations.linear,))))
    x = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    for choice in range(len(options)):
        for steepness in (0.5, 1.0):
            first, *later, _ = layer_sums(network, Settings(steepness, None, choice), x)
            sizes = [each.std(axis=0).mean() / first.std(axis=0).mean() for each in later]
            assert_allclose(sizes, 1, atol=0.2)
            inputs = np.column_stack([x, np.ones(len(x))])
            unexplained = np.linalg.lstsq(inputs, later[-1])[1].sum()
            assert unexplained < 0.8 * len(x) * later[-1].var(axis=0).sum()  # it is not noise


def test_a_deep_start_ignores_the_padding_of_units_and_rows():
    plain, padded = (actlab.mlp((3, *hidden, 1), "gelu") for hidden in [(5, 2, 4), (8, 8, 8)])
    settings = Settings(widths=np.array([5, 2, 4]))
    params = padded.init(KEY, settings, np.pad(X, ((0, 9), (0, 0))))
    expected = plain.apply(plain.init(KEY, data=X), X)
    assert_allclose(padded.apply(params, X, settings), expected, atol=1e-4)
