"""The textbook tree as a step of boosting: it fits residuals, and its leaves are their means."""

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.classic.flat import flatten
from chefboost_like.fit.classic.goals import Amounts
from chefboost_like.fit.classic.growth import Growth, Node, usable_columns
from chefboost_like.fit.classic.tables import Tabulator
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset


class TextbookGrower:
    def __init__(self, data: Dataset, scores: Scores, params: TreeParams, seed: list[int]) -> None:
        self._data = data
        self._scores = scores
        self._params = params
        self._weight = np.ones(len(data.target)) if data.weight is None else data.weight
        self._usable = usable_columns(data)
        self._tabulator = Tabulator(data)
        self._random = np.random.default_rng(seed)
        self._leaf_of: Ints = np.zeros(len(data.target), np.intp)
        self.working: dict[int, Node] = {}  # each output's last tree, with every split tried

    def grow(self, residuals: Residuals, output: int, row_hessian: float) -> Tree:
        scores = self._scores
        gradient = residuals.gradients[output]
        hessian = residuals.hessians[output] if residuals.hessians.size else self._weight
        # Residuals are differences of large numbers, and are no finer than those are.
        size = np.abs(scores.values[output] * hessian / self._weight)[scores.is_training].max()
        size = min(size, 1e11 * np.abs(gradient / self._weight).max())
        goal = Amounts(gradient, hessian, self._weight, 8 * np.spacing(size))
        columns = self._draw_columns()
        growth = Growth(self._tabulator, goal, self._params, lambda: columns)
        self.working[output] = growth.grow(np.flatnonzero(scores.is_training))
        tree, self._leaf_of = flatten(self.working[output], self._data, output)
        return tree

    def sampled_leaves(self) -> Ints:
        return self._leaf_of[self._scores.sampled_rows]

    def add_to_scores(self, tree: Tree) -> None:
        self._scores.values[tree.output] += tree.nodes["value"][self._leaf_of]

    def close(self) -> None:
        """There are no threads to release."""

    def _draw_columns(self) -> list[int]:
        count = max(1, round(self._params.feature_fraction * len(self._usable)))
        return sorted(self._random.permutation(self._usable)[:count].tolist())
