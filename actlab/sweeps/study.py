"""What stays the same through a call of `fit` or `sweep`, checked before any training."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from actlab import activations
from actlab.checks import real_number, whole_number
from actlab.data import Dataset
from actlab.data.preprocessing import spectrum_notices
from actlab.engine import Engine
from actlab.families.contract import Context, Family, Values
from actlab.families.flax import FlaxFamily
from actlab.families.given import check_network
from actlab.families.grid import Configuration, make_grid
from actlab.families.mlp import MLP_OPTIONS
from actlab.families.names import family_of
from actlab.families.options import KEYWORD_AXES, Method
from actlab.networks import Menu
from actlab.training import LogisticLoss, SoftmaxLoss, SquaredError, choice

_ARCHITECTURE = ("hidden", "activation", "steepness")
# Always on the menu, so that the commonest grids share their programs, and so that a lone
# activation is compiled, and rounds, exactly as it does among others.
_USUAL_ACTIVATIONS = (activations.tanh, activations.sigmoid)


class Request(NamedTuple):
    """What the user asks to be trained.

    Attributes:
        architecture: The hidden, activation and steepness that they or their network give.
        others: The values of the other axes.
    """

    family: Family
    method: Method
    architecture: Values
    others: Values

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Request":
        """Pick the options and axes out of a call's arguments, and check them."""
        method = Method(
            **{f.name: arguments[f.name] for f in fields(Method) if f.name in arguments}
        )
        for name in ("batch_size", "max_steps"):
            if (value := getattr(method, name)) is not None:
                whole_number(value, name)
        if method.tolerance is not None:
            real_number(method.tolerance, "tolerance", zero=True)
        method.output_activation = activations.get(method.output_activation)
        method.trainer = choice.checked(method.trainer)
        family, plain = family_of(method.network), Method(output_activation=activations.linear)
        for name in MLP_OPTIONS:
            if name not in family.takes and getattr(method, name) != getattr(plain, name):
                raise ValueError(
                    f"{name} is an option of actlab's own networks of layers, and this network "
                    "would ignore it. Leave it out."
                )

        values = {name: arguments[name] for name in KEYWORD_AXES if name in arguments}
        given = {name: v for name in _ARCHITECTURE if (v := values.pop(name, None)) is not None}
        parameters = arguments.get("parameters") or {}
        if not isinstance(parameters, Mapping) or parameters.keys() & set(KEYWORD_AXES):
            raise ValueError(
                f"parameters must map the names of further axes to values, not {parameters!r}. "
                f"These have their own keywords: {', '.join(KEYWORD_AXES)}."
            )
        return cls(*family.settle(method, given), {**values, **parameters})

    def grid(self, sweeping: bool) -> list[Configuration]:
        """Return every combination, with the family's defaults for what was not given."""
        values = {**self.family.defaults(sweeping), **self.architecture, **self.others}
        return make_grid(values, self.family.axes)


@dataclass(frozen=True)
class Study:
    """A table, the kind of network to fit to it, and how and where that is trained."""

    data: Dataset
    family: Family
    method: Method
    menu: Menu
    engine: Engine

    @classmethod
    def open(
        cls, data: Dataset, request: Request, grid: list[Configuration], engine: Engine
    ) -> tuple["Study", list[Configuration]]:
        """Check that a request suits the data, and return the grid as its family settles it."""
        family, method = request.family, request.method
        if data.target.classes is not None and method.output_activation != activations.linear:
            raise ValueError(
                "Class probabilities come from a softmax of linear outputs. Leave out "
                'output_activation, or pass task="regression" to fit the labels as numbers.'
            )
        grid = family.suited(grid, data, request.architecture)
        on_spectrum = spectrum_notices((cell.preprocessing for cell in grid), data.schema)
        data = replace(data, notices=(*data.notices, *on_spectrum))
        study = cls(data, family, method, menu_of(grid), engine)
        if not (family.shares_programs or isinstance(family, FlaxFamily)):
            context = study.context(grid[0])
            check_network(family.network(grid[0], context), context.inputs, context.outputs)
        return study, grid

    def context(self, cell: Configuration) -> Context:
        """Return what a configuration's network is built for, if it is only to be counted."""
        data, loss = self.data, SquaredError()
        if data.target.classes is not None:
            loss = LogisticLoss() if data.outputs == 1 else SoftmaxLoss()
        inputs = cell.preprocessing.width(data.schema)
        return Context(inputs, data.outputs, loss, self.method, self.menu)

    def weights(self, cell: Configuration) -> int:
        """Count the weights and biases of a configuration's network."""
        return self.family.network(cell, self.context(cell)).size


def menu_of(grid: list[Configuration]) -> Menu:
    """Gather the activations of a grid, in an order that does not depend on the grid's."""
    others = {f: None for cell in grid for f in cell.activation if f not in _USUAL_ACTIVATIONS}
    return Menu((*_USUAL_ACTIVATIONS, *sorted(others, key=lambda each: each.name)))
