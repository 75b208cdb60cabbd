import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import actlab
from actlab.estimators import (
    NetClassifier,
    NetRegressor,
    NNPLSRegressor,
    NonlinearPCA,
    SweepClassifier,
    SweepRegressor,
)
from actlab.estimators.rows import canonical_rows

from ..models.builders import mixed_table, table

# Every shape of data compiles its own programs, so these settings need few and small ones.
SMALL = {"hidden": 3, "weight_decay": 0.1}
ESTIMATORS = [
    NetRegressor(**SMALL),
    NetClassifier(**SMALL),
    SweepRegressor(**SMALL, seeds=1, cv=2),
    SweepClassifier(**SMALL, seeds=1, cv=2),
    NNPLSRegressor(components=1, hidden=1, weight_decay=0.1, refit=False, cv=2),
    NonlinearPCA(**SMALL, starts=1, cv=2),
]

X = table()
y = pd.Series(np.sin(15 * X["a"]) + X["b"], name="yield")


@pytest.mark.slow
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "function"),
    [
        (NetRegressor, actlab.fit),
        (SweepClassifier, actlab.sweep),
        (NNPLSRegressor, actlab.chemometrics.fit_nnpls),
        (NonlinearPCA, actlab.chemometrics.fit_nlpca),
    ],
)
def test_the_defaults_are_those_of_the_function(estimator, function):
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    parameters = estimator().get_params()
    parameters["seed"] = parameters.pop("random_state")
    assert parameters.items() <= (defaults | {"progress": False}).items()


@pytest.mark.slow
def test_a_weighted_grid_search_runs_in_two_processes():
    NetRegressor(**SMALL).fit(X, y)  # workers must start even after JAX has
    wrong = y + 100 * (np.arange(60) % 10 == 0)
    weights = np.where(wrong == y, 1.0, 0.0)
    with sklearn.config_context(enable_metadata_routing=True):
        network = NetRegressor(**SMALL).set_fit_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, network.set_score_request(sample_weight=True))
        search = GridSearchCV(pipeline, {"netregressor__weight_decay": [1e4, 0.01]}, cv=2, n_jobs=2)
        search.fit(X, wrong, sample_weight=weights)
    get_reusable_executor().shutdown()
    assert search.best_params_ == {"netregressor__weight_decay": 0.01}
    assert search.score(X, y) > 0.95


def test_nonlinear_pca_feeds_a_pipeline():
    angle = np.linspace(0, 4, 60)
    arc = pd.DataFrame({"x": np.cos(angle), "z": np.sin(angle)})
    reducer = NonlinearPCA(hidden=6, weight_decay=0.01, cv=2).set_output(transform="pandas")
    assert make_pipeline(reducer, LinearRegression()).fit(arc, angle).score(arc, angle) > 0.95
    scores = reducer.transform(arc)
    assert list(scores) == ["nonlinearpca0"]
    np.testing.assert_allclose(reducer.inverse_transform(scores), arc, atol=0.1)
    assert -0.01 < reducer.score(arc) < 0


def test_names_categories_and_gaps_reach_the_model():
    mixed = mixed_table()
    mixed.loc[3, "a"] = np.nan
    target = (mixed["b"] + 3 * (mixed["colour"] == "red")).rename("yield")
    network = NetRegressor(**SMALL).fit(mixed, target)
    assert network.model_.schema.names == ("a", "colour", "b")
    assert network.model_.target.names == ("yield",)
    assert network.score(mixed, target) > 0.99
    low, high = network.predict_interval(mixed)
    assert (low < high).all()


@pytest.mark.parametrize("cv", [KFold(2), GroupKFold(2), "time:2"])
def test_a_sweep_holds_out_the_rows_that_the_user_meant(cv):
    groups = np.arange(60) // 6 if isinstance(cv, GroupKFold) else None
    found = SweepRegressor(**SMALL, seeds=1, cv=cv).fit(X, y, groups=groups).result_.predictions
    expected = actlab.sweep(X, y, **SMALL, seeds=1, cv=cv, groups=groups).predictions
    assert found["fold"].sort_index().to_dict() == expected["fold"].sort_index().to_dict()


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 3)), min_size=1, max_size=80),
    st.randoms(),
)
def test_weights_and_shuffled_repeats_have_one_canonical_form(rows, random):
    values, weights = np.array([(0, 1), *rows], float).T
    repeats = np.repeat(values, weights.astype(int))
    random.shuffle(repeats)
    weighted = canonical_rows([values], weights, None)
    repeated = canonical_rows([repeats], np.ones(len(repeats)), None)
    np.testing.assert_array_equal(values[weighted.positions], repeats[repeated.positions])
    np.testing.assert_array_equal(weighted.weights, repeated.weights)
