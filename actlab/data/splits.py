"""Divide the rows of a data set into those that train a model and those that judge it."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.data.dataset import Dataset
from actlab.data.groups import renumber
from actlab.phrases import counted

NAMED_FOLDS = re.compile(r"(shuffled|blocks|time)(?::(\d+))?")

_USUAL_FOLDS = 5
_PLACED_ONE_BY_ONE = 2000  # the largest groups; any others are so many that dealing evens them out
_WIDEST_GAP = 0.25  # of a stretch: the rows left out on each side of it, which know its errors
_USAGE = (
    "Pass a number of folds, 'shuffled', 'blocks', 'time', 'time:5', a splitter, or (train, test) "
    "pairs."
)


class Fold(NamedTuple):
    """Positions in a data set's `x`."""

    train: np.ndarray
    test: np.ndarray


def implied_order(cv: Any) -> bool | None:
    """Whether these folds take the rows as a series, or None if they leave that to the data."""
    if isinstance(cv, str):
        return parse_cv(cv)[0] != "shuffled"
    return True if type(cv).__name__ == "TimeSeriesSplit" else None


def make_folds(data: Dataset, cv: Any, seed: int = 0, usual: int = _USUAL_FOLDS) -> list[Fold]:
    """The folds of a cross-validation. Groups stay whole in all that actlab makes.

    Args:
        data: The rows to divide.
        cv: A number of folds, which are "blocks" for a series and otherwise "shuffled";
            "shuffled" or "shuffled:5", which keep classes in proportion;
            "blocks" or "blocks:5", each of which tests on one stretch of time;
            "time" or "time:5", which train on earlier rows and test on later ones;
            a scikit-learn splitter; or (train, test) pairs of positions in the user's table.
        seed: Decides the shuffle.
        usual: How many folds to make, as far as the rows allow, where `cv` is None or a bare name.
    """
    if makes_own_folds(cv):
        kind, count = parse_cv(cv)
        if kind == "time":
            return _time_folds(data, _USUAL_FOLDS if count is None else count)
        count = max(2, min(usual, data.independent_rows)) if count is None else int(count)
        _check_count(data, count)
        if kind == "blocks" or (kind is None and data.is_series):
            return _block_folds(data, count)
        return _shuffled_folds(data, count, np.random.default_rng(seed))
    if isinstance(cv, type):
        raise ValueError(f"cv is the class {cv.__name__}. Call it, as in {cv.__name__}().")
    if hasattr(cv, "test_fold"):  # PredefinedSplit counts the user's rows, as pairs do
        return _given_folds(cv.split(), data.rows, data.total_rows)
    if hasattr(cv, "split"):
        return _given_folds(_split_by(cv, data), np.arange(len(data.x)), len(data.x))
    if isinstance(cv, Iterable):
        return _given_folds(cv, data.rows, data.total_rows)
    raise ValueError(f"cv is {cv!r}. {_USAGE}")


def makes_own_folds(cv: Any) -> bool:
    """Whether actlab makes the folds, rather than a splitter or a list of the user's."""
    return isinstance(cv, int | np.integer | str | None)


def parse_cv(cv: str | int | None) -> tuple[str | None, int | None]:
    """The kind of folds that `cv` names and their number, each None where it leaves that open."""
    if not isinstance(cv, str):
        return None, cv
    if not (match := NAMED_FOLDS.fullmatch(cv.strip().casefold())):
        raise ValueError(f"cv is {cv!r}. {_USAGE}")
    return match[1], int(match[2]) if match[2] else None


def holdout(data: Dataset, positions: np.ndarray, fraction: float, seed: int) -> Fold:
    """Set aside about `fraction` of some rows for validation: of a series, the latest ones.

    Groups stay whole, and classes stay in proportion. The result holds positions in `data.x`.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"The validation fraction is {fraction}. Use a number between 0 and 1.")
    positions = np.sort(positions)
    steps = data.steps[positions]
    groups = np.unique(steps, return_inverse=True)[1] if data.is_series else renumber(steps)
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError(
            "A validation split needs at least 2 groups among the training rows. "
            "Use more folds or more groups, or train without early stopping."
        )
    if data.is_series:
        queues = [np.arange(len(sizes))[::-1]]
    else:
        shuffled = np.random.default_rng(seed).permutation(len(sizes))
        strata = _group_strata(groups, _strata(data)[positions])[shuffled]
        queues = [shuffled[strata == stratum] for stratum in np.unique(strata)]

    held = np.zeros(len(sizes), dtype=bool)
    for queue in queues:
        midpoints = np.cumsum(sizes[queue]) - sizes[queue] / 2
        wanted = midpoints < fraction * sizes[queue].sum()
        held[queue[:-1]] = wanted[:-1]  # the last stays, so that no class vanishes from training
    if not held.any():
        held[max(queues, key=len)[0]] = True
    return Fold(positions[~held[groups]], positions[held[groups]])


def _split_by(splitter: Any, data: Dataset) -> list[Any]:
    y = data.y.squeeze() if data.target.classes is None else _strata(data)
    try:
        return list(splitter.split(data.x, y, data.given_groups))
    except ValueError as error:
        raise ValueError(
            f"cv: {type(splitter).__name__} cannot split these {len(data.x):,} rows. {error}"
        ) from error


def _strata(data: Dataset) -> np.ndarray:
    """Each row's class. A regression is one stratum, so its targets never steer a split."""
    if data.target.classes is None:
        return np.zeros(len(data.y), dtype=np.intp)
    return data.y.argmax(axis=1)


def _group_strata(groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The rarest class in each group, which is the one that most needs spreading."""
    rarest_first = np.argsort(np.bincount(strata), kind="stable")
    rank = np.full(groups.max() + 1, len(rarest_first))
    np.minimum.at(rank, groups, np.argsort(rarest_first)[strata])
    return rarest_first[rank]


def _check_count(data: Dataset, folds: int) -> None:
    if folds < 2:
        raise ValueError(f"cv is {folds}, but cross-validation needs at least 2 folds.")
    if folds > data.independent_rows:
        unit = "distinct row" if data.given_groups is None else "group"
        raise ValueError(
            f"cv asks for {folds} folds, but the data have {counted(data.independent_rows, unit)}. "
            f"Use no more folds than {unit}s."
        )


def _shuffled_folds(data: Dataset, folds: int, rng: np.random.Generator) -> list[Fold]:
    groups, strata = data.steps, _strata(data)
    sizes = np.bincount(groups)
    queue = rng.permutation(len(sizes))
    queue = queue[np.argsort(-sizes[queue], kind="stable")]
    placed, dealt = np.split(queue, [0 if data.groups is None else _PLACED_ONE_BY_ONE])
    fold_of = np.empty(len(sizes), dtype=np.intp)
    fold_of[placed] = _place(_class_counts(placed, groups, strata), folds)
    # Dealing one class after another, like cards, gives every fold its share of each.
    dealt = dealt[np.argsort(_group_strata(groups, strata)[dealt], kind="stable")]
    fold_of[dealt] = np.arange(len(dealt)) % folds
    return _each_in_turn(fold_of[groups], range(folds))


def _each_in_turn(parts: np.ndarray, numbers: Iterable[int]) -> list[Fold]:
    """Test on the rows of each numbered part, and train on all the others."""
    return [Fold(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in numbers]


def _class_counts(chosen: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The number of rows of each class in each chosen group."""
    slot = np.full(groups.max() + 1, len(chosen))  # all other groups share a spare last slot
    slot[chosen] = np.arange(len(chosen))
    counts = np.zeros((len(chosen) + 1, strata.max() + 1))
    np.add.at(counts, (slot[groups], strata), 1.0)
    return counts[:-1]


def _place(counts: np.ndarray, folds: int) -> list[int]:
    """Put each group in turn into the fold with least of its classes, or else fewest rows."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    load, rows = np.zeros((folds, counts.shape[1])), np.zeros(folds)
    choices = []
    for share, size in zip(shares, counts.sum(axis=1), strict=True):
        fold = int(np.lexsort((rows, load @ share))[0])
        load[fold] += share
        rows[fold] += size
        choices.append(fold)
    return choices


def _block_folds(data: Dataset, folds: int) -> list[Fold]:
    """Test on each stretch of a series, and train on the rows that are not just beside it."""
    steps, count, strata = data.steps, data.independent_rows, _strata(data)
    block = steps * folds // count
    counts = pd.crosstab(strata, block).to_numpy()
    in_one_block = counts.max(axis=1) == counts.sum(axis=1)
    if (in_one_block & (counts.sum(axis=1) >= folds)).any():
        # Holding out all of a class would ask the impossible, so each class is cut up apart.
        by_class = pd.Series(np.arange(count)).groupby(_group_strata(steps, strata))
        block = np.asarray(by_class.cumcount() * folds // by_class.transform("size"))[steps]
        return _each_in_turn(block, np.unique(block))

    memory = data.dependence.memory * count // len(steps)
    gap = min(memory, int(_WIDEST_GAP * count / folds))
    tests = [np.flatnonzero(block == k) for k in range(folds)]
    are_apart = [(steps < steps[k].min() - gap) | (steps > steps[k].max() + gap) for k in tests]
    return [Fold(np.flatnonzero(apart), test) for apart, test in zip(are_apart, tests, strict=True)]


def _time_folds(data: Dataset, folds: int) -> list[Fold]:
    """An expanding window. A group counts as one step in time, taken where it first appears."""
    time = data.steps
    steps = int(time.max()) + 1
    if not 1 <= folds < steps:
        unit = "row" if data.groups is None else "group"
        raise ValueError(
            f"cv asks for {folds} folds in time, but the data have {counted(steps, unit)}. "
            f"Use at least 1 fold, and fewer folds than {unit}s."
        )
    block = steps // (folds + 1)
    tests = [
        np.flatnonzero((time >= start) & (time < start + block))
        for start in range(steps - folds * block, steps, block)
    ]
    clock = np.arange(len(time)) if data.dependence.time is None else data.dependence.time
    return [Fold(np.flatnonzero(clock < clock[test].min()), test) for test in tests]


def _given_folds(pairs: Iterable[Any], kept: np.ndarray, total_rows: int) -> list[Fold]:
    """Check pairs of positions among `total_rows` rows, and renumber them among those `kept`."""
    position = np.full(total_rows, -1)
    position[kept] = np.arange(len(kept))
    folds = []
    for number, pair in enumerate(pairs):
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ValueError(f"cv: item {number} is not a (train, test) pair. {_USAGE}") from None
        train = _row_positions(train, total_rows, f"cv: the training rows of fold {number}")
        test = _row_positions(test, total_rows, f"cv: the test rows of fold {number}")
        if (shared := test[np.isin(test, train)]).size:
            raise ValueError(
                f"cv: fold {number} both trains and tests on row {shared[0]}. Keep them apart."
            )
        fold = Fold(*(rows[rows >= 0] for rows in (position[train], position[test])))
        if not (fold.train.size and fold.test.size):
            side = "test" if fold.train.size else "training"
            raise ValueError(f"cv: fold {number} has no {side} rows with a target. Leave it out.")
        folds.append(fold)
    if not folds:
        raise ValueError("cv holds no folds. A generator can be used only once: pass a list.")
    return folds


def _row_positions(values: Any, total_rows: int, subject: str) -> np.ndarray:
    rows = np.asarray(values)
    if rows.dtype == bool and rows.shape == (total_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"{subject} must be a list of whole numbers, or a mask of {total_rows} booleans."
        )
    if (outside := rows[(rows < 0) | (rows >= total_rows)]).size:
        raise ValueError(
            f"{subject} include {outside[0]}, but positions run from 0 to {total_rows - 1}. "
            "Pass positions, not index labels."
        )
    return rows.astype(np.intp)
