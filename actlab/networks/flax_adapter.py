"""Any `flax.linen` module as a Network, and as a stage of a fitted model."""

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from actlab.networks.contract import FREE, Params, Priors, Settings
from actlab.networks.flax_source import brief, make_module
from actlab.snapshots import PickledByValue, Snapshot, name_of, program_text
from actlab.stages import Chain, Stage, full_precision
from actlab.stages.contract import Values, stage, static

if TYPE_CHECKING:
    from flax.linen import Module

_BIAS = re.compile(r".*bias.*|b_?\d*")
_TRIAL_ROWS = 7


@dataclass(frozen=True)
class FlaxNetwork(PickledByValue):
    """A Flax module behind the Network contract. Build one with `flax_network`.

    The swept values are built into the module, so `settings` is ignored.

    Attributes:
        name: That of the user's function or module class.
        values: What the function was offered to make the module from.
        outputs: How many the trainer sees. Two scores for two classes become their difference.
        identity: Equal for modules that compute the same, which then share their compiled programs.
    """

    name: str
    module: "Module" = field(compare=False)
    values: Mapping[str, Any] = field(compare=False)
    inputs: int
    outputs: int
    identity: Hashable = field(repr=False)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(math.prod(shape) for shape in self.shapes.values())

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each parameter's shape under a name such as "Dense_0/kernel", in pytree order."""
        return {
            jax.tree_util.keystr(path, simple=True, separator="/"): leaf.shape
            for path, leaf in jax.tree.leaves_with_path(self.outline)
        }

    @property
    def outline(self) -> Params:
        """The parameters as shapes without values."""
        return self._traced[0]

    @property
    def width(self) -> int:
        """How many numbers the module itself returns for each row."""
        return self._traced[1]

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> Params:
        """Use the module's own initialisers, but the precision of the fit."""
        params = self._variables(key, jnp.zeros((1, self.inputs)))["params"]
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), params)

    @full_precision()
    def apply(self, params: Params, x: ArrayLike, settings: Settings | None = None) -> Array:
        """Map `(..., inputs)` to `(..., outputs)`."""
        x = jnp.asarray(x)
        scores = jnp.asarray(self.module.apply({"params": params}, x.reshape(-1, self.inputs)))
        scores = scores.astype(jnp.result_type(x, float)).reshape(*x.shape[:-1], self.width)
        return scores if self.width == self.outputs else jnp.diff(scores)

    def priors(self) -> Priors:
        """Leave biases free, and give a group to each input and to each other array.

        The inputs are told apart in the first kernel that has one row for each of them.
        """
        shapes = self.shapes
        kernels = [name for name in shapes if name.endswith("kernel")]
        first = next((name for name in kernels if shapes[name][:-1] == (self.inputs,)), None)
        inputs = count = 0 if first is None else self.inputs
        groups = []
        for name, shape in shapes.items():
            if name == first:
                groups.append(np.repeat(np.arange(inputs), shape[-1]))
            elif _BIAS.fullmatch(name.rpartition("/")[2]):
                groups.append(np.full(math.prod(shape), FREE))
            else:
                groups.append(np.full(math.prod(shape), count))
                count += 1
        return Priors(np.concatenate(groups), inputs)

    def to_stages(self, params: Params, settings: Settings | None = None) -> Chain:
        """Keep the module whole, as one stage."""
        return (FlaxModule(self, params),)

    def _variables(self, key: Array, x: Array) -> dict[str, Any]:
        from flax.core import meta, unfreeze

        return unfreeze(meta.unbox(self.module.init(key, x)))

    @cached_property
    def _traced(self) -> tuple[Params, int]:
        """Trace the module, which compiles nothing, and refuse one that cannot be trained."""
        from flax.errors import InvalidRngError

        def trial(x: Array) -> tuple[dict[str, Any], Any]:
            variables = self._variables(jax.random.key(0), x)
            return variables, self.module.apply(variables, x, mutable=True)[0]

        subject = f"The Flax module {self.name}"
        try:
            x = jax.ShapeDtypeStruct((_TRIAL_ROWS, self.inputs), np.float32)
            variables, result = jax.eval_shape(trial, x)
        except InvalidRngError as error:
            raise ValueError(
                f"{subject} draws random numbers as it runs, as dropout does, and actlab's "
                "trainers need a fixed function. Pass deterministic=True to Dropout; "
                "weight_decay regularises in its place."
            ) from error
        except Exception as error:  # the user's code can raise anything
            raise ValueError(
                f"{subject} failed on an array of shape (rows, {self.inputs}), which must be its "
                f"only argument ({brief(error)}). Batch statistics and dropout are not supported."
            ) from error
        if state := sorted(set(variables) - {"params"}):
            raise ValueError(
                f"{subject} keeps {', '.join(state)} beside its parameters, and actlab trains "
                "parameters alone. In place of batch statistics (BatchNorm), use LayerNorm."
            )
        if not jax.tree.leaves(variables):
            raise ValueError(f"{subject} has no parameters to train. Add a layer such as Dense.")
        shape = getattr(result, "shape", None)
        if shape is None or shape[:1] != (_TRIAL_ROWS,) or len(shape) > 2:
            raise ValueError(
                f"{subject} must return one array of shape (rows, outputs) or (rows,), but for "
                f"{_TRIAL_ROWS} rows it returned {jax.tree.map(np.shape, result)}."
            )
        return variables["params"], math.prod(shape[1:])


def flax_network(
    source: Any, inputs: int, outputs: int, values: Mapping[str, Any] | None = None
) -> FlaxNetwork:
    """Make a Network of a module, or of a function of `outputs` and the swept `values`."""
    values = dict(values or {})
    module = make_module(source, {**values, "outputs": outputs})
    network = FlaxNetwork(name_of(source), module, values, inputs, outputs, identity=None)
    snapshot = Snapshot.of(module, lambda module: _text_of(replace(network, module=module)))
    return replace(network, module=snapshot.code, identity=snapshot.key)


def _text_of(network: FlaxNetwork) -> str:
    """Write out how a network starts and what it computes."""
    shapes, structure = network.shapes, jax.tree.structure(network.outline)

    def start_and_outputs(x: Array, *leaves: Array) -> tuple[Params, Array]:
        return network.init(jax.random.key(0)), network.apply(structure.unflatten(leaves), x)

    rows = (_TRIAL_ROWS, network.inputs)
    return f"{shapes} {program_text(start_and_outputs, rows, *shapes.values())}"


@stage
class FlaxModule(Stage):
    """A Flax module, applied with each member's parameters."""

    network: FlaxNetwork = static()
    params: Values  # the module's pytree, with a leading axis of members

    def __call__(self, x: Values) -> Values:
        x = x.astype(jax.tree.leaves(self.params)[0].dtype)
        return jax.vmap(self.network.apply, in_axes=(0, None))(self.params, x)
