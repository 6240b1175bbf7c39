"""A typed table, ready to learn from."""

from collections.abc import Sequence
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

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints) -> Dataset:
        features = [values[rows] if len(values) else values for values in self.features]
        weight = None if self.weight is None else self.weight[rows]
        return Dataset(self.schema, features, self.target[rows], weight)


def end_to_end(parts: Sequence[Dataset]) -> Dataset:
    """The rows of all the parts. If any has weights, rows that have none weigh 1."""
    features = [np.concatenate(same) for same in zip(*(p.features for p in parts), strict=True)]
    weight = None
    if any(part.weight is not None for part in parts):
        weight = np.concatenate([np.ones(len(p)) if p.weight is None else p.weight for p in parts])
    return Dataset(parts[0].schema, features, np.concatenate([p.target for p in parts]), weight)
