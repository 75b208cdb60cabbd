"""`actlab compress`: store spectra as a few wavelets each."""

from pathlib import Path
from typing import Annotated

import typer

from actlab.runs.commands import run_command, use_cache
from actlab.runs.options import Cache, Force, Ignore, Out, option
from actlab.runs.reading import Reading, with_reading_options


@with_reading_options
def compress(
    data: Annotated[Path, typer.Argument(help="A table with a spectrum in each row.")],
    units: Annotated[int | None, option("N", "Wavelets each; by default a ratio of 10.")] = None,
    wavelet: Annotated[str, option("NAME", "mexican_hat (default), morlet.")] = "mexican_hat",
    ignore: Ignore = None,
    out: Out = None,
    force: Force = False,
    cache: Cache = True,
    *,
    reading: Reading,
) -> None:
    """Compress each spectrum into a few triples of weight, shift and scale."""
    from actlab.chemometrics.compression.config import COMPRESSION

    use_cache(cache)
    options = {"units": units, "wavelet": wavelet, "ignore": ignore}
    run_command(COMPRESSION, {"data": {"path": data, **reading}}, options, out, force)
