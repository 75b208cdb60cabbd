"""The multilayer perceptron as a family, by name or in the notation "3-4-3-1 ttl"."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from actlab import activations
from actlab.data import Dataset
from actlab.networks import Menu, Network, parse_notation, perceptron
from actlab.studies.families.contract import Family, Shape
from actlab.studies.grid import Configuration
from actlab.studies.partitions import network_outputs

if TYPE_CHECKING:
    from actlab.studies.method import Method

MLP_OPTIONS = ("output_activation", "linear_path", "initialisation", "learn")

_SMALL_TABLE = 20_000  # cells
NARROW_TABLE = 24  # inputs


@dataclass(frozen=True)
class Multilayer(Family):
    """Layers of units on weighted sums."""

    takes = MLP_OPTIONS
    layered = True
    rotates = True

    def network_for(
        self,
        method: "Method",
        cell: Configuration,
        menu: Menu,
        inputs: int,
        outputs: int,
        rows: int | None = None,
    ) -> Network:
        hidden = [units if rows is None else padded(units, rows, inputs) for units in cell.hidden]
        menus = (*[menu] * len(hidden), Menu((method.output_activation,)))
        sizes = (inputs, *hidden, outputs)
        return perceptron(sizes, menus, method.linear_path, method.initialisation, method.learn)


@dataclass(frozen=True)
class Notation(Multilayer):
    """One perceptron, written out from its inputs to its outputs."""

    text: str

    def read(self, method: "Method", given: Shape) -> tuple["Method", Shape]:
        if given.hidden is not None or given.activation is not None:
            raise ValueError(
                f"network={self.text!r} already gives hidden and activation. Leave those out."
            )
        sizes, (*hidden_activations, output) = parse_notation(self.text)
        if method.output_activation == activations.linear:
            method = replace(method, output_activation=output)
        return method, replace(given, hidden=sizes[1:-1], activation=tuple(hidden_activations))

    def suited(self, grid: list[Configuration], data: Dataset, given: Shape) -> list[Configuration]:
        (inputs, *_, outputs), _ = parse_notation(self.text)
        widths = {cell.preprocessing.width(data.schema) for cell in grid}
        if widths != {inputs} or outputs not in (network_outputs(data), data.y.shape[1]):
            raise ValueError(
                f"network={self.text!r} has {inputs} inputs and {outputs} outputs, but after "
                f"preprocessing the data have {min(widths)} and {data.y.shape[1]}. Change the "
                "first or last size."
            )
        return grid


def padded(units: int, rows: int, inputs: int) -> int:
    """Round a width up to 8, 16, 24, 32, 48, 64, 96, …, whatever else the grid holds.

    On a small or narrow table compiling costs more than padding. Others also get 4 and 12.
    """
    step = 8 if rows * inputs <= _SMALL_TABLE or inputs <= NARROW_TABLE else 4
    while units > 4 * step:
        step *= 2
    return step * -(-units // step)
