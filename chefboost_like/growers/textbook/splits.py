"""The best way to split some rows on one column."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.growers.textbook.criteria import Criterion
from chefboost_like.growers.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_GAP, ONE_OF


@dataclass(frozen=True)
class Split:
    score: float
    test: int
    levels: tuple[int, ...] = ()  # for a category: the code of each branch
    threshold: float = 0.0

    def divide(self, cells: Array, rows: Ints) -> list[Ints]:
        """The rows of each branch, given their cells."""
        if self.test == ONE_OF:
            order = np.argsort(cells, kind="stable")
            return np.split(rows[order], np.searchsorted(cells[order], self.levels[1:]))
        if self.test == IS_GAP:
            passes = np.isnan(cells)
        else:
            passes = cells <= self.threshold if self.test == AT_MOST else cells > self.threshold
        return [rows[passes], rows[~passes]]


def split_levels(codes: Ints, terms: Floats, criterion: Criterion) -> Split | None:
    """One branch per level. `terms` is (sums, rows): what each row adds to each sum."""
    levels, sums = _sums_by_value(codes, terms)
    if len(levels) < 2:
        return None
    return Split(float(criterion(sums)), ONE_OF, tuple(levels.tolist()))


def split_numbers(
    cells: Floats, terms: Floats, criterion: Criterion, tie: float, *, dates: bool
) -> Split | None:
    """Two branches, at the best of all thresholds. Gaps are tried on each side, and alone."""
    values, sums = _sums_by_value(cells, terms)
    if len(values) < 2:
        return None
    has_gaps = bool(np.isnan(values[-1]))  # NaN sorts last
    below = np.cumsum(sums, axis=1)[:, :-1]
    above = np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    scores = criterion(np.stack([below, above], axis=1))
    if has_gaps:
        gaps = sums[:, -1:]
        above = np.cumsum(sums[:, -2::-1], axis=1)[:, -2::-1]
        with_gaps_below = np.stack([below[:, :-1] + gaps, above], axis=1)
        scores = np.concatenate([scores, criterion(with_gaps_below)])
    best = int(np.argmax(scores >= scores.max() - tie))
    gaps_below, cut = divmod(best, len(values) - 1)
    if np.isnan(values[cut + 1]):
        return Split(float(scores[best]), IS_GAP)
    threshold = float(between(values[cut : cut + 1], values[cut + 1 : cut + 2], dates=dates)[0])
    return Split(float(scores[best]), ABOVE if gaps_below else AT_MOST, threshold=threshold)


def _sums_by_value(cells: Array, terms: Floats) -> tuple[Array, Floats]:
    """The distinct values, ascending, and the sums of the rows that hold each."""
    if cells.dtype.kind == "i" and cells.max() < 8 * len(cells) + 256:  # counting beats sorting
        index = cells.astype(np.intp)
        present = np.flatnonzero(np.bincount(index))
        return present, np.array([np.bincount(index, term)[present] for term in terms])
    values, index = np.unique(cells, return_inverse=True)
    return values, np.array([np.bincount(index, term) for term in terms])
