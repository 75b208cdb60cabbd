"""`actlab sweep`: from a table to the best small network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from actlab.families.options import AXES, Method, Option, SearchOptions, declared
from actlab.runs.commands import run_command, use_cache
from actlab.runs.options import (
    Cache,
    Force,
    Groups,
    Ignore,
    KeepGrossErrors,
    Out,
    flag_of,
    gathered,
    option,
    typed_value,
    typed_values,
)
from actlab.runs.reading import Reading, second_file, with_reading_options

_OF_ONE_FILE = ("sheet", "first_row", "last_row")  # the other reading options hold for --test too
_METAVARS = {str: "NAME", int: "N", float: "NUMBER", bool: None}


def _declaration(own: Option) -> tuple[Any, Any]:
    text = own.help
    if own.choices:
        choices = (f"{c} (default)" if c == own.default else c for c in own.choices)
        text += f" One of: {', '.join(choices)}."
    # A switch that is off by default needs no --no-switch.
    flags = [flag_of(own.name)] if own.default is False else []
    kind = Annotated[own.kind | None, option(_METAVARS[own.kind], text, *flags)]
    return kind, own.default


_AXES = {axis.name: (Annotated[str | None, option("LIST", axis.help)], None) for axis in AXES}
_OPTIONS = {each.name: _declaration(each) for each in (*declared(SearchOptions), *declared(Method))}


@with_reading_options
@gathered("options", _OPTIONS)
@gathered("axes", _AXES)
def sweep(
    data: Annotated[Path | None, typer.Argument(help="A text or Excel file.")] = None,
    example: Annotated[str | None, option("NAME", "Use concrete or tecator instead.")] = None,
    target: Annotated[str | None, option("COLUMNS", "What to predict.")] = None,
    ignore: Ignore = None,
    groups: Groups = None,
    weights: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None,
    keep_gross_errors: KeepGrossErrors = None,
    task: Annotated[str | None, option("TASK", "regression or classification.")] = None,
    test: Annotated[Path | None, option("FILE", "Unseen rows to report the RMSEP on.")] = None,
    out: Out = None,
    force: Force = False,
    seed: Annotated[int, option("N", "Shuffles the folds and starts the seeds.")] = 0,
    cache: Cache = True,
    *,
    axes: Mapping[str, str],
    options: Mapping[str, Any],
    reading: Reading,
) -> None:
    """Rank networks and linear models on held-out rows.

    With no --hidden, --activation or --steepness, the default recipe chooses the grid.
    """
    if (data is None) == (example is None):
        raise ValueError("Name either a file, with --target, or an --example such as concrete.")

    from actlab.experiment.sweeps import SWEEP

    files = {
        "data": {"example": str(example).lower()} if data is None else {"path": data, **reading},
        "test": second_file(test, reading, _OF_ONE_FILE),
    }
    keys = {
        "target": target,
        "ignore": ignore,
        "groups": groups,
        "weights": weights,
        "keep_gross_errors": keep_gross_errors,
        "task": task,
        "seed": seed,
        **{name: typed_values(axes.get(name)) for name in _AXES},
        **{name: options.get(name) for name in _OPTIONS},
        "cv": typed_value(options.get("cv")),
    }
    use_cache(cache)
    run_command(SWEEP, files, keys, out, force)
