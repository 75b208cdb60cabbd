"""The figures of merit as blocks of a page."""

import pandas as pd

from actlab.display import page
from actlab.display.page import Block, Page
from actlab.evaluation.metrics import ClassificationFigures, RegressionFigures


def figures_display(figures: RegressionFigures | ClassificationFigures) -> Page:
    """The figures of merit, and for classes the confusion matrix."""
    confusion = None
    if isinstance(figures, ClassificationFigures):
        counts = figures.confusion.iloc[:, : page.MOST_ROWS].rename_axis("measured ↓ predicted →")
        confusion = page.table(counts.rename(index=str, columns=str), index=True)
    return Page("", None, figures_table(figures, "RMSE"), confusion)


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
