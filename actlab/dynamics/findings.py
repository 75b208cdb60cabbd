"""What a search found, beyond the model itself: its tables, verdict and residual tests."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.dynamics.fitter import SystemFit
from actlab.dynamics.grid import ModelDesign
from actlab.dynamics.search import RoundResults
from actlab.dynamics.segments import SignalRecord, joined
from actlab.dynamics.signals import Signals, limit_notices
from actlab.dynamics.timeline import Timeline
from actlab.dynamics.verdict import SimulationVerdict, judge
from actlab.evaluation.run_tables import typed_table
from actlab.notices import Notice
from actlab.phrases import listed

TITLES = {
    "narx": "NARX",
    "hammerstein": "Hammerstein",
    "wiener": "Wiener",
    "hammerstein-wiener": "Hammerstein-Wiener",
    "arx": "ARX",
}

_JUDGED = 1  # the round whose held-out stretch gives the verdict
_MOST_KEPT = 2000  # samples of that stretch that are kept for plots
_LAGS = 20  # of the residual correlations
_LEADERS = 5  # rows of the summary that are printed
_USELESS = 0.9  # of the squared error that the mean output makes
_NO_BETTER_THAN_THE_MEAN = Notice(
    "no_better_than_the_mean",
    "On held-out time the free run is hardly better than the mean output. An input may be missing, "
    "or the system may have changed during the record.",
)
_Z = 1.959964  # 95 %


class Findings(NamedTuple):
    """The tables and the verdict.

    Attributes:
        held_out: The start of the judged stretch, as `(3, samples, outputs)`: the measurements and
            the free runs of the model and of ARX.
        correlations: Of the one-step residuals on that stretch.
    """

    verdict: SimulationVerdict
    best: dict[str, Any]
    runs: pd.DataFrame
    summary: pd.DataFrame
    held_out: np.ndarray
    correlations: pd.DataFrame
    notices: tuple[Notice, ...]

    @property
    def leaders(self) -> pd.DataFrame:
        """The head of the summary and the best ARX model, without columns that say nothing."""
        table = self.summary
        is_shown = (table.index < _LEADERS) | ((table["members"] > 0) & (table["model"] == "arx"))
        is_dull = table.columns.isin(["steepness", "weight_decay"]) & (table.nunique() < 2)
        if "input_lags" in table and table["input_lags"].equals(table["lags"]):
            is_dull |= table.columns == "input_lags"
        return table.loc[is_shown, ~is_dull]


def gather(
    kind: str,
    timeline: Timeline,
    signals: Signals,
    found: RoundResults,
    linear: RoundResults,
    notices: list[Notice],
) -> Findings:
    """Compare a search with that of the linear models."""
    is_single = len(signals.y.names) == 1
    unit = float(signals.y.deviation[0]) if is_single else 1.0
    criterion = "free-run RMSE" if is_single else "relative free-run RMSE"
    if timeline.horizon:
        criterion += f" over {timeline.horizon} steps"
    column = "free_run_rmse" if is_single else "free_run_relative_rmse"

    measured = timeline.measured(_JUDGED)
    own, baseline = (_mean_run(each.judged, measured) for each in (found, linear))
    fits, final = found.fits, found.final
    if found is not linear:
        fits, final = fits + linear.fits, final + linear.final
    members = [fit.member for fit in found.judged or found.final]
    if constant := list(np.compress(signals.u.deviation == 0, signals.u.names)):
        sentence = f"The input {listed(constant)} never changes, so it has no effect."
        notices = [*notices, Notice("constant_columns", sentence, columns=map(str, constant))]
    if not np.mean((own - measured) ** 2) < _USELESS * np.mean(measured**2):
        notices = [*notices, _NO_BETTER_THAN_THE_MEAN]
    notices = [*notices, *limit_notices(found.final[0].member.system.limits, signals.y)]
    return Findings(
        judge(own - measured, baseline - measured, unit, TITLES[kind], criterion),
        found.final[0].design.as_arguments(),
        run_table(fits, kind, unit, column),
        summary_table(fits, final, kind, unit, column),
        signals.y.in_units(np.stack([measured, own, baseline])[:, :_MOST_KEPT]),
        correlations(timeline.one_step_residuals(members, _JUDGED), signals, _LAGS),
        tuple(notices),
    )


def _mean_run(fits: Sequence[SystemFit], like: np.ndarray) -> np.ndarray:
    return np.mean([fit.outputs for fit in fits], axis=0) if fits else np.full_like(like, np.inf)


def run_table(fits: Sequence[SystemFit], kind: str, unit: float, error: str) -> pd.DataFrame:
    """Return a row for each fit. Round 3 has no held-out samples, and so no error."""
    return typed_table(
        _described(fit.design, kind)
        | {
            "seed": fit.seed,
            "training": fit.training,
            "round": fit.round_index + 1,
            "afresh": fit.afresh,
            "status": fit.status,
            "steps": fit.steps,
            error: _rmse(fit.errors[-1:] if fit.round_index <= _JUDGED else (), unit),
        }
        for fit in fits
    )


def summary_table(
    fits: Sequence[SystemFit], final: Sequence[SystemFit], kind: str, unit: float, error: str
) -> pd.DataFrame:
    """Return a row for each configuration with the errors of its best run, best first."""
    by_design: dict[ModelDesign, list[SystemFit]] = {}
    for fit in fits:
        by_design.setdefault(fit.design, []).append(fit)
    rows = []
    for design, own in by_design.items():
        held_out = [fit for fit in own if fit.round_index <= _JUDGED]
        best = min(held_out, key=_furthest_then_lowest)
        figures = {
            error: _rmse(best.errors if best.round_index else (), unit),
            "first_stretch": _rmse(best.errors[:1], unit),
            "last_stretch": _rmse(best.errors[1:], unit),
            "unstable": sum(not fit.is_stable for fit in own),
            "members": sum(fit.design == design for fit in final),
        }
        rows.append(_described(design, kind) | figures)
    return typed_table(rows).sort_values([error, "first_stretch"], kind="stable", ignore_index=True)


def _furthest_then_lowest(fit: SystemFit) -> tuple[int, float]:
    return -fit.round_index if fit.is_stable else 0, float(np.mean(fit.errors))


def _described(design: ModelDesign, kind: str) -> dict:
    if design.units:
        return {"model": kind, **design.as_cells()}
    no_units = {} if kind == "arx" else {"hidden": 0, "activation": ""}
    return {"model": "arx", **design.as_cells(), **no_units}


def _rmse(errors: Sequence[float], unit: float) -> float:
    return unit * np.sqrt(np.mean(errors)) if errors and np.isfinite(errors).all() else np.nan


def correlations(pieces: Sequence[SignalRecord], signals: Signals, lags: int) -> pd.DataFrame:
    """Correlate residuals e[t], which stand in for y, with e[t − lag] and each u[t − lag].

    Chance alone stays within ± `band` 95 times in 100. For an input that is Bartlett's formula,
    which widens the band when both series are slow.
    """
    u, e = joined(pieces)
    edges = np.cumsum([len(piece.y) for piece in pieces])[:-1]
    lags = min(lags, max(len(piece.y) for piece in pieces) - 1)

    def correlation(now: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Return the correlation of now[t] with earlier[t − lag], for lag = 0 … lags."""
        now, earlier = now - now.mean(), earlier - earlier.mean()
        pairs = list(zip(np.split(now, edges), np.split(earlier, edges), strict=True))
        sums = [sum(a[k:] @ b[: max(len(b) - k, 0)] for a, b in pairs) for k in range(lags + 1)]
        return np.array(sums) / (np.linalg.norm(now) * np.linalg.norm(earlier) or 1.0)

    rows = []
    for output, residual in zip(signals.y.names, e.T, strict=True):
        own = correlation(residual, residual)
        rows += [(output, "residual", k, own[k], _Z / np.sqrt(len(e))) for k in range(1, lags + 1)]
        for name, values in zip(signals.u.names, u.T, strict=True):
            taper = 1 - np.arange(1, lags + 1) / (lags + 1)  # keeps the variance positive
            variance = (1 + 2 * (taper * own[1:]) @ correlation(values, values)[1:]) / len(e)
            cross = enumerate(correlation(residual, values))
            rows += [(output, name, k, value, _Z * np.sqrt(variance)) for k, value in cross]
    table = pd.DataFrame(rows, columns=["output", "against", "lag", "correlation", "band"])
    return table.assign(outside=table["correlation"].abs() > table["band"])
