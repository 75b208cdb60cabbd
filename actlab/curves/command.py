"""`actlab curve` and `actlab pka`: fit a curve to the columns of a table."""

import re
import shlex
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actlab.runs import options as values
from actlab.runs.options import option
from actlab.runs.output import check_destinations, write_csv
from actlab.runs.reading import Reading, read_file, with_reading_options

if TYPE_CHECKING:
    import pandas as pd

    from actlab.curves import CurveFit, PkaFit

_FILES = ("parameters.csv", "report.html")
_MOST_RUN_DATES = 3  # so few dates say when the curves were measured, and are no x
_KEYWORDS = {
    "ionic_strength": "--ionic-strength",
    "absolute_sigma": "--absolute-sigma",
    "max_steps": "--max-steps",
    "p0 or fixed": "--start or --fix",
    "unit=": "--unit ",
}

Data = Annotated[Path, typer.Argument(help="A table with a row for each point.")]
Out = Annotated[Path | None, option("DIR", "Save parameters.csv and report.html here.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the results in DIR.")]
Sigma = Annotated[str | None, option("COLUMN", "The points' standard deviations.")]


@with_reading_options
def curve(
    data: Data,
    function: Annotated[
        str,
        typer.Option(
            "--curve",
            metavar="NAME|FORMULA",
            help='logistic4, logistic5, an activation such as tanh, or "a * exp(-k * x)".',
        ),
    ] = "logistic4",
    x: Annotated[
        str | None, option("COLUMN", "The default is the first of numbers or times.")
    ] = None,
    y: Annotated[str | None, option("COLUMNS", "One for each curve (all the others).")] = None,
    by: Annotated[str | None, option("COLUMN", "Fit a curve for each of its values.")] = None,
    start: Annotated[str | None, option("VALUES", "For a formula, such as a=1,k=0.1.")] = None,
    fix: Annotated[str | None, option("VALUES", "Parameters to hold, such as bottom=0.")] = None,
    positive: Annotated[str | None, option("NAMES", "Parameters to keep above 0.")] = None,
    sigma: Sigma = None,
    absolute_sigma: Annotated[
        bool, typer.Option("--absolute-sigma", help="Do not scale sigma to the residuals.")
    ] = False,
    max_steps: Annotated[int, option("N", "The solver's limit (2000).")] = 2000,
    out: Out = None,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Fit a dose-response curve, a sigmoid or your own formula, with errors and limits."""
    p0, fixed = _assignments(start, "--start"), _assignments(fix, "--fix")
    table = _begin(data, reading, out, force)

    from actlab.curves import fit_curve

    groups, spread = _column(table, by, "--by"), _column(table, sigma, "--sigma")
    inputs, outputs = _points(table, {"--x": x, "--y": y}, [groups, spread])
    typer.echo(f"x is the column {str(inputs.name)!r}{_reading_of(inputs)}.")
    if groups is not None:
        if outputs.ndim > 1:
            raise ValueError("--by takes one column of measurements. Name it with --y.")
        inputs, outputs, spread = (_spread_out(each, groups) for each in (inputs, outputs, spread))
    options = {"sigma": spread, "absolute_sigma": absolute_sigma, "max_steps": max_steps}
    options |= {"fixed": fixed, "positive": values.words(positive) or ()}
    _finish(lambda: fit_curve(function, inputs, outputs, p0, **options), out)


@with_reading_options
def pka(
    data: Data,
    ph: Annotated[str | None, option("COLUMN", "The default is the one called pH.")] = "pH",
    mobility: Annotated[str | None, option("COLUMNS", "Signed; one for each compound.")] = None,
    charges: Annotated[
        str, option("LIST", "From low to high pH: 0,-1 (default, an acid), 1,0 or 1,0,-1.")
    ] = "0,-1",
    ionic_strength: Annotated[
        str | None, option("MOL/L|COLUMN", "Correct to the thermodynamic pKa.")
    ] = None,
    unit: Annotated[
        float | None, option("NUMBER", "Of mobility in m²/(V·s), such as 1e-9, to correct it too.")
    ] = None,
    temperature: Annotated[float, option("CELSIUS", "For the corrections (25).")] = 25.0,
    sigma: Sigma = None,
    noise: Annotated[str, option("KIND", "auto (default), constant or proportional.")] = "auto",
    out: Out = None,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Find pKa values and ionic mobilities from electrophoresis at several pH values."""
    try:
        species = [int(word) for word in values.words(charges) or ()]
    except ValueError:
        raise ValueError(f"--charges: cannot read {charges!r}. Write 0,-1 or 1,0,-1.") from None
    table = _begin(data, reading, out, force)

    from actlab.curves import fit_pka

    try:
        strength = None if ionic_strength is None else float(ionic_strength)
    except ValueError:
        strength = _column(table, ionic_strength, "--ionic-strength")
    spread = _column(table, sigma, "--sigma")
    inputs, outputs = _points(table, {"--ph": ph, "--mobility": mobility}, [strength, spread])
    options = {"ionic_strength": strength, "unit": unit, "temperature": temperature}
    _finish(lambda: fit_pka(inputs, outputs, species, sigma=spread, noise=noise, **options), out)


def _begin(data: Path, reading: Reading, out: Path | None, force: bool) -> "pd.DataFrame":
    if out is not None:
        check_destinations((out / name for name in _FILES), [data], force)
    return read_file(data, reading).dropna(how="all")


def _finish(fit: "Callable[[], CurveFit | PkaFit]", out: Path | None) -> None:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # printed below
            result = fit()
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from None
    typer.echo(_in_flags(str(result)))
    if out is None:
        typer.echo("Add --out DIR to save the parameters and a report.")
        return
    out.mkdir(parents=True, exist_ok=True)
    write_csv(out / _FILES[0], result.table().reset_index())
    result.report(out / _FILES[1], shlex.join(["actlab", *sys.argv[1:]]))
    typer.echo(f"Wrote {' and '.join(_FILES)} in {out}.")


def _in_flags(message: str) -> str:
    message = message.replace("Give a starting value", "With --start, give a value")
    return re.sub("|".join(_KEYWORDS), lambda found: _KEYWORDS[found[0]], message)


def _assignments(text: str | None, flag: str) -> dict[str, float]:
    try:
        pairs = (word.split("=") for word in values.words(text) or ())
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise ValueError(f"{flag}: cannot read {text!r}. Write a=1,k=0.1.") from None


def _column(table: "pd.DataFrame", name: str | None, flag: str) -> Any:
    from actlab.io.tables import select_columns

    return None if name is None else table[select_columns(table, name, flag)[0]]


def _points(table: "pd.DataFrame", names: dict[str, str | None], others: list) -> tuple[Any, Any]:
    """Return the inputs and one or more columns of measurements, by default the unused numbers."""
    from actlab.io.tables import select_columns
    from actlab.phrases import listed

    (x_flag, x), (y_flag, y) = names.items()
    taken = [getattr(column, "name", None) for column in others]
    typed = [] if y is None else [y] if y in table.columns else values.words(y) or []
    measured = select_columns(table, typed, y_flag)
    spare = table.drop(columns=[name for name in table if name in taken + measured])
    inputs = _first_inputs(spare, x_flag) if x is None else _column(table, x, x_flag)
    spare = spare.drop(columns=[] if inputs is None else inputs.name, errors="ignore")
    if not measured:
        measured = list(spare.select_dtypes("number"))
        if unused := [name for name in spare if name not in measured]:
            typer.echo(f"Left out as not numbers: {listed(unused)}.")
    if inputs is None or not measured:
        raise ValueError(f"The table needs two columns of numbers, for {x_flag} and {y_flag}.")
    return inputs, table[measured] if len(measured) > 1 else table[measured[0]]


def _first_inputs(table: "pd.DataFrame", flag: str) -> Any:
    """Return the first column of numbers or times. Pass over labels, but not unreadable values."""
    from actlab.io import cells
    from actlab.io.columns import is_identifier_name
    from actlab.io.times import is_timed, read_times

    for name, column in table.items():
        if column.dtype.kind in "iuf":
            return column
        if is_timed(column):
            times = read_times(column, "The table")
            if times.dtype.kind == "m" or times.nunique() > _MOST_RUN_DATES:
                return column
        elif column.dtype != "category":  # as declared with --text-columns
            has_digits = column.dropna().astype(str).str.match(r"[-+.]?\d")
            if has_digits.mean() > 0.5 and not is_identifier_name(str(name)):
                raise ValueError(
                    f"{cells.describe_cell(column, cells.parse_numbers(column)[1], 'The table')} "
                    "which is neither a number, an elapsed time such as 0:14:10, nor a date such "
                    f"as 2025-03-01 14:00. Correct it, or name another column with {flag}."
                )
    return None


def _reading_of(column: "pd.Series") -> str:
    """Say how a column of times becomes numbers."""
    from actlab.io.times import is_timed

    if not is_timed(column):
        return ""
    first = str(column.dropna().iloc[0])
    is_short = re.fullmatch(r"\d+:[^:]+", first)
    return ", in seconds" + (f", reading {first} as minutes and seconds" if is_short else "")


def _spread_out(column: "pd.Series | None", groups: "pd.Series") -> "pd.DataFrame | None":
    """Give each group's values a column of their own, filled out with NaN."""
    import pandas as pd

    if column is None:
        return None
    parts = column.groupby(groups.fillna("(missing)").astype(str), sort=False)
    wide = pd.DataFrame({name: part.reset_index(drop=True) for name, part in parts})
    return wide.rename_axis(columns=column.name)
