"""Compare many configurations by cross-validation."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any

from actlab import activations
from actlab.activations import ActivationLike
from actlab.data import fold_notices, implied_order, make_folds, prepare
from actlab.engine import DeviceLike
from actlab.networks import Learn
from actlab.snapshots import copied
from actlab.studies.arguments import Shape, open_study, read_network, seed_list
from actlab.studies.checks import whole_number
from actlab.studies.engines import open_engine
from actlab.studies.finalists import Call
from actlab.studies.grid import is_auto, make_grid, refuse_too_many
from actlab.studies.method import Method
from actlab.studies.progress import progress_bar
from actlab.studies.recipe import Effort, default_recipe, own_recipe
from actlab.studies.result import SweepResult, collect
from actlab.studies.search import Plan, nested_search, search, studies_by_target
from actlab.training.choice import TrainerLike

HIDDEN = [2, 4, 8, 16]

# A config repeats a sweep from its other arguments, and from the data as they were prepared.
_NOT_RECORDED = ("X", "y", "groups", "sample_weight", "executor", "store", "progress")


def sweep(
    X: Any,
    y: Any,
    *,
    hidden: Any = None,
    activation: Any = None,
    steepness: Any = None,
    weight_decay: Any = "auto",
    learning_rate: Any = None,
    preprocessing: Any = "auto",
    seeds: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    keep_gross_errors: bool = False,
    race: bool | None = None,
    effort: Effort = "normal",
    nested: bool = False,
    committee: int | None = None,
    seed: int = 0,
    task: str | None = None,
    network: Any = "mlp",
    output_activation: ActivationLike = "linear",
    linear_path: bool = False,
    initialisation: str = "auto",
    learn: Learn | None = None,
    trainer: TrainerLike = "auto",
    batch_size: int | None = None,
    early_stopping: bool | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
    dtype: Any = "float32",
    device: DeviceLike = None,
    chunk_size: int | None = None,
    executor: Any = None,
    store: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """Find the best network for a table, and say whether it beats a linear model.

    With no `hidden`, `activation` or `steepness`, the default recipe chooses the grid. Those three,
    `weight_decay`, `learning_rate` and `preprocessing` each take one value or a list to compare.
    `fit` documents the arguments that are not listed here.

    Args:
        preprocessing: "auto" lets the default recipe choose, and otherwise only scales.
        seeds: How many starts each configuration gets on each fold, or the seeds themselves.
        cv: A number of folds, whose kind follows from how the rows arose; "shuffled", "blocks" or
            "time" to choose the kind, as in "time:5"; a scikit-learn splitter; or (train, test)
            pairs of row positions.
        race: Stop training configurations that are clearly beaten. Off for a grid of your own.
        effort: "quick", "normal" or "thorough": how much the default recipe tries.
        nested: Take the verdict from nested cross-validation, which repeats the sweep per fold.
        committee: How many networks the model averages. For your own grid, one per seed.
        seed: Shuffles the folds, and is the first of the seeds.
        chunk_size: Runs per `vmap`. The default is 1 on a processor and up to 4,096 on a GPU.
        executor: A `concurrent.futures.Executor` or a Dask client that does the fits.
        store: A file that keeps each fit as it finishes. A later sweep trains only what it lacks.
        progress: Show a bar. By default it shows in terminals and notebooks.

    Example:
        >>> import actlab
        >>> X, y = actlab.load_example("concrete")
        >>> actlab.sweep(X, y, hidden=[1, 4], weight_decay=0.1).best["hidden"]
        4
    """
    # Copies, since an iterator can be read only once and a list may change afterwards.
    hidden, activation, steepness, seeds = map(_listed, (hidden, activation, steepness, seeds))
    weight_decay, learning_rate = _alone(_listed(weight_decay)), _listed(learning_rate)
    preprocessing = _alone(_listed(preprocessing))
    arguments = {name: value for name, value in locals().items() if name not in _NOT_RECORDED}

    arguments |= _as_they_are_now(arguments)

    method = Method(
        network=network,
        output_activation=activations.get(output_activation),
        linear_path=linear_path,
        initialisation=initialisation,
        learn=learn,
        trainer=trainer,
        batch_size=batch_size,
        early_stopping=early_stopping,
        tolerance=tolerance,
        max_steps=max_steps,
        dtype=dtype,
    )
    method, shape = read_network(method, Shape(hidden, activation, steepness))
    # The final models are fitted on first use, by when the caller may have changed X or y.
    tables = {"X": X, "y": y, "groups": groups, "sample_weight": sample_weight}
    tables = {name: copy(each) for name, each in tables.items()}
    data = prepare(
        **tables, task=task, ordered=implied_order(cv), keep_gross_errors=keep_gross_errors
    )

    is_default = method.is_mlp and not shape.is_given
    if is_default:
        recipe = default_recipe(data, effort, weight_decay, learning_rate, preprocessing)
    else:
        steps = (
            None if isinstance(preprocessing, str) and preprocessing == "auto" else preprocessing
        )
        sizes, functions, slopes = shape.or_defaults(HIDDEN)
        grid = make_grid(sizes, functions, slopes, weight_decay, learning_rate, steps)
        recipe = own_recipe(grid, effort)
    starts = seed_list(recipe.seeds if seeds is None else seeds, seed)
    members = (recipe.members or len(starts)) if committee is None else committee
    members = whole_number(members, "committee")
    refuse_too_many(members)
    plan = Plan(
        grid=recipe.grid,
        seeds=starts,
        cv=cv,
        folds=recipe.folds,
        race=recipe.race if race is None else race,
        rule=recipe.rule.limited_to(members),
        members=members,
        is_default=is_default,
    )
    engine = open_engine(dtype, device, chunk_size, executor, store)
    folds = make_folds(data, cv, seed, recipe.folds)
    data = replace(data, notices=(*data.notices, *fold_notices(data, cv, folds)))
    study = open_study(data, method, plan.grid, engine)
    fits = len(plan.grid) * len(starts) * len(folds) * len(studies_by_target(study, plan))
    fits *= 1 + nested * len(folds)
    refuse_too_many(fits)

    with progress_bar(fits, progress) as bar:
        found = (nested_search if nested else search)(study, plan, folds, bar.update)
    finalists = found.finalists.for_later(Call(arguments, tables))
    return collect(study, plan, folds, replace(found, finalists=finalists))


def _listed(values: Any) -> Any:
    return list(values) if isinstance(values, list | Iterator) else values


def _alone(values: Any) -> Any:
    """A config or a command gives every value as a list, and its ["auto"] means "auto"."""
    listed = values if isinstance(values, list) else [values]
    return "auto" if len(listed) == 1 and is_auto(listed[0]) else values


def _as_they_are_now(arguments: dict[str, Any]) -> dict[str, Any]:
    """Copy any code of the user's, which may have changed by the time the sweep is saved."""
    names = ("activation", "output_activation", "network", "trainer")
    return {name: copied(arguments[name]) for name in names}
