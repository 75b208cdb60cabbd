"""Wavelets as filters along a spectrum: featureⱼ = Σₜ x(t)·ψ((t − bⱼ) / aⱼ) / √aⱼ."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab.networks.contract import FREE, Priors, Settings, as_columns, units_in_use
from actlab.networks.initialisation import uniform_noise
from actlab.networks.menu import Menu
from actlab.stages import Chain, Dense, full_precision

_MOST_SHIFTS = 256  # at the finest scale


class FilterWeights(NamedTuple):
    """Each filter's shift b and scale a, in channels, and a row of weights per output."""

    shift: Float[Array, " units"]
    log_scale: Float[Array, " units"]
    output: Float[Array, "outputs units+1"]


def wavelet_grid(channels: int, finest: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the shifts and scales of wavelets that cover a spectrum, two scales to an octave."""
    finest = max(finest, channels / _MOST_SHIFTS)
    scales = finest * 2 ** np.arange(0, np.log2(max(channels / finest, 2)), 0.5)
    shifts = [np.linspace(0, channels - 1, int(channels / scale) + 2) for scale in scales]
    return np.concatenate(shifts), np.repeat(scales, [len(each) for each in shifts])


@dataclass(frozen=True)
class WaveletFilters:
    """A bank of wavelet filters with learned shifts and scales, and a linear output layer.

    This is the classifier of Szu, Telfer and Kadambe (1992). It is linear in the spectrum.
    """

    channels: int
    units: int
    outputs: int
    menu: Menu

    @property
    def size(self) -> int:
        """The number of parameters."""
        return 2 * self.units + self.outputs * (self.units + 1)

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> FilterWeights:
        """Space the filters evenly, each as wide as the gap, with small output weights."""
        _, width, _ = (settings or Settings()).of_layer(0, self.units)
        gap, in_use = self.channels / jnp.asarray(width, float), self.in_use(settings)
        shift = jnp.where(in_use, (np.arange(self.units) + 0.5) * gap, 0)
        output = 0.01 * uniform_noise(key, 1, self.outputs, self.units)
        output = jnp.where(jnp.append(in_use, True)[None], output, 0)
        return FilterWeights(shift, jnp.where(in_use, jnp.log(gap / 2), 0), output)

    @full_precision()
    def apply(self, params: FilterWeights, x: ArrayLike, settings: Settings | None = None) -> Array:
        """Map `(..., channels)` to `(..., outputs)`."""
        features = self.bank(params, settings) @ as_columns(x, self.channels, "filter bank")
        return self._weigh(params, features, x)

    def apply_to_first_order(
        self, params: FilterWeights, x: ArrayLike, settings: Settings | None = None
    ) -> Array:
        """Equal `apply` in value and in first derivatives, which are much cheaper row by row.

        A feature depends on its own shift and scale alone. Filtering a row with those two slopes
        first spares each of its outputs a pass back through every channel.
        """
        fixed, columns = lax.stop_gradient(params), as_columns(x, self.channels, "filter bank")
        bank, slope = jax.linearize(
            lambda b, log_a: self.bank(FilterWeights(b, log_a, fixed.output), settings), *fixed[:2]
        )
        ones = jnp.ones_like(fixed.shift)
        features = (
            bank @ columns
            + (params.shift - fixed.shift)[:, None] * (slope(ones, 0 * ones) @ columns)
            + (params.log_scale - fixed.log_scale)[:, None] * (slope(0 * ones, ones) @ columns)
        )
        return self._weigh(params, features, x)

    def _weigh(self, params: FilterWeights, features: Array, x: ArrayLike) -> Array:
        outputs = params.output[:, :-1] @ features + params.output[:, -1:]
        return outputs.T.reshape(*np.shape(x)[:-1], self.outputs)

    def bank(self, params: FilterWeights, settings: Settings | None) -> Array:
        """Return the network's filters as `(units, channels)`, with zeros for the padding."""
        filters = self.wavelets(params.shift, jnp.exp(params.log_scale), settings)
        return jnp.where(self.in_use(settings)[:, None], filters, 0)

    def wavelets(self, shift: ArrayLike, scale: ArrayLike, settings: Settings | None) -> Array:
        """Return ψ((t − b) / a) / √a for any shifts and scales. The steepness divides a."""
        steepness, _, choice = (settings or Settings()).of_layer(0, self.units)
        b, a = jnp.asarray(shift)[:, None], jnp.asarray(scale)[:, None] / steepness
        t = jnp.arange(self.channels, dtype=b.dtype)[None]
        return self.menu(choice, (t - b) / a) / jnp.sqrt(a)

    def in_use(self, settings: Settings | None) -> Array:
        """Tell the units from the padding."""
        return units_in_use(settings, self.units)

    def priors(self) -> Priors:
        """Penalise the output weights alone."""
        row = np.append(np.zeros(self.units, int), FREE)
        return Priors(np.concatenate([np.full(2 * self.units, FREE), np.tile(row, self.outputs)]))

    def to_stages(self, params: FilterWeights, settings: Settings | None = None) -> Chain:
        """Write NumPy parameters as two Dense stages: the filters, then the output layer."""
        output = np.asarray(params.output)
        width = int(np.asarray((settings or Settings()).of_layer(0, self.units)[1]))
        with jax.enable_x64(output.dtype == np.float64):
            filters = np.asarray(
                jax.jit(WaveletFilters.bank, static_argnums=0)(self, params, settings)
            )
        return (
            Dense(filters[:width].T, np.zeros(width, output.dtype)),
            Dense(output[:, :width].T, output[:, -1]),
        )
