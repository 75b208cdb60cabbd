"""The default recipe: what a careful expert would try on a table of this shape."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from actlab import activations
from actlab.checks import as_list, is_auto, refuse_too_many, seed_list, whole_number
from actlab.data import Dataset, Preprocessing, looks_like_spectra
from actlab.data.preprocessing import has_skewed_columns, skewness, with_gaps
from actlab.evaluation.selection import SelectionRule
from actlab.families.estimators import read_baselines
from actlab.families.grid import Configuration
from actlab.families.mlp import Multilayer
from actlab.sweeps.request import Request
from actlab.sweeps.search import Plan

Effort = Literal["quick", "normal", "thorough"]
Layers = tuple[int, ...]

# Each activation with a steepness that suits it.
_STEEPNESS = {"tanh": 1.5, "gaussian": 1.5, "silu": 1.5, "elu": 1.0, "relu": 1.0}

# The two layers, for tables of up to so many rows. The evidence switches off what a network does
# not need, so one size suffices.
_TWO_LAYERS: dict[float, Layers] = {500: (16, 16), 3000: (24, 24), float("inf"): (32, 32)}
_MOST_INPUTS = 64  # of a network; further ones cost more time than they give accuracy
_RAMPS = (8, 16)  # of each input: the fewest, and the most where there is room
_SHARES = 16  # that a committee is cut into, at most
_REACH = 0.3  # a network whose error is this much above the best can still improve a committee
_ROWS_FOR_BELLS = 3000  # two layers of Gaussian units need many rows to place them
_SLIGHT_SKEW = 0.3  # a logarithm that removes less than this changes little
_RAMPED_ROWS, _RAMPED_COLUMNS = 200_000, 1000  # beyond these, all the ramps take gigabytes

_BUDGETS = {"quick": 0.5, "normal": 1, "thorough": 3}  # factors on the seeds and the members

_CORRECTIONS = ("", "snv", "savgol:11:2:1", "savgol:11:2:2", "snv+savgol:11:2:2")


class _Candidate(NamedTuple):
    """A network that the recipe tries."""

    hidden: Layers
    activation: str
    preprocessing: Preprocessing
    log_target: bool = False


class Recipe(NamedTuple):
    """The values that a sweep uses where the user gives none.

    Attributes:
        members: The committee's size. None means one member per seed.
        baselines, fits_any_length: As in `Plan`.
    """

    grid: list[Configuration]
    folds: int
    seeds: int
    race: bool
    rule: SelectionRule
    members: int | None
    baselines: list[Preprocessing] | None = None
    fits_any_length: bool = False


def make_plan(data: Dataset, request: Request, arguments: Mapping[str, Any]) -> Plan:
    """Complete a sweep's arguments from the recipe that applies to them."""
    effort, variants = arguments["effort"], request.variants.values()
    is_default = all(isinstance(v.family, Multilayer) and not v.architecture for v in variants)
    if is_default:
        recipe = default_recipe(data, effort, request)
    else:
        plain = {"preprocessing": None} if is_auto(arguments["preprocessing"]) else {}
        recipe = own_recipe(request.grid(sweeping=True, **plain), effort)
    given = {name: value for name, value in arguments.items() if value is not None}
    seeds = seed_list(given.get("seeds", recipe.seeds), arguments["seed"])
    members = whole_number(given.get("committee", recipe.members or len(seeds)), "committee")
    refuse_too_many(members)
    return Plan(
        grid=recipe.grid,
        seeds=seeds,
        cv=arguments["cv"],
        folds=recipe.folds,
        race=given.get("race", recipe.race),
        rule=recipe.rule.limited_to(members),
        members=members,
        is_default=is_default,
        estimators=read_baselines(arguments["baselines"], data.target.classes is not None),
        baselines=recipe.baselines,
        fits_any_length=recipe.fits_any_length,
    )


def own_recipe(grid: list[Configuration], effort: Effort) -> Recipe:
    """Train every cell of the user's grid, and hand over the best one."""
    return Recipe(grid, 5, int(3 * _budget(effort)), False, SelectionRule(), None)


def default_recipe(data: Dataset, effort: Effort, request: Request) -> Recipe:
    """Choose a grid from the table's shape, its inputs, and whether its targets are skewed."""
    budget, rows = _budget(effort), len(data.x)
    preprocessing = request.first.others["preprocessing"]
    if is_open := is_auto(preprocessing):
        options = _preprocessing(data, effort)
    else:
        options = [Preprocessing.parse(each) for each in as_list(preprocessing, "preprocessing")]
    tries_logarithm = _may_gain_by_logarithm(data, request)
    candidates = [
        candidate
        for option in options
        for candidate in (
            _on_scores(data, option, effort)
            if option.compression and rows <= 3000
            else _on_columns(data, option, effort, is_open and not option.compression)
        )
        if tries_logarithm or not candidate.log_target
    ]
    tries_both = any(each.log_target for each in candidates)
    grid = [
        replace(cell, log_target=log_target if tries_both else None)
        for hidden, activation, option, log_target in candidates
        for cell in request.grid(
            sweeping=True,
            hidden=hidden,
            activation=activation,
            steepness=_STEEPNESS[activation],
            preprocessing=option,
        )
    ]
    has_spectra = all(option.compression for option in options)
    # Few rows need many folds, or the error would describe a much smaller training set.
    folds = 10 if rows <= 500 and effort != "quick" else 5 if rows <= 20_000 else 3
    return Recipe(
        grid=list(dict.fromkeys(grid)),
        folds=folds,
        seeds=max(1, int(budget * (2 if has_spectra and rows <= 3000 else 1))),
        race=effort != "thorough",
        rule=SelectionRule(_SHARES, reach=_REACH, as_team=True),
        members=int(budget * (16 if rows <= 3000 else 8 if rows <= 20_000 else 4) + 0.5),
        baselines=options,
        fits_any_length=not has_spectra,
    )


def _budget(effort: Effort) -> float:
    if effort not in _BUDGETS:
        raise ValueError(f"effort must be one of {', '.join(_BUDGETS)}, not {effort!r}.")
    return _BUDGETS[effort]


def _preprocessing(data: Dataset, effort: Effort) -> list[Preprocessing]:
    """Spectra get corrections and compression; other wide tables are also tried compressed."""
    rows, channels = len(data.x), int(data.schema.numeric.sum())
    few, many = (max(1, min(count, channels, rows // 3)) for count in (10, 16))
    if looks_like_spectra(data.x, data.schema):
        compressions = (f"pls:{few}", f"pca:{few}", f"pca:{many}")
        corrections = _CORRECTIONS[: 2 if effort == "quick" else None]
        corrections += ("msc", "snv+savgol:11:2:1") if effort == "thorough" else ()
        specs = [f"{a}+centre+{b}".lstrip("+") for a, b in product(corrections, compressions)]
        specs.append(f"pls:{few}")
    elif channels > max(20, rows / 10):
        specs = ["none", f"pls:{few}", f"pca:{many}"]
    else:
        specs = ["none"]
    return [Preprocessing.parse(spec) for spec in specs]


def _on_scores(data: Dataset, option: Preprocessing, effort: Effort) -> Iterator[_Candidate]:
    """Yield small networks, since a few scores of a short table are nearly linear."""
    sizes: list[Layers] = [(min(max(4, data.outputs), 16),)]
    names = ["tanh", "elu"]
    if effort == "thorough":
        sizes, names = [*sizes, (8, 8)], [*names, "gaussian", "silu"]
    for layers, name in product(sizes, names):
        yield _Candidate(layers, name, option)


def _on_columns(
    data: Dataset, option: Preprocessing, effort: Effort, adds_steps: bool
) -> Iterator[_Candidate]:
    """Yield networks that err in different ways, so that a committee of them errs less.

    Smooth units suit precise measurements, ReLU suits noisy ones, and ramps follow thresholds.
    """
    rows, schema = len(data.x), data.schema
    plain, evened, ramps = option, option, None
    if adds_steps:
        plain = _within_reach(replace(option, gaps=bool(with_gaps(data.x, schema))), data)
        evened = replace(plain, unskew=has_skewed_columns(data.x, schema))
        if rows <= _RAMPED_ROWS and 0 < (numeric := int(schema.numeric.sum())) <= _RAMPED_COLUMNS:
            count = int(np.clip(_MOST_INPUTS // numeric, *_RAMPS))
            ramps = _within_reach(replace(plain, ramps=count, select=0), data)
    layers = next(layers for most, layers in _TWO_LAYERS.items() if rows <= most)
    few = (min(max(2, data.outputs), 8),)

    yield _Candidate(few, "tanh", plain)
    yield _Candidate((8,), "tanh", evened)
    yield _Candidate(layers, "relu", evened)
    yield _Candidate(layers, "tanh", evened)
    if ramps:
        yield _Candidate(layers, "relu", ramps)
    if effort == "quick":
        return
    yield _Candidate((8,), "gaussian", plain)
    yield _Candidate(layers, "relu", plain)
    yield _Candidate(layers, "silu", evened)
    yield _Candidate(layers, "silu", evened, log_target=True)
    if rows > _ROWS_FOR_BELLS:
        yield _Candidate(layers, "gaussian", evened)
    if ramps:
        yield _Candidate(few, "tanh", ramps)
        yield _Candidate(layers, "tanh", ramps)
        yield _Candidate(layers, "relu", ramps, log_target=True)
    if effort == "thorough":
        for size, name in product([(4,), (16,), (8, 8), layers], _STEEPNESS):
            yield _Candidate(size, name, evened)


def _within_reach(option: Preprocessing, data: Dataset) -> Preprocessing:
    is_wide = option.width(data.schema, data.x) > _MOST_INPUTS
    return replace(option, select=_MOST_INPUTS) if is_wide else option


def _may_gain_by_logarithm(data: Dataset, request: Request) -> bool:
    """Tell whether the targets are positive and more even as logarithms, and may be fitted so."""
    loss, y = request.loss, data.y[data.sound]
    is_usual = loss.function is None and not loss.logs_targets
    is_linear = request.method.output_activation == activations.linear
    if data.target.classes is not None or not (is_usual and is_linear) or data.y.min() <= 0:
        return False
    return bool((np.abs(skewness(np.log(y))) < skewness(y) - _SLIGHT_SKEW).any())
