"""Recognise spectra, tell them from the inputs beside them, and fit the steps that correct them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import polynomial

from actlab.data.scaling import autoscale, column_means
from actlab.data.schema import Schema
from actlab.stages import Impute

# A name such as "nm_900" or "4000 cm-1": what comes before its number, the number, and the rest.
NUMBERED = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?)(\D*|\s*\(?\s*cm\^?-1\)?)")
_ALL_BUT_LETTERS = re.compile(r"\d[eE][-+.]?\d+|[\W\d_]")

_MIN_CHANNELS = 30
_MIN_NAMED_ALIKE = 5  # fewer, such as T1, T2 and T3, are more likely sensors than a spectrum
_MIN_NEIGHBOUR_CORRELATION = 0.95
_SAMPLE_ROWS = 500


class Spectrum(NamedTuple):
    """Which inputs are the channels of a spectrum.

    Attributes:
        channels: Their names, in order.
        places: Where each lies on an evenly spaced axis, which has gaps for any dead channels.
        others: The names of the other numeric inputs.
    """

    channels: tuple[str, ...]
    places: tuple[int, ...]
    others: tuple[str, ...]

    @classmethod
    def whole(cls, schema: Schema) -> Self:
        """Every numeric input, with no gaps."""
        names = tuple(np.array(schema.names, object)[schema.numeric])
        return cls(names, tuple(range(len(names))), ())


@lru_cache(maxsize=16)  # each fold and each configuration asks
def find_spectrum(schema: Schema) -> Spectrum:
    """The numeric inputs that are named alike around a number or, if none are, all of them.

    Those that the schema lists as strays are left out. Every fold gets the same answer.
    """
    whole = Spectrum.whole(schema)
    counts = Counter(filter(None, map(_form, whole.channels)))
    majority = max(_MIN_NAMED_ALIKE, len(whole.channels) // 2 + 1)
    forms = {form for form, count in counts.items() if count >= min(majority, _MIN_CHANNELS)}
    alike = [name for name in whole.channels if not forms or _form(name) in forms]
    channels = dict.fromkeys(name for name in alike if name not in schema.strays)
    others = tuple(name for name in whole.channels if name not in channels)
    # A constant or empty channel is no input, but keeps its place.
    given = schema.given or schema.names
    dead = {name for name in set(given) - set(schema.names) if _form(name) in forms}
    axis = [name for name in given if name in channels or name in dead]
    places = tuple(at for at, name in enumerate(axis) if name in channels)
    return Spectrum(tuple(channels), places, others)


def _form(name: str) -> str | None:
    """What "X900" and "X900.5" have in common, or None if the name has no number."""
    return _ALL_BUT_LETTERS.sub("", name) + "#" if re.search(r"\d", name) else None


def wavelengths(names: Sequence[str]) -> list[float] | None:
    """The numbers in the names, if the names differ by nothing else and the numbers are sorted."""
    found = [match for name in names if (match := NUMBERED.fullmatch(name))]
    if len(found) < len(names) or len({match.group(1, 3) for match in found}) != 1:
        return None
    numbers = [float(match[2].replace(",", ".")) for match in found]
    steps = np.diff(numbers)
    return numbers if (steps > 0).all() or (steps < 0).all() else None


def looks_like_spectra(x: np.ndarray, schema: Schema) -> bool:
    """Whether there are many channels, and most nearly repeat their neighbour."""
    if len(find_spectrum(schema).channels) < _MIN_CHANNELS:
        return False
    sample = some_spectra(x, schema)
    sample = Impute(column_means(sample))(sample)
    z = autoscale(sample)(sample)
    correlations = (z[:, 1:] * z[:, :-1]).mean(axis=0)
    return bool(np.median(correlations) > _MIN_NEIGHBOUR_CORRELATION)


def some_spectra(x: np.ndarray, schema: Schema) -> np.ndarray:
    """The channels of a few hundred of the rows."""
    channels = set(find_spectrum(schema).channels)
    return x[:: max(1, len(x) // _SAMPLE_ROWS), [name in channels for name in schema.names]]


def savitzky_golay_coefficients(window: int, order: int, derivative: int) -> np.ndarray:
    """The matrix from a window's values to their least-squares polynomial's derivative there."""
    # Positions from −1 to 1 keep the powers well conditioned; `scl` returns to units of channels.
    positions = np.linspace(-1, 1, window)
    polynomials = np.linalg.pinv(polynomial.polyvander(positions, order))
    derivatives = polynomial.polyder(polynomials, derivative, scl=2 / (window - 1))
    return polynomial.polyvander(positions, order - derivative) @ derivatives
