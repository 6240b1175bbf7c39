"""Which rows each tree learns from, and how much say it gets."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.classic.algorithms import ALGORITHMS
from chefboost_like.fit.classic.flat import flatten
from chefboost_like.fit.classic.growth import Growth, Node, usable_columns
from chefboost_like.fit.classic.recipe import Recipe
from chefboost_like.fit.classic.tables import Tabulator
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset

_LEAST_ERROR = 1e-10  # a tree that is never wrong would have an infinite say
_LEAST_WEIGHT = 1e-100  # a row that is always right must not vanish


class Member(NamedTuple):
    tree: Tree
    say: float
    leaf_of: Ints  # for each row
    working: Node  # with every split that was tried
    weight: Floats  # of each row, as the tree saw it


def members(data: Dataset, recipe: Recipe) -> Iterator[Member]:
    random, usable = np.random.default_rng(recipe.seed), usable_columns(data)
    algorithm, count = ALGORITHMS[recipe.algorithm], recipe.epochs or 1
    weight = np.ones(len(data)) if data.weight is None else data.weight
    tabulator = Tabulator(data)

    def columns() -> list[int]:
        if recipe.tries:
            random.shuffle(usable)
        return usable.copy()

    def grow(weight: Floats) -> Member:
        goal = algorithm.goal(data, weight, keeps_shares=recipe.method == "tree")
        growth = Growth(tabulator, goal, recipe.params, columns, recipe.tries)
        root = growth.grow(np.flatnonzero(weight))
        tree, leaf_of = flatten(root, data)
        return Member(tree, 1.0, leaf_of, root, weight)

    if recipe.method == "adaboost":
        return _samme(grow, data, weight, count)
    if recipe.method == "forest":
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
        wrong = member.tree.nodes["value"][member.leaf_of] != data.target
        error = float(weight[wrong].sum() / total)
        say = math.log(rivals * (1 - error) / max(error, _LEAST_ERROR))
        if say < _LEAST_ERROR:
            yield from [] if number else [member]  # a model needs a tree
            return
        yield member._replace(say=say)
        if not error:
            return
        weight = np.where(wrong, weight * math.exp(say), weight)
        weight = np.maximum(weight * (total / weight.sum()), _LEAST_WEIGHT)
