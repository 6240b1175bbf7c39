"""The textbook tree as a step of boosting: it fits residuals, and its leaves are their means."""

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.fit.base import Slate, TreeParams
from chefboost_like.fit.classic.flat import flatten, witnesses
from chefboost_like.fit.classic.goals import Residuals
from chefboost_like.fit.classic.growth import Growth, Node, usable_columns
from chefboost_like.fit.classic.tables import Tabulator
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset

_WITNESSES = 2000  # a table with up to this many rows has them all checked


class TextbookGrower:
    working: Node  # the last tree, with every split that was tried

    def __init__(self, data: Dataset, slate: Slate, params: TreeParams, seed: list[int]) -> None:
        self._data, self._slate, self._limits = data, slate, params
        self._weight = np.ones(len(data.target)) if data.weight is None else data.weight
        self._usable, self._tabulator = usable_columns(data), Tabulator(data)
        self._random = np.random.default_rng(seed)
        self._leaf_of: Ints = np.zeros(len(data.target), np.intp)

    def grow(self, output: int, row_hessian: float) -> Tree:
        data, slate = self._data, self._slate
        hessian = slate.hessians[output] if slate.hessians.size else self._weight
        # Residuals are differences of large numbers, and are no finer than those are.
        size = np.abs(slate.scores[output] * hessian / self._weight)[slate.is_training].max()
        size = min(size, 1e11 * np.abs(slate.gradients[output] / self._weight).max())
        goal = Residuals(slate.gradients[output], hessian, self._weight, 8 * np.spacing(size))
        columns = self._draw_columns()
        growth = Growth(self._tabulator, goal, self._limits, lambda: columns)
        self.working = growth.grow(np.flatnonzero(slate.is_training))
        tree, self._leaf_of = flatten(self.working, data, output)
        return tree

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        return witnesses(self._leaf_of, _WITNESSES)

    def sampled_leaves(self) -> Ints:
        return self._leaf_of[self._slate.sample]

    def add(self, tree: Tree) -> None:
        self._slate.scores[tree.output] += tree.nodes["value"][self._leaf_of]

    def close(self) -> None:
        """There are no threads to release."""

    def _draw_columns(self) -> list[int]:
        count = max(1, round(self._limits.feature_fraction * len(self._usable)))
        return sorted(self._random.permutation(self._usable)[:count].tolist())
