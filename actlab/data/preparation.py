"""From the user's X and y to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from actlab.data.dataset import MIN_ROWS, Dataset
from actlab.data.dependence import find_dependence
from actlab.data.encoding import (
    EncodedTable,
    GivenTable,
    without_empty_rows,
    without_gross_inputs,
    without_gross_targets,
)
from actlab.data.pairing import check_pairing
from actlab.data.schema import Schema
from actlab.data.spectra import find_strays
from actlab.data.targets import has_target
from actlab.io import cells
from actlab.io.columns import as_table, column_names, locate_columns, refuse_duplicates
from actlab.notices import Notice, once
from actlab.phrases import counted, listed

_NO_TARGET: Any = object()


def prepare(
    X: Any,
    y: Any = _NO_TARGET,
    *,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    ordered: bool | None = None,
    keep_gross_errors: bool = False,
) -> Dataset:
    """Check and encode a table.

    Args:
        X: The inputs, one row per sample.
        y: One or several numeric targets, or one column of class labels. It may be left out.
        task: "regression" or "classification"; by default inferred from `y`.
        groups: A label for each row, or the name of the column of `X` that holds them.
            Rows with the same label stay on one side of every split.
        sample_weight: How much each row counts, or the name of the column of `X` that says so.
        ordered: Whether the rows are a series in time; by default inferred.
        keep_gross_errors: Take every number as measured, even -999 or one 1,000 times too large.
    """
    inputs, named = as_table(X, "X")
    refuse_duplicates(column_names(inputs), "X")
    outputs, outputs_named = _read_outputs(X, inputs, y)
    inputs, labels = _take_column(X, inputs, groups, "groups")
    inputs, given_weights = _take_column(X, inputs, sample_weight, "sample_weight")
    rows, weights, on_rows = _usable_rows(inputs, outputs, task, given_weights)
    may_leak = named and outputs_named and inputs.columns.isin(outputs.columns).any()
    table = GivenTable(
        inputs,
        outputs,
        labels=inputs.index if named or y is _NO_TARGET else outputs.index,
        named=named,
        copied_targets=_targets_among(inputs.iloc[rows], outputs.iloc[rows]) if may_leak else [],
        is_vector=y is not _NO_TARGET and np.ndim(y) == 1,
        task=task,
    )
    found = EncodedTable.of(table, rows)
    if not keep_gross_errors:
        found = without_gross_inputs(without_gross_targets(found, table))
    found = without_empty_rows(found)

    found = replace(found, schema=replace(found.schema, strays=find_strays(found.x, found.schema)))
    rows, are_classes = found.rows, found.target.classes is not None
    given_groups = None if labels is None else _group_labels(labels.iloc[rows])
    dependence, on_repeats = find_dependence(
        found.x,
        found.y,
        found.schema,
        are_classes,
        given=given_groups,
        identifiers=found.identifiers,
        dates=found.dates,
        ordered=ordered,
    )
    on_reading = _reading_notices(inputs, found.notices)
    on_leaks = _leak_notices(found.schema, found.x, found.y)
    unit = 1.0 if weights is None else weight_unit(weights[rows], are_classes)
    return Dataset(
        found.x,
        found.y,
        found.schema,
        found.target,
        rows,
        *found.names,
        len(inputs),
        dependence,
        given_groups,
        found.sound,
        notices=once([*on_reading, *on_rows, *found.notices, *on_leaks, *on_repeats]),
        weights=None if weights is None else weights[rows] / unit,
        weight_unit=unit,
    )


def _read_outputs(X: Any, inputs: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, bool]:
    """`y` as a table, and whether the user named its columns."""
    if y is _NO_TARGET:
        return inputs.iloc[:, :0], False
    outputs, named = as_table(y, "y")
    refuse_duplicates(column_names(outputs), "y")
    if not outputs.shape[1]:
        raise ValueError("y has no columns. Pass at least one target.")
    if not named and outputs.shape[1] == 1:
        outputs = outputs.set_axis(pd.Index(["y"], dtype=object), axis=1)
    _check_alignment(X, inputs, y, outputs, "y")
    return outputs, named


def _usable_rows(
    inputs: pd.DataFrame, outputs: pd.DataFrame, task: str | None, given_weights: pd.Series | None
) -> tuple[np.ndarray, np.ndarray | None, list[Notice]]:
    """The positions of the rows with a target and some weight, all weights, and notices."""
    if outputs.shape[1]:
        needed, known = "a target", has_target(outputs, task)
    else:
        needed, known = "a value", np.asarray(inputs.notna().any(axis=1))
    usable, weights = known, None
    if given_weights is not None and known.any():
        weights = np.zeros(len(known))
        weights[known] = read_weights(given_weights.loc[known])
        usable = weights > 0
    if (count := int(usable.sum())) < MIN_ROWS:
        subject = "X and y have" if outputs.shape[1] else "X has"
        raise ValueError(
            f"{subject} {counted(count, 'row')} with {needed}"
            f"{'' if weights is None else ' and a weight'}, but at least {MIN_ROWS} are needed."
        )
    lacking = {f"without {needed}": ~known, "of zero weight": known & ~usable}
    notices = [
        Notice("dropped_rows", f"Dropped {counted(rows.sum(), 'row')} {why}.", inputs.index[rows])
        for why, rows in lacking.items()
        if rows.any()
    ]
    return np.flatnonzero(usable), weights, notices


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


def _leak_notices(schema: Schema, x: np.ndarray, y: np.ndarray) -> list[Notice]:
    copies = [
        schema.names[at]
        for output in y.T
        for at in np.flatnonzero(schema.numeric & (x[0] == output[0]))
        if np.array_equal(x[:, at], output)
    ]
    advice = "Leave it out unless it will be known when predicting."
    sentence = f"The target is identical to the input {listed(copies)}. {advice}"
    return [Notice("target_among_inputs", sentence, columns=copies)] if copies else []


def _reading_notices(inputs: pd.DataFrame, later: Sequence[Notice]) -> list[Notice]:
    """Those of `read_table`, less a suspicion of -999 that the gross errors have confirmed."""
    screened = {name for each in later if each.code == "gross_errors" for name in each.columns}
    return [
        notice
        for notice in map(Notice.of, inputs.attrs.get("notices", ()))
        if not (notice.code == "possible_missing_code" and screened.intersection(notice.columns))
    ]


def read_weights(column: pd.Series) -> np.ndarray:
    """Check the user's `sample_weight`."""
    weights = np.asarray(pd.to_numeric(column, errors="coerce"), dtype=np.float64)
    if (faulty := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        label, value = column.index.tolist()[faulty[0]], column.tolist()[faulty[0]]
        raise ValueError(
            f"sample_weight is {value!r} in row {label!r}. Give every row a number, 0 or more."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. Give some rows a positive weight.")
    return weights


def weight_unit(weights: np.ndarray, are_labels: bool) -> float:
    """Return the weight that stands for one observation when a penalty is inferred.

    Measurements are as informative whatever the unit of their weights, since the noise level is
    inferred too. Labels have no noise level, so a weight above 1 has to mean repeats.
    """
    mean = float(weights.mean())
    return min(mean, 1.0) if are_labels else mean
