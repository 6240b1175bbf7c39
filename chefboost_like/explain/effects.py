"""The effect on the score of each leaf's rule, and of each column by level or value."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, Interval, Levels, as_trained, paths
from chefboost_like.runtime.shapley import yes_share
from chefboost_like.table.schema import Column


class Rule(NamedTuple):
    conditions: Mapping[int, Condition]  # by column
    shares: Mapping[int, float]  # of rows that each column's tests let through
    output: int
    effect: float  # on the score, against the tree's mean
    rows: int
    trees: int = 1  # that hold this rule


def rules_of(tree: Tree) -> dict[int, Rule]:
    """The rule of each leaf, by its node."""
    nodes = tree.nodes[["test", "column", "yes", "no", "value", "rows"]].tolist()
    conditions = paths(tree)
    rules = {}
    mean = 0.0
    stack = [(0, 1.0, dict[int, float]())]
    while stack:
        node, reach, shares = stack.pop()
        test, column, yes, no, value, rows = nodes[node]
        if test == LEAF:
            rules[node] = Rule(conditions[node], shares, tree.output, value, rows)
            mean += reach * value
            continue
        share = yes_share(nodes[yes][-1], nodes[no][-1])
        for side, part in ((no, 1 - share), (yes, share)):
            stack.append((side, reach * part, {**shares, column: shares.get(column, 1.0) * part}))
    return {node: rule._replace(effect=rule.effect - mean) for node, rule in rules.items()}


def merged(rules: Iterable[Rule], columns: Sequence[Column]) -> list[Rule]:
    """Rules that ask the same of any training row become one, and their effects add up.

    They may differ on a new level or a missing cell, so it asks what all of them do.
    """
    seen = [as_trained(column) for column in columns]
    found: dict[object, Rule] = {}
    for rule in rules:
        asked = rule.conditions
        key = (rule.output, frozenset((index, seen[index] & asked[index]) for index in asked))
        same = found.get(key)
        if same:
            rule = same._replace(
                conditions={index: each & asked[index] for index, each in same.conditions.items()},
                effect=same.effect + rule.effect,
                rows=max(same.rows, rule.rows),
                trees=same.trees + 1,
            )
        found[key] = rule
    return [rule for rule in found.values() if rule.conditions]


class Effect(NamedTuple):
    """The mean change in the score from knowing one column alone.

    `values` is (outputs, cases). A category's cases are an unseen level, a missing cell and each
    level. A number's or a date's are a missing cell, each interval up to an edge, and the rest.
    """

    column: Column
    values: Floats
    edges: Floats


def effect_of(rules: Iterable[Rule], index: int, column: Column, outputs: int) -> Effect:
    amounts: dict[Any, Floats] = defaultdict(lambda: np.zeros(outputs))
    unknown = np.zeros((outputs, 1))
    for rule in rules:
        if index in rule.conditions:
            others = (share for other, share in rule.shares.items() if other != index)
            amount = rule.effect * math.prod(others)
            amounts[rule.conditions[index]][rule.output] += amount
            unknown[rule.output] += amount * rule.shares[index]
    if column.kind == "category":
        return Effect(column, _by_level(amounts, column, outputs) - unknown, np.empty(0))
    values, edges = _by_interval(amounts, outputs)
    return Effect(column, values - unknown, edges)


def _by_level(amounts: dict[Levels, Floats], column: Column, outputs: int) -> Floats:
    values = np.zeros((outputs, len(column.levels) + 2))
    for condition, amount in amounts.items():
        for output in np.flatnonzero(amount):
            values[output] += amount[output] * condition.flags(column)
    return values


def _by_interval(amounts: dict[Interval, Floats], outputs: int) -> tuple[Floats, Floats]:
    ends = np.unique([-math.inf, math.inf, *(end for each in amounts for end in each[:2])])
    values = np.zeros((outputs, len(ends)))
    for (low, high, missing), amount in amounts.items():
        values[:, 0] += amount * missing
        values[:, ends.searchsorted(low) + 1 : ends.searchsorted(high) + 1] += amount[:, None]
    return values, ends[1:-1]
