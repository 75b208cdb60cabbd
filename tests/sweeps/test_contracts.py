"""A contract is accepted wherever its name is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import actlab
from actlab.estimators import SweepRegressor
from actlab.families import Axis, Family
from actlab.networks import FREE, Priors
from actlab.stages import Dense
from actlab.training import LBFGS, LevenbergMarquardt, State

from ..reports.reading import written
from .samples import FOLDS, X, Y, named_classes

SMALL = {"hidden": 4, "weight_decay": 0.1, "seeds": 1, "cv": FOLDS}


class Line(NamedTuple):
    weights: Any
    bias: Any


@dataclass(frozen=True)
class Linear:
    inputs: int

    @property
    def size(self):
        return self.inputs + 1

    def init(self, key, settings=None, data=None):
        return Line(jnp.zeros((self.inputs, 1)), jnp.zeros(1))

    def apply(self, params, x, settings=None):
        return x @ params.weights + params.bias

    def priors(self):
        return Priors(np.array([0] * self.inputs + [FREE]))

    def to_stages(self, params, settings=None):
        return (Dense(*params),)


@dataclass(frozen=True)
class GradientDescent:
    max_steps: int = 300
    patience: int = 10

    def init(self, problem):
        return State.at_start(problem, None)._replace(value=problem.penalised(problem.start))

    def step(self, problem, state):
        rate = problem.learning_rate / problem.objective.observations
        theta = state.theta - rate * jax.grad(problem.penalised)(state.theta)
        return state._replace(theta=theta, value=problem.penalised(theta))


class Funnel(Family):
    axes = (Axis("depth", int, 1, is_shape=True),)

    def network(self, cell, context):
        hidden = [cell.hidden[0] // 2**layer for layer in range(cell.parameters["depth"])]
        return actlab.mlp([context.inputs, *hidden, context.outputs], cell.activation[0])


def ridge(penalty):
    return make_pipeline(StandardScaler(), Ridge(penalty)).fit(X, Y).predict(X)


@pytest.mark.parametrize(("given", "name"), [(LevenbergMarquardt(), "lm"), (LBFGS(), "lbfgs")])
def test_actlabs_own_objects_fit_as_their_names_do(given, name):
    by_object = actlab.fit(X, Y, network=actlab.mlp("3-4-1 tl"), trainer=given)
    assert_array_equal(by_object.predict(X), actlab.fit(X, Y, hidden=4, trainer=name).predict(X))


def test_a_perceptron_keeps_its_options():
    network = actlab.mlp("3-2-1 tl", linear_path=True, learn="steepness")
    result = actlab.sweep(X, Y, network=network, weight_decay=0.1, seeds=1, cv=FOLDS, max_steps=2)
    assert result.summary["weights"].max() == network.size


def test_a_network_and_a_trainer_of_your_own_solve_ridge_regression(tmp_path):
    options = {"weight_decay": 30.0, "learning_rate": 0.2}
    model = actlab.fit(X, Y, network=Linear(3), trainer=GradientDescent(), **options)
    model.save(tmp_path / "model.safetensors")
    assert_allclose(actlab.load(tmp_path / "model.safetensors").predict(X), ridge(30), atol=1e-4)


def test_a_network_of_your_own_is_swept_over_its_penalty():
    result = actlab.sweep(X, Y, network=Linear(3), weight_decay=[0.1, 1e4], seeds=1, cv=FOLDS)
    assert result.best["weight_decay"] == 0.1
    assert_allclose(result.model.predict(X), ridge(0.1), atol=1e-3)


def test_a_family_of_your_own_sweeps_its_own_axis():
    result = actlab.sweep(X, Y, network=Funnel(), parameters={"depth": [1, 2]}, **SMALL)
    networks = result.summary.query("model == 'network'").set_index("depth")
    assert networks["weights"].to_dict() == {1: 4 * 4 + 5, 2: 4 * 4 + 2 * 5 + 3}
    assert "depth" in result.varied
    again = actlab.fit(X, Y, network=Funnel(), **result.best)
    assert_allclose(again.predict(X), result.model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": actlab.mlp("5-4-1")}, "has 5 inputs"),
        ({"network": Linear(5)}, "data have 3 inputs"),
        ({"network": Linear(3), "hidden": 4}, "leave out hidden"),
        ({"network": Funnel}, r"Funnel\(\)"),
        ({"network": Funnel(), "parameters": {"dept": 2}}, "no parameter 'dept'. It has 'depth'"),
        ({"parameters": {"hidden": 2}}, "own keywords"),
        ({"trainer": LevenbergMarquardt}, r"LevenbergMarquardt\(\)"),
        ({"trainer": LBFGS(), "learning_rate": 0.1}, "takes no learning_rate"),
        ({"trainer": GradientDescent(), "tolerance": 0.1}, "no field tolerance"),
    ],
)
def test_a_broken_contract_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        actlab.fit(X, Y, **options)


def test_baselines_are_scored_on_the_same_folds_but_never_handed_over(tmp_path):
    forest = ExtraTreesRegressor(20, random_state=0)
    result = actlab.sweep(X, Y, **SMALL | {"weight_decay": 1e3}, baselines={"forest": forest})
    expected = cross_val_predict(forest, X, Y, cv=FOLDS)
    assert_allclose(result.predictions["forest"], expected)
    assert result.summary["model"][0] == "forest"
    assert_allclose(result.summary["rmse"][0], np.sqrt(np.mean((expected - Y) ** 2)))
    assert result.model.info["kind"] == "network"
    assert not hasattr(forest, "estimators_")
    assert "'forest' does better" in " ".join(str(result).split())
    assert "forest" in written(result, tmp_path).tables[0][1]


def test_a_baseline_for_classes_is_scored_by_its_probabilities():
    classes, rival = named_classes(X), LogisticRegression()
    errors = actlab.sweep(X, classes, **SMALL, baselines=[rival]).summary.set_index("model")
    expected = log_loss(
        classes, cross_val_predict(rival, X, classes, cv=FOLDS, method="predict_proba")
    )
    assert_allclose(errors.loc["LogisticRegression", "log_loss"], expected)


def test_baselines_get_gaps_categories_and_weights_as_they_can_use_them():
    mixed = X.assign(a=X["a"].mask(X.index == 3), c=np.where(X["c"] > 0, "high", "low"))
    by_name = make_column_transformer((OneHotEncoder(), ["c"]), ("passthrough", ["b"]))
    baselines = {"plain": LinearRegression(), "own": make_pipeline(by_name, LinearRegression())}
    weights = np.exp(X["b"])
    found = SweepRegressor(**SMALL, baselines=baselines).fit(mixed, Y, weights).result_.predictions
    assert_allclose(found["plain"], found["MLR"])
    routed = {"linearregression__sample_weight": weights}
    expected = cross_val_predict(baselines["own"], mixed, Y, cv=FOLDS, params=routed)
    assert_allclose(found["own"].sort_index(), expected)


@pytest.mark.parametrize(
    ("baselines", "message"),
    [
        ({"PLS": Ridge()}, "use the name 'PLS'"),
        ({"ridged": Ridge}, "must be a scikit-learn estimator"),
        ([Ridge(), Ridge(2)], "two of one class"),
        ({"classes": LogisticRegression()}, "'classes' failed"),
    ],
)
def test_a_faulty_baseline_is_named(baselines, message):
    with pytest.raises(ValueError, match=message):
        actlab.sweep(X, Y, **SMALL, baselines=baselines)
