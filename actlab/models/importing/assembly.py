"""Puts foreign weights together as a Model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actlab import activations
from actlab.activations import ActivationLike
from actlab.data import Schema, Target
from actlab.data.scaling import column_means
from actlab.io.columns import refuse_duplicates
from actlab.models.domain import Domain
from actlab.models.model import Model
from actlab.stages import Activate, Chain, Dense, Impute, Mean, Softmax

_WITHOUT_ROWS = (
    "Imported without training rows. Pass X as well to impute gaps and to flag extrapolation."
)


def layer(weights: Any, bias: Any, activation: ActivationLike) -> Chain:
    """A layer with weights of (inputs, units), in a committee of one."""
    dense = Dense(np.asarray(weights, float)[None], np.asarray(bias, float)[None])
    if (function := activations.get(activation)) == activations.linear:
        return (dense,)
    one, zero = np.ones_like(dense.bias), np.zeros_like(dense.bias)
    return dense, Activate(function, one, zero, one, zero)


def numeric_schema(names: Sequence[str] | None, count: int, kept: Any = slice(None)) -> Schema:
    """Of `count` columns, of which the model uses those at the positions `kept`."""
    given = tuple(f"x{at}" for at in range(count)) if names is None else tuple(map(str, names))
    if len(given) != count:
        raise ValueError(f"The network has {count} inputs, but {len(given)} names were given.")
    refuse_duplicates(given, "The network")
    used = tuple(np.array(given, object)[kept])
    return Schema(used, (None,) * len(used), given, named=names is not None)


def assemble(
    schema: Schema,
    stages: Chain,
    outputs: int,
    classes: np.ndarray | None,
    description: str,
    X: Any,
    ranges: np.ndarray | None = None,
    notices: Sequence[str] = (),
) -> Model:
    """Finish stages that end in the targets, or in the scores of the classes.

    Args:
        outputs: How many the stages give. Two classes may have one, the second's log-odds.
        X: The training inputs, or None.
        ranges: Each column's least and greatest value, if they are known without `X`.
    """
    if X is None:
        domain = _bare_domain(schema, ranges)
    elif len(x := schema.encode(X)) < 2:
        raise ValueError("X needs at least 2 rows. Pass the training inputs, or leave X out.")
    else:
        domain = Domain.fit(x, schema)
        stages = stages if isinstance(stages[0], Impute) else (Impute(column_means(x)), *stages)

    if classes is None:
        names = ("y",) if outputs == 1 else tuple(f"y{at}" for at in range(outputs))
        target, ending = Target("regression", names, None, outputs == 1), (Mean(),)
    else:
        both_scores = layer([[0, 1]], [0, 0], "linear") if outputs == 1 else ()
        target = Target("classification", ("y",), classes)
        ending = (*both_scores, Mean(), Softmax(np.array(1.0)))
    info = {"kind": "network", "description": description, "members": 1}
    notices = [*notices, _WITHOUT_ROWS] if X is None else notices
    return Model(schema, target, (*stages, *ending), domain, None, info | {"notices": notices})


def _bare_domain(schema: Schema, ranges: np.ndarray | None) -> Domain:
    """Flags the rows outside `ranges`, and without them none."""
    zero = np.zeros(len(schema.names))
    low, high = (zero, zero) if ranges is None else ranges
    domain = Domain.fit(np.linspace(low, high, 21), schema)
    bounds = (zero - np.inf, zero + np.inf) if ranges is None else ranges
    return replace(domain, low=bounds[0], high=bounds[1], limits=np.full(2, np.inf))
