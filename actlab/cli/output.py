"""Write results without losing anything that was there."""

from pathlib import Path
from typing import TYPE_CHECKING

from actlab.io.writing import as_csv, csv_bytes

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["as_csv", "labelled", "write_csv"]


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table whole or not at all."""
    from actlab.io.writing import write_atomically

    write_atomically(path, csv_bytes(table))


def labelled(labels: "pd.DataFrame", results: "pd.DataFrame") -> "pd.DataFrame":
    """Sample names and times tell the reader which row is which."""
    renamed = {name: f"{name}_given" for name in labels.columns if name in results.columns}
    return labels.rename(columns=renamed).join(results)
