"""Trainers by name, and which one suits a problem."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from jax import Array

from actlab.training.descent import Descent
from actlab.training.evidence import Evidence
from actlab.training.lbfgs import LBFGS
from actlab.training.levenberg_marquardt import LevenbergMarquardt
from actlab.training.loop import Trainer
from actlab.training.optimisers import UserOptimiser

if TYPE_CHECKING:
    import optax

TrainerLike = Any  # "auto", a name, an optax transformation, or a function that makes one

MOMENTUM = 0.9

LARGEST_SYSTEM = 1500
"""Above this many equations, factorising JᵀJ, as LM and the evidence do, takes too long."""

_SMALL_SYSTEM = 300
_SLIGHT_PENALTY = 1e-3
_LARGEST_FULL_BATCH = 1e10  # parameters × rows


class Size(NamedTuple):
    """How large a training problem is."""

    parameters: int
    rows: int
    outputs: int

    @property
    def equations(self) -> int:
        """The order of the system that a Levenberg-Marquardt step solves."""
        return min(self.parameters, self.rows * self.outputs)


def _adam(learning_rate: Array) -> "optax.GradientTransformation":
    import optax

    return optax.adam(learning_rate)


def _momentum(learning_rate: Array) -> "optax.GradientTransformation":
    import optax

    return optax.sgd(learning_rate, momentum=MOMENTUM)


TRAINERS = {
    "lm": LevenbergMarquardt(),
    "lbfgs": LBFGS(),
    "adam": Descent(_adam, elementwise=True),
    "sgd": Descent(_momentum, elementwise=True),
    "backprop": Descent(_momentum, batch_size=1, max_steps=1000, elementwise=True),
}
_WITH_EVIDENCE = {
    "lm": Evidence(),
    "lbfgs": Evidence(LBFGS(samples_first=False), warm_up=3, steps_per_update=1),
}


def automatic(size: Size, weight_decay: float | str, layered: bool, plain_descent: bool) -> str:
    """Name the trainer that `trainer="auto"` stands for.

    Args:
        layered: Whether the network is `Factored`, without which L-BFGS has no preconditioner.
        plain_descent: Whether a learning rate or minibatches were asked for, or the network has
            steps, whose surrogate gradient is no guide to a line search or a trust region.
    """
    if plain_descent or size.parameters * size.rows > _LARGEST_FULL_BATCH:
        return "adam"
    # With next to no penalty the problem is too ill-conditioned for an approximate JᵀJ.
    unpenalised = not isinstance(weight_decay, str) and weight_decay < _SLIGHT_PENALTY
    most = LARGEST_SYSTEM if not layered else _SMALL_SYSTEM if unpenalised else 0
    return "lm" if size.equations <= most else "lbfgs"


def takes_learning_rate(trainer: TrainerLike) -> bool:
    """Tell whether a trainer has a learning rate that is left to be set."""
    if isinstance(trainer, str):
        return trainer not in ("lm", "lbfgs")
    return UserOptimiser.of(trainer).takes_learning_rate


def build(
    trainer: TrainerLike,
    size: Size,
    *,
    evidence: bool,
    batch_size: int | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
) -> Trainer:
    """Return a trainer from its name or optax transformation, with any limits overridden.

    Args:
        evidence: Infer the penalties, if the trainer is one that can.
    """
    if isinstance(trainer, str):
        if trainer not in TRAINERS:
            raise ValueError(
                f"Unknown trainer {trainer!r}. Choose from auto, {', '.join(TRAINERS)}."
            )
        can_infer = trainer == "lm" or (trainer == "lbfgs" and size.equations <= LARGEST_SYSTEM)
        built = (_WITH_EVIDENCE if evidence and can_infer else TRAINERS)[trainer]
    else:
        built = Descent(UserOptimiser.of(trainer))

    if trainer in ("adam", "sgd") and batch_size is None and size.rows > 2000:
        built = replace(built, batch_size=256, patience=10, max_steps=500)
    if batch_size is not None and trainer in ("lm", "lbfgs"):
        raise ValueError(
            f'The trainer {trainer!r} uses all rows in each step. For minibatches use "adam".'
        )
    overrides = {"batch_size": batch_size, "tolerance": tolerance, "max_steps": max_steps}
    return replace(built, **{name: value for name, value in overrides.items() if value is not None})
