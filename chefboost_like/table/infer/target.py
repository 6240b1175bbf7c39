"""The target and the weights, and the rows that are left out for want of them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Flags, Floats
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import MISSING_WORDS, canonical, number_readings
from chefboost_like.table import bulk
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import kinds, quantities
from chefboost_like.table.infer.conventions import Survey, is_filled
from chefboost_like.table.infer.levels import (
    code_type,
    encode_category,
    learn_category,
    learn_given_labels,
)
from chefboost_like.table.options import MAX_CLASSES
from chefboost_like.table.schema import UNSEEN, Column, Label, Schema
from chefboost_like.table.table import Table
from chefboost_like.wording import counted, listed, quoted

_MEND = "Mend or empty the cell."
_MEND_OR_CLASSES = "Mend or empty the cell, or give --task classification if these are classes."


def learn_target(
    table: Table, name: str, task: str, notes: list[str]
) -> tuple[Column, tuple[Label, ...], Floats]:
    """The target's column, its labels, and each row's value or class (NaN if it has none).

    Spellings of a class are merged in a file, and never in a table that has no file as its origin.
    """
    numbers = _as_numbers(table, name, task)
    if numbers is None:
        return _learn_classes(table, name, notes)
    column, values = numbers
    if task != "classification":
        _check_finite(table, name, values)
    missing = np.isnan(values)
    if task == "regression" or (task == "auto" and not _only_zero_and_one(values)):
        return replace(column, n_missing=0), (), values
    if missing.any():
        column, labels, values[~missing] = _learn_classes(table.where(~missing), name, notes)
        return column, labels, values
    return _learn_classes(table, name, notes)


def _check_finite(table: Table, name: str, values: Floats) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        raise table.fault(name, int(infinite.argmax()), f"is infinite. {_MEND}")


def _only_zero_and_one(values: Floats) -> bool:
    return all(((p == 0) | (p == 1) | np.isnan(p)).all() for p in (values[:64], values))


def _as_numbers(table: Table, name: str, task: str) -> tuple[Column, Floats] | None:
    """The target as numbers in an array of its own, or None if it holds classes."""
    cells = table.cells_of(name)
    if cells.dtype.kind == "c":
        raise TableError(f"the target {quoted(name)} holds complex numbers")
    if isinstance(cells, pd.Categorical) and task != "regression":
        return None
    if (values := bulk.stored_numbers(cells)) is not None:
        return quantities.describe(name, "number", values), values.copy()
    text = bulk.varied_text(cells)
    read = None if text is None else quantities.plain(table, text)
    if read and read[0] == "number":
        return quantities.describe(name, "number", read[1], read[2]), read[1].copy()
    survey = kinds.survey_text(Distinct.of(cells), True)
    assert survey is not None
    if not _is_numeric(table, name, task, survey):
        return None
    return quantities.learn_quantity(table, name, survey, [])


def _is_numeric(table: Table, name: str, task: str, survey: Survey) -> bool:
    if survey.kind == "date":
        if task == "classification" or (task == "auto" and any(survey.strays)):
            return False
        raise TableError(
            f"the target {quoted(name)} holds dates. Name another column with --target, or give "
            f"--task classification if they are classes."
        )
    if not any(survey.strays):
        # With no number among them, NA, None and Inf are classes.
        words = not any(survey.finite) and task != "regression"
        return not words and not (task == "auto" and kinds.holds_codes(survey))
    if task == "regression":
        problem = "is not a number, as the target of a regression must be. " + _MEND_OR_CLASSES
        raise table.fault(name, survey.distinct.first_row(survey.strays), problem)
    if task == "auto" and kinds.is_mostly_quantities(survey):
        raise kinds.stray_text(table, name, survey, _MEND_OR_CLASSES)
    return False


def _learn_classes(
    table: Table, name: str, notes: list[str]
) -> tuple[Column, tuple[Label, ...], Floats]:
    distinct = Distinct.of(table.cells_of(name))
    if table.origin:
        column, codes = learn_category(table, name, distinct, notes)
    else:
        column, codes = learn_given_labels(table, name, distinct)
    if len(column.levels) > MAX_CLASSES:
        raise TableError(
            f"the target {quoted(name)} has {len(column.levels):,} classes; the limit is "
            f"{MAX_CLASSES:,}. Name another column with --target, or give --task regression."
        )
    labels = _labels(column, distinct)
    order = sorted(range(len(labels)), key=_sort_keys(column.levels).__getitem__)
    index = np.full(len(labels) + 1, np.nan)
    index[np.array(order, code_type(len(labels))) + 1] = np.arange(len(labels))
    column = replace(column, levels=tuple(column.levels[at] for at in order), n_missing=0)
    return column, tuple(labels[at] for at in order), index[codes]


def _labels(column: Column, distinct: Distinct) -> list[Label]:
    """Each level as it was written: the commonest of the values that give its own text."""
    best: dict[int, tuple[tuple[bool, int], Any]] = {}
    for value, count in zip(distinct.values, distinct.counts.tolist(), strict=True):
        if count and (code := column.code_of(value)) > 0:
            rank = (canonical(value) == column.texts[code], count)
            if code not in best or rank > best[code][0]:
                best[code] = rank, value
    return [_as_label(best[code][1], column.levels[code - 1]) for code in sorted(best)]


def _as_label(value: Any, level: str) -> Label:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    return level if str(value) == level else str(value).strip()


def _sort_keys(levels: tuple[str, ...]) -> list[Any]:
    readings = [number_readings(level) for level in levels]
    if not all(map(is_filled, readings)):
        return list(levels)
    return [
        (next(iter(found.values())), level) for found, level in zip(readings, levels, strict=True)
    ]


def check_classes(name: str, labels: tuple[Label, ...]) -> None:
    if len(labels) == 1:
        numeric = is_filled(number_readings(labels[0]))
        raise TableError(
            f"the target {quoted(name)} has only one class, {quoted(labels[0])}, so there is "
            f"nothing to tell apart. Name another column with --target"
            f"{', or give --task regression' * numeric}."
        )


def encode_target(table: Table, name: str, schema: Schema) -> Floats:
    """Each row's value or class under a model's target, with NaN where it has none."""
    if not schema.labels:
        values = quantities.encode_quantity(table, name, schema.target)
        _check_finite(table, name, values)
        return values
    codes, _ = encode_category(table.cells_of(name), schema.target)
    unknown = codes == UNSEEN
    if unknown.any() and all(is_filled(number_readings(label)) for label in schema.labels):
        distinct = Distinct.of(table.cells_of(name))
        words = [(canonical(value) or "").lower() in MISSING_WORDS for value in distinct.values]
        unknown &= ~distinct.spread(words, False)
    if unknown.any():
        problem = f"is not one of the model's classes, which are {listed(schema.labels)}"
        raise table.fault(name, int(unknown.argmax()), problem)
    return np.where(codes > 0, codes - 1.0, np.nan)


def read_weights(table: Table, name: str, needed: Flags) -> Floats:
    """The rows' weights. Only the needed rows must have one."""
    values = bulk.stored_numbers(table.cells_of(name))
    if values is None:
        survey = Survey.of(Column(name, "number"), Distinct.of(table.cells_of(name)))
        _, values = quantities.learn_quantity(table, name, survey, [])
    bad = needed & ~((values >= 0) & (values < np.inf))
    if bad.any():
        problem = "cannot be a weight: each row needs a finite number that is not negative"
        raise table.fault(name, int(bad.argmax()), problem)
    return values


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
    weights = read_weights(table, weight, keep)
    _note_left_out(table, keep & (weights == 0), "a weight of zero", notes)
    keep &= weights > 0
    if not keep.any():
        raise TableError(f"{table.title} has no rows to use: every weight is zero")
    return keep, weights[keep]


def _note_left_out(table: Table, rows: Flags, reason: str, notes: list[str]) -> None:
    if count := int(np.count_nonzero(rows)):
        first = f"{'first: ' * (count > 1)}{table.place(int(rows.argmax()))}"
        notes.append(f"Left out {counted(count, 'row')} with {reason} ({first}).")
