"""The columns that are no predictors, but say how much a row counts or whose it is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array
from chefboost_like.runtime.cells import canonical, level_key, match_names
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table

# The note of such a column. Saved models are searched for these very words.
WEIGHT = "the rows' weight"
GROUP = "its rows are held out together"
NO_GROUP = np.uint64(0)


def column_in_role(role: str, schema: Schema, names: Sequence[str]) -> str | None:
    """The one of these names that had a role when the model was trained."""
    found = match_names([column.name for column in schema.columns], names)
    return next((found.get(c.name) for c in schema.columns if c.note == role), None)


def locator(table: Table) -> Callable[[int], str]:
    """Says where a row is in its file, without keeping the cells in memory."""
    return replace(table, names=(), cells=()).place


def read_groups(table: Table, name: str) -> Array:
    """A hash for each row, which is the same in any part of the table and for any spelling."""
    distinct = Distinct.of(table.cells_of(name))
    keys = [level_key(canonical(value) or "", False) for value in distinct.values]
    texts = np.array(keys, object)
    hashes = np.where(texts == "", NO_GROUP, pd.util.hash_array(texts, categorize=False))
    return distinct.spread(hashes, NO_GROUP, np.uint64)
