"""What every engine is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chefboost_like.errors import BoostError
from chefboost_like.table.schema import Column, Label

# For one row: an amount; or a label's index and each label's probability; or why it was refused.
type Answer = Sequence[float] | str


class Unavailable(BoostError):
    """An engine cannot run here."""


class Failure(BoostError):
    """An engine rejected the code, or stopped while running it."""


@dataclass(frozen=True)
class Batch:
    """Rows to score. A column holds None for gaps, and otherwise all text or all floats."""

    columns: Sequence[Column]
    cells: Sequence[Sequence[Any]]
    size: int
    labels: Sequence[Label]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.cells, strict=True)) if self.cells else [()] * self.size

    @property
    def records(self) -> list[dict[str, Any]]:
        names = self.names
        return [dict(zip(names, row, strict=True)) for row in self.rows]

    def refuse_nul(self) -> None:
        if any(isinstance(cell, str) and "\0" in cell for cells in self.cells for cell in cells):
            raise Unavailable("a cell holds a NUL character, which its text cannot")
