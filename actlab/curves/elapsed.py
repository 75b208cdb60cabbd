"""Times as the x of a curve: always in seconds, from a stated origin."""

from typing import Any

import numpy as np
import pandas as pd

from actlab.io.times import is_timed, past_midnight, read_times

_SECOND = pd.Timedelta(seconds=1)


def in_seconds(
    x: Any, role: str, origin: pd.Timestamp | None = None
) -> tuple[np.ndarray, pd.Timestamp | None] | None:
    """Return elapsed times or timestamps as seconds, or None if x holds neither.

    Timestamps count from `origin`, by default the earliest of them, which is returned too.
    """
    if (table := _table_of_times(x)) is None:
        return None
    times = [past_midnight(read_times(column, role)) for _, column in table.items()]
    if times[0].dtype.kind == "M":
        origin = min(each.min() for each in times if each.count()) if origin is None else origin
        times = [each - origin for each in times]
    seconds = np.column_stack([(each / _SECOND).to_numpy(float, na_value=np.nan) for each in times])
    return seconds.reshape(np.shape(x)), origin


def unit_of(origin: pd.Timestamp | None) -> str:
    """Return what follows the name of a time."""
    return "(s)" if origin is None else f"(s since {origin})"


def _table_of_times(x: Any) -> pd.DataFrame | None:
    if isinstance(x, pd.Series | pd.Index | pd.DataFrame):
        table = pd.DataFrame(x)
    else:
        try:
            array = np.asarray(x)
        except (TypeError, ValueError):  # which `numbers` goes on to explain
            return None
        if array.dtype.kind not in "mMOU" or array.ndim > 2:
            return None
        table = pd.DataFrame(np.atleast_1d(array)).infer_objects()
    is_all_times = not table.empty and all(is_timed(column) for _, column in table.items())
    return table if is_all_times else None
