"""What stays the same through a call of `fit` or `sweep`, checked before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from actlab import activations
from actlab.activations.parametric import traced_keywords, without_numbers
from actlab.data import Dataset, Fold, Preprocessing
from actlab.data.class_weights import with_class_weights
from actlab.data.preprocessing import spectrum_notices
from actlab.engine import Engine
from actlab.engine.descriptions import describe
from actlab.evaluation.criteria import Metric, read_metric
from actlab.evaluation.scoring import HeldOut
from actlab.families.contract import Context, Family
from actlab.families.flax import FlaxFamily
from actlab.families.given import check_network
from actlab.families.grid import Configuration
from actlab.families.losses import ChosenLoss
from actlab.families.options import Method
from actlab.networks import Menu
from actlab.notices import Notice
from actlab.phrases import listed
from actlab.sweeps.request import Options, Request, Variant

# Always on the menu, so that the commonest grids share their programs, and so that a lone
# activation is compiled, and rounds, exactly as it does among others.
_USUAL_ACTIVATIONS = (activations.tanh, activations.sigmoid)


@dataclass(frozen=True)
class Study:
    """A table, the kind of network to fit to it, and how and where that is trained.

    Attributes:
        family, method: Those of the first variant. `of` gives a configuration's own.
        loss_keywords: Each combination of the loss's keywords that the grid has.
        ranked_by: The user's `metric`.
        fits_any_length: Whether to compile programs that serve tables of many lengths, which are
            slower for small networks.
    """

    data: Dataset
    family: Family
    method: Method
    menu: Menu
    engine: Engine
    loss: ChosenLoss = field(default_factory=ChosenLoss)
    loss_keywords: Sequence[Mapping[str, Any]] = ({},)
    ranked_by: Any = None
    variants: Mapping[Options, Variant] = field(default_factory=dict)
    fits_any_length: bool = False

    @classmethod
    def open(
        cls, data: Dataset, request: Request, grid: list[Configuration], engine: Engine
    ) -> tuple["Study", list[Configuration]]:
        """Check that a request suits the data, and return the grid as its families settle it."""
        family, method, *_ = request.first
        outputs = (each.method.output_activation for each in request.variants.values())
        output = next((each for each in outputs if each != activations.linear), activations.linear)
        if data.target.classes is not None and output != activations.linear:
            raise ValueError(
                "Class probabilities come from a softmax of linear outputs. Leave out "
                'output_activation, or pass task="regression" to fit the labels as numbers.'
            )
        _refuse_nothing_to_learn(method.learn, grid)
        data = with_class_weights(data, method.class_weight)
        by_variant = [
            each.family.suited([c for c in grid if c.options == options], data, each.architecture)
            for options, each in request.variants.items()
        ]
        grid = [cell for cells in by_variant for cell in cells]
        distinct = {tuple(request.loss.keywords_among(c.parameters).items()): 0 for c in grid}
        keywords = list(map(dict, distinct))
        loss = request.loss.suited(data, output, keywords[0])
        notices = [*data.notices, *spectrum_notices((c.preprocessing for c in grid), data.schema)]
        if len(keywords) > 1 and request.metric is None:
            sentence = (
                f"Losses with different {listed(keywords[0])} cannot be compared, so none of them "
                "ranks. Choose what does with metric."
            )
            notices.append(Notice("metric", sentence))
        study = cls(
            replace(data, notices=tuple(notices)),
            family,
            method,
            menu_of(grid),
            engine,
            loss,
            keywords,
            request.metric,
            request.variants,
        )
        for cell, *_ in by_variant:
            own, context = study.of(cell).family, study.context(cell)
            if not (own.shares_programs or isinstance(own, FlaxFamily)):
                check_network(own.network(cell, context), context.inputs, context.outputs)
        return study, grid

    def of(self, cell: Configuration) -> "Study | Variant":
        """Return what holds a configuration's own family and method."""
        return self.variants.get(cell.options, self)

    def context(self, cell: Configuration) -> Context:
        """Return what a configuration's network is built for, if it is only to be counted."""
        data, loss = self.data, self.loss.for_networks(self.data, cell.parameters)
        if (option := cell.preprocessing) not in self._widths:
            self._widths[option] = option.width(data.schema, data.x)
        return Context(
            self._widths[option], data.outputs, loss, self.of(cell).method, self.menu_for(cell)
        )

    @cached_property
    def _widths(self) -> dict[Preprocessing, int]:
        return {}

    def loss_for(self, cell: Configuration) -> ChosenLoss:
        """Return the loss, on the logarithms if the configuration asks for that."""
        return replace(self.loss, logs_targets=True) if cell.log_target else self.loss

    def menu_for(self, cell: Configuration) -> Menu:
        """Activations with keywords have programs of their own, which serve all their values."""
        if any(map(traced_keywords, cell.activation)):
            return Menu(tuple(dict.fromkeys(map(without_numbers, cell.activation))))
        if set(cell.activation) <= set(self._built_in_menu.options):
            return self._built_in_menu  # a user's function beside them would change their rounding
        return self.menu

    @cached_property
    def _built_in_menu(self) -> Menu:
        return Menu(tuple(each for each in self.menu.options if describe(each) is not None))

    def weights(self, cell: Configuration) -> int:
        """Count the weights and biases of a configuration's network."""
        return self.of(cell).family.network(cell, self.context(cell)).size

    @cached_property
    def metric(self) -> Metric | None:
        """What ranks models: the user's metric, or else the loss. None is RMSE or log loss."""
        given = self.ranked_by
        if given is None:
            is_one = len(self.loss_keywords) == 1
            return self.loss.as_metric(self.data, self.loss_keywords[0]) if is_one else None
        if ChosenLoss.is_name(given):
            loss = ChosenLoss.read(given).suited(self.data, activations.linear, {})
            return loss.as_metric(self.data, {})
        return read_metric(given, self.data)

    def held_out(self, folds: Sequence[Fold]) -> HeldOut:
        """Return the test rows of some folds, as the metric judges them."""
        held_out = HeldOut.by(self.metric, self.data, folds)
        held_out.calibrates = self.loss.function is None
        return held_out


def menu_of(grid: list[Configuration]) -> Menu:
    """Gather the activations of a grid, in an order that does not depend on the grid's."""
    plain = (cell for cell in grid if not any(map(traced_keywords, cell.activation)))
    others = {f: None for cell in plain for f in cell.activation if f not in _USUAL_ACTIVATIONS}
    return Menu((*_USUAL_ACTIVATIONS, *sorted(others, key=lambda each: each.name)))


def _refuse_nothing_to_learn(learn: Any, grid: list[Configuration]) -> None:
    has_keywords = any(traced_keywords(f) for cell in grid for f in cell.activation)
    if str(learn).endswith("parameters") and not has_keywords:
        raise ValueError(
            f"learn={learn!r} needs an activation with numeric keywords, and their starting "
            'values, as in activation=snake, parameters={"a": 1}.'
        )
