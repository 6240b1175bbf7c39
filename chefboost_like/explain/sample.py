"""The rows that a model is explained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.errors import TableError
from chefboost_like.explain.words import MISSING_TEXT, NEW_LEVEL, cell_text
from chefboost_like.runtime.cells import canonical, match_names
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.infer.encode import Encoded, encode, encode_labelled, unseen_notes
from chefboost_like.table.schema import WEIGHT, Schema, column_in_role
from chefboost_like.table.table import Table
from chefboost_like.wording import counted, quoted


class Sample(NamedTuple):
    encoded: Encoded
    labelled: Dataset | None  # the rows that have a target, if any do
    notes: list[str]
    table: Table

    def own_cell(self, schema: Schema, index: int, row: int) -> str:
        """A column's cell as the user wrote it, and whether it was read as new or missing."""
        column = schema.columns[index]
        cell = self.table.cells_of(self.table.find(column.name))[row]
        text = canonical(cell)
        if text is None or column.kind == "text":
            return text or MISSING_TEXT
        as_read = cell_text(column, self.encoded.features[index][row])
        if as_read in (NEW_LEVEL, MISSING_TEXT):
            return f"{text} {as_read}"
        return text if isinstance(cell, str) else as_read


def read_sample(table: Table, schema: Schema, *, with_target: bool = True) -> Sample:
    """Contributions need no target, so without a usable one only the errors go unmeasured."""
    encoded = encode(table, schema)
    if not encoded.rows:
        raise TableError(f"{table.title} has no rows")
    notes = [*table.notes, *unseen_notes(encoded.unseen)]
    names = [column.name for column in (*schema.columns, schema.target)]
    labelled = None
    if with_target and schema.target.name in match_names(names, table.names):
        try:
            labelled = encode_labelled(table, schema)
        except TableError as error:
            notes.append(f"No error is measured, because the target cannot be used: {error}")
    if labelled:
        left_out = len(table.without_totals()) - len(labelled)
        if left_out:
            why = "no target" if labelled.weight is None else "no target or a weight of zero"
            notes.append(f"Measures of error leave out {counted(left_out, 'row')} with {why}.")
        weight = column_in_role(WEIGHT, schema, table.names)
        if weight:
            notes.append(f"Measures of error weigh the rows by {quoted(weight)}, as in training.")
    return Sample(encoded, labelled, notes, table)


def sample_rows(rows: int, most: int) -> Ints:
    """All rows, or the same random few each time, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def take_rows(features: Sequence[Array], rows: Ints) -> list[Array]:
    """Some rows of typed columns. An unused column stays empty."""
    return [cells[rows] if len(cells) else cells for cells in features]
