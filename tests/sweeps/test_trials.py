import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import actlab
from actlab.data import make_folds, prepare
from actlab.evaluation.scoring import HeldOut
from actlab.evaluation.trials import Trial
from actlab.families.grid import make_grid
from actlab.sweeps import folds
from actlab.training import Status
from actlab.training.runs import Outcome

from .samples import X, Y, named_classes

TARGETS = {"one": Y, "two": np.column_stack([Y, X["a"]]), "classes": named_classes(X)}


@pytest.mark.parametrize("target", TARGETS)
@given(fates=st.lists(st.sampled_from(["sound", "nan", "diverged"]), min_size=1, max_size=9))
def test_a_fit_scores_the_same_alone_and_among_others(target, fates):
    data = prepare(X, TARGETS[target])
    held_out = HeldOut(data, make_folds(data, 3))
    scores = np.random.default_rng(0).normal(size=(len(fates), 40, data.y.shape[1]))
    scores[[fate == "nan" for fate in fates], 5] = np.nan
    outcomes = {
        seed: Outcome(Status.diverged if fate == "diverged" else Status.converged, 3, 1.0)
        for seed, fate in enumerate(fates)
    }
    together, apart = (Trial(make_grid({})[0], held_out) for _ in range(2))
    together.record(1, outcomes, scores)
    for seed, outcome in outcomes.items():
        apart.record(1, {seed: outcome}, scores[seed, None])
    assert together.fits == apart.fits
    assert together.failures == len(fates) - fates.count("sound")
    if target == "one" and fates[0] == "sound":
        misses = scores[0] - held_out.y[held_out.spans[1]]
        assert_allclose(together.fits[0, 1]["rmse"], np.sqrt(np.mean(misses**2)))


def test_scoring_in_parts_changes_no_run(monkeypatch):
    grid = {"hidden": [2, 3], "weight_decay": 0.1, "seeds": [7, 1, 4, 2, 9], "cv": 4}
    whole = actlab.sweep(X, Y, **grid)
    monkeypatch.setattr(folds, "_SCORED_AT_ONCE", 60)  # two seeds
    assert_frame_equal(actlab.sweep(X, Y, **grid).runs, whole.runs, check_exact=True)
