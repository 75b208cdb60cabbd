"""Kramer's autoassociative network: input, mapping, bottleneck, demapping and output layers."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab import activations
from actlab.activations import ActivationLike
from actlab.networks.contract import FREE, Factor, Priors, Pullback, Settings
from actlab.networks.menu import Menu
from actlab.networks.multilayer import MLP, Weights
from actlab.stages import Chain

INTO_UNITS, OUT_OF_UNITS = 0, 1  # the prior groups


class Halves(NamedTuple):
    """The parameters of t = G(x) and of x̂ = H(t)."""

    mapping: Weights
    demapping: Weights


@dataclass(frozen=True)
class Autoassociative:
    """x̂ = H(G(x)). The two halves share their settings. Build one with `autoassociative`."""

    mapping: MLP
    demapping: MLP

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.mapping.size + self.demapping.size

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> Halves:
        """Draw starting weights, suited to the rows of `data` if given."""
        other = jax.random.wrap_key_data(~jax.random.key_data(key))  # splitting compiles slowly
        return Halves(self.mapping.init(key, settings, data), self.demapping.init(other, settings))

    def apply(self, params: Halves, x: ArrayLike, settings: Settings | None = None) -> Array:
        """Reconstruct `(..., inputs)`."""
        scores = self.mapping.apply(params.mapping, x, settings)
        return self.demapping.apply(params.demapping, scores, settings)

    def priors(self) -> Priors:
        """Group the weights that lead into the mapping and demapping units, and those leaving."""
        halves = self.mapping.priors(), self.demapping.priors()
        groups = [
            np.select([groups == FREE, groups < inputs], [FREE, INTO_UNITS], OUT_OF_UNITS)
            for groups, inputs in halves
        ]
        return Priors(np.concatenate(groups))

    def to_stages(self, params: Halves, settings: Settings | None = None) -> Chain:
        """Write NumPy parameters as stages, leaving out the padding."""
        mapping = self.mapping.to_stages(params.mapping, settings)
        return mapping + self.demapping.to_stages(params.demapping, settings)


def autoassociative(
    inputs: int,
    hidden: int,
    factors: int,
    activation: ActivationLike = "tanh",
    bottleneck: ActivationLike = "linear",
) -> Autoassociative:
    """Describe a network with `hidden` units in its mapping and in its demapping layer."""
    units, scores, outputs = (
        Menu((activations.get(f),)) for f in (activation, bottleneck, "linear")
    )
    return Autoassociative(
        MLP((inputs, hidden, factors), (units, scores)),
        MLP((factors, hidden, inputs), (units, outputs)),
    )


@dataclass(frozen=True)
class Guided:
    """The network on rows (x, t₀), where t₀ is a guess at the scores. The target is the row itself.

    With `guide` 1 the outputs are (H(t₀), G(x)): two plain regressions, which seldom get stuck.
    With 0 they are (H(G(x)), t₀), which is Kramer's problem. So one program trains both.
    """

    network: Autoassociative
    guide: Array

    def apply(self, params: Halves, x: Array, settings: Settings | None = None) -> Array:
        """Map `(rows, inputs + factors)` to the same."""
        mapping, demapping = self.network.mapping, self.network.demapping
        x, guess = jnp.split(x, mapping.sizes[:1], axis=1)
        used, shown = self._routed(mapping.apply(params.mapping, x, settings), guess)
        return jnp.concatenate([demapping.apply(params.demapping, used, settings), shown], axis=1)

    def linearise(
        self, params: Halves, x: Float[Array, "inputs rows"], settings: Settings | None = None
    ) -> tuple[Array, Pullback]:
        """Return the outputs, and a map from ∂residuals/∂outputs to the Jacobian's factors."""
        mapping, demapping = self.network.mapping, self.network.demapping
        x, guess = jnp.split(x, mapping.sizes[:1])
        scores, of_mapping = mapping.linearise(params.mapping, x, settings)
        used, shown = self._routed(scores, guess)
        x_hat, of_demapping = demapping.linearise(params.demapping, used, settings)

        def factors(seeds: Array) -> list[Factor]:
            upper = of_demapping(seeds[: len(x)])
            weights = params.demapping.layers[0][:, :-1]
            passed_down = jnp.tensordot(weights.T, upper[0].sensitivities, axes=1)
            return of_mapping(jnp.where(self.guide, seeds[len(x) :], passed_down)) + upper

        return jnp.concatenate([x_hat, shown]), factors

    def _routed(self, scores: Array, guess: Array) -> tuple[Array, Array]:
        return jnp.where(self.guide, guess, scores), jnp.where(self.guide, scores, guess)
