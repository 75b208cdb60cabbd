"""The configurations that `identify` compares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from actlab.activations import Activation
from actlab.checks import as_list, is_auto, is_grid, real_number, whole_number
from actlab.dynamics.segments import Lags
from actlab.families.grid import Configuration, make_grid

KINDS = ("narx", "hammerstein", "wiener", "hammerstein-wiener", "arx")
NETWORKS = {"mlp": ["tanh", "silu"], "rbf": ["gaussian"], "wavelet": ["morlet"]}
MOST_LAGS = 200
MOST_DESIGNS = 20_000

_OF_UNITS = ("hidden", "activation", "steepness", "weight_decay")
_ARX_LAGS = (1, 2, 3, 4, 6, 8, 12, 16)
_SAMPLES_PER_REGRESSOR = 6
LONG = 20_000  # samples
_SHRINKAGES = [1.0, 3.0]  # which keep NARX near the stable ARX model unless the record is long
_LIGHT_SHRINKAGE, _GENTLE = 0.03, 0.3  # a long record's penalty and steepness
_CUBIC = 0.1  # a steepness at which soft cubes go on growing beyond the recorded amplitudes
_SHRINKAGE_OF_CURVES = 0.2  # a static curve is outside the recursion, and needs less
# Sparse outputs show little of how y depends on its own past, so NARX leans on more input lags.
# On a long record they replace output lags, whose spare poles a light penalty does not keep stable.
_EXTRA_LAGS, _MOST_INPUT_LAGS = 6, 12
_SPARSE_SHRINKAGES = [0.3, 2.0]  # lighter, since the inputs' weights have a prior of their own
_NEARBY = 2  # samples of delay
# Operations in one JᵀJ, above which the default grid is thinned, and then loses its longest lags.
_COSTLY, _TOO_COSTLY = 6e7, 2e8


class GridArguments(NamedTuple):
    """The arguments of `identify` that may be grids. None leaves the choice to the recipe."""

    lags: Any = None
    input_lags: Any = None
    delay: Any = None
    hidden: Any = None
    activation: Any = None
    steepness: Any = None
    weight_decay: Any = None
    shrinkage: Any = None


class RecordSize(NamedTuple):
    """How much there is to learn from, and how far back a default model may reach.

    Attributes:
        measurements: Of the output that has the fewest among the samples.
    """

    samples: int
    inputs: int
    outputs: int
    reach: int
    measurements: int


@dataclass(frozen=True)
class ModelDesign:
    """One configuration. ARX has no `units`."""

    lags: Lags
    units: Configuration | None = None
    shrinkage: float = 0.0

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.units.hidden if self.units else ()

    @property
    def activation(self) -> tuple[Activation, ...]:
        return self.units.activation if self.units else ()

    def as_arguments(self) -> dict[str, Any]:
        """Return the keywords with which `identify` fits it."""
        delay = self.lags.delay
        values: dict[str, Any] = {"lags": self.lags.outputs}
        if delay:
            values["input_lags"] = self.lags.inputs
            values["delay"] = delay[0] if len(delay) == 1 else delay
        if self.units is None:
            return values
        units = self.units.as_arguments()
        return values | {name: units[name] for name in _OF_UNITS} | {"shrinkage": self.shrinkage}

    def as_cells(self) -> dict[str, Any]:
        """Return the same for a table, with tuples as text."""
        cells = self.as_arguments()
        if len(self.lags.delay) > 1:
            cells["delay"] = "/".join(map(str, self.lags.delay))
        of_units = self.units.as_cells() if self.units else {}
        return cells | {name: value for name, value in of_units.items() if name in _OF_UNITS}


def choice(value: Any, name: str, known: Sequence[str]) -> str:
    """Return the option that a user's spelling stands for."""
    spelling = str(value).strip().lower().replace("_", "-").replace(" ", "-")
    if spelling not in known:
        raise ValueError(f"Unknown {name} {value!r}. Choose from {', '.join(known)}.")
    return spelling


def checked_lags(options: GridArguments, inputs: int) -> GridArguments:
    """Turn each of lags, input_lags and delay that was given into a list of valid values."""

    def counts(values: Any, name: str) -> list[int] | None:
        if values is None:
            return None
        return [whole_number(each, name, most=MOST_LAGS) for each in as_list(values, name)]

    def per_input(delay: Any) -> tuple[int, ...]:
        delays = tuple(delay) if is_grid(delay) or isinstance(delay, tuple) else (delay,) * inputs
        if len(delays) != inputs:
            raise ValueError(
                f"delay={delay!r} must have one value for each of the {inputs} inputs. "
                "To compare delays, use a list."
            )
        return tuple(whole_number(each, "delay", 0, 100 * MOST_LAGS) for each in delays)

    delay = options.delay
    return options._replace(
        lags=counts(options.lags, "lags"),
        input_lags=counts(options.input_lags, "input_lags"),
        delay=None if delay is None else [per_input(each) for each in as_list(delay, "delay")],
    )


def longest_memory(options: GridArguments) -> int:
    """Return how far back the lags and delays that were given reach."""
    lags = max(options.lags or [1])
    delay = max((each for delays in options.delay or [] for each in delays), default=0)
    input_lags = max(options.input_lags or options.lags or [8 if delay else 1])
    return max(lags, input_lags + delay - 1 if options.delay else input_lags)


def arx_designs(
    size: RecordSize, delays: list[tuple[int, ...]], given: GridArguments | None = None
) -> list[ModelDesign]:
    """Return the linear models to compare: those asked for, or orders 1 to 16."""
    given = given or GridArguments()
    delays = given.delay or delays
    orders = given.lags or _affordable(_ARX_LAGS, size)
    return [ModelDesign(each) for order in orders for each in _lags(order, delays, given, size)]


def network_designs(
    kind: str,
    network: str,
    given: GridArguments,
    size: RecordSize,
    delays: dict[int, list[tuple[int, ...]]],
    is_sparse: bool = False,
) -> list[ModelDesign]:
    """Return every combination of what was given with what the recipe adds.

    Args:
        delays: The likeliest delays for each order of ARX, the dead time first.
        is_sparse: Whether most outputs were not measured.
    """
    is_narx = kind == "narx"

    def cost(order: int) -> float:
        """Estimate the operations in one JᵀJ, for 8 hidden units."""
        channels = size.inputs + size.outputs
        per_regressor = size.outputs + 8 if is_narx else size.outputs
        weights = order * channels * per_regressor + 8 * (size.outputs + 2 * channels)
        return min(size.samples * size.outputs, max(4096, 16 * weights)) * weights**2

    orders = given.lags or _affordable((2, 4, 8) if is_narx else (1, 2, 3, 4), size)
    if not given.lags and cost(orders[-1]) > _TOO_COSTLY:
        orders = [each for each in (1, 2, 4) if each == 1 or cost(each) <= _TOO_COSTLY]
    is_costly, is_too_costly = (cost(max(orders)) > limit for limit in (_COSTLY, _TOO_COSTLY))

    # A long record can afford a light penalty and gently curved units, which extrapolate further.
    is_fine = is_narx and network == "mlp" and size.samples >= LONG and not is_too_costly
    leans_on_inputs = is_narx and size.inputs and (is_sparse or is_fine) and not is_too_costly
    if leans_on_inputs and is_fine and not given.lags:
        orders = orders[:2]

    values = {
        "hidden": _or(given.hidden, [8] if is_costly else [4, 8]),
        "activation": _or(given.activation, NETWORKS[network]),
        "steepness": _or(given.steepness, _GENTLE if is_fine else 1.0),
        "weight_decay": 0.0 if _is_open(given.weight_decay) else given.weight_decay,
    }
    units = make_grid(values)
    if is_fine and given.activation is None:
        cubes = {"activation": "soft_cube", "steepness": _or(given.steepness, _CUBIC)}
        units += make_grid(values | cubes)
    if any(each.weight_decay == "auto" for each in units):
        raise ValueError('A list of weight_decay holds numbers only. Give "auto" on its own.')
    if network != "mlp" and any(len(each.hidden) > 1 for each in units):
        raise ValueError(f"A {network} network has one hidden layer. Give hidden as a number.")
    if not _is_open(given.weight_decay):
        usual = 0
    elif not is_narx:
        usual = _SHRINKAGE_OF_CURVES
    elif is_fine:
        usual = _LIGHT_SHRINKAGE
    else:
        several = _SPARSE_SHRINKAGES if is_sparse else _SHRINKAGES
        usual = several[-1] if is_too_costly else several
    shrinkages = as_list(_or(given.shrinkage, usual), "shrinkage")
    lags = []
    for order in orders:
        dead_time, *others = delays[min(delays, key=lambda each: abs(each - order))]
        # A costly grid keeps the second delay only if the lags of the first may fall short.
        second = [
            each
            for each in others[:1]
            if not is_costly or np.any(np.subtract(each, dead_time) > _NEARBY)
        ]
        own = given
        if leans_on_inputs and not (given.lags or given.input_lags):
            longer = _affordable(range(min(order + _EXTRA_LAGS, _MOST_INPUT_LAGS) + 1), size)[-1]
            own = given._replace(input_lags=[max(order, longer)])
            second = [] if is_sparse else second
        lags += _lags(order, given.delay or [dead_time, *second], own, size)
    axes = lags, units, [real_number(each, "shrinkage", zero=True) for each in shrinkages]
    if (count := math.prod(map(len, axes))) > MOST_DESIGNS:
        raise ValueError(
            f"This grid has {count:,} configurations, and the limit is {MOST_DESIGNS:,}. "
            "Use fewer values."
        )
    return list(dict.fromkeys(ModelDesign(*each) for each in product(*axes)))


def _lags(
    order: int, delays: Sequence[tuple[int, ...]], given: GridArguments, size: RecordSize
) -> list[Lags]:
    """Cross an order with the delays. If they reach too far back, only a guess is shortened."""
    found = []
    for count, delay in product(given.input_lags or [order], delays):
        latest = max(size.reach + 1 - count, 0)
        possible = tuple(min(each, latest) for each in delay)
        if possible == delay or not given.delay:
            found.append(Lags(order, count, possible))
    return list(dict.fromkeys(found))


def _affordable(orders: Sequence[int], size: RecordSize) -> list[int]:
    channels = size.inputs + size.outputs
    most = min(size.measurements / _SAMPLES_PER_REGRESSOR / channels, size.reach)
    return [order for order in orders if order <= most] or [1]


def _is_open(value: Any) -> bool:
    return value is None or is_auto(value)


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value
