"""Named columns of cells as they were written, and where each row came from."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from chefboost_like.arrays import Flags, Ints
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import match_names, name_key
from chefboost_like.table.options import DEFAULT_FORMAT, MAX_COLUMNS, Format
from chefboost_like.wording import counted, listed, quoted

type Cells = Any  # a one-dimensional NumPy array or pandas extension array
PART_SHIFT = 40  # a row's number has its own table's index above this many bits
_THREADED_ROWS = 50_000  # below this, starting threads takes longer than they save


class Unreadable(str):
    """The stand-in for a cell whose value a file lacks. It is an error only where it is needed."""

    message: str


@dataclass(frozen=True, eq=False)
class Table:
    """Columns that have no kinds yet."""

    names: tuple[str, ...]
    cells: tuple[Cells, ...]
    rows: int
    origin: str = ""  # the file's name; empty for data in memory
    row_word: str = "row"
    numbers: Ints | None = None  # each row's line or row number, if not simply 1, 2, 3...
    separator: str = ""
    format: Format = DEFAULT_FORMAT
    notes: tuple[str, ...] = ()  # what was skipped in reading
    totals: tuple[int, ...] = ()  # the numbers of rows that add up others, but are kept to score
    parts: tuple[str, ...] = ()  # each joined table's `row_prefix`; a row's number says which
    separators: tuple[str, ...] = ()  # of each joined table
    units: Mapping[str, str] = frozendict()  # that a workbook shows with a column's numbers

    def __post_init__(self) -> None:
        check_width(len(self.names), self.title)
        if len(self._positions) < len(self.names):
            twice = repeated(self.names)
            raise TableError(f"{self.title} has duplicate column names: {listed(twice)}")

    def __len__(self) -> int:
        return self.rows

    @property
    def title(self) -> str:
        return self.origin or "the table"

    @property
    def row_prefix(self) -> str:
        """A row's place without its number."""
        return f"{self.origin}, {self.row_word}" if self.origin else self.row_word

    @property
    def threads(self) -> int:
        """How many columns to read at once. Text files go through Arrow, which frees the GIL."""
        return pa.cpu_count() if self.separator and self.rows >= _THREADED_ROWS else 1

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _unreadable(self) -> dict[int, Unreadable]:
        """The first unreadable cell of each column that has one, by the column's position."""
        return {
            index: next(cell for cell in cells if type(cell) is Unreadable)
            for index, cells in enumerate(self.cells)
            if self.origin and cells.dtype == object and Unreadable in map(type, cells)
        }

    @cached_property
    def memo(self) -> dict[str, Any]:
        """Room for findings about the whole table that several columns need."""
        return {}

    @cached_property
    def by_separator(self) -> list[Table]:
        """The rows of each separator, if the table joins files that differ in it."""
        if len(set(self.separators)) < 2 or self.numbers is None:
            return []
        of_row = np.array(self.separators)[self.numbers >> PART_SHIFT]
        return [
            replace(self.where(of_row == separator), separator=separator, separators=())
            for separator in dict.fromkeys(self.separators)
        ]

    def place(self, row: int) -> str:
        """Where the row with this index is, such as "golf.csv, line 7" or "row 5"."""
        number = row + 1 if self.numbers is None else self.numbers[row]
        part, number = divmod(int(number), 1 << PART_SHIFT)
        prefix = self.parts[part] if self.parts else self.row_prefix
        return f"{prefix} {number}"

    def locator(self) -> Callable[[int], str]:
        """`place`, as a function that does not keep the cells in memory."""
        return replace(self, names=(), cells=()).place

    def refuse(self, name: str, faulty: Flags, problem: str) -> None:
        """Raise an error about the first faulty cell of a column, if there is one."""
        if faulty.any():
            raise self.fault(name, int(faulty.argmax()), problem)

    def fault(self, name: str, row: int, problem: str) -> TableError:
        """An error about one cell."""
        value = quoted(self.cells_of(name)[row])
        return TableError(f"{self.place(row)}: {value} in column {quoted(name)} {problem}")

    def find(self, name: str) -> str:
        """The table's own name for a column, whatever its case, spacing or coding of accents."""
        if name in self._positions:
            return name
        if found := match_names([str(name)], self.names):
            return found[str(name)]
        raise self.lacks([name], self.names)

    def lacks(self, missing: Sequence[str], candidates: Sequence[str]) -> TableError:
        """An error for columns that are not here, with the nearest candidate for the first."""
        keys = {name_key(name): name for name in candidates}
        near = difflib.get_close_matches(name_key(missing[0]), keys, n=1)
        hint = f"Did you mean {quoted(keys[near[0]])}? " if near else ""
        return TableError(
            f"{self.title} has no column {listed(missing, 20)}. "
            f"{hint}Its columns are {listed(self.names, 20)}."
        )

    def cells_of(self, name: str) -> Cells:
        """A column's cells, for their values to be read."""
        index = self._positions[self.find(name)]
        if index in self._unreadable:
            raise TableError(self._unreadable[index].message)
        return self.cells[index]

    def column(self, name: str) -> pd.Series:
        """A column's cells as written."""
        cells = self.cells[self._positions[self.find(name)]]
        return pd.Series(cells, name=self.find(name), dtype=cells.dtype, copy=False)

    def with_column(self, name: str, values: Any) -> Table:
        """This table and one more column, whose values are taken by position."""
        cells = as_cells(values)
        if cells.ndim != 1 or len(cells) != self.rows:
            raise TableError(
                f"{quoted(name)} has shape {cells.shape}, but needs one value for each row, "
                f"and {self.title} has {counted(self.rows, 'row')}"
            )
        return replace(self, names=(*self.names, name), cells=(*self.cells, cells))

    def without_totals(self) -> Table:
        """The rows to learn from or to measure on."""
        if not self.totals or self.numbers is None:
            return self
        is_total = np.isin(self.numbers, self.totals)
        note = self.skipping(is_total, "row", " of totals")
        return replace(self.where(~is_total), totals=(), notes=(*self.notes, note))

    def skipping(self, rows: Flags, noun: str, more: str = "") -> str:
        """The note for rows that are left out."""
        first = self.place(int(rows.argmax()))
        return f"Skipped {counted(int(rows.sum()), noun)}{more} ({first})."

    def where(self, keep: Flags) -> Table:
        """The chosen rows, which keep their places."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        numbers = rows + 1 if self.numbers is None else self.numbers[rows]
        kept = tuple(cells.take(rows) for cells in self.cells)
        return replace(self, cells=kept, rows=len(rows), numbers=numbers)


def as_cells(values: Any) -> Cells:
    """One column's values as an array, without a copy where they are one already."""
    if isinstance(values, pd.Series | pd.Index):
        if isinstance(values.dtype, np.dtype):
            return np.asarray(values.values)
        values = values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return np.asarray(values) if isinstance(values.dtype, pd.SparseDtype) else values
    if isinstance(values, list | tuple):
        # NumPy would turn the numbers of a mixed list into text, and its booleans into numbers.
        alike = set(map(type, values)) in ({float}, {int}, {bool})
        return np.array(values) if alike else np.fromiter(values, object, len(values))
    if np.ma.isMaskedArray(values):
        return np.array(values.tolist(), object)
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind in "UST" else array


def repeated(texts: Iterable[str]) -> list[str]:
    return [text for text, count in Counter(texts).items() if count > 1]


def check_width(columns: int, title: str) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{title} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
