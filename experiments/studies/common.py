"""What the studies share: intervals over seeds, the words that they permit, and their plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike
from scipy import stats

from actlab.display.style import LINE_STYLES, MARKERS, PALETTE
from actlab.io.tables import read_table, select_columns


class Finding(NamedTuple):
    """A study's figure, its conclusion, and the measurements behind both."""

    figure: Figure
    conclusion: str
    table: pd.DataFrame


class Estimate(NamedTuple):
    """A value and its 95 % interval."""

    value: float
    low: float
    high: float

    def says(self, below: str, unclear: str, above: str, than: float = 1.0) -> str:
        """Choose the words that the whole interval supports."""
        return below if self.high < than else above if self.low > than else unclear

    def __format__(self, form: str) -> str:
        value, low, high = (format(each, form or ".2f").replace("-", "−") for each in self)
        return f"{value} [{low}, {high}]"


def mean(values: ArrayLike) -> Estimate:
    """The mean over the seeds, with Student's interval."""
    values = np.asarray(values, dtype=float)
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return Estimate(values.mean(), values.mean() - margin, values.mean() + margin)


def typical(values: ArrayLike) -> Estimate:
    """The geometric mean, which suits errors and their ratios."""
    return Estimate(*np.exp(mean(np.log(values))))


def read_columns(path: Path, names: list[str], missing: Sequence[float] = ()) -> pd.DataFrame:
    """The named columns of a real file. One that is absent is a ValueError that names it."""
    table = read_table(path, missing=missing)
    return table[select_columns(table, names, str(path))].set_axis(names, axis=1)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes in a row."""
    figure = plt.figure(figsize=(1.2 + 3.8 * count, 3.3), layout="constrained")
    axes = [figure.add_subplot(1, count, at + 1) for at in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str, log: bool = True) -> None:
    """Draw `y` against the values of `x`, evenly spaced, with intervals over the seeds."""
    places, series = list(table[x].unique()), table.groupby(by, sort=False)
    are_numbers = pd.api.types.is_numeric_dtype(table[x])
    for at, (name, rows) in enumerate(series):
        each = [(typical if log else mean)(rows.loc[rows[x] == place, y]) for place in places]
        value, low, high = np.transpose(each)
        ax.errorbar(
            np.arange(len(places)) + 0.08 * (at - (len(series) - 1) / 2),
            value,
            [value - low, high - value],
            color=PALETTE[at],
            marker=MARKERS[at],
            linestyle=LINE_STYLES[at] if are_numbers else "",
            label=name,
        )
    if log:
        ax.set_yscale("log")
        if table[y].max() < 300 * table[y].min():
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    ax.set_xticks(range(len(places)), [f"{each:g}" if are_numbers else each for each in places])
    ax.set(xlim=(-0.5, len(places) - 0.5), xlabel=x if are_numbers else "", ylabel=y)
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "columnspacing": 0.8}
    ax.legend(ncols=len(series), frameon=False, fontsize="small", handletextpad=0.3, **above)
