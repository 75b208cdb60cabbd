"""What results and models look like in a notebook. Nothing here trains or draws."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from actlab.data.phrases import counted
from actlab.models import ClassificationFigures, Model, RegressionFigures
from actlab.reports import page
from actlab.reports.page import Block, Page
from actlab.studies.account import Figures, alerts, differences
from actlab.studies.verdict import CRITERIA, Verdict

if TYPE_CHECKING:
    from actlab.studies import Comparison, SweepResult

_MOST_NAMES = 12
_MOST_CLASSES = 15


def sweep_display(result: "SweepResult") -> Page:
    """The verdict, the ranking and the out-of-fold figures."""
    return Page(
        "",
        *lead(result),
        ranking_table(result),
        page.note(f"{result.extent}. {result.splits}"),
        handed_over(result.verdict),
        figures_table(result.figures, "RMSECV"),
        page.note(differences(result)),
        page.details("What was done to the data", page.bullets(result.notices)),
    )


def lead(result: "SweepResult", tested: Figures | None = None) -> tuple[str, Block]:
    """The first line of a page and what follows it: any alerts, and then the verdict."""
    first, verdict = " ".join(alerts(result, tested)), str(result.verdict)
    return (first, verdict) if first else (verdict, None)


def verdict_display(verdict: Verdict) -> Page:
    """The sentence, and the two models that it compares."""
    sides = {"network": verdict.network, "linear model": verdict.linear}
    rest = {"handed over": verdict.handed_over, "corrected for selection by": verdict.correction}
    return Page("", str(verdict), page.facts(sides | rest))


def model_display(model: Model) -> Page:
    """What the model predicts, from what, and how it was fitted."""
    notices = page.bullets(model.info.get("notices", ()))
    title = f"Model of {named(model.target.names)}"
    return Page(title, None, model_facts(model), page.details("What was done to the data", notices))


def figures_display(figures: RegressionFigures | ClassificationFigures) -> Page:
    """The figures of merit, and for classes the confusion matrix."""
    confusion = None
    if isinstance(figures, ClassificationFigures):
        counts = figures.confusion.iloc[:, : page.MOST_ROWS].rename_axis("measured ↓ predicted →")
        confusion = page.table(counts.rename(index=str, columns=str), index=True)
    return Page("", None, figures_table(figures, "RMSE"), confusion)


def comparison_display(comparison: "Comparison") -> Page:
    """The winners and the standings."""
    return Page("", comparison.conclusion, *standings_tables(comparison))


def ranking_table(result: "SweepResult", networks: int = 10) -> Block:
    """The best networks and the baselines, with the best network highlighted."""
    top, criterion = result.leaders(networks), result.verdict.criterion
    is_network = top["model"] == "network"
    is_best = is_network & (is_network.cumsum() == 1)
    top["note"] = top["note"].mask(is_best & top["ties_with_best"], "best network")
    top[f"{criterion}_se"] = top[f"{criterion}_se"].round(_decimals(min(top[criterion].dropna())))
    figures = {criterion: CRITERIA[criterion], f"{criterion}_se": "± SE", "accuracy": "accuracy"}
    # The error comes before the settings, so that a phone shows it without scrolling.
    columns = ["model", *figures, *result.varied, "weights", "note"]
    shown = top.filter(columns).rename_axis("rank")
    shown = shown.rename(columns=lambda name: figures.get(name, name.replace("_", " ")))
    return page.table(shown, index=True, strong=is_best)


def handed_over(verdict: Verdict) -> str:
    """Say which model the sweep gives, and why if the verdict alone does not."""
    text = f"The model to use is {getattr(verdict, verdict.handed_over)}."
    match verdict.winner, verdict.handed_over:
        case "tie", "linear":
            return f"{text} It is the simpler one, and the network has no convincing lead."
        case "linear", "network":
            return f"The model handed over is {verdict.network}, but {verdict.linear} does better."
    return text


def figures_table(figures: RegressionFigures | ClassificationFigures, error: str) -> Block:
    """The figures of merit, with the RMSE under the name `error`."""
    if isinstance(figures, ClassificationFigures):
        names = ("accuracy", "balanced_accuracy", "log_loss", "rows")
        return page.tiles({name.replace("_", " "): getattr(figures, name) for name in names})
    return merits_table(merits(figures, error))


def merits_table(table: pd.DataFrame) -> Block:
    """A row per target, or for a single target tiles, which a narrow screen can wrap."""
    if len(table) > 1:
        return page.table(table, index=True)
    return page.tiles({str(name): column.iloc[0] for name, column in table.items()})


def merits(figures: RegressionFigures, error: str) -> pd.DataFrame:
    """The figures of each target under their printed names."""
    return (
        figures.to_frame().set_axis([error, "bias", "R²", "RPD"], axis=1).assign(rows=figures.rows)
    )


def model_facts(model: Model) -> Block:
    """The model's columns and its `info`."""
    values: dict[str, Any] = {counted(len(model.schema.names), "input"): named(model.schema.names)}
    if model.classes is not None:
        values[f"{len(model.classes):,} classes"] = named(model.classes, _MOST_CLASSES)
    values |= {key.replace("_", " "): each for key, each in model.info.items() if key != "notices"}
    if model.residuals is not None and len(model.residuals):
        values["held-out RMSE"] = np.sqrt(np.mean(model.residuals**2, axis=0))
    return page.facts(values)


def standings_tables(comparison: "Comparison") -> list[Block]:
    """A table for each data set, after one for them all if there are several."""
    tables = []
    for name, rows in comparison.by_table.groupby("table", sort=False):
        facts = rows.filter(["error", "hidden", "steepness"])
        facts = facts.rename(columns={"error": CRITERIA[rows["criterion"].iloc[0]]})
        if any(rows["diverged"]):
            facts = facts.assign(**{"diverged fits": rows["diverged"]})
        tables.append(_standings(str(name), rows, facts))
    if len(tables) > 1:
        ranks = comparison.overall.filter(["mean_rank"]).rename(columns={"mean_rank": "mean rank"})
        tables.insert(0, _standings("Overall", comparison.overall, ranks))
    return tables


def named(names: Any, most: int = _MOST_NAMES) -> str:
    """The names in a line, with the middle of a long list left out."""
    words = [str(name) for name in names]
    return ", ".join(words if len(words) <= most else [*words[: most // 2], "…", words[-1]])


def _decimals(value: float) -> int:
    """How many decimals four significant digits take."""
    return 3 - int(np.floor(np.log10(value))) if 0 < value < np.inf else 4


def _standings(caption: str, rows: pd.DataFrame, facts: pd.DataFrame) -> Block:
    intervals = [
        "diverged" if np.isnan(low) else f"{low:.2f} to {high:.2f}" if at else "best"
        for at, (low, high) in enumerate(zip(rows["low"], rows["high"], strict=True))
    ]
    shown = rows[["rank", "activation"]].assign(
        **{"error / best": rows["ratio"], "95 % interval": intervals}
    )
    return page.table(shown.join(facts), caption, strong=rows["rank"] == 1)
