"""An xlsx workbook whose formulas are the model. One row is one sample, so rows can be copied."""

import io
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.worksheet import Worksheet

from actlab.export.layout import ROW, Layout, letters
from actlab.export.plan import ExportPlan
from actlab.export.printing import column_notes, interval_notes, refusals

_MOST_ROWS, _MOST_FORMULAS = 25, 20_000  # that are ready for use
_INPUT, _RESULT, _WORKING = (
    PatternFill("solid", fgColor=c) for c in ("FFF2CC", "DDEBF7", "EDEDED")
)


def _put(sheet: Worksheet, row: int, column: int, value: Any) -> Cell:
    """Write a number, or text that stays text even if it starts with =."""
    cell: Any = sheet.cell(row, column + 1)
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value)
        cell.data_type, cell.quotePrefix = "s", True
    else:
        cell.value = value
    return cell


def to_workbook(plan: ExportPlan) -> bytes:
    """The sheets Predict, Weights and About."""
    given, is_classifier = len(plan.given), plan.target.classes is not None
    headings = [f"probability_{label}" for label in plan.labels] if is_classifier else []
    if is_classifier or len(plan.labels) == 1:
        headings.insert(0, "prediction")
    else:
        headings = [plan.heading.format(label) for label in plan.labels]

    printer = Layout(plan, first=given + len(headings))
    printer.add_reading()
    for step in plan.steps:
        printer.add_step(step)
    results = [printer.formula(plan.result, at).text for at in range(plan.result.size)]
    results = [printer.predicted_class(), *results] if is_classifier else results
    shown = list(zip(headings, map(printer.checked, results), strict=True))

    book = Workbook()
    book.remove(book.worksheets[0])
    rows = _write_predictions(book.create_sheet("Predict"), plan, shown, printer.columns)
    weights = book.create_sheet("Weights")
    weights.column_dimensions["A"].width = 32
    for row, (label, values) in enumerate(printer.weights, start=1):
        for column, value in enumerate([label, *values]):
            _put(weights, row, column, value)
    _write_about(book.create_sheet("About"), plan, rows)
    book.calculation.fullCalcOnLoad = True
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _write_predictions(
    sheet: Worksheet,
    plan: ExportPlan,
    results: list[tuple[str, str]],
    working: list[tuple[str, str]],
) -> int:
    """Fill in the main sheet, and return the last row that has formulas."""
    formulas, given = [*results, *working], len(plan.given)
    letters(given + len(formulas) - 1)
    fills = [_INPUT] * given + [_RESULT] * len(results) + [_WORKING] * len(working)
    for column, name in enumerate([*plan.given, *(heading for heading, _ in formulas)]):
        cell = _put(sheet, 1, column, name)
        cell.fill, cell.font = (
            fills[column],
            Font("Calibri", 11, bold=fills[column] is not _WORKING),
        )
        cell.alignment = Alignment(wrap_text=True, vertical="top")
        sheet.column_dimensions[letters(column)].width = min(max(len(name) + 3, 12), 30)
    for each in plan.columns:
        _put(
            sheet, 2, each.position, each.levels[int(each.typical)] if each.levels else each.typical
        )
    last = 1 + max(2, min(_MOST_ROWS, _MOST_FORMULAS // len(formulas)))
    for row in range(2, last + 1):
        for column, (_, formula) in enumerate(formulas, start=given):
            cell = sheet.cell(row, column + 1, "=" + formula.replace(ROW, str(row)))
            if fills[column] is _RESULT:
                cell.fill = _RESULT
    # The working is folded away. The + above its end unfolds it.
    start, end = letters(given + len(results)), letters(given + len(formulas) - 1)
    sheet.column_dimensions.group(start, end, hidden=True)
    sheet.freeze_panes = "A2"
    return last


def _write_about(sheet: Worksheet, plan: ExportPlan, last_row: int) -> None:
    gaps = "An empty cell counts as a missing value." if plan.imputes else "Fill in every input."
    lines: list[tuple[str, str]] = [
        ("Model", f"{plan.description}. Exported by actlab."),
        ("Use", f"Type or paste one sample per row under the yellow headings of Predict. {gaps}"),
        ("No result", refusals(plan)),
        ("More rows", f"Rows 2 to {last_row} are ready. For more, copy a whole row down."),
        ("Working", "The steps from inputs to prediction are in the folded columns of Predict."),
        ("", ""),
        *zip(plan.given, column_notes(plan), strict=True),
    ]
    if plan.half_widths is not None:
        lines += [("", ""), *zip(plan.labels, interval_notes(plan), strict=True)]
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 24, 100
    for row, (subject, text) in enumerate(lines, start=1):
        _put(sheet, row, 0, subject).font = Font("Calibri", 11, bold=True)
        _put(sheet, row, 1, text).alignment = Alignment(wrap_text=True)
