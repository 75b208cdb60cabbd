"""What `fit` and `sweep` need from a kind of network."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from actlab.data import Dataset
from actlab.families.grid import Configuration
from actlab.families.options import Axis, Method
from actlab.families.programs import FoldRows, Train
from actlab.networks import MLP, Factored, Menu, Network
from actlab.networks.initialisation import DEEP
from actlab.training import Evidence, Loss, Trainer, choice
from actlab.training.cell_losses import CellLoss
from actlab.training.choice import ProblemSize
from actlab.training.objectives import BLOCK_ROWS
from actlab.training.runs import Outcome, RunSettings

Values = Mapping[str, Any]
"""A value, or a list of values, for each of some axes, by name."""

FIRST_PENALTY = 0.3  # where the evidence starts
_PENALTY_WITH_EARLY_STOPPING = 0.01
# Below these the exact evidence is cheap, and above them stopping early is quicker.
FACTORED_PARAMETERS, _FACTORED_INPUTS = (300, 5000), 512


@dataclass(frozen=True)
class Context:
    """What a network is built for.

    Attributes:
        inputs, outputs: How many it must have.
        loss: What it is trained on. A program that holds any other loss is refused.
        method: The options that are not swept.
        menu: Every activation of the grid, for a family that `shares_programs`.
        rows: How many it is trained on, padding included. None if it is only to be counted.
        keep_path: Whether to keep its weights at each step.
    """

    inputs: int
    outputs: int
    loss: Loss | CellLoss
    method: Method
    menu: Menu
    rows: int | None = None
    keep_path: bool = False

    def size(self, parameters: int) -> ProblemSize:
        """Return the size of the problem of training so many parameters."""
        return ProblemSize(parameters, self.rows or 0, self.outputs)


class TrainingProgram(Protocol):
    """A pure, hashable function that fits one network. `Train` is the usual one.

    With test rows it returns its outputs on them. Without, it returns the parameters, and the
    penalty of each in the order of `ravel_pytree`. A model's intervals come from linearising
    `network` and `loss` there.
    """

    @property
    def network(self) -> Network: ...

    @property
    def loss(self) -> Loss | CellLoss: ...

    def __call__(self, fold: FoldRows, run: RunSettings, /) -> Outcome: ...


class Training(NamedTuple):
    """How one configuration is fitted.

    Attributes:
        penalty: The weight decay that the program is given.
        numbers: About how many numbers one run holds in memory.
        stops_early: Whether the program is given validation rows.
        refits: Whether held-out residuals are better had by cross-validation than by linearising.
    """

    program: TrainingProgram
    penalty: float
    numbers: int
    stops_early: bool = False
    refits: bool = False


class Family(ABC):
    """A kind of network, as `network=` takes it. Only the method `network` must be written.

    Attributes:
        axes: Further values that it can sweep, which `parameters=` gives.
        takes: Which of the MLP's own options, such as "linear_path", it also has.
        shares_programs: Whether its networks are padded, and take their widths and activations
            from `Settings`, so that many configurations share a compiled program.
        rotates: Whether turning the inputs' axes leaves it the same, so that a table wider than
            it is long can be cut down to the span of its rows.
        ignores_zeros: Whether further inputs that are always zero leave it the same, so that
            tables of similar widths can share a compiled program.
    """

    axes: ClassVar[tuple[Axis, ...]] = ()
    takes: ClassVar[tuple[str, ...]] = ()
    shares_programs: ClassVar[bool] = False
    rotates: ClassVar[bool] = False
    ignores_zeros: ClassVar[bool] = False

    @abstractmethod
    def network(self, cell: Configuration, context: Context) -> Network:
        """Build a configuration's network."""

    def given_parameters(self, names: Collection[str]) -> "Family":
        """Return the family for a call whose `parameters=` has these names."""
        return self

    @property
    def further_axes(self) -> tuple[Axis, ...]:
        """Its `axes`, unless they depend on the call."""
        return self.axes

    def settle(self, method: Method, given: Values) -> tuple["Family", Method, Values]:
        """Refuse arguments that the family would ignore, and add any that it implies.

        Args:
            given: The user's hidden, activation and steepness, as far as they gave them.
        """
        return self, method, given

    def defaults(self, sweeping: bool) -> Values:
        """Return the values of axes that the user does not give, in a sweep or else in `fit`."""
        return {"hidden": [2, 4, 8, 16]} if sweeping else {}

    def suited(
        self, grid: list[Configuration], data: Dataset, given: Values
    ) -> list[Configuration]:
        """Refuse a grid that the data rule out, and fit to them whatever was not `given`."""
        return grid

    def training(self, cell: Configuration, network: Network, context: Context) -> Training:
        """Return the program that fits a configuration: by default, a trainer from a start."""
        return self.usual_training(cell, network, context, network.size)[1]

    def usual_training(
        self, cell: Configuration, network: Network, context: Context, parameters: int
    ) -> tuple[Train, Training]:
        """Return the usual program for so many parameters, and the training that only runs it."""
        size, method = context.size(parameters), context.method
        trainer = _trainer(
            cell, method, size, self.is_layered(network), _is_factored(network, size)
        )
        numbers = 100 * size.parameters + 8 * BLOCK_ROWS * (sum(cell.hidden) + size.outputs)
        if choice.solves_equations(trainer):
            jacobian = min(size.rows, BLOCK_ROWS) * size.outputs * size.parameters
            numbers += 6 * size.equations**2 + 2 * jacobian
        numbers += context.keep_path * trainer.max_steps * size.parameters
        is_inferred, has_evidence = cell.weight_decay == "auto", isinstance(trainer, Evidence)
        first = _first_penalty(len(cell.hidden)) if has_evidence else _PENALTY_WITH_EARLY_STOPPING
        # Early stopping stands in for the evidence where the trainer cannot compute that.
        stops_early = is_inferred and not has_evidence
        train = Train(network, trainer, context.loss, context.keep_path)
        return train, Training(
            train,
            first if is_inferred else float(cell.weight_decay),
            numbers,
            stops_early if method.early_stopping is None else method.early_stopping,
            refits=has_evidence and size.equations > choice.LARGEST_SYSTEM,
        )

    def is_tamed(self, cell: Configuration, method: Method) -> bool:
        """Whether the network's inputs are held near the range of the training rows."""
        return False

    def is_layered(self, network: Network) -> bool:
        """Whether what is trained has a Jacobian in layers, which preconditions L-BFGS."""
        return isinstance(network, Factored)


def _first_penalty(depth: int) -> float:
    """Start lower in a deep network, where shrinking every layer a little ends the signal."""
    return FIRST_PENALTY * (DEEP / max(depth, DEEP)) ** 2


def _is_factored(network: Network, size: ProblemSize) -> bool:
    """Tell whether the evidence is better had from Kronecker factors than from all of JᵀJ.

    They miss too much of a deep network, and of one with more inputs than rows.
    """
    if not isinstance(network, MLP) or network.depth >= DEEP:
        return False
    least, most = FACTORED_PARAMETERS
    return least < size.parameters <= most and network.sizes[0] < min(size.rows, _FACTORED_INPUTS)


def _trainer(
    cell: Configuration, method: Method, size: ProblemSize, layered: bool, factored: bool
) -> Trainer:
    """Choose a configuration's trainer, refusing options that it would ignore."""
    trainer = method.trainer
    if trainer == "auto":
        has_jump = any(f.continuity == "jump" for f in (*cell.activation, method.output_activation))
        by_gradient = has_jump or cell.learning_rate is not None or method.batch_size is not None
        trainer = choice.automatic(size, cell.weight_decay, layered, by_gradient)
    if cell.learning_rate is not None and not choice.takes_learning_rate(trainer):
        raise ValueError(
            'This trainer takes no learning_rate. Use "adam", "sgd", "backprop", or a function '
            "of the rate, such as optax.adam rather than optax.adam(0.01)."
        )
    return choice.build(
        trainer,
        size,
        evidence=cell.weight_decay == "auto",
        batch_size=method.batch_size,
        tolerance=method.tolerance,
        max_steps=method.max_steps,
        factored=factored,
    )
