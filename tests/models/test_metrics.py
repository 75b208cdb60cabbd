import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn import metrics as reference

from actlab.evaluation.metrics import classification_figures, fit_temperature, regression_figures


def classified(rows, classes, seed=0):
    """True scores, and one-hot classes drawn from them."""
    random = np.random.default_rng(seed)
    scores = 2 * random.normal(size=(rows, classes))
    return scores, np.eye(classes)[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]


def test_regression_figures_match_scikit_learn():
    y, errors = np.random.default_rng(0).normal(size=(2, 30, 2))
    figures = regression_figures(y, y + errors, ["fat", "water"])
    rmse = reference.root_mean_squared_error(y, y + errors, multioutput="raw_values")
    assert_allclose(figures.rmse, rmse)
    assert_allclose(figures.r2, reference.r2_score(y, y + errors, multioutput="raw_values"))
    assert_allclose(figures.bias, errors.mean(axis=0))
    assert_allclose(figures.rpd, y.std(axis=0, ddof=1) / rmse)
    assert figures.describe("RMSECV").splitlines()[1].startswith("water: RMSECV")


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_regression_figures_hold_in_extreme_units(unit):
    figures = regression_figures(unit * np.array([1, 3, 5]), unit * np.array([2, 2, 6]))
    assert_allclose([figures.rmse / unit, figures.r2, figures.rpd], [1, 5 / 8, 2])


def test_degenerate_regressions_raise_no_warning():
    assert regression_figures([1, 2], [1, 2]).rpd == np.inf
    assert np.isnan(regression_figures([14.62] * 1000, [14] * 1000).r2)
    assert "RMSE 1," in str(regression_figures([1], [2]))
    with pytest.raises(ValueError, match="same rows"):
        regression_figures([1, 2], [1])


def test_classification_figures_match_scikit_learn():
    scores, onehot = classified(80, 3)
    truth, guess, p = onehot.argmax(axis=1), scores.argmax(axis=1), softmax(scores, axis=1)
    figures = classification_figures(onehot, p, ["a", "b", "c"])
    assert_allclose(figures.accuracy, reference.accuracy_score(truth, guess))
    assert_allclose(figures.balanced_accuracy, reference.balanced_accuracy_score(truth, guess))
    assert_allclose(figures.log_loss, reference.log_loss(truth, p))
    assert_array_equal(figures.confusion, reference.confusion_matrix(truth, guess))
    assert "measured" in str(figures)


def test_an_absent_class_and_a_certain_mistake_stay_finite():
    figures = classification_figures([[1, 0], [1, 0]], [[1, 0], [0, 1]], ["a", "b"])
    assert figures.balanced_accuracy == 0.5
    assert np.isfinite(figures.log_loss)


@given(st.integers(0, 99), st.integers(2, 5), st.floats(0.2, 100))
def test_the_temperature_minimises_the_smoothed_log_loss(seed, classes, overconfidence):
    scores, onehot = classified(100, classes, seed)
    scores *= overconfidence
    rival = np.eye(classes)[np.where(onehot, -np.inf, scores).argmax(axis=1)]
    targets = (101 * onehot + rival) / 102
    best = minimize_scalar(lambda t: -(targets * log_softmax(scores / np.exp(t), axis=1)).sum())
    assert fit_temperature(scores, onehot) == pytest.approx(np.exp(best.x), rel=1e-4)


def test_separated_rows_give_the_rule_of_succession():
    onehot = np.eye(2).repeat(8, axis=0)
    temperature = fit_temperature(500 * onehot, onehot)
    assert softmax(np.array([500, 0]) / temperature)[0] == pytest.approx(17 / 18)


def test_useless_scores_give_a_usable_temperature():
    scores, onehot = classified(50, 2)
    assert fit_temperature(0 * scores, onehot) == 1
    assert fit_temperature(np.nan * scores, onehot) == 1
    assert fit_temperature(-scores, onehot) == pytest.approx(1000)
