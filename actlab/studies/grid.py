"""The values that a sweep varies. A list is a grid, and a tuple is layers."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import numpy as np

from actlab import activations
from actlab.activations import Activation
from actlab.activations.lookup import name_of
from actlab.data import Preprocessing
from actlab.data.phrases import written
from actlab.networks import per_layer
from actlab.studies.checks import real_number, whole_number

MOST_FITS = 2_000_000
MOST_UNITS = 100_000
MOST_LAYERS = 50

UNUSED: Any = object()
"""In place of a hidden, activation or steepness that a Flax network does not take."""


@dataclass(frozen=True)
class Configuration:
    """One cell of a grid. The first three fields have a value for each hidden layer.

    Those of the three that do not apply to the network are empty.

    Attributes:
        network: The family's name and options, such as "rbf:ols". None for an MLP or Flax module.
        preprocessing_is_open: Whether the user named none, so that a family may try its own.
    """

    hidden: tuple[int, ...]
    activation: tuple[Activation, ...]
    steepness: tuple[float, ...]
    weight_decay: float | Literal["auto"]
    learning_rate: float | None
    preprocessing: Preprocessing
    network: str | None = None
    preprocessing_is_open: bool = field(default=False, compare=False)

    def swept_values(self) -> dict[str, Any]:
        """Return those of hidden, activation and steepness that apply, as a user writes them."""
        values = {
            "hidden": self.hidden[0] if len(self.hidden) == 1 else self.hidden,
            "activation": _one_if_alike(self.activation),
            "steepness": _one_if_alike(self.steepness),
        }
        return {name: value for name, value in values.items() if getattr(self, name)}

    def as_arguments(self) -> dict[str, Any]:
        """Return the keywords with which `fit` trains this configuration."""
        return {
            **({"network": self.network} if self.network else {}),
            **{name: _each(_by_name, value) for name, value in self.swept_values().items()},
            "weight_decay": self.weight_decay,
            "learning_rate": self.learning_rate,
            "preprocessing": str(self.preprocessing),
        }

    def as_cells(self) -> dict[str, Any]:
        """Return the same for a table, with layers as text such as "8x4", which pandas can sort."""
        return {name: _as_cell(name, value) for name, value in self.as_arguments().items()}

    def __str__(self) -> str:
        cells = self.as_cells()
        details = [self.network] if self.network else []
        details += [
            f"{name.replace('_', ' ')} {_short(cells[name])}"
            for name, usual in _USUAL.items()
            if cells.get(name, usual) != usual
        ]
        words = [str(cells[name]) for name in ("hidden", "activation") if name in cells]
        units = " ".join([*words, "unit" if self.hidden == (1,) else "units"])
        units = units if words else "Flax layers"
        return f"{units} ({', '.join(details)})" if details else units


_USUAL = {"steepness": 1.0, "weight_decay": "auto", "learning_rate": None, "preprocessing": "none"}


def make_grid(
    hidden: Any,
    activation: Any = "tanh",
    steepness: Any = 1.0,
    weight_decay: Any = "auto",
    learning_rate: Any = None,
    preprocessing: Any = None,
) -> list[Configuration]:
    """Check each value and return every combination, without repeats."""
    axes = [
        [_layers(each) for each in as_list(hidden, "hidden")],
        _activations(as_list(activation, "activation")),
        [_each(_steepness, each) for each in as_list(steepness, "steepness")],
        [_weight_decay(each) for each in as_list(weight_decay, "weight_decay")],
        [_learning_rate(each) for each in as_list(learning_rate, "learning_rate")],
        [Preprocessing.parse(each) for each in as_list(preprocessing, "preprocessing")],
    ]
    axes = [list(dict.fromkeys(axis)) for axis in axes]
    refuse_too_many(math.prod(map(len, axes)))
    return [
        Configuration(
            layers,
            _by_layer(f, layers, "activation"),
            _by_layer(s, layers, "steepness"),
            *others,
            preprocessing_is_open=preprocessing is None,
        )
        for layers, f, s, *others in product(*axes)
    ]


def refuse_too_many(fits: int) -> None:
    """Stop a grid whose tables alone would fill the memory."""
    if fits > MOST_FITS:
        raise ValueError(
            f"This sweep has at least {fits:,} fits, and the limit is {MOST_FITS:,}. "
            "Use fewer values, seeds or folds, or split it into several sweeps."
        )


def is_grid(value: Any) -> bool:
    """Tell several values to compare from one value, which may be a tuple of layers."""
    return isinstance(value, Iterable) and not isinstance(value, str | tuple | Mapping)


def is_auto(value: Any) -> bool:
    """Tell "auto", in any case, from a number or an array of them."""
    return isinstance(value, str) and value.lower() == "auto"


def as_list(value: Any, name: str) -> list[Any]:
    """Return the values to compare."""
    if not is_grid(value):
        return [value]
    refuse_too_many(len(value) if isinstance(value, range) else 0)
    if not (values := np.atleast_1d(value).tolist() if hasattr(value, "shape") else list(value)):
        raise ValueError(f"{name} is empty. Give at least one value.")
    return values


def _by_layer(value: Any, layers: tuple[int, ...], name: str) -> tuple:
    if value is UNUSED:
        return ()
    if not layers:  # only the Flax module knows its depth
        return value if isinstance(value, tuple) else (value,)
    return per_layer(value, len(layers), name)


def _as_cell(name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return ("x" if name == "hidden" else "/").join(map(str, value))
    return str(value) if isinstance(value, str) else value  # a name without its function


def _short(value: Any) -> str:
    return written(value, 6) if isinstance(value, float) else str(value)


def _by_name(value: Any) -> Any:
    return name_of(value) if isinstance(value, Activation) else value


def _each(convert: Any, value: Any) -> Any:
    if value is UNUSED:
        return value
    return tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)


def _one_if_alike(values: tuple) -> Any:
    return values[0] if len(set(values)) == 1 else values


def _layers(value: Any) -> tuple[int, ...]:
    if value is UNUSED:
        return ()
    if isinstance(value, str) and re.fullmatch(r"\d+(x\d+)*", value):
        value = tuple(map(int, value.split("x")))
    if isinstance(value, list):
        raise ValueError(f"hidden contains the list {value}. Write layers as {tuple(value)}.")
    layers = value if isinstance(value, tuple) else (value,)
    whole_number(len(layers), "The number of hidden layers", most=MOST_LAYERS)
    return tuple(whole_number(units, "hidden", most=MOST_UNITS) for units in layers)


def _activations(values: list[Any]) -> list[Any]:
    """Look the activations up, and number different functions that share a name."""
    if values[0] is UNUSED:
        return values
    found = [_each(activations.get, value) for value in values]
    flat = [each for value in found for each in (value if isinstance(value, tuple) else (value,))]
    renamed = dict(zip(flat, activations.distinctly_named(flat), strict=True))
    return [_each(renamed.get, value) for value in found]


def _steepness(value: Any) -> float:
    return real_number(value, "steepness")


def _weight_decay(value: Any) -> float | str:
    if is_auto(value):
        return "auto"
    return real_number(value, "weight_decay", zero=True, also='"auto" or ')


def _learning_rate(value: Any) -> float | None:
    return None if value is None else real_number(value, "learning_rate")
