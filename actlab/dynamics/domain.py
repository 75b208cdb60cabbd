"""Tell which samples of a record lie outside what a model was identified from."""

import warnings

import numpy as np

from actlab.dynamics.signals import Channels
from actlab.phrases import counted, written

_MARGIN = 0.1  # of the range: fresh noise often passes the old extremes by a little
_ROUNDING = 1e-9


class ExtrapolationWarning(UserWarning):
    """Some inputs lie outside the range of the training records."""


def outside_range(u: np.ndarray, known: Channels) -> np.ndarray:
    """Return `(samples, inputs)`: whether each value, in the user's units, is outside."""
    margin = _MARGIN * (known.high - known.low) + _ROUNDING * np.abs(known.mean)
    return (u < known.low - margin) | (u > known.high + margin)


def range_notice(u: np.ndarray, known: Channels) -> str | None:
    """Say how many samples are outside, and how far each input goes."""
    is_outside = outside_range(u, known)
    if not is_outside.any():
        return None
    spans = [
        f"{known.names[at]!r} runs from {written(np.nanmin(u[:, at]))} to "
        f"{written(np.nanmax(u[:, at]))}, and in training from {written(known.low[at])} to "
        f"{written(known.high[at])}"
        for at in np.flatnonzero(is_outside.any(axis=0))
    ]
    return (
        f"The inputs are outside the range of the training records in "
        f"{is_outside.any(axis=1).sum():,} of {counted(len(u), 'sample')}: {'; '.join(spans)}. "
        "The outputs there, and for a while after, are extrapolations."
    )


def warn_of_range(u: np.ndarray, known: Channels) -> None:
    """Warn whoever called the model's method."""
    if notice := range_notice(u, known):
        advice = "model.outside_domain(u) flags each such sample."
        warnings.warn(f"{notice} {advice}", ExtrapolationWarning, stacklevel=4)
