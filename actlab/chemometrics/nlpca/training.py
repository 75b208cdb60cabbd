"""Train autoassociative networks of one size on several folds at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from actlab.activations import Activation
from actlab.chemometrics.nlpca.manifold import FactorBlock
from actlab.chemometrics.nlpca.network import (
    INTO_UNITS,
    Autoassociative,
    Guided,
    Halves,
    autoassociative,
)
from actlab.chemometrics.nlpca.views import PrincipalView
from actlab.engine import Engine, Job, Run
from actlab.networks import Settings
from actlab.networks.multilayer import Weights
from actlab.stages import Dense
from actlab.training import LBFGS, Rows, SquaredError, TableObjective, minimise
from actlab.training.loop import select
from actlab.training.runs import Outcome, RunSettings

_AXES = 40  # the most principal axes that a network sees, unless it has more units than that
_SLIGHT_PENALTY = 0.01  # on the weights that leave the units, only to keep them finite
_ROUGH = 0.5  # the tolerance while following a guess
_GUIDED, _FREE = 0, 1  # the phases of training


class BlockSize(NamedTuple):
    """What is chosen by cross-validation. No hidden units stands for linear PCA."""

    factors: int
    hidden: int
    weight_decay: float


@dataclass(frozen=True)
class Reconstruct:
    """Train a network to reproduce some rows.

    A run's `parameters` are "is_fresh", to begin at the seed's weights rather than at its `start`,
    and "is_guided", to learn first to follow the scores "guess", which have variance 1.
    """

    network: Autoassociative
    trainer: LBFGS

    def __call__(self, rows: Rows, run: RunSettings) -> Outcome:
        network, settings, given = self.network, run.settings(), run.parameters
        fresh = network.init(run.key, settings, (rows.x * (rows.weight > 0)[None]).T)
        theta, unravel = ravel_pytree(select(given["is_fresh"], fresh, run.start))
        both = jnp.concatenate([rows.x, network.mapping.menus[-1](0, given["guess"])])
        table = Rows(both, both, rows.weight)
        # Only small weights into the units make them linear, so a high penalty tends toward PCA.
        priors, slight = network.priors(), jnp.minimum(run.weight_decay, _SLIGHT_PENALTY)
        penalties = jnp.where(priors.groups == INTO_UNITS, run.weight_decay, slight)

        def train(phase: Array, last: Outcome) -> Outcome:
            is_guided = phase == _GUIDED
            guided: Any = Guided(network, is_guided)
            objective = TableObjective(guided, settings, unravel, SquaredError(), table)
            problem = run.problem(objective, last.params, priors, weight_decay=penalties)
            tolerance: Any = jnp.where(is_guided, _ROUGH, self.trainer.tolerance)
            end = minimise(replace(self.trainer, tolerance=tolerance), problem)
            status, steps = end.status.astype(int), last.steps + end.steps.astype(int)
            return Outcome(status, steps, params=end.theta, value=end.value)

        # One loop for both phases, so that the trainer is compiled once.
        first, zero = jnp.where(given["is_guided"], _GUIDED, _FREE), jnp.zeros((), int)
        untrained = Outcome(zero, zero, params=theta, value=jnp.zeros((), theta.dtype))
        outcome = lax.fori_loop(first, _FREE + 1, train, untrained).rebuilt(unravel)
        return outcome._replace(outputs=network.apply(outcome.params, rows.x.T, settings))


class BlockFit(NamedTuple):
    """A network on the columns of z, and its reconstruction of a view's rows."""

    params: Halves | None  # None for linear PCA
    block: FactorBlock
    z: np.ndarray
    z_hat: np.ndarray


@dataclass(frozen=True)
class BlockTrainer:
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

    def view(self, z: np.ndarray, weights: np.ndarray) -> PrincipalView:
        """Prepare some rows, of which those with no weight are held out."""
        dtype = np.dtype("float64" if self.engine.float64 else "float32")
        return PrincipalView(z, weights, max(_AXES, self.width), dtype)

    def fit(
        self, views: Sequence[PrincipalView], size: BlockSize, earlier: Sequence[BlockFit] = ()
    ) -> list[BlockFit]:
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

    def _network(self, inputs: int, size: BlockSize) -> Autoassociative:
        return autoassociative(inputs, self.width, size.factors, self.activation, self.bottleneck)

    def _best(self, view: PrincipalView, size: BlockSize, outcomes: Sequence[Outcome]) -> BlockFit:
        if not (finite := [outcome for outcome in outcomes if np.isfinite(outcome.value)]):
            raise ValueError("Training diverged. Check that the activation is finite everywhere.")
        best = min(finite, key=lambda outcome: outcome.value)
        params, settings = view.onto_columns(best.params), Settings(widths=size.hidden)
        network = self._network(view.z.shape[1], size)
        block = FactorBlock(
            network.mapping.to_stages(params.mapping, settings),
            network.demapping.to_stages(params.demapping, settings),
        )
        return BlockFit(params, block, view.z, view.restored(best.outputs))

    def _starts(
        self, view: PrincipalView, size: BlockSize, network: Autoassociative, params: Halves | None
    ) -> list[RunSettings]:
        def start(seed: int, is_guided: bool) -> RunSettings:
            no_guess = np.zeros((size.factors, len(view.rows.weight)), view.dtype)
            return RunSettings(
                seed=np.asarray(seed % 2**32, np.uint32),
                weight_decay=np.asarray(size.weight_decay, view.dtype),
                widths=np.asarray(size.hidden, np.int32),
                start=_zeros(network, view.dtype) if params is None else view.onto_axes(params),
                parameters={
                    "guess": view.guess(size.factors) if is_guided else no_guess,
                    "is_fresh": np.asarray(params is None),
                    "is_guided": np.asarray(is_guided),
                },
            )

        if params is not None:
            return [start(0, is_guided=False)]
        return [start(self.seed * self.starts + at, is_guided=at == 0) for at in range(self.starts)]


def _zeros(network: Autoassociative, dtype: np.dtype) -> Halves:
    def of(half: Any) -> Weights:
        layers: Any = tuple(np.zeros((b, a + 1), dtype) for a, b in pairwise(half.sizes))
        return Weights(layers)

    return Halves(of(network.mapping), of(network.demapping))


def _pca(view: PrincipalView, factors: int) -> BlockFit:
    loadings = view.axes[:, :factors]
    mapping, demapping = Dense(loadings, -view.mean @ loadings), Dense(loadings.T, view.mean)
    return BlockFit(None, FactorBlock((mapping,), (demapping,)), view.z, demapping(mapping(view.z)))
