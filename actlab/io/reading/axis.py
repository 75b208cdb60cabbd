"""Tell a row of wavelengths, or other numbers that name columns, from a sample."""

import numpy as np

from actlab.io.cells import is_ordered, parse_number
from actlab.io.reading.excerpt import Excerpt

LONG_AXIS = 10  # this many numbers are not in strict order by chance
_LEAST_WAVELENGTH = 100  # in nm or cm⁻¹; smaller numbers are more often measurements


def is_axis(excerpt: Excerpt, at: int, has_word: bool = False) -> bool:
    """Whether a row's numbers are names. `has_word`: it has a word atop a column of numbers."""
    cells = excerpt.text[at, excerpt.number[at]].tolist()
    if not cells or len(set(cells)) < len(cells):
        return False
    values = _values(excerpt, at)
    axis, below = values[0], values[1:]
    in_order = is_ordered(axis)
    if has_word:
        return in_order or len(axis) >= LONG_AXIS
    if len(axis) < 2:
        return False
    if cells == list(map(str, range(len(cells)))):  # pandas' labels, or a curve from (0, 1)
        return len(axis) > 2 or not is_ordered(values[:, 0])
    if in_order and len(axis) >= LONG_AXIS:
        is_even = np.allclose(np.diff(axis), axis[1] - axis[0], rtol=0.01)
        if is_even or not any(map(is_ordered, below)):
            return True
    clues = [in_order, axis.min() >= _LEAST_WAVELENGTH, len(below) > 3]
    return clues.count(True) >= 2 and stands_apart(excerpt, at)


def stands_apart(excerpt: Excerpt, at: int) -> bool:
    """Whether nearly all of a row's numbers lie far outside the range of those below them."""
    values = _values(excerpt, at)
    if len(values) < 2:
        return False
    low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
    distance = np.abs(values[0] - (low + high) / 2)
    return bool((distance > 2 * (high - low) + np.abs(low + high) / 4).mean() > 0.8)


def _values(excerpt: Excerpt, at: int) -> np.ndarray:
    """A row's first numbers, and some of the rows below them."""
    cells = excerpt.text[at : at + 20, excerpt.number[at]][:, :200]
    numbers = [parse_number(cell.replace(",", ".")) for cell in cells.ravel()]
    values = np.array(numbers, dtype=float).reshape(cells.shape)
    return np.where(np.isinf(values), np.nan, values)
