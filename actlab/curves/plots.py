"""Fitted curves, their residuals, and titration curves from electrophoresis."""

from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.axes import Axes

from actlab.display.style import MARKERS, PALETTE, axes_or_new, legend_beside, literal, shortened

if TYPE_CHECKING:
    from actlab.curves import CurveFit, PkaFit

MOST_CURVES = 7


def plot_curve(fit: "CurveFit", ax: Axes | None = None) -> Axes:
    """Draw the points and the curve with its 95 % band, for the first seven curves of a batch.

    A function of several inputs is drawn as measured against fitted values.
    """
    ax, fit = axes_or_new(ax), _first_curves(fit)
    places = _places(fit, ax)
    if _has_one_input(fit):
        grid = _grid(places[fit.data.weight > 0], ax)
        _draw_curves(ax, grid, fit, grid.reshape(-1, *fit.data.x_of(0).shape[1:]))
    else:
        middle = float(np.nanmean(places))
        ax.axline((middle, middle), slope=1, color="0.6", linewidth=1)
    _draw_points(ax, fit, places, fit.data.y, fit.data.y_name)
    return ax


def plot_curve_residuals(fit: "CurveFit | PkaFit", ax: Axes | None = None) -> Axes:
    """Draw the residuals, each divided by its standard deviation."""
    is_pka = hasattr(fit, "charges")
    ax, curves = axes_or_new(ax), _first_curves(cast("CurveFit", getattr(fit, "fit", fit)))
    places = _ph_places(curves, ax) if is_pka else _places(curves, ax)
    with np.errstate(invalid="ignore", divide="ignore"):  # an exact fit
        scaled = curves.residuals * curves.data.weight / np.sqrt(curves.estimates.variance)[:, None]
    ax.axhline(0, color="0.6", linewidth=1)
    _draw_points(ax, curves, places, scaled, "residual / standard deviation")
    return ax


def plot_pka(result: "PkaFit", ax: Axes | None = None) -> Axes:
    """Draw mobility against pH with the curve's 95 % band, and mark each apparent pKa."""
    ax, fit = axes_or_new(ax), _first_curves(result.fit)
    places = _ph_places(fit, ax)
    grid = _grid(places[fit.data.weight > 0], ax)
    _draw_curves(ax, grid, fit, result.buffer.typical.conditions(grid))
    apparent = np.atleast_2d(result.apparent_pka)[:MOST_CURVES]
    for steps, color in zip(apparent, PALETTE, strict=False):
        for pka in steps[(steps >= grid[0]) & (steps <= grid[-1])]:
            ax.axvline(pka, color=color, linestyle=":", linewidth=1)
            if fit.is_one:
                ax.text(pka, 1.01, f"{pka:.2f}", ha="center", transform=ax.get_xaxis_transform())
    _draw_points(ax, fit, places, fit.data.y, fit.data.y_name)
    return ax


def _first_curves(fit: "CurveFit") -> "CurveFit":
    return fit if len(fit.data.y) <= MOST_CURVES else fit[:MOST_CURVES]


def _has_one_input(fit: "CurveFit") -> bool:
    return fit.data.x_of(0).size == fit.data.y.shape[1]


def _places(fit: "CurveFit", ax: Axes) -> np.ndarray:
    """Set up the horizontal axis, and return where each point lies along it."""
    data = fit.data
    if not _has_one_input(fit):
        ax.set_xlabel(f"fitted {literal(data.y_name)}")
        return fit.tangent()[0]
    x = np.broadcast_to(data.x.reshape(-1, data.y.shape[1]), data.y.shape)
    ax.set_xlabel(literal(data.x_name))
    if fit.curve.log_x and (x == 0).any() and (x > 0).any():  # a blank has no logarithm
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())), linscale=0.5)
    elif fit.curve.log_x and (x > 0).any():
        ax.set_xscale("log")
    return x


def _ph_places(fit: "CurveFit", ax: Axes) -> np.ndarray:
    ax.set_xlabel(literal(fit.data.x_name))
    return np.broadcast_to(fit.data.x[:, 0], fit.data.y.shape)


def _grid(x: np.ndarray, ax: Axes) -> np.ndarray:
    """Return places across x that look evenly spaced on the axis."""
    scale = ax.xaxis.get_transform()
    low, high = scale.transform(np.array([x.min(), x.max()]))
    return scale.inverted().transform(np.linspace(low, high, 400)).clip(x.min(), x.max())


def _draw_curves(ax: Axes, grid: np.ndarray, fit: "CurveFit", x: np.ndarray) -> None:
    curves = len(fit.data.y)
    lines = (each.reshape(curves, -1) for each in (fit.predict(x), *fit.band(x)))
    lines = [np.broadcast_to(each, (curves, len(grid))) for each in lines]
    for line, low, high, color in zip(*lines, PALETTE, strict=False):
        ax.plot(grid, line, color=color)
        ax.fill_between(grid, low, high, color=color, alpha=0.2, linewidth=0)


def _draw_points(ax: Axes, fit: "CurveFit", x: np.ndarray, y: np.ndarray, label: str) -> None:
    shown = np.where(fit.data.weight > 0, y, np.nan)
    size = 4 if shown.size < 300 else 1.5
    marks = [
        ax.plot(*points, marker, color=color, markersize=size, label=shortened(name))[0]
        for *points, name, marker, color in zip(
            x, shown, fit.data.labels, MARKERS, PALETTE, strict=False
        )
    ]
    ax.set_ylabel(literal(label))
    if not fit.is_one:
        legend_beside(ax, marks)
