"""A model's tables as lines of conditions and values, with the classes side by side."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, islice
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.explain.effects import Rule, rules_of
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, Interval


class Line(NamedTuple):
    """Rows for which each of a table's trees reaches one leaf."""

    conditions: Mapping[int, Condition] = frozendict()  # by column
    leaves: tuple[Rule, ...] = ()  # one for each tree
    rows: int | None = None  # of training, if the leaves' counts tell

    @property
    def ends(self) -> Floats:
        """What each tree returns at the two ends of the line's range: (trees, 2)."""
        ends = np.array([[leaf.value, leaf.value] for leaf in self.leaves])
        for pair, leaf in zip(ends, self.leaves, strict=True):
            if leaf.slope:
                bounds = self.conditions[leaf.slope.column]
                assert isinstance(bounds, Interval)
                pair += leaf.slope.at(np.array([bounds.low, bounds.high]))
        return ends

    @property
    def strength(self) -> float:
        return math.hypot(*(leaf.strength for leaf in self.leaves))


class RatingTable(NamedTuple):
    """One epoch's table. Classes whose lines have little in common get one each."""

    numbers: Sequence[int]  # of its trees in the model: one, or one for each class
    columns: Sequence[int]  # the first groups the lines
    lines: Sequence[Line]

    @property
    def has_slopes(self) -> bool:
        return any(leaf.slope for line in self.lines for leaf in line.leaves)

    def ends_in_number(self, model: Ensemble) -> bool:
        """Whether the last column is a number or a date, so that each group is a curve."""
        return any(model.schema.columns[index].kind != "category" for index in self.columns[-1:])

    def groups(self) -> list[list[Line]]:
        """The lines that ask the same of all columns but the last."""
        found: dict[Any, list[Line]] = {}
        for line in self.lines:
            found.setdefault(tuple(map(line.conditions.get, self.columns[:-1])), []).append(line)
        return list(found.values())


def tables_of(model: Ensemble) -> list[RatingTable]:
    tables = []
    for epoch in batched(range(len(model.trees)), model.outputs, strict=False):
        numbers = [number for number in epoch if model.trees[number].is_table]
        if numbers:
            tables += _side_by_side(model.trees, numbers)
    return tables


def _side_by_side(trees: Sequence[Tree], numbers: Sequence[int]) -> list[RatingTable]:
    """One table of all these trees, unless it would be longer than theirs together."""
    own = [trees[number] for number in numbers]
    most = sum(len(tree.leaves) for tree in own)
    lines = [Line()]
    for tree in own:
        lines = list(islice(_divided(lines, rules_of(tree).values()), most + 1))
        if len(lines) > most:
            return [table for number in numbers for table in _side_by_side(trees, [number])]
    tested = (tree.nodes["column"][tree.nodes["test"] != LEAF].tolist() for tree in own)
    columns = list(dict.fromkeys(column for each in tested for column in each))
    table = RatingTable(numbers, columns, _with_rows(lines))
    return [table._replace(lines=[line for group in table.groups() for line in group])]


def _divided(lines: Sequence[Line], leaves: Iterable[Rule]) -> Iterator[Line]:
    """The part of each line that falls in each leaf of one more tree."""
    for line in lines:
        for leaf in leaves:
            both = dict(line.conditions)
            for index, condition in leaf.conditions.items():
                both[index] = both[index] & condition if index in both else condition
            if all(condition.possible for condition in both.values()):
                yield Line(both, (*line.leaves, leaf))


def _with_rows(lines: Sequence[Line]) -> list[Line]:
    """A leaf's rows are those of its lines, so the last unknown count in a leaf follows."""
    parts: dict[int, tuple[int, list[int]]] = {}  # each leaf's rows and lines
    for at, line in enumerate(lines):
        for leaf in line.leaves:
            parts.setdefault(id(leaf), (leaf.rows, []))[1].append(at)
    counts: dict[int, int] = {}
    before = -1
    while len(counts) > before:
        before = len(counts)
        for rows, own in parts.values():
            unknown = [at for at in own if at not in counts]
            left = rows - sum(counts.get(at, 0) for at in own)
            if left == 0 or (left > 0 and len(unknown) == 1):
                counts |= dict.fromkeys(unknown, left)
    return [line._replace(rows=counts.get(at)) for at, line in enumerate(lines)]
