"""The best way to split a node's rows on one column."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.growers.textbook.goals import Batch, Goal, Tally
from chefboost_like.growers.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_GAP, ONE_OF


class Split(NamedTuple):
    score: float
    merit: float  # by the criterion for cuts
    test: int
    threshold: float = 0.0

    def divide(self, cells: Array, rows: Ints) -> dict[int, Ints]:
        """The rows of each branch, given their cells. A category's branches go by their codes."""
        if self.test == ONE_OF:
            order = cells.argsort(kind="stable")
            cells, rows = cells[order], rows[order]
            ends = [-1, *(cells[1:] != cells[:-1]).nonzero()[0].tolist(), len(rows) - 1]
            return {cells.item(end): rows[last + 1 : end + 1] for last, end in pairwise(ends)}
        if self.test == IS_GAP:
            passes = np.isnan(cells)
        else:
            passes = cells <= self.threshold if self.test == AT_MOST else cells > self.threshold
        return {0: rows[passes], 1: rows[~passes]}


def split_levels(codes: Ints, batch: Batch, tally: Tally, goal: Goal) -> list[Split | None]:
    """For each node, one branch per level, or None if it has only one level."""

    def scored(span: slice, groups: Ints, levels: int, nodes: int) -> list[Split | None]:
        sums = tally(span, groups, levels * nodes).reshape(-1, levels, nodes)
        merits, branches = goal.cut_criterion(sums), sums.any(axis=0).sum(axis=0)
        scores = merits if goal.criterion is goal.cut_criterion else goal.criterion(sums)
        found = np.column_stack([scores, merits, branches]).tolist()
        return [Split(score, merit, ONE_OF) if count > 1 else None for score, merit, count in found]

    levels, nodes = int(codes.max()) + 1, len(batch.spans)
    if levels * nodes < 8 * len(codes) + 4096:
        return scored(slice(None), codes.astype(np.intp) * nodes + batch.owners, levels, nodes)
    # One table of all levels by all nodes would be nearly empty.
    found = ((span, *np.unique(codes[span], return_inverse=True)) for span in batch.spans)
    return [scored(span, groups, len(present), 1)[0] for span, present, groups in found]


def split_numbers(
    values: Floats, sums: Floats, goal: Goal, tie: float, *, dates: bool
) -> Split | None:
    """Two branches, at the best threshold between the distinct values, which ascend.

    Gaps are tried on each side, and alone.
    """
    if len(values) < 2:
        return None
    below = np.cumsum(sums, axis=1)[:, :-1]
    above = np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    sides = np.stack([below, above], axis=1)
    if np.isnan(values[-1]):  # NaN sorts last
        above = np.cumsum(sums[:, -2::-1], axis=1)[:, -2::-1]
        with_gaps_below = np.stack([below[:, :-1] + sums[:, -1:], above], axis=1)
        sides = np.concatenate([sides, with_gaps_below], axis=2)
    scores = goal.cut_criterion(sides)
    best = int(np.argmax(scores >= scores.max() - tie))
    same = goal.criterion is goal.cut_criterion
    merit = float(scores[best])
    score = merit if same else float(goal.criterion(sides[:, :, best]))
    gaps_below, cut = divmod(best, len(values) - 1)
    if np.isnan(values[cut + 1]):
        return Split(score, merit, IS_GAP)
    threshold = float(between(values[cut : cut + 1], values[cut + 1 : cut + 2], dates=dates)[0])
    return Split(score, merit, ABOVE if gaps_below else AT_MOST, threshold)
