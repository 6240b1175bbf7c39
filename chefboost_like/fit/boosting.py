"""The epoch loop: grow a tree, pass it through its rule file, add it up, relabel."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import Grower
from chefboost_like.fit.losses import LeafResiduals, Robust, weighted_quantile
from chefboost_like.fit.ordered import as_levels
from chefboost_like.fit.scores import Sheet
from chefboost_like.model.tree import ABOVE, AT_MOST, Tree
from chefboost_like.training.defaults import Plan

# Given a tree, some rows and their leaves: the tree with the values that its rule file returns.
type ImportBack = Callable[[Tree, Ints, Ints], Tree]


class Booster:
    """One model in the making."""

    def __init__(self, plan: Plan, sheet: Sheet, grower: Grower, *, continues: bool) -> None:
        """If it `continues` a model, the sheet holds that model's scores."""
        self.plan, self.sheet, self.grower = plan, sheet, grower
        self._robust = plan.loss if isinstance(plan.loss, Robust) else None
        self._digits = plan.digits
        start = plan.loss.start(*sheet.targets())
        # The last digits depend on the order of a sum, which a cluster would change.
        start = np.array([float(f"{score:.13g}") for score in start])
        self._row_hessian = plan.loss.row_hessian
        if plan.loss.link == "exp":  # a count's hessian is its mean, which may be far below 1
            self._row_hessian = min(math.exp(start[0]), 1.0)
        if plan.method == "textbook" and plan.loss.name in ("squared", "log"):
            start[:] = 0.0
        self._starts: list[float] = [] if continues else start.tolist()
        for output, score in enumerate(self._starts):
            sheet.fill(output, score)

    def epoch(
        self, import_back: ImportBack | None = None, grown: Callable[[Tree], None] | None = None
    ) -> None:
        """Add one tree per output."""
        residuals = self.sheet.residuals() if self._robust else None
        median = (
            0.0 if residuals is None else weighted_quantile(np.abs(residuals[0]), residuals[1], 0.5)
        )
        self.sheet.relabel(median)
        for output in range(self.plan.loss.outputs):
            tree = self.grower.grow(output, self._row_hessian)
            steps = self._steps(tree, residuals, median)
            if self._starts:
                # The first tree's leaves take in the constant, so that the files simply add up.
                self.sheet.fill(output, 0.0)
            self._set_leaves(tree, steps, self._starts[output] if self._starts else 0.0)
            witnesses = self.grower.witnesses(tree) if import_back else None
            tree = as_levels(tree, self.plan.orders)
            if import_back and witnesses:
                tree = import_back(tree, *witnesses)
            self.grower.add(tree)
            if grown:
                grown(tree)
        self._starts = []

    def _steps(self, tree: Tree, residuals: Floats | None, overall: float) -> Floats:
        """How far each leaf moves its rows' scores. `overall` is the residuals' median size."""
        plan, steps = self.plan, tree.nodes["value"]
        if self._robust and residuals is not None:
            sample, weights = residuals
            leaves = self.grower.sampled_leaves()
            by_leaf = LeafResiduals(sample, weights, leaves, len(steps), overall)
            steps[:] = self._robust.sized(steps, by_leaf)
        if plan.params.directions:
            steps = monotone_values(tree, plan.params.directions)
        if plan.loss.max_step < math.inf:
            steps = np.maximum(np.minimum(steps, plan.loss.max_step), -plan.loss.max_step)
        return steps * plan.rate

    def _set_leaves(self, tree: Tree, steps: Floats, start: float) -> None:
        """Write the values that the rule file will return."""
        largest = float(np.maximum.reduce(np.abs(steps)))
        if start:
            steps += start
        if self._digits and largest > max(1e-280, 1e-12 * abs(start)):
            places = self._digits - 1 - math.floor(math.log10(largest))
            power = 10.0 ** abs(places)
            steps = np.rint(steps * power) / power if places > 0 else np.rint(steps / power) * power
        np.add(steps, 0.0, out=tree.nodes["value"])  # no negative zero


def monotone_values(tree: Tree, directions: Mapping[int, int]) -> Floats:
    """The tree's values, clamped.

    Each split on a constrained column sets a bound midway between its two sides' means. Every
    leaf on the low side is kept at or below it, and every leaf on the high side at or above.
    """
    tests, columns, yes, no, values, rows = (
        tree.nodes[name].tolist() for name in ("test", "column", "yes", "no", "value", "rows")
    )
    for at in reversed(range(len(yes))):
        if yes[at]:
            share = rows[yes[at]] / max(rows[at], 1)
            values[at] = share * values[yes[at]] + (1 - share) * values[no[at]]
    floors, ceilings = [-math.inf] * len(yes), [math.inf] * len(yes)
    for at, children in enumerate(zip(yes, no, strict=True)):
        if not yes[at]:
            continue
        for child in children:
            floors[child], ceilings[child] = floors[at], ceilings[at]
        if tests[at] in (AT_MOST, ABOVE) and columns[at] in directions:
            yes_is_low = (tests[at] == AT_MOST) == (directions[columns[at]] > 0)
            low, high = children if yes_is_low else children[::-1]
            middle = (values[low] + values[high]) / 2
            ceilings[low] = floors[high] = min(max(middle, floors[at]), ceilings[at])
    return np.clip(values, floors, ceilings)
