"""Unfolds a graph of tests, in which several paths may share a branch, into a tree."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

from chefboost_like.model.tree import AT_MOST, IS_GAP, ONE_OF, Tree, TreeBuilder
from chefboost_like.rules.edits.source import Refusal

_MOST_NESTING = 90  # the tree must be writable again, and Python allows 100 indents
_MOST_COPIES = 50_000  # of shared branches


@dataclass(frozen=True, eq=False)
class Ask:
    test: int
    column: int
    operand: Any  # a threshold, or a set of codes
    yes: "Place"
    no: "Place"


@dataclass(frozen=True)
class Fall:
    """The end of the function, where Python would return None."""

    line: int


Place: TypeAlias = Ask | Fall | float

# What a column's cell can still be on a path, or None for nothing. For a category it is a bit per
# code, and endless bits for unseen levels. For a quantity it is (above, at most, whether a gap).
Range: TypeAlias = Any


def unfold(root: Place, output: int, line: int) -> Tree:
    """Tests that a path has already settled are left out, which keeps the copies few."""
    builder, seen, copies = TreeBuilder(), set(), 0
    stack: list[tuple[Place, dict[int, Range], int]] = [(root, {}, 0)]
    while stack:
        place, known, nesting = stack.pop()
        if isinstance(place, Fall):
            raise Refusal(place.line, "some rows get no value. End the function with a return.")
        if not isinstance(place, Ask):
            builder.leaf(place)
            continue
        passing, failing = _divide(place, known.get(place.column))
        if not (passing and failing):
            stack.append((place.yes if passing else place.no, known, nesting))
            continue
        copies += place in seen
        seen.add(place)
        if copies > _MOST_COPIES or nesting > _MOST_NESTING:
            raise Refusal(line, "these rules make too large a tree. Spread them over more files.")
        operand = {"members" if place.test == ONE_OF else "threshold": place.operand}
        builder.split(place.test, place.column, **operand)
        stack.append((place.no, known | {place.column: failing}, nesting))
        stack.append((place.yes, known | {place.column: passing}, nesting + 1))
    return builder.build(output)


def _divide(ask: Ask, possible: Range) -> tuple[Range, Range]:
    """What the cell can be if it passes the test, and if it fails."""
    if ask.test == ONE_OF:
        codes, members = possible or -1, sum(1 << code for code in ask.operand)
        return codes & members, codes & ~members
    low, high, gap = possible or (-math.inf, math.inf, True)
    if ask.test == IS_GAP:
        return _range(0, 0, gap), _range(low, high, False)
    lower, upper = (low, min(high, ask.operand)), (max(low, ask.operand), high)
    passing, failing = (lower, upper) if ask.test == AT_MOST else (upper, lower)
    return _range(*passing, False), _range(*failing, gap)


def _range(low: float, high: float, gap: bool) -> Range:
    return (low, high, gap) if low < high or gap else None
