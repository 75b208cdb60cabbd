"""When a record's samples were taken, as far as its pandas index tells."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from actlab.data.pairing import check_pairing
from actlab.phrases import written

_UNEVEN = 0.4  # the share by which one time step may differ from the usual one
_SAME_RATE = 0.1  # and that by which two records' steps may, as February does from a mean month
_UNITS = (0.001, 1, 60, 3600, 86_400)  # in seconds: what plain numbers may count in


class Clock(NamedTuple):
    """The usual step of an index.

    Attributes:
        kind: "dates" step in seconds, and "numbers" in the user's unit. "rows" are whole numbers
            without a name, or called "row", which only count the rows of some table.
        name: Of the time column.
    """

    kind: Literal["dates", "numbers", "rows", "none"] = "none"
    step: float = 1.0
    name: str | None = None

    @property
    def is_timed(self) -> bool:
        return self.kind in ("dates", "numbers")

    @property
    def shows_rate(self) -> bool:
        """Rows numbered one by one could have been sampled at any rate."""
        return self.is_timed or self.step != 1

    def agrees_with(self, other: "Clock") -> bool:
        """Tell whether two steps are the same. Beside dates, numbers may be in any usual unit."""
        dated, plain = (self, other) if self.kind == "dates" else (other, self)
        units = _UNITS if (dated.kind, plain.kind) == ("dates", "numbers") else (1,)
        return any(abs(np.log(plain.step * unit / dated.step)) <= _SAME_RATE for unit in units)

    def __str__(self) -> str:
        unit = {"dates": " s", "rows": " row" if self.step == 1 else " rows"}.get(self.kind, "")
        return written(self.step, 6) + unit


def read_clock(values: Any) -> tuple[Clock, np.ndarray]:
    """Return the clock of a table's index, and the positions that follow an uneven step."""
    index = getattr(values, "index", None)
    if (
        not isinstance(index, pd.Index)
        or index.dtype.kind not in "iufmM"
        or index.notna().sum() < 2
    ):
        return Clock(), np.zeros(0, int)
    times = _elapsed(index, index.dropna()[0])
    usual = float(np.median(np.diff(times[~np.isnan(times)])))
    if not usual > 0:
        raise ValueError("The rows' times do not increase. Sort them by time, or reset the index.")
    is_even = np.abs(np.diff(times) - usual) <= _UNEVEN * usual
    name = None if index.name in (None, "row") else str(index.name)
    if index.dtype.kind in "mM":
        kind = "dates"
    else:
        kind = "rows" if index.dtype.kind in "iu" and name is None else "numbers"
    return Clock(kind, usual, name), np.flatnonzero(~is_even) + 1


def shared_clock(u: Any, y: Any) -> tuple[Clock, np.ndarray]:
    """Return the more telling of the clocks of u and y, and the uneven steps of both."""
    (of_u, u_jumps), (of_y, y_jumps) = read_clock(u), read_clock(y)
    clock = max(of_y, of_u, key=lambda each: (each.is_timed, each.shows_rate, each.kind != "none"))
    return clock, np.union1d(u_jumps, y_jumps)


def check_in_step(u: Any, y: Any, roles: tuple[str, str]) -> None:
    """Refuse inputs and outputs whose indexes show that they are of different instants."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (u, y)) or len(u) != len(y):
        return
    is_known = np.asarray(pd.notna(u.index.to_flat_index()) & pd.notna(y.index.to_flat_index()))
    u, y = u[is_known], y[is_known]
    check_pairing(u, y, roles)

    # Times are comparable even where the two share no label, as with two separate stretches.
    if u.index.dtype.kind != y.index.dtype.kind or not (clock := read_clock(u)[0]).is_timed:
        return
    if (getattr(u.index, "tz", None) is None) != (getattr(y.index, "tz", None) is None):
        return
    if not read_clock(y)[0].is_timed:
        return
    apart = np.abs(_elapsed(u.index, u.index[0]) - _elapsed(y.index, u.index[0]))
    if (is_apart := apart > _UNEVEN * clock.step).any():
        at, (one, other) = int(is_apart.argmax()), roles
        raise ValueError(
            f"{one} and {other} have different index labels: at position {at:,}, {one} has "
            f"{u.index[at]} and {other} has {y.index[at]}. Take both from the same instants, or "
            f"pair them by position with {other}.to_numpy()."
        )


def _elapsed(index: Any, origin: Any) -> np.ndarray:
    if index.dtype.kind in "mM":
        return (index - origin).total_seconds().to_numpy(float, na_value=np.nan)
    return index.to_numpy(float, na_value=np.nan) - float(origin)
