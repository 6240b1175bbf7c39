"""Rows that are held out together."""

from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.boosting.repeats import hash_rows, is_common
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.roles import NO_GROUP

_ALONE = -1  # in place of a rank: each row of the group is dealt on its own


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
        at = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        by_hash = (hashes >> np.uint64(33)).astype(np.int64)
        ranks = np.where(self.hashes[at] == hashes, self.ranks[at], by_hash)
        is_alone = (ranks == _ALONE) | (hashes == NO_GROUP)
        return np.where(is_alone, first + np.arange(len(data)), ranks)


def _hashes(data: Dataset, key: tuple[int, ...]) -> Array:
    if key:
        return hash_rows(data, key)
    assert data.groups is not None
    return data.groups
