"""A config as a call of `dynamics.identify`, and its result as files."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, Field

from actlab.checks import real_number, whole_number
from actlab.dynamics import from_table, grid, identify
from actlab.dynamics.scoring import describe_test, unbroken
from actlab.engine import describe_devices, find_devices
from actlab.runs import schema, values
from actlab.runs.folder import Results, csv, parquet
from actlab.runs.sources import Config, file_of
from actlab.runs.values import Custom, Section, axis, by_layer, choice, keywords

FILES = ("model.safetensors", "report.html", "runs.parquet", "summary.parquet", "summary.csv")


def _lags(lags: Any) -> int:
    return whole_number(lags, "A number of lags", most=grid.MOST_LAGS)


def _delay(delay: Any) -> Any:
    return by_layer(lambda each: whole_number(each, "A delay", 0), delay)


def _shrinkage(shrinkage: Any) -> float:
    return real_number(shrinkage, "A shrinkage", zero=True)


Structure = Annotated[str, choice(*grid.KINDS)]
Network = Annotated[str, choice(*grid.NETWORKS)]
Gaps = Annotated[str, choice("refuse", "split")]
Lags = Annotated[list[Any], axis(_lags, whole=True)]
Delays = Annotated[list[Any], axis(_delay, whole=True)]
Shrinkages = Annotated[list[Any], axis(_shrinkage)]


class Recording(schema.Source):
    """Signals in columns. Without `inputs` they are a time series."""

    inputs: schema.Columns | None = None
    outputs: schema.SomeColumns
    time: str | None = None
    record: str | None = None
    gaps: Gaps = "refuse"
    sample_time: Annotated[float, Field(gt=0)] | None = None


class DynamicsModel(Section):
    kind: Structure = "narx"
    network: Network = "mlp"
    committee: schema.Count | None = None
    saturation: bool = True


class DynamicsGrid(Section):
    lags: Lags | None = None
    input_lags: Lags | None = None
    delay: Delays | None = None
    hidden: schema.Hidden | None = None
    activation: schema.Activations | None = None
    steepness: schema.Steepnesses | None = None
    weight_decay: schema.WeightDecays = Field(default=["auto"])
    shrinkage: Shrinkages | None = None
    seeds: schema.Seeds = None


class DynamicsTraining(schema.Computing):
    trainer: Annotated[str, AfterValidator(values.trainer)] = "auto"
    dtype: schema.Dtype = "float64"
    horizon: schema.Count | None = None


class DynamicsConfig(Section):
    """The arguments of `actlab.dynamics.identify`."""

    kind: str
    seed: schema.Seed = 0
    data: Recording
    test: schema.Source | None = None
    model: DynamicsModel = Field(default_factory=DynamicsModel)
    grid: DynamicsGrid = Field(default_factory=DynamicsGrid)
    training: DynamicsTraining = Field(default_factory=DynamicsTraining)


def settle(config: Config) -> None:
    """Leave the grid open, since what it does not say depends on the data."""


def perform(
    config: Config,
    tables: Mapping[str, pd.DataFrame],
    custom: Custom,
    reproduce: str,
    **engine: Any,
) -> Results:
    """Identify a system."""
    data = config["data"]
    columns = {key: data.get(key) for key in ("inputs", "outputs", "time", "record")}
    signals = {key: from_table(table, **columns) for key, table in tables.items()}
    options = keywords(config, custom, "model", "grid", "training")
    if options["weight_decay"] == ["auto"]:
        del options["weight_decay"]
    model = identify(
        *signals["data"],
        gaps=data["gaps"],
        sample_time=data.get("sample_time"),
        **options,
        **engine,
    )
    text = str(model)
    if test := signals.get("test"):
        test = unbroken(model, *test) if data["gaps"] == "split" else test
        text += f"\n\nOn {file_of(config['test'])}:\n{describe_test(model, *test)}"
    writers = (
        model.save,
        partial(model.report, test=test, reproduce=reproduce),
        parquet(model.runs),
        parquet(model.summary),
        csv(model.summary),
    )
    findings = {
        "criterion": model.verdict.criterion,
        "error": model.verdict.error,
        "chosen": ", ".join(f"{name} {value}" for name, value in model.best.items()),
        "best": model.best,
    }
    device = describe_devices(find_devices(options.get("device")))
    return Results(model, text, device, findings, dict(zip(FILES, writers, strict=True)))
