"""Each column's effect by level or value: the mean change in the score from knowing it alone."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.explain.leaves import Rule
from chefboost_like.rules.conditions import Interval, Levels
from chefboost_like.table.schema import Column


class Effect(NamedTuple):
    """`values` is (outputs, cases). A category's cases are an unseen level, a gap and each level.

    A number's or a date's are a gap, then each stretch up to an edge, then the rest.
    """

    column: Column
    values: Floats
    edges: Floats


def effect_of(rules: Iterable[Rule], index: int, column: Column, outputs: int) -> Effect:
    amounts: dict[Any, Floats] = defaultdict(lambda: np.zeros(outputs))
    unknown = np.zeros((outputs, 1))
    for rule in rules:
        if index in rule.conditions:
            amount = rule.effect * math.prod(x for at, x in rule.shares.items() if at != index)
            amounts[rule.conditions[index]][rule.output] += amount
            unknown[rule.output] += amount * rule.shares[index]
    if column.kind == "category":
        return Effect(column, _by_level(amounts, column, outputs) - unknown, np.empty(0))
    values, edges = _by_stretch(amounts, outputs)
    return Effect(column, values - unknown, edges)


def _by_level(amounts: dict[Levels, Floats], column: Column, outputs: int) -> Floats:
    values = np.zeros((outputs, len(column.levels) + 2))
    for condition, amount in amounts.items():
        for output in np.flatnonzero(amount):
            values[output] += amount[output] * condition.flags(column)
    return values


def _by_stretch(amounts: dict[Interval, Floats], outputs: int) -> tuple[Floats, Floats]:
    ends = np.unique([-math.inf, math.inf, *(end for each in amounts for end in each[:2])])
    values = np.zeros((outputs, len(ends)))
    for (low, high, gap), amount in amounts.items():
        values[:, 0] += amount * gap
        values[:, ends.searchsorted(low) + 1 : ends.searchsorted(high) + 1] += amount[:, None]
    return values, ends[1:-1]
