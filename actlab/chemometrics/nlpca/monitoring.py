"""The squared prediction error (SPE, or Q) and its control limit."""

import numpy as np
import pandas as pd

from actlab.data.dataset import MIN_ROWS
from actlab.evaluation.intervals import check_level, conformal_rank, summarise_residuals
from actlab.phrases import counted, listed


def squared_errors(residuals: np.ndarray, factors: int) -> np.ndarray:
    """Return each cell's part of its row's SPE, given residuals that are NaN in the gaps.

    A row with gaps has fewer degrees of freedom, and is scaled up so that one limit serves all.
    With no more cells than factors it has none, and is NaN throughout.
    """
    freedom = np.count_nonzero(~np.isnan(residuals), axis=1, keepdims=True) - factors
    scale = (residuals.shape[1] - factors) / np.where(freedom > 0, freedom, np.nan)
    return np.nan_to_num(residuals) ** 2 * scale


def summarise(spe: np.ndarray) -> np.ndarray:
    """Return at most 9,999 values that give the same limits as the SPE of some normal rows."""
    kept = summarise_residuals(spe)[:, 0]
    if len(kept) < MIN_ROWS:
        raise ValueError(
            f"The limit needs at least {MIN_ROWS} held-out rows with more values than there are "
            f"factors, but there are {counted(len(kept), 'such row')}. Give more, or fuller, rows."
        )
    return kept


def control_limit(normal_spe: np.ndarray, level: float) -> float:
    """Return the ⌈(n + 1)·level⌉-th smallest of n normal values, which assumes no distribution.

    If n is too small for that, it is the quantile of Box's g·χ²(h) with the same mean and
    variance, or the largest value if that is higher.
    """
    check_level(level)
    rank = conformal_rank(len(normal_spe), level)
    if rank <= len(normal_spe):
        return float(np.sort(normal_spe)[rank - 1])
    from scipy.special import chdtri

    mean, variance = normal_spe.mean(), normal_spe.var(ddof=1)
    box = variance / (2 * mean) * chdtri(2 * mean**2 / variance, 1 - level) if variance else 0.0
    return float(max(box, normal_spe.max()))


def describe_alarms(watched: pd.DataFrame, level: float) -> str:
    """Sum up the table that `NLPCA.monitor` returns."""
    alarms, unjudged = watched.loc[watched["alarm"]], int(watched["spe"].isna().to_numpy().sum())
    text = f"Alarms: {len(alarms):,} of {counted(len(watched), 'row')}"
    if len(watched):
        text += f" above the {100 * level:g} % limit, an SPE of {watched['limit'].iloc[0]:.4g}"
    text += "."
    if len(alarms):
        commonest = alarms["largest_contribution"].value_counts().index[:3]
        text += f" Most often the largest contribution is from {listed(commonest)}."
    if gaps := int(watched["missing"].to_numpy().sum()):
        text += f" Filled {counted(gaps, 'gap')}."
    if unjudged:
        text += f" Too few values to judge: {counted(unjudged, 'row')}."
    return text
