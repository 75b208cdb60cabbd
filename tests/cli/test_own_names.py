"""A name in a config that is both built in and the user's."""

import jax.numpy as jnp
import optax
import pytest

from actlab.experiment import read_config

CONFIG = {"data": {"example": "concrete"}}


def bump(x):
    return 1 / (1 + x**2)


@pytest.mark.parametrize(
    ("key", "written", "name", "code"),
    [
        ("activation", "g", "g", bump),
        ("activation", "g", "gaussian", bump),
        ("activation", "tanh+Swish", "Swish", bump),
        ("output_activation", "sigmoid", "sigmoid", bump),
        ("trainer", "sgd", "sgd", optax.sgd(0.1)),
        ("network", "rbf", "rbf", lambda outputs: None),
    ],
)
def test_a_name_with_two_meanings_is_refused(key, written, name, code):
    with pytest.raises(ValueError, match=f'Write "custom:{name}"'):
        read_config(CONFIG, overrides={key: written}, custom={name: code})
    config = read_config(CONFIG, overrides={key: f"custom:{name}"}, custom={name: code})
    assert f"custom:{name}" in str(config)


@pytest.mark.parametrize(
    ("names", "custom"),
    [
        (["relu", "custom:relu"], {"relu": bump}),
        (["tanh"], {"tanh": jnp.tanh}),
        (["gaussian"], {"gaussian": 9.81, "g": bump}),
    ],
)
def test_a_name_that_leaves_no_doubt_is_built_in(names, custom):
    config = read_config(CONFIG, overrides={"activation": names}, custom=custom)
    assert config["grid"]["activation"] == names
