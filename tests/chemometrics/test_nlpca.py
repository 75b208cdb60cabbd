import json
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.linalg import subspace_angles
from scipy.stats import chi2
from sklearn.decomposition import PCA
from typer.testing import CliRunner

import actlab
from actlab.chemometrics import fit_nlpca
from actlab.chemometrics.nlpca.monitoring import control_limit
from actlab.chemometrics.nlpca.network import Guided, autoassociative
from actlab.cli import app
from actlab.stages import full_precision
from actlab.training import jacobians

SAVED = Path(__file__).parent / "saved"
QUICK = {"hidden": 8, "weight_decay": 0.01, "starts": 1}
NAMES = ["flow $x_$", "<b>T</b>", "p"]


def arc(rows, seed):
    """Three quarters of the unit circle, with noise 0.05."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 1.5 * np.pi, rows)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.05, (rows, 2))


def helix(rows, seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 5, rows)
    x = np.column_stack([np.cos(angle), np.sin(angle), angle / 2]) + rng.normal(0, 0.03, (rows, 3))
    return pd.DataFrame(x, columns=NAMES)


def squared_error(model, X):
    return float(np.mean(np.asarray(model.inverse_transform(model.transform(X)) - X) ** 2))


@pytest.fixture(scope="module")
def of_arc():
    return fit_nlpca(arc(200, 0), factors=1)


@pytest.fixture(scope="module")
def model():
    return fit_nlpca(helix(300, 0), **QUICK)


def test_one_factor_leaves_a_tenth_of_pcas_error_on_three_quarters_of_a_circle(of_arc):
    fresh = arc(2000, 1)
    assert squared_error(of_arc, fresh) < squared_error(PCA(1).fit(arc(200, 0)), fresh) / 10
    assert squared_error(of_arc, fresh) < 1.5 * 0.05**2 / 2  # the noise across the curve


def test_the_score_follows_the_angle_and_is_standardised(of_arc):
    angle = np.linspace(0.1, 4.6, 50)
    steps = np.diff(of_arc.transform(np.column_stack([np.cos(angle), np.sin(angle)]))[:, 0])
    assert (steps > 0).all() or (steps < 0).all()
    scores = of_arc.transform(arc(200, 0))
    assert_allclose([scores.mean(), scores.std()], [0, 1], atol=1e-9)


def test_the_table_of_sizes_has_the_criteria_of_the_textbook(of_arc):
    table = of_arc.selection
    row = table[table["hidden"] == 8].iloc[0]
    cells, weights, e = (
        160 * 2,
        (2 + 1) * 8 + 8 + 1 + (1 + 1) * 8 + (8 + 1) * 2,
        row["train_rmse"] ** 2,
    )
    assert row["weights"] == weights
    assert_allclose(row["fpe"], e * (1 + weights / cells) / (1 - weights / cells))
    assert_allclose(row["aic"], np.log(e) + 2 * weights / cells)
    assert table.loc[table["chosen"], "cv_rmse"].item() < 1.03 * table["cv_rmse"].min()


@pytest.fixture(scope="module")
def plane():
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 2)) * [3, 1.5] @ rng.normal(size=(2, 6)) + rng.normal(
        0, 0.2, (200, 6)
    )


def test_linear_units_recover_pcas_subspace_and_scores(plane):
    linear = fit_nlpca(plane, 2, activation="linear", scale=False, **QUICK)
    pca = PCA(2).fit(plane)
    directions = linear.inverse_transform(np.eye(2)) - linear.inverse_transform(np.zeros((1, 2)))
    assert subspace_angles(directions.T, pca.components_.T).max() < 1e-3
    scores = pca.transform(plane)
    assert_allclose(linear.transform(plane), scores / scores.std(axis=0), atol=0.01)


def test_no_hidden_units_is_pca_and_cross_validation_finds_the_rank(plane):
    linear = fit_nlpca(plane, [1, 2, 3, 4], hidden=0, scale=False)
    pca = PCA(2).fit(plane)
    assert linear.factors == 2
    assert_allclose(
        linear.reconstruct(plane), pca.inverse_transform(pca.transform(plane)), atol=1e-9
    )


def test_a_long_table_is_sampled_for_choosing_but_fitted_whole(plane, monkeypatch):
    monkeypatch.setattr("actlab.chemometrics.sampling.MOST_ROWS", 50)
    linear = fit_nlpca(plane, 2, hidden=0, scale=False)
    assert len(linear.normal_spe) == 50
    assert_allclose(squared_error(linear, plane), squared_error(PCA(2).fit(plane), plane))


def test_whole_weights_count_as_repeats(plane):
    weights = np.arange(200) % 3
    weighted = fit_nlpca(plane, 2, hidden=0, sample_weight=weights)
    repeated = fit_nlpca(np.repeat(plane, weights, axis=0), 2, hidden=0)
    assert_allclose(weighted.transform(plane), repeated.transform(plane), atol=1e-8)


def test_rows_of_next_to_no_weight_do_not_bend_the_curve():
    X, weights = helix(300, 0), np.ones(300)
    X.iloc[:30, 2] += 1
    weights[:30] = 1e-6
    assert squared_error(fit_nlpca(X, sample_weight=weights, **QUICK), helix(500, 1)) < 0.03**2


def test_a_table_wider_than_its_rows_is_modelled_on_its_leading_axes():
    position, channels = np.random.default_rng(0).uniform(0.4, 0.6, (60, 1)), np.linspace(0, 1, 300)
    spectra = np.exp(-(((channels - position) / 0.1) ** 2))
    error = squared_error(fit_nlpca(spectra, scale=False, **QUICK), spectra)
    assert error < squared_error(PCA(1).fit(spectra), spectra) / 20


def test_sequential_factors_are_nested(model):
    both = fit_nlpca(helix(300, 0), 2, sequential=True, **QUICK)
    fresh = helix(500, 1)
    assert np.corrcoef(both.transform(fresh)[:, 0], model.transform(fresh)[:, 0])[0, 1] > 0.99
    assert squared_error(both, fresh) < 0.75 * squared_error(model, fresh)
    assert both.selection.loc[both.selection["chosen"], "factors"].tolist() == [1, 2]


def test_a_sigmoidal_bottleneck_bounds_the_scores():
    bounded = fit_nlpca(helix(300, 0), bottleneck="sigmoid", **QUICK)
    scores = bounded.transform(helix(500, 1) * 3)
    assert 0 < scores.min() < scores.max() < 1
    assert squared_error(bounded, helix(500, 1)) < 2 * 0.03**2


@pytest.mark.parametrize("guide", [False, True])
def test_the_layered_jacobian_is_that_of_automatic_differentiation(guide):
    guided = Guided(autoassociative(3, 4, 2, bottleneck="tanh"), guide)
    x = np.random.default_rng(0).normal(size=(5, 7)).astype("float32")

    @jax.jit
    @full_precision()
    def both_ways(key):
        theta, unravel = ravel_pytree(guided.network.init(key))
        _, factors = guided.linearise(unravel(theta), x)
        layered = jacobians.times(factors(jnp.eye(5)[..., None] * jnp.ones(7)), theta)
        return layered, jax.jvp(lambda t: guided.apply(unravel(t), x.T).T, (theta,), (theta,))[1]

    assert_allclose(*both_ways(jax.random.key(0)), atol=1e-5)


def with_gaps(X, seed):
    """One cell missing in every other row."""
    gaps = np.zeros(X.shape, bool)
    gaps[np.arange(0, len(X), 2), np.random.default_rng(seed).integers(0, 3, len(X) // 2)] = True
    return X.mask(gaps), gaps


def test_gaps_are_filled_to_near_the_noise_and_known_cells_stay(model):
    whole = helix(400, 1)
    X, gaps = with_gaps(whole, 0)
    errors = (model.impute(X) - whole).to_numpy()
    assert not errors[~gaps].any()
    assert np.sqrt(np.mean(errors[gaps] ** 2)) < 2 * 0.03  # the column's mean would leave 0.7


def test_a_table_with_gaps_trains_as_well_as_a_whole_one(model):
    fresh = helix(500, 1)
    gappy = fit_nlpca(with_gaps(helix(300, 0), 0)[0], **QUICK)
    assert squared_error(gappy, fresh) < 1.25 * squared_error(model, fresh)
    assert 0.6 < gappy.limit(0.95) / model.limit(0.95) < 1.6


def test_a_row_with_too_few_values_is_filled_but_not_judged(model):
    X = pd.DataFrame([[np.nan] * 3, [np.nan, np.nan, 1.0]], columns=NAMES).assign(name=["a", "b"])
    watched, filled = model.monitor(X), model.impute(X)
    assert watched["spe"].isna().all() and not watched["alarm"].any()
    assert_allclose(filled.loc[0, NAMES].astype(float), helix(300, 0).mean())
    assert_allclose(filled.loc[1, NAMES].astype(float), [np.cos(2), np.sin(2), 1], atol=0.06)
    assert filled["name"].tolist() == ["a", "b"]


def test_the_limit_holds_on_normal_rows_and_a_drifting_sensor_is_named(model):
    normal = helix(4000, 1)
    assert 0.02 < model.monitor(normal, 0.95)["alarm"].mean() < 0.08
    assert 0.04 < model.calibrated(helix(4000, 2)).monitor(normal, 0.95)["alarm"].mean() < 0.06
    faulty = normal.assign(p=normal["p"] + 0.5)
    watched = model.monitor(faulty)
    assert watched["alarm"].mean() > 0.9
    assert watched["largest_contribution"].mode().item() == "p"


def test_contributions_are_the_squared_standardised_residuals(model):
    X = helix(50, 1)
    expected = ((X - model.reconstruct(X)) / helix(300, 0).std(ddof=0)) ** 2
    assert_allclose(model.contributions(X), expected, atol=1e-12)
    assert_allclose(model.spe(X), expected.sum(axis=1))


@given(st.integers(5, 400), st.floats(0.5, 0.999))
def test_the_limit_leaves_no_more_than_its_share_above_it(rows, level):
    spe = np.random.default_rng(rows).chisquare(3, rows)
    assert np.mean(spe > control_limit(spe, level)) <= 1 - level


def test_few_rows_get_the_limit_of_a_chi_squared_distribution():
    spe = 2 * chi2.ppf(np.arange(0.5, 80) / 80, 5)
    assert_allclose(control_limit(spe, 0.999), 2 * chi2.ppf(0.999, 5), rtol=0.03)


def test_units_constant_columns_and_labels_change_nothing(model):
    X = helix(300, 0)
    other = (1e6 + 1e3 * X).assign(constant=14.62, shift=["a", "b"] * 150)
    fitted = fit_nlpca(other, **QUICK)
    assert_allclose(fitted.transform(other[other.columns[::-1]]), model.transform(X), atol=0.01)
    assert_allclose(fitted.reconstruct(other)["constant"], 14.62)
    assert "Left out as not numeric: 'shift'." in fitted.notices


def test_a_held_out_row_has_no_part_in_its_fold():
    X, cv = helix(300, 0), [(np.arange(200), np.arange(200, 300))]
    spoiled = X.copy()
    spoiled.iloc[250] = 1e6
    first, second = (fit_nlpca(each, cv=cv, **QUICK).selection for each in (X, spoiled))
    assert_array_equal(first["train_rmse"], second["train_rmse"])


def test_the_same_seed_gives_the_same_model(model):
    X = helix(300, 0)
    assert_array_equal(fit_nlpca(X, **QUICK).transform(X), model.transform(X))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (arc(2, 0), {}, "2 rows.*at least 5"),
        (arc(20, 0), {"factors": 2}, "factors must be fewer"),
        (arc(20, 0), {"factors": 0}, "factors must be a whole number"),
        (arc(20, 0), {"hidden": 10_000}, "hidden must be a whole number"),
        (helix(20, 0), {"factors": 2, "hidden": 1}, "narrower"),
        (helix(20, 0), {"factors": [1, 2], "sequential": True}, "one number"),
        (arc(20, 0), {"weight_decay": -1}, "weight_decay"),
        (arc(20, 0), {"dtype": "int8"}, "dtype"),
        (arc(20, 0) * [1, np.inf], {}, "infinity"),
        (np.ones((20, 3)), {}, "varies"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit_nlpca(X, **options)


def test_wrong_columns_are_named(model):
    with pytest.raises(ValueError, match="no column named 'p'"):
        model.transform(helix(5, 0).drop(columns="p"))
    with pytest.raises(ValueError, match="T has 2 columns"):
        model.inverse_transform(np.ones((4, 2)))


def test_saving_and_pickling_keep_the_model(model, tmp_path):
    X = with_gaps(helix(20, 1), 0)[0]
    model.save(tmp_path / "m")
    for copy in (actlab.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.monitor(X), model.monitor(X), check_exact=True)
        pd.testing.assert_frame_equal(copy.selection, model.selection)


def test_arrays_that_do_not_fit_are_a_damaged_file(model, tmp_path):
    model.save(path := tmp_path / "m")
    with safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["actlab"])
    arrays = load_file(path) | {"nlpca.scaling.deviation": np.ones(2)}
    save_file(arrays, path, {"actlab": json.dumps(description)})
    with pytest.raises(ValueError, match="damaged"):
        actlab.load(path)


def test_a_file_of_format_1_still_gives_the_same():
    recorded = pd.read_csv(SAVED / "nlpca.csv")
    result = actlab.load(SAVED / "nlpca.safetensors").monitor(recorded)
    pd.testing.assert_frame_equal(result, recorded[result.columns], rtol=1e-5)


def test_the_plot_shows_the_limit_and_the_alarms(model):
    X = helix(100, 1)
    X.loc[90:, "p"] += 1
    figure = model.plot(X)
    figure.canvas.draw()
    _, alarms, limit = figure.axes[2].lines
    assert set(range(90, 100)) <= set(alarms.get_xdata())
    assert limit.get_ydata()[0] == model.limit()
    plt.close(figure)


def test_the_command_fits_and_then_watches_new_rows(tmp_path):
    def run(*words):
        return CliRunner().invoke(app, ["nlpca", *map(str, words), "--no-cache"])

    normal, new, out = tmp_path / "normal.csv", tmp_path / "new.csv", tmp_path / "out"
    helix(300, 0).to_csv(normal, index=False)
    rows = helix(3, 1).assign(sample=["007", "008", "=1+1"])
    rows.loc[0, "p"], rows.loc[1, "p"] = np.nan, 9.0
    rows.to_csv(new, index=False)

    options = "--hidden", 8, "--starts", 1, "--weight-decay", 0.01
    assert run(normal, *options, "--out", out).exit_code == 0
    report = (out / "report.html").read_text()
    assert "&lt;b&gt;T&lt;/b&gt;" in report and "<b>T</b>" not in report
    assert "--force" in str(run(normal, "--out", out).exception)

    saved, watch = out / "model.safetensors", tmp_path / "watch"
    assert (
        "Alarms: 1 of 3 rows"
        in run(new, "--model", saved, "--normal", normal, "--out", watch).output
    )
    scores, filled = (
        pd.read_csv(watch / f"{n}.csv", dtype={"sample": str}) for n in ("scores", "filled")
    )
    assert scores["alarm"].tolist() == [False, True, False]
    assert filled["sample"].tolist() == ["007", "008", "'=1+1"]
    assert abs(filled.loc[0, "p"] - helix(3, 1).loc[0, "p"]) < 0.15
    assert run(new, "--model", saved).stdout.startswith("sample,score_1,spe,limit,alarm")
    assert "--factors is for fitting" in str(run(new, "--model", saved, "--factors", 2).exception)


def test_a_store_spares_a_second_call_all_training(model, tmp_path, monkeypatch):
    fit_nlpca(helix(300, 0), **QUICK, store=tmp_path / "fits.db")
    monkeypatch.setattr("actlab.engine.store.Store.save", lambda *_: pytest.fail("trained again"))
    resumed = fit_nlpca(helix(300, 0), **QUICK, store=tmp_path / "fits.db")
    assert_array_equal(resumed.transform(helix(20, 1)), model.transform(helix(20, 1)))


@pytest.mark.slow
def test_no_stronger_penalty_is_tried_where_nothing_is_overfitted():
    tried = fit_nlpca(arc(3000, 0), hidden=8, starts=1).selection.query("hidden > 0")
    assert tried["weight_decay"].tolist() == [0.01]
    assert tried["cv_rmse"].item() < 0.06
