"""Decide from the target whether the task is regression or classification."""

from itertools import compress
from typing import get_args

import numpy as np
import pandas as pd

from actlab.data.scaling import varies
from actlab.data.schema import Target, Task
from actlab.data.screening import (
    count_categories,
    holds_dates,
    holds_numbers,
    is_nearly_all_distinct,
    spelling_notices,
    unit_notices,
)
from actlab.io import cells, quantities
from actlab.notices import Notice
from actlab.phrases import listed

_FEW_VALUES = 12  # whole numbers with no more values than this may well be class codes


def has_target(table: pd.DataFrame, task: str | None) -> np.ndarray:
    """Which rows have a value in every target column."""
    present = np.ones(len(table), dtype=bool)
    for _, column in table.items():
        if not cells.is_numeric(column.dtype) and holds_dates(column):
            raise ValueError(f"y holds dates in {str(column.name)!r}. Convert them to numbers.")
        # Among declared classes, "1", "2" and "3+" are labels rather than a faulty number.
        are_labels = task == "classification" and cells.parse_numbers(column)[1].any()
        if holds_numbers(column) and not are_labels:
            present &= ~np.isnan(quantities.numbers(column, "y"))
        else:
            present &= ~cells.is_blank(column)
    return present


def infer_target(
    table: pd.DataFrame, names: tuple[str, ...], is_vector: bool, task: str | None
) -> tuple[Target, np.ndarray, list[Notice]]:
    """The description of a target without gaps, its encoded values, and notices."""
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task is {task!r}. Use 'regression', 'classification' or None to infer.")
    column, notices = table.iloc[:, 0], []
    if task is None:
        task, reason, other = _infer_task(table)
        sentence = f"Task: {task}, because {listed(names)} {reason}."
        notices.append(Notice("task", sentence, (), names, f"task={other!r}" if other else None))

    if task == "regression":
        target = Target("regression", names, None, is_vector).with_notation_of(table)
        y = target.encode(table)
        if constant := list(compress(names, ~varies(y))):
            raise ValueError(
                f"y is constant in {listed(constant)}, so there is nothing to predict. "
                "Choose a target that varies."
            )
        return target, y, notices + unit_notices(names, target.units)

    if len(names) != 1:
        raise ValueError(f"y has {len(names)} columns. For classification pass one, of labels.")
    classes = _classes(column, names[0])
    target = Target("classification", names, classes, is_vector).with_notation_of(table)
    y = target.encode(table)
    if lone := classes[y.sum(axis=0) == 1].tolist():
        sentence = (
            f"Only one row has class {listed(lone)}: it cannot be predicted while it is held out."
        )
        notices.append(Notice("lone_class", sentence, columns=names))
    return target, y, notices + spelling_notices(names[0], map(cells.label, classes.tolist()))


def _infer_task(table: pd.DataFrame) -> tuple[Task, str, Task | None]:
    """The task, the reason for it, and the other task if that is possible too."""
    column = table.iloc[:, 0]
    if table.shape[1] > 1:
        return "regression", "are several targets", None
    if not holds_numbers(column):
        return "classification", "holds labels, and regression needs numbers", None
    distinct = pd.unique(quantities.numbers(column, "y"))
    if len(distinct) == 2:
        return "classification", "has two values", "regression"
    if len(distinct) > _FEW_VALUES or (distinct != np.round(distinct)).any():
        return "regression", "is numeric", "classification"
    if pd.api.types.is_string_dtype(column) and not quantities.unit_of(column):
        return "classification", "holds labels as text", "regression"
    reason = f"is numeric, though its {len(distinct)} values may be classes"
    return "regression", reason, "classification"


def _classes(column: pd.Series, name: str) -> np.ndarray:
    """The distinct labels, sorted, in the user's own type."""
    if cells.is_numeric(column.dtype):
        Target("regression", (name,)).encode(column)  # refuses infinity
    counts = count_categories(column, "y")
    if len(counts) < 2:
        raise ValueError(
            f"y has a single class in {name!r}, {listed(counts)}. At least two are needed."
        )
    if is_nearly_all_distinct(counts):
        raise ValueError(
            f"y has {len(counts):,} different labels in {counts.total():,} rows of {name!r}, too "
            "many to be classes. Choose another target, or make it numeric for task='regression'."
        )
    spelling = {cells.label(value): value for value in column.drop_duplicates().tolist()[::-1]}
    typed = (text if isinstance(value, str) else value for text, value in spelling.items())
    labels = [value.item() if isinstance(value, np.generic) else value for value in typed]
    if not all(isinstance(value, str | int | float) for value in labels):
        labels = list(spelling)  # such as the intervals of pandas.cut, which no file could hold
    if len({type(value) for value in labels}) > 1:
        return np.array(sorted(labels, key=str), dtype=object)
    is_numpy_number = isinstance(column.dtype, np.dtype) and cells.is_numeric(column.dtype)
    return np.array(sorted(labels), dtype=column.to_numpy().dtype if is_numpy_number else None)
