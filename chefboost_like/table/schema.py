"""What a model knows about its table: each column's kind and levels, and the target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "date", "category", "unused"]
Task: TypeAlias = Literal["regression", "classification"]
Label: TypeAlias = str | int | float | bool

# A category's cell is stored as a code: level i of the column has code i + 1.
GAP = 0
UNSEEN = -1


@dataclass(frozen=True)
class Column:
    """One column. Numbers are float64 and dates are seconds since 1970, with NaN for a gap."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    spellings: Mapping[str, str] = field(default_factory=dict)  # other text seen -> its level
    note: str = ""  # why the column is unused

    @property
    def texts(self) -> tuple[str | None, ...]:
        """The level for each code, with None for a gap."""
        return (None, *self.levels)


@dataclass(frozen=True)
class Schema:
    """Every column but the target, in the table's order, and the target."""

    columns: tuple[Column, ...]
    target: Column
    labels: tuple[Label, ...] = ()  # the classes as written, sorted; none for regression

    @property
    def task(self) -> Task:
        return "classification" if self.labels else "regression"
