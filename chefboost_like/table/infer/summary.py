"""The counts and extremes of a column, from which its schema is learnt.

The summaries of a table's parts add up to the summary of the whole table.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats
from chefboost_like.runtime.cells import DECIMALS, canonical
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import ColumnReadings, shown
from chefboost_like.table.infer.quantities import Parsed, is_whole, largest_finite, written_units
from chefboost_like.table.infer.years import written_years
from chefboost_like.table.infer.zones import offsets
from chefboost_like.table.options import MAX_CELL_LENGTH
from chefboost_like.table.schema import DAY
from chefboost_like.table.table import Cells, Table
from chefboost_like.wording import quoted

_DOTTED_DATE = re.compile(r"\s*\d\d?\.")


@dataclass
class ColumnSummary:
    n_missing: int = 0
    # Of numbers and dates:
    largest: float = 0.0
    has_fraction: bool = False  # for a date, a fraction of a day
    conventions: set[str] = field(default_factory=set)  # decimal marks, or date orders
    marks: set[str] = field(default_factory=set)  # which of "." and "," the text holds
    units: set[str] = field(default_factory=set)
    years: Counter[int] = field(default_factory=Counter)
    zones: Counter[int] = field(default_factory=Counter)  # the rows that name each offset from UTC
    has_times: bool = False  # some date is not at midnight on its own clock
    n_stray: int = 0
    first_stray: str = ""  # its place and its text
    # Of a category:
    texts: set[str] = field(default_factory=set)
    orders: set[tuple[str, ...]] = field(default_factory=set)  # that the parts declare
    distinct: Distinct | None = None  # of a single part; a sum keeps only the `counts`

    @cached_property
    def counts(self) -> Counter[tuple[str, Any]]:
        """The rows for each text and the value that gave it. Few columns need them counted."""
        if self.distinct is None:
            return Counter()
        keys = zip(self.distinct.texts, self.distinct.values, strict=True)
        rows = zip(keys, self.distinct.counts.tolist(), strict=True)
        return Counter({(text, value): count for (text, value), count in rows if text})

    def add(self, other: ColumnSummary) -> None:
        self.n_missing += other.n_missing
        self.largest = max(self.largest, other.largest)
        self.has_fraction |= other.has_fraction
        self.conventions |= other.conventions
        self.marks |= other.marks
        self.units |= other.units
        self.years.update(other.years)
        self.zones.update(other.zones)
        self.has_times |= other.has_times
        self.n_stray += other.n_stray
        self.first_stray = self.first_stray or other.first_stray
        self.texts |= other.texts
        self.orders |= other.orders
        self.counts.update(other.counts)


def summarise_quantity(table: Table, name: str, parsed: Parsed) -> ColumnSummary:
    kind, values, convention, readings, form = parsed
    summary = ColumnSummary(largest=float(max(values.max(initial=0), -values.min(initial=0))))
    if not np.isfinite(summary.largest):  # most columns are spared these two passes
        summary.n_missing = int(np.count_nonzero(np.isnan(values)))
        summary.largest = largest_finite(values)
    summary.has_fraction = not is_whole(values / DAY if kind == "date" else values)
    if kind == "date":
        summary.years = written_years(values, readings.distinct if readings else None)
        _summarise_zones(summary, values, None if form else offsets(table.cells_of(name), parsed))
    if readings:
        _summarise_strays(summary, table, name, readings)
    if form:  # it has no decimal mark, unit or order of day and month
        return summary
    if readings:
        _summarise_text(summary, table, name, readings)
        convention = (convention or shown(readings.by_value)) if readings.needs_convention else ""
    summary.conventions = {convention} - {""}
    return summary


def _summarise_zones(summary: ColumnSummary, dates: Floats, ahead: Floats | None) -> None:
    if ahead is None:
        summary.has_times = summary.has_fraction
        return
    zones, rows = np.unique(ahead[~np.isnan(dates + ahead)].astype(int), return_counts=True)
    summary.zones.update(dict(zip(zones.tolist(), rows.tolist(), strict=True)))
    summary.has_times = not is_whole((dates + np.nan_to_num(ahead)) / DAY)


def _summarise_text(
    summary: ColumnSummary, table: Table, name: str, readings: ColumnReadings
) -> None:
    """Record how the numbers or dates were written."""
    filled = compress(readings.distinct.values, readings.filled)
    texts = [text for text in filled if isinstance(text, str)]
    if readings.kind == "number":
        written = "".join(texts)
        summary.marks = {mark for mark in DECIMALS if mark in written}
        summary.units = set(written_units(table, name, readings)) - {""}
    elif any(map(_DOTTED_DATE.match, texts)):
        summary.marks = {"."}


def _summarise_strays(
    summary: ColumnSummary, table: Table, name: str, readings: ColumnReadings
) -> None:
    distinct = readings.distinct
    if any(readings.strays):
        row = distinct.first_row(readings.strays)
        summary.n_stray = int(distinct.counts[readings.strays].sum())
        summary.first_stray = f"{table.place(row)}: {quoted(table.cells_of(name)[row])}"


def summarise_category(table: Table, name: str, distinct: Distinct) -> ColumnSummary:
    texts = set(filter(None, distinct.texts))
    if max(map(len, texts), default=0) > MAX_CELL_LENGTH:
        row = distinct.first_row([len(text or "") > MAX_CELL_LENGTH for text in distinct.texts])
        raise table.fault(name, row, f"is longer than the limit of {MAX_CELL_LENGTH:,} characters")
    n_missing = int(np.count_nonzero(distinct.missing_rows()))
    orders = {declared_order(table.cells_of(name))}
    return ColumnSummary(n_missing, texts=texts, orders=orders, distinct=distinct)


def declared_order(cells: Cells) -> tuple[str, ...]:
    """Every level of an ordered category, from the lowest to the highest. Else there are none."""
    arrow_type = getattr(cells.dtype, "pyarrow_dtype", None)
    if getattr(arrow_type, "ordered", False):
        cells = cells.__arrow_array__().to_pandas().array
    if not isinstance(cells, pd.Categorical) or not cells.ordered:
        return ()
    texts = filter(None, map(canonical, cells.categories.tolist()))
    return tuple(dict.fromkeys(texts))
