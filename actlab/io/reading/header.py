"""Find the row that names a table's columns, among titles, settings and units."""

import re
from itertools import groupby

import numpy as np

from actlab.io.reading.axis import LONG_AXIS, is_axis, stands_apart
from actlab.io.reading.excerpt import Excerpt
from actlab.io.reading.spaced import split_into
from actlab.io.reading.spelling import is_unit


class TableTop:
    """The rows above a table's first complete sample, seen against the columns below."""

    def __init__(self, excerpt: Excerpt, start: int = 0) -> None:
        """Learn what a sample looks like from the rows at and after `start`."""
        self.excerpt = excerpt
        self.numeric = excerpt.numeric_columns(start)  # a mask of columns, as is `used`
        pattern = self.numeric.tobytes()
        typical = [
            at
            for at in range(start, len(excerpt))
            if excerpt.patterns[at] == pattern and not excerpt.is_setting(at)
        ]
        self.used = excerpt.filled[typical or slice(start, None)].mean(axis=0) >= 0.5
        complete = (at for at in typical if excerpt.filled[at, self.used].all())
        self.anchor = next(complete, typical[0] if typical else start)
        # For each row, how many words and how many numbers lie in the numeric columns.
        self.words = excerpt.word[:, self.numeric].sum(axis=1)
        self.numbers = (excerpt.number | excerpt.failed)[:, self.numeric].sum(axis=1)

    def find_header(self) -> int | None:
        """The position of the header, or None if the table has none."""
        excerpt = self.excerpt
        below = slice(self.anchor, None)
        if self.numbers[below].sum() <= self.words[below].sum():  # a table of words
            full = (at for at in range(len(excerpt)) if self._is_full(at) and self._is_distinct(at))
            return next((at for at in full if not excerpt.is_comment(at)), 0)
        above = [at for at in reversed(range(self.anchor)) if self._could_name(at)]
        plain = [at for at in above if not excerpt.is_comment(at)]
        if above:  # a comment is the header only if nothing but units would be otherwise
            is_enough = plain and not (len(plain) == 1 < len(above) and self._is_units(plain[0]))
            return self._best_of(plain if is_enough else above)
        if self.anchor and self.respaced(self.anchor - 1):
            return self.anchor - 1
        first = self._first_full_row()
        for at in (first - 1, first):  # names such as "Na", "ND" and "<2" pass for faulty numbers
            is_named = at >= 0 and self._is_full(at) and not excerpt.number[at].any()
            is_named = is_named and self._is_distinct(at) and not self.is_like_samples(at)
            if is_named and (at < first or self.numeric.sum() > 1):
                return at
        return first if self._is_axis(first) else None

    def first_sample(self) -> int:
        """The first row of a table without a header, which may have gaps."""
        excerpt, at = self.excerpt, self._first_full_row()
        while at and not self.words[at - 1] and excerpt.widths[at - 1] == excerpt.widths[at]:
            if excerpt.word[at - 1].any() and not self.is_like_samples(at - 1):
                break
            at -= 1
        return at

    def _first_full_row(self) -> int:
        at = self.anchor
        while at and self.numbers[at - 1] and self._is_full(at - 1):
            if (
                self.excerpt.is_setting(at - 1)
                or self.excerpt.widths[at - 1] < self.excerpt.widths[at]
            ):
                break
            at -= 1
        return at

    def respaced(self, at: int) -> list[str] | None:
        """The names in a header that is aligned with spaces above delimited rows."""
        cells = self.excerpt.cells(at)
        if len(cells) > 1 or self.used.sum() < 2 or not re.search(r"\S\s\s+\S|\S\t", cells[0]):
            return None
        return split_into(cells[0], int(self.used.sum()))

    def holds_units(self, at: int, header: int) -> bool:
        """Whether a row below the header gives the units."""
        excerpt = self.excerpt
        words = excerpt.text[at, self.numeric & excerpt.word[at]].tolist()
        if all(cell in ("-", "–") for cell in excerpt.cells(at)):
            return True
        if excerpt.number[at].sum() >= LONG_AXIS and not excerpt.number[header].any():
            return self._is_axis(at) and stands_apart(excerpt, at)  # wavelengths under "ch1", "ch2"
        if len(words) <= self.numbers[at] or self.is_like_samples(at):
            return False
        # A column of labels has no unit, and a sample would have a label.
        lacks_label = (self.used & ~self.numeric & excerpt.filled[header] & ~excerpt.word[at]).any()
        return self._is_units(at) or bool(lacks_label and len(set(words)) > 1)

    def _is_units(self, at: int) -> bool:
        """Letters such as "m" and "K" may be names, and need a majority, unlike "°C" or "%"."""
        words = self.excerpt.text[at, self.numeric & self.excerpt.word[at]].tolist()
        units = [word for word in words if is_unit(word)]
        is_clear = not all(map(str.isalpha, units))
        return len(units) > len(words) / 2 or (is_clear and len(units) >= len(words) / 3)

    def earlier_table(self, header: int) -> tuple[int, int] | None:
        """The header and last row of a table among the rows that would be skipped."""
        excerpt = self.excerpt
        for _, group in groupby(range(header), key=excerpt.patterns.__getitem__):
            run = [at for at in group if not excerpt.is_setting(at)]
            if len(run) >= 3 and run[0] and (columns := excerpt.number[run[0]]).sum() >= 2:
                named = [at for at in range(run[0])[-2:] if excerpt.word[at, columns].mean() > 0.5]
                if named:
                    return named[0], run[-1]
        return None

    def _is_full(self, at: int) -> bool:
        return self.excerpt.filled[at, self.used].sum() > self.used.sum() / 2

    def _is_distinct(self, at: int) -> bool:
        cells = self.excerpt.cells(at)
        return len(set(cells)) == len(cells)

    def _could_name(self, at: int) -> bool:
        excerpt = self.excerpt
        is_pair = excerpt.is_setting(at) and not excerpt.is_comment(at)
        is_pair = is_pair and not all(cell.endswith(":") for cell in excerpt.cells(at))
        is_wordy = self.words[at] > self.numbers[at]
        is_banner = len(set(excerpt.cells(at))) == 1 < self.used.sum() and self._is_axis(at + 1)
        return is_wordy and self._is_full(at) and not (is_pair or is_banner)

    def _best_of(self, candidates: list[int]) -> int:
        """The lowest candidate, unless it is a unit row or a faulty sample under the real one."""
        excerpt, at = self.excerpt, candidates[0]
        for higher in candidates[1:]:
            is_sample = self.is_like_samples(at)
            is_adjacent = all(map(excerpt.is_comment, range(higher + 1, at)))
            is_lesser = self.holds_units(at, higher) or not self._is_distinct(at)
            if not (is_sample or (is_adjacent and is_lesser and self._outranks(higher, at))):
                break
            at = higher
        if at and self._is_units(at) and self._is_full(at - 1) and self._is_axis(at - 1):
            return at - 1
        return 0 if candidates[-1] == 0 and self._is_doubtful(at) else at

    def _is_doubtful(self, at: int) -> bool:
        """Whether a row may be a faulty sample in a plain rectangle whose first row is the header.

        It is then read as one, because that ends in a message, and the other guess in silence.
        """
        excerpt, width = self.excerpt, self.used.sum()
        is_unbroken = (
            excerpt.rows[at] - excerpt.rows[0] == at and len(set(excerpt.widths[: at + 1])) == 1
        )
        is_title = excerpt.padded[0].any() and not excerpt.padded[at].any()  # "Trial 7, March, Kim"
        if not is_unbroken or (excerpt.filled[: at + 1] != self.used).any():
            return False
        if is_title or excerpt.is_comment(0) or not self._is_distinct(0):
            return False
        if width > 2 or excerpt.number[at].any():
            return True
        # Settings come in pairs too, so between two columns only a lone word is doubted.
        is_repeat = at == 1 or (excerpt.text[:at] == excerpt.text[at])[:, self.used].any()
        return bool(self.numeric.sum() == 1 < width and is_repeat)

    def _outranks(self, higher: int, at: int) -> bool:
        """Whether a row names the columns better than one below it that could be units."""
        excerpt = self.excerpt
        if not self._is_distinct(higher) or (excerpt.filled[at] & ~excerpt.filled[higher]).any():
            return False
        could_be_names = self._is_distinct(at) and excerpt.filled[at, self.used].all()
        could_be_names = could_be_names and all(map(str.isalpha, excerpt.cells(at)))
        is_listed = higher > 0 and not excerpt.follows_blank(higher)  # one of several settings
        is_listed = is_listed and (excerpt.filled[higher - 1] == excerpt.filled[higher]).all()
        has_value = any(re.fullmatch(r"[\d\W]{6,}", cell) for cell in excerpt.cells(higher))
        return not (could_be_names and (is_listed or has_value or excerpt.follows_blank(at)))

    def is_like_samples(self, at: int) -> bool:
        """Whether a row's words come again in the next rows, as "A1" does in "A2"."""
        excerpt = self.excerpt
        for column in np.flatnonzero(excerpt.word[at]):
            own, *below = (re.sub(r"\d+", "0", cell) for cell in excerpt.text[at : at + 50, column])
            repeats = [
                offset
                for offset, cell in enumerate(below, at + 1)
                if cell == own and (excerpt.text[offset] != excerpt.text[at]).any()
            ]
            if repeats and (
                not self.numeric[column] or self.numbers[repeats[0]] or len(repeats) > 1
            ):
                return True
        return False

    def _is_axis(self, at: int) -> bool:
        return is_axis(self.excerpt, at, has_word=self.words[at] > 0)
