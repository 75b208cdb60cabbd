"""The notebooks, the sweep script and the docstrings' examples run as they are."""

import doctest
import runpy
import sys
from importlib import import_module
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    path for path in sorted(ROOT.glob("actlab/**/*.py")) if b">>>" in path.read_bytes()
]


# What each notebook's text says about its output, checked in a cell added at the end.
CLAIMS = {
    "first_sweep": """
assert result.best["hidden"] == 16 and result.verdict.winner == "network"
assert result.verdict.error < result.summary["rmse"].min()
""",
    "new_activation": """
assert len(actlab.activations.analyse(first_draft).trouble) == 2
assert not actlab.activations.analyse(ripple).trouble
errors = comparison.by_table.pivot(index="activation", columns="table", values="error")
assert errors["wave"]["ripple"] < 0.8 * errors["wave"].drop("ripple").min()
assert errors["concrete"].max() < 1.25 * errors["concrete"].min()
""",
    "backpropagation": """
assert abs(hidden_deltas).max() < abs(output_delta)
assert momentum_errors[len(plain_errors) // 3] < plain_errors[-1] < 0.1
assert np.allclose(net.apply(trained, patterns)[:, 0], targets, atol=0.1)
""",
    "nir_calibration": """
network, linear = (each.evaluate(X_test, y_test).rmse for each in models.values())
assert network < linear / 2
assert list(checked["outside_domain"]) == [False, True]
assert not checked.loc["spoiled", "low"] < y_test.iloc[0] < checked.loc["spoiled", "high"]
""",
    "nonlinear_pca": """
assert abs(pd.Series(time).corr(pd.Series(model.transform(X)[:, 0]), "spearman")) > 0.99
assert errors["nonlinear PCA"] < 0.02
assert alarms["nonlinear PCA"][50:].sum() >= 45 and alarms["PCA"][50:].sum() <= 5
assert model.contributions(faulty).mean().idxmax() == "C"
""",
    "system_identification": """
narx, arx = errors["level"]["NARX"], errors["level"]["ARX"]
assert narx["free-run RMSE"] < 0.05 and arx["free-run RMSE"] > 2.5 * arx["one-step RMSE"]
assert settled[0] < 0 and abs(model.simulate(np.full(300, 0.5))[-1] - 1.25**2) < 0.15
""",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_draws_and_shows_what_it_says(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[path.stem]))
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]


def test_the_sweep_script_names_its_device(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script"])
    runpy.run_path(str(ROOT / "experiments/hidden_by_steepness.py"))
    assert capsys.readouterr().out.startswith("Device: ")


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_docstrings_example_holds(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted
    assert not failed
