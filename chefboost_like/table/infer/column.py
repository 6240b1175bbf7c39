"""Learns one column: its cells show its kind, and its summary gives all the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import FIRST_YEAR
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import forms, kinds, periods
from chefboost_like.table.infer.codes import are_codes, code_note
from chefboost_like.table.infer.conventions import ColumnReadings
from chefboost_like.table.infer.levels import learn_levels, training_codes
from chefboost_like.table.infer.quantities import Parsed, parse_as, parse_text, parse_vectorized
from chefboost_like.table.infer.spellings import Sampler
from chefboost_like.table.infer.summary import (
    ColumnSummary,
    declared_order,
    summarise_category,
    summarise_quantity,
)
from chefboost_like.table.infer.years import first_year, moved_years
from chefboost_like.table.infer.zones import usual_zone
from chefboost_like.table.schema import EMPTY, IDENTIFIER, Column
from chefboost_like.table.table import Table
from chefboost_like.wording import counted, quoted

_ADVICE = (
    "Mend the cell, or name the column with --numeric to read such cells as gaps, with "
    "--categorical to read it as levels, or with --ignore."
)


class Feature(NamedTuple):
    column: Column
    values: Array


def learn_column(
    draft: Column, summary: ColumnSummary, notes: list[str], sampler: Sampler | None = None
) -> Column:
    """The schema of a column, from the summary of all its rows.

    The draft gives the name, kind and form, and the convention where a table's parts disagree.
    """
    name = draft.name
    if draft.kind == "unused":
        return draft
    if draft.kind == "category":
        return learn_levels(name, summary, notes, sampler)
    if summary.n_stray:
        notes.append(
            f"Read {counted(summary.n_stray, 'cell')} of stray text in column {quoted(name)} as "
            f"gaps ({summary.first_stray})."
        )
    convention = min(summary.conventions) if len(summary.conventions) == 1 else ""
    column = Column(name, draft.kind, n_missing=summary.n_missing, lenient=summary.n_stray > 0)
    column = replace(column, form=draft.form)
    if draft.kind == "date":
        first = first_year(summary.years)
        if moved := moved_years(summary.years, first):
            notes.append(
                f"Read the two-digit years in column {quoted(name)} as {moved}. If that is wrong, "
                f"write them with four digits."
            )
        zone = usual_zone(summary.zones, summary.has_times)
        return replace(
            column,
            date_order=convention or draft.date_order,
            marks="".join(summary.marks),
            timed=summary.has_times if zone else summary.has_fraction,
            zone=zone,
            first_year=first,
        )
    if draft.form:
        return replace(column, largest=summary.largest)
    decimal = convention or draft.decimal
    marks = decimal if summary.has_fraction else ""
    marks += "".join(summary.marks - {decimal})
    unit = min(summary.units, default="")
    return replace(column, decimal=decimal, marks=marks, unit=unit, largest=summary.largest)


def learn_feature(
    table: Table,
    name: str,
    role: str,
    notes: list[str],
    sampler: Sampler | None = None,
    *,
    alone: bool = False,
    may_be_identifier: bool = True,
    may_be_codes: bool = False,
) -> Feature:
    """Learn a column that is in memory, and read it. It is `alone` if it is the only feature."""
    read = _read(table, name, role)
    may_be_identifier = may_be_identifier and not role
    if isinstance(read, Distinct):
        is_text = not is_categorical(table, name)
        if may_be_identifier and is_text and kinds.is_identifier_text(read, alone):
            notes += periods.identifier_notes(name, read)
            return unused(name, IDENTIFIER)
        summary = summarise_category(table, name, read)
        column = learn_column(Column(name, "category"), summary, notes, sampler)
        values: Array = training_codes(read, column)
        if not role and is_text:
            notes += forms.stray_notes(name, summary.texts)
    else:
        summary = summarise_quantity(table, name, read)
        column = learn_column(Column(name, read.kind, form=read.form), summary, notes)
        has_short_years = any(year < 100 for year in summary.years)
        values = read.values
        if column.zone or (has_short_years and column.first_year != FIRST_YEAR):
            values = _read_again(table, column, read)
    if column.n_missing == len(table):
        return unused(name, EMPTY)
    if may_be_identifier and column.kind == "number" and kinds.is_identifier_number(name, values):
        return unused(name, IDENTIFIER)
    if may_be_codes and are_codes(column, summary, sampler):
        notes.append(code_note(name))
        return learn_feature(table, name, "categorical", notes, sampler)
    return Feature(column, values)


def _read_again(table: Table, column: Column, first: Parsed) -> Array:
    """A column's dates, now that its clock and its century are known."""
    if first.readings:
        return ColumnReadings.of(column, first.readings.distinct).values(first.convention)
    return parse_as(table, column.name, column).values


def unused(name: str, why: str) -> Feature:
    return Feature(Column(name, "unused", note=why), np.empty(0))


def is_categorical(table: Table, name: str) -> bool:
    """Whether the type of the cells says that they are levels."""
    cells = table.cells_of(name)
    if isinstance(cells, pd.Categorical) or cells.dtype.kind == "b":
        return True
    return bool(declared_order(cells))


def _read(table: Table, name: str, role: str) -> Parsed | Distinct:
    """The numbers or dates of a column, or its distinct values if it holds neither."""
    cells = table.cells_of(name)
    if cells.dtype.kind == "c":
        raise TableError(f"column {quoted(name)} holds complex numbers")
    if role == "categorical" or (not role and is_categorical(table, name)):
        return Distinct.of(cells)
    forced = role == "numeric"
    parsed = parse_vectorized(table, name, refuse_codes=not forced)
    if parsed:
        return forms.with_form(table, name, parsed, forced)
    distinct = Distinct.of(cells)
    if hours := forms.as_hours(table, name, distinct, forced):
        return hours
    if dates := forms.as_periods(table, name, distinct, forced):
        return dates
    readings = kinds.quantity_readings(distinct, forced)
    if readings is None or (not forced and kinds.holds_codes(readings)):
        return distinct
    if forced and not any(readings.filled) and any(readings.strays):
        problem = "is not a number, and nor is any other cell. Take the column off --numeric."
        raise table.fault(name, distinct.first_row(readings.strays), problem)
    if forced or not any(readings.strays):
        return forms.with_form(table, name, parse_text(table, name, readings), forced)
    is_slip = kinds.is_mostly_quantities(readings) and not kinds.is_short_code_list(readings)
    if is_slip and not kinds.has_identifier_name(name):
        raise kinds.stray_text(table, name, readings, _ADVICE)
    return distinct
