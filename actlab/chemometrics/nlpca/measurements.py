"""A table of measurements with no target: its numeric columns, and their scales."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from actlab.data import Dataset, prepare
from actlab.data.scaling import column_means, reciprocal, varies
from actlab.io.cells import is_numeric
from actlab.io.columns import as_table, column_names
from actlab.notices import Notice
from actlab.phrases import counted, listed

# Nonlinear PCA leaves out categories, keeps constant columns and fills its own gaps.
_NOT_FOR_NLPCA = (
    "categories",
    "rare_categories",
    "missing_categories",
    "missing_numbers",
    "left_out_constant",
)


def read_measurements(
    X: Any, groups: Any, sample_weight: Any, ordered: bool | None, keep_gross_errors: bool
) -> Dataset:
    """Check and encode the numeric columns of `X`, with NaN for gaps.

    Constant columns are kept, so that a reconstruction has the shape of the table.
    """
    table, _ = as_table(X, "X")
    data = prepare(
        X,
        groups=groups,
        sample_weight=sample_weight,
        ordered=ordered,
        keep_gross_errors=keep_gross_errors,
    )
    table = table.iloc[data.rows]
    used = set(compress(data.schema.names, data.schema.numeric))
    columns = dict(zip(column_names(table), (values for _, values in table.items()), strict=True))
    names = tuple(name for name in data.schema.given if name in used or _is_constant(columns[name]))
    codes = dict(zip(data.schema.names, data.schema.missing, strict=False))
    units = dict(zip(data.schema.names, data.schema.units, strict=False))
    schema = replace(
        data.schema,
        names=names,
        levels=(None,) * len(names),
        missing=tuple(codes.get(name, ()) for name in names) if codes else (),
        units=tuple(units.get(name, "") for name in names),
    )

    cleaned = dict(zip(data.schema.names, data.x.T, strict=True))
    x = np.column_stack(
        [
            cleaned[name] if name in used else columns[name].to_numpy(float, na_value=np.nan)
            for name in names
        ]
        or [np.empty((len(table), 0))]
    )
    notices = [notice for notice in data.notices if notice.code not in _NOT_FOR_NLPCA]
    if constant := [name for name in names if name not in used]:
        sentence = f"Constant, so neither modelled nor monitored: {listed(constant)}."
        notices.append(Notice("constant_columns", sentence, columns=constant))
    if labels := [name for name in _not_numeric(data) if name not in names]:
        sentence = f"Left out as not numeric: {listed(labels)}."
        notices.append(Notice("left_out_labels", sentence, columns=labels))
    if gaps := int(np.isnan(x).sum()):
        sentence = f"{counted(gaps, 'missing value')}: filled in by the model as it trains."
        notices.append(Notice("missing_numbers", sentence))
    return replace(data, x=x, schema=schema, notices=tuple(notices))


def _not_numeric(data: Dataset) -> list[str]:
    """The columns of categories, and the constant ones, which may hold one word."""
    codes = ("categories", "left_out_constant")
    return [name for notice in data.notices if notice.code in codes for name in notice.columns]


def _is_constant(column: pd.Series) -> bool:
    if not is_numeric(column.dtype) or column.count() == 0:
        return False
    return not varies(column.to_numpy(np.float64, na_value=np.nan)[:, None])[0]


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x − mean) / deviation. A constant column has deviation 0, and no place in z."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, weights: np.ndarray, used: np.ndarray, autoscale: bool) -> Self:
        """Measure each column's known cells. Without `autoscale`, all share one deviation."""
        shares = np.where(np.isnan(x), 0, weights[:, None])
        shares *= reciprocal(shares.sum(axis=0))
        mean = np.where(used, np.nansum(shares * x, axis=0), column_means(x))
        deviation = np.hypot.reduce(np.sqrt(shares) * np.nan_to_num(x - mean), axis=0)
        deviation[~varies(x)] = 0  # as a used column may be within one fold
        if not autoscale:
            deviation[:] = np.hypot.reduce(deviation) / np.sqrt(used.sum())
        return cls(mean, used * np.where(deviation > 0, deviation, 1))

    @property
    def used(self) -> np.ndarray:
        return self.deviation > 0

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """Return z."""
        return (x - self.mean)[:, self.used] / self.deviation[self.used]

    def restore(self, z: np.ndarray) -> np.ndarray:
        """Return x."""
        return self.mean + self.widen(z) * self.deviation

    def widen(self, z: np.ndarray) -> np.ndarray:
        """Put zeros in the places of the constant columns."""
        wide = np.zeros((len(z), len(self.mean)))
        wide[:, self.used] = z
        return wide
