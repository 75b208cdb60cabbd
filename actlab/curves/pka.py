"""Acidity constants from electrophoretic mobilities at several pH values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actlab.curves import species
from actlab.curves.arguments import check_paired, measurements, numbers, refuse
from actlab.curves.contract import Measurements
from actlab.curves.fitting import solve, warn
from actlab.curves.pka_result import Buffer, PkaFit
from actlab.curves.scatter import refit_with_scatter


def fit_pka(
    ph: Any,
    mobility: Any,
    charges: Sequence[int] = (0, -1),
    *,
    ionic_strength: Any = None,
    unit: float | None = None,
    temperature: float = 25.0,
    sigma: Any = None,
    noise: str = "auto",
) -> PkaFit:
    """Fit each step's pKa and each ion's mobility to effective mobilities.

    Args:
        mobility: Signed, so negative for anions, and less the electro-osmotic flow. Several
            compounds with the same charges are the rows of an array or the columns of a DataFrame.
        charges: The species' charges from low to high pH: (0, -1) for an acid, (1, 0) for a base,
            (1, 0, -1) for an ampholyte.
        ionic_strength: In mol/L, for all buffers or for each. The pKa is then thermodynamic.
        unit: The unit of `mobility` in m²/(V·s): 1e-9 for 10⁻⁹ m²/(V·s), and 1e-4 for cm²/(V·s).
            With an ionic strength it gives the absolute mobilities.
        temperature: In °C, for those corrections.
        sigma: The mobilities' standard deviations, or numbers in proportion to them.
        noise: Without `sigma`, whether the scatter is constant or grows with the mobility. "auto"
            takes it as constant unless the data show otherwise.

    Warns:
        UserWarning: The data leave a parameter open, or the result is not physical.
    """
    charges = species.checked_charges(charges)
    if noise not in ("auto", "constant", "proportional"):
        raise ValueError(f"noise must be 'auto', 'constant' or 'proportional', not {noise!r}.")
    check_paired({"pH": ph, "mobility": mobility, "ionic_strength": ionic_strength})
    data, is_one = measurements(ph, mobility, sigma, ("pH", "mobility"))
    _check_measurements(data, charges)
    buffer = _buffer(ionic_strength, unit, temperature, data)

    starts = species.starts(charges, data)
    if is_one and data.points[0] == 2 and charges in ((0, -1), (1, 0)):
        is_used = data.weight[0] > 0
        starts = np.array([[species.two_point_pka(data.x[is_used], data.y[0, is_used], charges)]])
    conditions = replace(data, x=buffer.conditions(data.x))
    fit = solve(species.mobility_curve(charges), conditions, False, starts, {})
    is_proportional = np.zeros(len(data.y), bool)
    if sigma is None and noise != "constant" and (fit.dof > 0).any():
        fit, is_proportional = refit_with_scatter(fit, starts[:, 0], noise == "auto")

    result = PkaFit(replace(fit, is_one=is_one), charges, buffer, is_proportional)
    warn(result.notices)
    return result


def _check_measurements(data: Measurements, charges: tuple[int, ...]) -> None:
    if data.x.shape != data.y.shape[1:]:
        raise ValueError(f"{data.x_name} must be one list of values, not of shape {data.x.shape}.")
    refuse((data.x < -2) | (data.x > 16), data.x_name, "is no pH", "Give pH first, then mobility.")
    peaks = np.take_along_axis(data.y, np.abs(data.y).argmax(axis=1)[:, None], axis=1)
    if not (peaks * np.array(charges) > 0).any():
        raise ValueError(
            f"{data.y_name} does not have the sign of the charges {charges}. Anions have negative "
            "mobilities and cations positive ones: change the sign, or the charges."
        )


def _buffer(ionic_strength: Any, unit: float | None, celsius: float, data: Measurements) -> Buffer:
    if not 0 <= celsius <= 100:
        raise ValueError(f"temperature must be in °C, from 0 to 100, not {celsius!r}.")
    if ionic_strength is None:
        return Buffer(None, None, celsius)
    strength = numbers(ionic_strength, "ionic_strength")
    if strength.shape not in ((), data.x.shape):
        raise ValueError(f"ionic_strength must be one number, or {data.x.size}: one for each pH.")
    if strength.ndim and not np.isnan(strength).all():  # an empty row needs none
        strength[np.isnan(strength) & ~data.weight.any(axis=0)] = np.nanmedian(strength)
    is_sound = (strength >= 0) & (strength <= 0.5)
    refuse(~is_sound, "ionic_strength", "does not lie from 0 to 0.5", "Give it in mol/L.")
    if unit is None and np.ptp(strength) > 0:
        raise ValueError(
            "Where the ionic strength varies, the ions' mobilities do too. To allow for that, give "
            "the unit of mobility in m²/(V·s), such as 1e-9."
        )
    if unit is not None and not 5e-10 < (top := unit * np.abs(data.y).max()) < 4e-7:
        raise ValueError(
            f"With unit={unit!r} the highest mobility is {top:.2g} m²/(V·s), but ions in water "
            "have about 3e-08. The unit is 1e-9 for 10⁻⁹ m²/(V·s), and 1e-4 for cm²/(V·s)."
        )
    return Buffer(strength, unit, celsius)
