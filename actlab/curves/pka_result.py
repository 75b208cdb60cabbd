"""The result of a pKa fit."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from actlab.curves.arguments import numbers
from actlab.curves.electrolyte import Screening
from actlab.curves.notices import about
from actlab.curves.result import CurveFit
from actlab.phrases import written

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from actlab.io.writing import PathLike

_DILUTE = 0.1  # mol/L


class Buffer(NamedTuple):
    """The ionic strength in mol/L, the unit of mobility in m²/(V·s), and the temperature in °C."""

    ionic_strength: np.ndarray | None
    unit: float | None
    temperature: float

    @property
    def typical(self) -> "Buffer":
        """The same at the median ionic strength."""
        strength = self.ionic_strength
        return self if strength is None else self._replace(ionic_strength=np.median(strength))

    @property
    def screening(self) -> Screening:
        """The corrections that can be made. Those of mobility need its unit."""
        terms = Screening.of(
            0 if self.ionic_strength is None else self.ionic_strength, self.temperature
        )
        return (
            Screening(terms.activity, 0, 0)
            if self.unit is None
            else terms._replace(drag=terms.drag / self.unit)
        )

    def conditions(self, ph: np.ndarray) -> np.ndarray:
        """Return the x of the mobility curve."""
        return np.stack(np.broadcast_arrays(ph, *self.screening), axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class PkaFit:
    """Acidity constants and mobilities. Several compounds give every result a leading axis.

    Where the ionic strength varies, `apparent_pka`, `mobility` and `predict` are at its median.

    Attributes:
        fit: The curve fit, whose parameters are the pKa values and then the ions' mobilities.
        is_proportional: For each compound, whether its scatter is taken to grow with the mobility.
    """

    fit: CurveFit
    charges: tuple[int, ...]
    buffer: Buffer
    is_proportional: np.ndarray

    @property
    def pka(self) -> np.ndarray:
        """One value for each step: thermodynamic if an ionic strength was given, else apparent."""
        return self.fit.params[..., : self._steps]

    @property
    def stderr(self) -> np.ndarray:
        """The standard errors of `pka`."""
        return self.fit.stderr[..., : self._steps]

    @property
    def apparent_pka(self) -> np.ndarray:
        """The pH at which neighbouring species are equally concentrated in the buffer."""
        return self.buffer.typical.screening.apparent_pka(self.pka, np.array(self.charges[:-1]))

    @property
    def mobility(self) -> np.ndarray:
        """Each species' mobility in the buffer, in the order of `charges`."""
        return self.buffer.typical.screening.actual_mobility(
            self._mobilities, np.array(self.charges)
        )

    @property
    def absolute_mobility(self) -> np.ndarray | None:
        """Each species' mobility at infinite dilution, given an ionic strength and a unit."""
        return None if self.buffer.unit is None else self._mobilities

    @property
    def notices(self) -> list[str]:
        """What to know before trusting the result."""
        pka, mobility = np.atleast_2d(self.pka, self.mobility)
        ph = self.fit.data.x[:, 0]
        apparent = np.atleast_2d(self.apparent_pka)
        found = {
            "A pKa lies outside the measured range of pH. Add buffers on its other side.":
                (apparent < np.nanmin(ph)) | (apparent > np.nanmax(ph)),
            "The pKa values are out of order, so their steps overlap too much to be told apart.":
                np.diff(pka) < 0,
            "An ion's mobility has the wrong sign for its charge. Check the charges, and that the "
            "electro-osmotic flow has been subtracted.": mobility * np.array(self.charges) < 0,
        }  # fmt: skip
        notices = [
            about(self.fit, is_so.any(axis=1), text) for text, is_so in found.items() if is_so.any()
        ]
        if self.buffer.ionic_strength is not None and self.buffer.ionic_strength.max() > _DILUTE:
            notices.append(f"Above {_DILUTE} mol/L the corrections for ionic strength are rough.")
        return self.fit.notices + notices

    @property
    def basis(self) -> str:
        """Say what the parameters have been corrected for."""
        strength, unit, celsius = self.buffer
        if strength is None:
            return "The pKa values and mobilities are those in the buffer, without correction."
        ends = " to ".join(dict.fromkeys(f"{end:g}" for end in (strength.min(), strength.max())))
        mobilities = "absolute" if unit else "those in the buffer, as no unit is given"
        return (
            f"Corrected from {ends} mol/L at {celsius:g} °C: the pKa values are thermodynamic, "
            f"and the mobilities {mobilities}."
        )

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper limits of `pka`."""
        low, high = self.fit.interval(level)
        return low[..., : self._steps], high[..., : self._steps]

    def predict(self, ph: Any) -> np.ndarray:
        """Return the effective mobility at some pH values."""
        return self.fit.predict(self.buffer.typical.conditions(numbers(ph, "ph").ravel()))

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """Return a row for each pKa and each ion's mobility, with its error and limits."""
        return self.fit.table(level)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw mobility against pH, with the curve and each pKa."""
        from actlab.curves.plots import plot_pka

        return plot_pka(self, ax)

    def report(self, path: "PathLike", reproduce: str | None = None) -> None:
        """Write a page of HTML that needs no other file. `reproduce` is a command to show."""
        from actlab.curves.report import pka_page

        pka_page(self, reproduce).save(path)

    def _repr_html_(self) -> str:
        from actlab.curves.report import pka_page

        return pka_page(self, brief=True).fragment()

    def __getitem__(self, compound: int) -> "PkaFit":
        """Return one compound of several."""
        return replace(
            self, fit=self.fit[compound], is_proportional=self.is_proportional[[compound]]
        )

    def __repr__(self) -> str:
        table = self.table().to_string(float_format=partial(written, digits=5), max_rows=60)
        return "\n".join([table, f"Limits are 95 %. {self.basis}", *self.notices])

    @property
    def _steps(self) -> int:
        return len(self.charges) - 1

    @property
    def _mobilities(self) -> np.ndarray:
        ions = self.fit.params[..., self._steps :]
        return np.insert(ions, self.charges.index(0), 0, axis=-1) if 0 in self.charges else ions
