import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlab.data import Schema, load_example, prepare
from actlab.data.spectra import find_strays

MEAT = load_example("tecator")[0].to_numpy()[:50]


def strays(x, first=0):
    schema = Schema(tuple(f"V{first + at}" for at in range(x.shape[1])), (None,) * x.shape[1])
    return [schema.names.index(name) for name in find_strays(x, schema)]


@given(st.integers(0, 1000), st.sampled_from([0, 8, 31, 92, 100]), st.integers(1, 4))
def test_other_measurements_are_found_before_amid_and_after_a_spectrum(seed, at, count):
    others = np.random.default_rng(seed).normal([25, 0, 1e4, 3], [3, 1, 50, 1], (50, 4))
    x = np.c_[MEAT[:, :at], others[:, :count], MEAT[:, at:]]
    assert strays(x) == list(range(at, at + count))
    assert strays(x, first=900) == []  # wavelengths are believed


def test_gaps_wild_cells_and_a_change_of_detector_cut_nothing_off():
    x = MEAT + (np.arange(100) >= 60)
    x[:20, 30], x[3, 70], x[4] = np.nan, 1e6, -999
    assert strays(x) == []


@pytest.mark.parametrize(("width", "offset"), [(1, 0.02), (2, 0), (2, 0.05), (20, 0)])
def test_peaks_and_the_baseline_between_them_are_all_channels(width, offset):
    random = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(200) - np.array([[40.3], [90.3], [160.3]])) / width) ** 2))
    x = random.uniform(0.2, 1, (50, 3)) @ peaks + random.normal(0, offset, (50, 1))
    assert strays(x + random.normal(0, 0.001, x.shape)) == []


def test_a_run_of_dead_channels_is_no_jump():
    x = MEAT.copy()
    x[:, 2:30] = 0
    data = prepare(x, MEAT[:, 0] ** 2)
    assert find_strays(data.x, data.schema) == ()


def test_a_table_that_is_no_spectrum_has_no_strays():
    random = np.random.default_rng(0)
    assert strays(random.normal(size=(50, 40)) * random.lognormal(0, 3, 40)) == []
