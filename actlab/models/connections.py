"""Explanations that read the connection weights: Olden's and Garson's."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import jax
import numpy as np
import pandas as pd

from actlab.data.scaling import reciprocal
from actlab.models.committee import Contrast, output_labels, terms, tidy, with_column
from actlab.models.wiring import Wiring, wirings
from actlab.stages import Chain, run

if TYPE_CHECKING:
    from actlab.models.model import Model

# From the matrices of the layers, and that of the linear path, to (inputs, outputs).
WeightMeasure = Callable[[list[np.ndarray], np.ndarray], np.ndarray]


def olden(layers: list[np.ndarray], shortcut: np.ndarray) -> np.ndarray:
    """Σⱼ wᵢⱼ vⱼₖ, and likewise through more layers."""
    return reduce(np.matmul, layers) + shortcut


def garson(layers: list[np.ndarray], shortcut: np.ndarray) -> np.ndarray:
    """Σⱼ |vⱼₖ| · |wᵢⱼ| / Σᵣ|wᵣⱼ|, and likewise through more layers, as shares of each output."""
    reaching = reduce(lambda so_far, weights: _shares(so_far) @ weights, map(np.abs, layers))
    return _shares(reaching + np.abs(shortcut))


def explain(model: "Model", method: WeightMeasure) -> pd.DataFrame:
    """Apply a method to each member, with its preprocessing folded into its first weights."""
    members = wirings(model)
    entries = {chain: _entry(model, chain) for chain in {each.preprocessing for each in members}}
    values = np.stack([_apply(method, each, entries[each.preprocessing]) for each in members], 1)
    outputs = output_labels(model.target)[-values.shape[-1] :]  # of two classes, the second
    with_mean = np.concatenate([values.mean(axis=1, keepdims=True), values], axis=1)
    return tidy({"input": list(terms(model))}, outputs, with_mean)


def _apply(method: WeightMeasure, member: Wiring, entry: np.ndarray) -> np.ndarray:
    first, *later = (layer.weights for layer in member.layers)
    shortcut = np.zeros(1) if member.shortcut is None else entry @ member.shortcut
    return method([entry @ first, *later], shortcut)


def _entry(model: "Model", preprocessing: Chain) -> np.ndarray:
    """(terms, network inputs): how each term moves what the network sees, at the typical row.

    A numeric input moves by one standard deviation, so plain autoscaling gives the identity.
    """
    typical = model.domain.typical[None]
    with jax.enable_x64(True):
        jacobian = np.asarray(_jacobian(preprocessing, typical))[0, :, 0]
    return np.stack(
        [
            (run(preprocessing, with_column(typical, *term)) - run(preprocessing, typical))[0]
            if isinstance(term, Contrast)
            else jacobian[:, term] * model.domain.deviation[term]
            for term in terms(model).values()
        ]
    )


@jax.jit
def _jacobian(stages: Chain, x: jax.Array) -> jax.Array:
    return jax.jacfwd(run, argnums=1)(stages, x)


def _shares(values: np.ndarray) -> np.ndarray:
    """Each column divided by its sum. A unit that nothing reaches passes nothing on."""
    return values * reciprocal(values.sum(axis=0))
