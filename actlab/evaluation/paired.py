"""Compare two models by their losses on the same rows.

Intervals come from Rubin's Bayesian bootstrap, spread as widely as Student's t. Unlike a standard
error, it follows the skew that one large loss brings: that row may count for little or for much,
but never for less than nothing.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

_DRAWS = 2000
_MOST_BLOCKS = 120  # more units are resampled in random blocks, which widens an interval by 1 %
_LEAST_CONCENTRATION = 0.1  # below this, one unit would take all the weight in each draw
_NORMAL_QUANTILE = 1.96
_TINY = np.finfo(float).tiny


class Estimate(NamedTuple):
    """A value, and the ends of its 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: np.ndarray) -> "Estimate":
        """Take the ends from resamples of the value."""
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        return cls(value, min(low, value), max(high, value))


@dataclass(frozen=True, eq=False)
class PairedRows:
    """Rows on which several models have a loss each.

    Attributes:
        units: A number from 0 for each row, shared by rows that are not independent.
        are_squares: Whether an error is the root of the mean loss, as an RMSE is.
    """

    units: np.ndarray
    are_squares: bool = True

    def error(self, mean_loss: np.ndarray) -> np.ndarray:
        """Return the error from the mean of some losses."""
        return np.sqrt(mean_loss) if self.are_squares else mean_loss

    def log_ratio(self, losses: np.ndarray, others: np.ndarray) -> Estimate:
        """Return the log of one model's error over another's."""
        error, other = (np.log(self.error(np.maximum(e.mean(), _TINY))) for e in (losses, others))
        if not self.units.any():  # one group is no evidence
            return Estimate(float(error - other), -np.inf, np.inf)
        errors, other_errors = (
            np.log(np.maximum(self.resampled_errors(each), _TINY)) for each in (losses, others)
        )
        return Estimate.of(float(error - other), errors - other_errors)

    def resampled_errors(self, losses: np.ndarray, caution: float = 1.0) -> np.ndarray:
        """Return the error under many random weights of the units, the same ones on every call.

        Args:
            caution: A factor on the variance.
        """
        blocks, mean = self._blocks, max(losses.mean(), _TINY)
        weights, stretch = _bootstrap(int(blocks.max()) + 1, caution)
        means = (weights @ np.bincount(blocks, losses)) / (weights @ np.bincount(blocks))
        spread = np.clip(stretch * np.log(np.maximum(means / mean, 1e-30)), -200, 200)
        return self.error(mean * np.exp(spread))

    def in_blocks(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Deal the units at random into at most so many blocks, and return each row's."""
        return (rng.permutation(self.units.max() + 1) % most)[self.units]

    @cached_property
    def _blocks(self) -> np.ndarray:
        return self.in_blocks(_MOST_BLOCKS, np.random.default_rng(0))


@lru_cache(maxsize=8)
def _bootstrap(units: int, caution: float) -> tuple[np.ndarray, float]:
    """Return Dirichlet weights, and the factor on their spread where too few units limit it.

    Under a concentration α, a weighted mean of n values has the variance s²·(n − 1) / (n·(nα + 1)).
    """
    from scipy.special import stdtrit

    freedom = max(units - 1, 1)
    factor = caution * (stdtrit(freedom, 0.975) / _NORMAL_QUANTILE) ** 2
    concentration = max((freedom / factor - 1) / units, _LEAST_CONCENTRATION)
    weights = np.random.default_rng(0).gamma(concentration, size=(_DRAWS, units)) + 1e-300
    return weights, float(np.sqrt(factor * (units * concentration + 1) / freedom))
