"""The rows under a header, in a text file or a sheet, less those that are only layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chefboost_like.arrays import Flags
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import canonical, match_names, name_key
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.read.header import HeadRow, is_data
from chefboost_like.table.read.totals import EarlierSums, find_totals
from chefboost_like.table.schema import UNSEEN, Column, Schema
from chefboost_like.table.table import Cells, Table

_MOST_REMARKS = 15  # lines below a table
_TRIED_COLUMNS = 8  # among the first few, one usually has few distinct values
_TRIED_ROWS = 200  # which these rows show


@dataclass
class FileState:
    """How far a file has been read. The defaults are for a file that is read whole."""

    lines: int = 0  # between the header and the present block
    is_last: bool = True
    header: HeadRow | None = None  # as the first block found it
    earlier: EarlierSums = field(default_factory=EarlierSums)


def tidy(
    unnamed: Table,
    names: Sequence[str],
    schema: Schema | None,
    is_written: Callable[[int], bool],
    state: FileState,
) -> Table:
    """Name a table's columns and drop its layout rows. With a schema, the rows are for scoring.

    `is_written` tells, by line number, a row of empty cells from a line with nothing on it.
    """
    blank = _rows_where(unnamed, lambda _, cell: canonical(cell) is None)
    table = _named(unnamed, names)
    headers = _repeated_headers(table, schema)
    filled = ~blank & ~headers
    inner, last = find_totals(
        table, filled, state.earlier, is_last=state.is_last, for_training=schema is None
    )
    footer = np.zeros(table.rows, bool)
    if not any(_has_level(table, row, schema) for row in last):
        footer[last] = True
    remarks = np.zeros(table.rows, bool)
    if state.is_last:
        remarks = _last_remarks(table, filled & ~footer, schema)
    if schema is not None:
        data = filled & ~footer & ~remarks
        blank &= ~_blank_rows_to_score(table, blank, data, schema, is_written, state.is_last)
    skips = [
        (blank, "blank row", ""),
        (headers, "repeated header", ""),
        (footer, "row", " of totals" if footer.sum() == 1 else " of totals and footnotes"),
        (remarks, "remark", " below the table"),
    ]
    notes = [table.skipping(rows, noun, more) for rows, noun, more in skips if rows.any()]
    assert table.numbers is not None
    totals = tuple(table.numbers[inner].tolist())
    table = table.where(~(blank | headers | footer | remarks))
    table = replace(table, totals=totals, notes=(*table.notes, *notes))
    # Leaving out a row between others would put the later scores beside the wrong rows.
    return table.without_totals() if schema is None else table


def _rows_where(table: Table, holds: Callable[[str, object], bool]) -> Flags:
    """The rows in which every cell passes a test. Each column sees only the rows still left."""
    left = np.arange(table.rows)
    # A column with few distinct values is the cheapest to start with.
    columns = list(zip(table.names, table.cells, strict=True))
    tried = columns[:_TRIED_COLUMNS]
    columns[: len(tried)] = sorted(tried, key=lambda pair: len(Distinct.of(pair[1][:_TRIED_ROWS])))
    for name, cells in columns:
        if not len(left):
            break
        distinct = Distinct.of(cells if len(left) == table.rows else cells.take(left))
        passes = [holds(name, value) for value in (*distinct.values, None)]
        left = left[np.array(passes)[distinct.codes]] if any(passes) else left[:0]
    flags = np.zeros(table.rows, bool)
    flags[left] = True
    return flags


def _named(unnamed: Table, names: Sequence[str]) -> Table:
    """Give the columns their names. Those with neither a name nor a cell are margins."""
    kept: dict[str, Cells] = {}
    for index, cells in enumerate(unnamed.cells):
        name = names[index] if index < len(names) else ""
        if not name:
            missing = Distinct.of(cells).missing_rows()
            if missing.all():
                continue
            if index >= len(names):
                raise too_many_fields(unnamed.place(int(missing.argmin())), index + 1, len(names))
            name = f"Unnamed: {len(kept)}"
            name += "_" * sum(other.rstrip("_") == name for other in names)
        kept[name] = cells
    return replace(unnamed, names=tuple(kept), cells=tuple(kept.values()))


def too_many_fields(place: str, found: int, expected: int) -> TableError:
    return TableError(
        f"{place} has too many fields: {found}, where the header has {expected}. Name the extra "
        f"column, put quotes around a cell that holds the separator, or set --separator or "
        f"--header."
    )


def _blank_rows_to_score(
    table: Table,
    blank: Flags,
    data: Flags,
    schema: Schema,
    is_written: Callable[[int], bool],
    is_last: bool,
) -> Flags:
    """The blank rows that are rows of the table, in which every value is missing."""
    scored = np.zeros(table.rows, bool)
    if not blank.any() or table.numbers is None:
        return scored
    scored[blank] = [is_written(line) for line in table.numbers[blank].tolist()]
    end = _after_last(data) if is_last else table.rows
    if len(table.names) == 1:
        # With one column, a missing value is saved as an empty line.
        scored[: max(end, _after_last(scored), 1)] = True
        return scored
    # Spreadsheets pad the end of a file with separators. So rows there count only where a row
    # with no value is to be expected.
    with_missing = [column.name for column in schema.columns if column.n_missing]
    is_expected = blank.all() or len(match_names(with_missing, table.names)) == len(table.names)
    if not (is_expected and blank[end:].all()):
        scored[end:] = False
    return scored


def _after_last(rows: Flags) -> int:
    return len(rows) - int(rows[::-1].argmax()) if rows.any() else 0


def _last_remarks(table: Table, filled: Flags, schema: Schema | None) -> Flags:
    """Lines of text in the first column alone, which a blank row parts from the table above."""
    remarks = np.zeros(table.rows, bool)
    if len(table.names) < 2:
        return remarks
    rows = np.flatnonzero(filled)
    for index in range(len(rows) - 1, max(len(rows) - _MOST_REMARKS, 1) - 1, -1):
        first, *rest = (canonical(cells[rows[index]]) for cells in table.cells)
        if not first or any(rest) or is_data(first) or _has_level(table, rows[index], schema):
            break
        is_parted = rows[index] > rows[index - 1] + 1
        if is_parted and rows[index - 1] - rows[0] < 2 * (
            index - 1
        ):  # not if all rows are so parted
            remarks[rows[index:]] = True
    return remarks


def _repeated_headers(table: Table, schema: Schema | None) -> Flags:
    if len(table.names) < 2:
        return np.zeros(table.rows, bool)
    rows = _rows_where(table, lambda name, cell: name_key(cell) == name_key(name))
    if rows.any():
        # Under the header a,b,y the row a,b,y is data, if those are levels in other rows too.
        rest = table.where(~rows)
        columns = zip(rest.names, rest.cells, strict=True)
        are_levels = all(name_key(n) in map(name_key, Distinct.of(c).values) for n, c in columns)
        used = [column for column in schema.columns if column.kind != "unused"] if schema else []
        are_known = bool(used) and all(is_level(column.name, [column]) for column in used)
        if are_levels or are_known:
            rows[:] = False
    return rows


def _has_level(table: Table, row: int, schema: Schema | None) -> bool:
    """Whether a row holds a word that the model knows as a level of that column."""
    columns = {column.name: column for column in schema.columns} if schema else {}
    for name, found in match_names(list(columns), table.names).items():
        text = canonical(table.cells_of(found)[row])
        if text and not is_data(text) and is_level(text, [columns[name]]):
            return True
    return False


def is_level(text: str, columns: Sequence[Column]) -> bool:
    return any(column.levels and column.code_of(text) != UNSEEN for column in columns)
