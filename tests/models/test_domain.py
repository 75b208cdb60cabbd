import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from actlab.data import Schema
from actlab.models import Domain

from .builders import spectra, table


def fit(x):
    return Domain.fit(x, Schema(tuple(map(str, range(x.shape[1]))), (None,) * x.shape[1]))


def skewed(rows, columns, seed):
    return np.random.default_rng(seed).exponential(size=(rows, columns))


def noise(rows, columns, seed):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@pytest.mark.parametrize(
    ("draw", "rows", "columns"),
    [(table, 30, 5), (skewed, 30, 5), (table, 1000, 10), (spectra, 60, 400), (noise, 60, 400)],
)
def test_few_fresh_rows_are_flagged(draw, rows, columns):
    samples = (np.asarray(draw(rows + 300, columns, seed)) for seed in range(20))
    assert np.mean([fit(x[:rows]).outside(x[rows:]) for x in samples]) < 0.05


@pytest.mark.parametrize("rows", [30, 1000, 20_000])
def test_rows_out_of_range_or_off_the_cloud_are_flagged(rows):
    x = noise(rows, 2, 0) @ [[1, 1], [0, 0.05]]
    new = np.array([[0.5, 0.5], [np.nan, 0], [0.7, -0.7], [12, 12], [1e300, 0]])
    assert fit(x).outside(new).tolist() == [False, False, True, True, True]


def test_a_new_band_within_range_is_flagged():
    x = spectra(60, 400).to_numpy()
    domain = fit(x)
    contaminated = domain.typical + 0.05 * np.exp(-(((np.arange(400) - 120) / 5) ** 2))
    assert ((x.min(axis=0) < contaminated) & (contaminated < x.max(axis=0))).all()
    assert domain.outside(np.stack([x.mean(axis=0), contaminated])).tolist() == [False, True]


def test_flags_do_not_depend_on_units():
    x, new = noise(50, 4, 0), 2 * noise(300, 4, 1)
    units = np.array([1e-200, 1, 1e200, -3])
    assert_array_equal(fit((x + 100) * units).outside((new + 100) * units), fit(x).outside(new))


def test_degenerate_columns():
    a = noise(40, 1, 0)[:, 0]
    x = np.column_stack([a, a, np.full(40, 14.62), np.full(40, np.nan), np.arange(40) == 3])
    domain = fit(x)
    assert not domain.outside(x.astype(np.float32).astype(float)).any()
    assert domain.outside(np.array([[0, 0, 14.7, 0, 0], [0, 0.5, 14.62, 0, 0]])).all()


@pytest.mark.parametrize("rows", [1, 2, 5, 10])
def test_tiny_tables_contain_their_own_rows(rows):
    x = noise(rows, 3, 0)
    assert not fit(x).outside(x).any()


def test_the_summary_matches_numpy_despite_gaps():
    x = np.where(noise(101, 3, 1) > 1, np.nan, noise(101, 3, 0))
    domain = fit(x)
    assert_allclose(domain.typical, np.nanmedian(x, axis=0))
    assert_allclose(domain.deviation, np.nanstd(x, axis=0))
    assert_array_equal(domain.quantiles[[0, -1]], [np.nanmin(x, axis=0), np.nanmax(x, axis=0)])


def test_a_subsampled_table_keeps_its_exact_range_and_no_rows():
    x = noise(50_000, 3, 0)
    domain = fit(x)
    assert_array_equal(domain.quantiles[-1], x.max(axis=0))
    assert sum(np.size(array) for array in vars(domain).values()) < 150


def test_a_row_with_much_missing_is_flagged_unless_training_rows_were_like_it():
    x = spectra(60, 1000).to_numpy()
    new = np.tile(x.mean(axis=0), (3, 1))
    new[0, 7], new[1, 300:325], new[2, ::40] = np.nan, np.nan, np.nan
    assert fit(x).outside(new).tolist() == [False, True, True]
    assert not fit(np.where(noise(60, 1000, 0) > 1.5, np.nan, x)).outside(new).any()
