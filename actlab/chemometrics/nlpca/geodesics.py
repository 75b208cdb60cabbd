"""A first guess at nonlinear scores, from distances along the data (Isomap; Tenenbaum, 2000)."""

import numpy as np

_LANDMARKS = 400
_NEIGHBOURS = 6


def geodesic_scores(x: np.ndarray, rows: np.ndarray, factors: int) -> np.ndarray:
    """Return `(len(x), factors)` coordinates that unroll the sheet on which `x[rows]` lie.

    The first of `rows` serve as landmarks, and every row takes the nearest one's coordinates.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    landmarks = np.unique(x[rows[:_LANDMARKS]], axis=0)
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
