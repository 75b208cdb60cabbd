"""How every command reads a table, and words what it finds for the command line."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from actlab.notices import once
from actlab.runs.options import flag_of, gathered, option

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

with_reading_options = gathered(
    "reading",
    {
        name: (Annotated[kind | None, option(metavar, text, flag_of(name))], None)
        for name, (kind, metavar, text) in _OPTIONS.items()
    },
)


def second_file(
    path: Path | None,
    reading: Reading,
    of_first_only: tuple[str, ...] = ("header_row", "first_row", "last_row"),
) -> dict[str, Any] | None:
    """Return the config's section for a file such as --test, which is read much as the first."""
    alike = {name: value for name, value in reading.items() if name not in of_first_only}
    return None if path is None else {"path": path, **alike}


def announce(path: Path, table: "pd.DataFrame") -> None:
    """Say on standard error how a table was read."""
    for notice in once(table.attrs.get("notices", ())):
        typer.echo(f"{path.name}: {notice.with_flag()}", err=True)


@contextmanager
def errors_in_flags(keywords: Iterable[str] = ()) -> Iterator[None]:
    """Turn a remedy such as `header_row=3` into `--header-row 3`, and so for other `keywords`."""

    def as_flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        if value in (None, "True"):
            return flag_of(name)
        if value == "False":
            return flag_of(f"no_{name}")
        is_word = re.fullmatch(r"['\"][\w-]+['\"]", value)  # which a shell needs no quotes for
        return f"{flag_of(name)} {value[1:-1] if is_word else value}"

    names = "|".join([*_OPTIONS, *keywords])
    # Other values, such as lists and objects, have no spelling on a command line.
    remedy = rf"""(?<= )({names})=(?:(True|False|'[^']*'|"[^"]*"|-?\d+)|(?![^\s.,)]))"""
    try:
        yield
    except ValueError as error:
        error.args = tuple(re.sub(remedy, as_flag, str(each)) for each in error.args)
        raise


def load_of_kind(path: Path, kind: str, restore: Callable[[Any], Any], otherwise: str) -> Any:
    """Open a workflow's own model. `otherwise` says what is wrong with a file of another kind."""
    from actlab.models import file

    with file.opened(path) as saved:
        if saved.kind != kind:
            raise ValueError(f"{path} holds {otherwise}")
        return restore(saved.content(None))
