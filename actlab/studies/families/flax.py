"""A Flax `network=` as a family of networks over a grid."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from actlab.data import Dataset
from actlab.data.phrases import counted
from actlab.networks import Menu
from actlab.networks.flax_adapter import FlaxNetwork, flax_network
from actlab.networks.flax_source import SWEPT, is_module, values_taken
from actlab.snapshots import copied, name_of
from actlab.studies.families.contract import Family, Shape
from actlab.studies.grid import UNUSED, Configuration, as_list, is_grid
from actlab.studies.partitions import network_outputs

if TYPE_CHECKING:
    from actlab.studies.method import Method


@dataclass(frozen=True, eq=False)
class FlaxFamily(Family):
    """Makes each configuration's module.

    Attributes:
        source: The user's module, or their function or class that makes one. `read` copies it,
            since a sweep's final model is trained later, when the original may have changed.
        in_tuples: Whether they wrote every `hidden` as a tuple, so that (8,) must stay one.
    """

    source: Any
    in_tuples: bool = False
    _made: dict[tuple, FlaxNetwork] = field(default_factory=dict, repr=False)

    def read(self, method: "Method", given: Shape) -> tuple["Method", Shape]:
        """Mark a value `UNUSED` if the source does not take it, or has a default left to stand."""
        source, values = self.source, []
        has_default = values_taken(source)
        for name, value in zip(SWEPT, given.values, strict=True):
            if value is not None and name not in has_default:
                what = "is a finished module" if is_module(source) else f"takes no {name}"
                raise ValueError(
                    f"{name} was given, but the network {name_of(source)} {what}. Leave {name} "
                    f"out, or pass a function or module class with an argument named {name}."
                )
            values.append(UNUSED if value is None and has_default.get(name, True) else value)
        if is_grid(values[0]):
            values[0] = list(values[0])  # it is read twice, and may be an iterator
        in_tuples = all(isinstance(each, tuple) for each in as_list(values[0], "hidden"))
        return replace(method, network=FlaxFamily(copied(source), in_tuples)), Shape(*values)

    def suited(self, grid: list[Configuration], data: Dataset, given: Shape) -> list[Configuration]:
        outputs = network_outputs(data)
        widths = sorted({outputs, data.y.shape[1]})
        for cell in grid:
            network = self._module(cell, cell.preprocessing.width(data.schema), outputs)
            if network.width not in widths:
                raise ValueError(
                    f"The Flax module {network.name} has {counted(network.width, 'output')}, but "
                    f"this {data.target.task} needs {' or '.join(map(str, widths))}. Change its "
                    "last layer, or make it from a function with an argument named outputs."
                )
        return grid

    def network_for(
        self,
        method: "Method",
        cell: Configuration,
        menu: Menu,
        inputs: int,
        outputs: int,
        rows: int | None = None,
    ) -> FlaxNetwork:
        return self._module(cell, inputs, outputs)

    def _module(self, cell: Configuration, inputs: int, outputs: int) -> FlaxNetwork:
        values = cell.swept_values() | ({"hidden": cell.hidden} if self.in_tuples else {})
        key = *values.items(), inputs, outputs
        if key not in self._made:  # tracing a module is slow
            self._made[key] = flax_network(self.source, inputs, outputs, values)
        return self._made[key]
