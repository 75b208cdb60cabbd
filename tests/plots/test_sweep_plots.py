import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

import actlab
from actlab import plots
from actlab.plots.predictions import draw_calibration
from actlab.plots.sweeps import plot_ranking, plot_residuals

from ..sweeps.samples import FOLDS, X, Y, named_classes

OPTIONS = {"weight_decay": 0.1, "seeds": 1, "cv": FOLDS}


@pytest.fixture(scope="module")
def result():
    grid = {"hidden": [6, 1, 3], "activation": ["sigmoid", "tanh"], "steepness": [2, 1]}
    yield actlab.sweep(X, Y.rename("$x_$"), **grid, **OPTIONS)
    plt.close("all")


def pooled(result, activation):
    """The RMSE over the rows of all folds, which are equally long."""
    runs = result.runs[result.runs["activation"] == activation]
    return runs.pivot_table("rmse", "steepness", "hidden", lambda each: np.sqrt(np.mean(each**2)))


def test_each_activation_is_drawn_at_its_best_steepness(result):
    for bars in plots.plot_hidden(result).containers:
        assert_allclose(
            bars.lines[0].get_ydata().astype(float), pooled(result, bars.get_label()).min()
        )


def test_the_map_has_steepness_up_and_width_across(result):
    ax = plots.plot_hidden_steepness(result, "sigmoid")
    assert_allclose(ax.images[0].get_array(), pooled(result, "sigmoid"))
    with pytest.raises(ValueError, match="no activation 'relu'"):
        plots.plot_hidden_steepness(result, "relu")


def test_the_overview_renders_whatever_the_target_is_called(result):
    figure = result.plot()
    figure.canvas.draw()
    points = figure.axes[2].collections[0].get_offsets()
    assert_allclose(sorted(points[:, 0]), sorted(Y))


def test_the_overview_draws_on_the_callers_axes(result):
    figure, axes = plt.subplots(2, 2)
    assert result.plot(axes) is figure
    assert [ax.has_data() for ax in axes.ravel()] == [True, True, True, False]
    with pytest.raises(ValueError, match="needs 3 axes"):
        result.plot(axes[0])


def test_the_ranking_draws_each_leader_at_its_error(result):
    ax = plot_ranking(result, 3)
    x, height = np.concatenate([line.get_xydata() for line in ax.lines]).T
    assert_allclose(x[np.argsort(height)], result.leaders(3)["rmse"])
    best = result.best
    name = f"#1: {best['hidden']} {best['activation']}, s {best['steepness']:g}"
    assert ax.get_yticklabels()[0].get_text() == name


def test_residuals_are_predicted_minus_measured(result):
    table = result.predictions
    expected = np.c_[table["prediction"], table["prediction"] - table["measured"]]
    assert_allclose(plot_residuals(result).collections[0].get_offsets(), expected)


def test_calibration_has_the_share_right_and_wilsons_interval():
    is_right = np.r_[[True] * 9, [False] * 6, [True] * 15]
    p = np.repeat([0.6, 0.9], 15)
    table = pd.DataFrame({"probability_a": p, "probability_b": 1 - p, "prediction": "a"})
    table["measured"] = np.where(is_right, "a", "b")
    ax = draw_calibration(table, ax=plt.subplots()[1])
    assert_allclose(ax.lines[0].get_xydata(), [[0.6, 0.6], [0.9, 1.0]])
    whisker = ax.collections[0].get_segments()[0][:, 1]
    assert_allclose(whisker, binomtest(9, 15).proportion_ci(method="wilson"), atol=1e-4)


def test_classes_get_a_confusion_matrix():
    found = actlab.sweep(X, named_classes(X), hidden=6, **OPTIONS)
    counts = [int(text.get_text()) for text in found.plot().axes[-1].texts]
    assert_array_equal(counts, found.figures.confusion.to_numpy().ravel())
    plt.close("all")


def test_each_target_gets_a_panel():
    found = actlab.sweep(X, X.assign(c=Y), hidden=6, **OPTIONS)
    axes = found.plot().axes
    assert plots.plot_hidden(found).get_xlim() == (-0.5, 0.5)
    labels = [ax.get_xlabel() for ax in axes]
    assert labels == ["held-out relative RMSE", "measured a", "measured b", "measured c"]
    plt.close("all")
