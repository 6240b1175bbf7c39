"""How a table sees one column: as levels, or as the ranges between some round knots.

A row falls in one of an axis's *bins*. A table has a *coefficient* for each level, or for each
knot and for a missing number, and it is straight between two knots.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.fit.ordered import Orders
from chefboost_like.fit.thresholds import between, last_stretch
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import DAY, UNSEEN, Derived

_KNOTS_SCALE = 2.2  # times the rows to the power below: 7 knots for 40 rows, and 17 for 1,000
_KNOTS_POWER = 0.3
_MOST_KNOTS = 40
_ROWS_PER_VALUE = 10  # with so many, each of a number's few values can be a knot
_ROWS_BEYOND = 2  # that lie past each end knot, so that one wild cell does not stretch a slope
_ROWS_PER_BEYOND = 100  # but a small table cannot spare them
_TAME = 1.1  # dates have no wild one if those rows stretch their range by less than this
_LARGEST_KNOT = 1e290  # so that no distance between two knots overflows
_LEVEL_GROUPS = 12  # the commonest levels that a pair tells apart, the rest among them
_NUMBER_GROUPS = 5  # the ranges of a number that a pair tells apart


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """A level's bin is its code less UNSEEN."""

    column: int
    groups: Array  # of each bin, for pairs; the last group has the rare and unseen levels
    order: Sequence[int] = ()  # the bins from the lowest level to the highest, if there is one

    @property
    def n_bins(self) -> int:
        return len(self.groups)

    @property
    def n_coefficients(self) -> int:
        return self.n_bins

    @cached_property
    def coefficient_of(self) -> Array:
        return np.arange(self.n_bins, dtype=np.uint32)

    def locate(self, cells: Array) -> tuple[Array, Array]:
        """Each cell's bin, and no fractions."""
        bins = np.subtract(cells, UNSEEN, dtype=np.int32).view(np.uint32)
        return bins, np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class KnotAxis:
    """A missing cell is in bin 0, and any other in bin 1 plus the count of knots below it."""

    column: int
    groups: Array  # of each bin, for pairs; the last group has the missing cells
    knots: Floats
    ranks: Floats  # of the knots among the cells, from 0 to 1
    is_discrete: bool  # whether every cell is at a knot
    unit: float  # of a slope

    @property
    def n_bins(self) -> int:
        return len(self.knots) + 2

    @property
    def n_coefficients(self) -> int:
        return len(self.knots) + 1

    def locate(self, cells: Array) -> tuple[Array, Array]:
        """Each cell's bin, and the fraction of the way that it lies from one knot to the next."""
        bins = np.empty(len(cells), np.uint32)
        find_bins(frozen(cells), padded(self.knots), 1, bins)
        starts = np.concatenate([[0.0, 0.0], self.knots])
        per_width = np.concatenate([[0.0, 0.0], 1 / np.diff(self.knots), [0.0]])
        inside = np.nan_to_num(cells.clip(self.knots[0], self.knots[-1]), copy=False)
        return bins, ((inside - starts[bins]) * per_width[bins]).astype(np.float32)

    @cached_property
    def coefficient_of(self) -> Array:
        """For each bin, the coefficient at its start. The last is that of a missing cell."""
        count = len(self.knots)
        return np.array([count, 0, *range(count)], np.uint32)


@dataclass(frozen=True)
class WordAxis:
    """A row has several words, so they are no bins."""

    n_words: int


type Axis = LevelAxis | KnotAxis
type Axes = Mapping[int, Axis | WordAxis]  # by the position of a feature


def count_groups(axis: Axis | None) -> int:
    return int(axis.groups.max()) + 1 if axis else 1


def make_axes(sample: Dataset, orders: Orders) -> Axes:
    """An axis for each column that varies in a sample of the rows, by its position."""
    axes: dict[int, Axis | WordAxis] = {}
    has_word_table = any(feature.kind == "words" for feature in sample.schema.derived)
    for index, column in enumerate(sample.schema.features):
        cells = sample.features[index]
        if column.kind == "words":
            axes[index] = WordAxis(len(column.levels))
        elif isinstance(column, Derived) and column.word and has_word_table:
            continue  # a single word is for trees
        elif column.kind == "category" and len(column.levels) + min(column.n_missing, 1) > 1:
            order = [code - UNSEEN for code in orders.get(index, ())]
            counts = np.bincount(cells.astype(np.intp) - UNSEEN, minlength=len(column.texts) + 1)
            axes[index] = LevelAxis(index, _level_groups(counts), order)
        elif column.kind in ("number", "date"):
            axis = _knot_axis(index, cells, dates=column.kind == "date")
            if len(axis.knots) > 1 or column.n_missing:
                axes[index] = axis
    return axes


def _level_groups(counts: Ints) -> Array:
    commonest = np.argsort(-counts, kind="stable")[: _LEVEL_GROUPS - 1]
    commonest = np.sort(commonest[counts[commonest] > 0])
    groups = np.full(len(counts), len(commonest), np.uint8)
    groups[commonest] = range(len(commonest))
    return groups


def _knot_axis(column: int, cells: Floats, *, dates: bool) -> KnotAxis:
    known = np.sort(cells[np.abs(cells) < _LARGEST_KNOT])
    values, counts = np.unique(known if len(known) else [0.0], return_counts=True)
    wanted = min(round(_KNOTS_SCALE * len(cells) ** _KNOTS_POWER), _MOST_KNOTS)
    is_discrete = len(values) <= min(max(len(known) / _ROWS_PER_VALUE, 2), _MOST_KNOTS)
    # Half by rows and half by distinct values, so that a heavy value wastes few knots.
    progress = (counts.cumsum() - counts / 2) / counts.sum() + np.linspace(0, 1, len(values))
    progress = (progress - progress[0]) / (np.ptp(progress) or 1.0)
    knots = values
    if not is_discrete:
        beyond = min(_ROWS_BEYOND, len(known) // _ROWS_PER_BEYOND)
        if dates and np.ptp(known) < _TAME * (known[-1 - beyond] - known[beyond]):
            beyond = 0  # a trend runs to the very last date
        low, high = np.interp(known[[beyond, -1 - beyond]], values, progress)
        chosen = np.searchsorted(progress, np.linspace(low, high, wanted) - 1e-12)
        knots = _round_knots(values[np.unique(chosen)], known, dates=dates)
    if dates:  # the last piece sets the level of all later dates, so a few rows must not bend it
        knots = np.append(knots[:-1][knots[:-1] <= last_stretch(known)], knots[-1])
        is_discrete = is_discrete and len(knots) == len(values)
    knots = knots[np.diff(knots, prepend=-np.inf) > 1 / _LARGEST_KNOT]
    ranks = np.interp(knots, values, progress)
    groups = _range_groups(knots, known)
    return KnotAxis(column, groups, knots + 0.0, ranks, is_discrete, DAY if dates else 1.0)


def _round_knots(quantiles: Floats, known: Floats, *, dates: bool) -> Floats:
    """For each quantile, the roundest number near it. A value that many rows have is kept."""
    distances = np.diff(quantiles)
    reach = np.minimum(np.append(distances, np.inf), np.append(np.inf, distances)) / 2
    if dates:
        days = np.rint(quantiles / DAY) * DAY
        rounded = np.where(np.abs(days - quantiles) < reach, days, np.rint(quantiles))
    else:
        rounded = between(quantiles - reach, quantiles + reach)
    ties = np.searchsorted(known, quantiles, "right") - np.searchsorted(known, quantiles)
    is_heavy = ties * len(quantiles) > len(known)
    return np.unique(np.where(is_heavy, quantiles, rounded))


def _range_groups(knots: Floats, known: Floats) -> Array:
    """Ranges of about equal rows, each of which ends at a knot."""
    shares = np.searchsorted(known, knots, "right") / max(len(known), 1)
    candidates = np.flatnonzero((shares > 0) & (shares < 1))
    ends = candidates
    if len(candidates) >= _NUMBER_GROUPS:
        wanted = np.arange(1, _NUMBER_GROUPS)[:, None] / _NUMBER_GROUPS
        ends = np.unique(candidates[np.abs(shares[candidates] - wanted).argmin(axis=1)])
    of_ranges = np.searchsorted(ends, np.arange(len(knots) + 1))
    return np.append(len(ends) + 1, of_ranges).astype(np.uint8)
