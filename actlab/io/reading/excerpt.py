"""A close look at a few rows: which cells are numbers, and which are words."""

import re
from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa

from actlab.io.cells import FAILED_NUMBER, GAP_MARKERS
from actlab.io.reading.grid import CellGrid, compute, mask, matches, trimmed
from actlab.io.reading.spelling import COMMENT, NUMBER, RULE

_CELLS = 100_000


class Excerpt:
    """The first rows of a grid, with a (rows, columns) mask for each kind of cell."""

    def __init__(self, grid: CellGrid, start: int = 0) -> None:
        """Take in the rows up to `start`, and enough of those after it to judge by."""
        grid = grid.between(0, start + min(max(_CELLS // grid.width, 40), 2000))
        typed = pa.concat_arrays([grid.column(at) for at in range(grid.width)])
        cells = trimmed(typed)

        def shaped(flat: np.ndarray) -> np.ndarray:
            return flat.reshape(grid.width, len(grid)).T

        self.rows, self.widths = grid.rows, grid.widths
        self.text = shaped(cells.fill_null("").to_numpy(zero_copy_only=False))
        self.filled = self.text != ""
        self.padded = shaped(mask(compute.starts_with(typed, " ")))
        self.number = shaped(matches(cells, NUMBER))
        self.failed = shaped(matches(cells, FAILED_NUMBER))
        gap = mask(compute.is_in(compute.utf8_lower(cells), pa.array(GAP_MARKERS)))
        self.word = self.filled & ~(self.number | self.failed | shaped(gap))

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, at: int) -> list[str]:
        """The cells of a row that are not empty."""
        return self.text[at, self.filled[at]].tolist()

    def quote(self, at: int) -> str:
        """The start of a row, for a message."""
        text = " ".join(" ".join(self.cells(at)[:20]).split())
        return repr(text if len(text) <= 40 else f"{text[:37]}...")

    def follows_blank(self, at: int) -> bool:
        """Whether an empty row lies directly above."""
        return at > 0 and self.rows[at] > self.rows[at - 1] + 1

    def is_comment(self, at: int) -> bool:
        """Whether a row is a remark such as "# calibrated", or a line drawn in dashes."""
        cells = self.cells(at)
        is_rule = all(re.fullmatch(RULE, cell) for cell in cells)
        if cells[0].startswith("%") and len(cells) > 1:  # "% ash" is a name
            return False
        return is_rule or bool(re.fullmatch(COMMENT, cells[0]) and not self.number[at].any())

    def is_setting(self, at: int) -> bool:
        """Whether a row reads like "Gain:, 32" or "b1 = 500"."""
        cells = self.cells(at)
        return (
            cells[0].endswith((":", "=")) or "=" in cells[1:2] or bool(re.match(r"# \D", cells[0]))
        )

    @cached_property
    def patterns(self) -> list[bytes]:
        """For each row, a key that is equal where the same columns hold numbers."""
        return [row.tobytes() for row in self.number | self.failed]

    def numeric_columns(self, start: int = 0) -> np.ndarray:
        """The commonest pattern of numbers from a row on. Rows that hold many count far more."""
        weights: Counter[bytes] = Counter()
        for at, count in enumerate(self.number[start:].sum(axis=1).tolist(), start):
            if count and not self.is_setting(at):
                weights[self.patterns[at]] += count**2
        none = bytes(self.text.shape[1])
        return np.frombuffer(max(weights, key=weights.__getitem__, default=none), dtype=bool)


def row_range(rows: np.ndarray) -> str:
    """`row 3`, `rows 3 to 7`."""
    return f"row {rows[0]}" if len(rows) == 1 else f"rows {rows[0]} to {rows[-1]}"
