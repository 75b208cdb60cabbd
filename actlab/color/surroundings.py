"""Gaussian averages of each pixel's surroundings.

They vary slowly, so they are found on a coarse grid of nodes and interpolated. Both steps are
products with one small matrix per axis, and cost far less than a wide convolution.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

_NODES_PER_SIGMA = 4
_TINY = 1e-30

Planes = Float[Array, "channels height width"]


class AxisWeights(NamedTuple):
    """The matrices for the rows or the columns of an image.

    Attributes:
        moments: Each node's Gaussian weights times 1, u and u², where u is distance over σ.
        between: Each pixel's shares of the two nodes beside it.
    """

    moments: Float[np.ndarray, "3 nodes pixels"]
    between: Float[np.ndarray, "pixels nodes"]

    @staticmethod
    def of(pixels: int, sigma: float) -> "AxisWeights":
        count = min(pixels, int(_NODES_PER_SIGMA * pixels / sigma) + 2)
        places, nodes = np.arange(pixels), np.linspace(0, pixels - 1, count)
        u = (places - nodes[:, None]) / sigma
        weights = np.exp(-(u**2) / 2)
        weights /= weights.sum(axis=1, keepdims=True)
        between = 1 - np.abs(np.linspace(0, count - 1, pixels)[:, None] - np.arange(count))
        moments = np.stack([weights, weights * u, weights * u**2])
        return AxisWeights(moments.astype(np.float32), np.maximum(between, 0).astype(np.float32))


class Surroundings(NamedTuple):
    """Averages in which each pixel counts by its `opacity`."""

    rows: AxisWeights
    columns: AxisWeights
    opacity: Float[Array, "1 height width"]

    def mean(self, planes: Planes) -> Planes:
        """Return the weighted mean around each pixel."""
        total, weight = (
            self._moments(each, 1)[0, 0] for each in (self.opacity * planes, self.opacity)
        )
        return self._between(total / (weight + _TINY))

    def level(self, planes: Planes) -> Planes:
        """Return the height at each pixel of the plane that best fits its surroundings.

        Away from the borders that is the mean. Near them the surroundings lie to one side, and the
        mean of an even slope would differ from the pixel.
        """
        w = self._moments(self.opacity, 3)
        total = w[0, 0] + _TINY
        w, m = w / total, self._moments(self.opacity * planes, 2) / total
        u, v, mean = w[1, 0], w[0, 1], m[0, 0]
        # The small ridge levels the plane where the visible pixels lie on one line.
        uu, vv, uv = w[2, 0] - u * u + 1e-3, w[0, 2] - v * v + 1e-3, w[1, 1] - u * v
        mu, mv = m[1, 0] - u * mean, m[0, 1] - v * mean
        tilt = u * (mu * vv - mv * uv) + v * (mv * uu - mu * uv)
        return self._between(mean - tilt / (uu * vv - uv * uv))

    def _moments(self, planes: Planes, orders: int) -> Array:
        """Return Σ weight·uⁱ·vʲ·planes around each node, indexed by i and j."""
        across = jnp.einsum("chw,jnw->jchn", planes, self.columns.moments[:orders])
        return jnp.einsum("imh,jchn->ijcmn", self.rows.moments[:orders], across)

    def _between(self, at_nodes: Array) -> Planes:
        down = jnp.einsum("hm,cmn->chn", self.rows.between, at_nodes)
        return jnp.einsum("chn,wn->chw", down, self.columns.between)
