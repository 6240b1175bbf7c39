"""Read a table as a model's schema says, for scoring."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.dataset import Dataset, read_groups, read_texts
from chefboost_like.table.infer.derive import derive
from chefboost_like.table.infer.levels import encode_category
from chefboost_like.table.infer.quantities import parse_as
from chefboost_like.table.infer.target import encode_target, usable_rows
from chefboost_like.table.schema import UNSEEN, WEIGHT, Column, Schema, column_in_role
from chefboost_like.table.table import Table
from chefboost_like.threads import parallel_map
from chefboost_like.wording import counted, quoted


@dataclass(frozen=True)
class Encoded:
    """Features as in a Dataset, and for each column that has any, its rows with an unseen level."""

    features: list[Array]
    rows: int
    unseen: dict[str, int]


def encode(table: Table, schema: Schema, *, strict: bool = False) -> Encoded:
    """One row for each row of the table. Columns match by name, and extra ones are ignored."""
    names = _match(table, schema, [col.name for col in schema.columns if col.kind != "unused"])
    unseen = {column.name: 0 for column in schema.columns}

    def encode_column(column: Column) -> Array:
        if column.kind in ("unused", "text"):
            return np.empty(0)
        name = names[column.name]
        if column.kind != "category":
            return parse_as(table, name, column).values
        codes, has_unseen = encode_category(table.cells_of(name), column)
        if has_unseen:
            unseen[column.name] = int(np.count_nonzero(codes == UNSEEN))
            if strict:
                table.refuse(name, codes == UNSEEN, "is a level that the model has not seen")
        return codes

    features = parallel_map(encode_column, schema.columns, table.threads)
    texts = {i: table.cells_of(names[schema.columns[i].name]) for i in schema.word_sources}
    features += derive(schema, features, texts)
    unseen = {name: rows for name, rows in unseen.items() if rows}
    return Encoded(features, len(table), unseen)


def encode_labelled(
    table: Table,
    schema: Schema,
    *,
    weight: str | Literal[False] | None = None,
    group: str | None = None,
) -> Dataset:
    """The rows that have a target, for validation, evaluation or more training.

    Unless `weight` is given, the model's own weight column is used if the table has it.
    """
    table = table.without_totals()
    notes = list(table.notes)
    if weight is None:
        weight = column_in_role(WEIGHT, schema, table.names)
        if weight:
            notes.append(f"Weighted the rows of {table.title} by {quoted(weight)}, as in training.")
    table, target, weights = labelled_rows(table, schema, weight or None, notes)
    encoded = encode(table, schema)
    notes += unseen_notes(encoded.unseen, f" of {table.title}")
    groups = read_groups(table, group)
    data = Dataset(schema, encoded.features, target, weights, notes, groups)
    return replace(data, locate=table.locator(), texts=read_texts(table, schema))


def unseen_notes(unseen: Mapping[str, int], where: str = "") -> list[str]:
    return [
        f"Column {quoted(name)} has a level unseen in training in {counted(count, 'row')}{where}."
        for name, count in unseen.items()
    ]


def labelled_rows(
    table: Table, schema: Schema, weight: str | None, notes: list[str]
) -> tuple[Table, Floats, Floats | None]:
    """The rows that have a target and count for something, their targets and their weights."""
    name = _match(table, schema, [schema.target.name])[schema.target.name]
    if not len(table):
        raise TableError(f"{table.title} has no rows")
    target = encode_target(table, name, schema)
    weight = None if weight is None else table.find(weight)
    keep, weights = usable_rows(table, name, target, weight, notes)
    return table.where(keep), target[keep], weights


def _match(table: Table, schema: Schema, needed: list[str]) -> dict[str, str]:
    """The table's name for each of the model's columns that it has."""
    names = match_names([col.name for col in (*schema.columns, schema.target)], table.names)
    if missing := [name for name in needed if name not in names]:
        raise table.lacks(missing, sorted(set(table.names) - set(names.values())))
    return names
