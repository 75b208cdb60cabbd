"""What the named families with one hidden layer have in common."""

from abc import abstractmethod
from dataclasses import replace

from actlab.data import Dataset, Preprocessing, looks_like_spectra
from actlab.families.contract import Family, Values
from actlab.families.grid import Configuration

_CORRECTIONS = ("", "snv+", "savgol:11:2:2+")
_COMPONENTS = 10


class Shallow(Family):
    """A family with one hidden layer, whose name goes into its results."""

    shares_programs = True

    @property
    @abstractmethod
    def name(self) -> str:
        """What `network=` calls it, options included."""

    def suited(
        self, grid: list[Configuration], data: Dataset, given: Values
    ) -> list[Configuration]:
        for cell in grid:
            if len(cell.hidden) > 1:
                raise ValueError(
                    f"network={self.name!r} has one hidden layer, but hidden is {cell.hidden}. "
                    f"Give one number, or a list such as {list(cell.hidden)} to compare several."
                )
        return [replace(cell, network=self.name) for cell in grid]


def compressing_spectra(
    grid: list[Configuration], data: Dataset, given: Values
) -> list[Configuration]:
    """In a sweep that is left to choose, see spectra through their principal components."""
    is_open = len(grid) > 1 and not given and grid[0].preprocessing_is_open
    if not (is_open and looks_like_spectra(data.x, data.schema)):
        return grid
    components = max(1, min(_COMPONENTS, len(data.x) // 3))
    options = [Preprocessing.parse(f"{each}centre+pca:{components}") for each in _CORRECTIONS]
    return [replace(cell, preprocessing=option) for option in options for cell in grid]


def read_options(name: str, words: tuple[str, ...], *choices: tuple[str, ...]) -> set[str]:
    """Check the words after a family's name: at most one from each of the `choices`."""
    given = set(words)
    if given - set().union(*choices) or any(len(given & set(each)) > 1 for each in choices):
        options = ", and ".join(" or ".join(f":{word}" for word in each) for each in choices)
        raise ValueError(
            f"Cannot read network={':'.join((name, *words))!r}. After {name!r} may come {options}."
        )
    return given
