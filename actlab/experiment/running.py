"""Run a config into a folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from actlab.experiment.checking import Checked, ConfigLike, Overrides, check
from actlab.experiment.kinds import KINDS
from actlab.runs.folder import CONFIG, Results, claim, reproduction
from actlab.runs.probes import probes
from actlab.runs.values import Custom


def run(
    config: ConfigLike,
    out: str | os.PathLike[str],
    *,
    overrides: Overrides = None,
    custom: Custom | None = None,
    executor: Any = None,
    force: bool = False,
    progress: bool | None = None,
) -> Any:
    """Run an experiment, record it in a folder, and return what the call in Python would.

    The same call again trains only the fits that the folder lacks, and so does a wider grid.

    Args:
        config: A TOML file, or the same as a mapping.
        out: The run folder.
        overrides: Values to replace, under keys such as "grid.hidden" or just "hidden".
        custom: Your own activations, Flax modules and optimisers, by the config's names for them.
        executor: A `concurrent.futures.Executor` or a Dask client that does the fits.
        force: Replace the results of another experiment, or write among other files.
    """
    checked, folder = check(config, overrides, custom or {}), Path(out).expanduser()
    keep = must_keep(config, folder, overrides)
    return conduct(checked, folder, custom or {}, force, keep, executor, progress).result


def conduct(
    checked: Checked,
    out: Path,
    custom: Custom = MappingProxyType({}),
    force: bool = False,
    keep_config: bool = False,
    executor: Any = None,
    progress: bool | None = None,
) -> Results:
    """Run a checked config."""
    config, kind = checked.config, KINDS[checked.config["kind"]]
    with claim(out, config, probes(config, custom), kind.files, force, keep_config) as folder:
        engine = {"executor": executor, "store": folder.store, "progress": progress}
        results = kind.perform(config, checked.tables, custom, reproduction(config, out), **engine)
        folder.finish(results)
    return results


def must_keep(config: ConfigLike, folder: Path, overrides: Overrides) -> bool:
    """Tell whether the config is the folder's own file, run as it stands."""
    own = folder / CONFIG
    return not (overrides or isinstance(config, Mapping)) and own.exists() and own.samefile(config)
