"""`actlab nlpca`: fit a nonlinear PCA, or apply a saved one to new rows."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actlab.runs import options as values
from actlab.runs.options import Cache, enable_cache, option
from actlab.runs.output import as_csv, check_destinations, labelled, write_csv
from actlab.runs.reading import Reading, announce, errors_in_flags, read_file, with_reading_options

if TYPE_CHECKING:
    import pandas as pd

    from actlab.chemometrics.nlpca.model import NLPCA

_OF_ROWS = ("scores.csv", "contributions.csv", "filled.csv", "report.html")
_OF_MODEL = ("model.safetensors", "sizes.csv")


@with_reading_options
def nlpca(
    data: Annotated[Path, typer.Argument(help="A table of measurements. It may have gaps.")],
    model: Annotated[Path | None, option("FILE", "Apply this model instead of fitting.")] = None,
    out: Annotated[Path | None, option("DIR", "Save the model, tables and report here.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the results in DIR.")] = False,
    level: Annotated[float, option("SHARE", "Of normal rows within the limit (0.99).")] = 0.99,
    normal: Annotated[Path | None, option("FILE", "Other normal rows, to set the limit.")] = None,
    factors: Annotated[str | None, option("N", "1 (default), or 1:4 to choose from.")] = None,
    hidden: Annotated[str | None, option("SIZES", "Such as 4,8,16; 0 is linear PCA.")] = None,
    sequential: Annotated[bool | None, typer.Option(help="One factor at a time.")] = None,
    activation: Annotated[str | None, option("NAME", "The default is tanh.")] = None,
    bottleneck: Annotated[str | None, option("NAME", "linear (default) or tanh.")] = None,
    weight_decay: Annotated[str | None, option("NUMBERS", "Penalties to choose from.")] = None,
    scale: Annotated[bool | None, typer.Option(help="Autoscale; --no-scale for spectra.")] = None,
    ignore: Annotated[str | None, option("COLUMNS", "Columns to leave out.")] = None,
    groups: Annotated[str | None, option("COLUMN", "Keep equal values in one fold.")] = None,
    keep_gross_errors: Annotated[
        bool | None, typer.Option("--keep-gross-errors", help="Take even -999 as measured.")
    ] = None,
    cv: Annotated[
        str | None, option("N", "Folds, or their kind: shuffled, blocks, time:5.")
    ] = None,
    starts: Annotated[int | None, option("N", "Starts per size and fold (3).")] = None,
    seed: Annotated[int | None, option("N", "Shuffles the folds and the starts.")] = None,
    cache: Cache = True,
    *,
    reading: Reading,
) -> None:
    """Nonlinear PCA: scores, filled gaps, and alarms for rows that break the usual pattern.

    Fit it to normal rows, then watch new ones with --model DIR/model.safetensors.
    """
    given = {
        "factors": _counts(factors, "--factors"),
        "hidden": None if hidden == "auto" else _counts(hidden, "--hidden"),
        "sequential": sequential,
        "activation": activation,
        "bottleneck": bottleneck,
        "weight_decay": values.numbers(
            None if weight_decay == "auto" else weight_decay, "--weight-decay"
        ),
        "scale": scale,
        "ignore": ignore,
        "groups": groups,
        "keep_gross_errors": keep_gross_errors,
        "cv": int(cv) if cv and cv.strip().isdecimal() else cv,
        "starts": starts,
        "seed": seed,
    }
    options = {name: value for name, value in given.items() if value is not None}
    if model and options:
        flag = next(iter(options)).replace("_", "-")
        raise ValueError(f"--{flag} is for fitting, but --model is fitted already. Leave one out.")
    if not 0 < level < 1:
        raise ValueError(f"--level must lie between 0 and 1, such as 0.99, not {level}.")
    files = _OF_ROWS if model else _OF_MODEL + _OF_ROWS
    if out is not None:
        sources = [path for path in (data, model, normal) if path]
        check_destinations((out / name for name in files), sources, force)
    if cache:
        enable_cache()

    from actlab.io.tables import read_with_text

    alike = {name: value for name, value in reading.items() if not name.endswith("_row")}
    normal_rows = None if normal is None else read_file(normal, alike)
    fitted = _load(model) if model else _fit(read_file(data, reading), **options)
    if normal_rows is not None:
        fitted = fitted.calibrated(normal_rows)
    with errors_in_flags():
        table, labels = read_with_text(data, fitted.schema.names, **reading)
    if model:
        announce(data, table)
    else:
        sizes = fitted.selection.to_string(index=False, float_format="{:.4g}".format)
        typer.echo(f"{sizes}\n\n{fitted}\n")

    from actlab.chemometrics.nlpca.monitoring import describe_alarms

    watched = fitted.monitor(table, level)
    typer.echo(describe_alarms(watched, level), err=bool(model))
    if out is not None:
        _write(fitted, table, labels, watched, out, with_model=not model)
        command = shlex.join(["actlab", *sys.argv[1:]])
        fitted.report(out / "report.html", table, level=level, reproduce=command)
        typer.echo(f"Wrote {', '.join(files)} in {out}.", err=bool(model))
    elif model:
        sys.stdout.write(as_csv(labelled(labels, watched)))
    else:
        typer.echo("Add --out DIR to save the model, the tables and the report.")


def _fit(table: "pd.DataFrame", ignore: str | None = None, **options: Any) -> "NLPCA":
    from actlab.chemometrics import fit_nlpca
    from actlab.io.tables import select_columns

    names = [str(ignore)] if ignore in table.columns else values.words(ignore) or []
    return fit_nlpca(table.drop(columns=select_columns(table, names, "--ignore")), **options)


def _load(path: Path) -> "NLPCA":
    from actlab.chemometrics.nlpca.model import NLPCA
    from actlab.loading import load

    if not isinstance(loaded := load(path), NLPCA):
        raise ValueError(f"{path} holds no nonlinear PCA. Name a model from `actlab nlpca`.")
    return loaded


def _write(
    model: "NLPCA",
    table: "pd.DataFrame",
    labels: "pd.DataFrame",
    watched: "pd.DataFrame",
    out: Path,
    with_model: bool,
) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"--out {out}: {error.strerror}. Choose another folder.") from None
    if with_model:
        model.save(out / "model.safetensors")
        write_csv(out / "sizes.csv", model.selection)
    write_csv(out / "scores.csv", labelled(labels, watched))
    write_csv(out / "contributions.csv", labelled(labels, model.contributions(table)))
    filled = model.impute(table)
    filled[labels.columns] = labels  # as typed, so that sample 007 does not become 7
    write_csv(out / "filled.csv", filled)


def _counts(text: str | None, flag: str) -> list[Any] | None:
    try:
        sizes = values.layer_sizes(text)
    except ValueError:
        raise ValueError(f"{flag}: cannot read {text!r}. Write 2,4,8 or a range as 1:4.") from None
    return sizes and [
        each[0] if isinstance(each, tuple) and not each[1:] else each for each in sizes
    ]
