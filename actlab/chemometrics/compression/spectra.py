"""Find the spectra in a table, and their wavelengths in its column names."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.data import Schema
from actlab.data.spectra import NUMBERED
from actlab.io.cells import is_numeric, is_ordered
from actlab.io.columns import as_table, column_names
from actlab.notices import Notice
from actlab.phrases import counted, listed

FEWEST_CHANNELS = 8


class Spectra(NamedTuple):
    """A spectrum per row, with NaN for gaps, and the names and positions of its channels."""

    x: np.ndarray
    names: tuple[str, ...]
    axis: np.ndarray
    notices: tuple[Notice, ...]


def read_spectra(X: Any, axis: Any) -> Spectra:
    """Check `X`, which is one spectrum or a table of them, and `axis`, which may be None."""
    if isinstance(X, pd.Series):
        X = X.to_frame().T.infer_objects()
    elif isinstance(X, np.ndarray | list | tuple) and len(X) and np.ndim(X[0]) == 0:
        X = [list(X)]
    table, _ = as_table(X, "X")
    columns = column_names(table)
    numbered = _numbered(columns)
    numeric = [name for name, kind in zip(columns, table.dtypes, strict=True) if is_numeric(kind)]
    names = tuple(numbered or numeric)
    if len(names) < FEWEST_CHANNELS or not len(table):
        raise ValueError(
            f"X has {counted(len(table), 'row')} and {counted(len(names), 'channel')}. Give a "
            f"spectrum per row, with at least {FEWEST_CHANNELS} numeric columns."
        )
    x = Schema(names, (None,) * len(names)).encode(table.set_axis(columns, axis=1))
    channels = set(names)
    others = [name for name in columns if name not in channels]
    notices = []
    if others:
        sentence = f"Left out as not part of the spectrum: {listed(others)}."
        notices.append(Notice("spectrum", sentence, columns=others))
    if gaps := int(np.isnan(x).sum()):
        sentence = f"{counted(gaps, 'missing value')}: left out of the fit and the errors."
        notices.append(Notice("missing_numbers", sentence))
    if axis is None:
        axis = list(numbered.values())
        if not numbered or not is_ordered(np.array(axis)):
            axis = range(len(names))
            sentence = "The column names give no axis, so shifts and scales are in channels."
            notices.append(Notice("no_axis", sentence, override="axis="))
    return Spectra(x, names, _checked(axis, len(names)), tuple(notices))


def _numbered(columns: Any) -> dict[str, float]:
    """The columns named alike around a number, as "1100 nm" or "wl7", if most of them are."""
    found = [match for name in columns if (match := NUMBERED.fullmatch(name))]
    for form, count in Counter(match.group(1, 3) for match in found).most_common(1):
        if count > len(columns) / 2:
            return {m[0]: float(m[2].replace(",", ".")) for m in found if m.group(1, 3) == form}
    return {}


def _checked(axis: Any, channels: int) -> np.ndarray:
    values = np.array(pd.to_numeric(np.ravel(axis), errors="coerce"), float)
    if values.shape != (channels,) or not np.isfinite(values).all() or not is_ordered(values):
        raise ValueError(
            f"axis must give a number for each of the {channels:,} channels, in rising or falling "
            "order, such as their wavelengths."
        )
    return values
