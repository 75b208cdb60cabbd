"""Record a sweep that was started from Python, with the data and the config that repeat it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from actlab import activations
from actlab.checks import as_list, is_grid
from actlab.data import Fold, Target
from actlab.data.encoding import index_columns
from actlab.experiment import sweeps
from actlab.experiment.checking import check
from actlab.io.columns import as_table
from actlab.io.writing import write_atomically
from actlab.runs.folder import claim, parquet_bytes, reproduction
from actlab.runs.probes import probes
from actlab.runs.schema import SweepGrid, SweepModel, SweepTraining
from actlab.runs.sources import Config
from actlab.runs.values import CUSTOM
from actlab.snapshots import name_of
from actlab.sweeps.final_models import Call
from actlab.sweeps.result import SweepResult

DATA = "data.parquet"


def save_sweep(result: SweepResult, out: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a sweep's run folder, with a copy of the table that it was given.

    `actlab run` repeats the sweep from the folder's experiment.toml.
    """
    final_models, folder = result._final_models, Path(out).expanduser()
    if final_models.call is None:
        raise ValueError("A result that has been pickled no longer holds its data. Save it first.")
    table, roles = _table_of(final_models.call, final_models.study.data.target)
    custom: dict[str, Any] = {}
    raw = {"data": {"path": os.path.relpath(folder / DATA), **roles}}
    config = check(
        raw | _sections(final_models.call, result.folds, custom), None, custom, {"data": table}
    ).config

    content = parquet_bytes(table)
    results = sweeps.results_of(result, reproduction(config, folder))
    results.files[DATA] = lambda path: write_atomically(path, content)
    with claim(folder, config, probes(config, custom), sweeps.FILES, force, data=content) as held:
        held.finish(results)


def _table_of(call: Call, target: Target) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Put a call's tables side by side, with the keys that say what the columns are for."""
    inputs, _ = as_table(call.tables["X"], "X")
    columns = {str(name): column.array for name, column in inputs.items()}

    def add(name: str, values: Any) -> str:
        while name in columns and not pd.Series(values).equals(pd.Series(columns[name])):
            name += "_"
        columns[name] = values
        return name

    for name, labels in index_columns(inputs.index).items():
        add(f"{name} id", labels.array)  # so that it is no input
    outputs = [column.array for _, column in as_table(call.tables["y"], "y")[0].items()]
    roles = {"target": list(map(add, target.names, outputs)), "task": target.task}
    for role, key in {"groups": "groups", "sample_weight": "weights"}.items():
        if isinstance(given := call.tables[role], str):
            roles[key] = given
        elif given is not None:
            roles[key] = add(key, as_table(given, role)[0].iloc[:, 0].array)
    options = {
        "keep_totals": True,
        "keep_gross_errors": call.arguments["keep_gross_errors"] or None,
    }
    missing = list(inputs.attrs.get("missing", ())) or None
    return pd.DataFrame(columns), roles | options | {"missing": missing}


def _sections(call: Call, folds: list[Fold], custom: dict[str, Any]) -> Config:
    """Write a sweep's keywords as a config does, moving any code into `custom`."""

    def own(name: str, code: Any) -> str:
        while custom.setdefault(name, code) != code:
            name += "_"
        return CUSTOM + name

    def activation(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(activation, value))
        found = activations.get(value)
        is_built_in = all(activations.CATALOGUE.get(each.name) == each for each in found.parts)
        return found.name if is_built_in else own(found.name, found)

    given = {key: value for key, value in call.arguments.items() if value is not None}
    for key in given.keys() & {"hidden", "activation", "steepness", "weight_decay"}:
        given[key] = as_list(given[key], key)
    for key in given.keys() & {"learning_rate", "preprocessing"}:
        given[key] = ["none" if each is None else each for each in as_list(given[key], key)]
    unset = "none" if given["network"] == "mlp" else "auto"  # as `sweep` reads None
    given["preprocessing"] = list(map(str, given.get("preprocessing", [unset])))
    if "activation" in given:
        given["activation"] = list(map(activation, given["activation"]))
    if is_grid(given.get("seeds")):
        given["seeds"] = as_list(given["seeds"], "seeds")
    for key in ("network", "trainer"):
        if not isinstance(code := given[key], str):
            given[key] = own(name_of(code), code)
    given["output_activation"] = activation(given["output_activation"])
    given["dtype"] = np.dtype(given["dtype"]).name
    if not isinstance(given.get("device"), str):
        given.pop("device", None)

    sections = {"model": SweepModel, "grid": SweepGrid, "training": SweepTraining}
    return {
        "seed": given["seed"],
        "splits": {"cv": _cv(call, folds), "nested": given["nested"]},
        **{name: {key: given.get(key) for key in s.model_fields} for name, s in sections.items()},
    }


def _cv(call: Call, folds: list[Fold]) -> Any:
    """Write a splitter's folds out, as positions among the table's rows."""
    cv = call.arguments["cv"]
    if cv is None or isinstance(cv, int | np.integer | str):
        return cv
    if call.arguments["nested"] and hasattr(cv, "split"):
        raise ValueError(
            "A config cannot hold a splitter, which nested=True uses again inside each fold. "
            'Sweep with a number of folds, "time", or a list of (train, test) pairs.'
        )
    return folds
