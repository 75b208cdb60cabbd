"""The kinds of experiment that a config can describe."""

from collections.abc import Callable
from typing import NamedTuple

from actlab.dynamics import config as dynamics
from actlab.experiment import comparisons, sweeps
from actlab.runs.folder import Results
from actlab.runs.schema import ComparisonConfig, SweepConfig
from actlab.runs.sources import Config
from actlab.runs.values import Section


class Kind(NamedTuple):
    """One kind.

    Attributes:
        settle: Writes out the defaults that depend on other keys, in place.
        perform: Runs it, given the config, its tables, the user's functions, the text that says
            how to repeat it, and `executor`, `store` and `progress`.
        files: Those that it writes.
    """

    schema: type[Section]
    settle: Callable[[Config], None]
    perform: Callable[..., Results]
    files: tuple[str, ...]


KINDS = {
    "sweep": Kind(SweepConfig, sweeps.settle, sweeps.perform, sweeps.FILES),
    "comparison": Kind(
        ComparisonConfig, comparisons.settle, comparisons.perform, comparisons.FILES
    ),
    "dynamics": Kind(dynamics.DynamicsConfig, dynamics.settle, dynamics.perform, dynamics.FILES),
}
