"""NNPLS as a family. `hidden=8` is eight components of one unit, and (8, 3) of three each."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from actlab import activations
from actlab.data import Dataset
from actlab.families.contract import FIRST_PENALTY, Context, Family, Training, Values
from actlab.families.grid import Configuration
from actlab.families.nnpls.algorithm import Algorithm, Extraction
from actlab.families.nnpls.network import NNPLSNetwork, Projections
from actlab.families.options import Method
from actlab.families.programs import FoldRows
from actlab.networks import MLP, Menu, Network
from actlab.training import Loss, SquaredError, Trainer, choice
from actlab.training.runs import Outcome, RunSettings

_COMPONENTS = (1, 2, 3, 4, 6, 8, 10, 12, 14, 17, 20)
_UNITS = (1, 3)
_COMPONENT_SLOTS, _UNIT_SLOTS = 20, 4  # padding to their multiples makes the usual grid one program
_REFITS = 2  # more passes over the inner networks, once all components are there
_FIXED = 1e12  # the penalty of a parameter that no row's leverage should count


@dataclass(frozen=True)
class TrainComponents:
    """Run the NNPLS algorithm. The parameters are few, and are returned even with test rows."""

    network: NNPLSNetwork
    trainer: Trainer
    refits: int
    loss: Loss = field(default_factory=SquaredError)

    def __call__(self, fold: FoldRows, run: RunSettings) -> Outcome:
        settings, key = run.settings(fold.choice), run.key
        params, state = Algorithm(
            self.network, settings, self.trainer, run.weight_decay, self.refits, key, fold.train
        ).run()
        _, _, status, steps = state.relations
        outcome = Outcome(status.max(), steps.sum(), jnp.asarray(jnp.nan), params=params)
        if fold.test is None:
            return outcome._replace(penalties=_penalties(params, state, fold.train.weight))
        return outcome._replace(outputs=self.network.apply(params, fold.test.T, settings).T)


def _penalties(params: Projections, state: Extraction, weight: Array) -> Array:
    """Return penalties under which the linearised model is about as flexible as this one.

    PLS shrinks much as ridge regression does with λ = tᵀt of its weakest component, for a w of
    length 1. The first w alone is given that freedom, measured by its relation's slope.
    """
    squares = jnp.sum(params.w**2, axis=1)
    ridge = weight.sum() / squares.max()
    slope = weight @ (state.t[0] * state.u_hat[0]) / weight.sum()
    fixed = jax.tree.map(lambda each: jnp.full_like(each, _FIXED), params)
    inner = jax.tree.map(
        lambda each: jnp.where(squares[:, None, None] > 0, each, _FIXED), state.relations.penalties
    )
    return ravel_pytree(fixed._replace(w=fixed.w.at[0].set(ridge * slope**2), inner=inner))[0]


class NNPLS(Family):
    """PLS with a small network as each component's inner relation.

    The option "once" trains each network once, when its component is extracted, as published.
    """

    shares_programs = True
    rotates = True
    ignores_zeros = True

    def __init__(self, *options: str) -> None:
        if options not in ((), ("once",)):
            raise ValueError(
                'Write network="nnpls" or "nnpls:once". For 8 components of 3 units each, add '
                "hidden=(8, 3), or --hidden 8x3."
            )
        self.name, self.refits = ":".join(["nnpls", *options]), 0 if options else _REFITS

    def settle(self, method: Method, given: Values) -> tuple[Family, Method, Values]:
        if method.trainer not in ("auto", "lm") or method.batch_size or method.early_stopping:
            raise ValueError(
                "NNPLS trains its inner networks on all rows by Levenberg-Marquardt. Leave out "
                "trainer, batch_size and early_stopping."
            )
        return self, method, given

    def defaults(self, sweeping: bool) -> Values:
        sizes = [(components, units) for units in _UNITS for components in _COMPONENTS]
        return {"hidden": sizes if sweeping else (3, 3)}

    def suited(
        self, grid: list[Configuration], data: Dataset, given: Values
    ) -> list[Configuration]:
        if data.target.task != "regression":
            raise ValueError(
                "NNPLS predicts numbers, but y holds classes. Choose another network, or pass "
                'task="regression" if the labels are numbers.'
            )
        suited = []
        for cell in grid:
            _check(cell)
            most = most_components(data, cell.preprocessing.width(data.schema), cell.hidden[0])
            if "hidden" in given and cell.hidden[0] > most:
                raise too_many_components("hidden", cell.hidden[0], most)
            suited.append(replace(cell, hidden=(most, *cell.hidden[1:]), network=self.name))
        return list(dict.fromkeys(suited))

    def network(self, cell: Configuration, context: Context) -> NNPLSNetwork:
        components, units = cell.hidden[0], max([1, *cell.hidden[1:]])
        if context.rows is not None:
            components += -components % _COMPONENT_SLOTS
            units += -units % _UNIT_SLOTS
        inner = MLP((1, units, 1), (context.menu, Menu((activations.linear,))))
        return NNPLSNetwork(
            context.inputs, context.outputs, max(components, len(cell.hidden) - 1), inner
        )

    def training(self, cell: Configuration, network: Network, context: Context) -> Training:
        assert isinstance(network, NNPLSNetwork)
        method, size = context.method, context.size(network.size)
        if context.keep_path:
            raise ValueError(
                "NNPLS is fitted a component at a time. Leave out history and checkpoints."
            )
        limits = {"tolerance": method.tolerance, "max_steps": method.max_steps}
        infers = cell.weight_decay == "auto"
        trainer = choice.build("lm", size, evidence=infers, **limits)
        penalty = FIRST_PENALTY if infers else float(cell.weight_decay)
        per_row = network.inputs + network.outputs + network.components + network.inner.size
        program = TrainComponents(network, trainer, self.refits)
        return Training(program, penalty, 4 * size.rows * per_row)


def most_components(data: Dataset, inputs: int, wanted: int) -> int:
    """Return `wanted`, or as many components as the table can have."""
    return min(wanted, inputs, len(data.x) - 1)


def too_many_components(name: str, wanted: int, most: int) -> ValueError:
    """Return the error for an argument that asks for more."""
    return ValueError(
        f"{name} asks for {wanted:,} components, but the rows and inputs allow at most {most:,}. "
        "Ask for fewer."
    )


def _check(cell: Configuration) -> None:
    if len(cell.hidden) > 2 or len(set(zip(cell.activation, cell.steepness, strict=True))) > 1:
        raise ValueError(
            "For NNPLS, hidden is the number of components, or the pair (components, units in "
            "each), with one activation and one steepness."
        )
    if cell.learning_rate is not None:
        raise ValueError("NNPLS takes no learning_rate. Leave it out.")
