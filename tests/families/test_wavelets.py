from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

import actlab
from actlab.chemometrics import compress_spectra
from actlab.models.local_units import wavelet_filters, wavelet_units
from actlab.networks import Menu, Settings, WaveletFilters, rbf, wavelet_network
from actlab.plots.local_units import plot_filters, plot_wavelet_units
from actlab.stages import full_precision, run

from ..cli.commands import invoke

NM = np.arange(1000.0, 1240, 2)
TRIPLES = np.array([[2.0, 1060, 15], [-1.0, 1170, 8]])


def hat(z):
    return (1 - z**2) * np.exp(-(z**2) / 2)


def two_hats(t):
    return sum(w * hat((t - b) / a) for w, b, a in TRIPLES)


SPECTRA = pd.DataFrame(np.outer([1, 1e6, 0], two_hats(NM)), columns=[f"{t:g} nm" for t in NM])


@pytest.mark.parametrize(
    "net",
    [
        rbf(9, 4, 2),
        wavelet_network(9, 4, 2),
        WaveletFilters(9, 4, 2, Menu((actlab.activations.morlet,))),
    ],
)
def test_the_stages_equal_the_padded_network(net):
    x = np.random.default_rng(0).normal(size=(20, 9)).astype("float32")
    settings = Settings(0.4, 3)
    start = jax.jit(net.init)(jax.random.key(0), settings, x)
    params = jax.tree.map(lambda each: np.asarray(each) + np.float32(0.1), start)
    assert sum(each.size for each in jax.tree.leaves(params)) == net.size == len(net.priors()[0])
    outputs = jax.jit(net.apply)(params, x, settings)
    assert_allclose(
        jax.jit(full_precision()(run))(net.to_stages(params, settings), x), outputs, atol=1e-5
    )


def test_the_filters_quick_derivatives_are_those_of_automatic_differentiation(strict_float64):
    net, settings = WaveletFilters(9, 4, 2, Menu((actlab.activations.morlet,))), Settings(0.4, 3)
    params = jax.jit(net.init)(jax.random.key(0), settings)
    x = np.random.default_rng(0).normal(size=(5, 9))

    def value_and_slopes(apply):
        return jax.jit(lambda p: (apply(p, x, settings), *jax.jacrev(apply)(p, x, settings)))(
            params
        )

    pairs = zip(*map(value_and_slopes, (net.apply_to_first_order, net.apply)), strict=True)
    for found, expected in pairs:
        assert_allclose(found, expected, atol=1e-12)


def test_regression_recovers_translations_and_dilations():
    y = two_hats(NM) + 0.01 * np.random.default_rng(0).normal(size=len(NM))
    model = actlab.fit(NM, y, network="wavelet", hidden=2, activation="mexican_hat")
    units = wavelet_units(model).sort_values("translation")
    assert_allclose(units[["translation", "dilation"]], TRIPLES[:, 1:], atol=0.3)
    assert np.mean(np.ptp(model.predict_interval(NM), axis=0)) < 0.06
    assert plot_wavelet_units(model).get_yscale() == "log"
    plt.close()


def test_a_filter_finds_the_faint_band_that_tells_classes_apart():
    rng = np.random.default_rng(0)
    labels = rng.choice(["pure", "spiked"], 260)
    baselines = rng.normal(size=(260, 2)) @ np.stack([np.ones(len(NM)), (NM - 1100) / 100])
    band = 0.1 * np.outer(labels == "spiked", np.exp(-(((NM - 1150) / 8) ** 2) / 2))
    x = pd.DataFrame(baselines + band + 0.02 * rng.normal(size=band.shape), columns=NM)
    model = actlab.fit(x[:60], labels[:60], network="wavelet:filters", hidden=2)
    assert np.mean(model.predict(x[60:]) == labels[60:]) > 0.97
    assert np.abs(wavelet_filters(model).idxmax(axis=1).astype(float) - 1150).min() <= 6
    assert len(plot_filters(model).lines) == 2
    plt.close()
    with pytest.raises(ValueError, match="Leave 'pca:3' out"):
        actlab.fit(x, labels, network="wavelet:filters", preprocessing="pca:3")
    with pytest.raises(ValueError, match="8 or more numeric columns"):
        actlab.fit(x.iloc[:, :4], labels, network="wavelet:filters")


def test_compression_recovers_the_triples_at_any_size_and_through_gaps():
    table = SPECTRA.assign(sample=["a", "b", "blank"], fat=1.0)
    table.iloc[0, 30:33] = np.nan
    result = compress_spectra(table, 2)
    found = np.stack([result.weights, result.shifts, result.scales], axis=2)
    for triples, size in zip(found[:2], (1, 1e6), strict=True):
        assert_allclose(triples[np.argsort(triples[:, 1])] / [size, 1, 1], TRIPLES, rtol=1e-4)
    assert_allclose(result.reconstruct([1001.0])[[0, 2], 0], [two_hats(1001.0), 0], atol=1e-4)
    assert result.ratio == 20
    assert "'sample'" in result.notices[0]


def test_the_reported_errors_are_those_of_the_reconstruction():
    x = np.random.default_rng(0).normal(size=(3, len(NM))).cumsum(axis=1)
    result = compress_spectra(x, 2, axis=1e7 / NM)
    lengths = np.linalg.norm(x, axis=1)
    assert_allclose(result.errors, np.linalg.norm(x - result.reconstruct(), axis=1) / lengths)
    cosines = np.cos(np.pi * np.outer(np.arange(len(NM)) + 0.5, np.arange(6)) / len(NM))
    left = np.sqrt(np.linalg.lstsq(cosines, x.T)[1])
    assert result.curve["dct_error"].iloc[-1] == pytest.approx(np.mean(left / lengths))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (SPECTRA, {"units": 41}, "stores 123 numbers"),
        (SPECTRA, {"units": 0}, "units"),
        (SPECTRA, {"axis": np.ones(120)}, "rising or falling"),
        (SPECTRA.iloc[:, :5], {}, "at least 8"),
        (SPECTRA.replace(0, np.inf), {}, "infinity"),
    ],
)
def test_bad_spectra_are_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        compress_spectra(X, **options)


def test_the_command_writes_what_loads_and_overwrites_nothing(tmp_path):
    SPECTRA.assign(sample=["007", "=b", "c"]).to_csv(tmp_path / "nir.csv", index=False)
    out = tmp_path / "compressed"
    arguments = ["compress", tmp_path / "nir.csv", "--units", "2", "--out", out, "--no-cache"]
    assert invoke(*arguments).exit_code == 0
    rebuilt = pd.read_csv(out / "reconstructed.csv", dtype={"sample": str})
    assert rebuilt.pop("sample").tolist() == ["007", "'=b", "c"]
    assert_allclose(rebuilt, actlab.load(out / "compressed.safetensors").reconstruct())
    assert "20 to 1" in (out / "report.html").read_text()
    with pytest.raises(ValueError, match="--force"):
        invoke(*arguments, "--units", "3")


def test_compressed_spectra_of_format_1_open():
    old = actlab.load(Path(__file__).parent / "format_1" / "compressed.safetensors")
    assert_allclose(old.reconstruct()[0], hat((np.arange(12) - 5) / 2), atol=1e-4)
