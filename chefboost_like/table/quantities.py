"""Columns of numbers and dates as floats."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.table import bulk, cells
from chefboost_like.table.conventions import Quantity, Survey, neighbours_show, settle, shown
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import DAY, Column
from chefboost_like.table.table import Cells, Table
from chefboost_like.table.wording import counted, quoted

_CURRENCY = re.compile(cells.CURRENCY)
_DOTTED = re.compile(r"\s*\d\d?\.")


def stored(column: Cells) -> tuple[Quantity, Floats] | None:
    """The kind and values of a column that is not text."""
    if (numbers := bulk.stored_numbers(column)) is not None:
        return "number", numbers
    dates = bulk.stored_dates(column)
    return None if dates is None else ("date", dates)


def plain(table: Table, text: Any, decimals: str = ".,") -> tuple[Quantity, Floats, str] | None:
    """The kind, values and decimal mark of long text, if it needs no closer look."""
    sign = shown(map(cells.number_readings, text[:20].to_pylist()))
    decimal = table.format.decimal or sign or "."
    if (numbers := bulk.plain_numbers(text, decimal)) is None:
        dates = bulk.iso_dates(text)
        return None if dates is None else ("date", dates, ".")
    if table.format.decimal or (sign and sign in decimals) or not bulk.contains(text, decimal):
        return "number", numbers, decimal
    if "." in decimals and table.separator != ";" and neighbours_show(table, "number") != ",":
        return ("number", numbers, ".") if decimal == "." else None
    if not bulk.matches(text, r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?\s*$"):
        return "number", numbers, decimal
    return None


def describe(name: str, kind: Quantity, values: Floats, decimal: str = ".") -> Column:
    """The column for values that have been read."""
    largest = max(values.max(), -values.min()) if len(values) else 0.0
    gaps = 0
    if largest != largest:
        gaps = int(np.count_nonzero(np.isnan(values)))
        largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
    if kind == "date":
        return Column(name, kind, gaps=gaps, timed=not is_whole(values / DAY))
    marks = "" if is_whole(values) else decimal
    fraction, large = bool(0 < largest <= 1), bool(largest >= 1000)
    return Column(
        name, kind, gaps=gaps, decimal=decimal, marks=marks, fraction=fraction, large=large
    )


def is_whole(values: Floats) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:64], values))


def first_infinite(values: Floats) -> int | None:
    infinite = np.isinf(values)
    return int(infinite.argmax()) if infinite.any() else None


def without_infinity(table: Table, name: str, values: Floats, lenient: bool, advice: str) -> Floats:
    if (row := first_infinite(values)) is None:
        return values
    if not lenient:
        raise table.fault(name, row, f"is infinite. {advice}")
    return np.where(np.isinf(values), np.nan, values)


def learn_quantity(
    table: Table, name: str, survey: Survey, notes: list[str], unit: str = ""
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
        column = replace(describe(name, "date", values), date_order=order, marks=dotted)
    else:
        _check_one_currency(table, name, survey, texts)
        column, values = _learn_numbers(name, survey, texts, convention or ".", unit, values)
    if any(survey.strays):
        row, count = survey.distinct.first_row(survey.strays), survey.distinct.counts[survey.strays]
        notes.append(
            f"Read {counted(int(count.sum()), 'cell')} of stray text in column {quoted(name)} as "
            f"gaps ({table.place(row)}: {quoted(table.cells_of(name)[row])})."
        )
    return replace(column, lenient=any(survey.strays)), values


def _learn_numbers(
    name: str, survey: Survey, texts: list[str], decimal: str, unit: str, values: Floats
) -> tuple[Column, Floats]:
    written = "".join(texts)
    column = describe(name, "number", values, decimal)
    if "%" in written or "％" in written:
        distinct = survey.distinct
        bare = distinct.spread([not re.search("[%％]", str(v)) for v in distinct.values], False)
        fraction = describe(name, "number", values[bare]).fraction
        column = replace(column, fraction=fraction)
        if fraction:
            values = Survey.of("number", distinct, unit, True).values(decimal)
    group = "," if decimal == "." else "."
    marks = column.marks + (group if group in written else "")
    return replace(column, marks=marks, unit=unit), values


def _check_one_currency(table: Table, name: str, survey: Survey, texts: list[str]) -> None:
    signs = list(dict.fromkeys(_CURRENCY.findall("\n".join(texts))))
    symbols = [sign for sign in signs if len(sign) == 1]
    for alike in (symbols, [sign for sign in signs if len(sign) == 3 and sign.isalpha()]):
        if len(alike) > 1:
            row = survey.distinct.first_row([alike[1] in str(v) for v in survey.distinct.values])
            problem = f"is in another currency than the {alike[0]} above it. Convert the amounts."
            raise table.fault(name, row, problem)


def encode_quantity(table: Table, name: str, column: Column) -> Floats:
    """A column's floats under a model's column."""
    kind: Quantity = "date" if column.kind == "date" else "number"
    raw = table.cells_of(name)
    found = stored(raw)
    if found is None and (text := bulk.varied_text(raw)) is not None:
        read = plain(table, text, column.decimal)
        found = read and read[:2]
    if found and found[0] == kind:
        return without_infinity(table, name, found[1], column.lenient, "Mend or empty the cell.")
    survey = Survey.of(kind, Distinct.of(raw), column.unit, column.fraction)
    if any(survey.strays) and not column.lenient:
        problem = f"is not a {kind}, as it must be for this model. Mend or empty the cell."
        raise table.fault(name, survey.distinct.first_row(survey.strays), problem)
    return survey.values(settle(table, name, survey, column))
