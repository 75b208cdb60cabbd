from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from actlab.reports import effects

from ..models import builders
from .reading import Read, written


def test_each_target_is_judged_on_the_rows_that_have_one(tmp_path):
    X, y = builders.mixed_table(), builders.numbers(targets=2)
    model = builders.build(X, y, members=2)
    y.iloc[:7, 1] = np.nan
    report = written(model, tmp_path, X, y)
    errors = np.sqrt(((model.predict(X) - y)[7:] ** 2).mean())
    header, *rows = report.tables[0]
    assert [float(row[1]) for row in rows] == pytest.approx(errors.tolist(), rel=1e-3)
    assert [row[header.index("rows")] for row in rows] == ["53", "53"]
    assert "Training rows" in report.of("h2")
    assert report.tables[-1][2] == ["colour", "", "", "", "blue, green, red"]


def test_spectra_get_a_curve_and_their_steps_in_words(tmp_path):
    X, y = builders.spectra(), builders.numbers()
    model = builders.build(X, y, preprocessing="snv+pca:3", residuals=False)
    model = replace(model, info={"description": "4 units (preprocessing snv+pca:3)"})
    report = written(model, tmp_path, test=(X.to_numpy(), y.to_numpy()))
    assert report.of("p")[0].endswith(f"{model.evaluate(X, y).rmse:.4g} on 60 unseen rows.")
    assert "input, 900 to 978" in report.pictures[-1]
    assert report.values("snv") and report.values("pca") and not report.values("pls")
    assert not report.values("90 % interval")


@pytest.mark.parametrize("most_profiles", [200, 20])
def test_a_wide_table_shows_the_inputs_that_move_the_prediction_furthest(
    tmp_path, monkeypatch, most_profiles
):
    monkeypatch.setattr(effects, "_MOST_PROFILES", most_profiles)
    names = [f"{a}{b}" for a in "abcdef" for b in "uvwxyz"]
    random = np.random.default_rng(0)
    # Long tails span many standard deviations, and two values only two.
    columns = np.c_[random.lognormal(size=(60, 18)), random.integers(2, size=(60, 18))]
    X = pd.DataFrame(columns, columns=names)
    model = builders.build(X, builders.numbers(), activation="linear")
    ends = [pd.DataFrame([X.mean()] * 2).assign(**{n: [X[n].min(), X[n].max()]}) for n in names]
    moves = pd.Series([np.ptp(model.predict(rows)) for rows in ends], names)
    bars = [text for text in written(model, tmp_path).pictures[0] if text in names]
    assert bars == moves.nlargest(15).index.tolist()


def test_a_notebook_shows_a_model_and_its_figures():
    X, y = builders.table().rename(columns={"b": "<b>"}), builders.labels()
    model = builders.build(X, y)
    assert Read(model._repr_html_()).values("3 inputs") == ["a, <b>, c"]
    figures = model.evaluate(X, y)
    counts = np.array(Read(figures._repr_html_()).tables[0])[1:, 1:].astype(int)
    assert counts.tolist() == figures.confusion.to_numpy().tolist()


def test_targets_without_inputs_are_refused(tmp_path):
    model = builders.build(builders.table(), builders.numbers())
    with pytest.raises(ValueError, match="y is given without X"):
        model.report(tmp_path / "report.html", y=builders.numbers())
