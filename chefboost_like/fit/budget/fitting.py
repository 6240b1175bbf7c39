"""Spends a budget of rules on trees, and makes them readable: centred, ordered, rounded."""

import math
from collections.abc import Callable

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import Plan
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.search import BatchSearch
from chefboost_like.fit.budget.splitter import GrowingNode, Splitter
from chefboost_like.fit.ordered import Orders, as_levels, as_ranks
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.model.tree import TreeBuilder
from chefboost_like.table.dataset import Dataset
from chefboost_like.threads import usable_threads

# A joint fit costs the cube of its size, so a larger budget is spent in batches, each of which
# fits what the earlier ones left.
_BATCH = 160
_MIN_BATCH_PER_OUTPUT = 16  # or many classes would spend a batch on trees of one leaf
_ROUNDING = 0.1  # of the typical error: the most that all trees' last digits may add up to
_FINEST_ROUNDING = 1e-7  # of the target's scale, for a model that has no error


def fit_trees(
    data: Dataset,
    plan: Plan,
    max_rules: int,
    on_rule: Callable[[], None] = lambda: None,
    earlier: Floats | None = None,
) -> list[Fitted]:
    """The best trees found with at most so many leaves in all.

    If they add to the `earlier` scores of some tables, there may be none.
    """
    data = as_ranks(data, plan.orders)
    splitter = Splitter(data, plan.params.directions, usable_threads(plan.threads))
    objective = Objective(data, plan.loss, earlier)
    outputs = plan.loss.outputs
    roots: list[list[GrowingNode]] = [[] for _ in range(outputs)]
    intercepts = np.zeros(outputs)
    spent = 0
    while True:
        left = max_rules - spent
        batches = math.ceil(left / max(_BATCH, _MIN_BATCH_PER_OUTPUT * outputs))
        budget = left // batches
        search = BatchSearch(splitter, objective, plan.params, budget, spent)
        search.run(on_rule)
        epochs = max(1, *(len(model.roots) for model in search.models))
        for output, model in enumerate(search.models):
            roots[output] += model.roots
            roots[output] += [GrowingNode(model.rows) for _ in range(epochs - len(model.roots))]
            intercepts[output] += model.coefficients[0]
        spent += search.rules()
        is_exhausted = budget - search.rules() > outputs  # a new tree had room, but no use
        if is_exhausted or batches == 1:
            break

    finest = _ROUNDING * objective.typical_error() / math.sqrt(len(roots[0]))
    decimals = -math.floor(math.log10(max(finest, _FINEST_ROUNDING)) + math.log10(objective.scale))
    by_output = []
    for output, own in enumerate(roots):
        constant = intercepts[output] + sum(_centre(root) for root in own)
        start = objective.scale * constant + (objective.start[output] if earlier is None else 0.0)
        own.sort(key=_sum_of_squares, reverse=True)
        for root in own:  # the strongest tree takes in the constant
            _round(root, start if root is own[0] else 0.0, objective.scale, decimals)
        by_output.append([_build(root, output, objective.scale, plan.orders) for root in own])
    fitted: list[Fitted] = []
    for epoch in zip(*by_output, strict=True):
        if not fitted or any(each.tree.nodes["value"].any() for each in epoch):
            fitted += epoch
    is_idle = earlier is not None and not any(each.tree.columns for each in fitted)
    return [] if is_idle else fitted


def _centre(root: GrowingNode) -> float:
    """Take a tree's mean out of its leaves, and return it."""
    leaves = root.leaves()
    mean = np.average([leaf.value for leaf in leaves], weights=[len(leaf.rows) for leaf in leaves])
    for leaf in leaves:
        leaf.value -= mean
    return float(mean)


def _sum_of_squares(root: GrowingNode) -> float:
    return sum(leaf.value**2 * len(leaf.rows) for leaf in root.leaves())


def _round(root: GrowingNode, start: float, scale: float, decimals: int) -> None:
    """Round the values on their true scale, and undo each split whose two leaves then agree."""
    for node in reversed(list(root.walk())):
        split = node.split
        if not split:
            node.value = round(float(start + scale * node.value), decimals) + 0.0  # never -0.0
        elif not (split.yes.split or split.no.split) and split.yes.value == split.no.value:
            node.value = split.yes.value
            node.rows = np.concatenate([split.yes.rows, split.no.rows])
            node.split = None


def _build(root: GrowingNode, output: int, scale: float, orders: Orders) -> Fitted:
    builder = TreeBuilder()
    nodes = list(root.walk())
    leaves = np.empty(sum(len(node.rows) for node in nodes), np.min_scalar_type(len(nodes)))
    for node in nodes:
        rows = sum(len(leaf.rows) for leaf in node.leaves())
        if node.split:
            test, column, threshold, members = node.split.condition
            gain = node.split.gain * scale * scale
            builder.split(test, column, threshold=threshold, members=members, rows=rows, gain=gain)
        else:
            leaves[node.rows] = builder.leaf(node.value, rows)
    return Fitted(as_levels(builder.build(output), orders), leaves)
