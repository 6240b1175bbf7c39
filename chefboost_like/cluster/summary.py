"""What a worker says of a piece's columns. Summaries add up, whatever the pieces are."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array, Flags, Floats
from chefboost_like.runtime.cells import MISSING_WORDS, canonical, number_readings, unit_of
from chefboost_like.table import bulk
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import is_filled
from chefboost_like.table.infer.learn import EMPTY, IDENTIFIER
from chefboost_like.table.infer.levels import declared_order
from chefboost_like.table.infer.quantities import encode_quantity
from chefboost_like.table.infer.spellings import sampled
from chefboost_like.table.infer.target import read_weights
from chefboost_like.table.infer.years import written_years
from chefboost_like.table.schema import DAY, Column, Schema
from chefboost_like.table.table import Cells, Table

SKETCH = 1 << 14  # smallest hashes kept, which count distinct values to within about 1%
_EXAMPLES = 1000


@dataclass
class ColumnSummary:
    n_missing: int = 0
    rows_by_value: Counter[Any] = field(default_factory=Counter)  # of a category
    orders: set[tuple[str, ...]] = field(default_factory=set)  # that its pieces declare
    telling: list[float] = field(default_factory=list)  # a number's extremes, and any fraction
    units: set[str] = field(default_factory=set)  # of a number that seemed to have none
    years: set[int] = field(default_factory=set)  # of a date, as written
    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # of an identifier
    examples: list[str] = field(default_factory=list)  # of a column that seemed empty

    def add(self, other: ColumnSummary) -> None:
        self.n_missing += other.n_missing
        self.rows_by_value.update(other.rows_by_value)
        self.telling = _telling(np.array(self.telling + other.telling))
        self.orders |= other.orders
        self.units |= other.units
        self.years |= other.years
        self.hashes = np.union1d(self.hashes, other.hashes)[:SKETCH]
        self.examples = (self.examples + other.examples)[:_EXAMPLES]

    @property
    def distinct(self) -> float:
        """About how many distinct values were hashed."""
        if len(self.hashes) < SKETCH:
            return len(self.hashes)
        return (SKETCH - 1) * 2.0**64 / float(self.hashes[-1])


@dataclass
class Summary:
    rows: int = 0  # that have a target and a weight above 0
    left_out: int = 0
    columns: dict[str, ColumnSummary] = field(default_factory=dict)

    def add(self, other: Summary) -> None:
        self.rows += other.rows
        self.left_out += other.left_out
        for name, column in other.columns.items():
            self.columns.setdefault(name, ColumnSummary()).add(column)


def usable(table: Table, schema: Schema, weight: str | None) -> Table:
    """The rows that have a target and count for something. A class may yet be unknown."""
    name = table.find(schema.target.name)
    keep: Flags
    if schema.labels:
        numeric = all(is_filled(number_readings(label)) for label in schema.labels)
        distinct, gaps = Distinct.of(table.cells_of(name)), MISSING_WORDS if numeric else {""}
        keep = distinct.spread(
            [(canonical(v) or "").lower() not in gaps for v in distinct.values], False
        )
    else:
        keep = ~np.isnan(encode_quantity(table, name, schema.target))
    if weight and keep.any():
        keep &= read_weights(table, table.find(weight), keep) > 0
    return table if keep.all() else table.where(keep)


def summarise(tables: Iterator[Table], schema: Schema, weight: str | None) -> Summary:
    whole = Summary()
    for table in tables:
        rows = usable(table, schema, weight)
        part = Summary(len(rows), len(table) - len(rows))
        for column in (*schema.columns, schema.target) if len(rows) else ():
            if column.kind != "unused" or column.note in (EMPTY, IDENTIFIER):
                part.columns[column.name] = _of_column(rows, column, column is schema.target)
        whole.add(part)
    return whole


def sampled_rows(
    tables: Iterator[Table], schema: Schema, weight: str | None, start: int, total: int
) -> list[Table]:
    """A piece's part of the rows whose targets tell spellings apart, as on one machine."""
    parts = []
    for table in tables:
        rows = usable(table, schema, weight)
        parts.append(rows.where(sampled(total, start, len(rows))))
        start += len(rows)
    return parts


def _of_column(table: Table, column: Column, as_written: bool) -> ColumnSummary:
    if column.kind in ("number", "date"):
        values = encode_quantity(table, table.find(column.name), column)
        found = ColumnSummary(int(np.count_nonzero(np.isnan(values))), telling=_telling(values))
        cells = table.cells_of(column.name)
        if column.kind == "number" and not column.unit and cells.dtype.kind in "OU":
            found.units = _units(cells[~np.isnan(values)])
        if column.kind == "date":
            found.years = written_years(
                values, None if cells.dtype.kind == "M" else Distinct.of(cells)
            )
        return found
    distinct, rows = Distinct.of(table.cells_of(column.name)), Counter[Any]()
    for value, count in zip(distinct.values, distinct.counts.tolist(), strict=True):
        if count and (text := canonical(value)):
            rows[value if as_written else text] += count
    found = ColumnSummary(len(table) - rows.total())
    if column.kind == "category":
        found.rows_by_value = rows
        found.orders = {declared_order(table.cells_of(column.name))}
    elif column.note == IDENTIFIER:
        found.hashes = np.unique(pd.util.hash_array(np.array(list(rows), object)))[:SKETCH]
    else:
        found.examples = [text for text, n in rows.items() for _ in range(min(n, 9))][:_EXAMPLES]
    return found


def _units(cells: Cells) -> set[str]:
    """The units in which some numbers are written."""
    text = bulk.varied_text(cells)
    if text is not None and not bulk.matches(text, r"[^-+.,0-9eE ]"):
        return set()
    distinct = Distinct.of(cells)
    return set(map(unit_of, compress(distinct.values, distinct.held))) - {""}


def _telling(values: Floats) -> list[float]:
    """A few values that are as low, as high and as whole, in units and days, as all of them."""
    values = values[np.isfinite(values)]
    if not len(values):
        return []
    return [values.min(), values.max(), *_first_broken(values, 1), *_first_broken(values, DAY)]


def _first_broken(values: Floats, unit: float) -> list[float]:
    """The first value, if any, that is no whole number of units."""
    broken = (part[part > np.floor(part / unit) * unit] for part in (values[:64], values))
    return next((part[:1].tolist() for part in broken if len(part)), [])
