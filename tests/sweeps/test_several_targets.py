"""Several numeric targets: a model for each, or one network with a noise level for each."""

import pickle
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import actlab
from actlab import plots
from actlab.models.by_target import one_per_target
from actlab.stages import Dense, Mean

from ..export.runners import RUNNERS
from ..models.builders import build, mixed_table

X = mixed_table()
Y = pd.DataFrame(np.random.default_rng(2).normal(50, 10, (60, 3)), columns=["mass", "cost", "life"])


@pytest.fixture(scope="module")
def alone():
    """A committee of two shapes, a linear model, and a committee of one shape."""
    linear = build(X, Y["cost"])
    line = Dense(np.array([[[1.0], [-2.0], [0.5], [3.0], [0.0]]]), np.array([[50.0]]))
    preprocessing = next(at for at, each in enumerate(linear.stages) if isinstance(each, Dense))
    return {
        "mass": build(X, Y["mass"], {"hidden": (3,), "members": 2}, {"hidden": (2, 2)}),
        "cost": replace(linear, stages=(*linear.stages[:preprocessing], line, Mean())),
        "life": build(X, Y["life"], hidden=(2,), members=2, shortcut=True, seed=1),
    }


@pytest.fixture(scope="module")
def joined(alone):
    stages = one_per_target([each.stages[:-1] for each in alone.values()])
    return replace(build(X, Y), stages=(*stages, Mean()))


def rows_of(table, column, name):
    return table[table[column] == name].reset_index(drop=True)


def test_each_target_is_predicted_as_alone_however_the_model_travels(joined, alone, tmp_path):
    expected = np.column_stack([each.predict(X) for each in alone.values()])
    joined.save(tmp_path / "model.actlab")
    for model in joined, actlab.load(tmp_path / "model.actlab"), pickle.loads(pickle.dumps(joined)):
        assert_allclose(model.predict(X), expected, rtol=1e-10)
    with jax.enable_x64(True):
        module, variables = joined.to_flax()
        assert_allclose(module.apply(variables, joined.schema.encode(X)), expected, rtol=1e-8)
    count = sum(len(each.to_flax()[1]["params"]) for each in alone.values())
    assert len(variables["params"]) == count


@pytest.mark.parametrize("to", RUNNERS)
def test_every_export_predicts_each_target(joined, to, tmp_path):
    assert_allclose(RUNNERS[to](joined, X[:5], tmp_path), joined.predict(X[:5]), rtol=1e-4)


@pytest.mark.parametrize(
    "explain",
    [
        lambda model, y: model.sensitivities(),
        lambda model, y: model.profiles(inputs=iter(["a", "colour"]), points=3),
        lambda model, y: model.importance(X, y, repeats=1),
        lambda model, y: model.olden(),
        lambda model, y: model.garson(),
    ],
    ids=["sensitivities", "profiles", "importance", "olden", "garson"],
)
def test_each_target_is_explained_by_its_own_members(joined, alone, explain):
    table = explain(joined, Y)
    assert table["output"].tolist()[:6] == 2 * list(Y)
    for name, model in alone.items():
        assert_frame_equal(rows_of(table, "output", name), explain(model, Y[name]))


def test_units_and_layers_are_listed_under_their_target(joined, alone):
    shapes, found = joined.shapes(), joined.diagnose(X, Y)
    assert found.layers["target"].unique().tolist() == list(Y)
    for name in "mass", "life":
        own = alone[name].diagnose(X, Y[name])
        pairs = (shapes, alone[name].shapes()), (found.units, own.units), (found.layers, own.layers)
        for table, expected in pairs:
            assert_frame_equal(rows_of(table, "target", name).drop(columns="target"), expected)
    assert "life" in repr(found)
    ticks = plots.plot_gradients(found, ax=Figure().subplots()).get_xticklabels()
    assert "cost\nlayer 0" in [tick.get_text() for tick in ticks]


def test_a_member_is_chosen_within_its_target(joined, alone):
    assert_frame_equal(
        joined.contributions("a", member=1, target="life"),
        alone["life"].contributions("a", member=1),
    )
    with pytest.raises(ValueError, match="'cost' is not predicted by one"):
        joined.contributions("a", target="cost")

    def texts(model, **choice):
        ax = plots.plot_network_diagram(model, ax=Figure().subplots(), **choice)
        return [text.get_text() for text in ax.texts]

    for name, model in alone.items():
        assert texts(joined, target=name) == texts(model)


def test_a_target_of_pure_noise_does_not_blur_a_precise_one_in_the_same_network():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (1100, 3))
    noise = random.normal(size=(1100, 2)) * [0.05, 1]
    y = noise + np.outer(np.sin(2 * x[:, 0]) + 0.5 * x[:, 1], [1, 0])
    model = actlab.fit(x[:100], y[:100], hidden=8)
    errors = np.sqrt(np.mean((model.predict(x[100:]) - y[100:]) ** 2, axis=0))
    assert (errors < [0.07, 1.25]).all()
    low, high = model.predict_interval(x[100:])
    assert_allclose(np.mean((low < y[100:]) & (y[100:] < high), axis=0), 0.9, atol=0.08)
