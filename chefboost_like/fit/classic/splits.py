"""The best way to split each node's rows on one column."""

from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.fit.classic.goals import Goal
from chefboost_like.fit.classic.tables import Table
from chefboost_like.fit.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF


class Split(NamedTuple):
    score: float
    merit: float  # by the criterion for cuts
    test: int
    threshold: float
    branches: int

    def divide(self, cells: Array, rows: Ints) -> dict[int, Ints]:
        """The rows of each branch, given their cells. A category's branches go by their codes."""
        if self.test == ONE_OF:
            order = cells.argsort(kind="stable")
            cells, rows = cells[order], rows[order]
            ends = [-1, *(cells[1:] != cells[:-1]).nonzero()[0].tolist(), len(rows) - 1]
            return {cells.item(end): rows[last + 1 : end + 1] for last, end in pairwise(ends)}
        if self.test == IS_MISSING:
            passes = np.isnan(cells)
        else:
            passes = cells <= self.threshold if self.test == AT_MOST else cells > self.threshold
        return {0: rows[passes], 1: rows[~passes]}


def split_levels(table: Table, goal: Goal) -> Iterator[Split]:
    """One branch per level."""
    merits = goal.cut_criterion(table.sums)
    scores = merits if goal.criterion is goal.cut_criterion else goal.criterion(table.sums)
    counts = table.counts.tolist()
    return map(Split, scores.tolist(), merits.tolist(), repeat(ONE_OF), repeat(0.0), counts)


def split_numbers(table: Table, goal: Goal, ties: Floats, *, dates: bool) -> Iterator[Split]:
    """Two branches, at the best threshold. Gaps are tried on each side, and alone."""
    _, counts, values, sums = table
    cuts, nodes = np.arange(len(values) - 1)[:, None], np.arange(len(counts))
    sides, exists = _sides(sums), cuts < counts - 1
    if (has_gaps := np.isnan(values[counts - 1, nodes])).any():
        gaps_below = _sides(sums * ~np.isnan(values))
        gaps_below[:, 0] += sums[:, counts - 1, nodes][:, None]
        sides = np.concatenate([sides, gaps_below], axis=2)
        exists = np.concatenate([exists, has_gaps & (cuts < counts - 2)])
    tried = np.where(exists, goal.cut_criterion(sides), -np.inf)
    best = np.argmax(tried >= tried.max(axis=0) - ties, axis=0)
    merits, same = tried[best, nodes], goal.criterion is goal.cut_criterion
    scores = merits if same else goal.criterion(sides[:, :, best, nodes])
    are_below, cut = np.divmod(best, len(cuts))
    low, high = values[cut, nodes], values[cut + 1, nodes]
    tests = np.where(np.isnan(high), IS_MISSING, np.where(are_below, ABOVE, AT_MOST))
    thresholds = np.where(tests == IS_MISSING, 0.0, between(low, high, dates=dates))
    return map(Split, *(each.tolist() for each in (scores, merits, tests, thresholds)), repeat(2))


def _sides(sums: Floats) -> Floats:
    """The sums below and above each cut: (sums, 2, cuts, nodes)."""
    below = np.cumsum(sums, axis=1)[:, :-1]
    above = np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    return np.stack([below, above], axis=1)
