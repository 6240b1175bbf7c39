"""The fitter for methods that must have all their trees before the first can be written.

A budget of rules is fitted jointly, and a voting tree's file states how many trees there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import Fitter
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.scores import Scores
from chefboost_like.model.lookup import table_values
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import Dataset


@dataclass(frozen=True)
class Fitted:
    tree: Tree
    leaves: Ints | None = None  # of the rows that it was fitted on; a table needs none
    weight: float = 0.0  # of its vote; 0 if the trees add up

    def values(self, data: Dataset) -> Floats:
        """What it adds to the score of each row that it was fitted on."""
        if self.leaves is None:
            return table_values(self.tree, data.features, len(data))
        return self.tree.nodes["value"][self.leaves]


class PrefittedFitter(Fitter):
    last: Fitted  # the tree that was yielded last

    def __init__(self, fitted: list[Fitted], data: Dataset, scores: Scores) -> None:
        self.scores = scores
        self.weights = tuple(each.weight for each in fitted if each.weight)
        self.trees_per_epoch = 1 if self.weights else scores.loss.outputs
        self.epochs = len(fitted) // self.trees_per_epoch
        self._waiting = iter(fitted)
        self._data = data
        self._held_out = np.flatnonzero(~scores.is_training)
        self._votes = np.zeros_like(scores.values)
        self._total_weight = 0.0

    def next_trees(self, residuals: Residuals) -> Iterator[Tree]:
        for _ in range(self.trees_per_epoch):
            self.last = next(self._waiting)
            yield self.last.tree

    def add_to_scores(self, tree: Tree) -> None:
        leaves = self.last.leaves
        if leaves is None:
            values = table_values(tree, self._data.features, len(self._data))
            self.scores.values[tree.output] += values
            return
        rows: Ints | slice = slice(None)
        if len(self._held_out):  # a trial measures only these
            rows = self._held_out
            leaves = Walker([tree]).leaves(self._data.features, rows)[0]
        if not self.weights:
            self.scores.values[tree.output, rows] += tree.nodes["value"][leaves]
            return
        votes = tree.votes(len(self._data.schema.labels))
        self._votes[:, rows] += self.last.weight * votes[leaves].T
        self._total_weight += self.last.weight
        np.divide(self._votes, self._total_weight, out=self.scores.values)
