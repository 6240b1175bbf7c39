"""A sheet of a workbook, as a Table."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import canonical, match_names
from chefboost_like.table.options import Format
from chefboost_like.table.read import header, workbook_xml
from chefboost_like.table.read.body import FileState, tidy
from chefboost_like.table.read.header import HeadRow, default_names
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Cells, Table
from chefboost_like.wording import listed, quoted


def read_workbook(data: bytes, origin: str, format: Format, schema: Schema | None) -> Table:
    keys = header.model_keys(schema)
    data, oversized, ods_merges = workbook_xml.prepared(data, origin)

    def load(name: str) -> Any:
        if name in oversized:
            raise workbook_xml.too_large(f"{origin}, sheet {quoted(name)}", oversized[name])
        return book.get_sheet_by_name(name, load_merged_cells=ods_merges is None)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, notes = _choose_sheet(book, load, origin, format.sheet, keys)
        sheet = load(name)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise workbook_xml.damaged(origin, error) from None
    while values and not any(map(_text, values[-1])):
        values.pop()
    origin = f"{origin}, sheet {quoted(name)}"
    rows = _head(values, format.header or 0)
    if not rows:
        raise TableError(f"{origin} is empty: no rows")
    index = header.find_header(rows, keys, format.header)
    names, skip, skipped = header.read_header(rows, index, schema, format.header, f"{origin}, row")
    body = np.array(values[skip:], object).reshape(-1, len(values[0]))
    if format.header != 0:
        _check_calculated(np.array([names], object), (), None, rows[index].line, origin)
    _check_calculated(body, names, schema, skip + 1, origin)
    merges = ods_merges[book.sheet_names.index(name)] if ods_merges else sheet.merged_cell_ranges
    # A cell that is merged down a column stands for each of its rows.
    for (top, left), (bottom, right) in merges:
        if skip <= top < len(values) and left == right < body.shape[1]:
            body[top - skip : bottom - skip + 1, left] = body[top - skip, left]
    table = Table(
        default_names(body.shape[1]),
        tuple(np.fromiter(map(_shown, cells), object, len(cells)) for cells in body.T),
        len(body),
        origin,
        numbers=np.arange(skip + 1, len(values) + 1),
        format=format,
        notes=notes + skipped,
    )
    # An empty row is a row of the sheet, beside which the scores of the others must line up.
    return tidy(table, names, schema, lambda _: True, FileState())


def _check_calculated(
    cells: Cells, names: Sequence[str], schema: Schema | None, first_row: int, origin: str
) -> None:
    """Refuse a formula with no stored value, unless a model is known not to need its column."""
    columns = list(range(cells.shape[1]))
    if schema is not None:
        needed = [c.name for c in (*schema.columns, schema.target) if c.kind != "unused"]
        columns = sorted(map(names.index, match_names(needed, names).values()))
    found = np.argwhere(cells[:, columns] == workbook_xml.UNCALCULATED)
    if len(found):
        row, column = found[0].tolist()
        cell = workbook_xml.cell_name(first_row + row, columns[column] + 1)
        raise TableError(
            f"{origin}: cell {cell} holds a formula whose value is not stored. Open the workbook "
            f"in a spreadsheet program, and save it again."
        )


def _choose_sheet(
    book: Any, load: Callable[[str], Any], origin: str, wanted: str | None, keys: frozenset[str]
) -> tuple[str, tuple[str, ...]]:
    """The sheet asked for, or else the first visible one that is most like the table needed."""
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        found = numbered | match_names([str(wanted)], book.sheet_names)
        if str(wanted) not in found:
            sheets = listed(book.sheet_names, 20)
            raise TableError(f"{origin} has no sheet {quoted(wanted)}. Its sheets are {sheets}.")
        return found[str(wanted)], ()
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if not names:
        raise TableError(f"{origin} has no visible sheet. Name one with --sheet.")
    if len(names) == 1:
        return names[0], ()
    best = max(names, key=lambda name: _fitness(load(name), keys))
    return best, (f"Read sheet {quoted(best)} out of {listed(names)}; --sheet picks another.",)


def _fitness(sheet: Any, keys: frozenset[str]) -> tuple[int, bool, bool]:
    rows = _head(sheet.to_python(nrows=header.HEAD_ROWS), 0)
    known = max((header.known_names(row, keys) for row in rows), default=0)
    wide = sum(sum(map(bool, row.cells)) > 1 for row in rows)
    return known, wide > 5, wide > 1


def _head(values: list[list[Any]], from_line: int) -> list[HeadRow]:
    rows = (
        HeadRow(line, line, header.trimmed([_text(cell) for cell in cells]))
        for line, cells in enumerate(values, 1)
        if line >= from_line and cells.count("") < len(cells)
    )
    return header.head(rows)


def _text(cell: Any) -> str:
    return canonical(_shown(cell)) or ""


def _shown(cell: Any) -> Any:
    """A workbook stores every number as a float, but shows 7.0 as 7. It shows an error as text."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return cell.value if type(cell) is CellError else cell
