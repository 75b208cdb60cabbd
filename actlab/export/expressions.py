"""The few operations on vectors that every model is rewritten in, and every format can print.

An expression describes one sample. A vector of one element combines with one of any length.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike


class Expression:
    """A vector of `size` numbers. Arithmetic on expressions builds a larger one."""

    @property
    def size(self) -> int:
        return max((operand.size for operand in self.operands), default=1)

    @property
    def operands(self) -> tuple["Expression", ...]:
        values = (getattr(self, each.name) for each in fields(self))  # pyright: ignore[reportArgumentType]
        return tuple(value for value in values if isinstance(value, Expression))

    def with_operands(self, change: Callable[["Expression"], "Expression"]) -> "Expression":
        """A copy in which `change` has replaced each operand."""
        operands = {k: change(v) for k, v in vars(self).items() if isinstance(v, Expression)}
        return replace(self, **operands) if operands else self  # pyright: ignore[reportArgumentType]

    def walk(self) -> Iterator["Expression"]:
        """This expression and all that it is made of."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def __add__(self, other: "Operand") -> "Expression":
        return self if _is(other, 0) else call("add", self, other)

    def __sub__(self, other: "Operand") -> "Expression":
        return self if _is(other, 0) else call("sub", self, other)

    def __mul__(self, other: "Operand") -> "Expression":
        return self if _is(other, 1) else call("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Expression":
        return self if _is(other, 1) else call("div", self, other)

    def __neg__(self) -> "Expression":
        return call("neg", self)

    def __getitem__(self, positions: Any) -> "Expression":
        whole, available = (
            (self.x, self.positions) if isinstance(self, Take) else (self, range(self.size))
        )
        chosen = tuple(np.array(available, int)[positions].ravel().tolist())
        return whole if chosen == tuple(range(whole.size)) else Take(whole, chosen)


Operand = Expression | float


@dataclass(frozen=True)
class Number(Expression):
    value: float


@dataclass(frozen=True, eq=False)
class Constant(Expression):
    """Fitted numbers. A matrix has one row per unit. `role` becomes part of their name."""

    values: np.ndarray
    role: str

    @property
    def size(self) -> int:
        return len(self.values)

    def __hash__(self) -> int:
        return hash((self.role, self.values.shape, self.values.tobytes()))

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Constant) and self.role == other.role
        return alike and np.array_equal(self.values, other.values, equal_nan=True)  # pyright: ignore[reportAttributeAccessIssue]


@dataclass(frozen=True)
class Variable(Expression):
    """The result of an earlier step. Code calls it `name`, and equations number its `letter`."""

    name: str
    length: int
    letter: str = "t"

    @property
    def size(self) -> int:
        return self.length


@dataclass(frozen=True)
class Take(Expression):
    """Some elements of a variable."""

    x: Expression
    positions: tuple[int, ...]

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def stride(self) -> int | None:
        """The gap between the positions, if they rise evenly."""
        gaps = set(np.diff(self.positions).tolist()) or {1}
        return min(gaps) if len(gaps) == 1 and min(gaps) > 0 else None


@dataclass(frozen=True)
class Applied(Expression):
    """One of `operations.OPERATIONS`, or an activation, applied element by element."""

    function: "str | Function"
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.arguments

    def with_operands(self, change: Callable[[Expression], Expression]) -> Expression:
        return Applied(self.function, tuple(map(change, self.arguments)))


# In the next four, `x` is a variable or an unbroken stretch of one.


@dataclass(frozen=True)
class Weighted(Expression):
    """Σⱼ weights[i, j] · x[j] for each unit i."""

    x: Expression
    weights: Constant

    @property
    def size(self) -> int:
        return self.weights.size


@dataclass(frozen=True)
class SquaredDistance(Expression):
    """Σⱼ (x[j] − centres[i, j])² for each unit i."""

    x: Expression
    centres: Constant

    @property
    def size(self) -> int:
        return self.centres.size


@dataclass(frozen=True)
class Sliding(Expression):
    """Σⱼ weights[j] · x[i + j] wherever the window fits."""

    x: Expression
    weights: Constant

    @property
    def size(self) -> int:
        return self.x.size - self.weights.size + 1


@dataclass(frozen=True)
class Reduced(Expression):
    """One number from all the elements."""

    how: Literal["sum", "sum_of_squares", "largest", "smallest"]
    x: Expression

    @property
    def size(self) -> int:
        return 1


@dataclass(frozen=True)
class Assignment:
    """`variable` is its `parts`, end to end. `section` is the heading that it comes under."""

    variable: Variable
    parts: tuple[Expression, ...]
    section: str = ""

    def walk(self) -> Iterator[Expression]:
        return (node for part in self.parts for node in part.walk())


@dataclass(frozen=True, eq=False)
class Function:
    """An activation as a formula in `ARGUMENT`, after some steps. `textbook` says it in words."""

    name: str
    steps: tuple[Assignment, ...]
    result: Expression
    textbook: str


ARGUMENT = Variable("u", 1, "u")


def call(function: str | Function, *arguments: Operand) -> Expression:
    """Apply an operation or an activation."""
    operands = (each if isinstance(each, Expression) else Number(float(each)) for each in arguments)
    return Applied(function, tuple(operands))


def constant(values: ArrayLike, role: str) -> Expression:
    """A vector of fitted numbers, or a plain number if they are all the same."""
    values = np.ravel(values).astype(float)
    return Number(float(values[0])) if (values == values[0]).all() else Constant(values, role)


def stretch(x: Expression) -> tuple[Variable, int]:
    """The variable that `x` is a stretch of, and where it starts."""
    whole, start = (x.x, x.positions[0]) if isinstance(x, Take) else (x, 0)
    assert isinstance(whole, Variable)
    return whole, start


def _is(operand: Operand, value: float) -> bool:
    return operand in (value, Number(value))
