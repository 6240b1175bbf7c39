"""Whether an edited model still rises or falls with the columns that it claims to."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import ABOVE, AT_MOST, LEAF, ONE_OF, Tree, passes
from chefboost_like.rules.conditions import Condition, Interval, sides
from chefboost_like.runtime.cells import LATEST, match_names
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
    pairs = zip(edited.trees, trained.trees, strict=True)
    changed = [(tree, before) for tree, before in pairs if tree is not before or not same_levels]
    derived = (x for tree, _ in changed for x in tree.columns if x != index)
    if any(index in edited.schema.sources_of(feature) for feature in derived):
        return False  # neither a date's parts nor a level's words follow its order
    if not any(index in (*tree.columns, *before.columns) for tree, before in changed):
        return True
    trees = [tree for tree in edited.trees if index in tree.columns]
    for tree, _ in changed:
        others = [other for other in trees if other is not tree]
        for low, high in _neighbours(tree, trees, index, column):
            pair = (low, high) if way == "up" else (high, low)
            for step, region in _steps(tree, index, pair, {}):
                if step < 0 and step + _least_rise(others, index, pair, region) < 0:
                    return False
    return True


def _neighbours(tree: Tree, trees: list[Tree], index: int, column: Column) -> list[Neighbours]:
    """Each two adjacent cells that the tree may tell apart, and the ends of each straight piece."""
    if column.kind == "category":
        return list(pairwise(column.order))
    found = [(cut, math.nextafter(cut, math.inf)) for cut in _cuts([tree], index)]
    if any(slope.column == index for slope in tree.slopes.values()):
        # Between two cuts of any trees all are straight, so their sum falls if its ends do.
        last = [LATEST] if column.kind == "date" else []  # where a trend ends
        for low, high in pairwise(_cuts(trees, index) + last):
            found.append((math.nextafter(low, math.inf), high))
    return found


def _cuts(trees: list[Tree], index: int) -> list[float]:
    tests = (
        test for tree in trees for test in tree.nodes[["test", "column", "threshold"]].tolist()
    )
    return sorted(
        {cut for test, tested, cut in tests if tested == index and test in (AT_MOST, ABOVE)}
    )


def _least_rise(trees: list[Tree], index: int, pair: Neighbours, region: Region) -> float:
    return sum(min(step for step, _ in _steps(tree, index, pair, region)) for tree in trees)


def _steps(
    tree: Tree, index: int, pair: Neighbours, region: Region
) -> Iterator[tuple[float, Region]]:
    """The tree's least rise from one cell to the other, in each part of a region."""
    for first, within in _leaves(tree, index, pair[0], region):
        for second, part in _leaves(tree, index, pair[1], within):
            sloped = {tree.slopes[leaf].column for leaf in (first, second) if leaf in tree.slopes}
            rises = (
                _value(tree, second, cells | {index: pair[1]})
                - _value(tree, first, cells | {index: pair[0]})
                for cells in _corners(part, sloped - {index})
            )
            yield min(rises), part


def _corners(region: Region, columns: set[int]) -> Iterator[dict[int, float]]:
    """Each way to take an end of the region in these columns. A slope is at its extremes there."""
    ends = []
    for column in columns:
        cells = region[column]
        assert isinstance(cells, Interval)
        high = LATEST if cells.high == math.inf else cells.high  # only a trend has no end
        ends.append([(column, cells.low), (column, high)])
    return map(dict, product(*ends))


def _value(tree: Tree, leaf: int, cells: dict[int, float]) -> float:
    slope = tree.slopes.get(leaf)
    return tree.nodes["value"].item(leaf) + (slope.at(cells[slope.column]) if slope else 0.0)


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
