"""The plot of a comparison of activations."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from actlab.display.style import MARKERS, PALETTE, axes_or_new, legend_beside, shortened

if TYPE_CHECKING:
    from actlab.sweeps.comparison.ranking import Comparison

_WIDEST_LINEAR = 4  # larger ratios would squeeze the close ones together


def plot_comparison(comparison: "Comparison", *, ax: Axes | None = None) -> Axes:
    """Draw each activation's error over the best one's, with its paired 95 % interval.

    Filled markers tie with the best, and open ones do not.
    """
    names = comparison.overall["activation"].tolist()
    colours = cycle(colour for colour in PALETTE if colour != "#000000")
    series = [
        (str(name), rows, next(colours))
        for name, rows in comparison.by_table.groupby("table", sort=False)
    ]
    if len(series) > 1:
        series.append(("overall", comparison.overall, "#000000"))
    ax = axes_or_new(ax, (7.2, 1.6 + len(names) * (0.2 + 0.14 * len(series))))

    handles = []
    offsets = 0.7 * ((np.arange(len(series)) + 0.5) / len(series) - 0.5)
    for (label, rows, colour), offset, marker in zip(series, offsets, cycle(MARKERS)):
        height = np.array([names.index(name) for name in rows["activation"]]) + offset
        ratio, ties = rows["ratio"].to_numpy(), rows["ties_with_best"].to_numpy()
        ax.hlines(height, rows["low"], rows["high"], color=colour)
        ax.plot(ratio[~ties], height[~ties], marker, color=colour, markerfacecolor="white")
        handles += ax.plot(ratio[ties], height[ties], marker, color=colour, label=shortened(label))
    for boundary in np.arange(len(names) - 1) + 0.5:
        ax.axhline(boundary, color="0.9", linewidth=0.8, zorder=0)
    ax.axvline(1, color="0.6", linewidth=0.8, zorder=0)

    diverged = comparison.overall["ratio"].isna()
    labels = [
        shortened(name) + (" (diverged)" if bad else "")
        for name, bad in zip(names, diverged, strict=True)
    ]
    ax.set_yticks(range(len(names)), labels)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlabel("error / the best activation's, with 95 % interval (filled: a tie)")
    if np.any(comparison.by_table["ratio"] > _WIDEST_LINEAR):
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    legend_beside(ax, handles)
    return ax
