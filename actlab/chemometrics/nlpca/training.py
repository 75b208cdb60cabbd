"""Train autoassociative networks of one size on several folds at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from actlab.activations import Activation
from actlab.chemometrics.nlpca.manifold import Block
from actlab.chemometrics.nlpca.network import (
    INTO_UNITS,
    Autoassociative,
    Guided,
    Halves,
    autoassociative,
)
from actlab.chemometrics.nlpca.views import View
from actlab.engine import Engine, Job, Run
from actlab.networks import Settings
from actlab.networks.multilayer import Weights
from actlab.stages import Dense
from actlab.training import LBFGS, Problem, Rows, SquaredError, TableObjective, minimise
from actlab.training.loop import select

_AXES = 40  # the most principal axes that a network sees, unless it has more units than that
_SLIGHT_PENALTY = 0.01
_ROUGH = 0.5  # the tolerance while following a guess


class Size(NamedTuple):
    """What is chosen by cross-validation. No hidden units stands for linear PCA."""

    factors: int
    hidden: int
    weight_decay: float


class Start(NamedTuple):
    """Where a run begins: at `params`, or if `is_fresh` at the seed's weights.

    Attributes:
        guess: Scores of variance 1, which the network first learns to follow if `is_guided`.
    """

    params: Halves
    guess: Any
    is_fresh: Any
    is_guided: Any
    seed: Any
    hidden: Any
    weight_decay: Any


@dataclass(frozen=True)
class Reconstruct:
    """Train a network to reproduce some rows, and return its weights, loss and outputs."""

    network: Autoassociative
    trainer: LBFGS

    def __call__(self, rows: Rows, start: Start) -> tuple[Halves, Array, Array]:
        network, settings = self.network, Settings(widths=start.hidden)
        fresh = network.init(
            jax.random.key(start.seed), settings, (rows.x * (rows.weight > 0)[None]).T
        )
        theta, unravel = ravel_pytree(select(start.is_fresh, fresh, start.params))
        both = jnp.concatenate([rows.x, network.mapping.menus[-1](0, start.guess)])
        # Only small weights into the units make them linear, so a high penalty tends toward PCA.
        priors, slight = network.priors(), jnp.minimum(start.weight_decay, _SLIGHT_PENALTY)
        penalties = jnp.where(priors.groups == INTO_UNITS, start.weight_decay, slight)

        def train(phase: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            guided: Any = Guided(network, phase == 0)
            table = Rows(both, both, rows.weight)
            objective = TableObjective(guided, settings, unravel, SquaredError(), table)
            problem = Problem(objective, state[0], priors, penalties)
            tolerance: Any = jnp.where(phase == 0, _ROUGH, self.trainer.tolerance)
            end = minimise(replace(self.trainer, tolerance=tolerance), problem)
            return end.theta, end.value

        first = jnp.where(start.is_guided, 0, 1)
        theta, value = lax.fori_loop(first, 2, train, (theta, jnp.zeros((), theta.dtype)))
        return unravel(theta), value, network.apply(unravel(theta), rows.x.T, settings)


class Fit(NamedTuple):
    """A network on the columns of z, and its reconstruction of a view's rows."""

    params: Halves | None  # None for linear PCA
    block: Block
    z: np.ndarray
    z_hat: np.ndarray


@dataclass(frozen=True)
class Training:
    """How the networks of one call are built and trained.

    Attributes:
        width: The hidden units that all are padded to, so that they share a compiled program.
        starts: The first is guided by geodesic scores, and the rest are random.
    """

    engine: Engine
    activation: Activation
    bottleneck: Activation
    width: int
    starts: int
    seed: int

    def view(self, z: np.ndarray, weights: np.ndarray) -> View:
        """Prepare some rows, of which those with no weight are held out."""
        return View(
            z,
            weights,
            max(_AXES, self.width),
            np.dtype("float64" if self.engine.float64 else "float32"),
        )

    def fit(self, views: Sequence[View], size: Size, earlier: Sequence[Fit] = ()) -> list[Fit]:
        """Return each view's best network, from all the starts or else from an `earlier` fit."""
        if size.hidden == 0:
            return [_pca(view, size.factors) for view in views]
        network = self._network(len(views[0].rows.x), size)
        footprint = views[0].footprint(network.size, size.factors)
        self.engine.check_fits(footprint, "Use fewer rows, factors or hidden units.")
        runs = []
        for at, view in enumerate(views):
            job = Job(Reconstruct(network, LBFGS()), view.rows, footprint)
            params = earlier[at].params if earlier else None
            runs += [Run(job, start) for start in self._starts(view, size, network, params)]
        results, each = self.engine.map(runs), len(runs) // len(views)
        return [
            self._best(view, size, results[at * each : (at + 1) * each])
            for at, view in enumerate(views)
        ]

    def _network(self, inputs: int, size: Size) -> Autoassociative:
        return autoassociative(inputs, self.width, size.factors, self.activation, self.bottleneck)

    def _best(self, view: View, size: Size, results: Sequence[Any]) -> Fit:
        if not (finite := [result for result in results if np.isfinite(result[1])]):
            raise ValueError("Training diverged. Check that the activation is finite everywhere.")
        params, _, outputs = min(finite, key=lambda result: result[1])
        params, settings = view.onto_columns(params), Settings(widths=size.hidden)
        network = self._network(view.z.shape[1], size)
        block = Block(
            network.mapping.to_stages(params.mapping, settings),
            network.demapping.to_stages(params.demapping, settings),
        )
        return Fit(params, block, view.z, view.restored(outputs))

    def _starts(
        self, view: View, size: Size, network: Autoassociative, params: Halves | None
    ) -> list[Start]:
        unguided = Start(
            params=_zeros(network, view.dtype) if params is None else view.onto_axes(params),
            guess=np.zeros((size.factors, len(view.rows.weight)), view.dtype),
            is_fresh=np.asarray(params is None),
            is_guided=np.asarray(False),
            seed=np.asarray(0, np.uint32),
            hidden=np.asarray(size.hidden, np.int32),
            weight_decay=np.asarray(size.weight_decay, view.dtype),
        )
        if params is not None:
            return [unguided]
        seeds = (self.seed * self.starts + np.arange(self.starts)).astype(np.uint32)
        first, *others = (unguided._replace(seed=np.asarray(seed)) for seed in seeds)
        return [first._replace(guess=view.guess(size.factors), is_guided=np.asarray(True)), *others]


def _zeros(network: Autoassociative, dtype: np.dtype) -> Halves:
    def of(half: Any) -> Weights:
        layers: Any = tuple(np.zeros((b, a + 1), dtype) for a, b in pairwise(half.sizes))
        return Weights(layers)

    return Halves(of(network.mapping), of(network.demapping))


def _pca(view: View, factors: int) -> Fit:
    loadings = view.axes[:, :factors]
    mapping, demapping = Dense(loadings, -view.mean @ loadings), Dense(loadings.T, view.mean)
    return Fit(None, Block((mapping,), (demapping,)), view.z, demapping(mapping(view.z)))
