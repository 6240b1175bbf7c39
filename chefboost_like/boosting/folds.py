"""Which rows are held out."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints

_USUAL = 6  # folds, when the user names no number
_ENOUGH_ROWS = 12_000  # about so many rows times folds are run, of the usual folds


@dataclass(frozen=True)
class Fold:
    """One of `count` equal parts of the rows. A count of 1 stands for the validation rows."""

    number: int
    count: int

    @property
    def share(self) -> float:
        """How much of the training table is held out."""
        return 1 / self.count if self.count > 1 else 0.0


VALIDATION = Fold(0, 1)


def choose_folds(rows: int, asked: int | None) -> list[Fold]:
    """A small table needs several folds for a steady error. A large one needs only one."""
    count = asked or min(_USUAL, rows)
    run = asked or min(max(round(_ENOUGH_ROWS / rows), 1), count)
    return [Fold(number, count) for number in range(run) if rows > 1]


def class_ranks(target: Floats, firsts: Ints) -> Ints:
    """Each row's place when the table is sorted by class, given each class's first place here."""
    classes = target.astype(np.int16)
    order, counts = np.argsort(classes, kind="stable"), np.bincount(classes, minlength=len(firsts))
    ranks = np.empty(len(target), np.int64)
    ranks[order] = np.arange(len(target)) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    return ranks


def deal(ranks: Ints, count: int, seed: int) -> Array:
    """Each row's fold. Each run of `count` ranks goes round the folds from a random start.

    So every fold gets its share of each class, and a row's fold depends on its rank alone.
    """
    runs, places = np.divmod(ranks.astype(np.uint64), np.uint64(count))
    bits = (runs + np.uint64(1 + (seed << 32) % 2**63)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((bits >> np.uint64(33)) + places) % np.uint64(count)
