"""Estimators over `actlab.fit` and `actlab.sweep`."""

from typing import Any

from actlab import sweeps
from actlab.estimators.base import Classifier, Regressor, Supervised, estimator
from actlab.families.options import Method, SearchOptions
from actlab.models import Model


@estimator
class _Training(Method, Supervised):
    hidden: Any = None
    activation: Any = None
    steepness: Any = None
    weight_decay: Any = "auto"
    learning_rate: Any = None
    parameters: Any = None


@estimator
class _Net(_Training):
    preprocessing: str | None = None
    committee: int = 1

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> Model:
        return sweeps.fit(X, y, task=self._task, **options)


@estimator
class _Sweep(SearchOptions, _Training):
    preprocessing: Any = "auto"
    baselines: Any = None
    progress: bool | None = False

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> Model:
        self.result_ = sweeps.sweep(X, y, task=self._task, **options)
        self.best_params_ = dict(self.result_.best)
        return self.result_.model


class NetRegressor(_Net, Regressor):
    """One network, or a committee of them, for numeric targets.

    The parameters are those of `actlab.fit`, with `random_state` for `seed`.

    Attributes:
        model_: The `actlab.Model`, which explains, saves and exports itself.

    Example:
        >>> import actlab
        >>> X, y = actlab.load_example("concrete")
        >>> NetRegressor(hidden=4).fit(X, y).score(X, y) > 0.8
        True
    """


class NetClassifier(_Net, Classifier):
    """One network, or a committee of them, for class labels. See `NetRegressor`."""


class SweepRegressor(_Sweep, Regressor):
    """The winner of a sweep, which may be a linear model, for numeric targets.

    The parameters are those of `actlab.sweep`, with `random_state` for `seed`.

    Attributes:
        model_: The winning `actlab.Model`.
        result_: The `actlab.SweepResult`, with the verdict and the tables.
        best_params_: The best network's configuration, as parameters of `NetRegressor`.
    """


class SweepClassifier(_Sweep, Classifier):
    """The winner of a sweep, for class labels. See `SweepRegressor`."""
