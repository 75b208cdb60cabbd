"""`network="wavelet"`: wavelets as hidden units, or with ":filters" along a spectrum."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from actlab import activations
from actlab.data import Dataset
from actlab.networks import Menu, Network, WaveletFilters, WaveletNetwork
from actlab.studies.families.contract import Shape, Training
from actlab.studies.families.multilayer import padded
from actlab.studies.families.shallow import Shallow, compressing_spectra, read_options
from actlab.studies.families.wavelet_programs import TrainFilters, TrainWavelets
from actlab.studies.grid import Configuration
from actlab.studies.programs import Train
from actlab.training import Loss
from actlab.training.choice import Size

if TYPE_CHECKING:
    from actlab.studies.method import Method

MOST_FILTERS = 128
_FEWEST_CHANNELS = 8
_FIRST_PENALTY = 0.01  # a narrow wavelet has large weights, and an MLP's start would flatten it
_WAVELETS = ["morlet", "mexican_hat"]


def wavelet_family(*words: str) -> Shallow:
    """Read the words after "wavelet"."""
    return Filters() if read_options("wavelet", words, ("filters",)) else Wavelets()


@dataclass(frozen=True)
class Wavelets(Shallow):
    """Wavelets in place of sigmoids."""

    takes = ("linear_path",)
    layered = True
    rotates = True

    @property
    def name(self) -> str:
        return "wavelet"

    def defaults(self, sweeping: bool) -> tuple[Any, Any, Any]:
        return ([2, 4, 8, 16, 24], _WAVELETS, 1.0) if sweeping else (8, "morlet", 1.0)

    def suited(self, grid: list[Configuration], data: Dataset, given: Shape) -> list[Configuration]:
        return compressing_spectra(super().suited(grid, data, given), data, given)

    def network_for(
        self,
        method: "Method",
        cell: Configuration,
        menu: Menu,
        inputs: int,
        outputs: int,
        rows: int | None = None,
    ) -> WaveletNetwork:
        units = cell.hidden[0] if rows is None else padded(cell.hidden[0], rows, inputs)
        menus = menu, Menu((activations.linear,))
        return WaveletNetwork((inputs, units, outputs), menus, method.linear_path)

    def training(
        self,
        method: "Method",
        cell: Configuration,
        network: Network,
        size: Size,
        loss: Loss,
        keep_path: bool,
    ) -> Training:
        usual = super().training(method, cell, network, size, loss, keep_path)
        trainer = cast(Train, usual.program).trainer
        if cell.weight_decay == "auto" and loss.infers_noise:
            usual = usual._replace(penalty=_FIRST_PENALTY)
        return usual._replace(program=TrainWavelets(network, trainer, loss, keep_path))


@dataclass(frozen=True)
class Filters(Shallow):
    """Wavelets as filters along the columns, which are a spectrum's channels in order."""

    @property
    def name(self) -> str:
        return "wavelet:filters"

    def defaults(self, sweeping: bool) -> tuple[Any, Any, Any]:
        return ([2, 4, 8, 12, 16], _WAVELETS, 1.0) if sweeping else (8, "mexican_hat", 1.0)

    def suited(self, grid: list[Configuration], data: Dataset, given: Shape) -> list[Configuration]:
        grid = super().suited(grid, data, given)
        if not data.schema.numeric.all() or len(data.schema.names) < _FEWEST_CHANNELS:
            raise ValueError(
                f"network={self.name!r} filters along a spectrum, so X needs {_FEWEST_CHANNELS} "
                "or more numeric columns in order, and no others. Leave out any columns of text, "
                "or use network='wavelet'."
            )
        for cell in grid:
            if cell.preprocessing.compression:
                raise ValueError(
                    f"network={self.name!r} needs the channels themselves. Leave "
                    f"'{cell.preprocessing.compression}' out of preprocessing."
                )
            if cell.hidden[0] > MOST_FILTERS:
                raise ValueError(f"hidden is {cell.hidden[0]:,}. Use up to {MOST_FILTERS} filters.")
        return grid

    def network_for(
        self,
        method: "Method",
        cell: Configuration,
        menu: Menu,
        inputs: int,
        outputs: int,
        rows: int | None = None,
    ) -> WaveletFilters:
        # A filter has a few parameters however wide the table, so it pads as for a narrow one.
        units = cell.hidden[0] if rows is None else padded(cell.hidden[0], rows, inputs=1)
        return WaveletFilters(inputs, units, outputs, menu)

    def training(
        self,
        method: "Method",
        cell: Configuration,
        network: Network,
        size: Size,
        loss: Loss,
        keep_path: bool,
    ) -> Training:
        usual = super().training(method, cell, network, size, loss, keep_path)
        trainer = cast(Train, usual.program).trainer
        return usual._replace(program=TrainFilters(network, trainer, loss, keep_path), refits=True)
