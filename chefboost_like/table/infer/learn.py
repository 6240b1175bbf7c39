"""Decide what each column of a training table is, and read it so."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array
from chefboost_like.errors import OptionError, TableError
from chefboost_like.table import bulk
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import kinds, quantities
from chefboost_like.table.infer.levels import declared_order, learn_category
from chefboost_like.table.infer.spellings import Sampler, TargetSample
from chefboost_like.table.infer.target import check_classes, learn_target, usable_rows
from chefboost_like.table.options import DEFAULT_FORMAT, Format, Roles
from chefboost_like.table.parallel import map_columns
from chefboost_like.table.roles import GROUP, WEIGHT, locator, read_groups
from chefboost_like.table.schema import Column, Schema
from chefboost_like.table.table import Table
from chefboost_like.wording import quoted

IDENTIFIER = "an identifier, with a different value in nearly every row"
EMPTY, IGNORED = "it is empty", "ignored as asked"
_UNUSED_ROLES = {"ignore": IGNORED, "weight": WEIGHT, "group": GROUP}
_ADVICE = (
    "Mend the cell, or name the column with --numeric to read such cells as gaps, with "
    "--categorical to read it as levels, or with --ignore."
)

type Feature = tuple[Column, Array]


def learn(table: Table, roles: Roles, format: Format = DEFAULT_FORMAT) -> Dataset:
    """Type a table's columns. Rows with no target or no weight play no part in that."""
    table = _with_format(table, format)
    _check_shape(table)
    weight = None if roles.weight is None else table.find(roles.weight)
    name = table.names[-1] if roles.target is None else table.find(roles.target)
    role_of = roles_by_name(table, roles, name, weight)
    task = task_of(roles.task, role_of.pop(name, ""))
    notes, merges = list(table.notes), list[str]()
    target, labels, values = learn_target(table, name, task, merges)
    keep, weights = usable_rows(table, name, values, weight, notes)
    if not keep.all():
        table, merges = table.where(keep), []
        values = values[keep]
        if labels:  # a class may have had only rows of no weight
            target, labels, values = learn_target(table, name, "classification", merges)
    check_classes(name, labels)
    notes += merges
    names = [other for other in table.names if other != name]
    alone = sum(role_of.get(other) not in _UNUSED_ROLES for other in names) == 1
    said: dict[str, list[str]] = {other: [] for other in names}
    sampler = cache(lambda: TargetSample.of(table, values, bool(labels)))

    def learn_column(at: str) -> Feature:
        return _learn_column(table, at, role_of.get(at, ""), alone, sampler, said[at])

    read = map_columns(table, learn_column, names)
    notes += [note for column_notes in said.values() for note in column_notes]
    schema = Schema(tuple(column for column, _ in read), target, labels)
    features = [feature for _, feature in read]
    groups = None if roles.group is None else read_groups(table, roles.group)
    return Dataset(schema, features, values, weights, notes, groups, locate=locator(table))


def _with_format(table: Table, format: Format) -> Table:
    given = {key: value for key, value in vars(format).items() if value is not None}
    return replace(table, format=replace(table.format, **given)) if given else table


def _check_shape(table: Table) -> None:
    if len(table.names) == 1 and table.separator:
        raise TableError(
            f"{table.title} is not a table that can be learnt from: it has only one column, "
            f"{quoted(table.names[0])}. If its fields are split by an unusual character, give "
            f"--separator."
        )
    if not len(table):
        raise TableError(f"{table.title} has no rows")
    if len(table.names) < 2:
        raise TableError(f"{table.title} needs a target and at least one other column")


def roles_by_name(table: Table, roles: Roles, target: str, weight: str | None) -> dict[str, str]:
    role_of = {} if weight is None else {weight: "weight"}
    if roles.group is not None and role_of.setdefault(table.find(roles.group), "group") != "group":
        raise OptionError(f"column {quoted(weight)} is given to both --weight and --group")
    for role in ("ignore", "categorical", "numeric"):
        for name in map(table.find, getattr(roles, role)):
            first = role_of.setdefault(name, role)
            if first != role and "ignore" not in (first, role):
                raise OptionError(f"column {quoted(name)} is given to both --{first} and --{role}")
    if role_of.get(target) in _UNUSED_ROLES:
        raise OptionError(
            f"column {quoted(target)} is the target, so it cannot be given to "
            f"--{role_of[target]}. Name another target with --target."
        )
    return role_of


def task_of(task: str, role: str) -> str:
    implied = {"categorical": "classification", "numeric": "regression"}
    return implied.get(role, task) if task == "auto" else task


def _unused(name: str, why: str) -> Feature:
    return Column(name, "unused", note=why), np.empty(0)


def _learn_column(
    table: Table, name: str, role: str, alone: bool, sampler: Sampler, notes: list[str]
) -> Feature:
    if role in _UNUSED_ROLES:
        return _unused(name, _UNUSED_ROLES[role])
    column, feature = _read_column(table, name, role, alone, sampler, notes)
    if column.n_missing == len(table):
        return _unused(name, EMPTY)
    if column.kind == "number" and not role and kinds.is_identifier_number(name, feature):
        column, feature = _unused(name, IDENTIFIER)
    if column.kind == "unused":
        notes.append(
            f"Column {quoted(name)} is not used: it looks like an identifier. Name it with "
            f"--categorical or --numeric to use it."
        )
    return column, feature


def _read_column(
    table: Table, name: str, role: str, alone: bool, sampler: Sampler, notes: list[str]
) -> Feature:
    cells = table.cells_of(name)
    if cells.dtype.kind == "c":
        raise TableError(f"column {quoted(name)} holds complex numbers")
    order = declared_order(cells)
    labelled = bool(order) or isinstance(cells, pd.Categorical) or cells.dtype.kind == "b"
    if role == "categorical" or (labelled and not role):
        return learn_category(table, name, Distinct.of(cells), notes, sampler, order)
    if found := quantities.stored(cells):
        if role or not kinds.is_too_long(cells, found[1]):
            return quantities.describe(name, *found), found[1]
    elif (text := bulk.varied_text(cells)) is not None:
        read = quantities.plain(table, text)
        if read and (role or read[0] == "date" or not kinds.text_holds_codes(text, read[1])):
            return quantities.describe(name, *read), read[1]
    return _read_text(table, name, Distinct.of(cells), bool(role), alone, sampler, notes)


def _read_text(
    table: Table,
    name: str,
    distinct: Distinct,
    forced: bool,
    alone: bool,
    sampler: Sampler,
    notes: list[str],
) -> Feature:
    survey = kinds.survey_text(distinct, forced)
    if survey and forced and not any(survey.filled) and any(survey.strays):
        problem = "is not a number, and nor is any other cell. Take the column off --numeric."
        raise table.fault(name, distinct.first_row(survey.strays), problem)
    if survey and (forced or not kinds.holds_codes(survey)):
        if forced or not any(survey.strays):
            return quantities.learn_quantity(table, name, survey, notes)
        slip = kinds.is_mostly_quantities(survey) and not kinds.is_short_code_list(survey)
        if slip and not kinds.has_identifier_name(name):
            raise kinds.stray_text(table, name, survey, _ADVICE)
    if kinds.is_identifier_text(distinct, alone):
        return _unused(name, IDENTIFIER)
    return learn_category(table, name, distinct, notes, sampler)
