"""How the hidden units add up to a fitted curve."""

from itertools import cycle

from matplotlib.axes import Axes

from actlab.display.style import LINE_STYLES, PALETTE, axes_or_new, legend_beside, shortened
from actlab.models import Model

MOST_NAMED = 6  # the units with the largest effects; any others are grey
_COLOURS = PALETTE[:MOST_NAMED]


def plot_contributions(
    model: Model,
    along: str | None = None,
    *,
    member: int = 0,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `model.contributions`, with every term moved to the curve's mean level.

    The terms' departures from that level add up to the curve's.
    """
    table = model.contributions(along, member=member, target=target)
    curve = table.pop("prediction")
    terms = table - table.mean() + curve.mean()
    effects = terms.std().sort_values(ascending=False)
    if effects["rest"] < 1e-4 * effects.max():  # only a bias, since there is no linear path
        effects = effects.drop("rest")
    names = effects.index.tolist()

    ax = axes_or_new(ax)
    ax.axhline(curve.mean(), color="0.85", linewidth=0.8)
    handles = ax.plot(curve, color="black", linewidth=2.6, label="their sum", zorder=3)
    for name, colour, style in zip(names, _COLOURS, cycle(LINE_STYLES)):
        label = "linear path" if name == "rest" else name
        handles += ax.plot(terms[name], color=colour, linestyle=style, label=label)
    if others := names[MOST_NAMED:]:
        lines = ax.plot(terms[others], color="0.7", linewidth=0.8, zorder=1)
        lines[0].set_label(f"{len(others)} more")
        handles.append(lines[0])
    ax.set(xlabel=shortened(table.index.name), ylabel=shortened(target or model.target.names[0]))
    legend_beside(ax, handles)
    return ax
