"""The bundled data sets. Their credits and terms are in examples/CREDITS.md."""

from pathlib import Path

import pandas as pd

from actlab.io.tables import read_table
from actlab.phrases import listed

EXAMPLES = ("concrete", "tecator")


def load_example(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The inputs and the target of a bundled data set.

    "concrete" has the compressive strength of 1,030 specimens with their mix and age (I-C. Yeh).
    "tecator" has the fat content of 215 meat samples with 100 near-infrared absorbances from a
    Tecator Infratec Food and Feed Analyzer; a publication must name the instrument and company.
    """
    if name not in EXAMPLES:
        raise ValueError(f"There is no example {name!r}. Choose from {listed(EXAMPLES)}.")
    table = read_table(Path(__file__).with_name("examples") / f"{name}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]
