"""Unfolds a graph of tests, in which several paths may share a branch, into a tree."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from chefboost_like.model.tree import ONE_OF, Tree, TreeBuilder
from chefboost_like.rules.conditions import Condition, divide
from chefboost_like.rules.edits.source import Refusal

_MOST_NESTING = 90  # the tree must be writable again, and Python allows 100 indents
_MOST_COPIES = 50_000  # of shared branches


@dataclass(frozen=True, eq=False)
class Ask:
    test: int
    column: int
    operand: Any  # a threshold, or distinct codes
    yes: Place
    no: Place


@dataclass(frozen=True)
class Fall:
    """The end of the function, where Python would return None."""

    line: int


@dataclass(frozen=True, eq=False)
class Answer:
    """One value that the source returns."""

    value: float
    line: int
    within: tuple[str, ...]  # the tests of the `if` blocks around it


type Place = Ask | Fall | Answer


class Unfolded(NamedTuple):
    tree: Tree
    leaves: dict[Answer, list[int]]  # in the source's order; none if no row can get the answer


def unfold(root: Place, answers: Iterable[Answer], output: int, line: int) -> Unfolded:
    """Tests that a path has already settled are left out, which keeps the copies few."""
    builder, seen, copies = TreeBuilder(), set(), 0
    leaves = {answer: list[int]() for answer in answers}
    stack: list[tuple[Place, dict[int, Condition], int]] = [(root, {}, 0)]
    while stack:
        place, known, nesting = stack.pop()
        if isinstance(place, Fall):
            raise Refusal(place.line, "some rows get no value. End the function with a return.")
        if isinstance(place, Answer):
            leaves[place].append(builder.leaf(place.value))
            continue
        passing, failing = divide(known.get(place.column), place.test, place.operand)
        if not (passing.possible and failing.possible):
            stack.append((place.yes if passing.possible else place.no, known, nesting))
            continue
        copies += place in seen
        seen.add(place)
        if copies > _MOST_COPIES or nesting > _MOST_NESTING:
            raise Refusal(
                line, "these rules make too large a tree. Move some to another rule file."
            )
        operand = {"members" if place.test == ONE_OF else "threshold": place.operand}
        builder.split(place.test, place.column, **operand)
        stack.append((place.no, known | {place.column: failing}, nesting))
        stack.append((place.yes, known | {place.column: passing}, nesting + 1))
    return Unfolded(builder.build(output), leaves)
