"""Columns of numbers and dates as floats."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.runtime import cells
from chefboost_like.table import bulk
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import (
    Quantity,
    Survey,
    may_group_thousands,
    neighbours_show,
    settle,
    shown,
)
from chefboost_like.table.infer.years import first_year, written_years
from chefboost_like.table.schema import DAY, Column
from chefboost_like.table.table import Cells, Table
from chefboost_like.wording import counted, quoted

_AMBIGUOUS = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?\s*$"
_SHOWS_POINT = r"\.\d{0,2}(\D|$)|\.\d{4}|\d{4}\.|^\D*0?\."
_DOTTED = re.compile(r"\s*\d\d?\.")


def stored(column: Cells) -> tuple[Quantity, Floats] | None:
    """The kind and values of a column that is not text."""
    if (numbers := bulk.stored_numbers(column)) is not None:
        return "number", numbers
    dates = bulk.stored_dates(column)
    return None if dates is None else ("date", dates)


def plain(
    table: Table, text: Any, model: Column | None = None
) -> tuple[Quantity, Floats, str] | None:
    """The kind, values and decimal mark of long text, if it needs no closer look."""
    decimals = model.decimal if model else ".,"
    sign = shown(map(cells.number_readings, text[:20].to_pylist()))
    decimal = table.format.decimal or sign or "."
    if (numbers := bulk.plain_numbers(text, decimal)) is None:
        dates = bulk.iso_dates(text)
        return None if dates is None else ("date", dates, ".")
    if table.format.decimal or (sign and sign in decimals) or not bulk.contains(text, decimal):
        return "number", numbers, decimal
    if "." in decimals and table.separator != ";" and neighbours_show(table, "number") != ",":
        if decimal != ".":
            return None
        settled = neighbours_show(table, "number") == "." or bulk.matches(text, _SHOWS_POINT)
        if settled or not may_group_thousands(partial(bulk.matches, text), model):
            return "number", numbers, "."
    if not bulk.matches(text, _AMBIGUOUS):
        return "number", numbers, decimal
    return None


def describe(name: str, kind: Quantity, values: Floats, decimal: str = ".") -> Column:
    """The column for values that have been read."""
    gaps = 0
    largest = max(values.max(initial=0.0), -values.min(initial=0.0))
    if not np.isfinite(largest):
        gaps = int(np.count_nonzero(np.isnan(values)))
        largest = np.abs(values).max(initial=0.0, where=np.isfinite(values))
    if kind == "date":
        timed = not is_whole(values / DAY)
        return Column(
            name, kind, n_missing=gaps, timed=timed, first_year=first_year(written_years(values))
        )
    marks = "" if is_whole(values) else decimal
    return Column(name, kind, n_missing=gaps, decimal=decimal, marks=marks, largest=float(largest))


def is_whole(values: Floats) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:64], values))


def learn_quantity(
    table: Table, name: str, survey: Survey, notes: list[str]
) -> tuple[Column, Floats]:
    """Read surveyed text, and record how it was written. Stray text becomes gaps."""
    convention = settle(table, name, survey)
    values = survey.values(convention)
    pairs = zip(survey.distinct.values, survey.filled, strict=True)
    texts = [value for value, filled in pairs if filled and isinstance(value, str)]
    if survey.kind == "date":
        dotted = "." if any(map(_DOTTED.match, texts)) else ""
        needed = any(0 < len(found) < 3 for found in survey.readings) or any(survey.ambiguous)
        order = convention if needed else ""
        years = written_years(values, survey.distinct)
        column = describe(name, "date", values)
        column = replace(column, date_order=order, marks=dotted, first_year=first_year(years))
        if column.first_year != cells.FIRST_YEAR and any(year < 100 for year in years):
            values = Survey.of(column, survey.distinct).values(convention)
    else:
        column = describe(name, "number", values, convention or ".")
        group = "," if column.decimal == "." else "."
        marks = column.marks + (group if group in "".join(texts) else "")
        column = replace(column, marks=marks, unit=_one_unit(table, name, survey, values))
    if any(survey.strays):
        row, count = survey.distinct.first_row(survey.strays), survey.distinct.counts[survey.strays]
        notes.append(
            f"Read {counted(int(count.sum()), 'cell')} of stray text in column {quoted(name)} as "
            f"gaps ({table.place(row)}: {quoted(table.cells_of(name)[row])})."
        )
    return replace(column, lenient=any(survey.strays)), values


def _one_unit(table: Table, name: str, survey: Survey, values: Floats) -> str:
    """The unit of a training column. Cells that name none are taken to be in it."""
    units = survey.units()
    written = [unit for unit in dict.fromkeys(units) if unit]
    if not written:
        return ""
    for other in written[1:]:
        if not cells.same_unit(other, written[0]):
            row = survey.distinct.first_row([unit == other for unit in units])
            problem = f"is in {other}, but others are in {written[0]}. Use one unit or currency."
            raise table.fault(name, row, problem)
    if written == ["%"]:
        signed = survey.distinct.spread([bool(unit) for unit in units], False, bool)
        largest = describe(name, "number", values[signed]).largest
        doubtful = ~signed & _beyond(values, max(largest, 1))
        if doubtful.any():
            problem = "has no % sign, unlike other cells. Add it, or write 45% as 0.45."
            raise table.fault(name, int(doubtful.argmax()), problem)
    return min(written)


def _beyond(values: Floats, limit: float) -> Flags:
    return (np.abs(values) > limit) & np.isfinite(values)


def encode_quantity(table: Table, name: str, column: Column) -> Floats:
    """A column's floats under a model's column."""
    raw = table.cells_of(name)
    found = stored(raw)
    if found is None and (text := bulk.varied_text(raw)) is not None:
        read = plain(table, text, column)
        found = read and read[:2]
    if found and found[0] == column.kind and _is_readable(found[1], column):
        return found[1]
    survey = Survey.of(column, Distinct.of(raw))
    if any(survey.strays) and not column.lenient:
        row = survey.distinct.first_row(survey.strays)
        raise table.fault(name, row, cells.stray_fault(column.to_json(), raw[row]))
    convention = settle(table, name, survey, column)
    if column.kind == "number":
        _check_units(table, name, survey, convention, column)
    return survey.values(convention)


def _is_readable(values: Floats, column: Column) -> bool:
    """Whether bare numbers can be taken as they are, with no look at each cell."""
    if column.finite and np.isinf(values).any():
        return False
    return column.unit != "%" or not _beyond(values, column.bare_limit).any()


def _check_units(table: Table, name: str, survey: Survey, convention: str, column: Column) -> None:
    settings = column.to_json()
    numbers = np.array([cells.choose(found, convention) or 0.0 for found in survey.readings])
    highest = np.abs(numbers).max(initial=0.0, where=np.isfinite(numbers))
    faults = [
        cells.unit_fault(settings, unit, number, highest)
        for unit, number in zip(survey.units(), numbers.tolist(), strict=True)
    ]
    if any(faults):
        row = survey.distinct.first_row([bool(fault) for fault in faults])
        raise table.fault(name, row, faults[survey.distinct.codes[row]])
