"""Choose each configuration's program, and the shapes that its table is padded to.

Padding lets tables share a compiled program, and costs time in every step. The choice never looks
at the rest of the grid, so that a run gives the same bits in any sweep.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from actlab.data import Fold
from actlab.engine.descriptions import describe
from actlab.families.contract import FACTORED_PARAMETERS, Context, Training, TrainingProgram
from actlab.families.grid import Configuration
from actlab.families.mlp import NARROW_TABLE, Multilayer, padded_inputs
from actlab.families.programs import Train
from actlab.networks import MLP
from actlab.sweeps.study import Study
from actlab.training import LBFGS, Evidence, LevenbergMarquardt, padded_length
from actlab.training.cell_losses import CellLoss
from actlab.training.choice import ProblemSize, solves_equations
from actlab.training.kernels import KERNEL_BYTES, KERNEL_ROWS, KERNEL_UNITS
from actlab.training.objectives import BLOCK_ROWS

_LARGEST_ROTATION = 1500  # beyond this, finding the axes costs more than it saves
_FEW_ROWS_PER_INPUT = 40  # with more, L-BFGS finds those axes quickly enough
_SHORT_TABLE = 256  # rows; padding its folds to its whole length costs less than compiling twice
_COSTLY_SQUARE = 128  # rows and inputs; with more of both, padding costs more than compiling anew
_COSTLY_SYSTEM = 256  # equations; with more, padding them costs more than compiling anew

# A program for any length has room for so many rows, and skips the blocks that are left empty.
_BLOCK_BY_ROOM = {4096: 256, 16_384: 1024, 65_536: BLOCK_ROWS, 262_144: BLOCK_ROWS}
_ROOM_FOR_INPUTS = (16, 32, 64)
_LONG_TABLE = 4096  # rows; a longer one is worked through in blocks anyway
_MOST_BYTES = 2**26  # in all folds; hundreds of short folds would be mostly padding


class Setup(NamedTuple):
    """How one configuration is trained."""

    training: Training
    size: ProblemSize
    rotates: bool
    inputs: int
    rows: int  # which the training rows are padded to
    footprint: int = 0


def set_up(study: Study, cell: Configuration, folds: Sequence[Fold], keep_path: bool) -> Setup:
    """Return how a configuration is trained on some folds, or refuse it as too large."""
    data, longest = study.data, max(len(fold.train) for fold in folds)
    context = replace(study.context(cell), keep_path=keep_path)
    setup = _for_any_length(study, cell, context, longest, len(folds))
    if setup is None:
        setup = _for_similar_shapes(study, cell, context, longest)

    # Leaving a row out moves a fit too far for the linear picture, unless the loss is smooth.
    training = setup.training
    training = training._replace(
        refits=training.refits or isinstance(training.program.loss, CellLoss)
    )
    if cell.weight_decay != "auto":  # the rows' weights were divided by the same
        unit = data.weight_unit * data.dependence.copies
        training = training._replace(penalty=training.penalty / unit)
    itemsize = np.dtype(study.method.dtype).itemsize
    footprint = (training.numbers + 2 * setup.rows * (setup.inputs + data.outputs)) * itemsize
    study.engine.check_fits(
        footprint + len(folds) * len(data.x) * setup.inputs * itemsize,
        f'With {cell}, use fewer units, rows or folds, or trainer="adam".',
    )
    return setup._replace(training=training, footprint=footprint)


def _for_any_length(
    study: Study, cell: Configuration, context: Context, longest: int, folds: int
) -> Setup | None:
    """Set up one program for the folds, the final model and other tables, where that can be."""
    room = next((room for room in _BLOCK_BY_ROOM if room >= len(study.data.x)), None)
    if room is None or not (_is_plain(study, cell) and _on_cpu(study)):
        return None
    rows, inputs = padded_length(longest), padded_inputs(context.inputs)
    if study.fits_any_length:
        rows = max(rows, FACTORED_PARAMETERS[0])  # so that short tables get the same trainers
        inputs = next((room for room in _ROOM_FOR_INPUTS if room >= inputs), inputs)
    if inputs > min(rows, _ROOM_FOR_INPUTS[-1]):
        return None

    family, block = study.of(cell).family, _BLOCK_BY_ROOM[room]
    network = family.network(cell, replace(context, rows=block, inputs=inputs))
    context = replace(context, rows=rows, inputs=inputs)
    training = family.training(cell, network, context)
    if type(program := training.program) is not Train or training.stops_early:
        return None
    if type(program.trainer) not in (LBFGS, LevenbergMarquardt):
        # The noise of several targets is found by a derivative, which needs a fixed length.
        has_one_noise = context.outputs == 1 or not context.loss.infers_noise
        if not (isinstance(program.trainer, Evidence) and has_one_noise):
            return None
    size = context.size(network.size)
    if solves_equations(program.trainer) and size.equations < size.parameters:
        return None  # a short table's equations are far fewer when they are solved by rows
    needed = room * inputs * np.dtype(study.method.dtype).itemsize
    if needed <= min(KERNEL_BYTES, _MOST_BYTES / folds) and _suits_kernels(study, program):
        # With one block more than a power of two, a row's inputs do not collide in the cache.
        program, block, room = replace(program, in_kernels=True), KERNEL_ROWS, room + KERNEL_ROWS
    elif room <= _LONG_TABLE and not study.fits_any_length:
        return None
    program = replace(program, keeps_params=not context.keep_path, block=block)
    turned = _on_principal_axes(program, rows, inputs)
    return Setup(training._replace(program=turned or program), size, bool(turned), inputs, room)


def _suits_kernels(study: Study, program: Train) -> bool:
    """Tell whether a program is L-BFGS on a small MLP with one output, all actlab's own."""
    # The default recipe trains each program too briefly to repay a kernel's compiling.
    if study.fits_any_length or study.engine.chunk_size not in (None, 1):
        return False
    network, search = program.network, getattr(program.trainer, "search", program.trainer)
    if not (type(search) is LBFGS and isinstance(network, MLP)):
        return False
    is_small = network.depth == 1 and network.sizes[1] <= KERNEL_UNITS and network.sizes[2] == 1
    return is_small and not isinstance(program.loss, CellLoss) and describe(program) is not None


def _for_similar_shapes(study: Study, cell: Configuration, context: Context, longest: int) -> Setup:
    """Pad generously, so that programs are shared, unless that makes each step costly."""
    if _is_plain(study, cell) and min(longest, context.inputs) > _COSTLY_SQUARE:
        return _padded(study, cell, context, longest, closely=True)
    whole = len(study.data.x)
    rows = whole if whole <= _SHORT_TABLE else longest
    close = _padded(study, cell, context, rows, closely=True)
    solves = solves_equations(getattr(close.training.program, "trainer", None))
    if solves and close.size.equations > _COSTLY_SYSTEM:
        return close
    return _padded(study, cell, context, rows, closely=False)


def _padded(study: Study, cell: Configuration, context: Context, rows: int, closely: bool) -> Setup:
    """Set up a program for so many rows, once they are padded."""
    family, is_plain = study.of(cell).family, _is_plain(study, cell)
    rows, inputs = padded_length(rows, closely), context.inputs
    if rotates := family.rotates and rows < min(inputs, _LARGEST_ROTATION):
        inputs = rows
    elif family.ignores_zeros or (is_plain and not closely):
        inputs = padded_inputs(inputs)
    context = replace(context, rows=rows, inputs=inputs)
    network = family.network(cell, context)
    training = family.training(cell, network, context)
    program = training.program
    if program.loss != context.loss:
        raise ValueError(
            f"{cell.network or type(family).__name__} cannot be trained on the loss "
            f"{study.loss.name!r}. Leave out loss, or choose another network."
        )
    # On a processor the parameters need no transfer.
    if type(program) is Train and rows <= _SHORT_TABLE and _on_cpu(study):
        program = replace(program, keeps_params=not context.keep_path)
    if not rotates and is_plain and (turned := _on_principal_axes(program, rows, inputs)):
        program, rotates = turned, True
    size = context.size(network.size)
    return Setup(training._replace(program=program), size, rotates, inputs, rows)


def _on_cpu(study: Study) -> bool:
    return study.engine.devices[0].platform == "cpu"


def _is_plain(study: Study, cell: Configuration) -> bool:
    """Tell whether the inputs feed one layer, which starts alike if they are turned or padded."""
    family, method = study.of(cell).family, study.of(cell).method
    is_usual = method.initialisation == "auto" and not method.linear_path
    return is_usual and isinstance(family, Multilayer)


def _on_principal_axes(program: TrainingProgram, rows: int, inputs: int) -> Train | None:
    """Return the program for uncorrelated inputs, where it is quicker and has the same minima.

    With many inputs and few rows, L-BFGS would spend much of its time on finding those axes.
    """
    is_squat = NARROW_TABLE < inputs <= _LARGEST_ROTATION and rows <= _FEW_ROWS_PER_INPUT * inputs
    if is_squat and type(program) is Train and isinstance(program.trainer, LBFGS):
        return replace(program, trainer=replace(program.trainer, uncorrelated=True))
    return None
