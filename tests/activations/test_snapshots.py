"""Code that reads a changing value is taken as it is at each call, and kept as it was."""

import copy
import functools
import pickle
import runpy
import threading
from dataclasses import dataclass, replace
from types import ModuleType, SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from flax import linen as nn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import actlab
from actlab import activations
from actlab.activations import Activation, get
from actlab.activations.custom import UserFunction
from actlab.networks import flax_network
from actlab.training.optimisers import UserOptimiser

A = 1.0
Z = np.linspace(-1, 1, 6, dtype=np.float32)
X = np.random.default_rng(0).uniform(-2, 2, (48, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1]
QUICK = {"hidden": 3, "weight_decay": 0.1, "trainer": "adam", "max_steps": 30}


def set_global(value):
    globals()["A"] = value


def reads_global(x):
    return jnp.tanh(A * x)


@jax.custom_jvp
def with_own_slope(x):
    return jnp.tanh(x)


with_own_slope.defjvps(lambda dx, _, x: A * dx)


class Base:
    def __call__(self, x):
        return self.scale * x


class Derived(Base):
    scale = 1.0

    def __init__(self):
        self.lock = threading.Lock()  # which cannot be copied

    def __call__(self, x):
        return jnp.tanh(super().__call__(x))


@dataclass(slots=True)
class Slotted:
    scale: float

    def method(self, x):
        return jnp.tanh(self.scale * x)


def by_closure():
    scale = 1.0

    def change(value):
        nonlocal scale
        scale = value

    return lambda x: jnp.tanh(scale * x), change


def by_default():
    def f(x, scale=1.0):
        return jnp.tanh(scale * x)

    return f, lambda value: setattr(f, "__defaults__", (value,))


def by_item(values, key):
    return lambda x: jnp.tanh(values[key] * x), functools.partial(values.__setitem__, key)


def by_attribute(holder, function=None):
    f = function or (lambda x: jnp.tanh(holder.scale * x))
    return f, functools.partial(setattr, holder, "scale")


# Each makes tanh(a·x), and a function that sets a.
WAYS = {
    "global": lambda: (reads_global, set_global),
    "helper": lambda: (functools.partial(lambda x, f: f(x), f=reads_global), set_global),
    "jit": lambda: (jax.jit(reads_global), set_global),
    "checkpoint": lambda: (jax.checkpoint(reads_global), set_global),
    "built by hand": lambda: (Activation("f", reads_global, (-1, 1), (-2, 2), 1), set_global),
    "closure": by_closure,
    "default": by_default,
    "dict": lambda: by_item({}, "a"),
    "array": lambda: by_item(np.ones(2), 0),
    "series": lambda: by_item(pd.Series({"a": 1.0}), "a"),
    "namespace": lambda: by_attribute(SimpleNamespace()),
    "module": lambda: by_attribute(ModuleType("settings")),
    "attribute": lambda: by_attribute(f := Derived(), f),
    "class attribute": lambda: by_attribute(Derived, Derived()),
    "method": lambda: by_attribute(holder := Slotted(1.0), holder.method),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_activation_is_the_function_as_it_was(way):
    f, change = WAYS[way]()
    change(0.5)
    first = get(f)
    assert get(f) == first
    change(2.0)
    second = get(f)
    assert second != first
    change(7.0)
    assert_allclose([first(Z), second(Z)], np.tanh([0.5 * Z, 2 * Z]), atol=1e-6)


@given(st.lists(st.floats(0.1, 10), min_size=2, max_size=2))
def test_functions_are_equal_exactly_if_their_constants_are(scales):
    first, second = (UserFunction.of(lambda x, a=a: jnp.tanh(a * x)) for a in scales)
    assert (first == second) == (scales[0] == scales[1])


def test_a_slope_of_its_own_a_mix_and_a_shape_are_kept_too():
    set_global(0.5)
    own, mixed = get(with_own_slope), activations.mix(activations.shaped(reads_global, c=3), "l")
    set_global(2.0)
    assert (jax.grad(own)(0.0), jax.grad(get(with_own_slope))(0.0)) == (0.5, 2)
    assert_allclose(mixed(Z)[::2], 3 * np.tanh(0.5 * Z[::2]), atol=1e-6)


def test_a_pickle_that_holds_the_bare_function_still_loads():
    set_global(0.5)
    old = UserFunction.__new__(UserFunction)
    old.__setstate__({"function": reads_global})
    assert old == get(reads_global).function


class Layers(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(jnp.tanh(A * nn.Dense(self.hidden)(x)))


@pytest.mark.parametrize(
    "code", [{"activation": reads_global}, {"network": Layers}], ids=["function", "module"]
)
def test_a_model_keeps_the_code_that_it_was_fitted_with(code, tmp_path):
    set_global(0.5)
    model = actlab.fit(X, Y, **QUICK, **code)
    expected = model.predict(X[:20])
    set_global(2.0)
    assert np.abs(actlab.fit(X, Y, **QUICK, **code).predict(X[:20]) - expected).max() > 0.05

    for each in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_allclose(each.predict(X)[:20], expected, atol=1e-5)  # more rows are traced anew
    model.export(tmp_path / "model.py")
    exported = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    assert_allclose(np.ravel(exported(X[:20])), expected, atol=1e-4)
    model.save(path := tmp_path / "model.safetensors")
    custom = {"reads_global": reads_global, "Layers": Layers}
    with pytest.raises(ValueError, match="is different"):
        actlab.load(path, custom=custom)
    set_global(0.5)
    assert_array_equal(actlab.load(path, custom=custom).predict(X[:20]), expected)


def test_a_store_and_compiled_programs_serve_only_an_unchanged_function(tmp_path, compilations):
    def errors(scale, store=None):
        set_global(scale)
        result = actlab.sweep(X, Y, **QUICK, activation=reads_global, cv=2, seeds=1, store=store)
        return result.runs["rmse"].to_numpy()

    first, second = (errors(scale, tmp_path / "fits.db") for scale in (0.25, 3.0))
    assert np.abs(first - second).max() > 0.01
    compilations.clear()
    assert_array_equal([errors(0.25), errors(3.0)], [first, second])
    assert not compilations


def test_a_flax_module_is_known_by_what_it_computes():
    def network(scale):
        set_global(scale)
        return flax_network(nn.Sequential([nn.Dense(2), reads_global, nn.Dense(1)]), 2, 1)

    first = network(0.5)
    assert first == network(0.5) != network(2.0)
    as_it_was = nn.Sequential([nn.Dense(2), lambda x: jnp.tanh(0.5 * x), nn.Dense(1)])
    params = first.init(jax.random.key(0))
    assert_allclose(first.apply(params, X), replace(first, module=as_it_was).apply(params, X))


@pytest.mark.parametrize(
    "trainer", [lambda rate: optax.sgd(A * rate), optax.sgd(lambda step: A)], ids=["made", "given"]
)
def test_an_optimiser_is_kept_as_it_was(trainer):
    set_global(0.5)
    first = UserOptimiser.of(trainer)
    assert first == UserOptimiser.of(trainer)
    set_global(2.0)
    assert first != UserOptimiser.of(trainer)
    made = first(jnp.asarray(1.0))
    assert_allclose(made.update(Z, made.init(Z))[0], -0.5 * Z)
