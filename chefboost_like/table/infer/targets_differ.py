"""Whether two sets of rows differ in their targets by more than chance would make them."""

import math
from collections.abc import Iterator

import numpy as np

from chefboost_like.arrays import Flags, Floats

# A few rows can pass no test of counts. They still differ if each set has this many amounts, and
# the sets lie this many times their own range apart, which normal noise does once in 50,000.
_FEWEST_AMOUNTS = 3
_RANGES_APART = 10


def targets_differ(first: Floats, second: Floats, *, classes: bool, alpha: float) -> bool:
    """Fisher's exact test at the level `alpha`, of each class or of a few cuts of the amounts.

    It counts rows, so it holds for a set of one row and is not moved by an outlier.
    """
    if not len(first) or not len(second):
        return False
    if not classes and _are_far_apart(first, second):
        return True
    both = np.concatenate([first, second])
    chances = [
        _tail_chance(len(both), len(first), int(marked.sum()), int(marked[: len(first)].sum()))
        for marked in _markings(both, len(first), classes)
    ]
    return 2 * len(chances) * min(chances) < alpha  # two tails for each, by Bonferroni's bound


def _are_far_apart(first: Floats, second: Floats) -> bool:
    if min(len(first), len(second)) < _FEWEST_AMOUNTS:
        return False
    distance = max(first.min() - second.max(), second.min() - first.max())
    return bool(distance > _RANGES_APART * max(np.ptp(first), np.ptp(second)))


def _markings(targets: Floats, size: int, classes: bool) -> Iterator[Flags]:
    """The rows of each class, or the rows below each cut that is worth a test."""
    if classes:
        return (targets == label for label in np.unique(targets))
    rows = len(targets)
    # The quartiles, and the cuts that would part a set of this size from the rest.
    ranks = [rows // 4, rows // 2, 3 * rows // 4, size - 1, rows - size - 1]
    return (targets <= cut for cut in np.unique(np.sort(targets)[ranks]))


def _tail_chance(rows: int, drawn: int, marked: int, hits: int) -> float:
    """The chance that rows drawn at random hold as many marked ones, or as few, as these did."""
    if hits * rows < drawn * marked:  # too few marked rows are too many unmarked ones
        marked = rows - marked
        hits = drawn - hits
    ways = _log_choose(marked, hits) + _log_choose(rows - marked, drawn - hits)
    exactly = math.exp(ways - _log_choose(rows, drawn))
    more = np.arange(hits, min(drawn, marked), dtype=float)
    ratios = (marked - more) * (drawn - more) / ((more + 1) * (rows - marked - drawn + more + 1))
    return exactly * float(1 + np.cumprod(ratios).sum())


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
