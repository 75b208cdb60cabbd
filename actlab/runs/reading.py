"""The options with which every command reads a table."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import pandas as pd

Reading = Mapping[str, Any]
"""Keywords of `read_table`: only those that the user gave."""

_OPTIONS = {
    "sheet": (str, "NAME", "The worksheet's name, or its position from 1."),
    "encoding": (str, "NAME", "Such as utf-8, cp1250 or shift-jis."),
    "delimiter": (str, "MARK", "What separates the cells, such as ; or tab or space."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "thousands": (str, "MARK", "The mark between groups of three digits."),
    "header_row": (int, "N", "The row with the column names; 0 if there is none."),
    "first_row": (int, "N", "The row of the first sample."),
    "last_row": (int, "N", "The row of the last sample."),
    "missing": (list[str], "VALUE", "A code for missing, such as -200. May be repeated."),
    "text_columns": (list[str], "COLUMNS", "Columns of labels, to be kept as typed."),
    "keep_totals": (bool, None, "Keep rows that look like totals or means."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword-only `reading` parameter by the options that fill it."""

    @functools.wraps(command)
    def run(*arguments: Any, **given: Any) -> None:
        options = {name: given.pop(name, None) for name in _OPTIONS}
        reading = {name: value for name, value in options.items() if value not in (None, [])}
        command(*arguments, **{"reading": reading} | given)

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]
    added = [_parameter(name, *option) for name, option in _OPTIONS.items()]
    run.__signature__ = inspect.Signature(own + added)  # pyright: ignore[reportAttributeAccessIssue]
    return run


def _parameter(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option(_flag(name), metavar=metavar, help=text, show_default=False)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind | None, option])


def read_file(path: Path, reading: Reading) -> "pd.DataFrame":
    """Read a table with its rows numbered as in the file, and say on standard error how."""
    from actlab.io.tables import read_numbered

    with errors_in_flags():
        table = read_numbered(path, **reading)
    announce(path, table)
    return table


def announce(path: Path, table: "pd.DataFrame") -> None:
    """Print a table's notices on standard error, and reword them for later ones to quote."""
    table.attrs["notices"] = tuple(map(_in_flags, table.attrs["notices"]))
    for notice in table.attrs["notices"]:
        typer.echo(f"{path.name}: {notice}", err=True)


@contextmanager
def errors_in_flags() -> Iterator[None]:
    """Reword the remedies that `read_table` offers for the command line."""
    try:
        yield
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from None


def _in_flags(message: str) -> str:
    """Turn `header_row=3` into `--header-row 3`."""

    def flag(keyword: re.Match[str]) -> str:
        return _flag(keyword[1]) + (" " if keyword[3] else "")

    return re.sub(rf"(?<= )({'|'.join(_OPTIONS)})=(True)?(?=([-\d'\"])?)", flag, message)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
