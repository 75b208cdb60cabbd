"""Estimators over `fit_nnpls` and `fit_nlpca`."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from actlab.chemometrics import fit_nlpca, fit_nnpls
from actlab.estimators.base import Estimator, Regressor, estimator
from actlab.models import Model


@estimator
class NNPLSRegressor(Regressor):
    """Partial least squares with a small network as each inner relation.

    The parameters are those of `actlab.chemometrics.fit_nnpls`, with `random_state` for `seed`.

    Attributes:
        model_: The `NNPLSModel`, whose `transform` gives the scores.
    """

    components: Any = "auto"
    hidden: Any = "auto"
    refit: bool = True
    weight_decay: Any = "auto"
    preprocessing: str | None = None
    cv: Any = None
    dtype: Any = "float64"
    device: Any = None

    def _fit(self, X: Any, y: Any, options: dict[str, Any]) -> Model:
        return fit_nnpls(X, y, **options)


@estimator
class NonlinearPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Kramer's nonlinear PCA.

    The parameters are those of `actlab.chemometrics.fit_nlpca`, with `random_state` for `seed`.

    Attributes:
        model_: The `NLPCA`, which also fills gaps and monitors a process.
    """

    factors: Any = 1
    hidden: Any = "auto"
    sequential: bool = False
    activation: Any = "tanh"
    bottleneck: Any = "linear"
    weight_decay: Any = "auto"
    scale: bool = True
    starts: int = 3
    cv: Any = None
    dtype: Any = "float32"
    device: Any = None

    _fewest_columns = 2

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on `X`. `y` is ignored."""
        X, _, options = self._arguments(X, None, sample_weight, groups)
        self.model_ = fit_nlpca(X, **options)
        self._n_features_out = self.model_.factors
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scores, (rows, factors)."""
        X = self._inputs(X)
        return self.model_.transform(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that have the scores `X`."""
        check_is_fitted(self)
        return self.model_.inverse_transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the mean squared prediction error of reconstruction, so that higher is better."""
        X = self._inputs(X)
        spe = np.ma.masked_invalid(self.model_.spe(X))  # a row may have too few known cells
        return -float(np.ma.average(spe, weights=sample_weight))
