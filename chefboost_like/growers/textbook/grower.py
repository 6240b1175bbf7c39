"""The textbook tree as a step of boosting: it fits residuals, and its leaves are their means."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.growers.base import Limits, Slate
from chefboost_like.growers.textbook.criteria import Criterion, deviation, deviation_reduction
from chefboost_like.growers.textbook.growth import Node, Summary, flatten, grow
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import Dataset

_TIE = 1e-7  # of the deviation: a square root halves the digits that a sum keeps
_WITNESSES = 2000  # a table with up to this many rows has them all checked


@dataclass(frozen=True)
class Residuals:
    """The goal of fitting residuals by standard-deviation reduction."""

    gradient: Floats
    hessian: Floats
    weight: Floats
    grain: float  # residuals closer than this differ by rounding alone
    criterion: Criterion = deviation_reduction

    def summarise(self, rows: Ints) -> Summary:
        gradient, weight = self.gradient[rows], self.weight[rows]
        total, mass = gradient.sum(), weight.sum()
        centred = gradient / weight - total / mass
        terms = np.array([weight, weight * centred, weight * centred**2])
        spread = float(deviation(terms.sum(axis=1)))
        # Under squared error the hessians are the weights, so this is the plain mean.
        value = (
            total / max(self.hessian[rows].sum(), 1e-150) if abs(total) > self.grain * mass else 0.0
        )
        tie = _TIE * spread + self.grain
        return Summary(value, mass, spread if spread > self.grain else 0.0, tie, terms)


class TextbookGrower:
    working: Node  # the last tree, with every split that was tried

    def __init__(self, data: Dataset, slate: Slate, limits: Limits, seed: list[int]) -> None:
        self._data, self._slate, self._limits = data, slate, limits
        self._weight = np.ones(len(data.target)) if data.weight is None else data.weight
        self._usable = [i for i, c in enumerate(data.schema.columns) if c.kind != "unused"]
        self._random = np.random.default_rng(seed)
        self._leaf_of = np.zeros(len(data.target), np.intp)

    def grow(self, output: int, row_hessian: float) -> Tree:
        data, slate = self._data, self._slate
        hessian = slate.hessians[output] if slate.hessians.size else self._weight
        # Residuals are differences of large numbers, and are no finer than those are.
        size = np.abs(slate.scores[output] * hessian / self._weight)[slate.learns].max()
        size = min(size, 1e11 * np.abs(slate.gradients[output] / self._weight).max())
        goal = Residuals(slate.gradients[output], hessian, self._weight, 8 * np.spacing(size))
        rows = np.flatnonzero(slate.learns)
        columns = data.schema.columns
        self.working = grow(columns, data.features, self._draw_columns(), rows, goal, self._limits)
        tree, leaves = flatten(self.working, output)
        for leaf, members in leaves.items():
            self._leaf_of[members] = leaf
        if len(held_out := np.flatnonzero(~slate.learns)):
            self._leaf_of[held_out] = Walker([tree]).leaves(data.features, held_out)[0]
        return tree

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        count = len(self._leaf_of)
        firsts = np.unique(self._leaf_of, return_index=True)[1]
        rows = np.union1d(firsts, np.arange(0, count, -(-count // _WITNESSES)))
        return rows, self._leaf_of[rows]

    def sampled_leaves(self) -> Ints:
        return self._leaf_of[self._slate.sample]

    def add(self, tree: Tree) -> None:
        self._slate.scores[tree.output] += tree.nodes["value"][self._leaf_of]

    def close(self) -> None:
        """There are no threads to release."""

    def _draw_columns(self) -> list[int]:
        count = max(1, round(self._limits.feature_fraction * len(self._usable)))
        return sorted(self._random.permutation(self._usable)[:count].tolist())
