import functools
import pickle
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from actlab import activations
from actlab.activations import distinctly_named, get


def test_spelling_is_forgiving():
    assert get("LeakyReLU") is get(" leaky-relu ") is activations.leaky_relu


def test_an_unknown_name_gets_the_nearest_and_the_choices():
    with pytest.raises(ValueError, match=r"'sigmod'.*Did you mean 'sigmoid'.*softplus"):
        get("sigmod")


@pytest.mark.parametrize("spec", ["S", "L", "e", "h", "", "tanh+", None, 3])
def test_other_things_are_refused(spec):
    with pytest.raises(ValueError, match="activation"):
        get(spec)


def test_a_function_is_called_with_the_steepness_applied():
    f = get(lambda x: x > 1)
    y = f(jnp.array([0.4, 0.6]), steepness=2)
    assert (y.tolist(), y.dtype) == ([0, 1], jnp.float32)


@dataclass
class Scaled:
    """Unhashable, like most objects that hold arrays."""

    scale: np.ndarray

    def __call__(self, x):
        return self.scale * jnp.tanh(x)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (jnp.tanh, "tanh"),
        (functools.partial(jax.nn.leaky_relu, negative_slope=0.2), "leaky_relu"),
        (Scaled(np.array(2.0)), "Scaled"),
    ],
)
def test_the_same_function_compiles_once(function, name):
    traces = []
    program = jax.jit(lambda f, x: traces.append(f) or f(x), static_argnums=0)
    program(get(function), 1.0)
    program(get(function), 2.0)
    assert [f.name for f in traces] == [name]


def test_a_function_that_pickles_gives_an_activation_that_does():
    f = get(activations.tanh.function)
    assert pickle.loads(pickle.dumps(f)) == f


def test_different_functions_with_one_name_stay_different():
    first, second = (get(lambda x, k=k: jnp.tanh(x) + k) for k in (1, 2))
    assert first != second
    named = distinctly_named([get(jnp.tanh), first, second, first, activations.tanh])
    assert [f.name for f in named] == ["tanh_2", "<lambda>", "<lambda>_2", "<lambda>", "tanh"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (jax.nn.softmax, "not elementwise"),
        (lambda x: x - x.mean(), "not elementwise"),
        (lambda x: jnp.cumsum(x, axis=-1), "not elementwise"),
        (jnp.sum, "one real number per element"),
        (lambda x: x * 1j, "one real number per element"),
        (np.tanh, "cannot trace"),
        (lambda x: x if x > 0 else 0, "jnp.where"),
        (lambda x, slope: slope * x, "missing 1 required"),
        (lambda x: None, "cannot trace"),
    ],
)
def test_an_unsuitable_function_gets_a_reason(function, message):
    with pytest.raises(ValueError, match=message):
        get(function)


def test_analysis_works_inside_a_trace_and_leaves_settings_alone():
    @jax.jit
    def layer(x):
        f = get(lambda z: jnp.tanh(z - 3))
        return f(x) + f.active[0]

    with jax.debug_nans(True), jax.numpy_dtype_promotion("strict"):
        before = dict(jax.config.values)
        y = layer(3.0)
        with jax.disable_jit():
            get(lambda z: jnp.log(z))
        assert jax.config.values == before
    assert (y, y.dtype) == (1, jnp.float32)
