"""The multilayer perceptron."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from actlab import activations
from actlab.activations.parametric import traced_keywords
from actlab.networks.contract import FREE, Choice, Factor, Priors, Pullback, Settings, as_columns
from actlab.networks.initialisation import (
    DEEP,
    LayerDraw,
    Signal,
    input_gain,
    keeping_signal,
    nguyen_widrow,
    straightest_place,
    stretch_over,
    uniform_noise,
)
from actlab.networks.initialisers import ADAPTIVE, INITIALISERS, Initialisation
from actlab.networks.menu import Menu
from actlab.networks.notation import format_notation
from actlab.stages import Activate, Chain, Dense, Shortcut, full_precision
from actlab.stages.learned import ActivateWith


class Weights(NamedTuple):
    """An MLP's parameters.

    Attributes:
        layers: One matrix per layer, a row per unit, with the bias in the last column. A linear
            path puts the weights from the inputs just before the output layer's bias.
        shapes: Per hidden layer, what a `ShapedMLP` has learned about its activation.
    """

    layers: tuple[Float[Array, "_units _inputs"], ...]
    shapes: tuple[Float[Array, "_parameters _units"], ...] = ()


@dataclass(frozen=True)
class Perceptron:
    """What all MLPs share. Build one with `actlab.mlp`.

    Attributes:
        sizes: The number of inputs, then of units in each layer.
        menus: The activation of each layer, the output layer last.
        linear_path: Whether the inputs also feed the output layer directly.
        initialisation: How the starting weights are drawn.
    """

    sizes: tuple[int, ...]
    menus: tuple[Menu, ...]
    linear_path: bool = False
    initialisation: Initialisation = "auto"

    def __str__(self) -> str:
        return format_notation(self.sizes, [menu.options[0] for menu in self.menus])

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.sizes) - 2

    @property
    def size(self) -> int:
        """The number of parameters."""
        layers = sum((inputs + 1) * units for inputs, units in pairwise(self.sizes))
        return layers + self.sizes[0] * self.sizes[-1] if self.linear_path else layers

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> Weights:
        """Draw weights, by default ones that put each unit's sum in its active interval.

        The steepness is left out on purpose: dividing by it would cancel what a sweep measures.
        A deep network's layers are also scaled on `data`, as `initialisation` explains.
        """
        return Weights(self._draw_layers(key, settings or Settings(), data))

    @partial(jax.jit, static_argnums=0)  # one program compiles sooner than its hundred operations
    @full_precision()
    def _draw_layers(self, key: Array, settings: Settings, data: Array | None) -> tuple[Array, ...]:
        layers = []
        fan_in = self.sizes[0] if settings.inputs is None else settings.inputs
        gain = 1.0 if data is None else input_gain(data, settings.inputs)
        adapts = self.initialisation in ADAPTIVE
        signal = Signal.of(data, self.sizes[0]) if adapts and self.depth >= DEEP else None
        for layer, menu in enumerate(self.menus):
            units, inputs = self.sizes[layer + 1], self.sizes[layer]
            is_bias = np.arange(inputs + 1) == inputs
            in_use = ((np.arange(inputs + 1) < fan_in) | is_bias)[None, :]
            noise = jnp.where(in_use, uniform_noise(key, layer, units, inputs), 0)
            steepness, width, choice = self._of_layer(layer, settings)
            last_steepness, _, _ = self._of_layer(max(min(layer, self.depth - 1), 0), settings)
            drawn = LayerDraw(noise, width, fan_in, gain, key, layer, last_steepness)
            centre, half_width, gain = menu.facts(choice)
            rule = "auto" if adapts and layer == self.depth else self.initialisation
            initialiser = INITIALISERS[rule] if isinstance(rule, str) else rule
            spans_inputs = initialiser is nguyen_widrow and layer == 0
            if not adapts:
                weights = jnp.where(in_use, initialiser(drawn), 0)
            elif signal is None or spans_inputs:
                weights = initialiser(drawn)
                if spans_inputs and data is not None:
                    weights = stretch_over(weights, data)
                weights = half_width * weights + jnp.where(is_bias, centre, 0)[None, :]
            else:
                place = straightest_place(partial(menu, choice), units, centre, half_width)
                weights = keeping_signal(drawn, signal, place / steepness, half_width)
            layers.append(jnp.where(np.arange(units)[:, None] < width, weights, 0))
            if signal is not None:
                plain = Perceptron(self.sizes, self.menus)  # learned shapes start as no change
                outputs = plain.respond(Weights(tuple(layers)), settings, layer, signal.values)
                signal = signal._replace(values=outputs)
            fan_in = width
        if self.linear_path:
            last, path = layers[-1], jnp.zeros((self.sizes[-1], self.sizes[0]))
            layers[-1] = jnp.concatenate([last[:, :-1], path, last[:, -1:]], axis=1)
        return tuple(layers)

    @full_precision()
    def apply(self, params: Weights, x: ArrayLike, settings: Settings | None = None) -> Array:
        """Map `(..., inputs)` to `(..., outputs)`."""
        respond = partial(self.respond, params, settings or Settings())
        outputs, _ = self.forward(as_columns(x, self.sizes[0], f"network {self}"), respond)
        return outputs.T.reshape(*np.shape(x)[:-1], self.sizes[-1])

    def priors(self) -> Priors:
        """Give one group to each input, to each later layer and to the linear path.

        A deep network's later layers share one. Each can make up for another's scale, so
        penalties of their own drift apart until one layer shuts the signal off.
        """
        inputs = self.sizes[0]
        later = np.arange(self.depth) if self.depth < DEEP else np.zeros(self.depth, int)
        columns = [np.arange(inputs)]
        columns += map(np.full, self.sizes[1:-1], inputs + later)
        if self.linear_path:
            columns[-1] = np.append(columns[-1], np.full(inputs, columns[-1].max() + 1))
        rows = zip(columns, self.sizes[1:], strict=True)
        return Priors(
            np.concatenate([np.tile(np.append(row, FREE), units) for row, units in rows]), inputs
        )

    def to_stages(self, params: Weights, settings: Settings | None = None) -> Chain:
        """Write NumPy parameters as Dense and Activate stages, leaving out the padding."""
        settings = settings or Settings()
        stages: Chain = ()
        fan_in = self.sizes[0]
        for layer, matrix in enumerate(params.layers):
            _, width, choice = self._of_layer(layer, settings)
            width = np.asarray(width).item()
            stages += (Dense(matrix[:width, :fan_in].T, matrix[:width, -1]),)
            if layer == self.depth and self.linear_path:
                stages = (Shortcut(stages, matrix[:, self.sizes[layer] : -1].T),)
            activation = self.menus[layer].chosen(choice)
            if layer < self.depth or activation != activations.linear:
                shape = self._shape(layer, params, settings)
                padded = (len(matrix), 1)
                per_unit = [np.broadcast_to(each, padded)[:width, 0] for each in shape]
                stage = Activate(activation, *np.array(per_unit, matrix.dtype))
                stages += (self._with_learned(stage, layer, params),)
            fan_in = width
        return stages

    def forward(
        self, x: Array, respond: Callable[[int, Array], Array]
    ) -> tuple[Array, list[Array]]:
        """Return the outputs and each layer's inputs. Rows run along the last axis, for speed."""
        signal, layer_inputs = x, []
        for layer in range(self.depth + 1):
            if layer == self.depth and self.linear_path:
                signal = jnp.concatenate([signal, x])
            layer_inputs.append(signal)
            signal = respond(layer, signal)
        return signal, layer_inputs

    def respond(
        self, params: Weights, settings: Settings, layer: int, inputs: Array, nudge: ArrayLike = 0.0
    ) -> Array:
        """Return a layer's outputs, with zeros for the padding. `nudge` is added to its sums."""
        _, _, c, d = self._shape(layer, params, settings)
        weights, bias = self._scaled(layer, params, settings, nudge)
        choice, in_use = self._choice(layer, params, settings), self._in_use(layer, settings)
        outputs = self.menus[layer](choice, jnp.matmul(weights, inputs), bias, in_use)
        return jnp.where(in_use, c * outputs + d, 0) if params.shapes else outputs

    def _scaled(
        self, layer: int, params: Weights, settings: Settings, nudge: ArrayLike = 0.0
    ) -> tuple[Array, ...]:
        """Return the weights and biases of a·x + b, which is far cheaper than scaling each sum."""
        (a, b, _, _), matrix = self._shape(layer, params, settings), params.layers[layer]
        weights, bias = a * matrix[:, :-1], a * (matrix[:, -1:] + nudge) + b
        # Without the barrier a GPU sums their gradients in the kernel that joins them, slowly.
        return tuple(map(jax.lax.optimization_barrier, (weights, bias)))

    def _in_use(self, layer: int, settings: Settings) -> ArrayLike:
        return np.arange(self.sizes[layer + 1])[:, None] < self._of_layer(layer, settings)[1]

    def _shape(self, layer: int, params: Weights, settings: Settings) -> tuple[ArrayLike, ...]:
        """Return a, b, c and d of the layer's c·f(a·x + b) + d."""
        steepness, _, _ = self._of_layer(layer, settings)
        return steepness, 0.0, 1.0, 0.0

    def _with_learned(self, stage: Activate, layer: int, params: Weights) -> Activate:
        return stage

    def _choice(self, layer: int, params: Weights, settings: Settings) -> Any:
        return self._of_layer(layer, settings)[2]

    def _of_layer(self, layer: int, settings: Settings) -> tuple[ArrayLike, ArrayLike, Any]:
        """Return a layer's steepness, width and choice. Settings do not reach the output layer."""
        return (settings if layer < self.depth else Settings()).of_layer(
            layer, self.sizes[layer + 1]
        )


@dataclass(frozen=True)
class MLP(Perceptron):
    """A perceptron whose activations have a fixed shape."""

    @full_precision()
    def linearise(
        self, params: Weights, x: Float[Array, "inputs rows"], settings: Settings | None = None
    ) -> tuple[Float[Array, "outputs rows"], Pullback]:
        """Return the outputs, and a map from ∂residuals/∂outputs to the Jacobian's factors."""
        slopes = []

        def respond(layer: int, inputs: Array) -> Array:
            nudged = partial(self.respond, params, settings or Settings(), layer, inputs)
            outputs, slope = jax.jvp(nudged, (jnp.zeros((), x.dtype),), (jnp.ones((), x.dtype),))
            slopes.append(slope[:, None])
            return outputs

        outputs, layer_inputs = self.forward(x, respond)

        @full_precision()
        def factors(seeds: Array) -> list[Factor]:
            sensitivities = [slopes[-1] * seeds]
            for above, slope in zip(params.layers[:0:-1], slopes[-2::-1], strict=True):
                passed_down = jnp.tensordot(above[:, : len(slope)].T, sensitivities[0], axes=1)
                sensitivities.insert(0, slope * passed_down)
            bias_input = jnp.ones_like(x[:1])
            return [
                Factor(each, jnp.concatenate([inputs, bias_input]))
                for each, inputs in zip(sensitivities, layer_inputs, strict=True)
            ]

        return outputs, factors

    def scaled_layers(self, params: Weights, settings: Settings) -> list[tuple[Array, ...]]:
        """Return each layer's weights and biases, with the steepness multiplied in."""
        return [self._scaled(layer, params, settings) for layer in range(self.depth + 1)]

    @full_precision()
    def apply_scaled(
        self, layers: list[tuple[Array, ...]], x: Array, transposed: Array, settings: Settings
    ) -> Float[Array, "outputs rows"]:
        """Apply `scaled_layers` to `(inputs, rows)`, whose transpose serves the gradient."""

        def respond(layer: int, inputs: Array) -> Array:
            weights, bias = layers[layer]
            sums = _product(weights, inputs, inputs.T if layer else transposed)
            choice = self._of_layer(layer, settings)[2]
            return self.menus[layer](choice, sums, bias, self._in_use(layer, settings))

        return self.forward(x, respond)[0]


@dataclass(frozen=True)
class ShapedMLP(Perceptron):
    """A perceptron that also learns a, or a, b, c and d, of c·f(a·x + b) + d.

    The parameters are departures from s·(1, 0), 1, 0 and are penalised like weights. A free
    steepness would let the weights shrink to nothing and so escape their own penalty.

    Attributes:
        learned: 1 for the steepness alone, 4 for the whole shape.
        per_unit: Whether each unit has its own values, or each layer.
    """

    learned: int = 1
    per_unit: bool = True

    @property
    def size(self) -> int:
        """The number of parameters."""
        return super().size + sum(rows * units for rows, units in self._shape_sizes())

    def init(
        self, key: Array, settings: Settings | None = None, data: Array | None = None
    ) -> Weights:
        """Start from the plain activation."""
        shapes = tuple(jnp.zeros(shape) for shape in self._shape_sizes())
        return super().init(key, settings, data)._replace(shapes=shapes)

    def priors(self) -> Priors:
        """Add one group for all the shape parameters."""
        groups, inputs = super().priors()
        shapes = np.full(self.size - len(groups), groups.max() + 1)
        return Priors(np.append(groups, shapes), inputs)

    def _shape_sizes(self) -> list[tuple[int, int]]:
        return [(self.learned, units if self.per_unit else 1) for units in self.sizes[1:-1]]

    def _shape(self, layer: int, params: Weights, settings: Settings) -> tuple[ArrayLike, ...]:
        plain = super()._shape(layer, params, settings)
        if layer == self.depth:
            return plain
        a, *others = params.shapes[layer][:, :, None]
        b, c, d = others or (0.0, 0.0, 0.0)
        return plain[0] * (1 + a), b, 1 + c, d


@dataclass(frozen=True)
class TunedMLP(ShapedMLP):
    """A perceptron that also learns the `learned` keywords of its activation, such as snake's a.

    A keyword that starts at v becomes v·exp(p), which keeps its sign, and one that starts at 0
    becomes p. The parameters p are penalised like weights.
    """

    def _shape(self, layer: int, params: Weights, settings: Settings) -> tuple[ArrayLike, ...]:
        return Perceptron._shape(self, layer, params, settings)

    def _choice(self, layer: int, params: Weights, settings: Settings) -> Any:
        choice = super()._choice(layer, params, settings)
        if layer == self.depth:
            return choice
        starts = self.keywords(self.menus)
        if isinstance(choice, Choice):
            choice, starts = choice.option, {name: choice.numbers[name] for name in starts}
        return Choice(choice, _moved(starts, params.shapes[layer]))

    def _with_learned(self, stage: Activate, layer: int, params: Weights) -> Activate:
        if not (starts := traced_keywords(stage.activation)) or layer == self.depth:
            return stage
        moves = dict(zip(self.keywords(self.menus), params.shapes[layer], strict=True))
        units, moves = len(stage.a), np.array([moves[name] for name in starts])
        values = [np.resize(each, units) for each in _moved(starts, moves).values()]
        return ActivateWith(**vars(stage), values=np.array(values, stage.a.dtype))

    @staticmethod
    def keywords(menus: tuple[Menu, ...]) -> dict[str, float]:
        """Return the numbers of the hidden layers' activations."""
        options = (each for menu in menus[:-1] for each in menu.options)
        return {name: value for each in options for name, value in traced_keywords(each).items()}


def _moved(starts: dict[str, Any], moves: Any) -> dict[str, Any]:
    xp = moves.__array_namespace__()
    pairs = zip(starts.items(), moves, strict=True)
    return {name: xp.where(start == 0, move, start * xp.exp(move)) for (name, start), move in pairs}


@jax.custom_jvp
def _product(weights: Array, inputs: Array, transposed: Array) -> Array:
    """Return `weights @ inputs`, such that its gradient is a product with no transposed factor."""
    return weights @ inputs


@partial(_product.defjvp, symbolic_zeros=True)
def _product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (weights, inputs, transposed), (of_weights, of_inputs, _) = primals, tangents
    is_row = len(weights) == 1  # which XLA multiplies quickly either way
    tangent = of_weights @ inputs if is_row else jnp.inner(of_weights, transposed)
    if not isinstance(of_inputs, jax.custom_derivatives.SymbolicZero):
        tangent += weights @ of_inputs
    return _product(*primals), tangent
