"""Empty rows, codes for missing, units and misspelt categories, in every format that runs."""

import ctypes

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from actlab.export import equation

from ..models.builders import build, labels, numbers, table
from . import runners

LEVELS = ["001", "CO", "Co", "red oak", "rosé"]
SPELLED = {"red oak": " Red  OAK ", "rosé": "ROSÉ", "001": 1, "Co": "Co ", None: "n.d."}


def fitted(y):
    X = table(columns=2).assign(kind=np.resize(LEVELS, 60))
    X["b"] = [f"{value:.2f} mg" for value in X["b"]]
    X.attrs["missing"] = ("-999.9", "n.d.")
    return build(X, y)


@pytest.fixture(scope="module")
def model():
    return fitted(numbers())


def rows(*cells):
    return pd.DataFrame(cells, columns=["a", "b", "kind"], dtype=object)


@pytest.mark.parametrize("to", ["python", "xlsx"])
def test_cells_are_read_as_predict_reads_them(model, to, tmp_path):
    typed = rows(
        *([0.5, 5, each] for each in SPELLED.values()),
        [-999.9, "5mg", "CO"],
        ["n.d.", "-999.9", "CO"],
    )
    clean = rows(*([0.5, 5, each] for each in SPELLED), [None, 5, "CO"], [None, None, "CO"])
    assert_allclose(runners.RUNNERS[to](model, typed, tmp_path)[:, 0], model.predict(clean))


def test_c_finds_the_code_of_any_spelling(model, tmp_path):
    code = runners.c_library(model, tmp_path).model_code
    code.restype = ctypes.c_double
    typed = [*SPELLED.values(), "", "co", "red", "red oaks", "1x"]
    codes = [code(2, str(each).encode()) for each in typed]
    assert_allclose(codes, [3, 4, 0, 2, np.nan, np.nan, -1, -1, -1, -1])


@pytest.mark.parametrize("to", ["c", "onnx"])
@pytest.mark.parametrize("y", [numbers(), labels()], ids=["numbers", "classes"])
def test_programs_give_nan_for_an_empty_row_or_an_unknown_category(y, to, tmp_path, monkeypatch):
    model, nan = fitted(y), np.nan
    usable = [[-999.9, 5, 1], [float(np.float32(-999.9)), 5, 1], [nan, 5, 1]]
    refused = [[nan, nan, nan], [-999.9, nan, nan], [0.5, 5, -1], [0.5, 5, 5], [0.5, 5, 1.5]]
    monkeypatch.setattr(runners, "coded", lambda _, x: x)
    x = np.array(usable + refused)
    outputs = runners.RUNNERS[to](model, x, tmp_path)
    predict = model.predict if model.classes is None else model.predict_proba
    assert_allclose(outputs[:3].ravel(), predict([[nan, 5, "CO"]] * 3).ravel())
    assert np.isnan(outputs[3:]).all()
    if to == "onnx" and model.classes is not None:
        assert runners.onnx_outputs(model, x, tmp_path)[0][3:].tolist() == [""] * 5


def test_python_has_no_class_for_an_empty_row_and_names_what_is_wrong(tmp_path):
    model = fitted(labels())
    predict = runners.python_module(model, tmp_path)["predict"]
    X = rows([0.5, 5, "CO"], [-999.9, None, "n.d."])
    assert predict(X).tolist() == [model.predict(X[:1])[0], None]
    with pytest.warns(UserWarning, match="'co' in column 'kind'"):
        predict(rows([0.5, 5, "co"]))
    with pytest.raises(ValueError, match=r"'5 kg' in column 'b'.* 'mg'"):
        predict(rows([0.5, "5 kg", "CO"]))


def test_the_workbook_shows_why_it_has_no_number(model, tmp_path):
    X = rows([-999.9, " ", "n.d."], [0.5, 5, "co"], [0.5, "5 g", "CO"])
    assert runners.workbook(model, X, tmp_path)[:, 0].tolist() == ["", "unknown kind", "#VALUE!"]


def test_a_hundred_categories_fit_a_workbook(tmp_path):
    X = pd.DataFrame(
        {"a": np.arange(300.0), "lot": pd.Categorical([f"{n:03}" for n in range(100)] * 3)}
    )
    many = build(X, numbers(300), hidden=(1,))
    typed = X[98:100].assign(lot=[98, 99])
    assert_allclose(runners.workbook(many, typed, tmp_path)[:, 0], many.predict(X[98:100]))


def test_the_equations_state_the_codes_and_the_unit(model):
    text = " ".join(equation(model).replace("#", "").split())
    for words in ('in "mg", where -999.9 means missing', "no prediction if every input is missing"):
        assert words in text
