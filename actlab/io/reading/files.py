"""Open a file of any format as named columns."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from actlab.io.reading.body import cut_table
from actlab.io.reading.bulk import TextColumns, read_large
from actlab.io.reading.grid import check_size
from actlab.io.reading.options import ReadOptions
from actlab.io.reading.sheet import Sheet, name_columns, refuse_open_quotes
from actlab.io.reading.text import read_text
from actlab.io.reading.values import RawColumn
from actlab.io.reading.workbook import read_workbook
from actlab.notices import Notice

MAX_BYTES = 1_000_000_000
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x1f\x8b": "a compressed file",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 file",
    b"MATLAB 5": "a MATLAB file",
    b"MATLAB 7": "a MATLAB file",
    b"\x93NUMPY": "a NumPy file",
    b"{\\rtf": "a word processor's document",
    b"<?xml": "XML",
    b"<html": "a web page",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b'{"': "JSON",
    b"[{": "JSON",
}


def read_sheet(path: Path, options: ReadOptions, as_text: TextColumns) -> Sheet:
    """Find the table in a file, whose first bytes tell its format."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES // 10**6:,} MB. Save a part of it.")
    if options.sheet is None and (sheet := read_large(path, options, as_text)):
        return sheet
    with path.open("rb") as file:
        data = file.read(path.stat().st_size or MAX_BYTES)  # a pipe has no size
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise ValueError(f"it is {kind}. Save the table as CSV, .xlsx or Parquet.")
    notices: list[Notice] = []
    delimiter = None
    if data.startswith(b"PK\x03\x04"):
        grid = read_workbook(data, options, notices)
    elif options.sheet is not None:
        raise ValueError("only a workbook has sheets. Leave out sheet=.")
    elif data.startswith(b"PAR1") and b"\0" in data:
        return _read_parquet(data, options)
    else:
        grid, delimiter = read_text(data, options, notices)
    names, body, empty_rows = cut_table(grid, options, notices)
    columns = list(name_columns(names, body, notices).values())
    if delimiter and b'"' in data:
        refuse_open_quotes(columns, body.rows, delimiter)
    return Sheet(columns, body.rows, notices, delimiter == ";", empty_rows)


def _read_parquet(data: bytes, options: ReadOptions) -> Sheet:
    from pyarrow.parquet import ParquetFile

    if (options.header_row, options.first_row, options.last_row) != (None, None, None):
        raise ValueError("a Parquet file has no rows to skip. Leave out the options for rows.")
    try:
        file = ParquetFile(io.BytesIO(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read().to_pandas()
    except (pa.ArrowException, OSError):
        raise ValueError("the Parquet file is damaged. Save it again.") from None
    is_counter = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    table = table.reset_index(drop=is_counter or set(table.index.names) <= set(table.columns))
    if table.empty:
        raise ValueError("it has no rows. Add one row per sample.")
    columns = [RawColumn.of(str(name).strip(), column) for name, column in table.items()]
    return Sheet(columns, np.arange(1, len(table) + 1), [])
