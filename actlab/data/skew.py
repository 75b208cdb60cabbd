"""Find the columns with one long tail, and a logarithm-like scale that evens each out."""

import numpy as np

from actlab.data.scaling import autoscale
from actlab.stages import Unskew

_SKEWED, _EVEN = 1.0, 0.3  # a skewness that is worth removing, and one that may remain
_STRENGTHS = 2.0 ** np.arange(-1, 5)  # per standard deviation
_SAMPLE = 5000  # rows


def fit_unskew(x: np.ndarray) -> Unskew:
    """Give each skewed column the mildest strength that makes it even, or else the strongest."""
    sample = x[:: len(x) // _SAMPLE + 1]
    skewness = _skewness(sample)
    low, high = x.min(axis=0), x.max(axis=0)
    has_middle = ((low < sample) & (sample < high)).any(axis=0)  # two values cannot be evened
    origin, scale = np.where(skewness > 0, low, high), np.zeros(x.shape[1])
    per_deviation = autoscale(x).scale
    for at in np.flatnonzero(has_middle & (np.abs(skewness) > _SKEWED)):
        scales = _STRENGTHS * per_deviation[at]
        left = _skewness(np.arcsinh(np.abs(sample[:, [at]] - origin[at]) * scales))
        scale[at] = scales[np.append(left[:-1] < _EVEN, True).argmax()]
    return Unskew(origin, scale)


def _skewness(x: np.ndarray) -> np.ndarray:
    return (autoscale(x)(x) ** 3).mean(axis=0)
