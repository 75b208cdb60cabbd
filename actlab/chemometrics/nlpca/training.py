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
from actlab.chemometrics.nlpca.manifold import FactorBlock
from actlab.chemometrics.nlpca.network import (
    INTO_UNITS,
    Autoassociative,
    Guided,
    Halves,
    autoassociative,
)
from actlab.engine import Engine, Job, Run
from actlab.families.mlp import padded_inputs
from actlab.linear.centred import as_axes, centre, truncated_svd
from actlab.networks import Settings
from actlab.networks.multilayer import Weights
from actlab.stages import Dense
from actlab.training import LBFGS, Rows, SquaredError, TableObjective, minimise, padded_length
from actlab.training.loop import select
from actlab.training.objectives import BLOCK_ROWS
from actlab.training.runs import Outcome, RunSettings

_AXES = 40  # the most principal axes that a network sees, unless it has more units than that
_SLIGHT_PENALTY = 0.01  # on the weights that leave the units, only to keep them finite
_ROUGH = 0.5  # the tolerance while following a guess
_GUIDED, _FREE = 0, 1  # the phases of training
_GEODESIC_ROWS = 400  # shortest paths cost the cube of this
_NEIGHBOURS = 6  # that each row is linked to


class BlockSize(NamedTuple):
    """What is chosen by cross-validation. No hidden units stands for linear PCA."""

    factors: int
    hidden: int
    weight_decay: float


class PrincipalView:
    """Standardised rows z as a network sees them: on their leading principal axes.

    A demapping layer of M units spans only M directions, so a spectrum's other axes would cost time
    and add nothing. They still count in the residuals. Rows with no weight are held out, and have
    no part in anything fitted.

    Attributes:
        rows: The principal scores, shuffled and padded for training.
    """

    def __init__(self, z: np.ndarray, weights: np.ndarray, most_axes: int, dtype: np.dtype) -> None:
        self.z, self.dtype = z, dtype
        centred = centre(z[weights > 0], None, weights[weights > 0])
        self.mean = centred.x_mean
        count = min(padded_inputs(z.shape[1]), most_axes)  # any spare axes are zero
        self.axes = as_axes(truncated_svd(centred.x)[2], count)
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
