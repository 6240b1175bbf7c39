"""Formulas with no stored value. They stop a run only if it needs their values."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from chefboost_like.runtime.cells import canonical
from chefboost_like.table.read.workbook_xml import UNCALCULATED, cell_name
from chefboost_like.table.table import Cells, Table, Unreadable

_COLUMN_SUM = re.compile(r"SUM\(([A-Z]+)([1-9]\d*):\1(\d+)\)")


def is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def is_uncalculated(cell: Any) -> bool:
    return isinstance(cell, str) and cell.startswith(UNCALCULATED)


def unreadable(row: int, column: int, origin: str) -> Unreadable:
    """The stand-in for the formula in a row and a column that count from 1."""
    cell = Unreadable(UNCALCULATED)
    cell.message = (
        f"{origin}: cell {cell_name(row, column)} holds a formula whose value is not stored. "
        f"Open the workbook in a spreadsheet program, and save it again."
    )
    return cell


def with_sums(body: Cells, first_row: int) -> Cells:
    """A copy in which rows of totals can be found, which takes their sums and few other words."""
    summed = body.copy()
    places = np.frompyfunc(is_uncalculated, 1, 1)(body).astype(bool)
    for row in np.flatnonzero(places.any(axis=1)).tolist():
        columns = np.flatnonzero(places[row]).tolist()
        sums = [_sum_above(summed, row, column, first_row) for column in columns]
        summed[row, columns] = sums if any(sums) else UNCALCULATED
    return summed


def _sum_above(body: Cells, row: int, column: int, first_row: int) -> float | None:
    """The value of a formula that only adds up stored cells above it."""
    formula = re.sub(r"[][$. ]", "", body[row, column].removeprefix(UNCALCULATED))
    found = _COLUMN_SUM.fullmatch(formula.upper())
    if not found or f"{found[1]}1" != cell_name(1, column + 1):
        return None
    start = max(int(found[2]) - first_row, 0)
    end = max(int(found[3]) - first_row + 1, 0)
    terms = body[start:end, column]
    return None if any(map(is_uncalculated, terms)) else sum(filter(is_number, terms))


def mark_unreadable(table: Table, body: Cells, names: Sequence[str], first_row: int) -> None:
    """Put a stand-in for each formula in the rows that were kept."""
    assert table.numbers is not None
    # The table lacks the sheet's margins, which have neither a name nor a cell.
    named = {column for column, name in enumerate(names) if name}
    columns = [c for c, cells in enumerate(body.T) if c in named or any(map(canonical, cells))]
    for cells, column in zip(table.cells, columns, strict=True):
        for index, row in enumerate(table.numbers.tolist()):
            if is_uncalculated(body[row - first_row, column]):
                cells[index] = unreadable(row, column + 1, table.origin)
