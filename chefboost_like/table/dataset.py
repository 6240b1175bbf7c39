"""A typed table, ready to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.table.schema import Schema


@dataclass(frozen=True)
class Dataset:
    """`features[i]` belongs to `schema.columns[i]`, and is never written to.

    It is float64 for numbers and dates, the narrowest signed codes for a category, and empty for
    an unused column. The target is the value, or the class's index in `schema.labels`.
    """

    schema: Schema
    features: list[Array]
    target: Floats
    weight: Floats | None = None
    notes: list[str] = field(default_factory=list)
    groups: Array | None = None  # a hash of each row's cell in the --group column
    ranks: Ints | None = None  # rows that are held out together share one
    locate: Callable[[int], str] = str  # where the row with an index is in its file

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints) -> Dataset:
        features = [values[rows] if len(values) else values for values in self.features]
        weight = None if self.weight is None else self.weight[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(self.schema, features, self.target[rows], weight, groups=groups)


def end_to_end(parts: Sequence[Dataset]) -> Dataset:
    """The rows of all the parts. If any has weights, rows that have none weigh 1."""
    features = [np.concatenate(same) for same in zip(*(p.features for p in parts), strict=True)]
    weight = None
    if any(part.weight is not None for part in parts):
        weight = np.concatenate([np.ones(len(p)) if p.weight is None else p.weight for p in parts])
    target = np.concatenate([part.target for part in parts])
    known = [part.groups for part in parts if part.groups is not None]
    groups = np.concatenate(known) if len(known) == len(parts) else None
    return Dataset(parts[0].schema, features, target, weight, groups=groups)
