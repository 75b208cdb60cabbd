"""Tell the user's functions from others of the same name, without keeping their code."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from actlab import activations
from actlab.activations.storage import describe
from actlab.engine.compilation import precision
from actlab.engine.keys import digest
from actlab.networks.flax_adapter import flax_network
from actlab.runs.sources import Config
from actlab.runs.values import CUSTOM, Custom, listed, resolve

_ROWS = np.ones((2, 3), np.float32)


def probes(config: Config, custom: Custom) -> dict[str, Any]:
    """Describe each activation by a few of its values, and a network or trainer by its trace."""
    model = config.get("model", {})
    layers = [name for each in config["grid"].get("activation", ()) for name in listed(each)]
    given = [
        *((name, _of_activation) for name in (*layers, model.get("output_activation"))),
        (model.get("network"), _of_network),
        (config["training"].get("trainer"), _of_trainer),
    ]
    return {
        name.removeprefix(CUSTOM): probe(resolve(name, custom))
        for name, probe in given
        if str(name).startswith(CUSTOM)
    }


def _of_activation(function: Any) -> dict[str, Any]:
    return describe(activations.get(function))


def _of_network(source: Any) -> str | None:
    def outputs(x: jax.Array) -> jax.Array:
        values = {"hidden": 2, "activation": activations.tanh, "steepness": 1.0}
        network = flax_network(source, x.shape[1], 1, values)
        return network.apply(network.init(jax.random.key(0)), x)

    return _trace(outputs)


def _of_trainer(optimiser: Any) -> str | None:
    def step(weights: jax.Array) -> Any:
        made = optimiser if hasattr(optimiser, "update") else optimiser(weights[0, 0])
        return made.update(weights, made.init(weights), weights)

    return _trace(step)


def _trace(function: Callable[[jax.Array], Any]) -> str | None:
    """Return None for code that needs the real shapes. The store still tells its fits apart."""
    try:
        with precision(float64=False):
            return digest(jax.jit(function).lower(_ROWS).as_text()).hex()
    except Exception:  # the user's code can raise anything
        return None
