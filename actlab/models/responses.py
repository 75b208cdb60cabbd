"""Explanations that watch a model's predictions as its inputs change. They suit any stages."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from actlab.evaluation import metrics
from actlab.io.columns import locate_columns
from actlab.models.committee import (
    Contrast,
    every_prediction,
    output_labels,
    terms,
    tidy,
    with_column,
)
from actlab.models.domain import sample_rows
from actlab.models.program import Program
from actlab.stages import Chain

if TYPE_CHECKING:
    from actlab.models.model import Model

MOST_ROWS = 2_000  # averages over more rows than this take longer and change little
MOST_PROFILE_ROWS = 200
JACOBIAN_ROWS = 32  # each row's Jacobian has members × outputs × inputs entries


def sensitivities(model: "Model", X: Any, scaled: bool) -> pd.DataFrame:
    """See `Model.sensitivities`."""
    x = _rows_or_typical(model, X, MOST_ROWS)
    predict, differentiate = (Program(f, model.stages) for f in (every_prediction, _jacobians))
    effects = terms(model)
    units = model.domain.deviation if scaled else np.ones(x.shape[1])

    def slopes(rows: np.ndarray) -> np.ndarray:
        """(terms, rows, 1 + members, outputs), NaN where the input's cell is missing."""
        jacobians = differentiate(rows) * np.where(np.isnan(rows), np.nan, units)[:, None, None]

        def slope(term: int | Contrast) -> np.ndarray:
            if not isinstance(term, Contrast):
                return jacobians[..., term]
            usual = with_column(rows, term.column, model.domain.typical[term.column])
            return predict(with_column(rows, *term)) - predict(usual)

        return np.stack([slope(term) for term in effects.values()])

    moments = sum(
        _moments(slopes(x[start : start + JACOBIAN_ROWS]))
        for start in range(0, len(x), JACOBIAN_ROWS)
    )
    count, total, squares = np.asarray(moments)
    count[count == 0] = np.nan
    table = tidy({"input": list(effects)}, output_labels(model.target), total / count)
    return table.assign(rms=np.sqrt(squares / count)[:, 0].ravel())


def profiles(model: "Model", X: Any, columns: list[int], points: int) -> pd.DataFrame:
    """See `Model.profiles`. The inputs come as positions."""
    if points < 2:
        raise ValueError(f"points is {points}, but a profile needs at least 2.")
    x = _rows_or_typical(model, X, MOST_PROFILE_ROWS)
    predict = Program(every_prediction, model.stages)
    tables = []
    for column in columns:
        levels = model.schema.levels[column]
        low, high = model.domain.quantiles[[0, -1], column]
        grid = np.linspace(low, high, points) if levels is None else np.arange(len(levels))
        varied = with_column(np.tile(x, (len(grid), 1)), column, grid.repeat(len(x)))
        curve = np.mean(np.split(predict(varied), len(grid)), axis=1)
        keys = {"input": [model.schema.names[column]] * len(grid), "value": levels or grid.tolist()}
        tables.append(tidy(keys, output_labels(model.target), curve))
    return pd.concat(tables, ignore_index=True)


def importance(
    model: "Model", x: np.ndarray, measured: np.ndarray, repeats: int, seed: int
) -> pd.DataFrame:
    """See `Model.importance`. The inputs and targets come encoded."""
    if repeats < 1:
        raise ValueError(f"repeats is {repeats}, but at least 1 is needed.")
    x, measured = sample_rows(x, MOST_ROWS), sample_rows(measured, MOST_ROWS)
    if len(x) < 2:
        raise ValueError("One row cannot be shuffled. Give more rows that have a target.")
    predict = Program(every_prediction, model.stages)

    def error(rows: np.ndarray) -> np.ndarray:
        predicted = predict(rows).swapaxes(0, 1)
        if model.target.classes is None:
            return metrics.rmse(measured, predicted)
        return metrics.log_loss(measured, predicted)[:, None]

    # All inputs share the shuffles, so that luck does not set one apart from its neighbours.
    random = np.random.default_rng(seed)
    shuffles = [random.permutation(len(x)) for _ in range(repeats)]
    shuffled = [
        np.mean([error(with_column(x, column, x[order, column])) for order in shuffles], axis=0)
        for column in range(x.shape[1])
    ]
    return tidy({"input": model.schema.names}, model.target.names, np.stack(shuffled) - error(x))


def input_positions(model: "Model", inputs: str | Iterable[str] | None) -> list[int]:
    """Where the named inputs are among the model's columns. None means all of them."""
    if inputs is None:
        return list(range(len(model.schema.names)))
    wanted = [inputs] if isinstance(inputs, str) else [str(name) for name in inputs]
    if not wanted:
        raise ValueError("inputs is empty. Name at least one input, or leave it out.")
    return locate_columns(model.schema.names, wanted, "inputs")


def _rows_or_typical(model: "Model", X: Any, most: int) -> np.ndarray:
    if X is None:
        return model.domain.typical[None]
    x = model.schema.encode(X)
    if len(x) == 0:
        raise ValueError("X has no rows. Give some, or leave X out to use the typical row.")
    return sample_rows(x, most)


def _jacobians(stages: Chain, x: jax.Array) -> jax.Array:
    """(rows, 1 + members, outputs, inputs)."""
    return jax.vmap(jax.jacrev(lambda row: every_prediction(stages, row[None])[0]))(x)


def _moments(values: np.ndarray) -> np.ndarray:
    """The count, sum and sum of squares along axis 1, without NaN."""
    return np.nansum([~np.isnan(values), values, values**2], axis=2)
