"""Ridge-penalised logistic regression for two or more classes.

Inside, samples are on the last axis, which makes sums over a few classes fast.
"""

from collections.abc import Callable, Iterable

import numpy as np

from actlab.linear.centred import LinearFit, RowWeights, as_penalties, centre, truncated_svd

_NEWTON_STEPS = 100
_CONJUGATE_STEPS = 200
_HALVINGS = 30
_TOLERANCE = 1e-11  # on the fall in loss per row that a Newton step promises
_ARMIJO = 1e-4  # the share of that fall which a step must deliver
_ROUGHLY = 1e-3  # the share of the squared residual at which conjugate gradients stop


def logistic_path(
    x: np.ndarray, y_onehot: np.ndarray, penalties: Iterable[float], weights: RowWeights = None
) -> list[LinearFit]:
    """For each λ, the minimum of the summed log loss + ½λ‖weights‖². λ is scikit-learn's 1/C.

    There is one column of scores per class, whose softmax gives the probabilities. A class that
    no row belongs to gets no weights, and less than the probability of half a row.
    """
    penalties = as_penalties(penalties)
    # The weights lie in the span of the principal axes, which are few when x is wide. Their
    # scores are uncorrelated, so the Hessian is close to its diagonal.
    data = centre(x)
    _, _, axes = truncated_svd(data.x)
    design = np.ones((axes.shape[1] + 1, len(x)))
    design[1:] = axes.T @ (x - data.x_mean).T
    classes, present = y_onehot.shape[1], y_onehot.sum(axis=0) > 0
    y = np.ascontiguousarray(y_onehot[:, present].T, dtype=np.float64)
    y = y if weights is None else y * weights
    # Two classes share the usual single weight vector as ±w/2, which halves its squared norm.
    per_weight = np.r_[0.0, np.full(axes.shape[1], 2.0 if len(y) == 2 else 1.0)]

    coefficients = np.zeros((len(y), len(design)))
    fits = {}
    for penalty in np.unique(penalties)[::-1]:  # each fit starts from the simpler one before it
        coefficients = _newton(coefficients, design, y, penalty * per_weight)
        slopes = np.zeros((x.shape[1], classes))
        bias = np.full(classes, np.log(0.5 / len(x)))
        slopes[:, present] = axes @ coefficients[:, 1:].T
        bias[present] = coefficients[:, 0]
        fits[penalty] = LinearFit(slopes, bias - data.x_mean @ slopes)
    return [fits[penalty] for penalty in penalties]


def _newton(b: np.ndarray, design: np.ndarray, y: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Minimise from `b`, (classes, terms), halving any step that does not lower the loss enough.

    `y` holds each row's weight at its class.
    """
    w = y.sum(axis=0)

    def loss_and_probabilities(b: np.ndarray) -> tuple[float, np.ndarray]:
        scores = b @ design
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        loss = w @ np.log(total) - np.vdot(y, scores) + 0.5 * np.vdot(ridge * b, b)
        return float(loss), odds / total

    def hessian_times(v: np.ndarray) -> np.ndarray:
        change = p * (v @ design)
        change -= p * change.sum(axis=0)
        return (w * change) @ design.T + ridge * v

    squares = design**2
    loss, p = loss_and_probabilities(b)
    for _ in range(_NEWTON_STEPS):
        gradient = (w * p - y) @ design.T + ridge * b
        diagonal = (w * p * (1 - p)) @ squares.T + ridge
        step = _conjugate_gradients(hessian_times, -gradient, diagonal)
        promised = -(gradient * step).sum()
        if promised <= _TOLERANCE * y.shape[1]:
            return b + step
        for length in 0.5 ** np.arange(_HALVINGS):
            trial_loss, trial_p = loss_and_probabilities(b + length * step)
            if trial_loss <= loss - _ARMIJO * length * promised:
                b, loss, p = b + length * step, trial_loss, trial_p
                break
        else:
            break
    return b


def _conjugate_gradients(
    hessian_times: Callable[[np.ndarray], np.ndarray], target: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Solve H·step = target roughly. H has (classes × terms)² entries, too many to factorise."""
    inverse = 1 / np.maximum(diagonal, np.finfo(np.float64).eps)

    def precondition(residual: np.ndarray) -> np.ndarray:
        # Adding the same score to every class changes nothing, so steps are kept free of that.
        scaled = inverse * (residual - residual.mean(axis=0))
        return scaled - scaled.mean(axis=0)

    step, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = first_size = (residual * direction).sum()
    for _ in range(_CONJUGATE_STEPS):
        product = hessian_times(direction)
        curvature = (direction * product).sum()
        if curvature <= 0:
            break
        step += size / curvature * direction
        residual -= size / curvature * product
        scaled = precondition(residual)
        size, previous = (residual * scaled).sum(), size
        if size <= _ROUGHLY * first_size:
            break
        direction = scaled + size / previous * direction
    return step
