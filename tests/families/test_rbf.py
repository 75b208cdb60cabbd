from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from sklearn.linear_model import LogisticRegression, Ridge

import actlab
from actlab.models.local_units import radial_units
from actlab.networks import Settings, rbf, steepness_for_spread
from actlab.networks.radial import k_means
from actlab.plots.local_units import plot_centres
from actlab.stages import Distance
from actlab.sweeps import leave_one_out as refits
from actlab.training.output_layer import orthogonal_least_squares

rng = np.random.default_rng(0)
POINTS = pd.DataFrame(rng.uniform([0, 100], [2, 300], (1200, 2)), columns=["pH", "$T_$"])
TRUTH = np.sin(3 * POINTS["pH"]) * np.cos(POINTS["$T_$"] / 60)
NOISY = TRUTH + 0.05 * rng.normal(size=len(POINTS))
X, Y, FRESH = POINTS[:160], NOISY[:160], POINTS[160:]
EXACT = {"network": "rbf", "hidden": 30, "steepness": 1.5, "dtype": "float64"}


def thin_plate(r):
    return r**2 * jax.numpy.log(abs(r) + 1e-30)


def responses(model, rows):
    units = radial_units(model)
    offsets = (rows.to_numpy()[:, None] - units["centre"].to_numpy()) / units["width"].to_numpy()
    return np.exp(-np.sum(offsets**2, axis=2) / 2)


@pytest.fixture(scope="module")
def model():
    return actlab.fit(X, Y, network="rbf", hidden=32, steepness=1.0)


@pytest.mark.parametrize(
    ("network", "activation", "kernel", "degree"),
    [
        ("rbf", "radbas", "gaussian", 0),
        ("rbf:ols", "multiquadric", "multiquadric", 1),
        ("rbf", thin_plate, "thin_plate_spline", 1),
    ],
)
def test_a_centre_on_each_row_is_scipys_interpolant(network, activation, kernel, degree):
    x, y = X[:30], Y[:30]
    options = EXACT | {"network": network, "activation": activation, "linear_path": degree == 1}
    found = actlab.fit(x, y, weight_decay=0, **options).predict(FRESH)
    scale = x.std(ddof=0)
    reference = RBFInterpolator(x / scale, y, kernel=kernel, epsilon=1.5, degree=degree)
    assert_allclose(found, reference(FRESH / scale), atol=1e-8)


def test_the_output_weights_are_a_weighted_ridge_regression():
    weights = np.random.default_rng(1).uniform(0.2, 3, len(X))
    weights /= weights.mean()
    model = actlab.fit(X, Y, weight_decay=0.5, sample_weight=weights, **EXACT)
    ridge = Ridge(0.5).fit(responses(model, X), Y, sample_weight=weights)
    assert_allclose(model.predict(FRESH), ridge.predict(responses(model, FRESH)), atol=1e-8)


def test_for_classes_they_are_a_logistic_regression():
    labels = np.where(Y > 0.2, "high", np.where(Y < -0.2, "low", "middle"))
    model = actlab.fit(X, labels, network="rbf", hidden=16, weight_decay=0.5, tolerance=1e-6)
    reference = LogisticRegression(C=2, tol=1e-8, max_iter=999).fit(responses(model, X), labels)
    assert np.mean(model.predict(FRESH) == reference.predict(responses(model, FRESH))) > 0.99


def test_orthogonal_least_squares_is_forward_selection(strict_float64):
    rng = np.random.default_rng(2)
    candidates, y = rng.normal(size=(20, 30)).cumsum(axis=0), rng.normal(size=(1, 30))

    def error(some):
        design = np.column_stack([np.ones(30), *candidates[some]])
        return np.linalg.lstsq(design, y[0])[1][0]

    expected = []
    for _ in range(6):
        expected.append(min(set(range(20)) - set(expected), key=lambda k: error([*expected, k])))
    found = jax.jit(orthogonal_least_squares)(candidates, y, np.ones(30), np.ones(6, bool))
    assert found.tolist() == expected


@given(st.integers(0, 999))
def test_k_means_finds_separate_clusters_and_ignores_padding(seed):
    corners = np.array([[50.0, 0], [0, 50], [50, 50]])
    clusters = corners[:, None] + 0.1 * np.random.default_rng(seed).normal(size=(3, 10, 2))
    x, weight = np.pad(clusters.reshape(-1, 2).T, ((0, 0), (0, 2))), np.arange(32) < 30
    found = jax.jit(k_means)(jax.random.key(seed), x, 1.0 * weight, np.arange(4) < 3).T
    nearest = np.linalg.norm(found[:3, None] - corners[None], axis=2).argmin(axis=0)
    assert_allclose(found[nearest], clusters.mean(axis=1), atol=1e-4)
    assert not found[3].any()


def test_a_unit_gives_one_half_at_the_spread():
    assert steepness_for_spread(2.0, "radbas") == pytest.approx(np.sqrt(np.log(2)) / 2)
    net = rbf(2, 1)
    params = net.around(np.zeros((2, 1)))._replace(output=np.array([[1.0, 0]]))
    at_five = net.apply(params, np.array([3.0, 4]), Settings(steepness_for_spread(5.0)))
    assert_allclose(at_five, 0.5, rtol=1e-6)
    with pytest.raises(ValueError, match="no spread"):
        steepness_for_spread(1.0, "multiquadric")


def test_the_distance_has_a_finite_slope_at_a_centre():
    stage = Distance(np.ones((2, 1), "float32"), np.ones(2, "float32"))
    assert jax.grad(lambda x: stage(x).sum())(np.ones((1, 2), "float32")).tolist() == [[0, 0]]


def test_the_default_sweep_reaches_the_noise_and_names_its_best():
    result = actlab.sweep(X[:70], Y[:70], network="rbf", seeds=1, cv=3)
    assert set(result.runs["hidden"]) == {4, 8, 16, 32}
    assert result.runs["steepness"].nunique() == 7
    assert np.std(result.model.predict(FRESH) - TRUTH[160:]) < 0.06
    assert result.best["network"] == "rbf"
    assert_allclose(actlab.fit(X[:70], Y[:70], **result.best).predict(X), result.model.predict(X))


def test_intervals_hold_their_level(model):
    for each in (model, actlab.fit(X, Y, network="rbf:ols", hidden=32, steepness=1.0)):
        low, high = each.predict_interval(FRESH, 0.9)
        assert 0.85 < np.mean((low < NOISY[160:]) & (NOISY[160:] < high)) < 0.97


def test_a_long_table_is_refitted_on_only_some_of_its_folds(model, monkeypatch):
    monkeypatch.setattr(refits, "_ENOUGH_ROWS", 50)
    long = actlab.fit(X, Y, network="rbf", hidden=32, steepness=1.0)
    assert (len(model.residuals), len(long.residuals)) == (160, 64)
    assert np.array_equal(long.predict(X), model.predict(X))


def test_a_few_groups_are_enough_for_intervals():
    model = actlab.fit(X, Y, network="rbf", hidden=32, groups=np.arange(len(X)) % 4)
    assert np.isfinite(model.predict_interval(FRESH)).all()


def test_refinement_finds_a_peak_and_ignores_an_idle_input():
    peak = np.exp(-(((X["pH"] - 1.3) / 0.2) ** 2) / 2) + 0.1 * (Y - TRUTH[:160])
    unit = radial_units(actlab.fit(X, peak, network="rbf:ols:refine", hidden=1)).iloc[0]
    assert_allclose([unit["centre", "pH"], unit["width", "pH"]], [1.3, 0.2], atol=0.01)
    assert unit["width", "$T_$"] > 500


def test_more_centres_than_rows_and_equal_columns_give_a_finite_model():
    x = np.repeat(np.arange(10.0)[:, None], 2, axis=1)
    model = actlab.fit(x, x[:, 0] ** 2, network="rbf", hidden=20)
    assert_allclose(model.predict(x), x[:, 0] ** 2, atol=2)


def test_explanations_work_or_say_what_does(model):
    parts = model.contributions("pH")
    assert np.ptp(parts["rest"]) < 1e-3 * np.ptp(parts["prediction"])
    assert len(model.diagnose(X, Y).units) == len(model.shapes()) == 32
    assert np.isfinite(model.sensitivities(X)["mean"]).all()
    with pytest.raises(ValueError, match="Use sensitivities"):
        model.olden()
    ax = plot_centres(model, X)
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[1].get_xydata(), radial_units(model)["centre"])
    plt.close()


def test_saved_models_open(model, tmp_path):
    model.save(tmp_path / "rbf.safetensors")
    assert np.array_equal(actlab.load(tmp_path / "rbf.safetensors").predict(X), model.predict(X))
    old = actlab.load(Path(__file__).parent / "format_1" / "rbf.safetensors")
    assert_allclose(old.predict(np.arange(8.0)[:, None]), np.sin(np.arange(8)), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "rbf:kmeans:ols"}, ":kmeans or :ols, and :refine"),
        ({"network": "rfb"}, 'Unknown network.*"rbf"'),
        ({"hidden": (4, 4)}, "one hidden layer"),
        ({"hidden": 5000}, "at most 4,096"),
        ({"trainer": "adam"}, "no trainer.*rbf:refine"),
        ({"checkpoints": 5}, "no checkpoints"),
        ({"learn": "shape"}, "learn is an option"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        actlab.fit(X, Y, **{"network": "rbf"} | options)
