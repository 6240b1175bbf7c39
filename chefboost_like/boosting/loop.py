"""The epoch loop: grow a tree, pass it through its rule file, add it up, relabel."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.boosting.losses import Robust
from chefboost_like.boosting.plan import Plan
from chefboost_like.growers.base import Grower, Slate
from chefboost_like.growers.monotone import monotone_values
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import Dataset

# Given a tree, some rows and their leaves: the tree with the values that its rule file returns.
ImportBack: TypeAlias = Callable[[Tree, Ints, Ints], Tree]

_SAMPLE = 4096  # residuals that size the steps of a robust loss


class Booster:
    """One model in the making, which learns from some rows and scores them all."""

    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        learns: Flags,
        make_grower: Callable[[Slate], Grower],
        earlier: Floats | None = None,
    ) -> None:
        """`earlier` holds the scores of the model that this one continues."""
        self._data, self._plan = data, plan
        shape = (plan.loss.outputs, len(learns))
        hessians = np.empty(shape if plan.loss.has_hessian else (shape[0], 0))
        if data.weight is not None and not plan.loss.has_hessian:
            hessians = data.weight[None].copy()
        unit = plan.loss.row_hessian
        if plan.loss.link == "exp":  # a count's hessian is its mean
            unit = float(np.exp(plan.loss.start(data.target[learns], None)[0]))
        self.slate = Slate(np.empty(shape), np.empty(shape), hessians, learns, unit)
        if isinstance(plan.loss, Robust):
            learners = np.flatnonzero(learns)
            self._sample = learners[:: -(-len(learners) // _SAMPLE)]
        self._start = self._starting_scores() if earlier is None else None
        self.slate.scores[:] = earlier if self._start is None else self._start[:, None]
        self.grower = make_grower(self.slate)

    def epoch(
        self,
        rate: float,
        import_back: ImportBack | None = None,
        grown: Callable[[Tree], None] | None = None,
    ) -> None:
        """Add one tree per output."""
        self._relabel()
        for output in range(self._plan.loss.outputs):
            tree = self.grower.grow(output)
            start = 0.0
            if self._start is not None:
                # The first tree's leaves take in the constant, so that the files simply add up.
                start = self._start[output]
                self.slate.scores[output] = 0.0
            self._set_leaves(tree, rate, start)
            if import_back:
                tree = import_back(tree, *self.grower.witnesses(tree))
            self.grower.add(tree)
            if grown:
                grown(tree)
        self._start = None

    def _starting_scores(self) -> Floats:
        data, loss, learns = self._data, self._plan.loss, self.slate.learns
        if self._plan.method == "textbook" and loss.name in ("squared", "log"):
            return np.zeros(loss.outputs)
        return loss.start(data.target[learns], None if data.weight is None else data.weight[learns])

    def _relabel(self) -> None:
        loss, slate, data = self._plan.loss, self.slate, self._data
        if isinstance(loss, Robust):
            self._sizes = np.abs(data.target[self._sample] - slate.scores[0, self._sample])
            slate.median_residual = float(np.median(self._sizes))
        loss.relabel(data.target, slate)
        if data.weight is not None:
            slate.gradients *= data.weight
            if loss.has_hessian:
                slate.hessians *= data.weight

    def _leaf_medians(self, nodes: int) -> Floats:
        """The median size of the residuals in each leaf, or of them all where none is sampled."""
        leaves = self.grower.leaves_of(self._sample)
        ordered, counts = (
            self._sizes[np.lexsort((self._sizes, leaves))],
            np.bincount(leaves, minlength=nodes),
        )
        middles = ordered.take(counts.cumsum() - (counts + 1) // 2, mode="clip")
        return np.where(counts, middles, self.slate.median_residual)

    def _set_leaves(self, tree: Tree, rate: float, start: float) -> None:
        """Turn the grower's full steps into what the rule file will return."""
        plan, values = self._plan, tree.nodes["value"]
        if isinstance(plan.loss, Robust):
            medians = self._leaf_medians(len(values))
            values[:] = plan.loss.sized(values, medians, self.slate.median_residual)
        steps = monotone_values(tree, plan.limits.directions) if plan.limits.directions else values
        if plan.loss.max_step < math.inf:
            steps = steps.clip(-plan.loss.max_step, plan.loss.max_step)
        steps = steps * (rate * (tree.nodes["yes"] == 0))
        largest = float(np.abs(steps).max())
        steps += start
        if plan.digits and largest > max(1e-280, 1e-12 * abs(start)):
            steps = steps.round(plan.digits - 1 - math.floor(math.log10(largest)))
        np.add(steps, 0.0, out=values)  # no negative zero


class Gauge:
    """The mean error of a booster on some rows."""

    def __init__(self, data: Dataset, plan: Plan, booster: Booster, rows: Ints) -> None:
        self._loss, self._scores, self._rows = plan.loss, booster.slate.scores, rows
        self._target = data.target[rows]
        self._weight = None if data.weight is None else data.weight[rows]
        self.mass = float(len(rows) if self._weight is None else self._weight.sum())

    def read(self) -> float:
        errors = self._loss.errors(self._target, self._scores.take(self._rows, axis=1))
        if self._weight is not None:
            errors *= self._weight
        return float(errors.sum()) / self.mass
