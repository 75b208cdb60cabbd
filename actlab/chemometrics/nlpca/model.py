"""A fitted nonlinear PCA: scores, reconstructions, filled gaps and process monitoring."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
import pandas as pd

from actlab.chemometrics.nlpca import manifold as equations
from actlab.chemometrics.nlpca.manifold import FactorBlock, Manifold
from actlab.chemometrics.nlpca.monitoring import control_limit, squared_errors, summarise
from actlab.data import Schema
from actlab.data.scaling import Scaling
from actlab.io.columns import column_names, find_columns
from actlab.models import file
from actlab.models.program import Program
from actlab.phrases import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from actlab.export.plan import ExportPlan


@dataclass(frozen=True, eq=False, repr=False)
class NLPCA:
    """Kramer's nonlinear PCA. `fit_nlpca` makes one. It never changes, so threads can share it.

    Attributes:
        schema: The columns.
        selection: Each size that was tried, with its cross-validated error, FPE and AIC.
        normal_spe: The SPE of normal rows that the model had not seen, which sets the limit.
        notices: What was inferred and done.
    """

    schema: Schema
    scaling: Scaling
    manifold: Manifold
    selection: pd.DataFrame
    normal_spe: np.ndarray
    notices: tuple[str, ...]

    @property
    def factors(self) -> int:
        return len(self.manifold.landmarks)

    def transform(self, X: Any) -> np.ndarray:
        """The scores, (rows, factors). A row with gaps is filled in first."""
        return self._programs[equations.encode](self._filled(self._standardised(X)))

    def inverse_transform(self, T: Any) -> np.ndarray:
        """The rows that have the scores `T`, in your units."""
        names = tuple(f"score_{number + 1}" for number in range(self.factors))
        scores = Schema(names, (None,) * self.factors, named=False).encode(T, role="T")
        return self.scaling.restore(self._programs[equations.decode](scores))

    def reconstruct(self, X: Any) -> Any:
        """`inverse_transform(transform(X))`, as a DataFrame if `X` is one."""
        return self._like(X, self.inverse_transform(self.transform(X)))

    def impute(self, X: Any) -> Any:
        """A copy of `X` with its gaps filled in. A DataFrame keeps its other columns."""
        x = self.schema.encode(X)
        gaps = np.isnan(x)
        x = np.where(gaps, self.scaling.restore(self._filled(self.scaling.standardise(x))), x)
        if not isinstance(X, pd.DataFrame):
            return x
        places, filled = find_columns(column_names(X), self.schema.names), X.copy()
        if None in places:  # a model fitted on an array takes the columns by position
            places = find_columns(self.schema.given, self.schema.names)
        for at in np.flatnonzero(gaps.any(axis=0)):
            filled.isetitem(places[at], x[:, at])  # pyright: ignore[reportArgumentType]
        return filled

    def contributions(self, X: Any) -> Any:
        """Each column's part of each row's SPE: its squared residual, in standard deviations."""
        return self._like(X, self.scaling.widen(self._scores_and_errors(X)[1]))

    def spe(self, X: Any) -> np.ndarray:
        """The squared prediction error of each row. It is NaN if too few cells are known."""
        return self._scores_and_errors(X)[1].sum(axis=1)

    def limit(self, level: float = 0.99) -> float:
        """The SPE that a share `level` of normal rows stays within."""
        return control_limit(self.normal_spe, level)

    def calibrated(self, X: Any) -> Self:
        """The same model with its limit set by `X`: normal rows that it was not fitted on."""
        return replace(self, normal_spe=summarise(self.spe(X)))

    def monitor(self, X: Any, level: float = 0.99) -> pd.DataFrame:
        """Each row's scores, SPE, limit and alarm, the column that adds most, and its gaps."""
        limit, (scores, errors) = self.limit(level), self._scores_and_errors(X)
        spe, names = errors.sum(axis=1), np.array(self.schema.names, object)[self.scaling.used]
        columns = {f"score_{number + 1}": values for number, values in enumerate(scores.T)}
        columns |= {"spe": spe, "limit": np.full(len(spe), limit), "alarm": spe > limit}
        columns["largest_contribution"] = np.where(np.isnan(spe), "", names[errors.argmax(axis=1)])
        columns["missing"] = np.isnan(self.schema.encode(X)).sum(axis=1)
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def plot(self, X: Any) -> "Figure":
        """Draw the fitted curve or scores, the error by size, the SPE and its contributions."""
        from actlab.chemometrics.nlpca.plots import plot_nlpca

        return plot_nlpca(self, X)

    def report(
        self, path: file.PathLike, X: Any, *, level: float = 0.99, reproduce: str | None = None
    ) -> None:
        """Write the model and what it makes of the rows `X` as one self-contained HTML file."""
        from actlab.chemometrics.nlpca.report import nlpca_report

        nlpca_report(self, X, level, reproduce).save(path)

    def save(self, path: file.PathLike) -> None:
        """Write the model as a safetensors file, which `actlab.load` reads."""
        content = self._parts() | {
            "scaling": vars(self.scaling),
            "manifold": self.manifold._asdict(),
        }
        file.write_kind(path, "nlpca", content)

    def export_plan(self) -> "ExportPlan":
        """Write out the model's calculation. `actlab.export` calls this for every format."""
        from actlab.chemometrics.nlpca.export import plan_nlpca

        return plan_nlpca(self)

    def describe(self) -> str:
        """Say in a sentence or two what the model is, and how it compares with linear PCA."""
        table, columns = self.selection, counted(len(self.schema.names), "column")
        chosen, linear = table.loc[table["chosen"]], table.loc[table["hidden"] == 0]
        factors = counted(self.factors, "sequential factor" if len(chosen) > 1 else "factor")
        error = f"an RMSE of {chosen['cv_rmse'].iloc[-1]:.3g} standard deviations on held-out rows"
        if not chosen["hidden"].any():
            return f"Linear PCA of {columns} with {factors}. It leaves {error}."
        units = ", ".join(map(str, chosen["hidden"]))
        other = linear.loc[linear["factors"] == self.factors, "cv_rmse"].iloc[0]
        which = "if the last factor is linear" if len(chosen) > 1 else "for linear PCA"
        return (
            f"Nonlinear PCA of {columns} with {factors} and {units} mapping units. "
            f"It leaves {error}, against {other:.3g} {which}."
        )

    def __repr__(self) -> str:
        return "\n  ".join([self.describe(), *(f"notice: {notice}" for notice in self.notices)])

    def _repr_html_(self) -> str:
        from actlab.chemometrics.nlpca.report import nlpca_display

        return nlpca_display(self).fragment()

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(self._parts().values())  # without the compiled functions

    @cached_property
    def _programs(self) -> dict[Callable, Program]:
        functions = equations.encode, equations.decode, equations.fill
        return {each: equations.compiled(each, self.manifold) for each in functions}

    def _parts(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _standardised(self, X: Any) -> np.ndarray:
        return self.scaling.standardise(self.schema.encode(X))

    def _filled(self, z: np.ndarray) -> np.ndarray:
        return equations.with_gaps_filled(z, self._programs[equations.fill])

    def _scores_and_errors(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        z = self._standardised(X)
        scores = self._programs[equations.encode](self._filled(z))
        return scores, squared_errors(z - self._programs[equations.decode](scores), self.factors)

    def _like(self, X: Any, values: np.ndarray) -> Any:
        is_table = isinstance(X, pd.DataFrame)
        return pd.DataFrame(values, X.index, list(self.schema.names)) if is_table else values


def restore(content: dict[str, Any]) -> NLPCA:
    """Rebuild a model from what `save` wrote."""
    blocks = tuple(FactorBlock(*block) for block in content["manifold"]["blocks"])
    manifold = Manifold(**content["manifold"] | {"blocks": blocks})
    model = NLPCA(**content | {"scaling": Scaling(**content["scaling"]), "manifold": manifold})
    with jax.enable_x64(True):
        row = jax.ShapeDtypeStruct((1, int(model.scaling.used.sum())), np.float64)
        scores = jax.eval_shape(equations.encode, manifold, row)
    if scores.shape != (1, model.factors) or len(model.scaling.mean) != len(model.schema.names):
        raise TypeError("its arrays do not match its columns")
    return model
