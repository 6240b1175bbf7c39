"""A typed table, ready to learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
lazy import pandas as pd

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.runtime.cells import level_key, match_names
from chefboost_like.table.schema import Schema, may_have_words
lazy from chefboost_like.table.distinct import Distinct
lazy from chefboost_like.table.table import Cells, Table

NO_GROUP = np.uint64(0)
_GOLDEN = 0.6180339887498949  # its multiples fall evenly between whole numbers, and never repeat


@dataclass(frozen=True)
class Dataset:
    """`features[i]` belongs to `schema.features[i]`, and is never written to.

    It is float64 for numbers and dates, the narrowest signed codes for a category, and empty for
    a text or an unused column. The target is the value, or the class's index in `schema.labels`.
    """

    schema: Schema
    features: list[Array]
    target: Floats
    weight: Floats | None = None
    notes: list[str] = field(default_factory=list)
    groups: Array | None = None  # a hash of each row's cell in the --group column
    ranks: Ints | None = None  # rows that are held out together share one
    locate: Callable[[int], str] = str  # where the row with an index is in its file
    # Until features are derived: the raw cells of the columns that `may_have_words`, by position.
    texts: Mapping[int, Cells] = frozendict()

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints) -> Dataset:
        features = [values[rows] if len(values) else values for values in self.features]
        weight = None if self.weight is None else self.weight[rows]
        groups = None if self.groups is None else self.groups[rows]
        texts = {index: np.asarray(cells.take(rows), object) for index, cells in self.texts.items()}
        return Dataset(self.schema, features, self.target[rows], weight, groups=groups, texts=texts)


def end_to_end(parts: Sequence[Dataset]) -> Dataset:
    """The rows of all the parts. If any has weights, rows that have none weigh 1."""
    features = [np.concatenate(same) for same in zip(*(p.features for p in parts), strict=True)]
    weight = None
    if any(part.weight is not None for part in parts):
        weight = np.concatenate([np.ones(len(p)) if p.weight is None else p.weight for p in parts])
    target = np.concatenate([part.target for part in parts])
    known = [part.groups for part in parts if part.groups is not None]
    groups = np.concatenate(known) if len(known) == len(parts) else None
    shared = [index for index in parts[0].texts if all(index in part.texts for part in parts)]
    texts = {index: np.concatenate([part.texts[index] for part in parts]) for index in shared}
    return Dataset(parts[0].schema, features, target, weight, groups=groups, texts=texts)


def read_texts(table: Table, schema: Schema) -> dict[int, Cells]:
    """For `Dataset.texts`. A table that is only scored may lack an unused column."""
    wanted = {c.name: index for index, c in enumerate(schema.columns) if may_have_words(c)}
    found = match_names(list(wanted), table.names)
    return {wanted[name]: table.cells[table.names.index(own)] for name, own in found.items()}


def read_groups(table: Table, name: str | None) -> Array | None:
    """A hash for each row, which is the same in any part of the table and for any spelling."""
    if name is None:
        return None
    distinct = Distinct.of(table.cells_of(name))
    keys = np.array([level_key(text or "") for text in distinct.texts], object)
    hashes = np.where(keys == "", NO_GROUP, pd.util.hash_array(keys, categorize=False))
    return distinct.per_row(hashes, NO_GROUP, np.uint64)


@dataclass(frozen=True)
class RowRange:
    """`count` consecutive rows from row number `first` on, in a table of `total` rows."""

    first: int
    count: int
    total: int

    @classmethod
    def whole(cls, rows: int) -> RowRange:
        return cls(0, rows, rows)

    def sample(self, size: int) -> Ints:
        """The positions here of those rows that are in the whole table's sample of `size` rows.

        The sample is evenly spread, and in step with no pattern that the rows may repeat.
        """
        chosen = np.arange(min(size, self.total))
        if self.total > size:
            starts = np.arange(size + 1) * self.total // size
            chosen = starts[:-1] + (chosen * _GOLDEN % 1 * np.diff(starts)).astype(np.int64)
        return self._here(chosen)

    def random_sample(self, size: int) -> Ints:
        """The same for a sample that takes neighbouring rows as often as any two."""
        random = np.random.default_rng(0)
        chosen = random.choice(self.total, min(size, self.total), replace=False, shuffle=False)
        return self._here(np.sort(chosen))

    def _here(self, chosen: Ints) -> Ints:
        low, high = np.searchsorted(chosen, [self.first, self.first + self.count])
        return chosen[low:high] - self.first
