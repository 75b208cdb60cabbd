"""Cut records into the segments that are simulated side by side, and simulate them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from actlab.dynamics.system import Segments, System
from actlab.engine import find_devices
from actlab.engine.compilation import compiled, precision, signature


class SignalRecord(NamedTuple):
    """One unbroken recording, with a row per sample. A time series has no columns in `u`."""

    u: np.ndarray
    y: np.ndarray

    def part(self, start: int, stop: int) -> "SignalRecord":
        return SignalRecord(self.u[start:stop], self.y[start:stop])


def joined(records: Sequence[SignalRecord]) -> SignalRecord:
    """Put records end to end."""
    return SignalRecord(*(np.concatenate(each) for each in zip(*records, strict=True)))


class Span(NamedTuple):
    """The samples `start:stop` of one record."""

    record: int
    start: int
    stop: int


class Lags(NamedTuple):
    """y[t] depends on y[t − 1] … y[t − outputs], and on `inputs` values from u[t − delay] back.

    Attributes:
        delay: One for each input.
    """

    outputs: int
    inputs: int
    delay: tuple[int, ...]

    @property
    def memory(self) -> int:
        """How many earlier samples a prediction needs."""
        return max([self.outputs, *(each + self.inputs - 1 for each in self.delay)])


def divided(spans: Sequence[Span], horizon: int) -> list[Span]:
    """Split spans into nearly equal ones of at most `horizon` samples."""
    pieces = []
    for record, start, stop in spans:
        edges = np.linspace(start, stop, 1 - (start - stop) // horizon).round().astype(int).tolist()
        pieces += map(Span, [record] * len(edges), edges, edges[1:])
    return pieces


def cut(
    records: Sequence[SignalRecord],
    spans: Sequence[Span],
    lags: Lags,
    warm_up: int,
    length: int | None = None,
) -> Segments:
    """Set up a free run over each span, from the `warm_up` measured samples before it."""
    u, y = joined(records)
    record, start, stop = np.array(spans).T
    offset = np.cumsum([0, *(len(each.y) for each in records)])[record]
    time = start + np.arange(-warm_up, length or (stop - start).max())[:, None]
    scored = (time >= start) & (time < stop)
    time = np.clip(time, 0, stop - 1)
    back = np.arange(lags.inputs)[:, None] + np.array(lags.delay, int)
    earlier = offset[:, None, None] + np.maximum(time[..., None, None] - back, 0)
    # The padding after a span counts as measured, so that it cannot diverge.
    return Segments(u[earlier, np.arange(u.shape[1])], y[offset + time], ~scored, scored)


def padded(segments: Segments, steps: int, count: int) -> Segments:
    """Add samples that are not scored, so that a compiled program can be used again."""

    def pad(values: np.ndarray, fill: bool = False) -> np.ndarray:
        spare = [(0, steps - values.shape[0]), (0, count - values.shape[1])]
        return np.pad(values, spare + [(0, 0)] * (values.ndim - 2), constant_values=fill)

    inputs, y, measured, scored = segments
    return Segments(pad(inputs), pad(y), pad(measured, True), pad(scored))


def predictions(system: System, segments: Segments) -> np.ndarray:
    """Return ŷ at the scored samples, in the order of their spans, as `(samples, outputs)`."""
    steps, count = segments.scored.shape
    shortest = 1024 if count == 1 else 1  # padding a single run costs less than compiling again
    whole = padded(segments, *(2 ** (n - 1).bit_length() for n in (max(steps, shortest), count)))
    program = compiled(_run, signature(system, whole), 1, find_devices("cpu")[0], True)
    with precision(True):
        outputs = np.asarray(program(system, whole))
    return at_scored(outputs[:steps, :count], segments)


def at_scored(values: np.ndarray, segments: Segments) -> np.ndarray:
    """Return the scored samples of a `(time, segments, ...)` array, in the order of their spans."""
    return values.swapaxes(0, 1)[segments.scored.T]


def _run(system: System, segments: Segments) -> jax.Array:
    return system(segments)
