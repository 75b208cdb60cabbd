"""`actlab compress`: store spectra as a few wavelets each."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from actlab.runs import options as values
from actlab.runs.options import Cache, enable_cache, option
from actlab.runs.output import check_destinations, labelled, write_csv
from actlab.runs.reading import Reading, read_file, with_reading_options

_FILES = ("compressed.safetensors", "triples.csv", "reconstructed.csv", "errors.csv", "report.html")


@with_reading_options
def compress(
    data: Annotated[Path, typer.Argument(help="A table with a spectrum in each row.")],
    units: Annotated[int | None, option("N", "Wavelets each; by default a ratio of 10.")] = None,
    wavelet: Annotated[str, option("NAME", "mexican_hat (default), morlet.")] = "mexican_hat",
    ignore: Annotated[str | None, option("COLUMNS", "Columns to leave out.")] = None,
    out: Annotated[Path | None, option("DIR", "Save the triples and a report here.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the results in DIR.")] = False,
    cache: Cache = True,
    *,
    reading: Reading,
) -> None:
    """Compress each spectrum into a few triples of weight, shift and scale."""
    if out is not None:
        check_destinations((out / name for name in _FILES), [data], force)
    if cache:
        enable_cache()

    import pandas as pd

    from actlab.chemometrics.compression.model import compress_spectra
    from actlab.io.tables import read_with_text, select_columns
    from actlab.phrases import written

    table = read_file(data, reading).dropna(how="all")
    names = [str(ignore)] if ignore in table.columns else values.words(ignore) or []
    table = table.drop(columns=select_columns(table, names, "--ignore"))
    result = compress_spectra(table, units, wavelet=wavelet)
    curve = result.curve.to_string(index=False, float_format=written)
    typer.echo(f"{curve}\n\n{result}")
    if out is None:
        typer.echo("Add --out DIR to save the triples and the report.")
        return

    labels = read_with_text(data, result.names, **reading)[1].loc[table.index]
    labels = labels.reset_index(drop=True)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"--out {out}: {error.strerror}. Choose another folder.") from None
    saved, triples, reconstructed, errors, report = (out / name for name in _FILES)
    result.save(saved)
    write_csv(triples, result.triples)
    spectra = pd.DataFrame(result.reconstruct(), columns=pd.Index(result.names))
    write_csv(reconstructed, pd.concat([labels, spectra], axis=1))
    by_spectrum = pd.DataFrame({"spectrum": spectra.index, "relative_error": result.errors})
    write_csv(errors, labelled(labels, by_spectrum))
    result.report(report, table, reproduce=shlex.join(["actlab", *sys.argv[1:]]))
    typer.echo(f"Wrote {', '.join(_FILES)} in {out}.")
