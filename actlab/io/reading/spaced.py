"""Split lines whose cells are set apart by spaces, though a cell may hold a space or nothing."""

import re
from bisect import bisect
from collections import Counter
from itertools import groupby, pairwise, zip_longest

from actlab.io.reading.spelling import is_number

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = re.compile(r'"[^"]*"(?!\S)|\S+(?: \S+)*')  # ends at two spaces or a tab
_NAME_AND_UNIT = re.compile(r"\S+(?: (?:\(.*?\)|\[.*?\]|/ \S+))?")
_SAMPLE_LINES = 1000

Spans = list[list[tuple[int, int]]]
"""Where each cell of each line starts and ends."""


def split_spaced(lines: list[str]) -> list[list[str]]:
    """The cells of each line."""
    top = lines[:_SAMPLE_LINES]
    samples = [line for line in top if _is_sample(line)]
    cell = _PHRASE if _has_labels_with_spaces(samples, top) else _WORD
    counts = Counter[int]()
    for row in map(cell.findall, samples):
        counts[len(row)] += sum(1 for word in row if is_number(word)) ** 2
    width = max(counts, key=counts.__getitem__, default=1)
    spans = [[word.span() for word in cell.finditer(line)] for line in samples]
    between_gutters = _between_gutters(top) if cell is _WORD and len(counts) > 1 else []
    cuts = _cuts(between_gutters or [row for row in spans if len(row) == width])
    width = len(cuts) + 1 if cuts else width

    def split(line: str) -> list[str]:
        row = cell.findall(line)
        if row and (len(row) != width or row[0] == "#" or between_gutters):
            counted, placed = split_into(line, width), _by_position(line, cuts)
            is_placed = placed and (all(placed) or _is_sample(line)) and row[0][-1] not in "#:"
            is_whole = len(row) == width and row[0] != "#"
            if is_placed or not is_whole:
                row = (placed if is_placed else counted or placed) or _as_remark(line, row)
        return [_unquoted(word) for word in row] if '"' in line else row

    return [split(line) for line in lines]


def split_into(line: str, width: int) -> list[str] | None:
    """The cells of a line such as "# Time (s)  Load (N)", if some reading gives that many."""
    unprefixed = re.sub(r"^\s*(?:[#%]+|[^\W\d]+:\s)\s*", "", line)
    for text in (unprefixed, line) if line.lstrip().startswith("#") else (line, unprefixed):
        for cell in (_PHRASE, _NAME_AND_UNIT):
            row = cell.findall(text)
            if len(row) == width and not any(map(_joins_numbers, row)):
                is_comment = line.lstrip().startswith("#") and text is unprefixed
                return [f"# {row[0]}", *row[1:]] if is_comment else row
    row = _WORD.findall(line)
    if len(row) == width - 1 and all(word.startswith('"') for word in row):
        return ["", *row]  # R names no column over its row names
    return None


def _is_sample(line: str) -> bool:
    return any(map(is_number, line.split())) and not re.search(r"^\s*#\s|[:=]\s", line)


def _has_labels_with_spaces(samples: list[str], lines: list[str]) -> bool:
    """Whether "Mix 1   0.5" is two cells. It is three if the header or the numbers say so."""
    rows = [_PHRASE.findall(line) for line in samples]
    if not rows or any(len(row) < 2 or any(map(_joins_numbers, row)) for row in rows):
        return False
    named = {len(_PHRASE.findall(line)) for line in set(lines) - set(samples)}
    widths = {len(row) for row in rows}
    is_numbered = any(re.fullmatch(r"\S+ \d+", cell) for cell in rows[-1])
    return max(widths) in named and (is_numbered or not _between_gutters(lines))


def _joins_numbers(phrase: str) -> bool:
    words = phrase.split()
    numbers = [word for word in words if is_number(word)]
    return len(words) > 1 and (len(numbers) > len(words) / 2 or not all(map(str.isdigit, numbers)))


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word


def _as_remark(line: str, words: list[str]) -> list[str]:
    """Prose stays in one cell, so that it cannot pass for a header."""
    return words if any(map(is_number, words)) and words[0] != "#" else [line.strip()]


def _between_gutters(lines: list[str]) -> Spans:
    """The cells of the longest run of samples, if blank strips run through all of it."""
    runs = [list(run) for is_sample, run in groupby(lines, _is_sample) if is_sample]
    run = max(runs, key=len, default=[])[:200]
    strip = "".join(
        " " if set(column) == {" "} else "x" for column in zip_longest(*run, fillvalue=" ")
    )
    fields = [field.span() for field in re.finditer("x+", strip)]
    filled = re.compile(r"\S(?:.*\S)?")
    rows = [[filled.search(line, *field) for field in fields] for line in run]
    if len(fields) < 2 or any(_joins_numbers(cell[0]) for row in rows for cell in row if cell):
        return []
    return [[cell.span() for cell in row if cell] for row in rows if all(row)]


def _cuts(spans: Spans) -> list[float]:
    """Where one column ends and the next begins, or nothing if the lines are not aligned."""
    columns = [
        tuple(map(set, zip(*column, strict=True))) for column in zip(*spans[-200:], strict=True)
    ]
    cuts = []
    for (left_starts, ends), (starts, right_ends) in pairwise(columns):
        end, start = max(ends), min(starts)
        if end >= start:
            return []
        is_flush_right = len(ends) == 1 and (len(left_starts) > 1 or len(right_ends) == 1)
        is_flush_left = len(starts) == 1 and len(right_ends) > 1
        if is_flush_left == is_flush_right:
            cuts.append((end + start) / 2)
        else:
            cuts.append(end + 0.5 if is_flush_right else start - 0.5)
    return cuts


def _by_position(line: str, cuts: list[float]) -> list[str] | None:
    """Put each word in the column above which it stands."""
    columns: list[list[str]] = [[] for _ in range(len(cuts) + 1)]
    is_sample = _is_sample(line)
    for word in _WORD.finditer(line):
        if not is_sample and bisect(cuts, word.start() + 1) < bisect(cuts, word.end() - 1):
            return None
        columns[bisect(cuts, sum(word.span()) / 2)].append(word[0])
    row = [" ".join(words) for words in columns]
    is_prose = "  " not in line and not all(row) and not any(map(is_number, row))
    return None if not cuts or is_prose or any(map(_joins_numbers, row)) else row
