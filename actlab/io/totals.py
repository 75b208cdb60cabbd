"""Recognise rows that sum up a table and are not samples."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import match_substring_regex  # pyright: ignore[reportAttributeAccessIssue]

_TOTAL = r"(?:grand |sub[- ]?)?totals?|sums?|summe|gesamt(?:summe)?|totale|totaal|somme|suma|Σ|合計"
_MEAN = r"means?|averages?|avg|mittel(?:wert)?|durchschnitt|moyenne|promedio|gemiddelde"
_OTHER = r"s\.?d|st(?:d|andard)?\.? ?dev(?:iation)?|std|%?rsd|cv|sem?|var(?:iance)?|median|range|n"
_OTHER += r"|min(?:imum)?|max(?:imum)?|count|[257][05]%"
_LABEL = rf"\s*(?:(?:.* )?(?:{_TOTAL}|{_MEAN})(?:[ (].*)?|{_OTHER})[\s.:=]*"
_is_plain_label = re.compile(rf"(?:{_TOTAL}|{_MEAN})[\s.:=]*", re.IGNORECASE).fullmatch
MAX_COMPARED = 50  # columns
_FEWEST_ADDENDS = 5
_SEARCHED = 25_000  # rows at each end of a long table
_CHECKED = 20  # rows of each label


def find_labels(columns: Iterable[pd.Series]) -> dict[int, str]:
    """The positions of cells such as "Total" or "Mean" in columns of text, with their text."""
    labels: dict[int, str] = {}
    for column in columns:
        rows = np.arange(len(column))
        rows = rows if len(rows) <= 2 * _SEARCHED else np.r_[rows[:_SEARCHED], rows[-_SEARCHED:]]
        text = pa.array(column.iloc[rows].astype("string"))
        found = np.asarray(match_substring_regex(text, f"(?i)^{_LABEL}$").fill_null(False), bool)
        words = map(str.strip, text.filter(found).to_pylist())
        labels |= zip(rows[found].tolist(), words, strict=True)
    return labels


def find_totals(
    columns: Sequence[np.ndarray], labels: dict[int, str], rows: int
) -> dict[int, bool]:
    """The positions of summary rows, and for each whether its label and its values agree on it.

    A label alone may be a category, as "Average" is among ratings, and a mean alone may be the
    centre point of a design. So a label counts where the arithmetic bears it out, or where it
    closes the table and occurs nowhere else.
    """
    if not columns or rows < 3:
        return {}
    if not labels:
        return {rows - 1: False} if _is_bare_total(columns) else {}
    is_sample = np.ones(rows, dtype=bool)
    is_sample[list(labels)] = False
    samples = np.flatnonzero(is_sample)
    if len(samples) < 2:
        return {}
    positions = defaultdict(list)
    for at in sorted(labels):
        positions[labels[at].casefold()].append(at)

    def adds_up(at: int) -> bool:
        above = samples[samples < at]
        section = np.split(above, np.flatnonzero(np.diff(above) > 1) + 1)[-1]
        return any(_summarises(columns, at, part) for part in (samples, section) if len(part) > 1)

    found: dict[int, bool] = {}
    for text, group in positions.items():
        if np.mean([adds_up(at) for at in group[:_CHECKED]]) > 0.8:
            found |= dict.fromkeys(group, True)
        elif group[0] > samples[-1] and len(group) == 1 and _is_plain_label(text):
            found[group[0]] = False
    closing = [at for at in labels if at > samples[-1]]
    if any(at in found for at in closing):  # "SD" and "Max" beside "Mean"
        found = dict.fromkeys(closing, False) | found
    if not closing and _is_bare_total([column[is_sample] for column in columns]):
        found[rows - 1] = False
    return dict(sorted(found.items()))


def _summarises(columns: Sequence[np.ndarray], at: int, part: np.ndarray) -> bool:
    """Whether most numbers in a row are the sum, mean or deviation of their column."""
    verdicts = []
    for column in columns[:MAX_COMPARED]:
        value, values = column[at], column[part]
        values = values[np.isfinite(values)]
        if np.isfinite(value) and len(values) > 1 and (spread := values.std(ddof=1)) > 0:
            # Rounding is allowed for, unless it is so coarse that anything would match.
            slack = min(_rounding(value), 0.05 * spread)
            is_sum = abs(values.sum() - value) <= slack * np.sqrt(len(values))
            is_other = min(abs(values.mean() - value), abs(spread - value)) <= slack
            verdicts.append(is_sum or (is_other and value not in values))
    return sum(verdicts) > len(verdicts) / 2


def _is_bare_total(columns: Sequence[np.ndarray]) -> bool:
    """Whether the last row is the sum or the mean of the others, beyond any coincidence."""
    sums = means = misses = addends = 0
    for column in [column for column in columns if np.isfinite(column[-1])][:MAX_COMPARED]:
        if misses > 2 + 2 * (sums + means):  # an ordinary row shows itself at once
            return False
        value, values = column[-1], column[:-1][np.isfinite(column[:-1])]
        if np.count_nonzero(values) < _FEWEST_ADDENDS or values.min() == values.max():
            continue
        total, addends = values.sum(), len(values)
        slack = min(_rounding(value), 1e-4 * abs(value))
        if value and abs(total - value) <= slack and abs(value) > 2 * np.median(np.abs(values)):
            sums += 1
        elif abs(total / addends - value) <= slack:
            is_sharp = _rounding(value) < min(1e-4 * abs(value), 0.003 * np.ptp(values))
            means += is_sharp and value not in values
        else:
            misses += 1
    if misses:
        return sums >= 2 and sums + means >= misses
    return sums + means >= 2 or (sums == 1 and addends >= 2 * _FEWEST_ADDENDS)


def _rounding(value: float) -> float:
    """Half a unit in the last digit that a number shows."""
    decimals = np.format_float_positional(value, 7, fractional=False, trim="-").partition(".")[2]
    return max(0.501 * 10.0 ** -len(decimals), 1e-6 * abs(value))
