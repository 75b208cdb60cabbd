"""The families of networks that `network=` chooses between."""

from collections.abc import Callable
from typing import Any

from actlab.families.contract import Family
from actlab.families.flax import FlaxFamily
from actlab.families.given import OneNetwork
from actlab.families.mlp import Multilayer, OnePerceptron
from actlab.families.nnpls.family import NNPLS
from actlab.families.rbf import Radial
from actlab.families.wavelet import wavelet_family
from actlab.networks import MLP, Network, Perceptron, ShapedMLP, mlp
from actlab.snapshots import copied

FAMILIES: dict[str, Callable[..., Family]] = {
    "rbf": Radial.with_options,
    "wavelet": wavelet_family,
    "nnpls": NNPLS,
}
"""Each is called with the words after the colon: "rbf:ols:refine" gives "ols" and "refine"."""


def family_of(network: Any) -> Family:
    """Read `network=`: a name with its options, notation such as "3-4-1 tl", or an object."""
    if isinstance(network, type) and (issubclass(network, Family) or hasattr(network, "to_stages")):
        raise ValueError(f"network is a class. Call it, as in {network.__name__}().")
    if isinstance(network, Family):
        return copied(network)
    if isinstance(network, Perceptron) and type(network) in (MLP, ShapedMLP) and network.depth:
        return OnePerceptron(network)
    if isinstance(network, Network):
        return OneNetwork(copied(network))
    if not isinstance(network, str):
        return FlaxFamily(network)
    name, *options = (word.strip() for word in network.lower().split(":"))
    if name == "mlp" and not options:
        return Multilayer()
    if name[:1].isdigit():
        return OnePerceptron(mlp(network))
    if name not in FAMILIES:
        names = ", ".join(f'"{each}"' for each in ("mlp", *FAMILIES))
        raise ValueError(
            f'Unknown network {network!r}. Use {names}, notation such as "3-4-3-1 ttl", '
            "a Network, a Family or a Flax module."
        )
    return FAMILIES[name](*options)
