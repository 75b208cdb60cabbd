"""What a model remembers about the user's columns, so that it reads new tables the same way."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from actlab.data import cells
from actlab.data.columns import as_table, column_names, find_columns, locate_columns
from actlab.data.phrases import counted, listed

Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class Schema:
    """The input columns that a model uses."""

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # each column's categories; None if it is numeric
    given: tuple[str, ...] = ()  # every column at fit time, if some were left out
    named: bool = True  # False after fitting on an array, whose names are made up
    missing: tuple[tuple[float, ...], ...] = ()  # each column's codes for "missing", if any has one

    @cached_property
    def numeric(self) -> np.ndarray:
        """Which columns hold numbers."""
        return np.array([levels is None for levels in self.levels], dtype=bool)

    @cached_property
    def _takes_arrays_whole(self) -> bool:
        return bool(self.numeric.all()) and self.given in ((), self.names)

    @cached_property
    def coded_columns(self) -> dict[float, np.ndarray]:
        """For each code that means "missing", which columns use it."""
        codes = sorted({code for own in self.missing for code in own})
        return {code: np.array([code in own for own in self.missing]) for code in codes}

    def encode(self, X: Any, *, role: str = "X") -> np.ndarray:
        """`X` as float64 (rows, len(names)): NaN for gaps, codes for categories, -1 if unseen.

        Tables are matched by name and arrays by position. A clean float64 array is not copied.
        """
        if self._takes_arrays_whole and type(X) is np.ndarray and cells.is_numeric(X.dtype):
            x = X[None] if X.shape == (len(self.names),) else X
            if x.shape[1:] == (len(self.names),) and not np.isinf(x).any():
                return self._without_codes(x.astype(np.float64, copy=False))
        table = self._select(X, role)
        x = self._without_codes(self._read(table, role))
        if (infinite := np.isinf(x)).any():
            at = int(infinite.any(axis=0).argmax())
            raise ValueError(
                f"{cells.describe_cell(table.iloc[:, at], infinite[:, at], role)} and infinity "
                "cannot be modelled. Replace it with a finite number, or with NaN if it is missing."
            )
        return x

    def _without_codes(self, x: np.ndarray) -> np.ndarray:
        for code, columns in self.coded_columns.items():
            if (is_code := cells.is_code(x, code) & columns & self.numeric).any():
                x = np.where(is_code, np.nan, x)
        return x

    def _select(self, X: Any, role: str) -> pd.DataFrame:
        """The model's columns of `X`, in the model's order."""
        given = self.given or self.names
        if (
            isinstance(X, pd.Series)
            and len(given) > 1
            and not pd.api.types.is_integer_dtype(X.index)
        ):
            X = X.to_frame().T  # one row of a table, labelled by its columns
        table, named = as_table(X, role)
        available = column_names(table)
        if available == self.names == given:  # pandas is slow to select even every column
            return table
        if table.shape == (len(given), 1) and len(given) > 1 and np.ndim(X) == 1:
            table, named = pd.DataFrame([table.iloc[:, 0].tolist()]), False
        if named and (self.named or None not in find_columns(available, self.names)):
            return table.iloc[:, locate_columns(available, self.names, role)]
        if table.shape[1] != len(given):
            raise ValueError(
                f"{role} has {counted(table.shape[1], 'column')}, but the model was fitted on "
                f"{len(given):,}: {listed(given)}. Pass the same columns in the same order."
            )
        return table.set_axis(given, axis=1).iloc[:, locate_columns(given, self.names, role)]

    def _read(self, table: pd.DataFrame, role: str) -> np.ndarray:
        is_plain = self.numeric & np.fromiter(map(cells.is_numeric, table.dtypes), dtype=bool)
        if is_plain.all():
            return table.to_numpy(dtype=np.float64, na_value=np.nan)
        x = np.empty(table.shape)
        x[:, is_plain] = table.iloc[:, is_plain].to_numpy(dtype=np.float64, na_value=np.nan)
        for at in np.flatnonzero(~is_plain).tolist():
            column, levels = table.iloc[:, at], self.levels[at]
            x[:, at] = (
                cells.numbers(column, role)
                if levels is None
                else cells.category_codes(column, levels)
            )
        return x

    def to_dict(self) -> dict[str, Any]:
        """A description that JSON can hold."""
        return {
            "names": list(self.names),
            "levels": [None if levels is None else list(levels) for levels in self.levels],
            "given": list(self.given),
            "named": self.named,
            "missing": [list(codes) for codes in self.missing],
        }

    @classmethod
    def from_dict(cls, description: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(
            tuple(description["names"]),
            tuple(None if levels is None else tuple(levels) for levels in description["levels"]),
            tuple(description["given"]),
            description["named"],
            tuple(map(tuple, description.get("missing", ()))),
        )


@dataclass(frozen=True, eq=False)
class Target:
    """What a model predicts."""

    task: Task
    names: tuple[str, ...]
    classes: np.ndarray | None = None  # the user's own labels, sorted
    is_vector: bool = True  # y was 1-D, so predictions are too
    missing: tuple[tuple[float, ...], ...] = ()  # of numeric targets, as in `Schema`

    def encode(self, y: Any) -> np.ndarray:
        """`y` as float64 (rows, outputs), one-hot for classes, with NaN where it is missing."""
        if self.classes is None:
            numeric = Schema(
                self.names, (None,) * len(self.names), named=False, missing=self.missing
            )
            return numeric.encode(y, role="y")
        levels = tuple(map(cells.label, self.classes.tolist()))
        codes = Schema(self.names, (levels,), named=False).encode(y, role="y")
        if (unseen := codes[:, 0] == cells.UNSEEN).any():
            raise ValueError(
                f"y has a class in row {unseen.argmax()} that the model was not fitted on. "
                f"Leave such rows out; the classes are {listed(levels)}."
            )
        return np.where(np.isnan(codes), np.nan, codes == np.arange(len(levels)))

    def to_dict(self) -> dict[str, Any]:
        """A description that JSON can hold."""
        return {
            "task": self.task,
            "names": list(self.names),
            "classes": None if self.classes is None else self.classes.tolist(),
            "class_dtype": None if self.classes is None else self.classes.dtype.str,
            "is_vector": self.is_vector,
            "missing": [list(codes) for codes in self.missing],
        }

    @classmethod
    def from_dict(cls, description: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        classes = description["classes"]
        return cls(
            description["task"],
            tuple(description["names"]),
            None if classes is None else np.array(classes, dtype=description["class_dtype"]),
            description["is_vector"],
            tuple(map(tuple, description.get("missing", ()))),
        )
