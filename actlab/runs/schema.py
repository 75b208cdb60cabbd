"""The keys of a config, for each kind of experiment."""

import os
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from actlab.checks import seed_list
from actlab.data.examples import EXAMPLES
from actlab.data.splits import NAMED_FOLDS
from actlab.engine import find_devices
from actlab.networks import Learn
from actlab.networks.initialisation import INITIALISERS
from actlab.runs import values
from actlab.runs.values import Section, axis, choice


def relative(path: str | Path, start: str | Path) -> str:
    """Return the way from a folder to a file, through no symbolic link."""
    path, start = Path(path).parent.resolve() / Path(path).name, Path(start).resolve()
    return Path(os.path.relpath(path, start) if path.anchor == start.anchor else path).as_posix()


def _from_here(path: str, info: ValidationInfo) -> str:
    """Turn a path from the config's folder into one from the current folder."""
    given = Path(path).expanduser()
    folder = (info.context or {}).get("folder", Path())
    return str(given) if given.is_absolute() else relative(folder / given, Path())


def _folds(cv: Any) -> Any:
    if type(cv) is int and cv >= 2:
        return cv
    if isinstance(cv, str) and NAMED_FOLDS.fullmatch(cv.strip().lower()):
        return cv.strip().lower()
    if isinstance(cv, list) and cv and all(isinstance(k, list) and len(k) == 2 for k in cv):
        return cv
    raise ValueError(
        'Give 2 or more folds, "shuffled", "blocks", "time", "time:5" or [train, test] pairs of '
        f"rows, not {cv!r}."
    )


def _seeds(seeds: Any) -> Any:
    checked = seed_list(seeds, 0)
    return seeds if isinstance(seeds, int) else checked


def _device(name: str) -> str:
    find_devices(name)
    return name


def _auto_alone(options: list[str]) -> list[str]:
    if "auto" in options and len(options) > 1:
        raise ValueError('"auto" must stand alone. For scaling only, write "none".')
    return options


def _sheet(sheet: Any) -> Any:
    if type(sheet) not in (str, int):
        raise ValueError(f"Give the worksheet's name or its position, not {sheet!r}.")
    return sheet


Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seeds = Annotated[Any, AfterValidator(_seeds)]
Columns = Annotated[list[str], BeforeValidator(values.listed)]
SomeColumns = Annotated[Columns, Field(min_length=1)]
Hidden = Annotated[list[Any], axis(values.hidden, whole=True)]
Activations = Annotated[list[Any], axis(values.activation)]
Steepnesses = Annotated[list[Any], axis(values.steepness)]
WeightDecays = Annotated[list[Any], axis(values.weight_decay)]
LearningRates = Annotated[list[Any], axis(values.learning_rate)]
Preprocessings = Annotated[list[Any], axis(values.preprocessing), AfterValidator(_auto_alone)]
Example = Annotated[str, choice(*EXAMPLES)]
Task = Annotated[str, choice("regression", "classification")]
Effort = Annotated[str, choice("quick", "normal", "thorough")]
Dtype = Annotated[str, choice("float32", "float64")]
Initialisation = Annotated[str, choice(*INITIALISERS)]
Learnt = Annotated[str, choice(*get_args(Learn))]


class Source(Section):
    """A file, and the keywords with which `read_table` reads it."""

    path: Annotated[str, AfterValidator(_from_here)] | None = None
    example: Example | None = None
    sheet: Annotated[Any, AfterValidator(_sheet)] = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header_row: Annotated[int, Field(ge=0)] | None = None
    first_row: Count | None = None
    last_row: Count | None = None
    missing: Annotated[list[str | float], BeforeValidator(values.listed)] | None = None
    text_columns: Columns | None = None
    keep_totals: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.path is None) == (self.example is None):
            raise ValueError('Give either a path, or an example such as "concrete".')
        return self


class Table(Source):
    """A table of samples. Every column with no other part to play is an input."""

    target: SomeColumns | None = None
    ignore: Columns | None = None
    groups: str | None = None


class SweepData(Table):
    weights: str | None = None
    task: Task | None = None
    keep_gross_errors: bool | None = None


class NamedTable(Table):
    name: str | None = None


class Splits(Section):
    cv: Annotated[Any, AfterValidator(_folds)] = None


class SweepSplits(Splits):
    nested: bool = False


class SweepModel(Section):
    network: Annotated[str, AfterValidator(values.network)] = "mlp"
    output_activation: Annotated[str, AfterValidator(values.activation)] = "linear"
    linear_path: bool = False
    initialisation: Initialisation = "auto"
    learn: Learnt | None = None
    committee: Count | None = None


class Grid(Section):
    hidden: Hidden | None = None
    activation: Activations | None = None
    steepness: Steepnesses | None = None
    weight_decay: WeightDecays = Field(default=["auto"])
    learning_rate: LearningRates | None = None
    preprocessing: Preprocessings | None = None
    seeds: Seeds = None


class SweepGrid(Grid):
    effort: Effort = "normal"
    race: bool | None = None


class ComparisonGrid(Grid):
    activation: Annotated[Activations, Field(min_length=2)]  # pyright: ignore[reportGeneralTypeIssues, reportIncompatibleVariableOverride]


class Computing(Section):
    max_steps: Count | None = None
    device: Annotated[str, AfterValidator(_device)] | None = None
    chunk_size: Count | None = None


class Training(Computing):
    trainer: Annotated[str, AfterValidator(values.trainer)] = "auto"
    dtype: Dtype = "float32"


class SweepTraining(Training):
    batch_size: Count | None = None
    early_stopping: bool | None = None
    tolerance: Annotated[float, Field(ge=0)] | None = None


class SweepConfig(Section):
    """The arguments of `actlab.sweep`."""

    kind: str = "sweep"
    seed: Seed = 0
    data: SweepData
    test: Source | None = None
    splits: SweepSplits = Field(default_factory=SweepSplits)
    model: SweepModel = Field(default_factory=SweepModel)
    grid: SweepGrid = Field(default_factory=SweepGrid)
    training: SweepTraining = Field(default_factory=SweepTraining)


class ComparisonConfig(Section):
    """The arguments of `actlab.compare_activations`."""

    kind: str
    seed: Seed = 0
    task: Task | None = None
    keep_gross_errors: bool | None = None
    data: Annotated[list[NamedTable], BeforeValidator(values.listed), Field(min_length=1)]
    splits: Splits = Field(default_factory=Splits)
    grid: ComparisonGrid
    training: Training = Field(default_factory=Training)
