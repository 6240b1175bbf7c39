"""Gradient boosting: each tree is grown on the residuals, and scaled by the learning rate."""

import math
from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import MAX_EPOCHS, Fitter, Plan
from chefboost_like.fit.losses import LeafResiduals, Residuals, Robust, SquaredWithMeanError
from chefboost_like.fit.ordered import as_levels
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import ABOVE, AT_MOST, LEAF, Tree
lazy from chefboost_like.fit.histogram.pruning import pruned

_TEXTBOOK_DIGITS = 10  # of the largest step; plain means keep all theirs, to be checked by hand


class Grower(Protocol):
    """Grows one tree at a time on some scores' residuals. It knows no loss."""

    def grow(self, residuals: Residuals, output: int, row_hessian: float) -> Tree:
        """A tree whose leaves hold full steps, before any learning rate.

        `row_hessian` is the hessian that counts as one row's worth of evidence.
        """

    def sampled_leaves(self) -> Ints:
        """The leaf of the last tree for each of the scores' `sampled_rows`."""

    def add_to_scores(self, tree: Tree) -> None:
        """Add the last tree, with its final values."""

    def close(self) -> None:
        """Release any threads."""


class BoostingFitter(Fitter):
    def __init__(self, plan: Plan, scores: Scores, grower: Grower, *, continues: bool) -> None:
        """If it `continues` a model, the scores are that model's."""
        self.scores = scores
        self.grower = grower
        self.epochs = plan.epochs or MAX_EPOCHS
        self.trees_per_epoch = plan.loss.outputs
        self._plan = plan
        self._places: Ints | slice = slice(None)  # of the last tree's nodes, after pruning
        loss = plan.loss
        starts = scores.best_constants()
        self._row_hessian = loss.row_hessian
        if loss.name == "poisson":  # a count's hessian is its mean, which may be far below 1
            self._row_hessian = min(math.exp(starts[0]), 1.0)
        if plan.method == "textbook" and (loss.name == "log" or type(loss) is SquaredWithMeanError):
            starts = [0.0] * len(starts)
        self._starts = {} if continues else dict(enumerate(starts))  # until the first tree
        for output, start in self._starts.items():
            scores.fill(output, start)

    def next_trees(self, residuals: Residuals) -> Iterator[Tree]:
        for output in range(self.trees_per_epoch):
            tree = self.grower.grow(residuals, output, self._row_hessian)
            steps = self._full_steps(tree, residuals) * self._plan.learning_rate
            start = 0.0
            if output in self._starts:
                # The first tree's leaves take in the constant, so that the files simply add up.
                start = self._starts.pop(output)
                self.scores.fill(output, 0.0)
            self._grown = tree
            if self._plan.method == "textbook":
                tree.nodes["value"] = self._textbook_values(steps, start)
            else:
                tree, self._places = pruned(tree, steps, start, self._plan.learning_rate)
            yield as_levels(tree, self._plan.orders)

    def add_to_scores(self, tree: Tree) -> None:
        self._grown.nodes["value"] = tree.nodes["value"][self._places]
        self.grower.add_to_scores(self._grown)

    def _full_steps(self, tree: Tree, residuals: Residuals) -> Floats:
        """How far each leaf would move its rows' scores at a learning rate of 1."""
        loss = self._plan.loss
        steps = tree.nodes["value"]
        if isinstance(loss, Robust):
            by_leaf = LeafResiduals(residuals, self.grower.sampled_leaves(), len(steps))
            steps[:] = loss.leaf_steps(steps, by_leaf)
        if self._plan.params.directions:
            steps = monotone_values(tree, self._plan.params.directions)
        if loss.max_step < math.inf:
            steps = np.maximum(np.minimum(steps, loss.max_step), -loss.max_step)
        return steps

    def _textbook_values(self, steps: Floats, start: float) -> Floats:
        values = steps + start
        largest = np.abs(steps).max()
        if largest and type(self._plan.loss) is not SquaredWithMeanError:
            decimals = _TEXTBOOK_DIGITS - 1 - math.floor(math.log10(largest))
            values = np.array([round(value, decimals) for value in values.tolist()])
        return values + 0.0  # no negative zero


def monotone_values(tree: Tree, directions: Mapping[int, int]) -> Floats:
    """The tree's values, clamped so that it rises or falls with some columns for every row.

    Each split on a constrained column sets a bound midway between its two sides' means. Every
    leaf on the low side is kept at or below it, and every leaf on the high side at or above.
    """
    nodes = tree.nodes[["test", "column", "yes", "no"]].tolist()
    splits = [(node, *parts) for node, parts in enumerate(nodes) if parts[0] != LEAF]
    values = tree.nodes["value"].tolist()
    rows = tree.nodes["rows"].tolist()
    for node, _, _, yes, no in reversed(splits):
        share = rows[yes] / max(rows[node], 1)
        values[node] = share * values[yes] + (1 - share) * values[no]
    floors = [-math.inf] * len(values)
    ceilings = [math.inf] * len(values)
    for node, test, column, yes, no in splits:
        floors[yes] = floors[no] = floors[node]
        ceilings[yes] = ceilings[no] = ceilings[node]
        if test in (AT_MOST, ABOVE) and column in directions:
            yes_is_low = (test == AT_MOST) == (directions[column] > 0)
            low, high = (yes, no) if yes_is_low else (no, yes)
            middle = (values[low] + values[high]) / 2
            ceilings[low] = floors[high] = min(max(middle, floors[node]), ceilings[node])
    return np.clip(values, floors, ceilings)
