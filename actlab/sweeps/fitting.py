"""Train one configuration."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from actlab.activations import ActivationLike
from actlab.checks import seed_list, whole_number
from actlab.data import make_folds, prepare
from actlab.data.split_notices import describe_folds
from actlab.engine import DeviceLike
from actlab.engine.opening import open_engine
from actlab.evaluation.metrics import fit_temperature
from actlab.models import Domain, Model
from actlab.networks import Learn
from actlab.sweeps.committee import (
    committee_stages,
    describe_members,
    make_model,
    take_checkpoints,
    train_members,
)
from actlab.sweeps.folds import PreparedFolds
from actlab.sweeps.leave_one_out import held_out_scores
from actlab.sweeps.study import Request, Study
from actlab.training.choice import TrainerLike


def fit(
    X: Any,
    y: Any,
    *,
    hidden: int | tuple[int, ...] | None = None,
    activation: ActivationLike | tuple[ActivationLike, ...] | None = None,
    steepness: float | tuple[float, ...] | None = None,
    weight_decay: float | str = "auto",
    learning_rate: float | None = None,
    preprocessing: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: int = 0,
    committee: int = 1,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    keep_gross_errors: bool = False,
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
    checkpoints: int = 0,
) -> Model:
    """Train one network on all rows.

    Args:
        X: The inputs, one row per sample: an array, a DataFrame or a Series.
        y: One or several numeric targets, or one column of class labels.
        hidden: The hidden units, or a tuple with those of each layer. The default is 8.
        activation: A name or an elementwise JAX function, or a tuple with one per hidden layer.
            The default is tanh.
        steepness: The s in f(s·x) of the hidden units. The default is 1.
        weight_decay: λ in `sum of squared errors + λ‖weights‖²` on standardised data, with twice
            the summed log loss for classes. "auto" infers one λ per input from the evidence.
        learning_rate: For the trainers that have one. The default is 0.01.
        preprocessing: Steps such as "snv+savgol:11:2:1+pca:10". Inputs are always scaled.
        parameters: The value of each further axis that the network's `Family` declares.
        seed: Decides the starting weights.
        committee: How many networks to train, from consecutive seeds, and average.
        task: "regression" or "classification". By default it is inferred from `y`.
        groups: A label per row, or a column's name. A group stays on one side of every split.
            By default replicates and series in time are recognised from the table.
        sample_weight: How much each row counts in the loss: a number per row, or a column's name.
        keep_gross_errors: Take every number as measured, even -999 or one that is 1,000 times too
            large. By default such cells are named, and treated as missing.
        network: "mlp", "rbf", "wavelet", "nnpls", notation such as "3-4-3-1 ttl", any `Network`
            or `Family`, a Flax module, or a function that makes such a module from `hidden`,
            `activation`, `steepness` or `outputs`.
        output_activation: The output layer's. The targets are scaled into its range.
        linear_path: Also connect the inputs straight to the outputs.
        initialisation: "auto" or "nguyen-widrow".
        learn: Train each unit's "steepness" or "shape", or a "layer-steepness" or "layer-shape".
        trainer: "auto", "lm", "lbfgs", "adam", "sgd", "backprop", any `Trainer`, an optax
            transformation, or a function from the learning rate to one.
        batch_size: Rows per update of a trainer that follows the gradient.
        early_stopping: Set 15 % of the rows aside and keep the weights that suit them best. By
            default this is done when `weight_decay` is "auto" and the evidence is unavailable.
        tolerance: Overrides the trainer's stopping tolerance.
        max_steps: Overrides the trainer's limit on steps.
        dtype: "float32" or "float64".
        device: "cpu", "gpu" or JAX devices. The default is JAX's.
        checkpoints: Keep the weights at the start and at up to this many steps of training, for
            `model.diagnose(X, y, training=True)`.

    Example:
        >>> import actlab
        >>> X, y = actlab.load_example("concrete")
        >>> actlab.fit(X, y, hidden=4).predict(X.head(3)).shape
        (3,)
    """
    request = Request.of(locals())
    grid = request.grid(sweeping=False)
    if len(grid) > 1:
        raise ValueError(
            "fit trains one configuration, but a list gives several. Write layers as a tuple, "
            "such as hidden=(8, 4), or compare values with actlab.sweep."
        )
    seeds = seed_list(committee, seed, "committee")
    keep_path = whole_number(checkpoints, "checkpoints", least=0) > 0
    data = prepare(
        X,
        y,
        task=task,
        groups=groups,
        sample_weight=sample_weight,
        keep_gross_errors=keep_gross_errors,
    )
    study, grid = Study.open(data, request, grid, open_engine(dtype, device))
    data, prepared = study.data, PreparedFolds.on_all_rows(study, grid, keep_path)

    members = train_members(prepared, seeds)
    stages = committee_stages(prepared, members)
    rows, scores = held_out_scores(prepared, members, stages)
    calibrates = len(rows) > 0 and data.target.task == "classification"
    is_dependent = data.is_series or data.independent_rows <= len(data.x) / 2
    on_folds = (
        [describe_folds(data, None, make_folds(data, None))] if is_dependent and len(rows) else []
    )
    model = make_model(
        replace(data, notices=(*data.notices, *on_folds)),
        stages,
        Domain.fit(data.x, data.schema),
        describe_members(members),
        residuals=data.y[rows] - scores if len(rows) else None,
        temperature=fit_temperature(scores, data.y[rows]) if calibrates else 1.0,
    )
    if not keep_path:
        return model
    return replace(model, checkpoints=take_checkpoints(prepared, members, checkpoints))
