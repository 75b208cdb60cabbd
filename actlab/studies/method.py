"""How every configuration of a study is built and trained."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actlab import activations
from actlab.activations import Activation
from actlab.networks import Learn, Menu, Network
from actlab.studies.checks import real_number, whole_number
from actlab.studies.families import Family, Shape, family_of
from actlab.studies.families.multilayer import Multilayer, Notation
from actlab.studies.grid import Configuration
from actlab.training import Evidence, Trainer, choice
from actlab.training.choice import Size, TrainerLike
from actlab.training.optimisers import UserOptimiser

# Always on the menu, so that the commonest grids share their programs, and so that a lone
# activation is compiled, and rounds, exactly as it does among others.
_STAPLES = (activations.tanh, activations.sigmoid)

_NOTHING = Shape(None, None, None)


@dataclass(frozen=True)
class Method:
    """The options of `fit` and `sweep` that are not swept. `fit` documents them.

    Once the arguments have been read, `network` is a `Family`, and `given` holds the hidden,
    activation and steepness that the user chose.
    """

    network: Any = "mlp"
    output_activation: Activation = activations.linear
    linear_path: bool = False
    initialisation: str = "auto"
    learn: Learn | None = None
    trainer: TrainerLike = "auto"
    batch_size: int | None = None
    early_stopping: bool | None = None
    tolerance: float | None = None
    max_steps: int | None = None
    dtype: Any = "float32"
    given: Shape = field(default=_NOTHING, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("batch_size", "max_steps"):
            if (value := getattr(self, name)) is not None:
                whole_number(value, name)
        if self.tolerance is not None:
            real_number(self.tolerance, "tolerance", zero=True)
        if not any(self.dtype in (name, np.dtype(name).type, float) for name in _DTYPES):
            raise ValueError(f'dtype must be "float32" or "float64", not {self.dtype!r}.')
        if not isinstance(self.trainer, str):  # now, since a sweep's final model is trained later
            object.__setattr__(self, "trainer", UserOptimiser.of(self.trainer))

    @property
    def family(self) -> Family:
        return family_of(self.network)

    @property
    def is_mlp(self) -> bool:
        """Whether the network is the plain perceptron, which the default recipe is made for."""
        return type(self.family) in (Multilayer, Notation)

    def network_for(
        self, cell: Configuration, menu: Menu, inputs: int, outputs: int, rows: int | None = None
    ) -> Network:
        """Build a configuration's network, padded for a table of `rows` rows if they are given."""
        return self.family.network_for(self, cell, menu, inputs, outputs, rows)

    def trainer_for(self, cell: Configuration, size: Size) -> Trainer:
        """Choose a configuration's trainer, refusing options that it would ignore."""
        trainer = self.trainer.lower() if isinstance(self.trainer, str) else self.trainer
        if trainer == "auto":
            has_jump = any(
                f.continuity == "jump" for f in (*cell.activation, self.output_activation)
            )
            by_gradient = has_jump or cell.learning_rate is not None or self.batch_size is not None
            layered = self.family.layered and self.learn is None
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
            batch_size=self.batch_size,
            tolerance=self.tolerance,
            max_steps=self.max_steps,
        )

    def stops_early(self, cell: Configuration, trainer: Trainer) -> bool:
        """Early stopping stands in for the evidence where the trainer cannot compute that."""
        if self.early_stopping is None:
            return cell.weight_decay == "auto" and not isinstance(trainer, Evidence)
        return self.early_stopping


_DTYPES = ("float32", "float64")


def menu_of(grid: list[Configuration]) -> Menu:
    """Gather the activations of a grid, in an order that does not depend on the grid's."""
    others = {each: None for cell in grid for each in cell.activation if each not in _STAPLES}
    return Menu((*_STAPLES, *sorted(others, key=lambda each: each.name)))
