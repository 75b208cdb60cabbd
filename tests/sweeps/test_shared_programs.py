"""Which tables share a compiled program, and that the padding changes no result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import actlab
from actlab.chemometrics import fit_nlpca, fit_nnpls

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_run_at_a_time")]


def table(rows, columns):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, columns))
    return x, np.sin(x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=rows)


@pytest.mark.parametrize(("short", "long"), [(4500, 9000), (100, 4096)])
def test_tables_of_other_lengths_share_the_program_of_a_grid(compilations, short, long):
    grid = {"hidden": 3, "activation": "erf", "weight_decay": 0.1, "seeds": 1}
    actlab.sweep(*table(short, 5), **grid)
    assert compilations
    compilations.clear()
    actlab.sweep(*table(long, 7), **grid)
    assert not compilations


@pytest.mark.parametrize("trainer", ["lm", "lbfgs"])
@pytest.mark.parametrize("rows", [64, 65, 4096, 4097, 17_000])
def test_a_program_for_any_length_counts_every_row_once(rows, trainer):
    x, y = table(rows, 3)
    y[-1] += 3
    linear = {"hidden": 2, "activation": "linear", "weight_decay": 1e-6, "tolerance": 1e-9}
    model = actlab.fit(x, y, **linear, trainer=trainer, dtype="float64")
    exact = make_pipeline(StandardScaler(), Ridge(1e-9)).fit(x, y)
    assert_allclose(model.predict(x[:50]), exact.predict(x[:50]), atol=2e-5)


def test_nnpls_compiles_nothing_for_one_more_column(compilations):
    fit_nnpls(*table(60, 9), components=2, hidden=1)
    compilations.clear()
    fit_nnpls(*table(60, 10), components=2, hidden=1)
    assert not compilations


def test_nonlinear_pca_trains_with_the_same_program_on_one_more_column(compilations):
    options = {"hidden": 5, "weight_decay": 0.01, "starts": 1}
    fit_nlpca(table(60, 5)[0], **options)
    assert "jit(<lambda>)" in compilations
    compilations.clear()
    fit_nlpca(table(60, 6)[0], **options)
    assert "jit(<lambda>)" not in compilations
