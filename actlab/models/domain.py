"""Where the training inputs lay, so that extrapolation can be flagged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from actlab.data import Schema
from actlab.evaluation.intervals import conformal_rank

QUANTILES = np.linspace(0, 1, 21)
# The share of fresh, ordinary rows that the ranges may flag together, and T² and Q each.
RANGE_ALARMS = 0.015
CLOUD_ALARMS = 0.01
MOST_COMPONENTS = 20
FOLDS = 5
ROUNDING = 1e-7  # differences smaller than this share of a value are float32 rounding
LEAST_VARIANCE = 1e-8  # of standardised columns; directions with less are exact constraints
LEAST_DEVIATION = 0.2  # of a standardised column within a fold, where it may be constant
BLOCK_VALUES = 2**18
# A row may lack a quarter of its inputs, but no more than four: a few channels can be a whole band.
GAP_SHARE, MOST_GAPS = 0.25, 4
USUAL_ROWS = 0.95  # it may also lack as many as this share of the training rows stay within


@dataclass(frozen=True, eq=False)
class Domain:
    """A summary of the training inputs that holds none of their rows.

    Attributes:
        low, high: Each column's training range, widened by as much as fresh rows may exceed it.
        quantiles: Each column at 0, 5, ..., 100 %.
        typical: Each column's median, or its most common category.
        centre, deviation: Each column's mean and standard deviation.
        cloud: Whether each column takes part in T² and Q: those that are numeric and vary.
        loadings, variances: The leading principal components of those columns, standardised.
        limits: The largest ordinary T² and Q.
        usual_gaps: How many inputs an ordinary training row lacked, at most.
    """

    low: np.ndarray
    high: np.ndarray
    quantiles: np.ndarray
    typical: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray
    cloud: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray
    limits: np.ndarray
    usual_gaps: int = 0

    @classmethod
    def fit(cls, x: np.ndarray, schema: Schema) -> Self:
        """Summarise encoded training inputs, in which NaN marks a missing cell."""
        rows, columns = x.shape
        numeric = schema.numeric
        sample = sample_rows(x, int(np.clip(200_000 // columns, 400, 5_000)))

        ordered = np.sort(sample, axis=0)  # NaN sorts last
        counts = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0), 1)
        positions = QUANTILES[:, None] * (counts - 1)
        quantiles = (_at(ordered, np.floor(positions)) + _at(ordered, np.ceil(positions))) / 2
        if len(sample) < rows:
            quantiles[0], quantiles[-1] = np.fmin.reduce(x), np.fmax.reduce(x)

        typical = quantiles[len(QUANTILES) // 2].copy()
        for column in np.flatnonzero(~numeric):
            codes = sample[:, column]
            typical[column] = np.bincount(codes[codes >= 0].astype(int), minlength=1).argmax()

        inward = np.minimum(np.arange(_tail_length(len(sample)) + 1)[:, None], counts - 1)
        seen, alarms = counts * rows / len(sample), RANGE_ALARMS / (2 * columns)
        slack = ROUNDING * np.abs(quantiles[[0, -1]]).max(axis=0)
        low = quantiles[0] - slack - _margin(-_at(ordered, inward), seen, alarms)
        high = quantiles[-1] + slack + _margin(_at(ordered, counts - 1 - inward), seen, alarms)
        low[~numeric], high[~numeric] = 0, np.inf  # an unseen category has the code -1

        centre = np.nansum(sample, axis=0) / counts
        # In extreme units the squares would vanish or overflow, and hypot forms none.
        deviation = np.hypot.reduce(np.nan_to_num(sample - centre), axis=0) / np.sqrt(counts)
        # A column that is constant but for a few rows would dominate T²; its range suffices.
        cloud = numeric & (quantiles[-3] - quantiles[2] > slack)
        z = _standardise(sample, centre, deviation, cloud)
        count = min(z.shape[1], len(z) // 4, MOST_COMPONENTS)
        components, limits = _components(z, count), _limits(z, count)
        gaps = int(np.quantile(np.isnan(sample).sum(axis=1), USUAL_ROWS, method="lower"))
        return cls(
            low, high, quantiles, typical, centre, deviation, cloud, *components, limits, gaps
        )

    def outside(self, x: np.ndarray) -> np.ndarray:
        """Whether each encoded row is out of range, unseen, off the cloud or largely missing."""
        blocks = np.array_split(x, x.size // BLOCK_VALUES + 1)
        return np.concatenate([self._outside(block) for block in blocks])

    def _outside(self, x: np.ndarray) -> np.ndarray:
        bounded = np.clip(x, self.low, self.high)  # so that squares cannot overflow
        z = _standardise(bounded, self.centre, self.deviation, self.cloud)
        distances = _distances(z, self.loadings, self.variances)
        allowed = max(1, min(GAP_SHARE * x.shape[1], MOST_GAPS), self.usual_gaps)
        is_gappy = np.isnan(x).sum(axis=1, keepdims=True) > allowed
        flags = [x < self.low, x > self.high, distances > self.limits, is_gappy]
        return np.any(np.hstack(flags), axis=1)


def sample_rows(x: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows, in their order, and the same ones on every call."""
    if len(x) <= most:
        return x
    return x[np.sort(np.random.default_rng(0).choice(len(x), most, replace=False))]


def _at(ordered: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.take_along_axis(ordered, positions.astype(int), axis=0)


def _tail_length(rows: int) -> int:
    return min(max(rows // 4, 1), 10)


def _margin(largest: np.ndarray, rows: np.ndarray | int, alarms: float) -> np.ndarray:
    """How far beyond the largest of `rows` values only a share `alarms` of fresh ones fall.

    `largest` holds the k + 1 largest, descending. In an exponential tail whose top k values
    exceed the next by S in total, the share beyond a margin m is (1 + m/S)⁻ᵏ / (rows + 1).
    """
    k = len(largest) - 1
    excess = (largest[:-1] - largest[-1]).sum(axis=0)
    return excess * np.maximum(((rows + 1) * alarms) ** (-1 / k) - 1, 0)


def _standardise(
    x: np.ndarray, centre: np.ndarray, deviation: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    z = (x[:, columns] - centre[columns]) / deviation[columns]
    z[np.isnan(z)] = 0
    return z


def _components(z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading loadings and their variances, from the smaller of ZᵀZ and ZZᵀ."""
    wide = z.shape[1] > len(z)
    values, vectors = np.linalg.eigh(z @ z.T if wide else z.T @ z)
    variances = np.maximum(values[::-1][:count] / len(z), LEAST_VARIANCE)
    vectors = vectors[:, ::-1][:, :count]
    if wide:
        vectors = np.linalg.qr(z.T @ vectors).Q
    return vectors, variances


def _distances(z: np.ndarray, loadings: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each row's Hotelling T² within the components, and its squared distance Q from them."""
    squared_scores = (z @ loadings) ** 2
    t2 = squared_scores @ (1 / variances)
    q = np.einsum("rc,rc->r", z, z) - np.einsum("rk->r", squared_scores)
    return np.column_stack([t2, q])


def _limits(z: np.ndarray, count: int) -> np.ndarray:
    """Limits for T² and Q from held-out rows, since fitted rows lie closer than fresh ones.

    The folds are blocks of neighbouring rows, which keeps most replicates together.
    """
    if count == 0 or len(z) < 2 * FOLDS:
        return np.full(2, np.inf)
    held_out = []
    for fold in np.array_split(np.arange(len(z)), FOLDS):
        start, stop = fold[0], fold[-1] + 1
        others = np.concatenate([z[:start], z[stop:]])
        centre, deviation = others.mean(axis=0), np.maximum(others.std(axis=0), LEAST_DEVIATION)
        components = _components((others - centre) / deviation, count)
        held_out.append(_distances((z[start:stop] - centre) / deviation, *components))
    ordered = np.sort(np.concatenate(held_out), axis=0)
    rank = min(conformal_rank(len(z), 1 - CLOUD_ALARMS), len(z))
    largest = ordered[::-1][: _tail_length(len(z)) + 1]
    return np.maximum(ordered[rank - 1] + _margin(largest, len(z), CLOUD_ALARMS), LEAST_VARIANCE)
