"""What all the tests of one column on the way to a leaf ask of a cell, merged into one."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from chefboost_like.arrays import Flags, Ints
from chefboost_like.model.tree import AT_MOST, IS_GAP, ONE_OF, Tree
from chefboost_like.table.schema import UNSEEN, Column


class Levels(NamedTuple):
    """Bit `code - UNSEEN` is set for each code that passes. It is negative if unseen ones do."""

    bits: int = -1

    def split(self, members: Ints) -> tuple["Levels", "Levels"]:
        flags = np.zeros(members.max(initial=0) + 1 - UNSEEN, np.bool_)
        flags[members - UNSEEN] = True
        bits = int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
        return Levels(self.bits & bits), Levels(self.bits & ~bits)

    def flags(self, column: Column) -> Flags:
        """Whether each code passes: an unseen level first, then a gap, then the levels."""
        size = len(column.texts) - UNSEEN
        packed = (self.bits & ((1 << size) - 1)).to_bytes(size // 8 + 1, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=size, bitorder="little") > 0


class Interval(NamedTuple):
    """Values with low < value <= high pass."""

    low: float = -math.inf
    high: float = math.inf
    gap: bool = True

    def split(self, test: int, threshold: float) -> tuple["Interval", "Interval"]:
        low, high, gap = self
        if test == IS_GAP:
            return Interval(math.inf, math.inf, gap), Interval(low, high, False)
        below, above = (low, min(high, threshold)), (max(low, threshold), high)
        yes, no = (below, above) if test == AT_MOST else (above, below)
        return Interval(*yes, False), Interval(*no, gap)


Condition: TypeAlias = Levels | Interval


def sides(tree: Tree, node: int, before: Condition | None) -> tuple[Condition, Condition]:
    """The conditions for a test's `yes` and `no`, given what was asked of its column before."""
    test = tree.nodes["test"].item(node)
    before = before or (Levels() if test == ONE_OF else Interval())
    if isinstance(before, Levels):
        return before.split(tree.members_of(node))
    return before.split(test, tree.nodes["threshold"].item(node))
