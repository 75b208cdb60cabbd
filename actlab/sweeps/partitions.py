"""A fold's rows as a network sees them. Everything is fitted to the training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from actlab.activations import Activation
from actlab.data import Dataset, Fold, autoscale
from actlab.linear import pca_axes
from actlab.stages import Affine, Chain, Dense, run
from actlab.training import Rows, padded_length
from actlab.training.objectives import BLOCK_ROWS

_MARGIN = 0.1  # of a bounded output's range, left free at each end so that targets can be reached


@dataclass(frozen=True, eq=False)
class Partition:
    """Padded arrays for training, and the stages that lead to and from them.

    Attributes:
        before: From encoded columns to the network's inputs, `rotation` aside.
        rotation: For a table with many columns, the principal axes, which span its rows.
        after: From the network's outputs to the user's units, or to a score per class.
        fitted: The positions in the data of the rows of `train`.
        checked: The same for `validation`.
    """

    before: Chain
    rotation: np.ndarray | None
    after: Affine | Dense
    train: Rows
    validation: Rows | None
    test: np.ndarray | None
    fitted: np.ndarray
    checked: np.ndarray


def make_partitions(
    data: Dataset,
    folds: Sequence[Fold],
    inner: Sequence[Fold],
    chains: Sequence[Chain],
    output: Activation,
    dtype: np.dtype,
    rotated_width: int | None,
) -> list[Partition]:
    """Prepare each fold, padded to the same lengths so that they share a compiled program.

    Args:
        inner: Each fold's training rows, divided into those to fit and those to validate on.
        chains: Each fold's fitted preprocessing.
        rotated_width: How many axes to rotate the inputs to, if at all.
    """
    train_length = padded_length(max(len(each.train) for each in inner))
    validation_length = max(len(each.test) for each in inner)
    test_length = max(len(each.test) for each in folds)

    def prepare(fold: Fold, split: Fold, chain: Chain) -> Partition:
        targets, after = _code_targets(data, fold.train, output)
        fitted = split.train
        if len(fitted) > BLOCK_ROWS:  # the first blocks then make a fair sample
            fitted = np.random.default_rng(0).permutation(fitted)
        rotation = None
        if rotated_width is not None:
            # Penalised weights end up in the span of the rows, so any other axes only cost time.
            rotation = pca_axes(run(chain, data.x[fold.train]), rotated_width)

        def inputs(positions: np.ndarray, length: int) -> np.ndarray:
            x = run(chain, data.x[positions])
            return _columns(x if rotation is None else x @ rotation, length, dtype)

        def rows(positions: np.ndarray, length: int) -> Rows:
            # Copies of a row repeat its noise, so together they are worth one observation.
            weights = data.weights_of(positions) / data.dependence.copies
            weight = _columns(weights[:, None], length, dtype)[0]
            y = _columns(targets[positions], length, dtype)
            return Rows(inputs(positions, length), y, weight)  # pyright: ignore[reportArgumentType]

        validation = rows(split.test, validation_length) if validation_length else None
        test = inputs(fold.test, test_length) if test_length else None
        train = rows(fitted, train_length)
        return Partition(chain, rotation, after, train, validation, test, fitted, split.test)

    return [prepare(*each) for each in zip(folds, inner, chains, strict=True)]


def _columns(table: np.ndarray, length: int, dtype: np.dtype) -> np.ndarray:
    columns = np.zeros((table.shape[1], length), dtype)
    columns[:, : len(table)] = table.T
    return columns


def _code_targets(
    data: Dataset, train: np.ndarray, output: Activation
) -> tuple[np.ndarray, Affine | Dense]:
    """Return what the network should output for each row, and the stage that undoes the coding."""
    if data.target.task == "classification":
        classes = data.y.shape[1]
        used = slice(classes - data.outputs, None)
        return data.y[:, used], Dense(np.eye(classes)[used], np.zeros(classes))

    y = data.y[train]
    (low, high), least, most = output.range, y.min(axis=0), y.max(axis=0)
    centre, scale, offset = y.mean(axis=0), autoscale(y).scale, 0.0
    scale = np.where(scale > 0, scale, 1.0)
    if np.isfinite(high - low):
        centre, offset = (least + most) / 2, (low + high) / 2
        scale = (1 - 2 * _MARGIN) * (high - low) / np.where(most > least, most - least, 1.0)
    elif np.isfinite(low):
        centre, offset = least, low + 0.5
    elif np.isfinite(high):
        centre, offset = most, high - 0.5
    offset = np.full_like(centre, offset)
    return Affine(centre, scale, offset)(data.y), Affine(offset, 1 / scale, centre)
