"""Whether an edited model still rises or falls with the columns that it claims to."""

import math
from collections.abc import Iterator
from itertools import pairwise

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import ABOVE, AT_MOST, LEAF, ONE_OF, Tree, passes
from chefboost_like.rules.conditions import Condition, sides
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.schema import Column

type Region = dict[int, Condition]  # what some rows have in the other columns
type Neighbours = tuple[float, float]  # two cells: the score must not fall from first to second


def broken_constraints(edited: Ensemble, trained: Ensemble) -> list[str]:
    """The monotone columns, as the history names them, that the edits leave unproven."""
    monotone = trained.history.monotone
    names = [column.name for column in edited.schema.columns]
    found = match_names(list(monotone), names)
    return [
        name
        for name, way in monotone.items()
        if not _holds(edited, trained, names.index(found[name]), way)
    ]


def _holds(edited: Ensemble, trained: Ensemble, index: int, way: str) -> bool:
    """Wherever a changed tree steps the wrong way, the other trees must surely make up for it."""
    column = edited.schema.columns[index]
    if column.kind == "category" and not column.order:
        return False  # a declared level ended the order of a boolean column
    same_levels = column.levels == trained.schema.columns[index].levels
    for tree, before in zip(edited.trees, trained.trees, strict=True):
        if tree is before and same_levels:
            continue
        others = [other for other in edited.trees if other is not tree and index in other.columns]
        for low, high in _neighbours(tree, index, column):
            pair = (low, high) if way == "up" else (high, low)
            for step, region in _steps(tree, index, pair, {}):
                if step < 0 and step + _least_rise(others, index, pair, region) < 0:
                    return False
    return True


def _neighbours(tree: Tree, index: int, column: Column) -> list[Neighbours]:
    """Each two adjacent cells that the tree may tell apart."""
    if column.kind == "category":
        return list(pairwise(column.order))
    tests = tree.nodes[["test", "column", "threshold"]].tolist()
    cuts = {cut for test, tested, cut in tests if tested == index and test in (AT_MOST, ABOVE)}
    return [(cut, math.nextafter(cut, math.inf)) for cut in sorted(cuts)]


def _least_rise(trees: list[Tree], index: int, pair: Neighbours, region: Region) -> float:
    return sum(min(step for step, _ in _steps(tree, index, pair, region)) for tree in trees)


def _steps(
    tree: Tree, index: int, pair: Neighbours, region: Region
) -> Iterator[tuple[float, Region]]:
    """How the tree's value changes from one cell to the other, in each part of a region."""
    values = tree.nodes["value"]
    for first, within in _leaves(tree, index, pair[0], region):
        for second, part in _leaves(tree, index, pair[1], within):
            yield values.item(second) - values.item(first), part


def _leaves(tree: Tree, index: int, cell: float, region: Region) -> Iterator[tuple[int, Region]]:
    """The leaves of the region's rows that have this cell, and the part that each one takes."""
    stack = [(0, region)]
    while stack:
        node, region = stack.pop()
        test, column, yes, no, _, _, threshold, *_ = tree.nodes.item(node)
        if test == LEAF:
            yield node, region
        elif column == index:
            passed = (
                cell in tree.members_of(node) if test == ONE_OF else passes(test, threshold, cell)
            )
            stack.append((yes if passed else no, region))
        else:
            for child, asked in zip((yes, no), sides(tree, node, region.get(column)), strict=True):
                if asked.possible:
                    stack.append((child, region | {column: asked}))
