"""A table of measurements with no target: its numeric columns, and the notices that apply."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from actlab.data import Dataset, prepare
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


def read_measurements(X: Any, **options: Any) -> Dataset:
    """Encode the numeric columns of `X`, with NaN for gaps. The options are those of `prepare`.

    Constant columns are kept, so that a reconstruction has the shape of the table.
    """
    data, (table, _) = prepare(X, **options), as_table(X, "X")
    table = table.iloc[data.rows].set_axis(column_names(table), axis=1)
    old = data.schema
    found = dict(compress(zip(old.names, data.x.T, strict=True), old.numeric))
    left_out = next((n.columns for n in data.notices if n.code == "left_out_constant"), ())
    constant = [name for name in left_out if is_numeric(table[name].dtype)]
    found |= {name: table[name].to_numpy(float, na_value=np.nan) for name in constant}
    names = tuple(name for name in old.given if name in found)
    x = np.column_stack([np.empty((len(table), 0)), *(found[name] for name in names)])
    codes, units = (dict(zip(old.names, each, strict=False)) for each in (old.missing, old.units))
    schema = replace(
        old,
        names=names,
        levels=(None,) * len(names),
        missing=tuple(codes.get(name, ()) for name in names) if codes else (),
        units=tuple(units.get(name, "") for name in names),
    )

    notices = [notice for notice in data.notices if notice.code not in _NOT_FOR_NLPCA]
    if constant:
        sentence = f"Constant, so neither modelled nor monitored: {listed(constant)}."
        notices.append(Notice("constant_columns", sentence, columns=constant))
    if labels := [name for name in (*old.names, *left_out) if name not in found]:
        sentence = f"Left out as not numeric: {listed(labels)}."
        notices.append(Notice("left_out_labels", sentence, columns=labels))
    if gaps := int(np.isnan(x).sum()):
        sentence = f"{counted(gaps, 'missing value')}: filled in by the model as it trains."
        notices.append(Notice("missing_numbers", sentence))
    return replace(data, x=x, schema=schema, notices=tuple(notices))
