"""What all the tests of one column on the way to a leaf ask of a cell, merged into one."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Flags
from chefboost_like.model.tree import AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree
from chefboost_like.table.schema import MISSING, UNSEEN, Column


class Levels(NamedTuple):
    """Bit `code - UNSEEN` is set for each code that passes. It is negative if unseen ones do."""

    bits: int = -1

    @property
    def possible(self) -> bool:
        return bool(self.bits)

    def __and__(self, other: Condition) -> Levels:
        assert isinstance(other, Levels)
        return Levels(self.bits & other.bits)

    def split(self, codes: Collection[int]) -> tuple[Levels, Levels]:
        members = np.asarray(codes, np.intp)
        flags = np.zeros(members.max(initial=0) + 1 - UNSEEN, np.bool_)
        flags[members - UNSEEN] = True
        bits = int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
        return Levels(self.bits & bits), Levels(self.bits & ~bits)

    def flags(self, column: Column) -> Flags:
        """Whether each code passes: an unseen level first, then a missing one, then the levels."""
        size = len(column.texts) - UNSEEN
        packed = (self.bits & ((1 << size) - 1)).to_bytes(size // 8 + 1, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=size, bitorder="little") > 0


class Interval(NamedTuple):
    """Values with low < value <= high pass."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    @property
    def possible(self) -> bool:
        return self.low < self.high or self.missing

    def __and__(self, other: Condition) -> Interval:
        assert isinstance(other, Interval)
        low = max(self.low, other.low)
        high = min(self.high, other.high)
        missing = self.missing and other.missing
        return Interval(low, high, missing) if low < high else Interval(math.inf, math.inf, missing)

    def split(self, test: int, threshold: float) -> tuple[Interval, Interval]:
        low, high, missing = self
        if test == IS_MISSING:
            return Interval(math.inf, math.inf, missing), Interval(low, high, False)
        below = (low, min(high, threshold))
        above = (max(low, threshold), high)
        if test == AT_MOST:
            return Interval(*below, False), Interval(*above, missing)
        return Interval(*above, False), Interval(*below, missing)


type Condition = Levels | Interval


def as_trained(column: Column) -> Condition:
    """What training rows held: the known levels or any value, and perhaps missing values."""
    if column.kind not in ("category", "words"):
        return Interval(missing=column.n_missing > 0)
    first = MISSING if column.n_missing else MISSING + 1
    return Levels((1 << len(column.texts) - UNSEEN) - (1 << first - UNSEEN))


def divide(before: Condition | None, test: int, operand: Any) -> tuple[Condition, Condition]:
    """The conditions for a test's `yes` and `no`, given what was asked of its column before."""
    before = before or (Levels() if test == ONE_OF else Interval())
    return before.split(operand) if isinstance(before, Levels) else before.split(test, operand)


def sides(tree: Tree, node: int, before: Condition | None) -> tuple[Condition, Condition]:
    test = tree.nodes["test"].item(node)
    operand = tree.members_of(node) if test == ONE_OF else tree.nodes["threshold"].item(node)
    return divide(before, test, operand)


def paths(tree: Tree) -> dict[int, dict[int, Condition]]:
    """For each node, what the way to it asks of each column."""
    found: dict[int, dict[int, Condition]] = {0: {}}
    for node, (test, column, yes, no, *_) in enumerate(tree.nodes.tolist()):
        if test != LEAF:
            passed, failed = sides(tree, node, found[node].get(column))
            found[yes] = found[node] | {column: passed}
            found[no] = found[node] | {column: failed}
    return found
