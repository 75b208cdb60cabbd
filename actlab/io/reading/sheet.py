"""The named columns of a table, between finding it and interpreting its cells."""

from dataclasses import dataclass, field

import numpy as np

from actlab.io.reading import notation
from actlab.io.reading.grid import CellGrid, compute, is_blank, mask
from actlab.io.reading.values import RawColumn
from actlab.notices import Notice
from actlab.phrases import listed


@dataclass(frozen=True)
class Sheet:
    """A table whose cells have not been interpreted yet."""

    columns: list[RawColumn]
    rows: np.ndarray  # their numbers in the file
    notices: list[Notice]
    semicolons: bool = False
    empty_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # not among `rows`


def name_columns(
    names: list[str] | None, body: CellGrid, notices: list[Notice]
) -> dict[int, RawColumn]:
    """The columns that have a name or a value, by their position in the grid."""
    columns: dict[int, RawColumn] = {}
    unnamed = []
    for at in range(body.width):
        name, cells = names[at] if names and at < len(names) else "", body.column(at)
        if not name and is_blank(cells).all():
            continue
        if names is None:
            name = f"column_{len(columns) + 1}"
        elif not name:
            unnamed.append(name := f"Unnamed: {len(columns)}")  # as pandas calls it
        columns[at] = RawColumn(name, cells)
    if unnamed:
        sentence = f"Columns without a name in the header are called {listed(unnamed, 4)}."
        notices.append(Notice("unnamed_columns", sentence, columns=unnamed))
    return columns


def refuse_open_quotes(columns: list[RawColumn], rows: np.ndarray, delimiter: str) -> None:
    """A quotation mark left open swallows the rows below it into one cell."""
    separators = max(len(columns) - 1, 1)
    row = rf"[\r\n](?:[^\r\n]*?\x{ord(delimiter):02x}){{{min(separators, 50)}}}[^\r\n]*"
    for column in columns:
        if column.stored is None and notation.contains(column.typed, "\r\n"):
            swallowed = mask(compute.match_substring_regex(column.typed, row))
            swallowed &= mask(compute.match_substring_regex(column.typed, r"[\r\n].*\d"))
            if swallowed.any():
                raise ValueError(
                    f"row {rows[swallowed.argmax()]}, column {column.name!r} opens a quotation "
                    "mark that takes in the rows below. Remove or close it."
                )
