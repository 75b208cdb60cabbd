"""A Flax `network=` as a family of networks over a grid."""

from dataclasses import dataclass, field
from typing import Any

from actlab.checks import as_list
from actlab.data import Dataset
from actlab.families.contract import Context, Family, Values
from actlab.families.grid import UNUSED, Configuration
from actlab.families.options import Method
from actlab.networks.flax_adapter import SWEPT, FlaxNetwork, flax_network, is_module, values_taken
from actlab.phrases import counted
from actlab.snapshots import copied, name_of


@dataclass(frozen=True, eq=False)
class FlaxFamily(Family):
    """Makes each configuration's module.

    Attributes:
        source: The user's module, or their function or class that makes one. `settle` copies it,
            since a sweep's final model is trained later, when the original may have changed.
        in_tuples: Whether they wrote every `hidden` as a tuple, so that (8,) must stay one.
    """

    source: Any
    in_tuples: bool = False
    _made: dict[tuple, FlaxNetwork] = field(default_factory=dict, repr=False)

    def settle(self, method: Method, given: Values) -> tuple[Family, Method, Values]:
        """Mark a value `UNUSED` if the source does not take it, or has a default left to stand."""
        source, has_default = self.source, values_taken(self.source)
        if name := min(given.keys() - has_default.keys(), default=None):
            what = "is a finished module" if is_module(source) else f"takes no {name}"
            raise ValueError(
                f"{name} was given, but the network {name_of(source)} {what}. Leave {name} "
                f"out, or pass a function or module class with an argument named {name}."
            )
        unused = {name: UNUSED for name in SWEPT if has_default.get(name, True)}
        in_tuples = all(isinstance(each, tuple) for each in as_list(given.get("hidden"), "hidden"))
        return FlaxFamily(copied(source), in_tuples), method, {**unused, **given}

    def suited(
        self, grid: list[Configuration], data: Dataset, given: Values
    ) -> list[Configuration]:
        outputs = data.outputs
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

    def network(self, cell: Configuration, context: Context) -> FlaxNetwork:
        return self._module(cell, context.inputs, context.outputs)

    def _module(self, cell: Configuration, inputs: int, outputs: int) -> FlaxNetwork:
        values = cell.swept_values() | ({"hidden": cell.hidden} if self.in_tuples else {})
        key = *values.items(), inputs, outputs
        if key not in self._made:  # tracing a module is slow
            self._made[key] = flax_network(self.source, inputs, outputs, values)
        return self._made[key]
