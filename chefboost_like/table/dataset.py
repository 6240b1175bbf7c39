"""A typed table, ready to learn from."""

from dataclasses import dataclass, field

from chefboost_like.arrays import Array, Floats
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
