"""A fold's rows as a network sees them. Everything is fitted to the training rows alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from actlab.data import Dataset, Fold
from actlab.data.features import fit_limits
from actlab.families.losses import Coding
from actlab.linear import pca_axes
from actlab.stages import Affine, Chain, Dense, run
from actlab.stages.links import Exponential
from actlab.training import Rows
from actlab.training.cell_losses import Units
from actlab.training.objectives import BLOCK_ROWS
from actlab.training.stalls import plainest_trend


class Layout(NamedTuple):
    """The shapes that all folds are padded to, so that they share a compiled program.

    Attributes:
        train, validation, test: How many rows. With 0 there are none.
        rotates: Whether the inputs are turned onto their principal axes.
        is_tamed: Whether they are held near the range of the training rows.
    """

    train: int
    validation: int
    test: int
    inputs: int
    rotates: bool
    is_tamed: bool


@dataclass(frozen=True, eq=False)
class Partition:
    """Padded arrays for training, and the stages that lead to and from them.

    Attributes:
        before: From encoded columns to the network's inputs, `rotation` aside.
        rotation: For a table with many columns, the principal axes, which span its rows. For
            others, the matrix that pads the inputs with zeros, if any are.
        after: From the network's outputs to the user's units, or to a score per class.
        fitted: The positions in the data of the rows of `train`.
        checked: The same for `validation`.
    """

    before: Chain
    rotation: np.ndarray | None
    after: Affine | Dense | Exponential
    train: Rows
    validation: Rows | None
    test: np.ndarray | None
    fitted: np.ndarray
    checked: np.ndarray
    units: Units | None

    @cached_property
    def trend(self) -> np.ndarray:
        """The `plainest_trend` of the training rows."""
        return np.array(plainest_trend(self.train), self.train.x.dtype)

    @cached_property
    def transposed(self) -> np.ndarray:
        """Their inputs, row by row."""
        return np.ascontiguousarray(self.train.x.T)


def make_partition(
    data: Dataset,
    fold: Fold,
    split: Fold,
    chain: Chain,
    coding: Coding,
    layout: Layout,
    dtype: np.dtype,
) -> Partition:
    """Prepare a fold.

    Args:
        split: Its training rows, divided into those to fit and those to validate on.
        chain: Its fitted preprocessing.
    """
    fitted = split.train
    if len(fitted) > BLOCK_ROWS:  # the first blocks then make a fair sample
        fitted = np.random.default_rng(0).permutation(fitted)
    table, axes = run(chain, data.x), None
    if layout.is_tamed:
        chain = (*chain, limits := fit_limits(table[fold.train]))
        table[fold.test] = limits(table[fold.test])
    if layout.rotates:
        # Penalised weights end up in the span of the rows, so any other axes only cost time.
        axes = pca_axes(table[fold.train], layout.inputs)

    def inputs(positions: np.ndarray, length: int) -> np.ndarray:
        x = table[positions]
        return _columns(x if axes is None else x @ axes, length, dtype, layout.inputs)

    def rows(positions: np.ndarray, length: int) -> Rows:
        # Copies of a row repeat its noise, so together they are worth one observation.
        weights = data.weights_of(positions) / data.dependence.copies
        weight = _columns(weights[:, None], length, dtype)[0]
        y = _columns(coding.targets[positions], length, dtype)
        return Rows(inputs(positions, length), y, weight)  # pyright: ignore[reportArgumentType]

    train = rows(fitted, layout.train)
    validation = rows(split.test, layout.validation) if layout.validation else None
    test = inputs(fold.test, layout.test) if layout.test else None
    width = table.shape[1]
    rotation = np.eye(width, layout.inputs) if axes is None and width < layout.inputs else axes
    units = jax.tree.map(lambda each: np.asarray(each, dtype), coding.units)
    return Partition(
        chain, rotation, coding.after, train, validation, test, fitted, split.test, units
    )


def _columns(table: np.ndarray, length: int, dtype: np.dtype, width: int = 0) -> np.ndarray:
    columns = np.zeros((width or table.shape[1], length), dtype)
    columns[: table.shape[1], : len(table)] = table.T
    return columns
