"""A config as a call of `compare_activations`, and its result as files."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from actlab.engine import describe_devices, find_devices
from actlab.experiment.sweeps import fill_in
from actlab.runs.folder import Results, csv, parquet
from actlab.runs.sources import Config, columns_of, file_of, inputs_of, sources
from actlab.runs.values import Custom, keywords
from actlab.sweeps.comparison import comparing as comparison
from actlab.sweeps.comparison.comparing import compare_activations

FILES = (
    "report.html",
    "runs.parquet",
    "summary.parquet",
    "summary.csv",
    "by_table.parquet",
    "pairs.parquet",
)


def settle(config: Config) -> None:
    """Name each table, and write out the grid."""
    names = [each.setdefault("name", file_of(each).stem) for each in config["data"]]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"data.name: Two tables are called {repeated[0]!r}. Give each a name.")
    defaults = {
        "hidden": comparison.HIDDEN,
        "steepness": comparison.STEEPNESS,
        "preprocessing": ["none"],
        "seeds": comparison.SEEDS,
    }
    fill_in(config["grid"], defaults)


def perform(
    config: Config,
    tables: Mapping[str, pd.DataFrame],
    custom: Custom,
    reproduce: str,
    **engine: Any,
) -> Results:
    """Run a comparison."""
    named = {
        data["name"]: (
            inputs_of(tables[key], data),
            columns_of(tables[key], data["target"], f"{key}.target"),
            data.get("groups"),
        )
        for key, data in sources(config)
    }
    options = keywords(config, custom, "splits", "grid", "training")
    functions = options.pop("activation")
    options |= {key: config[key] for key in ("task", "keep_gross_errors") if key in config}
    found = compare_activations(named, functions, **options, **engine)
    writers = (
        partial(found.report, reproduce=reproduce),
        parquet(found.runs),
        parquet(found.overall),
        csv(found.overall),
        parquet(found.by_table),
        parquet(found.pairs),
    )
    findings = {"chosen": ", ".join(found.winners)}
    device = describe_devices(find_devices(options.get("device")))
    return Results(found, str(found), device, findings, dict(zip(FILES, writers, strict=True)))
