"""Columns of numbers and dates as floats."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.runtime import cells
from chefboost_like.table import vectorized
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import (
    ColumnReadings,
    Quantity,
    may_group_thousands,
    neighbours_show,
    settle,
    shown,
)
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table

CODE = r"^\s*(0[0-9]+|[+-]?[0-9]{16,})\s*$"  # as a number, it would lose zeros or last digits
_LONG_CODE = 10**15  # a float keeps every digit of the whole numbers below this
_AMBIGUOUS = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?\s*$"
_SHOWS_POINT = r"\.\d{0,2}(\D|$)|\.\d{4}|\d{4}\.|^\D*0?\."
_SIGN_ROWS = 20  # read one by one, for a first guess at the decimal mark
FIRST_ROWS = 64  # a look at so few usually answers a question about the whole column


class Parsed(NamedTuple):
    kind: Quantity
    values: Floats
    convention: str = ""  # the decimal mark or date order, if one was given or needed
    readings: ColumnReadings | None = None  # if the values were read one by one
    form: str = ""


def parse_vectorized(
    table: Table, name: str, model: Column | None = None, *, refuse_codes: bool = False
) -> Parsed | None:
    """Read a column all at once, unless it needs a look at each value."""
    column = table.cells_of(name)
    numbers = vectorized.stored_numbers(column)
    if numbers is not None:
        if refuse_codes and column.dtype.kind in "iu" and (np.abs(numbers) >= _LONG_CODE).any():
            return None
        return Parsed("number", numbers)
    if column.dtype.kind == "M":
        return Parsed("date", vectorized.stored_dates(column, model.zone if model else 0))
    text = (
        None if table.by_separator and not table.format.decimal else vectorized.varied_text(column)
    )
    parsed = None if text is None else _parse_plain(table, text, model)
    if parsed and refuse_codes and parsed.kind == "number" and is_whole(parsed.values):
        holds_codes = vectorized.matches(text, CODE) and not vectorized.matches(text, "[.,]")
        return None if holds_codes else parsed
    return parsed


def _parse_plain(table: Table, text: Any, model: Column | None) -> Parsed | None:
    """Read Arrow text that holds bare numbers with a certain decimal mark, or ISO dates."""
    decimals = model.decimal if model else ".,"
    sign = shown(map(cells.number_readings, text[:_SIGN_ROWS].to_pylist()))
    decimal = table.format.decimal or sign or "."
    numbers = vectorized.plain_numbers(text, decimal)
    if numbers is None:
        dates = vectorized.iso_dates(text, model.zone if model else 0)
        return None if dates is None else Parsed("date", dates)
    parsed = Parsed("number", numbers, decimal)
    if table.format.decimal or (sign and sign in decimals):
        return parsed
    if not vectorized.contains(text, decimal):
        return Parsed("number", numbers)
    if "." in decimals and table.separator != ";" and neighbours_show(table, "number") != ",":
        if decimal != ".":
            return None
        matches = partial(vectorized.matches, text)
        if matches(_SHOWS_POINT) or not may_group_thousands(table, matches, model):
            return parsed
    return None if vectorized.matches(text, _AMBIGUOUS) else parsed


def is_whole(values: Floats) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:FIRST_ROWS], values))


def largest_finite(values: Floats) -> float:
    return float(np.abs(values).max(initial=0.0, where=np.isfinite(values)))


def parse_text(table: Table, name: str, readings: ColumnReadings) -> Parsed:
    """Read a training column value by value. Stray text becomes NaN."""
    convention = settle(table, name, readings)
    values = readings.values(convention)
    if readings.kind == "number":
        _check_one_unit(table, name, readings, values)
    return Parsed(readings.kind, values, convention, readings)


def written_units(table: Table, name: str, readings: ColumnReadings) -> list[str]:
    """The unit of each distinct value: in its text, or in the number format of a workbook."""
    of_format = table.units.get(table.find(name), "")
    pairs = zip(readings.distinct.values, readings.units, strict=True)
    return [unit if isinstance(value, str) else of_format for value, unit in pairs]


def _check_one_unit(table: Table, name: str, readings: ColumnReadings, values: Floats) -> None:
    """A training column has one unit. Cells that name none are taken to be in it."""
    units = written_units(table, name, readings)
    written = [unit for unit in dict.fromkeys(units) if unit]
    for other in written[1:]:
        if not cells.same_unit(other, written[0]):
            row = readings.distinct.first_row([unit == other for unit in units])
            problem = f"is in {other}, but others are in {written[0]}. Use one unit or currency."
            raise table.fault(name, row, problem)
    if written == ["%"]:
        signed = readings.distinct.per_row([bool(unit) for unit in units], False, bool)
        doubtful = ~signed & _beyond(values, max(largest_finite(values[signed]), 1))
        problem = "has no % sign, unlike other cells. Add it, or write 45% as 0.45."
        table.refuse(name, doubtful, problem)


def _beyond(values: Floats, limit: float) -> Flags:
    return (np.abs(values) > limit) & np.isfinite(values)


def parse_as(table: Table, name: str, column: Column) -> Parsed:
    """Read a column as a model's column says."""
    parsed = (_parse_form if column.form else parse_vectorized)(table, name, column)
    if parsed and parsed.kind == column.kind and _is_readable(parsed.values, column):
        return parsed
    raw = table.cells_of(name)
    readings = ColumnReadings.of(column, Distinct.of(raw))
    if any(readings.strays) and not column.lenient:
        row = readings.distinct.first_row(readings.strays)
        raise table.fault(name, row, cells.stray_fault(column.to_json(), raw[row]))
    convention = settle(table, name, readings, column)
    if column.kind == "number" and not column.form:
        _check_units(table, name, readings, convention, column)
    return Parsed(readings.kind, readings.values(convention), convention, readings, column.form)


def _parse_form(table: Table, name: str, column: Column) -> Parsed | None:
    """Read a column that has a form all at once, unless it needs a look at each value."""
    raw = table.cells_of(name)
    form = column.form
    if form == "duration" and raw.dtype.kind == "m":
        return Parsed("number", vectorized.stored_hours(raw), form=form)
    if column.kind != "date":
        return None
    if form in cells.TIMESTAMPS and (seconds := vectorized.timestamps(raw, form)) is not None:
        return Parsed("date", seconds, form=form)
    parsed = parse_vectorized(table, name, column)
    return parsed._replace(form=form) if parsed and parsed.kind == "date" else None


def _is_readable(values: Floats, column: Column) -> bool:
    """Whether bare numbers can be taken as they are, with no look at each cell."""
    if column.finite and np.isinf(values).any():
        return False
    return column.unit != "%" or not _beyond(values, column.bare_limit).any()


def _check_units(
    table: Table, name: str, readings: ColumnReadings, convention: str, column: Column
) -> None:
    settings = column.to_json()
    numbers = np.array([cells.choose(found, convention) or 0.0 for found in readings.by_value])
    highest = largest_finite(numbers)
    faults = [
        cells.unit_fault(settings, unit, number, highest)
        for unit, number in zip(written_units(table, name, readings), numbers.tolist(), strict=True)
    ]
    if any(faults):
        row = readings.distinct.first_row([bool(fault) for fault in faults])
        raise table.fault(name, row, faults[readings.distinct.codes[row]])
