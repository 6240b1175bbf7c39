"""The sums for each value of a column, in many nodes at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.fit.classic.goals import Batch, Tally
from chefboost_like.table.dataset import Dataset

_NARROW = 16  # nodes with up to so many values share a table
_CELLS = 1 << 17  # in a table of several nodes, so that it stays in the processor's cache


class Table(NamedTuple):
    """Some nodes side by side. Each has its own values, ascending, and then empty places."""

    nodes: Ints  # their positions in the batch
    counts: Ints  # of values in each; at least 2
    values: Array  # (places, nodes); a gap in a number or date is last
    sums: Floats  # (sums, places, nodes)


class Tabulator:
    """Sorts each column of numbers once, for all nodes of all trees."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._ranks: dict[int, tuple[Array, Array]] = {}

    def tables(self, column: int, batch: Batch, nodes: Ints, tally: Tally) -> Iterator[Table]:
        """Tables of those of these nodes in which the column has more than one value."""
        values, ranks = self._ranked(column)
        places = batch.places(nodes)
        keys = batch.owners[places] * len(values) + ranks[batch.rows[places]]
        keys, groups = _distinct(keys, len(batch.sizes) * len(values))
        sums = tally(places, groups, len(keys) + 1)  # the last group is empty
        owners, present = np.divmod(keys, len(values))
        counts = np.bincount(owners)
        firsts = counts.cumsum() - counts
        for some in _alike(counts, len(sums)):
            steps = np.arange(counts[some].max())[:, None]
            at = np.where(steps < counts[some], firsts[some] + steps, len(keys))
            yield Table(some, counts[some], values[present.take(at, mode="clip")], sums.take(at, 1))

    def _ranked(self, column: int) -> tuple[Array, Array]:
        """The column's values, and the position of each row's among them."""
        if column not in self._ranks:
            cells, own = self.data.features[column], self.data.schema.columns[column]
            if own.kind == "category":
                self._ranks[column] = np.arange(len(own.levels) + 1), cells
            else:
                values, ranks = np.unique(cells, return_inverse=True)
                self._ranks[column] = values, ranks.astype(np.min_scalar_type(-len(values)))
        return self._ranks[column]


def _distinct(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The keys that occur, and each key's position among them. All are below `size`."""
    if size > 8 * len(keys) + 4096:
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(size, bool)
    occurs[keys] = True
    present, positions = occurs.nonzero()[0], np.empty(size, np.intp)
    positions[present] = np.arange(len(present))
    return present, positions[keys]


def _alike(counts: Ints, depth: int) -> Iterator[Ints]:
    """Nodes whose counts of values are within a factor of two, so that few places are empty."""
    least, most, largest = 1, _NARROW, counts.max()
    while least < largest:
        nodes = ((least < counts) & (counts <= most)).nonzero()[0]
        step = max(_CELLS // (most * depth), 1)
        yield from (nodes[start : start + step] for start in range(0, len(nodes), step))
        least, most = most, 2 * most
