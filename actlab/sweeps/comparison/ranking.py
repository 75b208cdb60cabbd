"""Ranks, paired intervals and ties from the held-out losses of several activations.

Two activations are compared by the logarithm of the ratio of their errors. It has no unit, so it
can be averaged over tables, and resampling the paired rows gives its interval.
The luck of the starting weights is added, since the rows cannot show it: a poor local minimum is
consistently poor on all of them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.evaluation.scoring import HeldOut
from actlab.evaluation.verdict import CRITERIA
from actlab.families.grid import Configuration
from actlab.io.writing import PathLike
from actlab.phrases import wrapped, written

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A gap under 1 % is what the stopping rules leave open, however consistent it is across rows.
NEGLIGIBLE = 0.01


class Entry(NamedTuple):
    """One activation on one table.

    Attributes:
        cell: Its best configuration, or None if each of them diverged.
        losses: Each held-out row's loss, corrected for that choice.
        luck: Half the width of the 95 % interval of log(error) over other starting weights.
    """

    activation: str
    held_out: HeldOut
    cell: Configuration | None
    losses: np.ndarray
    failures: int
    luck: float = 0.0

    @property
    def error(self) -> float:
        return float(self.held_out.error(self.losses.mean()))


class Gap(NamedTuple):
    """log(one error / another), and how far its 95 % interval reaches below and above that."""

    size: float
    below: float
    above: float

    @property
    def is_loss(self) -> bool:
        """Whether the first error is clearly the higher."""
        return self.size > max(self.below, np.log1p(NEGLIGIBLE))

    def as_columns(self) -> dict[str, float]:
        ratio, low, high = np.exp([self.size, self.size - self.below, self.size + self.above])
        return {"ratio": ratio, "low": low, "high": high}


Gaps = Mapping[tuple[str, str], Gap]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_activations` found. Printing it gives the whole account.

    `ratio` is an activation's error over the best one's, and `low` to `high` is its paired 95 %
    interval. `rank` is one more than the number of activations that clearly beat it, so ties
    share a rank, but it is never better than that of one with a lower error.
    An activation that always diverged comes last, with no figures.

    Attributes:
        by_table: One row per table and activation, with its error and best configuration.
        overall: One row per activation. The ratio is the geometric mean over the tables.
        pairs: The ratio of every activation to every other, per table and "overall".
        runs: One row per fit, as in a sweep, with a column for the table.
        arguments: Those that `compare_activations` was given, each as Python code.
        notices: For each table, what was done to it and which folds were chosen.
    """

    by_table: pd.DataFrame
    overall: pd.DataFrame
    pairs: pd.DataFrame
    runs: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    arguments: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    notices: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)

    @property
    def winners(self) -> list[str]:
        """The activations that none beats overall, the lowest error first."""
        return self.overall.loc[self.overall["rank"] == 1, "activation"].tolist()

    @property
    def conclusion(self) -> str:
        """The winners, in a sentence."""
        match self.winners:
            case [winner]:
                return f"{winner} ranks first."
            case [*others, last]:
                return f"{', '.join(others)} and {last} tie for first."
        return "Every activation diverged on some table."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each activation's ratio to the best, per table and overall."""
        from actlab.sweeps.comparison.plots import plot_comparison

        return plot_comparison(self, ax=ax)

    def report(self, path: PathLike, *, reproduce: str | None = None) -> None:
        """Write the whole account as one self-contained HTML file.

        Args:
            reproduce: The command to show in place of Python code that repeats the comparison.
        """
        from actlab.sweeps.comparison.report import comparison_report

        comparison_report(self, reproduce).save(path)

    def __repr__(self) -> str:
        parts = []
        for name, rows in self.by_table.groupby("table", sort=False):
            criterion = CRITERIA[rows["criterion"].iloc[0]]
            shown = rows.loc[:, ["rank", "activation", "error", "hidden", "steepness"]]
            title = "\n".join([str(name), *map(wrapped, self.notices.get(str(name), ()))])
            parts.append(_section(title, shown.rename(columns={"error": criterion}), rows))
        if len(parts) > 1:
            shown = self.overall[["rank", "activation", "mean_rank"]]
            parts.append(_section("overall", shown, self.overall))
        return "\n\n".join([*parts, self.conclusion])

    def _repr_html_(self) -> str:
        from actlab.sweeps.comparison.report import comparison_display

        return comparison_display(self).fragment()


def rank_entries(tables: Mapping[str, Sequence[Entry]]) -> Comparison:
    """Compare the activations, which every table lists in the same order."""
    gaps = {
        name: {(a.activation, b.activation): _gap(a, b) for a in entries for b in entries}
        for name, entries in tables.items()
    }
    every_pair = next(iter(gaps.values()))
    pooled = {pair: _pool([each[pair] for each in gaps.values()]) for pair in every_pair}

    rows = []
    for name, entries in tables.items():
        by_activation = {entry.activation: entry for entry in entries}
        for place in _ranked(gaps[name]):
            rows.append({"table": name, **place, **_facts(by_activation[place["activation"]])})
    by_table = pd.DataFrame(rows)
    overall = pd.DataFrame(_ranked(pooled))
    overall = overall.join(
        by_table.groupby("activation").agg(mean_rank=("rank", "mean")), "activation"
    )
    pairs = pd.DataFrame(
        {"table": name, "activation": a, "against": b, **each[a, b].as_columns()}
        | {"outcome": _outcome(each, a, b)}
        for name, each in [*gaps.items(), ("overall", pooled)]
        for a, b in permutations(overall["activation"], 2)
    )
    return Comparison(by_table, overall, pairs)


def _gap(one: Entry, other: Entry) -> Gap:
    size, low, high = one.held_out.paired.log_ratio(one.losses, other.losses)
    luck = 0.0 if one is other else math.hypot(one.luck, other.luck)
    return Gap(size, math.hypot(size - low, luck), math.hypot(high - size, luck))


def _pool(gaps: Sequence[Gap]) -> Gap:
    """Average the gaps of independent tables."""
    sizes, *margins = np.transpose(gaps)
    return Gap(float(sizes.mean()), *(np.linalg.norm(margins, axis=1) / len(gaps)).tolist())


def _ranked(gaps: Gaps) -> list[dict[str, Any]]:
    """Return a row for each activation, the lowest error first."""
    names = list(dict.fromkeys(name for name, _ in gaps))
    sound = [name for name in names if not np.isnan(gaps[name, name].size)]
    order = sorted(sound, key=lambda name: gaps[name, sound[0]].size)
    order += [name for name in names if name not in sound]
    rows, rank = [], 1
    for name in order:
        # An erratic activation is too uncertain for any to beat, which earns it no better rank.
        rank = max(rank, 1 + sum(gaps[name, other].is_loss for other in sound))
        rows.append(
            {"activation": name, "rank": rank if name in sound else len(names)}
            | gaps[name, order[0]].as_columns()
            | {"ties_with_best": name in sound and rank == 1}
        )
    return rows


def _outcome(gaps: Gaps, one: str, other: str) -> str:
    if np.isnan(gaps[one, other].size):
        return "diverged"
    return "loses" if gaps[one, other].is_loss else "wins" if gaps[other, one].is_loss else "tie"


def _facts(entry: Entry) -> dict[str, Any]:
    cells = {"hidden": None, "steepness": None} if entry.cell is None else entry.cell.as_cells()
    facts = {"criterion": entry.held_out.criterion, "error": entry.error}
    return facts | cells | {"diverged": entry.failures}


def _section(title: str, shown: Any, rows: pd.DataFrame) -> str:
    """Return some columns as text, followed by the ratio and its interval in words."""
    notes = [
        f"×{ratio:.2f} ({low:.2f} to {high:.2f}){', tie' if tie else ''}"
        for ratio, low, high, tie in rows[["ratio", "low", "high", "ties_with_best"]].to_numpy()
    ]
    notes = np.where(rows["ratio"].isna(), "diverged", ["best", *notes[1:]])
    table = shown.assign(**{"against the best (95 %)": notes})
    return f"{title}\n{table.to_string(index=False, na_rep='', float_format=written)}"
