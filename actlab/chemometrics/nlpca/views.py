"""A table as an autoassociative network sees it: on its leading principal axes.

A demapping layer of M units spans only M directions, so a spectrum's other axes would cost time
and add nothing. They still count in the residuals.
"""

from typing import Any

import jax
import numpy as np

from actlab.chemometrics.nlpca.network import Halves
from actlab.linear.centred import as_axes, centre, truncated_svd
from actlab.networks.multilayer import Weights
from actlab.training import Rows, padded_length
from actlab.training.objectives import BLOCK_ROWS

_GEODESIC_ROWS = 400  # shortest paths cost the cube of this
_NEIGHBOURS = 6  # that each row is linked to


class PrincipalView:
    """Standardised rows z. Those with no weight are held out, and have no part in anything fitted.

    Attributes:
        rows: The principal scores, shuffled and padded for training.
    """

    def __init__(self, z: np.ndarray, weights: np.ndarray, most_axes: int, dtype: np.dtype) -> None:
        self.z, self.dtype = z, dtype
        centred = centre(z[weights > 0], None, weights[weights > 0])
        self.mean = centred.x_mean
        self.axes = as_axes(truncated_svd(centred.x)[2], min(z.shape[1], most_axes))
        self._order = np.random.default_rng(0).permutation(len(z))
        self._scores = (z - self.mean) @ self.axes
        self._weights = weights
        self._guesses: dict[int, np.ndarray] = {}
        x = self._columns(self._scores)
        self.rows = Rows(x, x, self._columns(weights[:, None])[0])  # pyright: ignore[reportArgumentType]

    def guess(self, factors: int) -> np.ndarray:
        """Return geodesic scores for `rows`."""
        if factors not in self._guesses:
            trained = self._order[self._weights[self._order] > 0]
            scores = _geodesic_scores(self._scores, trained, factors)
            self._guesses[factors] = self._columns(scores)
        return self._guesses[factors]

    def restored(self, outputs: np.ndarray) -> np.ndarray:
        """Turn a network's outputs for `rows` into ẑ."""
        return outputs[np.argsort(self._order)] @ self.axes.T + self.mean

    def onto_columns(self, params: Halves) -> Halves:
        """Rewrite a network on the axes as the same function of z, in float64."""
        return _turned(params, self.axes.T, -self.mean @ self.axes, self.mean)

    def onto_axes(self, params: Halves) -> Halves:
        """Rewrite a network on z for the axes."""
        turned = _turned(params, self.axes, self.mean, -self.mean @ self.axes)
        return jax.tree.map(lambda array: array.astype(self.dtype), turned)

    def footprint(self, parameters: int, factors: int) -> int:
        """Estimate the bytes that training one network takes."""
        outputs, rows = len(self.rows.x) + factors, len(self.rows.weight)
        jacobian = min(rows, BLOCK_ROWS) * (3 * outputs**2 + 2 * parameters)
        return (6 * rows * outputs + jacobian + 100 * parameters) * self.dtype.itemsize

    def _columns(self, table: np.ndarray) -> np.ndarray:
        columns = np.zeros((table.shape[1], padded_length(len(table))), self.dtype)
        columns[:, : len(table)] = table[self._order].T
        return columns


def _turned(params: Halves, turn: np.ndarray, shift: np.ndarray, offset: np.ndarray) -> Halves:
    """Feed the network `turn·x + shift`, and replace its output y by `turnᵀ·y + offset`."""
    first, second, third, last = (
        np.array(layer, np.float64) for half in params for layer in half.layers
    )
    first = np.column_stack([first[:, :-1] @ turn, first[:, -1] + first[:, :-1] @ shift])
    last = turn.T @ last
    last[:, -1] += offset
    layers: Any = first, second, third, last
    return Halves(Weights(layers[:2]), Weights(layers[2:]))


def _geodesic_scores(x: np.ndarray, rows: np.ndarray, factors: int) -> np.ndarray:
    """Return `(len(x), factors)` coordinates that unroll the sheet on which `x[rows]` lie.

    This is Isomap (Tenenbaum, 2000). The first of `rows` serve as landmarks, and every row takes
    the nearest one's coordinates.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    landmarks = np.unique(x[rows[:_GEODESIC_ROWS]], axis=0)
    distances = cdist(landmarks, landmarks)
    reach = np.sort(distances, axis=1)[:, : _NEIGHBOURS + 1].max(axis=1, keepdims=True)
    # The spanning tree joins up clusters that have no neighbours in common.
    is_link = (distances <= reach) | (minimum_spanning_tree(distances).toarray() > 0)
    squares = shortest_path(distances * is_link, "D", directed=False) ** 2
    squares[~np.isfinite(squares)] = 0  # rows that differ only by rounding have no link
    squares -= squares.mean(axis=0)
    _, axes = np.linalg.eigh(squares - squares.mean(axis=1, keepdims=True))  # classical scaling
    scores = np.pad(axes[:, :factors], ((0, 0), (0, max(0, factors - len(axes)))))
    return scores[cdist(x, landmarks).argmin(axis=1)] * np.sqrt(len(landmarks))
