"""Where some rows lie in the whole table. Samples depend on that alone, not on who holds them."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Ints

_GOLDEN = 0.6180339887498949


def sample_rows(total: int, size: int) -> Ints:
    """About `size` row numbers, ascending. They are evenly spread, and in step with no pattern."""
    if total <= size:
        return np.arange(total)
    starts = np.arange(size + 1) * total // size
    return starts[:-1] + (np.arange(size) * _GOLDEN % 1 * np.diff(starts)).astype(np.int64)


@dataclass(frozen=True)
class Places:
    """Runs of consecutive rows, held one after another."""

    runs: tuple[tuple[int, int], ...]  # the first row's number and the count of rows, ascending
    total: int  # rows in the whole table

    @classmethod
    def whole(cls, rows: int) -> "Places":
        return cls(((0, rows),), rows)

    def sample(self, size: int) -> Ints:
        """The positions here of the rows that are in the whole table's sample."""
        chosen, found, held = sample_rows(self.total, size), [], 0
        for first, count in self.runs:
            low, high = np.searchsorted(chosen, [first, first + count])
            found.append(chosen[low:high] + (held - first))
            held += count
        return np.concatenate(found)

    def blocks(self, size: int) -> Ints:
        """For pieces of at most `size` rows: start and stop here, and the first row's number."""
        pieces, held = [], 0
        for first, count in self.runs:
            at = np.arange(0, count, size)
            pieces.append(np.array([held + at, held + np.minimum(at + size, count), first + at]).T)
            held += count
        return np.ascontiguousarray(np.concatenate(pieces))
