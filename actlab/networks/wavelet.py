"""The wavelet network: y = Σⱼ wⱼ·ψ((uⱼ·x − bⱼ) / aⱼ) + bias, along unit directions uⱼ."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from actlab import activations
from actlab.activations import ActivationLike
from actlab.networks.contract import Priors, Settings, units_in_use
from actlab.networks.initialisation import input_gain, uniform_noise
from actlab.networks.menu import Menu
from actlab.networks.multilayer import MLP, Weights


@dataclass(frozen=True)
class WaveletNetwork(MLP):
    """A hidden layer of wavelets with learned translations b and dilations a.

    A unit's weights are u/a and its bias is −b/a. That makes it a perceptron, with the same fast
    Jacobian, in which a penalty on the weights favours broad wavelets.
    """

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> Weights:
        """Start with wavelets of several dilations, each centred on a row of `data`."""
        hidden, output = super().init(key, settings, data).layers
        scattered = self.scatter(key, len(hidden), settings, data).astype(hidden.dtype)
        return Weights(
            (jnp.where(units_in_use(settings, len(hidden))[:, None], scattered, 0), output)
        )

    def scatter(
        self, key: Array, count: int, settings: Settings | None, data: Array | None
    ) -> Float[Array, "count inputs_and_bias"]:
        """Draw the weights and biases of `count` wavelets that face in random directions.

        The dilations run from the inputs' spread down to about the spacing of the network's
        units, which is wide if there are many inputs.
        """
        inputs, units, _ = self.sizes
        _, width, _ = (settings or Settings()).of_layer(0, units)
        noise = uniform_noise(key, 0, count, inputs + 1)
        direction, (place, level) = noise[:, :-2], jnp.abs(noise[:, -2:].T)
        direction /= jnp.linalg.norm(direction, axis=1, keepdims=True)
        if data is None:
            spread, translation = 1.0, 4 * place - 2
        else:
            rows = jnp.any(data != 0, axis=1).sum().astype(data.dtype)  # the rest are padding
            spread = 1 / (input_gain(data) + 1e-30)
            translation = jnp.sum(direction * data[(place * rows).astype(int)], axis=1)
        dilation = spread * (4 * jnp.asarray(width, float)) ** (-jnp.sqrt(level) / inputs)
        return jnp.concatenate([direction, -translation[:, None]], axis=1) / dilation[:, None]

    def priors(self) -> Priors:
        """Give the translations a group. A narrow wavelet far from 0 has a very large bias."""
        (groups, inputs), units = super().priors(), self.sizes[1]
        groups[inputs : (inputs + 1) * units : inputs + 1] = groups.max() + 1
        return Priors(groups, inputs)


def wavelet_network(
    inputs: int,
    units: int,
    outputs: int = 1,
    activation: ActivationLike = "morlet",
    *,
    linear_path: bool = False,
) -> WaveletNetwork:
    """Describe a wavelet network.

    Example:
        >>> import jax
        >>> net = wavelet_network(3, 8, activation="mexican_hat")
        >>> net.apply(net.init(jax.random.key(0)), jax.numpy.ones((5, 3))).shape
        (5, 1)
    """
    if min(sizes := (inputs, units, outputs)) < 1:
        raise ValueError(f"inputs, units and outputs must each be at least 1, not {sizes}.")
    menus = Menu((activations.get(activation),)), Menu((activations.linear,))
    return WaveletNetwork(sizes, menus, linear_path)
