"""A committee's members one by one and layer by layer, and tables of how far they agree."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from actlab.data import Target
from actlab.models.by_target import PerTarget
from actlab.stages import Activate, Branches, Chain, Dense, Distance, Mean, Shortcut, Stage, run

if TYPE_CHECKING:
    from actlab.models.model import Model


class Contrast(NamedTuple):
    """One category of one input, to be compared with that input's most common category."""

    column: int
    code: int


def split_at_mean(stages: Chain) -> tuple[Chain, Chain]:
    """The stages that give each member's outputs, and those that follow their average."""
    at = next(index for index, stage in enumerate(stages) if isinstance(stage, Mean))
    return stages[:at], stages[at + 1 :]


def every_prediction(stages: Chain, x: jax.Array) -> jax.Array:
    """(rows, 1 + members, outputs): the committee's prediction, then each member's own."""
    before, after = split_at_mean(stages)
    members = run(before, x)
    together = jnp.concatenate([members.mean(axis=0, keepdims=True), members])
    return run(after, together).swapaxes(0, 1)


def output_labels(target: Target) -> list[Any]:
    """The targets' names, or the classes."""
    return list(target.names) if target.classes is None else target.classes.tolist()


def terms(model: "Model") -> dict[str, int | Contrast]:
    """What effects are reported for, by name: each numeric column, and each contrast."""
    found: dict[str, int | Contrast] = {}
    for column, name in enumerate(model.schema.names):
        if (levels := model.schema.levels[column]) is None:
            found[name] = column
            continue
        usual = int(model.domain.typical[column])
        for code, level in enumerate(levels):
            if code != usual:
                found[f"{name}: {level} vs {levels[usual]}"] = Contrast(column, code)
    return found


def with_column(x: np.ndarray, column: int, values: Any) -> np.ndarray:
    """A copy of `x` with one column replaced."""
    changed = x.copy()
    changed[:, column] = values
    return changed


def tidy(
    keys: dict[str, Sequence[Any]], outputs: Sequence[Any], values: np.ndarray
) -> pd.DataFrame:
    """One row per item and output, from values of (items, 1 + members, outputs).

    `keys` holds the columns that name the items. As in `every_prediction`, the committee's own
    value comes before the members'; it becomes `mean`, and their standard deviation `spread`.
    """
    table = pd.DataFrame(keys).merge(pd.DataFrame({"output": outputs}), how="cross")
    return table.assign(mean=values[:, 0].ravel(), spread=values[:, 1:].std(axis=1).ravel())


class Activity(NamedTuple):
    """One activation at work. `sums` and `outputs` are (members, rows, units)."""

    stage: Activate
    sums: jax.Array
    outputs: jax.Array


def branches(stages: Chain) -> list[Chain]:
    """The stages from encoded inputs to the members' outputs, for each shape of member."""
    return list(_paths(split_at_mean(stages)[0]))


def flattened(chain: Chain) -> Iterator[Stage]:
    """Each stage in order, with those inside a linear path in its place."""
    for stage in chain:
        yield from flattened(stage.stages) if isinstance(stage, Shortcut) else (stage,)


def weight_layers(chain: Chain) -> list[Dense | Distance]:
    """The trained layers, without the preprocessing before them or the coding of classes after."""
    layers: list[Dense | Distance] = []
    expects_layer = True
    for stage in flattened(chain):
        if isinstance(stage, Distance) or (
            expects_layer and isinstance(stage, Dense) and stage.weights.ndim == 3
        ):
            layers.append(stage)
            expects_layer = False
        expects_layer |= isinstance(stage, Activate)
    return layers


def members_of(stages: Chain, least_layers: int = 1) -> list[tuple[Chain, int]]:
    """Each member that has so many trained layers: its branch, and its index within that."""
    members = []
    for chain in branches(stages):
        if len(layers := weight_layers(chain)) >= least_layers:
            count = len(jax.tree.leaves(layers[0])[0])
            members += [(chain, index) for index in range(count)]
    return members


def trace(chain: Chain, x: jax.Array) -> tuple[jax.Array, list[Activity]]:
    """Return what `run` returns, and each activation's inputs and outputs."""
    activities = []
    for stage in chain:
        if isinstance(stage, Shortcut):
            activities += trace(stage.stages, x)[1]
        outputs = stage(x)
        if isinstance(stage, Activate):
            activities.append(Activity(stage, x, outputs))
        x = outputs
    return x, activities


def _paths(chain: Chain) -> Iterator[Chain]:
    """Each path through the stages."""
    for at, stage in enumerate(chain):
        if isinstance(stage, Branches | PerTarget):
            for branch in stage.branches:
                yield from _paths((*chain[:at], *branch, *chain[at + 1 :]))
            return
    yield chain
