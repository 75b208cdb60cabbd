"""Flax modules in model files: a name and a few probe values, and never any code."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from actlab import activations
from actlab.activations import Activation
from actlab.networks.flax_adapter import FlaxNetwork, flax_network

_PROBE_SIZES = np.array([0.3, 1.0, 1.0, 3.0, 10.0])  # of the probe rows, to reach the tails too


def describe(network: FlaxNetwork) -> dict[str, Any]:
    """Return a description that fits in strict JSON."""
    return {
        "name": network.name,
        "values": {name: _describe_value(value) for name, value in network.values.items()},
        "inputs": network.inputs,
        "outputs": network.outputs,
        "shapes": _shapes(network),
        "probe": _probe(network).tolist(),
    }


def restore(description: Mapping[str, Any], custom: Mapping[str, Any] | None) -> FlaxNetwork:
    """Return the network that `describe` described, taking its module from `custom`.

    Raises:
        ValueError: The module is missing from `custom`, or is not the one that was saved.
    """
    name = description["name"]
    if custom is None or name not in custom:
        raise ValueError(
            f"This model uses a Flax module named {name!r}, whose code a model file does not "
            f"hold. Supply it with custom={{{name!r}: module_or_function}}."
        )
    values = {key: _restore_value(each, custom) for key, each in description["values"].items()}
    network = flax_network(custom[name], description["inputs"], description["outputs"], values)
    if _shapes(network) != description["shapes"]:
        difference = f"its parameters are {_shapes(network)}, not {description['shapes']}"
    elif not _agree(_probe(network), np.array(description["probe"], float)):
        difference = "it gives other outputs from the same parameters"
    else:
        return replace(network, name=name)
    raise ValueError(
        f"The Flax module given as custom[{name!r}] is different from the one that the model was "
        f"fitted with: {difference}. Supply the original module or function."
    )


def _describe_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_describe_value(each) for each in value]
    return activations.describe(value) if isinstance(value, Activation) else value


def _restore_value(value: Any, custom: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_restore_value(each, custom) for each in value)
    return activations.restore(value, custom) if isinstance(value, dict) else value


def _shapes(network: FlaxNetwork) -> dict[str, list[int]]:
    return {name: list(shape) for name, shape in network.shapes.items()}


def _probe(network: FlaxNetwork) -> np.ndarray:
    """Evaluate the module at made-up parameters and inputs that no library's version changes."""
    leaves, structure = jax.tree.flatten(network.outline)
    params = structure.unflatten(
        _irregular(leaf.shape, phase) / math.sqrt(math.prod(leaf.shape[:-1]))
        for phase, leaf in enumerate(leaves, start=1)
    )
    x = _PROBE_SIZES[:, None] * _irregular((len(_PROBE_SIZES), network.inputs), 0)
    with jax.enable_x64(False):
        outputs = np.asarray(jax.jit(network.apply)(params, x), float)
    return np.where(np.isfinite(outputs), outputs, 0.0)  # JSON holds only finite numbers


def _irregular(shape: tuple[int, ...], phase: int) -> np.ndarray:
    return np.sin(np.arange(1.0, math.prod(shape) + 1) ** 1.5 + phase).reshape(shape)


def _agree(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Loose enough for another processor's float32."""
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=2e-4, atol=2e-5)
