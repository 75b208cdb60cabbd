"""Spectra with other inputs beside them, and with dead channels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from scipy.stats import zscore

import actlab
from actlab.data import Preprocessing, looks_like_spectra, prepare
from actlab.data.preprocessing import spectrum_notices
from actlab.data.spectra import find_spectrum
from actlab.models.wiring import input_names, wirings
from actlab.stages import run

from ..export.runners import RUNNERS
from ..models.builders import build, numbers, spectra
from ..reports.reading import written

X, Y = spectra(), numbers()
RANDOM = np.random.default_rng(2)
TEMPERATURE, PH = RANDOM.normal(25, 3, 60), RANDOM.uniform(3, 9, 60)
FORMS = ["{:g}", "nm_{:g}", "X{:g}", "{:g} nm", "{:g} cm-1", "ch2_{:g}", "{:.4e}"]


def transform(spec, table, train=slice(None)):
    data, option = prepare(table, Y), Preprocessing.parse(spec)
    z = run(option.fit(data.x[train], data.y[train], data.schema), data.x)
    assert z.shape[1] == option.width(data.schema)
    return z


def with_others(table, at=(0, 20)):
    table = table.copy()
    table.insert(at[1], "pH 1", PH)
    table.insert(at[1], "colour", np.resize(["red", "blue"], 60))
    table.insert(at[0], "temperature", TEMPERATURE)
    return table


@given(
    st.sampled_from(["snv", "msc", "centre", "savgol:7:2:1+centre+pca:4", "snv+centre+pls:3"]),
    st.sampled_from(FORMS),
    st.lists(st.integers(0, 40), min_size=2, max_size=2).map(sorted),
)
def test_other_inputs_join_autoscaled_after_the_spectrum(spec, form, at):
    pure, train = X.set_axis([form.format(900 + k / 2) for k in range(40)], axis=1), slice(45)
    z, others = transform(spec, with_others(pure, at), train), np.c_[TEMPERATURE, PH]
    assert_allclose(z[:, :-4], transform(spec, pure, train), atol=1e-8)
    assert_allclose(z[:, -4:-2], (others - others[train].mean(0)) / others[train].std(0))


@given(st.sets(st.integers(1, 38), min_size=1, max_size=6), st.sampled_from([0.0, np.nan]))
def test_dead_channels_keep_the_axis_even(dead, value):
    is_dead = np.isin(np.arange(40), list(dead))
    bridged = X.mask(np.tile(is_dead, (60, 1))).interpolate(axis=1)
    expected = zscore(savgol_filter(bridged, 9, 2, 1)[:, ~is_dead])
    table = X.mask(np.tile(is_dead, (60, 1)), value)
    assert_allclose(transform("savgol:9:2:1", table.to_numpy()), expected, atol=1e-9)
    assert_allclose(transform("savgol:9:2:1", with_others(table))[:, :-4], expected, atol=1e-9)


@pytest.mark.parametrize("at", [0, 20, 40])
def test_an_array_is_split_by_its_values(at):
    spec, pure = "snv+savgol:7:2:1+centre+pca:4", X.assign(**{"920": 0.0}).to_numpy()
    mixed = np.insert(pure, at, TEMPERATURE, axis=1)
    expected = np.c_[transform(spec, pure), zscore(TEMPERATURE)]
    assert_allclose(transform(spec, mixed), expected, atol=1e-8)
    schema = prepare(mixed, Y).schema
    assert schema.from_dict(schema.to_dict()).strays == (f"x{at}",)


def test_a_dead_channel_at_an_end_is_simply_left_out():
    expected = transform("savgol", X.iloc[:, 1:])
    assert_array_equal(transform("savgol", X.assign(**{"900": 0.0})), expected)


def test_two_long_spectra_are_both_channels_and_a_few_sensors_are_not():
    both = pd.concat([X.add_prefix("nir"), X.add_prefix("mir")], axis=1)
    data = prepare(both.assign(T1=TEMPERATURE, T2=PH), Y)
    assert find_spectrum(data.schema).others == ("T1", "T2")
    assert looks_like_spectra(data.x, data.schema)


def test_a_notice_names_the_spectrum_only_where_it_matters():
    schema, snv = prepare(with_others(X), Y).schema, Preprocessing.parse("snv")
    assert spectrum_notices([snv], schema) == [
        "Took 40 columns from '900' to '978' as the spectrum, "
        "and kept 'temperature', 'pH 1' out of its preprocessing."
    ]
    assert not spectrum_notices([Preprocessing.parse("pca:3")], schema)
    assert not spectrum_notices([snv], prepare(X, Y).schema)


MIXED = with_others(X.assign(**{"920": 0.0}))


@pytest.fixture(scope="module")
def model():
    return build(MIXED, Y, preprocessing="snv+savgol:3:2:1+centre+pca:2", members=2)


@pytest.mark.parametrize("to", RUNNERS)
def test_such_a_model_is_exported(model, to, tmp_path):
    actual = RUNNERS[to](model, MIXED[:3], tmp_path)
    assert_allclose(actual[:, 0], model.predict(MIXED[:3]), rtol=1e-6)


def test_such_a_model_is_saved_explained_and_reported(model, tmp_path):
    model.save(tmp_path / "model")
    assert_array_equal(actlab.load(tmp_path / "model").predict(MIXED), model.predict(MIXED))
    names = input_names(model, wirings(model)[0].preprocessing)
    assert names[:4] == ["component 1", "component 2", "temperature", "pH 1"]
    spectrum, bars, _ = written(model, tmp_path).pictures
    assert "input, 900 to 978" in spectrum
    assert {"temperature", "pH 1", "colour"} <= set(bars)
