"""What a search found, beyond the model itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from actlab.dynamics.fitter import Fit
from actlab.dynamics.residuals import correlations
from actlab.dynamics.saturation import limit_notices
from actlab.dynamics.search import Search
from actlab.dynamics.signals import Signals
from actlab.dynamics.tables import run_table, summary_table
from actlab.dynamics.timeline import Timeline
from actlab.dynamics.verdict import Verdict, judge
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
_LAGS = 20
_LEADERS = 5
_USELESS = 0.9  # of the squared error that the mean output makes
_NO_BETTER_THAN_THE_MEAN = (
    "On held-out time the free run is hardly better than the mean output. An input may be missing, "
    "or the system may have changed during the record."
)


class Findings(NamedTuple):
    """The tables and the verdict.

    Attributes:
        held_out: The start of the judged stretch, as `(3, samples, outputs)`: the measurements and
            the free runs of the model and of ARX.
        correlations: Of the one-step residuals on that stretch.
    """

    verdict: Verdict
    best: dict[str, Any]
    runs: pd.DataFrame
    summary: pd.DataFrame
    held_out: np.ndarray
    correlations: pd.DataFrame
    notices: tuple[str, ...]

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
    kind: str, timeline: Timeline, signals: Signals, found: Search, linear: Search, notices: list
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
        notices = [*notices, f"The input {listed(constant)} never changes, so it has no effect."]
    if not np.mean((own - measured) ** 2) < _USELESS * np.mean(measured**2):
        notices = [*notices, _NO_BETTER_THAN_THE_MEAN]
    notices = [*notices, *limit_notices(found.final[0].member.system.limits, signals.y)]
    return Findings(
        judge(own - measured, baseline - measured, unit, TITLES[kind], criterion),
        found.final[0].cell.as_arguments(),
        run_table(fits, kind, unit, column),
        summary_table(fits, final, kind, unit, column),
        signals.y.in_units(np.stack([measured, own, baseline])[:, :_MOST_KEPT]),
        correlations(timeline.one_step_residuals(members, _JUDGED), signals, _LAGS),
        tuple(notices),
    )


def _mean_run(fits: Sequence[Fit], like: np.ndarray) -> np.ndarray:
    return np.mean([fit.outputs for fit in fits], axis=0) if fits else np.full_like(like, np.inf)
