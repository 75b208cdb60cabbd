"""Say in words what is wrong with a fit."""

from typing import TYPE_CHECKING

import numpy as np

from actlab.phrases import counted, listed

if TYPE_CHECKING:
    from actlab.curves.result import CurveFit

_TROUBLE = {
    "max_steps": "The fit was still moving at the limit of steps. A parameter may be running off "
    "to infinity; otherwise start nearer, or raise max_steps.",
    "stalled": "The fit stopped on a slope, as it does at a kink, on a plateau or at the edge of "
    "the function's domain. Try other starting values.",
    "diverged": "The function or its slope is not finite at the starting values. Start elsewhere.",
    "too_few_points": "There are fewer points than parameters.",
}
_SIDES = {
    (True, True): "no limits",
    (True, False): "no lower limit",
    (False, True): "no upper limit",
}


def fit_notices(fit: "CurveFit") -> list[str]:
    """Return a sentence for each kind of trouble. In a batch it names the curves that have it."""
    status, is_fitted = fit.estimates.status, ~fit.estimates.failed
    is_exact = np.isinf(fit.estimates.variance)
    found = [(status == name, text) for name, text in _TROUBLE.items()]
    found.append((is_exact, "There are only as many points as parameters, so errors are unknown."))

    is_open = fit.estimates.open_sides & (is_fitted & ~is_exact)[:, None, None]
    if fit.is_one:
        sides = zip(fit.names, map(tuple, is_open[0].tolist()), strict=True)
        loose = ", ".join(f"{name} ({_SIDES[each]})" for name, each in sides if any(each))
    else:
        loose = ", ".join(np.compress(is_open.any(axis=(0, 2)), fit.names))
    remedy = "Measure over a wider range or more closely, or fix a parameter."
    found.append((is_open.any(axis=(1, 2)), f"The data do not determine {loose}. {remedy}"))
    return [about(fit, curves, text) for curves, text in found if curves.any()]


def about(fit: "CurveFit", curves: np.ndarray, text: str) -> str:
    """Return the text, after the names of the curves that it concerns if there are several."""
    labels = fit.data.labels[curves]
    return text if fit.is_one else f"{counted(len(labels), 'curve')} ({listed(labels, 5)}): {text}"
