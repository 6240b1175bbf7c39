"""The rows under a header, in a text file or a sheet, less those that are only layout."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Flags
from chefboost_like.errors import TableError
from chefboost_like.table.cells import canonical, match_names, name_key
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import UNSEEN, Schema
from chefboost_like.table.table import Cells, Table
from chefboost_like.table.wording import counted

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?|totaal:?|totale:?", re.IGNORECASE)


def tidy(
    grid: Table, names: Sequence[str], schema: Schema | None, is_written: Callable[[int], bool]
) -> Table:
    """Name a grid's columns and drop its layout rows.

    `is_written` tells, by line number, a row of empty cells from a line with nothing on it.
    """
    blank = _rows_where(grid, lambda _, cell: canonical(cell) is None)
    table = _named(grid, names)
    real = _real_rows(table, blank, schema, is_written)
    skips = {"blank row": blank & ~real, "repeated header": _repeated_headers(table)}
    skips["row of totals"] = _totals(table, ~blank, schema)
    notes = [
        f"Skipped {counted(int(rows.sum()), what)} ({table.place(int(rows.argmax()))})."
        for what, rows in skips.items()
        if rows.any()
    ]
    if notes:
        table = table.where(~np.logical_or.reduce(list(skips.values())))
    return replace(table, notes=(*table.notes, *notes))


def _rows_where(table: Table, holds: Callable[[str, object], bool]) -> Flags:
    """The rows in which every cell passes a test. Each column sees only the rows still left."""
    left = np.arange(table.rows)
    # A column with few distinct values is the cheapest to start with.
    columns = list(zip(table.names, table.cells, strict=True))
    columns[:8] = sorted(columns[:8], key=lambda column: len(Distinct.of(column[1][:200])))
    for name, cells in columns:
        if not len(left):
            break
        distinct = Distinct.of(cells if len(left) == table.rows else cells.take(left))
        passes = [holds(name, value) for value in (*distinct.values, None)]
        left = left[np.array(passes)[distinct.codes]] if any(passes) else left[:0]
    flags = np.zeros(table.rows, bool)
    flags[left] = True
    return flags


def _filled(cells: Cells) -> Flags:
    distinct = Distinct.of(cells)
    return distinct.spread([canonical(value) is not None for value in distinct.values], False)


def _named(grid: Table, names: Sequence[str]) -> Table:
    """Give the columns their names. Those with neither a name nor a cell are margins."""
    kept: dict[str, Cells] = {}
    for at, cells in enumerate(grid.cells):
        name = names[at] if at < len(names) else ""
        if not name and (filled := _filled(cells)).any():
            if at >= len(names):
                raise too_many_fields(grid.place(int(filled.argmax())), at + 1, len(names))
            name = f"Unnamed: {len(kept)}"
            name += "_" * sum(other.rstrip("_") == name for other in names)
        if name:
            kept[name] = cells
    return replace(grid, names=tuple(kept), cells=tuple(kept.values()))


def too_many_fields(place: str, found: int, expected: int) -> TableError:
    return TableError(
        f"{place} has too many fields: {found}, where the header has {expected}. Name the extra "
        f"column, put quotes around a cell that holds the separator, or set --separator or "
        f"--header."
    )


def _real_rows(
    table: Table, blank: Flags, schema: Schema | None, is_written: Callable[[int], bool]
) -> Flags:
    """The blank rows that are cases to score, with a gap in every column."""
    real = np.zeros(table.rows, bool)
    if schema is None or not blank.any() or table.numbers is None:
        return real
    gappy = [column.name for column in schema.columns if column.gaps]
    alone = len(table.names) == 1
    if alone or blank.all() or len(match_names(gappy, table.names)) == len(table.names):
        real[blank] = [is_written(line) for line in table.numbers[blank].tolist()]
    if alone:
        # With one column, a gap is saved as an empty line. Those at the end are only the end.
        cases = np.flatnonzero(real | ~blank)
        real[: cases[-1] if len(cases) else 1] = True
    return real & blank


def _repeated_headers(table: Table) -> Flags:
    if len(table.names) < 2:
        return np.zeros(table.rows, bool)
    rows = _rows_where(table, lambda name, cell: name_key(cell) == name_key(name))
    if rows.any():
        # Under the header a,b,y the row a,b,y is data, if those are levels in other rows too.
        rest = table.where(~rows)
        columns = zip(rest.names, rest.cells, strict=True)
        rows &= not all(name_key(n) in map(name_key, Distinct.of(c).values) for n, c in columns)
    return rows


def _totals(table: Table, filled: Flags, schema: Schema | None) -> Flags:
    """A last row that starts with "Total" and has only numbers after that."""
    flags = np.zeros(table.rows, bool)
    if filled.sum() < 3 or len(table.names) < 2:
        return flags
    last = int(np.flatnonzero(filled)[-1])
    label = canonical(table.cells[0][last]) or ""
    if not _TOTAL.fullmatch(label) or _is_level(label, schema):
        return flags
    rest = [canonical(cells[last]) or "" for cells in table.cells[1:]]
    firsts = Distinct.of(table.cells[0])
    once = firsts.counts[firsts.codes[last]] == 1
    flags[last] = once and not any(cell[:1].isalpha() for cell in rest)
    return flags


def _is_level(text: str, schema: Schema | None) -> bool:
    columns = schema.columns if schema else ()
    return any(column.levels and column.code_of(text) != UNSEEN for column in columns)
