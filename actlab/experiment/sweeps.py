"""A config as a call of `sweep`, and its result as files."""

import copy
import io
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from actlab.families.mlp import Multilayer
from actlab.io.writing import write_atomically
from actlab.runs.folder import Results, csv, parquet
from actlab.runs.schema import SweepGrid
from actlab.runs.sources import Config, columns_of, file_of, inputs_of
from actlab.runs.values import Custom, keywords
from actlab.sweeps.recipe import own_recipe
from actlab.sweeps.result import SweepResult
from actlab.sweeps.sweeping import sweep

FILES = (
    "model.safetensors",
    "report.html",
    "runs.parquet",
    "summary.parquet",
    "summary.csv",
    "predictions.parquet",
    "predictions.csv",
    "sweep.png",
)
_SHAPE = {
    "hidden": Multilayer().defaults(sweeping=True)["hidden"],
    "activation": ["tanh"],
    "steepness": [1.0],
}
_CHOSEN = (*_SHAPE, "preprocessing")  # by a recipe or a family, if the grid leaves them open


def settle(config: Config) -> None:
    """Write out what a grid of the user's own leaves unsaid. The default recipe's stays open."""
    grid, is_mlp = config["grid"], config["model"]["network"].lower() == "mlp"
    if grid.get("preprocessing") == ["auto"]:
        del grid["preprocessing"]
    has_shape = bool(_SHAPE.keys() & grid.keys())
    if is_mlp and not has_shape:
        return
    recipe = own_recipe([], grid["effort"])
    defaults = {"seeds": recipe.seeds, "race": recipe.race}
    if has_shape:  # a family that is left to choose may also compress spectra
        defaults["preprocessing"] = ["none"]
    fill_in(grid, (_SHAPE if is_mlp else {}) | defaults)


def fill_in(grid: dict[str, Any], defaults: Mapping[str, Any]) -> None:
    """Add the defaults that a grid lacks, keeping its keys in their usual order."""
    full = copy.deepcopy(dict(defaults)) | grid
    grid.clear()
    grid.update({key: full[key] for key in SweepGrid.model_fields if key in full})


def perform(
    config: Config,
    tables: Mapping[str, pd.DataFrame],
    custom: Custom,
    reproduce: str,
    **engine: Any,
) -> Results:
    """Run a sweep."""
    data, unseen = config["data"], tables.get("test")
    test = None if unseen is None else (unseen, columns_of(unseen, data["target"], "test"))
    result = sweep(
        inputs_of(tables["data"], data),
        columns_of(tables["data"], data["target"], "data.target"),
        groups=data.get("groups"),
        sample_weight=data.get("weights"),
        task=data.get("task"),
        keep_gross_errors=data.get("keep_gross_errors", False),
        **keywords(config, custom, "splits", "model", "grid", "training"),
        **engine,
    )
    results = results_of(result, reproduce, test)
    left_open = result.runs.filter([key for key in _CHOSEN if key not in config["grid"]])
    results.findings["tried"] = {key: each.unique().tolist() for key, each in left_open.items()}
    if test is None:
        return results
    text = result.account(test, str(file_of(config["test"])))
    return results._replace(text="\n".join([text, *test[0].attrs.get("notices", ())]))


def results_of(result: SweepResult, reproduce: str, test: Any = None) -> Results:
    """Return what a sweep leaves in its folder. This trains the final model."""
    verdict = result.verdict
    findings = {
        "criterion": verdict.criterion,
        "error": verdict.error,
        "chosen": getattr(verdict, verdict.handed_over),
        "best": dict(result.best),
        "verdict": asdict(verdict),
    }
    writers = (
        result.model.save,
        partial(result.report, test=test, reproduce=reproduce),
        parquet(result.runs),
        parquet(result.summary),
        csv(result.summary),
        parquet(result.predictions),
        csv(result.predictions.rename_axis("row").reset_index()),
        partial(_draw, result),
    )
    text = str(result)
    return Results(result, text, result.device, findings, dict(zip(FILES, writers, strict=True)))


def _draw(result: SweepResult, path: Path) -> None:
    from matplotlib import pyplot as plt

    with plt.ioff():
        figure, picture = result.plot(), io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    plt.close(figure)
    write_atomically(path, picture.getvalue())
