"""`actlab identify` and `actlab simulate`: dynamic models from a file."""

import shlex
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actlab.runs import options as values
from actlab.runs.options import Cache, enable_cache, option
from actlab.runs.output import as_csv, check_csv_destination, write_csv
from actlab.runs.reading import Reading, announce, errors_in_flags, read_file, with_reading_options

if TYPE_CHECKING:
    import pandas as pd

Time = Annotated[str | None, option("COLUMN", "Times or dates, if not found unaided; or none.")]
Record = Annotated[str | None, option("COLUMN", "Tells separate recordings apart.")]

_FILES = ("model.safetensors", "report.html", "summary.csv", "runs.parquet")
_KINDS = "narx (default), hammerstein, wiener, hammerstein-wiener or arx."


@with_reading_options
def identify(
    data: Annotated[Path, typer.Argument(help="A table with a row for each sampling instant.")],
    inputs: Annotated[str | None, option("COLUMNS", "Leave out for a time series.")] = None,
    outputs: Annotated[str | None, option("COLUMNS", "What to simulate.")] = None,
    kind: Annotated[str, option("NAME", _KINDS)] = "narx",
    time: Time = None,
    record: Record = None,
    gaps: Annotated[str, option("WORD", "refuse (default), or split the record there.")] = "refuse",
    test: Annotated[Path | None, option("FILE", "An unseen record to report errors on.")] = None,
    out: Annotated[Path | None, option("DIR", "Save the model, tables and report here.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the results in DIR.")] = False,
    lags: Annotated[str | None, option("COUNTS", "Past outputs, such as 2,4 or 1:4.")] = None,
    input_lags: Annotated[str | None, option("COUNTS", "Past inputs, if not as many.")] = None,
    delay: Annotated[str | None, option("COUNTS", "Dead times; 1x3 is one per input.")] = None,
    hidden: Annotated[str | None, option("SIZES", "Such as 4,8.")] = None,
    activation: Annotated[str | None, option("NAMES", "Such as sigmoid,tanh.")] = None,
    network: Annotated[str, option("FAMILY", "mlp (default), rbf or wavelet.")] = "mlp",
    shrinkage: Annotated[str | None, option("NUMBERS", "Larger stays nearer to ARX.")] = None,
    seeds: Annotated[int | None, option("N", "Starts per configuration.")] = None,
    seed: Annotated[int, option("N", "The first seed.")] = 0,
    committee: Annotated[int | None, option("N", "The most members of the model.")] = None,
    horizon: Annotated[int | None, option("N", "The length of free runs in training.")] = None,
    saturation: Annotated[bool, typer.Option(help="Keep the limits that outputs show.")] = True,
    cache: Cache = True,
    *,
    reading: Reading,
) -> None:
    """Identify a dynamic model from recorded inputs and outputs, and compare it with ARX."""
    grid = {
        "lags": _counts(lags, "--lags"),
        "input_lags": _counts(input_lags, "--input-lags"),
        "delay": _counts(delay, "--delay"),
        "hidden": values.layer_sizes(hidden),
        "activation": values.words(activation),
        "shrinkage": values.numbers(shrinkage, "--shrinkage"),
    }
    if out is not None:
        _check_folder(out, [path for path in (data, test) if path], force)

    from actlab import dynamics
    from actlab.dynamics.scoring import describe_test, unbroken
    from actlab.phrases import listed

    table = read_file(data, reading)
    if not outputs:
        columns = listed(list(table.columns), limit=20)
        raise ValueError(f"Name the columns with --inputs and --outputs. {data} has {columns}.")

    def records_in(table: "pd.DataFrame") -> tuple[Any, Any]:
        names = _names(inputs, table), _names(outputs, table) or []
        return dynamics.from_table(table, *names, time=time, record=record)

    u, y = records_in(table)
    alike = {name: value for name, value in reading.items() if not name.endswith("_row")}
    unseen = None if test is None else records_in(read_file(test, alike))
    if cache:
        enable_cache()
    options = {"seeds": seeds, "seed": seed, "committee": committee, "horizon": horizon}
    options |= {"network": network, "saturation": saturation, "gaps": gaps}
    try:
        model = dynamics.identify(u, y, kind, **grid, **options)
    except ValueError as error:
        raise ValueError(str(error).replace('gaps="split"', "--gaps split")) from None
    typer.echo(model)
    if time is None and (clock := model.signals.clock) and clock.name:
        typer.echo(f"\nThe times are from the column {clock.name!r}, with a step of {clock}.")
    if out is not None:
        _write(model, out)
    if unseen is not None:
        unseen = unbroken(model, *unseen) if gaps == "split" else unseen
        typer.echo(f"\nOn {test}:\n{describe_test(model, *unseen)}")
    if out is None:
        typer.echo("\nAdd --out DIR to save the model, the tables and the report.")
        return
    model.report(out / "report.html", test=unseen, reproduce=shlex.join(["actlab", *sys.argv[1:]]))
    typer.echo(f"\nWrote {', '.join(_FILES)} in {out}.")


@with_reading_options
def simulate(
    model: Annotated[Path, typer.Argument(help="A model file from `actlab identify`.")],
    data: Annotated[Path, typer.Argument(help="A table with the inputs, and any outputs.")],
    out: Annotated[Path | None, option("FILE.csv", "The default is standard output.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing FILE.csv.")] = False,
    inputs: Annotated[str | None, option("COLUMNS", "If not named as in the model.")] = None,
    outputs: Annotated[str | None, option("COLUMNS", "If not named as in the model.")] = None,
    time: Time = None,
    record: Record = None,
    start: Annotated[int | None, option("N", "Measured samples that set the state (50).")] = None,
    ahead: Annotated[int | None, option("K", "Predict K steps ahead instead.")] = None,
    extend: Annotated[int | None, option("N", "Continue a time series by N samples.")] = None,
    *,
    reading: Reading,
) -> None:
    """Run a dynamic model free over a table's inputs, and compare it with any measured outputs."""
    from actlab.dynamics import DynamicModel
    from actlab.dynamics.sheets import SimulationRequest, simulate_table
    from actlab.io.tables import read_with_text
    from actlab.loading import load

    if out is not None:
        check_csv_destination(out, [model, data], force)
    fitted = load(model)
    if not isinstance(fitted, DynamicModel):
        raise ValueError(f"{model} holds no dynamic model. Use `actlab predict`.")
    with errors_in_flags():
        table, as_typed = read_with_text(data, [], **reading)
    announce(data, table)
    names = _names(inputs, table), _names(outputs, table)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        added, notes = simulate_table(
            fitted, table, SimulationRequest(*names, time, record, start, ahead, extend)
        )
    while any(name in as_typed for name in added):  # as when the table is an earlier result
        added = added.add_suffix("_new")
    written = as_typed.reset_index(drop=True).join(added, how="right")
    if out is None:
        sys.stdout.write(as_csv(written))
    else:
        write_csv(out, written)
        notes.append(f"Wrote {out}.")
    for note in (*(str(each.message) for each in caught), *notes):
        typer.echo(note, err=True)


def _names(text: str | None, table: "pd.DataFrame") -> list[str] | None:
    """Read "a,b", unless that is itself a column's name, as "flow, l/s" may be."""
    return [text] if text is not None and text in table.columns else values.words(text)


def _counts(text: str | None, flag: str) -> list[Any] | None:
    try:
        sizes = values.layer_sizes(text)
    except ValueError:
        raise ValueError(f"{flag}: cannot read {text!r}. Write 2,4,8 or a range as 1:4.") from None
    return sizes and [
        each[0] if isinstance(each, tuple) and not each[1:] else each for each in sizes
    ]


def _check_folder(out: Path, sources: list[Path], force: bool) -> None:
    """Refuse, before any work, a folder where the results could not or should not go."""
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--out {out}: {nearest} is not a folder.")
    for path in filter(Path.exists, (out / name for name in _FILES)):
        if path.is_dir() or any(each.exists() and path.samefile(each) for each in sources):
            raise ValueError(f"--out {out} would overwrite {path}. Choose another folder.")
        if not force:
            raise ValueError(f"{path} exists. Choose another folder, or add --force to replace it.")


def _write(model: Any, out: Path) -> None:
    from actlab.io.writing import write_atomically

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"--out {out}: {error.strerror}. Choose another folder.") from None
    model.save(out / "model.safetensors")
    write_csv(out / "summary.csv", model.summary)
    write_atomically(out / "runs.parquet", model.runs.to_parquet())
