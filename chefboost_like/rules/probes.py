"""Made-up rows that try every part of a tree's rule file.

They reach each leaf, and hold each threshold, the next value above it, each member of a set, a
missing cell, an unseen level and both ends of each slope.
They hold clean values by feature name. `MadeUpRow` passes derived features to a file.
"""

import math
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from datetime import timedelta
from functools import lru_cache
from typing import Any

from chefboost_like.codegen.outline import formula_of
from chefboost_like.model.tree import AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree
from chefboost_like.runtime.features import DATE_PARTS, Date
from chefboost_like.table.schema import Column, Derived

# The cells that fall through to a rule's last line. Levels are trimmed, so none has this text.
_ABSENT_LEVELS: frozenset[Any] = frozenset({None, " an unseen level"})
_ABSENT_QUANTITIES = frozenset({math.nan})
_WORD_IS_THERE = frozenset({0.0, 1.0})
_MICROSECOND = timedelta(microseconds=1)  # the finest step of a date

type Row = dict[str, Any]
type Candidates = dict[str, set[Any]]  # by column name
type Test = tuple[str, int, float, AbstractSet[Any], AbstractSet[Any]]


class MadeUpRow:
    """Gives a rule file any values of its features, even such as no real row has together.

    `words` and `days_between` stand in for the file's own, and answer for the cells last read.
    """

    def __init__(self, features: Sequence[Column]) -> None:
        self.values: Row = {}
        self._by_sources: dict[tuple[str, ...], list[Derived]] = {}
        for feature in features:
            if isinstance(feature, Derived):
                self._by_sources.setdefault(feature.source_names, []).append(feature)
        self._last_read = ("", "")

    def __repr__(self) -> str:
        return repr(self.values)

    def __getitem__(self, name: str) -> Any:
        self._last_read = (self._last_read[1], name)
        parts = [x for x in self._by_sources.get((name,), ()) if x.formula in DATE_PARTS]
        if not parts:
            return self.values.get(name)
        date = Date(self.values.get(name, 0.0))
        vars(date).update({part.formula: self.values[part.name] for part in parts})
        return date

    def words(self, cell: Any) -> list[str]:
        features = self._by_sources[self._last_read[1:]]
        if features[0].kind == "words":
            return list(self.values[features[0].name])
        return [feature.word for feature in features if self.values[feature.name]]

    def days_between(self, start: Any, end: Any) -> Any:
        return self.values[self._by_sources[self._last_read][0].name]


def probes(tree: Tree, columns: Sequence[Column]) -> Iterator[tuple[int, Row]]:
    """Each row with its leaf. A row is valid only until the next one is asked for."""
    tests, candidates = _tests(tree, columns)
    yes = tree.nodes["yes"].tolist()
    no = tree.nodes["no"].tolist()
    row = {name: next(iter(cells)) for name, cells in candidates.items()}
    # A node, a row that reaches it, all cells that can, those of them that a test above wants
    # tried, and the column that its parent tests. No two entries share a dict.
    stack: list[tuple[int, Row, Candidates, Candidates, str | None]]
    stack = [(0, row, candidates, {}, None)]
    while stack:
        node, row, possible, wanted, asked = stack.pop()
        if node not in tests:
            if node in tree.slopes:
                name = columns[tree.slopes[node].column].name
                wanted[name] = possible[name]
            if not any(wanted.values()):
                yield node, row
            for name, cells in wanted.items():
                for cell in cells:
                    row[name] = cell
                    yield node, row
            continue
        name, test, threshold, edges, absent = tests[node]
        # Along a chain no other node shares the set, and a copy for each line would be slow.
        cells = possible[name] if name == asked else possible[name].copy()
        passing = cells & edges if test == ONE_OF else _passing(cells, test, threshold)
        tried = cells & {*edges, *absent, *wanted.get(name, ())}
        cells -= passing
        if passing:
            to_try = {} if cells else wanted  # one side is enough for the other columns' cells
            to_try[name] = tried & passing
            reaching = {**row, name: next(iter(passing))}
            stack.append((yes[node], reaching, {**possible, name: passing}, to_try, name))
        if cells:
            row[name] = next(iter(cells))
            possible[name] = cells
            wanted[name] = tried - passing
            stack.append((no[node], row, possible, wanted, name))


def _tests(tree: Tree, columns: Sequence[Column]) -> tuple[dict[int, Test], Candidates]:
    """Each node's test, with the cells at its edges and the absent ones; and all those cells."""
    members = tree.members.tolist()
    tests: dict[int, Test] = {}
    candidates: Candidates = {}
    edges: AbstractSet[Any]
    for node, (test, index, _, _, start, stop, threshold, _, _, _) in enumerate(
        tree.nodes.tolist()
    ):
        if test == LEAF:
            continue
        column = columns[index]
        if test == ONE_OF:
            levels = column.levels
            edges = {levels[code - 1] if code else None for code in members[start:stop]}
            absent = _ABSENT_LEVELS
            if isinstance(column, Derived):  # so few that each is tried, and none is unseen
                absent = frozenset(column.texts)
        elif threshold == 0.5 and formula_of(column) == "word":
            edges = absent = _WORD_IS_THERE
        else:
            edges = _either_side(threshold, column.kind == "date")
            absent = _ABSENT_QUANTITIES
        tests[node] = (column.name, test, threshold, edges, absent)
        candidates.setdefault(column.name, set()).update(edges, absent)
    return tests, candidates


@lru_cache(maxsize=4096)
def _either_side(threshold: float, is_date: bool) -> frozenset[float]:
    """The nearest cells on the two sides of a threshold."""
    above = math.nextafter(threshold, math.inf)
    if is_date:
        above = max(above, (timedelta(seconds=threshold) + _MICROSECOND).total_seconds())
    return frozenset({threshold, above})


def _passing(cells: set[float], test: int, threshold: float) -> set[float]:
    if test == IS_MISSING:
        return {cell for cell in cells if math.isnan(cell)}
    if test == AT_MOST:
        return {cell for cell in cells if cell <= threshold}
    return {cell for cell in cells if cell > threshold}
