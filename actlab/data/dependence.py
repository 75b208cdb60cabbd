"""Work out how a table's rows arose: as independent samples, as replicates, or as a series."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from actlab.data import series
from actlab.data.dates import order_by_dates
from actlab.data.groups import (
    ENOUGH_GROUPS,
    first_rows,
    identical_rows,
    join_groups,
    renumber,
    share_within,
)
from actlab.data.preprocessing import Preprocessing
from actlab.data.replicates import MOST_COPIES, find_copies, find_shared_references
from actlab.data.scaling import autoscale, column_means
from actlab.data.schema import Schema
from actlab.io import cells
from actlab.io.columns import plain_name
from actlab.notices import Notice
from actlab.phrases import counted
from actlab.stages import Impute, run

LEAST_SAMPLES = 5  # fewer cannot be cross-validated, and are more likely to be batches

_LEAST_LABELS = 10
_NEARLY_SAME = 0.05  # the share of a target's variance that may lie within a sample
_TIME_WORDS = "t|time|timestamp|date|sec|second|min|minute|hour|day|week|month|year|cycle"
_TIME_NAME = re.compile(rf"(.*[ _])?({_TIME_WORDS})s?([ _(\[].*)?")


@dataclass(frozen=True, eq=False)
class Dependence:
    """What ties a table's rows together.

    Attributes:
        groups: Codes of the rows that no split may separate.
        time: If the rows are a series, the place of each in it.
        memory: Over how many rows a series' errors stay alike.
        copies: How many rows there are for each one that tells a model something new.
        grouped_by: What the rows of a group share, in words.
        ordered_by: The column of dates that orders a series, if the rows' own order does not.
    """

    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    memory: int = 0
    copies: float = 1.0
    grouped_by: tuple[str, ...] = ()
    ordered_by: str | None = None

    def subset(self, positions: np.ndarray) -> Self:
        """The same for only some rows."""
        groups, time = (
            None if each is None else each[positions] for each in (self.groups, self.time)
        )
        memory = self.memory
        if self.time is not None and time is not None:  # a sample's rows lie further apart
            memory = max(1, round(memory / np.median(np.diff(np.sort(time)))))
            time = np.argsort(np.argsort(time))
        return replace(self, groups=groups, time=time, memory=memory)


def sample_labels(inputs: pd.DataFrame, schema: Schema, x: np.ndarray, y: np.ndarray) -> list[str]:
    """The columns of text that name samples, each with a few rows that nearly agree."""
    found = []
    for name, levels in zip(schema.names, schema.levels, strict=True):
        if levels is None or len(levels) < _LEAST_LABELS or not schema.numeric.any():
            continue
        codes = _label_codes(inputs.iloc[:, schema.given.index(name)])
        if 1 < np.median(np.bincount(codes)) <= MOST_COPIES / 2:
            inputs_agree = np.median(share_within(x[:, schema.numeric], codes)) < 0.5
            found += [name] if inputs_agree and _agree(y, codes) else []
    return found


def find_dependence(
    x: np.ndarray,
    y: np.ndarray,
    schema: Schema,
    are_classes: bool,
    *,
    given: np.ndarray | None,
    identifiers: dict[str, pd.Series],
    dates: dict[str, pd.Series],
    ordered: bool | None,
) -> tuple[Dependence, list[Notice]]:
    """Return what ties encoded rows together, and notices.

    Args:
        given: The user's groups, beside which no replicates or series are inferred.
        ordered: True or False if the user's folds say whether the rows are a series.
    """
    repeats = identical_rows(x)
    if given is None:
        samples, causes = _replicates(x, y, schema, are_classes, repeats, identifiers)
    else:
        samples, causes = renumber(given), ("the same label in groups",)

    found = None
    if ordered or (ordered is None and given is None):
        numeric = x[:, schema.numeric]
        names = [
            name
            for name, is_numeric in zip(schema.names, schema.numeric, strict=True)
            if is_numeric
        ]
        found = _series(
            Impute(column_means(numeric))(numeric),
            y,
            names,
            are_classes,
            samples,
            repeats,
            dates,
            bool(ordered),
        )
    if found is None:
        # In a series the same inputs may well come back, with another history behind them.
        groups, notices = _with_repeats(samples, repeats)
        is_new = groups is not None and (samples is None or groups.max() < samples.max())
        found = Dependence(groups, grouped_by=(*causes, "identical inputs") if is_new else causes)
    else:
        found, notices = replace(found, groups=samples, grouped_by=causes), []
    return replace(found, copies=_copies(x[:, schema.numeric], y, found.groups)), notices


def _label_codes(column: pd.Series) -> np.ndarray:
    """A code for each label, in any case and spacing. Each blank cell gets one of its own."""
    codes, labels = column.factorize()
    if len(labels) < len(column) and not cells.is_numeric(column.dtype):
        codes = np.append(renumber(np.array([plain_name(each) for each in labels], object)), -1)[
            codes
        ]
    is_blank = (codes < 0) if len(labels) == len(column) else cells.is_blank(column)
    return renumber(np.where(is_blank, -1 - np.arange(len(codes)), codes))


def _agree(y: np.ndarray, codes: np.ndarray) -> bool:
    return bool((share_within(y, codes) < _NEARLY_SAME).all())


def _replicates(
    x: np.ndarray,
    y: np.ndarray,
    schema: Schema,
    are_classes: bool,
    repeats: np.ndarray,
    identifiers: dict[str, pd.Series],
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Join all evidence that rows are of one sample, starting with the finest."""
    evidence = {f"the same {name!r}": _label_codes(each) for name, each in identifiers.items()}
    distinct = first_rows(repeats)
    is_whole = len(distinct) == len(x)
    inputs, targets = (x, y) if is_whole else (x[distinct], y[distinct])
    if len(distinct) >= 2 * LEAST_SAMPLES:
        z = run(Preprocessing().fit(inputs, targets, schema), inputs)
        codes = find_copies(z, targets if are_classes else autoscale(targets)(targets), are_classes)
        if codes is not None:
            evidence["nearly the same values"] = codes[repeats]
        elif (
            y.shape[1]
            and not are_classes
            and (codes := find_shared_references(z, targets)) is not None
        ):
            evidence["similar inputs and the same target"] = codes[repeats]
    # A few distinct rows are a design, unless their targets lack even the noise of replicates.
    if not are_classes and len(distinct) < ENOUGH_GROUPS and np.array_equal(targets[repeats], y):
        evidence["the same values"] = repeats

    groups, causes = None, ()
    for cause, codes in sorted(evidence.items(), key=lambda each: -each[1].max()):
        if not LEAST_SAMPLES <= codes.max() + 1 < len(x):
            continue
        joined = join_groups(groups, codes)
        if joined is None and groups is not None and _is_nested(groups, codes):
            joined = codes  # such as the scans of a sample, within a few batches
        if joined is not None and (groups is None or joined.max() < groups.max()):
            groups, causes = joined, (*causes, cause)
    return groups, causes


def _is_nested(fine: np.ndarray, coarse: np.ndarray) -> bool:
    return np.array_equal(coarse[first_rows(fine)][fine], coarse)


def _with_repeats(
    groups: np.ndarray | None, repeats: np.ndarray
) -> tuple[np.ndarray | None, list[Notice]]:
    """Join some groups with the rows whose inputs are identical."""
    distinct = int(repeats.max()) + 1
    if distinct == len(repeats):
        return groups, []

    def notice(treatment: str) -> list[Notice]:
        rows = counted(len(repeats) - distinct, "row")
        sentence = f"Repeated inputs: {rows} with those of an earlier row. {treatment}"
        return [Notice("repeated_inputs", sentence)]

    if distinct < ENOUGH_GROUPS:
        split_up = notice(f"With only {distinct} distinct rows, repeats may be split up.")
        return groups, split_up if groups is None else []
    if (joined := join_groups(groups, repeats)) is None:
        return groups, notice("Some link different groups, and splits follow the groups.")
    return joined, notice("Repeats stay on one side of each split that actlab makes.")


def _series(
    x: np.ndarray,
    y: np.ndarray,
    names: list[str],
    are_classes: bool,
    samples: np.ndarray | None,
    repeats: np.ndarray,
    dates: dict[str, pd.Series],
    is_certain: bool,
) -> Dependence | None:
    """Try the order of the dates, and then that of the rows."""
    is_timed = any(
        _TIME_NAME.fullmatch(plain_name(name)) and series.runs_one_way(column)
        for name, column in zip(names, x.T, strict=True)
    )
    orders: list[tuple[np.ndarray, bool, str | None]] = [(np.arange(len(x)), is_timed, None)]
    if (dated := order_by_dates(dates)) is not None:
        if is_certain and dated.is_ambiguous:
            raise ValueError(
                f"The dates in {dated.column!r} could have the day or the month first, which gives "
                "two orders in time. Write them as 2024-12-31, or sort the rows by date."
            )
        orders.insert(0, (dated.positions, True, dated.column))
    for order, timed, column in orders:
        # Replicates are alike without being a series, so each sample is represented by one row.
        if samples is None:
            examined = order[np.diff(repeats[order], prepend=-1) != 0]
        else:
            examined = order[first_rows(renumber(samples[order]))]
        if is_certain or series.is_series(x[examined], y[examined], are_classes, timed):
            memory = round(series.memory(x[examined], y[examined]) * len(x) / len(examined))
            return Dependence(time=np.argsort(order), memory=memory, ordered_by=column)
    return None


def _copies(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> float:
    """The rows for each group, if groups are common and their rows nearly the same."""
    if groups is None or not y.shape[1] or (size := len(groups) / (groups.max() + 1)) < 1.25:
        return 1.0
    are_copies = _agree(y, groups) and (not x.shape[1] or np.median(share_within(x, groups)) < 0.5)
    return float(size) if are_copies else 1.0
