"""Find replicates that nothing labels: rows that are near copies in inputs and target.

Among independent rows, or on a grid, widening a small radius F times takes in at least F times as
many neighbours. Replicates leave a gap instead: a row's copies lie within some radius, and hardly
any other row within F times that.
"""

from typing import NamedTuple

import numpy as np

from actlab.data.groups import renumber

MOST_COPIES = 12  # of one sample; a larger cluster is a kind of sample

_PROBES = 160  # the rows whose neighbourhoods are examined
_NEIGHBOURS = 30
_MOST_COLUMNS = 24  # a wider table is projected at random, which nearly keeps its distances
_BLOCK_ROWS = 20_000
_WIDENINGS = (2.0, 8.0)  # a narrow gap needs many rows to show, and a wide one only a few
_TARGET_WEIGHTS = (1.0, 10.0)  # copies that share one reference value may be further apart
_EVIDENCE = 7.0  # minus the logarithm of the chance of such a gap among independent rows

_LEAST_REFERENCES = 10
_REPLICATED = 0.9  # rounding alone leaves many values that occur once
_ALIKE = 0.7  # times the distance to the next value's scans
_EXACT = 0.2  # rows that share more of their cells lie on a grid, with a factor that does nothing


class _Gap(NamedTuple):
    evidence: float
    radius: float
    target_weight: float


def find_copies(x: np.ndarray, y: np.ndarray, are_classes: bool) -> np.ndarray | None:
    """Return a code for each row that its near copies share, or None if there are none.

    Args:
        x: Distinct rows of standardised inputs.
        y: Standardised targets, one-hot classes, or no columns.
    """
    rng = np.random.default_rng(0)
    if x.shape[1] > _MOST_COLUMNS:
        x = x @ rng.normal(size=(x.shape[1], _MOST_COLUMNS)) / np.sqrt(_MOST_COLUMNS * x.shape[1])
    else:
        x = _with_even_levels(x) / np.sqrt(x.shape[1])
    y = y if are_classes else y / np.sqrt(max(y.shape[1], 1))
    probes = np.sort(rng.choice(len(x), min(_PROBES, len(x)), replace=False))
    nearest = _nearest(x, probes)
    in_inputs = np.linalg.norm(x[nearest] - x[probes, None], axis=2)
    in_target = np.linalg.norm(y[nearest] - y[probes, None], axis=2)
    most = np.full(len(probes), MOST_COPIES)
    if are_classes:  # a class that forms one cluster is not one sample
        most = np.minimum(most, y[probes] @ y.sum(axis=0) // 3)
    # Two copies that are both probes are only one piece of evidence.
    independence = 1 / (1 + len(probes) / len(x))
    gap = max(
        _widest_gap(in_inputs, in_target, weight, widening, most, independence)
        for weight in _TARGET_WEIGHTS[: 1 if are_classes or not y.shape[1] else None]
        for widening in _WIDENINGS
    )
    if gap.evidence < _EVIDENCE:
        return None
    return _clusters(np.hstack([x, gap.target_weight * y]), gap.radius)


def find_shared_references(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return a code for each value of a numeric target, if each belongs to one sample's scans.

    Repacking a sample may change its spectrum so much that no gap shows. Its scans still share
    one reference value, and are more alike than those of the next higher value.
    """
    values, codes, counts = np.unique(y[:, 0], return_inverse=True, return_counts=True)
    is_replicated = np.mean(counts > 1) >= _REPLICATED and np.median(counts) <= MOST_COPIES
    if len(values) < _LEAST_REFERENCES or x.shape[1] < 3 or not is_replicated:
        return None
    shuffled = np.random.default_rng(0).permutation(len(x))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    changes, is_shared = np.diff(x[order], axis=0), np.diff(codes[order]) == 0
    if np.mean(changes[is_shared] == 0) > _EXACT:
        return None
    steps = np.linalg.norm(changes, axis=1)
    are_alike = np.median(steps[is_shared]) < _ALIKE * np.median(steps[~is_shared])
    return renumber(codes) if are_alike else None


def _with_even_levels(x: np.ndarray) -> np.ndarray:
    """Space a designed column's levels evenly, or doses of 0.01 and 0.1 beside 10 would clump."""
    sample = np.sort(x[:: len(x) // 500 + 1], axis=0)
    levels = 1 + np.count_nonzero(np.diff(sample, axis=0), axis=0)
    evened = x.copy()
    for at in np.flatnonzero((levels > 2) & (levels <= 2 * np.sqrt(len(sample)))):
        ranks = np.unique(x[:, at], return_inverse=True)[1]
        evened[:, at] = ranks / ranks.std()
    return evened


def _nearest(x: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """The positions of each probe's nearest other rows, in time that grows as the rows do."""
    count, squares = min(_NEIGHBOURS + 1, len(x)), np.einsum("ij,ij->i", x, x)
    found, distances = [], []
    for start in range(0, len(x), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        within = -2 * x[probes] @ x[block].T
        within += squares[block]
        best = np.argpartition(within, min(count, within.shape[1]) - 1, axis=1)[:, :count]
        found.append(start + best)
        distances.append(np.take_along_axis(within, best, axis=1))
    found, distances = np.hstack(found), np.hstack(distances)
    distances[found == probes[:, None]] = np.inf
    return np.take_along_axis(found, np.argsort(distances, axis=1)[:, : count - 1], axis=1)


def _widest_gap(
    in_inputs: np.ndarray,
    in_target: np.ndarray,
    weight: float,
    widening: float,
    most: np.ndarray,
    independence: float,
) -> _Gap:
    """Find the radius at which the most probes have neighbours, and few more just beyond."""
    distances = np.hypot(in_inputs, weight * in_target)
    closest = np.sort(distances.min(axis=1))
    radii = 1.2 * closest[np.linspace(1, len(closest) - 1, 12).astype(int)]
    is_copy = distances <= radii[:, None, None]
    inner = is_copy.sum(axis=2)
    outer = (distances <= widening * radii[:, None, None]).sum(axis=2)
    # A probe has a say only if the neighbours at hand reach beyond the wider radius.
    votes = (outer > 0) & (in_inputs[:, -1] > widening * radii[:, None])
    share = np.where(inner < most, inner / np.maximum(outer, 1), 0.0)
    voters = votes.sum(axis=1)
    mean = np.clip((share * votes).sum(axis=1) / np.maximum(voters, 1), 1 / widening, 1 - 1e-9)
    # Chernoff's bound on a binomial whose chance is 1 / widening.
    surprise = mean * np.log(mean * widening) + (1 - mean) * np.log((1 - mean) / (1 - 1 / widening))
    evidence = independence * voters * surprise

    # Rounded targets make clusters too, but there the nearest inputs are as often in another one.
    own = (in_inputs * is_copy).sum(axis=2) / np.maximum(inner, 1)
    other = np.where(is_copy, np.inf, in_inputs).min(axis=2)
    evidence *= 2 * ((own < other) & (inner > 0)).sum(axis=1) > (inner > 0).sum(axis=1)
    best = int(evidence.argmax())
    return _Gap(float(evidence[best]), float(np.sqrt(widening) * radii[best]), weight)


def _clusters(points: np.ndarray, radius: float) -> np.ndarray:
    """Link the rows within a radius, and more tightly any that then chain into a large cluster."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count = min(MOST_COPIES, len(points))
    distances, others = KDTree(points).query(points, count, distance_upper_bound=radius)
    rows = np.broadcast_to(np.arange(len(points))[:, None], np.shape(others))
    reach = np.full(len(points), radius)
    while True:
        linked = distances < reach[:, None]
        links = coo_array(
            (linked[linked], (rows[linked], np.asarray(others)[linked])), (len(points),) * 2
        )
        codes = connected_components(links, directed=False)[1]
        chained = np.bincount(codes)[codes] > 2 * MOST_COPIES
        if not chained.any():
            return renumber(codes)
        reach[chained] = np.where(reach[chained] > radius / 16, reach[chained] / 1.5, 0)
