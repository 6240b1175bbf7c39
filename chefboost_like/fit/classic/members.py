"""Which rows each tree learns from, and how much say it gets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import Plan
from chefboost_like.fit.classic.algorithms import ALGORITHMS
from chefboost_like.fit.classic.flat import flatten
from chefboost_like.fit.classic.growth import Growth, Node, usable_columns
from chefboost_like.fit.classic.tables import Tabulator
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.table.dataset import Dataset

_LEAST_ERROR = 1e-10  # a tree that is never wrong would have an infinite say
_LEAST_WEIGHT = 1e-100  # a row that is always right must not vanish


@dataclass(frozen=True, kw_only=True)
class Member(Fitted):
    working: Node | None  # the tree with every split that was tried, if it is to be traced
    row_weights: Floats | None  # as the tree saw them, likewise


def fit_classic(
    data: Dataset, plan: Plan, on_tree: Callable[[], None], *, keeps_working: bool
) -> list[Fitted]:
    members = []
    for member in _members(data, plan):
        leaves = member.leaves.astype(np.min_scalar_type(len(member.tree.nodes)))
        member = replace(member, leaves=leaves)
        members.append(member if keeps_working else replace(member, working=None, row_weights=None))
        on_tree()
    if data.schema.labels:
        return list(members)
    return [replace(member, weight=1 / len(members)) for member in members]


def _members(data: Dataset, plan: Plan) -> Iterator[Member]:
    random, usable = np.random.default_rng(plan.seed), usable_columns(data)
    algorithm, count = ALGORITHMS[plan.algorithm], plan.epochs or 1
    weight = np.ones(len(data)) if data.weight is None else data.weight
    tabulator = Tabulator(data)

    def columns() -> list[int]:
        if plan.max_features:
            random.shuffle(usable)
        return usable.copy()

    def grow(weight: Floats) -> Member:
        goal = algorithm.goal(data, weight, keeps_shares=plan.method == "tree")
        growth = Growth(tabulator, goal, plan.params, columns, plan.max_features)
        root = growth.grow(np.flatnonzero(weight))
        tree, leaf_of = flatten(root, data)
        return Member(tree, leaf_of, 1.0, working=root, row_weights=weight)

    if plan.method == "adaboost":
        return _samme(grow, data, weight, count)
    if plan.method == "forest":
        return (grow(weight * _draws(random, len(data))) for _ in range(count))
    return iter([grow(weight)])


def _draws(random: np.random.Generator, rows: int) -> Ints:
    """How often each row is in a bootstrap sample."""
    return np.bincount(random.integers(rows, size=rows), minlength=rows)


def _samme(
    grow: Callable[[Floats], Member], data: Dataset, weight: Floats, count: int
) -> Iterator[Member]:
    """It ends early at a tree that is never wrong, or that is no better than a guess."""
    rivals, total = len(data.schema.labels) - 1, weight.sum()
    for number in range(count):
        member = grow(weight)
        wrong = member.tree.nodes["value"][member.leaves] != data.target
        error = float(weight[wrong].sum() / total)
        say = math.log(rivals * (1 - error) / max(error, _LEAST_ERROR))
        if say < _LEAST_ERROR:
            yield from [] if number else [member]  # a model needs a tree
            return
        yield replace(member, weight=say)
        if not error:
            return
        weight = np.where(wrong, weight * math.exp(say), weight)
        weight = np.maximum(weight * (total / weight.sum()), _LEAST_WEIGHT)
