"""From a file's bytes to a table, in four steps.

`text` and `workbook` split a file into a `CellGrid` of cells, `start` finds where its table starts,
`body` finds which rows are samples, and `values` decides what each column holds.
"""
