"""Write results without losing anything that was there."""

import os
from collections.abc import Iterable, Sequence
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


def check_csv_destination(out: Path, sources: list[Path], force: bool) -> None:
    if out.is_dir():
        raise ValueError(f"--out {out} is a folder. Name a file, such as {out / 'predicted.csv'}.")
    if out.exists():
        if any(source.exists() and out.samefile(source) for source in sources):
            raise ValueError(f"--out {out} would overwrite an input. Choose another name.")
        if not out.is_file():
            raise ValueError(f"--out {out} is not a file. Leave --out off for standard output.")
        if not force:
            raise ValueError(f"{out} exists. Choose another name, or add --force to replace it.")
    if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".safetensors"):
        raise ValueError(f"Predictions are written as CSV. Use --out {out.with_suffix('.csv')}.")


def check_destinations(paths: Iterable[Path], sources: Sequence[Path], force: bool) -> None:
    """Check the files that --out will hold. Their folders need not exist yet."""
    for path in paths:
        folder = next(each for each in path.absolute().parents if each.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"--out: {folder} is not a folder that you can write to.")
        if not path.exists():
            continue
        if not path.is_file() or any(each.exists() and path.samefile(each) for each in sources):
            raise ValueError(f"--out would overwrite {path}. Choose another name.")
        if not force:
            raise ValueError(f"{path} exists. Choose another name, or add --force to replace it.")
