"""Say which folds were chosen, and what makes them flatter a model or ask the impossible."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actlab.data.dataset import Dataset
from actlab.data.groups import renumber
from actlab.data.splits import Fold, makes_own_folds, parse_cv
from actlab.notices import Notice
from actlab.phrases import counted, listed

_MANY_REPEATS = 0.8  # groups per row; a few repeated rows are common, and hardly lower the error


def fold_notices(data: Dataset, cv: Any, folds: Sequence[Fold]) -> list[Notice]:
    """Describe the folds, and warn of any fault in them."""
    faults = [] if makes_own_folds(cv) else [_split_groups, _split_neighbours]
    found = (check(data, folds) for check in [*faults, _untrained_classes])
    return [describe_folds(data, cv, folds), *(notice for notice in found if notice)]


def describe_folds(data: Dataset, cv: Any, folds: Sequence[Fold]) -> Notice:
    """Say which folds were chosen, and why."""
    count, dependence = len(folds), data.dependence
    if not makes_own_folds(cv):
        return Notice("folds", f"Folds: {count:,}, as given.")
    asked, _ = parse_cv(cv)
    order = "the rows" if dependence.ordered_by is None else repr(dependence.ordered_by)
    if asked == "time":
        text = f"{count:,} in the order of {order}, each tested on rows later than it trains on"
    elif data.is_series:
        text = f"{count:,} separate stretches in the order of {order}"
        if not asked:
            text += ", because each row depends on its neighbours in time"
    else:
        text = f"{count:,}, shuffled"
        if not asked and data.given_groups is None:
            text += ", because the rows show no dependence in time"
    if data.independent_rows < len(data.x):
        text += (
            f". Rows with {' or '.join(dependence.grouped_by)} stay together, which makes "
            f"{counted(data.independent_rows, 'group')} of {counted(len(data.x), 'row')}"
        )
    return Notice("folds", f"Folds: {text}.")


def _split_groups(data: Dataset, folds: Sequence[Fold]) -> Notice | None:
    if data.given_groups is None and data.independent_rows >= _MANY_REPEATS * len(data.x):
        return None
    groups = data.steps if data.given_groups is None else renumber(data.given_groups)
    leaky = sum(np.isin(groups[test], groups[train]).any() for train, test in folds)
    if not leaky:
        return None
    return Notice(
        "groups_split",
        f"cv puts rows of one group on both sides in {leaky:,} of {counted(len(folds), 'fold')}, "
        "so the errors may be too low. Pass a number of folds, or a splitter such as GroupKFold.",
    )


def _split_neighbours(data: Dataset, folds: Sequence[Fold]) -> Notice | None:
    if not data.is_series:
        return None
    steps = data.steps
    follows_training_row = [np.isin(steps[test] - 1, steps[train]).mean() for train, test in folds]
    if np.mean(follows_training_row) <= 0.5:
        return None
    return Notice(
        "neighbours_split",
        "Each row depends on its neighbours in time, and cv trains on the neighbours of its test "
        "rows, so the errors may be too low. Pass a number of folds.",
    )


def _untrained_classes(data: Dataset, folds: Sequence[Fold]) -> Notice | None:
    if (classes := data.target.classes) is None:
        return None
    unseen = [data.y[test].any(axis=0) & ~data.y[train].any(axis=0) for train, test in folds]
    has_several_rows = data.y.sum(axis=0) > 1  # a class of one row has its own notice already
    if not (names := classes[np.any(unseen, axis=0) & has_several_rows].tolist()):
        return None
    return Notice(
        "untrained_class",
        f"Some folds test on class {listed(names)} without training on it, which inflates the "
        "errors and flattens the probabilities. Check cv and groups.",
    )
