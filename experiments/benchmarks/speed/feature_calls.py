"""The other features on synthetic data, by actlab and by the usual peer. Each returns its error.

As a script it makes one call, so that the whole process can be timed.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.benchmarks.speed.workloads import synthetic_spectra, synthetic_table

TEST_ROWS = 500
HIDDEN, CENTRES, STEEPNESS = [2, 4, 8, 16], [8, 16, 32, 64], [0.2, 0.4]


class Split(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray

    def error(self, predictions: Any) -> float:
        return float(np.sqrt(np.mean((np.ravel(predictions) - self.test_y.ravel()) ** 2)))


def split(make: Callable[..., tuple]) -> Callable[[int, int], Split]:
    def data(rows: int, columns: int) -> Split:
        x, y = make(rows + TEST_ROWS, columns)
        return Split(x[:rows], y[:rows], x[rows:], y[rows:])

    return data


def tanks(samples: int, _: int) -> tuple[np.ndarray, np.ndarray]:
    """Two tanks in series that drain by gravity."""
    rng = np.random.default_rng(0)
    u, upper, lower, y = np.repeat(rng.uniform(0.3, 2, samples // 20 + 1), 20)[:samples], 1, 1, []
    for flow in u:
        upper, lower = upper + 0.2 * (flow - upper**0.5), lower + 0.2 * (upper**0.5 - lower**0.5)
        y.append(lower)
    return u[:, None], np.array(y)[:, None] + 0.02 * rng.normal(size=(samples, 1))


def arc(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy points on one curve, and the points themselves."""
    rng = np.random.default_rng(0)
    clean = np.sin(rng.uniform(0, 3, (rows, 1)) + np.arange(columns))
    return clean + 0.05 * rng.normal(size=clean.shape), clean


def doses(curves: int, points: int) -> Split:
    rng, x = np.random.default_rng(0), np.geomspace(0.01, 100, points)
    true = rng.uniform([0, 0.8, 0.3, 0.7], [0.2, 1.5, 3, 2], (max(curves, 1), 4))
    clean = logistic(x, *true.T[..., None])
    return Split(x, clean + 0.03 * rng.normal(size=clean.shape), x, clean)


def logistic(x: Any, bottom: Any, top: Any, middle: Any, hill: Any) -> Any:
    return bottom + (top - bottom) / (1 + (middle / x) ** hill)


def mlp(**options: Any) -> Any:
    from sklearn.neural_network import MLPRegressor

    options = {"activation": "tanh", "hidden_layer_sizes": 8} | options
    return MLPRegressor(solver="lbfgs", max_iter=500, alpha=0.1, random_state=0, **options)


def scaled(*steps: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), *steps)


def searched(data: Split, model: Any, jobs: int = -1, **grid: Any) -> float:
    from sklearn.model_selection import GridSearchCV

    search = GridSearchCV(model, grid, n_jobs=jobs).fit(data.x, data.y)
    return data.error(search.predict(data.test_x))


def identify(data: Split, **options: Any) -> float:
    from actlab.dynamics import identify

    return data.error(identify(data.x, data.y, **options).simulate(data.test_x, data.test_y[:50]))


def sysidentpy(data: Split) -> float:
    """Polynomial NARX, with the degree and lags chosen on the last fifth."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS

    def error(part: Split, degree: int, lags: int) -> float:
        model = FROLS(ylag=lags, xlag=lags, n_info_values=20, basis_function=Polynomial(degree))
        model.fit(X=np.roll(part.x, -1), y=part.y)  # its lags of the input start at 1
        run = model.predict(X=np.roll(part.test_x, -1), y=part.test_y[:lags])
        return np.nan_to_num(part.error(run), nan=np.inf)

    cut = int(0.8 * len(data.x))
    inner = Split(data.x[:cut], data.y[:cut], data.x[cut:], data.y[cut:])
    return error(data, *min([(2, 3), (2, 5), (3, 3), (3, 5)], key=lambda at: error(inner, *at)))


def nlpca(data: Split) -> float:
    from actlab.chemometrics import fit_nlpca

    model = fit_nlpca(data.x, factors=1)
    return data.error(model.inverse_transform(model.transform(data.test_x)))


def autoencoder(data: Split) -> float:
    sizes = [(units, 1, units) for units in HIDDEN]
    return searched(data._replace(y=data.x), mlp(), hidden_layer_sizes=sizes)


def nnpls(data: Split) -> float:
    from actlab.chemometrics import fit_nnpls

    return data.error(fit_nnpls(data.x, data.y).predict(data.test_x))


def components_and_mlp(data: Split) -> float:
    from sklearn.decomposition import PCA

    return searched(data, scaled(PCA(), mlp()), pca__n_components=range(2, 11))


def swept(**grid: Any) -> Callable[[Split], float]:
    def call(data: Split) -> float:
        import actlab

        result = actlab.sweep(data.x, data.y, **grid, seeds=1, committee=1)
        return data.error(result.model.predict(data.test_x))

    return call


def kernels_and_ridge(data: Split) -> float:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import RidgeCV

    model = scaled(Nystroem(random_state=0), RidgeCV(np.logspace(-8, 2, 20)))
    gammas = [each**2 / 2 for each in STEEPNESS]
    return searched(data, model, nystroem__n_components=CENTRES, nystroem__gamma=gammas)


def mlp_search(data: Split) -> float:
    return searched(data, scaled(mlp()), mlpregressor__hidden_layer_sizes=HIDDEN)


def curves(data: Split) -> float:
    from actlab.curves import fit_curve

    fit = fit_curve("logistic4", data.x, np.squeeze(data.y))
    return data.error(fit.predict(data.x))


def scipy_curves(data: Split) -> float:
    from scipy.optimize import curve_fit

    found = [curve_fit(logistic, data.x, y, [0, 1, 1, 1], maxfev=10_000)[0] for y in data.y]
    return data.error([logistic(data.x, *each) for each in found])


def activations(data: Split) -> None:
    import actlab

    names = ["tanh", "sigmoid", "relu"]
    actlab.compare_activations([(data.x, data.y)], names, hidden=8, steepness=1, seeds=5)


def cross_validation(data: Split) -> None:
    names = ["tanh", "logistic", "relu"]
    searched(
        data, scaled(mlp()), mlpregressor__activation=names, mlpregressor__random_state=range(5)
    )


def estimator_search(data: Split) -> float:
    from actlab.estimators import NetRegressor

    return searched(data, NetRegressor(weight_decay=0.1), jobs=1, hidden=HIDDEN)


def saved(*names: str) -> Callable[[Split], None]:
    def call(data: Split) -> None:
        import actlab

        model = actlab.fit(data.x, data.y, hidden=8, weight_decay=0.1)
        with tempfile.TemporaryDirectory() as folder:
            for path in (Path(folder, name) for name in names):
                model.report(path, data.x, data.y) if path.suffix == ".html" else model.export(path)

    return call


def inspection(data: Split) -> None:
    from sklearn.inspection import PartialDependenceDisplay, permutation_importance
    from sklearn.metrics import PredictionErrorDisplay

    model = scaled(mlp()).fit(data.x, data.y)
    permutation_importance(model, data.x, data.y)
    displays = [
        PredictionErrorDisplay.from_estimator(model, data.x, data.y),
        PartialDependenceDisplay.from_estimator(model, data.x, range(data.x.shape[1])),
    ]
    for display in displays:
        with tempfile.TemporaryFile() as file:
            display.figure_.savefig(file)


def to_onnx(data: Split) -> None:
    from skl2onnx import to_onnx

    to_onnx(scaled(mlp()).fit(data.x, data.y), data.x[:1]).SerializeToString()


class Feature(NamedTuple):
    """`sizes` are the rows and columns of a small and a large case. `package` has the peer."""

    data: Callable[[int, int], Split]
    sizes: list[tuple[int, int]]
    ours: Callable[[Split], float | None]
    peer: Callable[[Split], float | None]
    package: str = "sklearn"


TABLES = split(synthetic_table), [(200, 8), (10_000, 8)]
FEATURES = {
    "identify": Feature(split(tanks), [(1024, 1), (20_000, 1)], identify, sysidentpy, "sysidentpy"),
    "first-look": Feature(
        split(tanks),
        [(1024, 1), (20_000, 1)],
        partial(identify, lags=4, hidden=4, committee=4),
        sysidentpy,
        "sysidentpy",
    ),
    "nlpca": Feature(split(arc), [(200, 4), (5000, 10)], nlpca, autoencoder),
    "nnpls": Feature(
        split(synthetic_spectra), [(150, 100), (2000, 300)], nnpls, components_and_mlp
    ),
    "rbf": Feature(
        *TABLES, swept(network="rbf", hidden=CENTRES, steepness=STEEPNESS), kernels_and_ridge
    ),
    "wavelet": Feature(*TABLES, swept(network="wavelet", hidden=HIDDEN), mlp_search),
    "curves": Feature(doses, [(1, 24), (10_000, 24)], curves, scipy_curves, "scipy"),
    "activations": Feature(*TABLES, activations, cross_validation),
    "estimators": Feature(*TABLES, estimator_search, mlp_search),
    "report": Feature(*TABLES, saved("report.html"), inspection),
    "export": Feature(*TABLES, saved("m.onnx", "m.c", "m.py", "m.xlsx"), to_onnx, "skl2onnx"),
}

if __name__ == "__main__":
    name, contender, rows, columns = sys.argv[1:]
    warnings.simplefilter("ignore")
    feature = FEATURES[name]
    print(getattr(feature, contender)(feature.data(int(rows), int(columns))))
