"""`actlab sweep`: from a table to the best small network."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actlab.cli.runs import record
from actlab.runs import options as values
from actlab.runs.options import Cache, Force, enable_cache, option
from actlab.runs.reading import Reading, read_file, with_reading_options

if TYPE_CHECKING:
    import pandas as pd

_OF_ONE_FILE = ("sheet", "first_row", "last_row")  # the other reading options hold for --test too
_NETWORKS = 'mlp (default), rbf, rbf:ols, wavelet, nnpls, or layers such as "3-4-3-1 ttl".'


@with_reading_options
def sweep(
    data: Annotated[Path | None, typer.Argument(help="A text or Excel file.")] = None,
    example: Annotated[str | None, option("NAME", "Use concrete or tecator instead.")] = None,
    target: Annotated[str | None, option("COLUMNS", "What to predict.")] = None,
    ignore: Annotated[str | None, option("COLUMNS", "Columns that are not inputs.")] = None,
    groups: Annotated[str | None, option("COLUMN", "Keep equal values in one fold.")] = None,
    weights: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None,
    keep_gross_errors: Annotated[
        bool,
        typer.Option("--keep-gross-errors", help="Take even -999 or a far-out cell as measured."),
    ] = False,
    test: Annotated[Path | None, option("FILE", "Unseen rows to report the RMSEP on.")] = None,
    out: Annotated[Path | None, option("DIR", "Record the run here; again, it resumes.")] = None,
    force: Force = False,
    hidden: Annotated[str | None, option("SIZES", "2,4,8 or 5:25; 8x4 is two layers.")] = None,
    activation: Annotated[str | None, option("NAMES", "Such as sigmoid,tanh,sine.")] = None,
    steepness: Annotated[str | None, option("NUMBERS", "Such as 0.5,1,2.")] = None,
    weight_decay: Annotated[str, option("NUMBERS", "Penalties, or auto (default).")] = "auto",
    learning_rate: Annotated[str | None, option("NUMBERS", "For adam, sgd or backprop.")] = None,
    preprocessing: Annotated[str | None, option("STEPS", "Such as none,snv+pca:10.")] = None,
    seeds: Annotated[int | None, option("N", "Starts per configuration and fold.")] = None,
    cv: Annotated[
        str | None, option("N", "Folds, or their kind: shuffled, blocks, time:5.")
    ] = None,
    effort: Annotated[str, option("LEVEL", "quick, normal (default) or thorough.")] = "normal",
    race: Annotated[bool | None, typer.Option(help="Drop clearly beaten configurations.")] = None,
    nested: Annotated[bool, typer.Option("--nested", help="Judge by nested folds.")] = False,
    committee: Annotated[int | None, option("N", "Networks in the final model.")] = None,
    seed: Annotated[int, option("N", "Shuffles the folds and starts the seeds.")] = 0,
    task: Annotated[str | None, option("TASK", "regression or classification.")] = None,
    network: Annotated[str, option("FAMILY", _NETWORKS)] = "mlp",
    output_activation: Annotated[str, option("NAME", "The default is linear.")] = "linear",
    linear_path: Annotated[
        bool, typer.Option("--linear-path", help="Also connect inputs to outputs.")
    ] = False,
    trainer: Annotated[str, option("NAME", "auto, lm, lbfgs, adam, sgd or backprop.")] = "auto",
    max_steps: Annotated[int | None, option("N", "The limit on each fit's steps.")] = None,
    dtype: Annotated[str, option("TYPE", "float32 (default) or float64.")] = "float32",
    device: Annotated[str | None, option("NAME", "cpu or gpu. The default is JAX's.")] = None,
    cache: Cache = True,
    *,
    reading: Reading,
) -> None:
    """Rank networks and linear models on held-out rows.

    With no --hidden, --activation or --steepness, the default recipe chooses the grid.
    """
    options = {
        "hidden": values.layer_sizes(hidden),
        "activation": values.words(activation),
        "steepness": values.numbers(steepness, "--steepness"),
        "weight_decay": values.numbers(weight_decay, "--weight-decay"),
        "learning_rate": values.numbers(learning_rate, "--learning-rate"),
        "preprocessing": "auto" if preprocessing in (None, "auto") else values.words(preprocessing),
        "seeds": seeds,
        "cv": int(cv) if cv and cv.strip().isdecimal() else cv,
        "groups": groups,
        "race": race,
        "effort": effort.lower(),
        "nested": nested,
        "committee": committee,
        "seed": seed,
        "task": task,
        "network": network,
        "output_activation": output_activation,
        "linear_path": linear_path,
        "trainer": trainer,
        "max_steps": max_steps,
        "dtype": dtype,
        "device": device,
    }
    if (data is None) == (example is None):
        raise ValueError("Name either a file, with --target, or an --example such as concrete.")

    import actlab

    table, target = _source(data, example, target, reading)
    targets, ignored = _columns(table, target, "--target"), _columns(table, ignore, "--ignore")
    tables = {"data": table}
    alike = {name: value for name, value in reading.items() if name not in _OF_ONE_FILE}
    if test is not None:
        tables["test"] = read_file(test, alike)
    y = {key: _targets(each, target, f"--test {test}") for key, each in tables.items()}
    roles = {"target": targets, "weights": weights} | ({"ignore": ignored} if ignored else {})
    screening = {"keep_gross_errors": True} if keep_gross_errors else {}
    if cache:
        enable_cache()

    if out is not None:
        from actlab.experiment.checking import check

        source = {"example": example} if data is None else {"path": data, **reading}
        config = {"data": source | roles | screening, "test": test and {"path": test, **alike}}
        record(check(config, options, {}, tables), out, force)
        return

    if test is not None:
        from actlab.runs.sources import check_unseen

        check_unseen(tables["test"], table, roles | {"groups": groups, "task": task})
    X = table.drop(columns=[*targets, *ignored])
    result = actlab.sweep(X, y["data"], sample_weight=weights, **screening, **options)
    typer.echo(result.account(test and (tables["test"], y["test"]), str(test)))
    typer.echo("\nAdd --out DIR to save the model, the tables and the report.")


def _source(
    data: Path | None, example: str | None, target: str | None, reading: Reading
) -> "tuple[pd.DataFrame, str]":
    from actlab.data import load_example
    from actlab.phrases import listed

    if data is None:
        X, y = load_example(str(example).lower())
        return X.join(y), target or str(y.name)
    table = read_file(data, reading)
    if not target:
        columns = listed(list(table.columns), limit=20)
        raise ValueError(f"Name the column to predict with --target. {data} has {columns}.")
    return table, target


def _columns(table: "pd.DataFrame", text: str | None, flag: str) -> list[Any]:
    """Find the columns in "a,b", unless that is itself a column's name, as "mass, g" may be."""
    from actlab.io.columns import column_names, find_columns
    from actlab.io.tables import select_columns

    is_one_name = text is not None and find_columns(column_names(table), [text]) != [None]
    return select_columns(table, str(text) if is_one_name else values.words(text) or [], flag)


def _targets(table: "pd.DataFrame", text: str, flag: str) -> Any:
    columns = _columns(table, text, flag)
    return table[columns[0]] if len(columns) == 1 else table[columns]
