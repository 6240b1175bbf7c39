"""The target and the weights, and the rows that are left out for want of them."""

import math
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Flags, Floats
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import MISSING_WORDS, number_readings
from chefboost_like.table import vectorized
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import forms, kinds
from chefboost_like.table.infer.column import learn_column
from chefboost_like.table.infer.conventions import ColumnReadings, is_filled
from chefboost_like.table.infer.levels import encode_category
from chefboost_like.table.infer.quantities import (
    FIRST_ROWS,
    Parsed,
    parse_as,
    parse_text,
    parse_vectorized,
)
from chefboost_like.table.infer.spellings import differ_in_case
from chefboost_like.table.infer.summary import ColumnSummary, summarise_category, summarise_quantity
from chefboost_like.table.options import MAX_CLASSES
from chefboost_like.table.schema import UNSEEN, Column, Label, Schema
from chefboost_like.table.table import Table, repeated
from chefboost_like.wording import counted, listed, quoted

_FEW_CLASSES = 20  # more times or durations than this are amounts
_INFINITE = "is infinite. Mend or empty the cell."
_MEND_OR_CLASSES = "Mend or empty the cell, or give --task classification if these are classes."


def learn_target(
    table: Table, name: str, task: str, notes: list[str]
) -> tuple[Column, tuple[Label, ...], Floats]:
    """The target's column, its labels, and each row's value or class (NaN if it has none)."""
    parsed = _as_numbers(table, name, task)
    if parsed is None:
        return _read_classes(table, name, notes)
    values = parsed.values.copy()
    if task != "classification":
        table.refuse(name, np.isinf(values), _INFINITE)
    if task == "regression" or (task == "auto" and not _only_zero_and_one(values)):
        draft = Column(name, "number", form=parsed.form)
        column = learn_column(draft, summarise_quantity(table, name, parsed), [])
        return replace(column, n_missing=0), (), values
    present = ~np.isnan(values)
    column, labels, values[present] = _read_classes(table.where(present), name, notes)
    return column, labels, values


def _only_zero_and_one(values: Floats) -> bool:
    parts = (values[:FIRST_ROWS], values)
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts)


def _as_numbers(table: Table, name: str, task: str) -> Parsed | None:
    """The target as numbers, or None if it holds classes."""
    cells = table.cells_of(name)
    if cells.dtype.kind == "c":
        raise TableError(f"the target {quoted(name)} holds complex numbers")
    if isinstance(cells, pd.Categorical) and task != "regression":
        return None
    parsed = parse_vectorized(table, name)
    if parsed and parsed.kind == "number":
        return parsed
    distinct = Distinct.of(cells)
    is_amount = task == "regression" or (task == "auto" and len(distinct) > _FEW_CLASSES)
    # A timedelta is predicted in seconds.
    in_seconds = any(isinstance(value, timedelta) for value in distinct.sample(FIRST_ROWS))
    if is_amount and not in_seconds and (hours := forms.as_hours(table, name, distinct)):
        return hours
    readings = kinds.quantity_readings(distinct, forced=True)
    if readings and _is_numeric(table, name, task, readings):
        return parse_text(table, name, readings)
    return None


def _is_numeric(table: Table, name: str, task: str, readings: ColumnReadings) -> bool:
    if readings.kind == "date":
        if task == "classification" or (task == "auto" and any(readings.strays)):
            return False
        raise TableError(
            f"the target {quoted(name)} holds dates. Name another column with --target, or give "
            f"--task classification if they are classes."
        )
    if not any(readings.strays):
        # With no number among them, NA, None and Inf are classes.
        words = not any(readings.finite) and task != "regression"
        return not words and not (task == "auto" and kinds.holds_codes(readings))
    if task == "regression":
        problem = "is not a number, as the target of a regression must be. " + _MEND_OR_CLASSES
        raise table.fault(name, readings.distinct.first_row(readings.strays), problem)
    if task == "auto" and kinds.is_mostly_quantities(readings):
        raise kinds.stray_text(table, name, readings, _MEND_OR_CLASSES)
    return False


def _read_classes(
    table: Table, name: str, notes: list[str]
) -> tuple[Column, tuple[Label, ...], Floats]:
    distinct = Distinct.of(table.cells_of(name))
    summary = summarise_category(table, name, distinct)
    column, labels = learn_classes(name, summary, bool(table.origin), notes)
    classes = [code - 1 if code > 0 else np.nan for code in map(column.code_of, distinct.values)]
    return column, labels, distinct.per_row(classes, np.nan, float)


def learn_classes(
    name: str, summary: ColumnSummary, from_file: bool, notes: list[str]
) -> tuple[Column, tuple[Label, ...]]:
    """The target's column and its sorted labels. Spellings of a class are merged only in a file."""
    summary.orders.clear()  # classes are sorted, whatever order their type declares
    if from_file:
        column = learn_column(Column(name, "category"), summary, notes)
    else:
        column = _given_classes(name, summary)
    if len(column.levels) > MAX_CLASSES:
        raise TableError(
            f"the target {quoted(name)} has {len(column.levels):,} classes; the limit is "
            f"{MAX_CLASSES:,}. Name another column with --target, or give --task regression."
        )
    column = replace(column, levels=_sorted_classes(column.levels), n_missing=0)
    return column, tuple(_labels(column, summary))


def _given_classes(name: str, summary: ColumnSummary) -> Column:
    """A target from Python, in which each distinct value is a class."""
    uses = Counter(text for text, _ in summary.counts)
    # A string keeps the spaces or the ".0" that tell it from another value.
    levels = sorted(
        str(value) if uses[text] > 1 and isinstance(value, str) else text
        for text, value in summary.counts
    )
    if twice := repeated(levels):
        raise TableError(
            f"the target {quoted(name)} has the class {quoted(twice[0])} in two types, such as "
            f"text and number. Give all labels one type."
        )
    return Column(name, "category", tuple(levels), exact_case=differ_in_case(levels))


def _labels(column: Column, summary: ColumnSummary) -> list[Label]:
    """Each level as it was written: the commonest of the values that give its own text."""
    best: dict[int, tuple[tuple[bool, int], Any]] = {}
    for (text, value), count in summary.counts.items():
        code = column.code_of(value)
        rank = (text == column.texts[code], count)
        if code not in best or rank > best[code][0]:
            best[code] = (rank, value)
    return [_as_label(best[code][1], column.levels[code - 1]) for code in sorted(best)]


def _as_label(value: Any, level: str) -> Label:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    return level if str(value) == level else str(value).strip()


def _sorted_classes(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted levels, put in the order of their values if they are all numbers."""
    if not _are_numbers(levels):
        return levels
    return tuple(sorted(levels, key=lambda level: next(iter(number_readings(level).values()))))


def _are_numbers(labels: tuple[Label, ...]) -> bool:
    return all(is_filled(number_readings(label)) for label in labels)


def check_classes(name: str, labels: tuple[Label, ...]) -> None:
    if len(labels) == 1:
        advice = ", or give --task regression" if _are_numbers(labels) else ""
        raise TableError(
            f"the target {quoted(name)} has only one class, {quoted(labels[0])}, so there is "
            f"nothing to tell apart. Name another column with --target{advice}."
        )


def encode_target(table: Table, name: str, schema: Schema) -> Floats:
    """Each row's value or class under a model's target, with NaN where it has none."""
    if not schema.labels:
        values = parse_as(table, name, schema.target).values
        table.refuse(name, np.isinf(values), _INFINITE)
        return values
    codes, _ = encode_category(table.cells_of(name), schema.target)
    unknown = codes == UNSEEN
    if unknown.any():
        problem = f"is not one of the model's classes, which are {listed(schema.labels)}"
        table.refuse(name, unknown & _has_class(table, name, schema), problem)
    return np.where(codes > 0, codes - 1.0, np.nan)


def _has_class(table: Table, name: str, schema: Schema) -> Flags:
    """Which rows hold a class, known or not. Among numbers, a word such as NA is none."""
    missing = MISSING_WORDS if _are_numbers(schema.labels) else {""}
    distinct = Distinct.of(table.cells_of(name))
    return distinct.per_row([(text or "").lower() not in missing for text in distinct.texts], False)


def _read_weights(table: Table, name: str, needed: Flags) -> Floats:
    """The rows' weights. Only the needed rows must have one."""
    values = vectorized.stored_numbers(table.cells_of(name))
    if values is None:
        readings = ColumnReadings.of(Column(name, "number"), Distinct.of(table.cells_of(name)))
        values = parse_text(table, name, readings).values
    problem = "cannot be a weight: each row needs a finite number that is not negative"
    table.refuse(name, needed & ~((values >= 0) & (values < np.inf)), problem)
    return values


def usable(table: Table, schema: Schema, weight: str | None) -> Table:
    """The rows of one part of a table that have a target and a weight. There may be none."""
    name = table.find(schema.target.name)
    if schema.labels:
        keep = _has_class(table, name, schema)
    else:
        keep = ~np.isnan(parse_as(table, name, schema.target).values)
    if weight and keep.any():
        keep &= _read_weights(table, table.find(weight), keep) > 0
    return table.where(keep)


def usable_rows(
    table: Table, name: str, target: Floats, weight: str | None, notes: list[str]
) -> tuple[Flags, Floats | None]:
    """Which rows have a target and count for something, and the weights of those rows."""
    keep = ~np.isnan(target)
    _note_left_out(table, ~keep, "no target", notes)
    if not keep.any():
        raise TableError(f"{table.title} has no rows with a value for the target {quoted(name)}")
    if weight is None:
        return keep, None
    weights = _read_weights(table, weight, keep)
    _note_left_out(table, keep & (weights == 0), "a weight of zero", notes)
    keep &= weights > 0
    if not keep.any():
        raise TableError(f"{table.title} has no rows to use: every weight is zero")
    return keep, weights[keep]


def _note_left_out(table: Table, rows: Flags, reason: str, notes: list[str]) -> None:
    count = int(np.count_nonzero(rows))
    if count:
        place = table.place(int(rows.argmax()))
        first = f"first: {place}" if count > 1 else place
        notes.append(f"Left out {counted(count, 'row')} with {reason} ({first}).")
