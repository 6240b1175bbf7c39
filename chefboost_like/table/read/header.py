"""Which of a file's first rows holds the column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import MISSING_WORDS, date_readings, name_key, number_readings
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import repeated
from chefboost_like.wording import counted, listed, quoted

HEAD_ROWS = 100  # filled rows that are looked at
_COLUMNS_SEEN = 50  # enough to tell names from data, however wide the table
_CANDIDATES = 10  # full rows that may be the header; a preamble is shorter
_ROWS_BELOW = 5  # under a header, which must all hold data
_ROWS_COMPARED = 30  # with a would-be header: enough for its words to recur if they are levels
_YEAR = re.compile(r"(1[89]|20)\d\d")


class HeadRow(NamedTuple):
    """A filled row: its first and last line, and its trimmed cells up to the last filled one."""

    line: int
    end: int
    cells: list[str]


def trimmed(cells: Sequence[str]) -> list[str]:
    texts = [cell.strip() for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def head(rows: Iterable[HeadRow]) -> list[HeadRow]:
    """The first filled rows."""
    return list(islice((row for row in rows if row.cells), HEAD_ROWS))


def model_keys(schema: Schema | None) -> frozenset[str]:
    columns = (*schema.columns, schema.target) if schema else ()
    return frozenset(name_key(column.name) for column in columns)


def known_names(row: HeadRow, keys: frozenset[str]) -> int:
    return len(keys.intersection(map(name_key, row.cells))) if keys else 0


def find_header(rows: Sequence[HeadRow], keys: frozenset[str], line: int | None) -> int:
    """The header's index among the rows: on the given line, by the model's names, or by shape."""
    if line is not None:
        return next((index for index, row in enumerate(rows) if row.line >= line), len(rows) - 1)
    known = []
    for row in rows if keys else ():
        known.append(known_names(row, keys))
        if known[-1] >= max(2, len(keys) - 1):
            break
    return known.index(max(known)) if any(known) else _by_shape(rows)


def _by_shape(rows: Sequence[HeadRow]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], -width), default=1)
    full = [index for index, row in enumerate(rows) if _is_full(row, width)] or [0]
    first = full[0]
    if _is_remark(rows[first]) and len(full) > 1:
        return _header_after_remarks(rows, full)
    if _has_data(rows[first]) or _stands_apart(rows, first):
        # A line such as "Exported,2024-01-05" can be as wide as the table below it.
        for index in full[1:_CANDIDATES]:
            if _heads_data(rows, index) or (index == first + 1 and _heads_levels(rows, index)):
                return index
    if first and _has_data(rows[first]) and _is_short_header(rows[first - 1], rows[first]):
        return first - 1
    return first


def _header_after_remarks(rows: Sequence[HeadRow], full: Sequence[int]) -> int:
    """A line that starts with "# " is a remark only if a header follows: "# of rooms" is a name."""
    plain = next((index for index in full if not _is_remark(rows[index])), None)
    if plain is None:
        return full[0]
    remark = full[full.index(plain) - 1]
    numbers = [cell for cell in rows[plain].cells if is_data(cell)]
    under = rows[plain + 1 :][:_ROWS_BELOW]
    below = [cell for row in under for cell in row.cells if is_data(cell)]
    names_years = len(numbers) > 1 and _is_series(numbers) and not _is_series(below)
    if names_years or _heads_data(rows[: plain + 2], plain) or _heads_levels(rows, plain):
        return plain
    return plain if _stands_apart(rows, remark) and _could_name(rows, plain) else remark


def _is_full(row: HeadRow, width: int) -> bool:
    return len(row.cells) >= width and 2 * sum(map(bool, row.cells)) >= len(row.cells)


def _is_remark(row: HeadRow) -> bool:
    return row.cells[0].startswith("# ")


def _stands_apart(rows: Sequence[HeadRow], index: int) -> bool:
    return index + 1 < len(rows) and rows[index + 1].line > rows[index].end + 1


def _is_short_header(row: HeadRow, below: HeadRow) -> bool:
    return row.end + 1 == below.line and sum(map(bool, row.cells)) > 1 and not _has_data(row)


def _heads_data(rows: Sequence[HeadRow], index: int) -> bool:
    """Whether the row is all words, with numbers or dates in each of the rows under it."""
    below = rows[index + 1 :][:_ROWS_BELOW]
    words = not any(cell.lower() in MISSING_WORDS for cell in rows[index].cells[1:])
    return words and bool(below) and _could_name(rows, index) and all(map(_has_data, below))


def _heads_levels(rows: Sequence[HeadRow], index: int) -> bool:
    """Whether the row's words are its own, above a column in which the others repeat."""
    below = rows[index + 1 :]
    columns = zip(*(row.cells for row in below), strict=False)
    repeats = any(3 * len(set(column)) <= len(below) for column in columns)
    return repeats and _could_name(rows, index) and not _stands_apart(rows, index)


def _could_name(rows: Sequence[HeadRow], index: int) -> bool:
    names = rows[index].cells
    pairs = (pair for row in rows[index + 1 :] for pair in zip(names, row.cells, strict=False))
    return not _has_data(rows[index]) and not any(name and name == cell for name, cell in pairs)


def is_data(cell: str) -> bool:
    text = cell.lower()
    if text in MISSING_WORDS or "q" in text:  # a quarter such as 2024Q1 often names a column
        return False
    return bool(number_readings(cell) or date_readings(cell))


def _has_data(row: HeadRow) -> bool:
    return any(map(is_data, row.cells[:_COLUMNS_SEEN]))


def default_names(width: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(f"x{index}" for index in range(width))


def read_header(
    rows: Sequence[HeadRow], index: int, schema: Schema | None, line: int | None, place: str
) -> tuple[list[str], int, tuple[str, ...]]:
    """The names in the row that `find_header` chose, the last line before the body, and notes.

    `place` is a row's place without its number.
    """
    if line == 0:
        width = max(len(row.cells) for row in rows)
        known = [column.name for column in (*schema.columns, schema.target)] if schema else []
        return [*known, *default_names(width)[len(known) :]][:width], 0, ()
    trusted = line is not None or known_names(rows[index], model_keys(schema)) > 0
    names = _names(rows, index, f"{place} {rows[index].line}", trusted)
    first = f"{place} {rows[0].line}: {quoted(next(filter(None, rows[0].cells)))}"
    note = f"Skipped {counted(index, 'line')} above the header ({first})."
    return names, rows[index].end, (note,) if index else ()


def _names(rows: Sequence[HeadRow], index: int, where: str, trusted: bool) -> list[str]:
    if not trusted and _is_like_the_rest(rows[index], rows[index + 1 :][:_ROWS_COMPARED]):
        raise TableError(
            f"{where} holds data where column names were expected: {listed(rows[index].cells)}. "
            f"Add a header, or give its line with --header (--header 0 if there is none)."
        )
    if (
        not trusted
        and _is_remark(rows[index])
        and rows[index + 2 :]
        and _could_name(rows, index + 1)
    ):
        raise TableError(
            f"{where} may be a remark or the header: {listed(rows[index].cells)}. "
            f"Give the header's line with --header."
        )
    names = [unicodedata.normalize("NFC", cell) for cell in rows[index].cells]
    if twice := repeated(filter(None, names)):
        raise TableError(
            f"{where}: duplicate column names: {listed(twice)}. Rename them, or, if this is not "
            f"the header, give its line with --header."
        )
    return names


def _is_like_the_rest(header: HeadRow, below: Sequence[HeadRow]) -> bool:
    """Whether the would-be header is a row of data."""
    below = [row for row in below if row.cells != header.cells or _has_data(header)]
    data: list[str] = []
    words = recurring = 0
    for index, cell in enumerate(header.cells[:_COLUMNS_SEEN]):
        under = [row.cells[index] for row in below if index < len(row.cells) and row.cells[index]]
        if is_data(cell):
            data.append(cell)
        elif cell and under and all(map(is_data, under[:3])) and cell.lower() not in MISSING_WORDS:
            return False
        elif cell:
            words += 1
            if cell in under and len(cell) > 1:
                recurring += 1
    if words > 1 and recurring == words:
        return True
    return bool(data and below) and not _is_series(data) and (recurring > 0 or words <= 1)


def _is_series(names: Sequence[str]) -> bool:
    """Years, or the numbers that a frame without names is saved with."""
    counting = [str(index) for index in range(len(names) + 1)]
    numbered = len(names) > 1 and list(names) in (counting[:-1], counting[1:])
    return numbered or list(names) == ["0"] or all(map(_YEAR.fullmatch, names))
