"""Families of networks, as frozen descriptions with pure `init` and `apply`."""

from actlab.networks.backpropagation import Backpropagation, backpropagate
from actlab.networks.build import Learn, mlp, per_layer, perceptron
from actlab.networks.contract import FREE, Factor, Factored, Network, Params, Priors, Settings
from actlab.networks.filters import WaveletFilters
from actlab.networks.flax_adapter import FlaxModule, FlaxNetwork, flax_network
from actlab.networks.menu import Menu
from actlab.networks.multilayer import MLP, Perceptron, ShapedMLP, Weights
from actlab.networks.notation import format_notation, parse_notation
from actlab.networks.radial import RBF, RadialWeights, rbf, steepness_for_spread
from actlab.networks.wavelet import WaveletNetwork, wavelet_network

__all__ = [
    "FREE",
    "MLP",
    "RBF",
    "Backpropagation",
    "Factor",
    "Factored",
    "FlaxModule",
    "FlaxNetwork",
    "Learn",
    "Menu",
    "Network",
    "Params",
    "Perceptron",
    "Priors",
    "RadialWeights",
    "Settings",
    "ShapedMLP",
    "WaveletFilters",
    "WaveletNetwork",
    "Weights",
    "backpropagate",
    "flax_network",
    "format_notation",
    "mlp",
    "parse_notation",
    "per_layer",
    "perceptron",
    "rbf",
    "steepness_for_spread",
    "wavelet_network",
]
