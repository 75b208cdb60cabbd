"""Plots of an NNPLS model: the error by the number of components, and the inner relations."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from actlab.checks import whole_number
from actlab.display.style import PALETTE, axes_or_new
from actlab.evaluation.verdict import CRITERIA
from actlab.models.domain import sample_rows
from actlab.phrases import counted

if TYPE_CHECKING:
    from actlab.chemometrics.nnpls.model import NNPLSModel

_MOST_RELATIONS = 5
_MOST_POINTS = 3000


def plot_nnpls(model: "NNPLSModel", X: Any, Y: Any) -> Figure:
    """Draw the error by the number of components and the first inner relations, three abreast."""
    count = 1 + min(model.components, _MOST_RELATIONS)
    columns = 2 if count in (2, 4) else 3
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(4.2 * columns, 3.6 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
    plot_nnpls_components(model, ax=axes[0])
    for component, ax in enumerate(axes[1:], start=1):
        plot_inner_relation(model, X, Y, component, ax=ax)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def plot_nnpls_components(model: "NNPLSModel", *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated error by components, before their units were settled, and after."""
    table, ax = model.selection, axes_or_new(ax)
    error = "rmse" if "rmse" in table else "relative_rmse"
    first, chosen = table.drop_duplicates("components"), table.loc[table["chosen"]]
    ax.errorbar(
        first["components"], first[error], first[f"{error}_se"], marker="o", color=PALETTE[0]
    )
    ax.plot(
        chosen["components"],
        chosen[error],
        "*",
        color=PALETTE[1],
        markersize=14,
        zorder=3,
        label="chosen",
    )
    ax.set(xlabel="components", ylabel=f"held-out {CRITERIA[error]}")
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
    return ax


def plot_inner_relation(
    model: "NNPLSModel", X: Any, Y: Any, component: int = 1, *, ax: Axes | None = None
) -> Axes:
    """Draw a component's u against its t, with its network. Components count from 1."""
    component = whole_number(component, "component", most=model.components)
    table, ax = model.inner_relations(X, Y), axes_or_new(ax)
    points = table.loc[table["component"] == component, ["t", "u"]].to_numpy()
    t = np.linspace(points[:, 0].min(), points[:, 0].max(), 200)
    ax.plot(*sample_rows(points, _MOST_POINTS).T, "o", color=PALETTE[0], markersize=3, alpha=0.5)
    ax.plot(t, model.relate(t[:, None])[:, component - 1], color=PALETTE[1], linewidth=2)
    units = model.units[component - 1]
    title = f"component {component}: {counted(units, 'tanh unit') if units else 'linear'}"
    ax.set(xlabel="t, the score of X", ylabel="u, the score of Y", title=title)
    return ax
