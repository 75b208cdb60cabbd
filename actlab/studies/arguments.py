"""What `fit` and `sweep` both do with their arguments before any training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from actlab import activations
from actlab.data import Dataset
from actlab.data.preprocessing import spectrum_notices
from actlab.engine import Engine
from actlab.studies.bench import Study
from actlab.studies.checks import whole_number
from actlab.studies.families import MLP_OPTIONS, Shape
from actlab.studies.grid import Configuration, as_list, is_grid, refuse_too_many
from actlab.studies.method import Method, menu_of

_LARGEST_SEED = 2**32 - 1


def read_network(method: Method, shape: Shape) -> tuple[Method, Shape]:
    """Settle what `network`, such as "rbf", "3-4-3-1 ttl" or a Flax module, means for the shape."""
    family = method.family
    for name in MLP_OPTIONS:
        if name not in family.takes and getattr(method, name) != getattr(Method, name):
            raise ValueError(
                f"{name} is an option of actlab's own networks of layers, and this network would "
                "ignore it. Leave it out."
            )
    method, shape = family.read(replace(method, network=family), shape)
    return replace(method, given=shape), replace(shape, family=method.family)


def open_study(data: Dataset, method: Method, grid: list[Configuration], engine: Engine) -> Study:
    """Check that the method suits the data, and let its family settle `grid`, in place."""
    if data.target.task == "classification" and method.output_activation != activations.linear:
        raise ValueError(
            "Class probabilities come from a softmax of linear outputs. Leave out "
            'output_activation, or pass task="regression" to fit numeric labels by least squares.'
        )
    grid[:] = method.family.suited(grid, data, method.given)
    on_spectrum = spectrum_notices((cell.preprocessing for cell in grid), data.schema)
    return Study(
        replace(data, notices=(*data.notices, *on_spectrum)), method, menu_of(grid), engine
    )


def seed_list(seeds: Any, first: Any, name: str = "seeds") -> Sequence[int]:
    """Return the seeds themselves, given a list of them or how many to count from `first`."""
    first = whole_number(first, "seed", 0, _LARGEST_SEED)
    if is_grid(seeds):
        checked = (whole_number(each, name, 0, _LARGEST_SEED) for each in as_list(seeds, name))
        return list(dict.fromkeys(checked))
    refuse_too_many(whole_number(seeds, name))
    return range(first, first + seeds)
