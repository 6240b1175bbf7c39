"""A saved schema, with the levels that a new training table adds."""

from dataclasses import replace

from chefboost_like.table.distinct import Distinct
from chefboost_like.table.encode import encode
from chefboost_like.table.levels import learn_category
from chefboost_like.table.schema import UNSEEN, Column, Schema
from chefboost_like.table.table import Table


def widen(schema: Schema, table: Table) -> Schema:
    """New levels come after the known ones, so the saved trees' codes keep their meaning."""
    encoded, columns = encode(table, schema), []
    for column, codes in zip(schema.columns, encoded.features, strict=True):
        if column.name in encoded.unseen:
            rows = table.where(codes == UNSEEN)
            new, _ = learn_category(rows, column.name, Distinct.of(rows.cells_of(column.name)), [])
            column = with_levels(column, new)
        columns.append(column)
    return replace(schema, columns=tuple(columns))


def with_levels(column: Column, new: Column) -> Column:
    return replace(
        column,
        levels=column.levels + new.levels,
        spellings={**new.spellings, **column.spellings},
        exact_case=column.exact_case or new.exact_case,
    )
