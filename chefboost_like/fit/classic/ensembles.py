"""One tree, a forest or AdaBoost: the rows that each tree learns from, and its vote's weight."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import Plan
from chefboost_like.fit.classic.algorithms import ALGORITHMS
from chefboost_like.fit.classic.builder import BatchedBuilder
from chefboost_like.fit.classic.criteria import ClassificationCriterion, RegressionCriterion
from chefboost_like.fit.classic.splitter import Splitter
from chefboost_like.fit.nodes import ROUNDING_STEPS, TreeNode, to_tree, usable_columns
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.table.dataset import Dataset

_MIN_ERROR = 1e-10  # a tree that is never wrong would have an infinite estimator weight
_MIN_ROW_WEIGHT = 1e-100  # a row that is always right must not vanish


@dataclass(frozen=True, kw_only=True)
class TracedTree(Fitted):
    root: TreeNode  # with every split that was tried
    row_weights: Floats  # that the tree learnt from


def fit_classic(
    data: Dataset, plan: Plan, on_tree: Callable[[], None], *, traces: bool
) -> list[Fitted]:
    random = np.random.default_rng(plan.seed)
    usable = usable_columns(data)
    algorithm = ALGORITHMS[plan.algorithm]
    splitter = Splitter(data, algorithm)
    n_trees = plan.epochs or 1

    def columns() -> list[int]:
        if plan.max_features:
            random.shuffle(usable)
        return usable.copy()

    def criterion(weight: Floats) -> ClassificationCriterion | RegressionCriterion:
        if data.schema.labels:
            return ClassificationCriterion(weight, data, algorithm.impurity, plan.method == "tree")
        resolution = ROUNDING_STEPS * float(np.spacing(np.abs(data.target).max()))
        return RegressionCriterion(weight, data.target * weight, weight, resolution)

    def grow(weight: Floats) -> Fitted:
        builder = BatchedBuilder(
            splitter, criterion(weight), plan.params, columns, plan.max_features
        )
        root = builder.grow(np.flatnonzero(weight))
        tree, leaves = to_tree(root, data)
        leaves = leaves.astype(np.min_scalar_type(len(tree.nodes)))
        vote = 1.0 if data.schema.labels else 1 / n_trees
        on_tree()
        if traces:
            return TracedTree(tree, leaves, vote, root=root, row_weights=weight)
        return Fitted(tree, leaves, vote)

    weight = np.ones(len(data)) if data.weight is None else data.weight
    if plan.method == "adaboost":
        return list(_samme(grow, data, weight, n_trees))
    if plan.method == "forest":
        bootstraps = (random.integers(len(data), size=len(data)) for _ in range(n_trees))
        return [grow(weight * np.bincount(rows, minlength=len(data))) for rows in bootstraps]
    return [grow(weight)]


def _samme(
    grow: Callable[[Floats], Fitted], data: Dataset, weight: Floats, n_trees: int
) -> Iterator[Fitted]:
    """AdaBoost ends early at a tree that is never wrong, or that is no better than a guess."""
    other_classes = len(data.schema.labels) - 1
    total = weight.sum()
    for number in range(n_trees):
        fitted = grow(weight)
        wrong = fitted.tree.nodes["value"][fitted.leaves] != data.target
        error = float(weight[wrong].sum() / total)
        estimator_weight = math.log(other_classes * (1 - error) / max(error, _MIN_ERROR))
        if estimator_weight < _MIN_ERROR:
            if number == 0:  # a model needs a tree
                yield fitted
            return
        yield replace(fitted, weight=estimator_weight)
        if not error:
            return
        weight = np.where(wrong, weight * math.exp(estimator_weight), weight)
        weight = np.maximum(weight * (total / weight.sum()), _MIN_ROW_WEIGHT)
