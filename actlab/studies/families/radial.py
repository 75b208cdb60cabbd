"""`network="rbf"`: its options, its default grid, and the program that each cell runs."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from actlab.data import Dataset
from actlab.networks import RBF, Menu, Network
from actlab.studies.families.contract import Shape, Training
from actlab.studies.families.multilayer import padded
from actlab.studies.families.radial_programs import Refine, Solve, TrainOutputs, placing_numbers
from actlab.studies.families.shallow import Shallow, compressing_spectra, read_options
from actlab.studies.grid import Configuration
from actlab.studies.partitions import network_outputs
from actlab.studies.programs import Train
from actlab.training import Loss
from actlab.training.choice import Size

if TYPE_CHECKING:
    from actlab.studies.method import Method

MOST_CENTRES = 4096  # the solve grows as the cube of this

_WIDTHS = 7
_TRAINING_OPTIONS = ("trainer", "batch_size", "early_stopping", "tolerance", "max_steps")


@dataclass(frozen=True)
class Radial(Shallow):
    """Radial basis function networks.

    Attributes:
        ols: Choose the centres by orthogonal least squares instead of k-means.
        refine: Then train the centres, the widths and each input's relevance as well.
    """

    ols: bool = False
    refine: bool = False

    takes = ("linear_path",)

    @classmethod
    def with_options(cls, *words: str) -> "Radial":
        options = read_options("rbf", words, ("kmeans", "ols"), ("refine",))
        return cls("ols" in options, "refine" in options)

    @property
    def name(self) -> str:
        return "rbf" + ":ols" * self.ols + ":refine" * self.refine

    def defaults(self, sweeping: bool) -> tuple[Any, Any, Any]:
        # These only hold the places of values that `suited` takes from the data.
        return [1, 2] if sweeping else 1, "gaussian", [1.0, 2.0] if sweeping else 1.0

    def suited(self, grid: list[Configuration], data: Dataset, given: Shape) -> list[Configuration]:
        grid = compressing_spectra(super().suited(grid, data, given), data, given)
        if given.hidden is None:
            sizes = self._sizes(data)
            sizes = sizes if len({cell.hidden for cell in grid}) > 1 else sizes[-1:]
            grid = [replace(cell, hidden=(size,)) for size in sizes for cell in grid]
        if (most := max(cell.hidden[0] for cell in grid)) > MOST_CENTRES:
            raise ValueError(
                f"hidden is {most:,}, and an RBF network has at most {MOST_CENTRES:,} centres."
            )
        if given.steepness is None:
            sweeping = len({cell.steepness for cell in grid}) > 1
            grid = [
                replace(cell, steepness=(steepness,))
                for cell in grid
                for steepness in self._steepness(
                    cell.preprocessing.width(data.schema), most, sweeping
                )
            ]
        return list(dict.fromkeys(grid))

    def network_for(
        self,
        method: "Method",
        cell: Configuration,
        menu: Menu,
        inputs: int,
        outputs: int,
        rows: int | None = None,
    ) -> RBF:
        units = cell.hidden[0] if rows is None else padded(cell.hidden[0], rows, inputs)
        return RBF(inputs, units, outputs, menu, method.linear_path)

    def training(
        self,
        method: "Method",
        cell: Configuration,
        network: Network,
        size: Size,
        loss: Loss,
        keep_path: bool,
    ) -> Training:
        network = cast(RBF, network)
        numbers = placing_numbers(network, size.rows, self.ols)
        if loss.infers_noise and not self.refine:
            self._refuse_training(method, cell, keep_path)
            penalty = cell.weight_decay
            program = Solve(network, loss, self.ols, chooses_penalty=penalty == "auto")
            return Training(program, 0.0 if penalty == "auto" else penalty, numbers, refits=True)
        if not self.refine:
            size = size._replace(parameters=network.outputs * (network.features + 1))
        trained = super().training(method, cell, network, size, loss, keep_path)
        trainer = cast(Train, trained.program).trainer
        kind = Refine if self.refine else TrainOutputs
        return trained._replace(
            program=kind(network, trainer, loss, keep_path, self.ols),
            numbers=trained.numbers + numbers,
            refits=not self.refine,
        )

    @property
    def layered(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return not self.refine  # then only the output layer is trained

    def _sizes(self, data: Dataset) -> list[int]:
        """Powers of two. The penalty restrains a large network, so the largest is a safe choice."""
        rows = len(data.x)
        if self.refine:
            most = min(rows / 8, 16 if rows <= 3000 else 32)
        elif data.target.task == "regression":
            most = min(0.8 * rows, 256 if rows <= 3000 else 512)
        else:
            most = min(0.8 * rows, max(32, min(128, 640 / network_outputs(data))))
        top = max(1, int(np.log2(max(most, 1))))
        return [2**power for power in range(max(1, top - 3 + self.refine), top + 1)]

    def _steepness(self, inputs: int, centres: int, sweeping: bool) -> list[float]:
        """Widths from twice the typical distance between rows down to that between centres."""
        typical_distance, centres_per_axis = np.sqrt(2 * inputs), centres ** (1 / inputs)
        if self.refine:
            factors = (1 + centres_per_axis / 2) * np.array([1, 2] if sweeping else [1])
        elif sweeping:
            factors = np.geomspace(0.5, 4 + centres_per_axis / 2, _WIDTHS)
        else:
            factors = [1 + 0.4 * np.sqrt(centres_per_axis)]
        return [float(f"{factor / typical_distance:.2g}") for factor in factors]

    def _refuse_training(self, method: "Method", cell: Configuration, keep_path: bool) -> None:
        given = {
            name: getattr(method, name) != getattr(type(method), name) for name in _TRAINING_OPTIONS
        }
        given |= {"learning_rate": cell.learning_rate is not None, "checkpoints": keep_path}
        for name in filter(given.get, given):
            raise ValueError(
                f"network={self.name!r} finds its weights by one linear solve, so it takes no "
                f"{name}. Leave that out, or use network='{self.name}:refine'."
            )
