"""A Python file that needs only NumPy."""

from actlab.export.expressions import (
    Assignment,
    Constant,
    Expression,
    Function,
    Reduced,
    Sliding,
    SquaredDistance,
    Take,
    Variable,
    Weighted,
)
from actlab.export.operations import ATOM, PRODUCT, Formula
from actlab.export.plan import ExportPlan
from actlab.export.printing import (
    CodePrinter,
    column_notes,
    interval_notes,
    render,
    wrapped_rows,
)

_REDUCTIONS = {
    "sum": "{}.sum",
    "sum_of_squares": "({} ** 2).sum",
    "largest": "{}.max",
    "smallest": "{}.min",
}


class _Python(CodePrinter):
    """Writes all elements at once, for any number of rows."""

    dialect = "python"
    comment = "# {}"
    nan = "np.nan"
    infinity = "np.inf"

    def other(self, node: Expression, at: int) -> Formula:
        match node:
            case Variable(name):
                return Formula(name)
            case Constant():
                return Formula(self.plan.constants[node])
            case Take(x, positions):
                stride = "" if node.stride == 1 else f":{node.stride}"
                even = f"{positions[0] or ''}:{positions[-1] + 1}{stride}"
                return Formula(f"{self._atom(x)}[:, {even if node.stride else list(positions)}]")
            case Weighted(x, weights):
                return Formula(f"{self._atom(x)} @ {self._atom(weights)}.T", PRODUCT)
            case Sliding(x, weights):
                windows = f"sliding_window_view({self._atom(x)}, {weights.size}, axis=1)"
                return Formula(f"{windows} @ {self._atom(weights)}", PRODUCT)
            case SquaredDistance(x, centres):
                return Formula(f"squared_distances({self._atom(x)}, {self._atom(centres)})")
            case Reduced(how, x):
                return Formula(_REDUCTIONS[how].format(self._atom(x)) + "(axis=1, keepdims=True)")
        raise TypeError(node)

    def statements(self, step: Assignment) -> list[str]:
        name, parts = step.variable.name, [self.formula(part).text for part in step.parts]
        if len(parts) == 1:
            return [f"{name} = {parts[0]}"]
        return [f"{name} = np.hstack([", *(f"    {part}," for part in parts), "])"]

    def body(self, function: Function) -> list[str]:
        lines = [line for step in function.steps for line in self.statements(step)]
        return [*lines, f"return {self.formula(function.result).text}"]

    def _atom(self, node: Expression) -> str:
        return self.formula(node).within(ATOM)


def to_python(plan: ExportPlan, digits: int | None = None) -> str:
    """The source of a module with `predict`, and for classes `predict_proba`."""
    printer, classes = _Python(plan, digits), plan.target.classes
    return render(
        "model.py.jinja",
        **printer.code(),
        inputs=list(zip(plan.given, column_notes(plan), strict=True)),
        outputs=interval_notes(plan),
        unused=sorted(set(plan.given) - {column.name for column in plan.columns}),
        categories={column.name: list(column.levels) for column in plan.columns if column.levels},
        units={column.name: column.unit for column in plan.columns if column.unit},
        classes=None if classes is None else classes.tolist(),
        mixed_classes=classes is not None and classes.dtype == object,
        constants={
            name: wrapped_rows(each.values, printer.number, "[]")
            for each, name in plan.constants.items()
        },
    )
