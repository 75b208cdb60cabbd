"""Is the default recipe's account of itself true? Checked on synthetic tables of known truth.

python -m experiments.benchmarks.honesty --seed 2
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import actlab
from actlab.data import prepare

Random = np.random.Generator
Truth = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the inputs and some random weights

FRESH_ROWS = 5000
LINEAR: dict[str, Truth] = {
    "noise": lambda x, w: 0 * x[:, 0],
    "linear": lambda x, w: x @ w,
    "sparse linear": lambda x, w: x[:, 0] * w[0],
}
NONLINEAR: dict[str, Truth] = {
    "product": lambda x, w: x[:, 0] * x[:, 1] + 0.3 * x @ w / np.linalg.norm(w),
    "wave": lambda x, w: np.sin(2 * x[:, 0]) + 0.5 * x[:, 1],
    "bowl": lambda x, w: (x @ w / np.linalg.norm(w)) ** 2 + x[:, 0],
    "saturation": lambda x, w: np.tanh(3 * x[:, 0]) + np.abs(x[:, 1]),
    "peak": lambda x, w: np.exp(-(x[:, 0] ** 2) - x[:, 1] ** 2),
}
TRUTHS = LINEAR | NONLINEAR
CODES = (-999, -999.25, -9999, 9.9e37)
SLIPS = (0.001, 0.01, 10, 100, 1000)


class Table(NamedTuple):
    """Rows to sweep, and fresh rows from the same source."""

    X: pd.DataFrame
    y: pd.Series
    fresh_X: pd.DataFrame
    fresh_y: pd.Series


def split(x: np.ndarray, y: np.ndarray, rows: int) -> Table:
    X, target = pd.DataFrame(x).add_prefix("x"), pd.Series(y, name="y")
    return Table(X[:rows], target[:rows], X[rows:], target[rows:])


def response(truth: str, x: np.ndarray, noise: np.ndarray, rng: Random) -> np.ndarray:
    signal = TRUTHS[truth](x, rng.normal(size=x.shape[1]))
    return signal + (signal.std() or 1) * rng.uniform(0.2, 0.6) * noise


def independent(rng: Random, rows: int, inputs: int, truth: str) -> Table:
    correlation = rng.uniform(0, 0.5)
    own, common = (rng.normal(size=(rows + FRESH_ROWS, width)) for width in (inputs, 1))
    x = np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common
    return split(x, response(truth, x, rng.normal(size=len(x)), rng), rows)


def replicated(rng: Random, samples: int, inputs: int, truth: str, identified: bool) -> Table:
    """Each sample is measured 2 to 5 times, and the rows are shuffled in half of the tables."""
    X, y, fresh_X, fresh_y = independent(rng, samples, inputs, truth)
    sample = np.arange(samples).repeat(rng.integers(2, 6))
    sample = rng.permutation(sample) if rng.random() < 0.5 else sample
    scatter, repeatability = 10 ** rng.uniform(-3, -1.3), rng.choice([0, 0.01 * y.std()])
    X, y = X.iloc[sample].reset_index(drop=True), y.iloc[sample].reset_index(drop=True)
    X, fresh_X = (each + scatter * rng.normal(size=each.shape) for each in (X, fresh_X))
    y = y + repeatability * rng.normal(size=len(y))
    return Table(X.assign(sample=sample) if identified else X, y, fresh_X, fresh_y)


def dated(table: Table, has_dates: bool) -> Table:
    days = pd.date_range("2024-01-01", periods=len(table.X))
    return table._replace(X=table.X.assign(date=days)) if has_dates else table


def drifting(rng: Random, rows: int, inputs: int, has_dates: bool) -> Table:
    walks = rng.normal(size=(rows + rows // 3, inputs + 1)).cumsum(axis=0)
    return dated(split(walks[:, 1:], walks[:, 0], rows), has_dates)


def stationary(rng: Random, rows: int, inputs: int, truth: str, has_dates: bool) -> Table:
    """The inputs and the noise are first-order autoregressions of unit variance."""

    def series(persistence: float, width: int) -> np.ndarray:
        shocks = rng.normal(size=(200 + rows + FRESH_ROWS, width))
        return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks, axis=0)[200:]

    x, noise = series(rng.uniform(0.8, 0.95), inputs), series(rng.uniform(0.5, 0.9), 1)[:, 0]
    return dated(split(x, response(truth, x, noise, rng), rows), has_dates)


def sweep(table: Table) -> actlab.SweepResult:
    return actlab.sweep(table.X, table.y, progress=False)


def account(make: Callable[..., Table], rng: Random, *shape: object) -> dict:
    """Sweep one table, and check what it reports against fresh rows."""
    table = make(rng, *shape)
    result = sweep(table)
    low, high = result.model.predict_interval(table.fresh_X, level=0.9)
    fresh_error = result.model.evaluate(table.fresh_X, table.fresh_y).rmse
    return {
        "network wins": result.verdict.winner == "network",
        "reported / fresh error": result.verdict.error / fresh_error,
        "90 % interval covers": np.mean((low <= table.fresh_y) & (table.fresh_y <= high)),
    }


def with_gross_cells(rng: Random, rows: int, inputs: int, truth: str) -> dict:
    """Spoil one to three cells of positive measurements, and compare with the clean table."""
    X, y, fresh_X, fresh_y = independent(rng, rows, inputs, truth)
    level, offset = rng.uniform(5, 20), y.std() * rng.uniform(5, 20) - y.mean()
    clean = Table(X + level, y + offset, fresh_X + level, fresh_y + offset)
    cells, places = clean.X.join(clean.y), []
    for row in rng.choice(rows, rng.integers(1, 4), replace=False):
        column = "y" if rng.random() < 0.5 else rng.choice(clean.X.columns)
        slipped = cells.loc[row, column] * rng.choice(SLIPS)
        cells.loc[row, column] = rng.choice(CODES) if rng.random() < 0.5 else slipped
        places.append(f"row {row}, column '{column}'")
    results = sweep(clean._replace(X=cells.drop(columns="y"), y=cells["y"])), sweep(clean)
    error, clean_error = (
        each.model.evaluate(clean.fresh_X, clean.fresh_y).rmse for each in results
    )
    return {
        "error / clean table's": error / clean_error,
        "within 10 %": error < 1.1 * clean_error,
        "each cell named": all(place in " ".join(results[0].notices) for place in places),
    }


def left_alone(rng: Random, rows: int, inputs: int, truth: str, layout: str) -> dict:
    """Independent rows that only look like a series, replicates or gross errors."""
    x = rng.normal(size=(rows, inputs))
    if layout == "gridded":
        levels = [np.linspace(-2, 2, rng.integers(3, 21)) for _ in range(rng.integers(2, 4))]
        x = np.array(list(product(*levels)))
    y = response(truth, x, rng.choice([0.01, 1]) * rng.normal(size=len(x)), rng)
    if layout == "lognormal":
        sigma = rng.uniform(0.5, 1.5)
        x, y = np.exp(sigma * x), np.exp(sigma * (y - y.mean()) / y.std())
    keys = {"sorted by an input": x[:, 0], "sorted by the target": y}
    order = np.argsort(keys.get(layout, np.arange(len(y))))
    data = prepare(x[order], y[order])
    is_whole = len(data.x) == len(y) and not np.isnan(data.x).any()
    return {"left alone": is_whole and data.groups is None and not data.is_series}


class Line(NamedTuple):
    """How a table is made and judged, the values that tables take in turn, and how many to make."""

    measure: Callable[..., dict]
    axes: tuple[Iterable, ...]
    tables: int = 100


BOTH = (False, True)
RELATED = list(TRUTHS)[1:]
LAYOUTS = ("sorted by an input", "sorted by the target", "gridded", "lognormal")
LINES = {
    "linear": Line(partial(account, independent), ((50, 100, 150, 300), (3, 8), LINEAR), 200),
    "nonlinear": Line(partial(account, independent), ((150, 300), (3, 8), NONLINEAR), 40),
    "replicates": Line(partial(account, replicated), ((40, 60), (3, 8), LINEAR, BOTH)),
    "drift": Line(partial(account, drifting), ((120, 300), (3, 8), BOTH)),
    "series": Line(partial(account, stationary), ((200, 400), (3, 8), RELATED[:2], BOTH)),
    "gross": Line(with_gross_cells, ((120, 200), (3,), RELATED)),
    "nonlinear-replicates": Line(partial(account, replicated), ((60, 120), (3,), NONLINEAR, BOTH)),
    "nonlinear-series": Line(partial(account, stationary), ((300, 500), (3,), NONLINEAR, BOTH)),
    "look-alikes": Line(left_alone, ((50, 150, 1000), (2, 3, 8), TRUTHS, LAYOUTS), 1000),
}


def measure(name: str, seed: int, number: int) -> dict:
    """Make and judge one table of a line."""
    shapes = list(product(*LINES[name].axes))
    rng = np.random.default_rng([seed, list(LINES).index(name), number])
    return LINES[name].measure(rng, *shapes[number % len(shapes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=LINES, default=list(LINES))
    parser.add_argument("--tables", type=int, help="for each line, in place of its usual number")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    for name in options.only:
        numbers = range(options.tables or LINES[name].tables)
        means = pd.DataFrame(measure(name, options.seed, number) for number in numbers).mean()
        figures = ", ".join(f"{key} {mean:.3f}" for key, mean in means.items())
        print(f"{name}, {len(numbers):,} tables: {figures}", flush=True)


if __name__ == "__main__":
    main()
