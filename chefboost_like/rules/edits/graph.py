"""Unfolds a graph of tests, in which several paths may share a branch, into a tree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from chefboost_like.model.tree import ONE_OF, Slope, Tree, TreeBuilder
from chefboost_like.rules.conditions import Condition, Interval, divide
from chefboost_like.rules.edits.features import WordTable
from chefboost_like.rules.edits.source import Refusal
from chefboost_like.runtime.cells import LATEST
from chefboost_like.table.schema import DAY

_MOST_NESTING = 90  # the tree must be writable again, and Python allows 100 indents
_MOST_COPIES = 50_000  # of shared branches


@dataclass(frozen=True, eq=False)
class Branch:
    test: int
    column: int
    operand: Any  # a threshold, or distinct codes
    yes: GraphNode
    no: GraphNode
    never_missing: bool = False  # as the test of a word


@dataclass(frozen=True)
class FunctionEnd:
    """The end of the function, where Python would return None."""

    line: int


@dataclass(frozen=True, eq=False)
class Return:
    """One value that the source returns."""

    value: float
    line: int
    within: tuple[str, ...]  # the tests of the `if` blocks around it
    slope: Slope | None = None
    is_looked_up: bool = False  # whether it is in a dict, or the default of one


type GraphNode = Branch | FunctionEnd | Return


class Unfolded(NamedTuple):
    tree: Tree
    leaves: dict[Return, list[int]]  # in the source's order; none if no row reaches the return
    words: WordTable | None = None  # which the tree does not hold yet


def unfold(root: GraphNode, returns: Iterable[Return], output: int, line: int) -> Unfolded:
    """Tests that a path has already settled are left out, which keeps the copies few."""
    builder = TreeBuilder()
    seen = set()
    copies = 0
    leaves = {each: list[int]() for each in returns}
    stack: list[tuple[GraphNode, dict[int, Condition], int]] = [(root, {}, 0)]
    while stack:
        node, known, nesting = stack.pop()
        if isinstance(node, FunctionEnd):
            raise Refusal(node.line, "some rows get no value. End the function with a return.")
        if isinstance(node, Return):
            leaves[node].append(builder.leaf(node.value, slope=_bounded_slope(node, known)))
            continue
        before = known.get(node.column, Interval(missing=False) if node.never_missing else None)
        passing, failing = divide(before, node.test, node.operand)
        if not (passing.possible and failing.possible):
            stack.append((node.yes if passing.possible else node.no, known, nesting))
            continue
        if node in seen:
            copies += 1
        seen.add(node)
        if copies > _MOST_COPIES or nesting > _MOST_NESTING:
            advice = "Move some to another rule file."
            raise Refusal(line, f"these rules make too large a tree. {advice}")
        operand = {"members" if node.test == ONE_OF else "threshold": node.operand}
        builder.split(node.test, node.column, **operand)
        stack.append((node.no, known | {node.column: failing}, nesting))
        stack.append((node.yes, known | {node.column: passing}, nesting + 1))
    return Unfolded(builder.build(output), leaves)


def _bounded_slope(leaf: Return, known: dict[int, Condition]) -> Slope | None:
    """A slope for the cells that reach it, with their midpoint as its mean, or a trend's start."""
    slope = leaf.slope
    if not slope:
        return None
    cells = known.get(slope.column, Interval())
    assert isinstance(cells, Interval)
    if cells.missing:
        advice = "Put it under a test of its column, such as <=, which a missing cell fails."
        raise Refusal(
            leaf.line, f"a missing cell can reach this slope, and would give NaN. {advice}"
        )
    is_trend = slope.unit == DAY and cells.high == math.inf
    for side, end in (("lower", cells.low), ("upper", LATEST if is_trend else cells.high)):
        if math.isinf(end):
            advice = "Add a test of its column, with a flat value for the cells beyond it."
            raise Refusal(leaf.line, f"this slope has no {side} end. {advice}")
        if not math.isfinite(leaf.value + slope.at(end)):
            raise Refusal(leaf.line, "this slope gives too large a number.")
    return slope._replace(mean=cells.low if is_trend else cells.low / 2 + cells.high / 2)
