"""Calling the exported files, and the command that writes them."""

import ctypes
import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import actlab
from actlab.cli import app
from actlab.export import equation, export
from actlab.export import to_workbook as layout
from actlab.export.printing import quoted
from actlab.export.to_c import in_comment
from actlab.export.to_latex import escape

from ..models.builders import build, labels, mixed_table, numbers, table
from . import runners

AWKWARD = ["=1+1", "<b>", "a*/b", "$x_$", '"""\\', "two\nlines", "what??/", "CO₂ (µg, °C)"]


@pytest.fixture(scope="module")
def awkward():
    """A classifier whose columns, categories, classes and description all have awkward names."""
    X = table(64, 7).set_axis(AWKWARD[:7], axis=1)
    X[AWKWARD[7]] = np.resize(AWKWARD[::-1], 64)
    model = build(X, pd.Series(np.resize(AWKWARD, 64)))
    return replace(model, info={"description": " ".join(AWKWARD)}), X[:8]


@pytest.fixture(scope="module")
def model():
    return build(table(), numbers())


@pytest.mark.parametrize("to", runners.RUNNERS)
def test_awkward_names_do_not_change_the_results(awkward, to, tmp_path):
    model, X = awkward
    np.testing.assert_allclose(
        runners.RUNNERS[to](model, X, tmp_path), model.predict_proba(X), atol=1e-5
    )


def test_awkward_labels_come_back_unchanged(awkward, tmp_path):
    model, X = awkward
    expected = model.predict(X).tolist()
    assert runners.python_module(model, tmp_path)["predict"](X).tolist() == expected
    assert runners.onnx_outputs(model, X, tmp_path)[0].tolist() == expected
    facts = {each.key: each.value for each in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert json.loads(facts["inputs"]) == AWKWARD

    book = runners.filled_workbook(model, X, tmp_path)
    assert [book.get_cell_value(0, row, 9) for row in range(2, 10)] == expected
    assert runners.text_cells(tmp_path / "model.xlsx") >= set(AWKWARD)

    library = runners.c_library(model, tmp_path)
    classes = (ctypes.c_char_p * 8).in_dll(library, "model_classes")
    assert [each.decode() for each in classes] == model.classes.tolist()
    library.model_code.restype = ctypes.c_double
    codes = [library.model_code(7, each.encode()) for each in (*model.schema.levels[7], "new")]
    assert codes == [*range(8), -1]


@given(st.text('*/?\\\n\r\x00\u2028"a') | st.text())
def test_quoted_text_cannot_leave_a_comment(text):
    assert quoted(text).isprintable()
    assert not any(ending in in_comment(quoted(text)) for ending in ("*/", "/*", "??"))


def test_latex_shows_names_as_text():
    assert escape(r"$x_$ 5% \input{a}") == r"\$x\_\$ 5\% \textbackslash{}input\{a\}"
    assert escape("ΔT λ₂ °C 水") == r"$\Delta$T $\lambda$$_{2}$ °C [U+6C34]"


@pytest.mark.parametrize("classes", [[3, 5], [False, True], [0.5, 1.5]])
def test_labels_keep_their_type(classes, tmp_path):
    model, X = build(table(), np.resize(classes, 60)), table()
    for predicted in (
        runners.python_module(model, tmp_path)["predict"](X),
        runners.onnx_outputs(model, X, tmp_path)[0],
    ):
        np.testing.assert_array_equal(predicted, model.predict(X), strict=True)


def test_python_takes_what_predict_takes(tmp_path):
    X = mixed_table()
    model = build(X, numbers())
    predict, row = runners.python_module(model, tmp_path)["predict"], X.iloc[0]
    shuffled = X.iloc[:, ::-1].assign(note="spare")
    for given_as in (
        shuffled,
        X.to_numpy(),
        X.to_numpy().tolist(),
        row,
        dict(row),
        list(row),
        X[:0],
    ):
        np.testing.assert_allclose(predict(given_as), model.predict(given_as), strict=True)
    with pytest.raises(ValueError, match=r"no column named \['b'\]"):
        predict(X[["a", "colour"]])
    with pytest.raises(ValueError, match="Give 3 columns"):
        predict(np.ones((4, 2)))


def test_two_c_models_link_into_one_program(model, tmp_path):
    export(model, tmp_path / "first.c")
    export(model, tmp_path / "2nd try.c")
    (tmp_path / "main.c").write_text(
        "#include <stdio.h>\n"
        "void first_predict(const double *, double *);\n"
        "void model_2nd_try_predict(const double *, double *);\n"
        "int main(void) { double x[] = {0.5, 5, 50}, a, b; first_predict(x, &a);\n"
        '  model_2nd_try_predict(x, &b); printf("%.12f %.12f", a, b); return 0; }\n'
    )
    subprocess.run([*runners.STRICT_C, *tmp_path.glob("*.c"), "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True).split()
    np.testing.assert_allclose(np.array(printed, float), model.predict([0.5, 5, 50])[0])


def test_the_workbook_hides_empty_rows_and_refuses_text(model, tmp_path):
    X = table(2).astype(object)
    X.iloc[1, 1] = "<0.05"
    book = runners.filled_workbook(model, X, tmp_path)
    assert [book.get_cell_value(0, row, 4) for row in (3, 4)] == ["#VALUE!", ""]


@pytest.mark.parametrize("limit", ["MOST_COLUMNS", "LONGEST_FORMULA"])
def test_a_model_beyond_a_sheet_is_refused(model, limit, monkeypatch, tmp_path):
    monkeypatch.setattr(layout, limit, 10)
    with pytest.raises(ValueError, match=r"xlsx cannot hold .* c, python or onnx"):
        export(model, tmp_path / "model.xlsx")


def test_a_linear_model_is_one_equation_in_raw_units():
    X = table()
    fitted = actlab.sweep(X, 3 + 20 * X["a"] - 0.5 * X["c"], hidden=1, seeds=1, max_steps=2)
    last = equation(fitted.linear_model, digits=3).splitlines()[-1]
    assert re.fullmatch(r"y1 = 20\*x1( . \S+e-\d+\*x2)? - 0.5\*x3 \+ 3", last)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "model.f90"}, "does not tell the format"),
        ({"path": "model.c", "to": "fortran"}, "Cannot export to 'fortran'"),
        ({"path": "model.c", "digits": 3}, "digits is for latex and text"),
        ({"path": "model.tex", "digits": 0}, "from 1 to 17"),
        ({"path": "absent/model.c"}, "Cannot write"),
        ({"path": "model.c", "model": "a string"}, "A str cannot be exported"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        export(**{"model": model} | arguments)


def test_the_command_writes_prints_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = build(table(), labels())
    model.save("m.safetensors")

    def run(options):
        return CliRunner().invoke(app, ["export", "m.safetensors", *options.split()])

    assert run("").stdout == equation(model)
    assert run("--to python --out m.code").exit_code == 0
    assert "def predict_proba" in (tmp_path / "m.code").read_text("utf-8")
    assert "--force" in str(run("--to c --out m.code").exception)
    assert run("--to c --out m.code --force").exit_code == 0
    assert "int m_predict" in (tmp_path / "m.code").read_text("utf-8")
    assert "overwrite the model" in str(run("--to c --out m.safetensors --force").exception)
    assert "Add --out" in str(run("--to onnx").exception)
