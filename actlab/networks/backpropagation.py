"""One step of backpropagation for one pattern, with every intermediate value in view."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.networks.contract import Settings
from actlab.networks.multilayer import Perceptron, Weights
from actlab.stages import full_precision

PerUnit = tuple[Float[Array, "_units"], ...]  # one array for each layer after the inputs


class Backpropagation(NamedTuple):
    """The four stages of a step on E = ½·Σ(target − output)².

    Attributes:
        sums: Stage 1. Each unit's weighted sum, netⱼ = Σ wⱼᵢ·oᵢ + bias.
        outputs: Stage 1. Each unit's output, oⱼ = f(netⱼ).
        error: Stage 2. target − output, for each output unit.
        deltas: Stage 3. The error propagated to each unit, δⱼ = −∂E/∂netⱼ.
        changes: Stage 4. Δwⱼᵢ = learning rate·δⱼ·oᵢ + momentum·(the previous Δwⱼᵢ).
        params: The weights after the change.
    """

    sums: PerUnit
    outputs: PerUnit
    error: Float[Array, " outputs"]
    deltas: PerUnit
    changes: Weights
    params: Weights


@full_precision()
def backpropagate(
    network: Perceptron,
    params: Weights,
    x: ArrayLike | list[float],
    target: ArrayLike | list[float],
    *,
    learning_rate: ArrayLike = 0.1,
    momentum: ArrayLike = 0.0,
    previous: Weights | None = None,
    steepness: ArrayLike = 1.0,
) -> Backpropagation:
    """Present one pattern to a network, and return what each stage computes.

    Args:
        network: From `actlab.mlp`.
        params: From `network.init`, or the `params` of the step before.
        x: The pattern's inputs.
        target: Its desired outputs.
        previous: The `changes` of the step before, on which the momentum acts.
        steepness: The s in f(s·x) of the hidden units.

    Example:
        >>> import actlab
        >>> net = actlab.mlp("2-2-1 ss")
        >>> step = backpropagate(net, net.init(jax.random.key(0)), [0, 1], 1)
        >>> [delta.shape for delta in step.deltas]
        [(2,), (1,)]
    """
    pattern = _vector(x, network.sizes[0], "x")
    desired = _vector(target, network.sizes[-1], "target")

    def half_squared_error(params: Weights) -> tuple[Array, tuple]:
        sums, outputs = [], []

        def respond(layer: int, inputs: Array) -> Array:
            output = network.respond(params, Settings(steepness), layer, inputs)
            sums.append(params.layers[layer] @ jnp.append(inputs, 1))
            outputs.append(output[:, 0])
            return output

        network.forward(pattern[:, None], respond)
        error = desired - outputs[-1]
        return error @ error / 2, (tuple(sums), tuple(outputs), error)

    by_weight, (sums, outputs, error) = jax.grad(half_squared_error, has_aux=True)(params)

    changes = jax.tree.map(lambda slope: -slope * learning_rate, by_weight)
    if previous is not None:
        changes = jax.tree.map(lambda new, old: new + momentum * old, changes, previous)
    # The derivative by a unit's bias is the derivative by its weighted sum.
    deltas = tuple(-slopes[:, -1] for slopes in by_weight.layers)
    changed = jax.tree.map(jnp.add, params, changes)
    return Backpropagation(sums, outputs, error, deltas, changes, changed)


def _vector(values: ArrayLike | list[float], length: int, name: str) -> Array:
    vector = jnp.atleast_1d(jnp.asarray(values, float))
    if vector.shape != (length,):
        raise ValueError(
            f"{name} has shape {vector.shape}, but for this network it needs shape ({length},). "
            "Give one pattern at a time."
        )
    return vector
