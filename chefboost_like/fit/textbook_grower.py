"""Connects the textbook tree of `textbook.py` to boosting."""

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.classic.algorithms import REGRESSION
from chefboost_like.fit.classic.builder import BatchedBuilder
from chefboost_like.fit.classic.criteria import RegressionCriterion
from chefboost_like.fit.classic.splitter import Splitter
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.nodes import ROUNDING_STEPS, TreeNode, to_tree, usable_columns
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.textbook import RecursiveBuilder
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset

MAX_RECURSIVE_ROWS = 30  # recursion is as quick as batches up to here, and half as quick at 100
_MAX_SCORE_RATIO = 1e11  # of scores to residuals, so that small residuals are not all taken for 0


class TextbookGrower:
    def __init__(self, data: Dataset, scores: Scores, params: TreeParams, seed: list[int]) -> None:
        self._data = data
        self._scores = scores
        self._params = params
        self._weight = np.ones(len(data)) if data.weight is None else data.weight
        self._splitter = Splitter(data, REGRESSION)
        self._random = np.random.default_rng(seed)
        self.roots: dict[int, TreeNode] = {}  # each output's last tree, for --trace

    def grow(self, residuals: Residuals, output: int, row_hessian: float) -> Tree:
        params = self._params
        gradient = residuals.gradients[output]
        hessian = residuals.hessians[output] if residuals.hessians.size else self._weight
        target = (self._weight, gradient, hessian, self._resolution(gradient, hessian, output))
        rows = np.flatnonzero(self._scores.is_training)
        columns = self._draw_columns()
        if len(rows) <= min(MAX_RECURSIVE_ROWS, params.max_leaves):
            root = RecursiveBuilder(self._data, columns, params, *target).grow(rows)
        else:  # the same tree, but quicker on many rows, and able to keep to a limit on leaves
            criterion = RegressionCriterion(*target)
            root = BatchedBuilder(self._splitter, criterion, params, lambda: columns).grow(rows)
        self.roots[output] = root
        tree, self._leaf_of_row = to_tree(root, self._data, output)
        return tree

    def sampled_leaves(self) -> Ints:
        return self._leaf_of_row[self._scores.sampled_rows]

    def add_to_scores(self, tree: Tree) -> None:
        self._scores.values[tree.output] += tree.nodes["value"][self._leaf_of_row]

    def close(self) -> None:
        """There are no threads to release."""

    def _resolution(self, gradient: Floats, hessian: Floats, output: int) -> float:
        """Residuals are differences of large numbers, and are no finer than those are."""
        sizes = np.abs(self._scores.values[output] * hessian / self._weight)
        limit = _MAX_SCORE_RATIO * np.abs(gradient / self._weight).max()
        return ROUNDING_STEPS * np.spacing(min(sizes[self._scores.is_training].max(), limit))

    def _draw_columns(self) -> list[int]:
        usable = usable_columns(self._data)
        count = max(1, round(self._params.feature_fraction * len(usable)))
        return sorted(self._random.permutation(usable)[:count].tolist())
