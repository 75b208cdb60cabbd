"""Find the columns that are no part of a spectrum by their values, where names do not tell."""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from actlab.data.scaling import reciprocal
from actlab.data.schema import Schema
from actlab.data.spectra import find_spectrum, some_spectra, wavelengths

_FEWEST_COLUMNS = 16
_FIRST_WAVELENGTH = 10  # names that start below this only count columns, as "V1" does
_JUMP = 5  # times the steps beside it
_BESIDE = 3  # how many steps on either side a step is compared with
_ALIKE = 0.9  # neighbours with a rank correlation above this are on one flank, however steep
_SMOOTH = 0.6  # the least typical rank correlation between neighbouring channels
_LONG = 8  # so many smooth columns in a row are not a few related sensors


def find_strays(x: np.ndarray, schema: Schema) -> tuple[str, ...]:
    """The names of the columns that jumps in the rows' values cut off from the spectrum.

    Call it once for all rows, so that every fold has the same spectrum.
    """
    names, places, _ = find_spectrum(schema)
    if len(names) < _FEWEST_COLUMNS or min(wavelengths(names) or [0]) >= _FIRST_WAVELENGTH:
        return ()
    sample = pd.DataFrame(some_spectra(x, schema))
    # Ranks and a quantile, so that a few wild cells or gaps do not cut a spectrum.
    ranks = (sample.rank(pct=True) - 0.5).fillna(0).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    ranks *= reciprocal(np.linalg.norm(ranks, axis=0))
    correlations = (ranks[:, 1:] * ranks[:, :-1]).sum(axis=0)
    steps = sample.diff(axis=1).iloc[:, 1:].abs().quantile(0.9).fillna(0).to_numpy()
    steps = steps / np.diff(places)  # a step over dead channels is several steps
    steepest_flank = np.max(steps[correlations > _ALIKE], initial=0.0)
    cuts = np.flatnonzero(_are_jumps(steps) & (steps > steepest_flank)) + 1

    smooth = [
        range(start, end)
        for start, end in pairwise([0, *cuts.tolist(), len(names)])
        if end - start > 1 and np.median(correlations[start : end - 1]) > _SMOOTH
    ]
    long = [piece for piece in smooth if len(piece) >= _LONG]
    if sum(map(len, long)) <= len(names) / 2:
        return ()
    # A short, smooth piece between long ones is a narrow peak.
    channels = {at for piece in smooth for at in piece if long[0].start <= at < long[-1].stop}
    return tuple(name for at, name in enumerate(names) if at not in channels)


def _are_jumps(steps: np.ndarray) -> np.ndarray:
    """Which steps dwarf all of the few before them, or all of the few after."""
    padded = np.pad(steps, _BESIDE, constant_values=np.inf)
    largest = sliding_window_view(padded, _BESIDE).max(axis=1)
    return steps > _JUMP * np.fmin(largest[: len(steps)], largest[_BESIDE + 1 :])
