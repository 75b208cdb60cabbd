"""From the user's X and y to checked arrays, with an account of what was done to them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from actlab.data import cells
from actlab.data.columns import as_table, column_names, locate_columns, refuse_duplicates
from actlab.data.groups import group_rows, renumber
from actlab.data.pairing import check_pairing
from actlab.data.phrases import counted, listed
from actlab.data.schema import Schema, Target
from actlab.data.screening import screen_inputs
from actlab.data.targets import has_target, infer_target
from actlab.data.weights import read_weights, weight_unit

MIN_ROWS = 5


@dataclass(frozen=True, eq=False)
class Dataset:
    """Encoded inputs and targets. Nothing has been imputed or scaled: that happens per fold."""

    x: np.ndarray  # (rows, inputs), NaN for gaps
    y: np.ndarray  # (rows, outputs), one-hot for classes
    schema: Schema
    target: Target
    rows: np.ndarray  # positions in the user's table
    index: pd.Index  # their pandas labels
    total_rows: int  # of the user's table
    groups: np.ndarray | None  # codes of the rows that no split may separate
    given_groups: np.ndarray | None  # the user's own group labels
    notices: tuple[str, ...]
    weights: np.ndarray | None = None  # of the rows, in multiples of `weight_unit`
    weight_unit: float = 1.0

    @property
    def independent_rows(self) -> int:
        """How many groups or, without any, rows there are: the most folds that can be made."""
        return len(self.x if self.groups is None else np.unique(self.groups))

    def weights_of(self, positions: np.ndarray) -> np.ndarray:
        """How much each of these rows counts."""
        return np.ones(len(positions)) if self.weights is None else self.weights[positions]

    def subset(self, positions: np.ndarray) -> Self:
        """The same data set with only these rows of `x`."""
        return replace(
            self,
            x=self.x[positions],
            y=self.y[positions],
            rows=self.rows[positions],
            index=self.index[positions],
            groups=None if self.groups is None else self.groups[positions],
            given_groups=None if self.given_groups is None else self.given_groups[positions],
            weights=None if self.weights is None else self.weights[positions],
        )


def prepare(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    ordered: bool = False,
) -> Dataset:
    """Check and encode a table.

    Args:
        X: The inputs, one row per sample.
        y: One or several numeric targets, or one column of class labels.
        task: "regression" or "classification"; by default inferred from `y`.
        groups: A label for each row, or the name of the column of `X` that holds them.
            Rows with the same label stay on one side of every split.
        sample_weight: How much each row counts, or the name of the column of `X` that says so.
        ordered: Whether the rows are in time order, so that repeated inputs are not grouped.
    """
    inputs, named = as_table(X, "X")
    outputs, outputs_named = as_table(y, "y")
    refuse_duplicates(column_names(inputs), "X")
    refuse_duplicates(column_names(outputs), "y")
    if not outputs.shape[1]:
        raise ValueError("y has no columns. Pass at least one target.")
    if not outputs_named and outputs.shape[1] == 1:
        outputs = outputs.set_axis(pd.Index(["y"], dtype=object), axis=1)
    _check_alignment(X, inputs, y, outputs, "y")
    inputs, labels = _take_column(X, inputs, groups, "groups")
    inputs, given_weights = _take_column(X, inputs, sample_weight, "sample_weight")
    weights = None if given_weights is None else read_weights(given_weights)

    total_rows = len(inputs)
    rows, dropped = _usable_rows(has_target(outputs, task), weights)
    if len(rows) < total_rows:
        inputs, outputs = inputs.iloc[rows], outputs.iloc[rows]

    target, encoded_y, on_target = infer_target(
        outputs, column_names(outputs), np.ndim(y) == 1, task
    )
    targets_in_x = _targets_among(inputs, outputs) if named and outputs_named else []
    schema, x, on_inputs = screen_inputs(inputs, named, targets_in_x)
    given_groups = None if labels is None else _group_labels(labels.iloc[rows])
    codes = None if given_groups is None else renumber(given_groups)
    codes, on_repeats = (codes, []) if ordered else group_rows(x, codes)
    on_leaks = _leak_notices(schema, x, encoded_y)
    on_reading = inputs.attrs.get("notices", ())
    notices = (*on_reading, *on_target, *dropped, *on_inputs, *on_leaks, *on_repeats)
    data = Dataset(
        x, encoded_y, schema, target, rows, inputs.index, total_rows, codes, given_groups, notices
    )
    if weights is None:
        return data
    unit = weight_unit(weights[rows], target.classes is not None)
    return replace(data, weights=weights[rows] / unit, weight_unit=unit)


def _usable_rows(known: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    """The positions of the rows with a target and some weight, and notices of the others."""
    usable = known if weights is None else known & (weights > 0)
    if (count := int(usable.sum())) < MIN_ROWS:
        raise ValueError(
            f"X and y have {counted(count, 'row')} with a target"
            f"{'' if weights is None else ' and a weight'}, but at least {MIN_ROWS} are needed."
        )
    lacking = {"without a target": ~known, "of zero weight": known & ~usable}
    return np.flatnonzero(usable), [
        f"Dropped {counted(int(rows.sum()), 'row')} {why}."
        for why, rows in lacking.items()
        if rows.any()
    ]


def _check_alignment(
    X: Any, inputs: pd.DataFrame, other: Any, table: pd.DataFrame, role: str
) -> None:
    """Rows are paired by position, which pandas users may not expect after sorting one side."""
    if len(inputs) != len(table):
        raise ValueError(
            f"X has {counted(len(inputs), 'row')} but {role} has {len(table):,}. "
            "Give both one row per sample."
        )
    check_pairing(X, other, ("X", role))


def _take_column(
    X: Any, inputs: pd.DataFrame, given: Any, role: str
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The inputs, less the column that `given` may name, and its value for each row."""
    if given is None:
        return inputs, None
    if isinstance(given, str):
        (at,) = locate_columns(column_names(inputs), [given], role)
        return inputs.drop(columns=inputs.columns[at]), inputs.iloc[:, at]
    table, _ = as_table(given, role)
    if table.shape[1] != 1:
        raise ValueError(f"{role} has {table.shape[1]} columns. Pass one value for each row.")
    _check_alignment(X, inputs, given, table, role)
    return inputs, table.iloc[:, 0]


def _group_labels(labels: pd.Series) -> np.ndarray:
    if (blank := cells.is_blank(labels)).any():
        raise ValueError(
            f"groups is missing in row {labels.index[blank].tolist()[0]!r}. Give every row a label."
        )
    return labels.to_numpy()


def _targets_among(inputs: pd.DataFrame, outputs: pd.DataFrame) -> list[str]:
    """The name alone proves nothing, since pandas also calls `np.sin(X["a"])` "a"."""
    return [
        str(name)
        for name, column in outputs.items()
        if name in inputs.columns and column.tolist() == inputs[name].tolist()
    ]


def _leak_notices(schema: Schema, x: np.ndarray, y: np.ndarray) -> list[str]:
    copies = [
        schema.names[at]
        for output in y.T
        for at in np.flatnonzero(schema.numeric & (x[0] == output[0]))
        if np.array_equal(x[:, at], output)
    ]
    advice = "Leave it out unless it will be known when predicting."
    return [f"The target is identical to the input {listed(copies)}. {advice}"] if copies else []
