"""The rows that an exported program answers with NaN, since a number there would mislead."""

from dataclasses import replace
from functools import reduce

import numpy as np

from actlab.export.expressions import Assignment, Expression, Reduced, Variable, call, constant
from actlab.export.plan import ExportPlan, is_missing

_SECTION = "No prediction without inputs, or for an unknown category"


def guarded(plan: ExportPlan) -> ExportPlan:
    """The plan with steps that make the results NaN for an empty row or an unknown category."""
    checks: list[Assignment] = []
    refusals: list[Expression] = []

    def count(name: str, condition: Expression) -> Expression:
        flags = Variable(name, condition.size)
        checks.append(Assignment(flags, (call("where", condition, 1, 0),), _SECTION))
        return Reduced("sum", flags)

    if plan.refuses_empty_rows:
        gaps = count("missing", is_missing(plan.inputs, plan.columns))
        refusals.append(call("eq", gaps, len(plan.columns)))
    if categories := [column for column in plan.columns if column.levels]:
        codes = plan.inputs[[column.position for column in categories]]
        sizes = constant([len(column.levels or ()) for column in categories], "sizes")
        is_beyond = _either(call("lt", codes, 0), call("ge", codes, sizes))
        is_unknown = _either(is_beyond, call("gt", codes, call("floor", codes)))
        refusals.append(call("gt", count("unknown", is_unknown), 0))
    if not refusals:
        return plan

    *steps, last = plan.steps
    unchecked = replace(plan.result, name="unchecked")
    result = call("where", reduce(_either, refusals), np.nan, unchecked)
    ending = (
        replace(last, variable=unchecked),
        *checks,
        Assignment(plan.result, (result,), _SECTION),
    )
    return replace(plan, steps=(*steps, *ending))


def _either(first: Expression, second: Expression) -> Expression:
    return call("or", first, second)
