"""Where some rows lie in the whole table. Samples depend on that alone, not on who holds them."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Ints

_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Places:
    """`count` consecutive rows from row number `first` on, in a table of `total` rows."""

    first: int
    count: int
    total: int

    @classmethod
    def whole(cls, rows: int) -> Places:
        return cls(0, rows, rows)

    def sample(self, size: int) -> Ints:
        """The positions here of those rows that are in the whole table's sample of `size` rows.

        The sample is evenly spread, and in step with no pattern that the rows may repeat.
        """
        chosen = np.arange(min(size, self.total))
        if self.total > size:
            starts = np.arange(size + 1) * self.total // size
            chosen = starts[:-1] + (chosen * _GOLDEN % 1 * np.diff(starts)).astype(np.int64)
        return self._here(chosen)

    def random_sample(self, size: int) -> Ints:
        """The same for a sample that takes neighbouring rows as often as any two."""
        random = np.random.default_rng(0)
        chosen = random.choice(self.total, min(size, self.total), replace=False, shuffle=False)
        return self._here(np.sort(chosen))

    def _here(self, chosen: Ints) -> Ints:
        low, high = np.searchsorted(chosen, [self.first, self.first + self.count])
        return chosen[low:high] - self.first
