"""A sheet of a workbook, as a Table."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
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
from chefboost_like.runtime.cells import canonical, match_names, number_readings, unit_of
from chefboost_like.table.options import Format
from chefboost_like.table.read import formulas, header, workbook_xml
from chefboost_like.table.read.body import FileState, tidy
from chefboost_like.table.read.formulas import is_number
from chefboost_like.table.read.header import HeadRow, default_names
from chefboost_like.table.read.workbook_xml import UNCALCULATED, Prepared, cell_name
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Cells, Table
from chefboost_like.wording import listed, quoted

# The pieces of a number format. The groups hold text that it shows as it is, and digits.
_FORMAT_PIECE = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|(General|[0#?][0#?,.]*)|\[[^]]*]|[_*].|;.*'
)


def read_workbook(data: bytes, origin: str, format: Format, schema: Schema | None) -> Table:
    keys = header.model_keys(schema)
    prepared = workbook_xml.prepared(data, origin)
    oversized = prepared.oversized
    ods_merges = prepared.merges

    def load(name: str) -> Any:
        if name in oversized:
            raise workbook_xml.too_large(f"{origin}, sheet {quoted(name)}", oversized[name])
        return book.get_sheet_by_name(name, load_merged_cells=ods_merges is None)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(prepared.data))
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
    for column, text in enumerate(names, 1):
        if formulas.is_uncalculated(text):
            raise TableError(formulas.unreadable(rows[index].line, column, origin).message)
    merges = ods_merges[book.sheet_names.index(name)] if ods_merges else sheet.merged_cell_ranges
    # A cell that is merged down a column stands for each of its rows.
    for (top, left), (bottom, right) in merges:
        if skip <= top < len(values) and left == right < body.shape[1]:
            body[top - skip : bottom - skip + 1, left] = body[top - skip, left]
    has_uncalculated = UNCALCULATED.encode() in prepared.data  # changed parts are not compressed
    summed = formulas.with_sums(body, skip + 1) if has_uncalculated else body
    table = Table(
        default_names(body.shape[1]),
        tuple(np.fromiter(map(_shown, cells), object, len(cells)) for cells in summed.T),
        len(body),
        origin,
        numbers=np.arange(skip + 1, len(values) + 1),
        format=format,
        notes=notes + skipped,
    )
    # An empty row is a row of the sheet, beside which the scores of the others must line up.
    table = tidy(table, names, schema, lambda _: True, FileState())
    if has_uncalculated:
        formulas.mark_unreadable(table, body, names, skip + 1)
    return replace(table, units=_units(prepared, name, names, body, skip + 1))


def _units(
    book: Prepared, sheet: str, names: Sequence[str], body: Cells, first_row: int
) -> dict[str, str]:
    """For each column, the unit that the format of its first number shows."""
    if not any(map(_unit_shown, set(book.formats.values()))):
        return {}
    pairs = zip(names, body.T, strict=False)
    columns = {name: cells for name, cells in pairs if name and any(map(is_number, cells))}

    def units_at(rows: dict[str, int]) -> dict[str, str]:
        places = sorted(
            (first_row + row, names.index(name) + 1, name) for name, row in rows.items()
        )
        codes = workbook_xml.formats_of(book, sheet, [cell_name(*place[:2]) for place in places])
        return {place[2]: _unit_shown(code) for place, code in zip(places, codes, strict=True)}

    def first(cells: Cells) -> int:
        return next(row for row, cell in enumerate(cells) if is_number(cell))

    def largest(cells: Cells) -> int:
        return int(np.argmax([abs(cell) if is_number(cell) else -1 for cell in cells]))

    units = units_at({name: first(cells) for name, cells in columns.items()})
    # A bare 45 among percents must not pass for 4500%. It would be the largest of them.
    return units | units_at({name: largest(columns[name]) for name in units if units[name] == "%"})


def _unit_shown(code: str) -> str:
    """The unit of a number format, if a number that is shown in it reads back as the same."""
    if re.search(r"[0#],+(?![0#?,])", code):  # it shows thousands or millions, as in $5K
        return ""
    text = _FORMAT_PIECE.sub(lambda part: "1" if part[4] else "".join(part.groups("")), code)
    unit = unit_of(text)
    is_percent = "%" in _FORMAT_PIECE.sub("", code)  # a % in quotes does not multiply by 100
    return unit if number_readings(text, unit) and is_percent == (unit == "%") else ""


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
