"""A saved schema, with the levels that a new training table adds."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from chefboost_like.table.cells import canonical
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.encode import encode
from chefboost_like.table.levels import learn_category
from chefboost_like.table.schema import GAP, UNSEEN, Column, Schema
from chefboost_like.table.table import Table


def widen(schema: Schema, table: Table) -> Schema:
    """New levels come after the known ones, so the saved trees' codes keep their meaning."""
    encoded, columns = encode(table, schema), []
    for column, codes in zip(schema.columns, encoded.features, strict=True):
        if column.name in encoded.unseen:
            rows = table.where(codes == UNSEEN)
            new, _ = learn_category(rows, column.name, Distinct.of(rows.cells_of(column.name)), [])
            column = with_levels(column, new, Distinct.of(table.cells_of(column.name)).values)
        columns.append(column)
    return replace(schema, columns=tuple(columns))


def with_levels(column: Column, new: Column, values: Iterable[Any]) -> Column:
    """`values` are all that the new table has in the column."""
    spellings = {**new.spellings, **column.spellings}
    if new.exact_case and not column.exact_case:  # what was matched in any case must still match
        texts = sorted(filter(None, map(canonical, values)))
        known = ((text, column.texts[max(column.code_of(text), GAP)]) for text in texts)
        spellings |= {text: level for text, level in known if level and level != text}
    return replace(
        column,
        levels=column.levels + new.levels,
        spellings=spellings,
        exact_case=column.exact_case or new.exact_case,
    )
