"""Learns the schema of a training table in memory, and reads the table by it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from chefboost_like.errors import OptionError, TableError
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.dataset import Dataset, read_groups, read_texts
from chefboost_like.table.infer.column import Feature, learn_feature, unused
from chefboost_like.table.infer.spellings import TargetSample
from chefboost_like.table.infer.target import check_classes, learn_target, usable_rows
from chefboost_like.table.options import DEFAULT_FORMAT, Format, Roles
from chefboost_like.table.schema import GROUP, IDENTIFIER, IGNORED, WEIGHT, Column, Schema
from chefboost_like.table.table import Table
from chefboost_like.threads import parallel_map
from chefboost_like.wording import quoted

_UNUSED_ROLES = frozendict(ignore=IGNORED, weight=WEIGHT, group=GROUP)
_IMPLIED_TASKS = frozendict(categorical="classification", numeric="regression")


def learn(
    table: Table, roles: Roles, format: Format = DEFAULT_FORMAT, *, is_sample: bool = False
) -> Dataset:
    """Rows with no target or no weight play no part. A sample may hold a single class."""
    given = {key: value for key, value in vars(format).items() if value is not None}
    table = replace(table, format=replace(table.format, **given))
    _check_shape(table)
    assigned = AssignedRoles(table, roles)
    name = assigned.target
    notes = list(table.notes)
    class_notes: list[str] = []
    target, labels, values = learn_target(table, name, assigned.task, class_notes)
    keep, weights = usable_rows(table, name, values, assigned.weight, notes)
    if not keep.all():
        table = table.where(keep)
        values = values[keep]
        if labels:  # a class may have had only rows of no weight
            class_notes = []
            target, labels, values = learn_target(table, name, "classification", class_notes)
    if not is_sample:
        check_classes(name, labels)
    notes += class_notes
    sampler = cache(lambda: TargetSample.of(table, values, bool(labels)))
    notes_of: dict[str, list[str]] = {feature: [] for feature in assigned.role_of}

    def learn_one(name: str) -> Feature:
        role = assigned.role_of[name]
        if role in _UNUSED_ROLES:
            return unused(name, _UNUSED_ROLES[role])
        may_be_codes = not is_sample and assigned.may_be_codes(name)
        feature = learn_feature(
            table,
            name,
            role,
            notes_of[name],
            sampler,
            alone=assigned.alone,
            may_be_codes=may_be_codes,
        )
        notes_of[name] += identifier_notes([feature.column])
        return feature

    learnt = parallel_map(learn_one, assigned.role_of, table.threads)
    notes += [note for column_notes in notes_of.values() for note in column_notes]
    schema = Schema(tuple(feature.column for feature in learnt), target, labels)
    features = [feature.values for feature in learnt]
    groups = read_groups(table, roles.group)
    texts = read_texts(table, schema)
    return Dataset(schema, features, values, weights, notes, groups, None, table.locator(), texts)


def identifier_notes(columns: Iterable[Column]) -> list[str]:
    return [
        f"Column {quoted(column.name)} is not used: it looks like an identifier. Name it with "
        f"--categorical or --numeric to use it."
        for column in columns
        if column.note == IDENTIFIER
    ]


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


class AssignedRoles:
    """The user's roles, matched to a table's own column names."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.weight = None if roles.weight is None else table.find(roles.weight)
        self.target = table.names[-1] if roles.target is None else table.find(roles.target)
        self.role_of = dict.fromkeys(table.names, "")  # of each column but the target
        self._assign("weight", [] if roles.weight is None else [table.find(roles.weight)])
        self._assign("group", [] if roles.group is None else [table.find(roles.group)])
        for role in ("ignore", "categorical", "numeric"):
            self._assign(role, map(table.find, getattr(roles, role)))
        target_role = self.role_of.pop(self.target)
        if target_role in _UNUSED_ROLES:
            raise OptionError(
                f"column {quoted(self.target)} is the target, so it cannot be given to "
                f"--{target_role}. Name another target with --target."
            )
        self.task = _IMPLIED_TASKS.get(target_role, "auto") if roles.task == "auto" else roles.task
        self.alone = sum(role not in _UNUSED_ROLES for role in self.role_of.values()) == 1
        self._monotone = set(match_names(list(roles.monotone), table.names).values())

    def may_be_codes(self, name: str) -> bool:
        """Whether the user has left it open if a column's numbers have an order."""
        return not self.role_of[name] and name not in self._monotone

    def _assign(self, role: str, names: Iterable[str]) -> None:
        for name in names:
            first = self.role_of[name] or role
            if first != role and "ignore" not in (first, role):
                raise OptionError(f"column {quoted(name)} is given to both --{first} and --{role}")
            self.role_of[name] = first
