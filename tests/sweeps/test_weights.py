import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

import actlab
from actlab.linear import logistic_path, pls_path, ridge_path

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
Y = np.tanh(X[:, 0]) + 0.05 * RNG.normal(size=80)
WEIGHTS = RNG.uniform(0.2, 3, 80)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_linear_model_counts_a_weight_as_repeats(seed):
    rng = np.random.default_rng(seed)
    repeats = rng.integers(1, 4, 80)
    labels = np.eye(3)[rng.integers(0, 3, 80)]
    for path, setting in [(ridge_path, [2.0]), (pls_path, 2), (logistic_path, [2.0])]:
        weighted = path(X, labels, setting, repeats.astype(float))[-1]
        repeated = path(X.repeat(repeats, axis=0), labels.repeat(repeats, axis=0), setting)[-1]
        np.testing.assert_allclose(weighted.weights, repeated.weights, atol=1e-5)
        np.testing.assert_allclose(weighted.bias, repeated.bias, atol=1e-5)


def test_a_network_of_linear_units_is_weighted_least_squares():
    model = actlab.fit(X, Y, activation="linear", weight_decay=0, sample_weight=WEIGHTS)
    expected = LinearRegression().fit(X, Y, sample_weight=WEIGHTS).predict(X)
    np.testing.assert_allclose(model.predict(X), expected, atol=2e-3)


def test_a_given_penalty_weighs_against_the_weights_as_given():
    options = {"activation": "linear", "hidden": 1, "linear_path": True, "dtype": "float64"}
    first = actlab.fit(X, Y, weight_decay=30, sample_weight=WEIGHTS, **options)
    second = actlab.fit(X, Y, weight_decay=3000, sample_weight=100 * WEIGHTS, **options)
    np.testing.assert_allclose(first.predict(X), second.predict(X), atol=1e-6)
    # So strong a penalty switches the hidden unit off, which leaves ridge regression.
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    heavy = actlab.fit(X, Y, weight_decay=300, sample_weight=WEIGHTS, **options)
    ridge = Ridge(300).fit(scaled, Y, sample_weight=WEIGHTS)
    np.testing.assert_allclose(heavy.predict(X), ridge.predict(scaled), atol=0.01)


def test_rows_of_zero_weight_play_no_part():
    weights = np.r_[np.zeros(5), np.ones(80)]
    x, y = np.vstack([1e6 * X[:5], X]), np.r_[np.full(5, 1e6), Y]
    model = actlab.fit(x, y, sample_weight=weights)
    np.testing.assert_array_equal(model.predict(X), actlab.fit(X, Y).predict(X))
    assert "Dropped 5 rows of zero weight." in model.info["notices"]


def test_the_evidence_ignores_the_unit_of_the_weights():
    first, second = (actlab.fit(X, Y, sample_weight=WEIGHTS * unit) for unit in (2.0**-20, 2.0**20))
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_a_sweep_trains_and_scores_with_a_column_of_weights():
    table = pd.DataFrame(X, columns=list("abc")).assign(w=WEIGHTS)
    train, test = np.arange(60), np.arange(60, 80)
    result = actlab.sweep(table, Y, hidden=2, seeds=1, cv=[(train, test)], sample_weight="W")
    mlr = LinearRegression().fit(X[train], Y[train], sample_weight=WEIGHTS[train])
    error = np.sqrt(np.average((mlr.predict(X[test]) - Y[test]) ** 2, weights=WEIGHTS[test]))
    assert result.summary.set_index("model").loc["MLR", "rmse"] == pytest.approx(error)
    assert result.model.predict(table.drop(columns="w")).shape == (80,)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, -1, np.ones(78)], "-1.0 in row 1"),
        (np.r_[np.nan, np.ones(79)], "nan in row 0"),
        (np.zeros(80), "zero in every row"),
        (np.ones(79), "sample_weight has 79"),
        (np.r_[1, np.zeros(79)], "1 row with a target and a weight"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        actlab.fit(X, Y, sample_weight=weights)
