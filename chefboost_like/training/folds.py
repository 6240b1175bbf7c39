"""Which rows are held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats, Ints
from chefboost_like.table.dataset import NO_GROUP, Dataset
from chefboost_like.training.repeats import hash_rows, is_common

_USUAL_FOLDS = 6  # a sixth is enough to measure on, and leaves the trial close to the final run
_FOLDS_FOR_TABLES = 4  # of a small table, where a fit of tables takes as long on any rows
_ENOUGH_ROWS = 12_000  # rows times the folds that are run; more would hardly steady the error
_ENOUGH_GROUPS = 2_000  # the same for groups, whose folds may cost far more
_LATEST_PART = 5  # the latest fifth of the rows is held out
_ALONE = -1  # in place of a rank: each row of the group gets a fold on its own


@dataclass(frozen=True)
class Period:
    """The times from `start` to just before `end`, in one column."""

    column: int
    start: float
    end: float

    def split(self, features: Sequence[Array]) -> tuple[Flags, Flags]:
        """The rows to learn from, which are earlier or have no time, and the period's own rows."""
        times = features[self.column]
        is_later = np.isfinite(times) & (times >= self.start)
        return ~is_later, is_later & (times < self.end)


@dataclass(frozen=True)
class Fold:
    """One of `count` equal parts of the rows. A count of 1 stands for the validation rows."""

    number: int
    count: int
    period: Period | None = None  # if the parts are by time

    @property
    def share(self) -> float:
        """How much of the training table is held out."""
        return 1 / self.count if self.count > 1 else 0.0


VALIDATION = Fold(0, 1)


def choose_folds(
    rows: int, asked: int | None, groups: int | None, *, for_tables: bool
) -> list[Fold]:
    """Few rows, or few groups of them, need several folds for a steady error. Many need one."""
    if asked:
        return [Fold(number, asked) for number in range(asked)]
    is_small = rows < _ENOUGH_ROWS / 2
    count = min(_FOLDS_FOR_TABLES if for_tables and is_small else _USUAL_FOLDS, groups or rows)
    wanted = max(_ENOUGH_ROWS / rows, _ENOUGH_GROUPS / (groups or rows))
    run = max(round(wanted * count / _USUAL_FOLDS) if for_tables else round(wanted), 1)
    return [Fold(number, count) for number in range(min(run, count)) if rows > 1]


def folds_by_time(sample: Dataset, column: int, asked: int | None) -> list[Fold]:
    """The latest fifth of the rows, or else each of `asked` + 1 parts but the first.

    Rows of one time are never parted, so there are no folds if there are too few times.
    """
    cells = sample.features[column]
    times, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    count = asked + 1 if asked else _LATEST_PART
    numbers = range(count - (asked or 1), count)
    if len(times) <= len(numbers):
        return []
    earlier = (counts.cumsum() - counts) / counts.sum()  # the share of the rows before each time
    starts = []
    first = 0
    for number in numbers:
        nearest = int(np.abs(earlier - number / count).argmin())
        first = min(max(nearest, first + 1), len(times) - count + number)
        starts.append(float(times[first]))
    periods = (Period(column, start, end) for start, end in pairwise([*starts, math.inf]))
    return [Fold(number, count, period) for number, period in zip(numbers, periods, strict=True)]


def describe(folds: Sequence[Fold], together: str = "", *, spread: bool = False) -> str:
    """`together` says which rows share a fold. `spread` sets them against the latest rows."""
    if not folds[0].share:
        return "the validation rows"
    which = f"{len(folds)} folds" if len(folds) > 1 else f"{folds[0].share:.0%}"
    which = f"rows spread through the table ({which})" if spread else f"{which} of the rows"
    return f"{which}, with {together} kept together" if together else which


def fold_numbers(data: Dataset, count: int, seed: int) -> Array:
    """Each row's fold, for a whole table."""
    if data.ranks is not None:
        return deal(data.ranks, count, seed)
    if not data.schema.labels:
        return deal(np.arange(len(data)), count, seed)
    sizes = np.bincount(data.target.astype(np.intp))
    return deal(class_ranks(data.target, sizes.cumsum() - sizes), count, seed)


def class_ranks(target: Floats, firsts: Ints) -> Ints:
    """Each row's place when the table is sorted by class, given each class's first place."""
    classes = target.astype(np.int16)
    order = np.argsort(classes, kind="stable")
    counts = np.bincount(classes, minlength=len(firsts))
    ranks = np.empty(len(target), np.int64)
    ranks[order] = np.arange(len(target)) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    return ranks


def deal(ranks: Ints, count: int, seed: int) -> Array:
    """Each row's fold. Each run of `count` ranks goes round the folds from a random start.

    So every fold gets its share of each class, and a row's fold depends on its rank alone.
    """
    runs, positions = np.divmod(ranks.astype(np.uint64), np.uint64(count))
    bits = (runs + np.uint64(1 + (seed << 32) % 2**63)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((bits >> np.uint64(33)) + positions) % np.uint64(count)


@dataclass(frozen=True)
class Groups:
    """All rows of a group get one rank, and a row's fold depends on its rank alone.

    The groups in a sample are ranked by class and size, which balances the folds of a small
    table. Any other group's rank comes from its hash, so no process needs to see all the rows.
    """

    key: tuple[int, ...]  # the columns in which a group's rows match; none under --group
    hashes: Array  # of the sample's groups, ascending
    ranks: Ints
    count: int  # of groups in the sample

    @classmethod
    def of(cls, sample: Dataset, key: tuple[int, ...] = ()) -> Groups:
        hashes, firsts, sizes = np.unique(
            _hashes(sample, key), return_index=True, return_counts=True
        )
        classes = sample.target[firsts] if sample.schema.labels else np.zeros(len(hashes))
        is_alone = is_common(sizes, len(sample)) if key else hashes == NO_GROUP
        ranks = np.argsort(np.lexsort((-sizes, classes, is_alone)))
        ranks[is_alone] = _ALONE
        return cls(key, hashes, ranks, int(np.where(is_alone, sizes, 1).sum()))

    def ranks_of(self, data: Dataset, first: int) -> Ints:
        """For consecutive rows of the table, from row number `first` on."""
        hashes = _hashes(data, self.key)
        index = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        by_hash = (hashes >> np.uint64(33)).astype(np.int64)
        ranks = np.where(self.hashes[index] == hashes, self.ranks[index], by_hash)
        is_alone = (ranks == _ALONE) | (hashes == NO_GROUP)
        return np.where(is_alone, first + np.arange(len(data)), ranks)


def _hashes(data: Dataset, key: tuple[int, ...]) -> Array:
    if key:
        return hash_rows(data, key)
    assert data.groups is not None
    return data.groups
