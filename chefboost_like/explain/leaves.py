"""Every leaf as a rule, with its conditions merged by column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, as_trained, paths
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
    nodes, conditions = (
        tree.nodes[["test", "column", "yes", "no", "value", "rows"]].tolist(),
        paths(tree),
    )
    rules, mean = {}, 0.0
    stack = [(0, 1.0, dict[int, float]())]
    while stack:
        at, reach, shares = stack.pop()
        test, column, yes, no, value, rows = nodes[at]
        if test == LEAF:
            rules[at] = Rule(conditions[at], shares, tree.output, value, rows)
            mean += reach * value
            continue
        share = yes_share(nodes[yes][-1], nodes[no][-1])
        for side, part in ((no, 1 - share), (yes, share)):
            stack.append((side, reach * part, {**shares, column: shares.get(column, 1.0) * part}))
    return {at: rule._replace(effect=rule.effect - mean) for at, rule in rules.items()}


def merged(rules: Iterable[Rule], columns: Sequence[Column]) -> Iterator[Rule]:
    """Rules that ask the same of any training row become one, and their effects add up.

    They may differ on a new level or a gap, so it asks what all of them do.
    """
    held, found = [as_trained(column) for column in columns], dict[object, Rule]()
    for rule in rules:
        key = (
            rule.output,
            frozenset((at, held[at] & asked) for at, asked in rule.conditions.items()),
        )
        if same := found.get(key):
            rule = same._replace(
                conditions={
                    at: asked & rule.conditions[at] for at, asked in same.conditions.items()
                },
                effect=same.effect + rule.effect,
                rows=max(same.rows, rule.rows),
                trees=same.trees + 1,
            )
        found[key] = rule
    return (rule for rule in found.values() if rule.conditions)
