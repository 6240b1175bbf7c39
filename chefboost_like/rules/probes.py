"""Made-up rows that try every part of a tree's rule file.

They reach each leaf, and hold each threshold, the next value above it, each member of a set, a
missing cell, an unseen level and both ends of each slope.
Their cells are clean, as the package passes them to a file.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from chefboost_like.model.tree import AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree
from chefboost_like.table.schema import Column

_UNSEEN_LEVEL = " an unseen level"  # levels are trimmed, so none has this text
_MICROSECOND = timedelta(microseconds=1)  # the finest step of a date

type Candidates = dict[str, set[Any]]  # by column name


def probes(tree: Tree, columns: Sequence[Column]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its leaf. A row is valid only until the next one is asked for."""
    nodes = tree.nodes[["test", "column", "yes", "no", "threshold"]].tolist()
    edges = {}
    candidates: Candidates = {}
    for node, (test, index, _, _, threshold) in enumerate(nodes):
        if test != LEAF:
            column = columns[index]
            edges[node] = (
                _levels(tree, node, column) if test == ONE_OF else _values(column, threshold)
            )
            candidates.setdefault(column.name, set()).update(edges[node], _absent_cells(column))

    # A node, the cells that can reach it, those of them that a test above wants tried, and the
    # column that its parent tests.
    stack: list[tuple[int, Candidates, Candidates, int]] = [(0, candidates, {}, -1)]
    while stack:
        node, possible, wanted, asked = stack.pop()
        test, index, yes, no, threshold = nodes[node]
        if test == LEAF:
            if node in tree.slopes:
                name = columns[tree.slopes[node].column].name
                wanted = wanted | {name: possible[name]}
            row = {name: next(iter(cells)) for name, cells in possible.items()}
            yield node, row
            for name, cells in wanted.items():
                for cell in cells:
                    row[name] = cell
                    yield node, row
            continue
        name = columns[index].name
        # Along a chain no other node shares the set, and a copy for each line would be slow.
        cells = possible[name] if index == asked else possible[name].copy()
        passing = cells & edges[node] if test == ONE_OF else _passing(cells, test, threshold)
        tried = cells & edges[node].union(_absent_cells(columns[index]), wanted.get(name, ()))
        cells -= passing
        for child, reaching in ((no, cells), (yes, passing)):
            if reaching:
                to_try = wanted | {name: tried & reaching}
                stack.append((child, possible | {name: reaching}, to_try, index))
                wanted = {}  # one side is enough for the other columns' cells


def _levels(tree: Tree, node: int, column: Column) -> set[Any]:
    return {column.levels[code - 1] if code else None for code in tree.members_of(node).tolist()}


def _values(column: Column, threshold: float) -> set[Any]:
    """The nearest cells on the two sides of a threshold."""
    above = math.nextafter(threshold, math.inf)
    if column.kind == "date":
        above = max(above, (timedelta(seconds=threshold) + _MICROSECOND).total_seconds())
    return {threshold, above}


def _absent_cells(column: Column) -> tuple[Any, ...]:
    """The cells that fall through to a rule's last line."""
    return (None, _UNSEEN_LEVEL) if column.kind == "category" else (math.nan,)


def _passing(cells: set[float], test: int, threshold: float) -> set[float]:
    if test == IS_MISSING:
        return {cell for cell in cells if math.isnan(cell)}
    if test == AT_MOST:
        return {cell for cell in cells if cell <= threshold}
    return {cell for cell in cells if cell > threshold}
