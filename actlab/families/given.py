"""Any `Network` object as a family of one."""

from dataclasses import dataclass

import jax
import numpy as np

from actlab.families.contract import Context, Family, Values
from actlab.families.grid import UNUSED, Configuration
from actlab.families.options import Method
from actlab.networks import Network
from actlab.phrases import counted


@dataclass(frozen=True)
class OneNetwork(Family):
    """A network that the user built. Its steepness, penalty and preprocessing can be swept."""

    given: Network

    def settle(self, method: Method, given: Values) -> tuple[Family, Method, Values]:
        if "hidden" in given or "activation" in given:
            raise ValueError(
                f"network is a finished {type(self.given).__name__}, so leave out hidden and "
                "activation. To sweep them, write a Family."
            )
        return self, method, {**given, "hidden": UNUSED, "activation": UNUSED}

    def network(self, cell: Configuration, context: Context) -> Network:
        return self.given


def check_network(network: Network, inputs: int, outputs: int) -> None:
    """Refuse a user's network that breaks the contract, before it fails deep inside training."""
    name = type(network).__name__
    if not isinstance(network, Network):
        raise ValueError(
            f"{name} is no Network, which has size, init, apply, priors and to_stages."
        )
    if type(network).__hash__ is None:
        raise ValueError(f"{name} must be hashable. Make it a dataclass with frozen=True.")

    def apply(x: jax.Array) -> jax.Array:
        return network.apply(network.init(jax.random.key(0), None, x), x)

    wanted = f"after preprocessing the data have {counted(inputs, 'input')} and need {outputs}"
    try:
        shape = jax.eval_shape(apply, jax.ShapeDtypeStruct((8, inputs), np.float32)).shape
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} failed ({error}), where {wanted} out.") from error
    if shape != (8, outputs):
        raise ValueError(f"{name} gives outputs of shape {shape} for 8 rows, but {wanted} out.")
