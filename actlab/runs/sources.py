"""The tables that a config names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from actlab.data import examples, prepare
from actlab.io.tables import read_numbered, select_columns
from actlab.phrases import listed
from actlab.runs.schema import Source

Config = dict[str, Any]
"""A checked config, as TOML would give it, with paths that start at the current folder."""

_READING = Source.model_fields.keys() - {"path", "example"}
_COLUMNS = ("target", "ignore", "groups", "weights", "inputs", "outputs", "time", "record")


def sources(config: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each section that names a file, with its key."""
    for name in ("data", "test"):
        if isinstance(section := config.get(name), list):
            yield from ((f"{name}[{at}]", each) for at, each in enumerate(section))
        elif section is not None:
            yield name, section


def file_of(source: Mapping[str, Any]) -> Path:
    """Return the file that a section names."""
    if "path" in source:
        return Path(source["path"])
    return Path(examples.__file__).with_name("examples") / f"{source['example']}.csv"


def read_source(source: Mapping[str, Any]) -> pd.DataFrame:
    """Read a section's file with its reading keywords."""
    return read_numbered(
        file_of(source), **{name: source[name] for name in _READING & source.keys()}
    )


def settle_columns(key: str, source: dict[str, Any], table: pd.DataFrame) -> list[str]:
    """Spell a section's columns as the table does, in place, and return the mistakes."""
    mistakes = []
    if "example" in source and "outputs" not in source:
        source.setdefault("target", [table.columns[-1]])
    if not {"target", "outputs"} & source.keys():
        columns = listed(list(table.columns), limit=20)
        mistakes.append(f"{key}.target: Name the column to predict. The table has {columns}.")
    for role in filter(source.__contains__, _COLUMNS):
        try:
            found = [str(name) for name in select_columns(table, source[role], f"{key}.{role}")]
            source[role] = found if isinstance(source[role], list) else found[0]
        except ValueError as error:
            mistakes.append(str(error))
    return mistakes


def check_unseen(unseen: pd.DataFrame, table: pd.DataFrame, source: Mapping[str, Any]) -> None:
    """Refuse, before any training, test rows that a model of `table` could not be judged on."""
    task, groups, weights = map(source.get, ("task", "groups", "weights"))
    y = columns_of(table, source["target"], "data.target")
    data = prepare(inputs_of(table, source), y, task=task, groups=groups, sample_weight=weights)
    data.schema.encode(unseen, role="The test file")
    data.target.encode(columns_of(unseen, source["target"], "The test file"))


def inputs_of(table: pd.DataFrame, source: Mapping[str, Any]) -> pd.DataFrame:
    """Return the table without its targets and ignored columns."""
    unused = [*source["target"], *source.get("ignore", ())]
    return table.drop(columns=select_columns(table, dict.fromkeys(unused), "data"))


def columns_of(table: pd.DataFrame, names: list[str], role: str) -> Any:
    """Return one column as a Series, or several as a table."""
    columns = select_columns(table, names, role)
    return table[columns[0]] if len(columns) == 1 else table[columns]
