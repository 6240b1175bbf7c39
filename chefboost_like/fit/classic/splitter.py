"""Finds the best split on one column for many nodes at once."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.fit.classic.algorithms import Algorithm
from chefboost_like.fit.classic.criteria import GroupSums, NodeBatch
from chefboost_like.fit.nodes import Split
from chefboost_like.fit.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.table.dataset import Dataset

_FEW_VALUES = 16  # nodes with up to so many values are measured together
_MAX_SUMS = 1 << 17  # that are measured together, so that they stay in the processor's cache
_FLAGS_PER_KEY = 8  # sorting a key takes about as long as scanning so many flags
_FLAGS_PER_SORT = 4096  # and starting a sort, so many


class Splitter:
    """Sorts each column of numbers once, for all nodes of all trees."""

    def __init__(self, data: Dataset, algorithm: Algorithm) -> None:
        self.data = data
        self._algorithm = algorithm
        self._ranks: dict[int, tuple[Array, Array]] = {}

    def best_splits(
        self, column: int, nodes: Ints, batch: NodeBatch, group_sums: GroupSums, tolerance: Floats
    ) -> Iterator[tuple[int, Split]]:
        """Yield each of these nodes in which the column varies, with its best split."""
        values, ranks = self._ranked(column)
        positions = batch.positions(nodes)
        keys = batch.node_of_row[positions] * len(values) + ranks[batch.rows[positions]]
        keys, groups = _unique(keys, len(batch.sizes) * len(values))
        key_sums = group_sums(positions, groups, len(keys) + 1)  # the last group is empty
        node_of_key, rank_of_key = np.divmod(keys, len(values))
        counts = np.bincount(node_of_key)
        starts = counts.cumsum() - counts
        for some in _similar_nodes(counts, len(key_sums)):
            # The nodes side by side. Each has its own values, ascending, and then empty sums.
            steps = np.arange(counts[some].max())[:, None]
            index = np.where(steps < counts[some], starts[some] + steps, len(keys))
            sums = key_sums.take(index, axis=1)  # (sums, values, nodes)
            if self.data.schema.columns[column].kind == "category":
                splits = self._by_level(column, counts[some], sums)
            else:
                present = values[rank_of_key.take(index, mode="clip")]
                splits = self._by_threshold(column, counts[some], sums, present, tolerance[some])
            yield from zip(some.tolist(), splits, strict=True)

    def _by_level(self, column: int, counts: Ints, sums: Floats) -> Iterator[Split]:
        adjusted_gain = self._algorithm.adjusted_gain
        plain = self._algorithm.plain_gain(sums).tolist()
        gains = adjusted_gain(sums).tolist() if adjusted_gain else plain
        tests = repeat(ONE_OF)
        return map(Split, repeat(column), gains, tests, repeat(0.0), counts.tolist(), plain)

    def _by_threshold(
        self, column: int, counts: Ints, sums: Floats, values: Floats, tolerance: Floats
    ) -> Iterator[Split]:
        """Missing values sort last. They are tried with the high side, alone and with the low."""
        cuts = np.arange(len(values) - 1)[:, None]
        nodes = np.arange(len(counts))
        sides = _sides(sums)
        exists = cuts < counts - 1
        has_missing = np.isnan(values[counts - 1, nodes])
        if has_missing.any():
            missing_low = _sides(sums * ~np.isnan(values))
            missing_low[:, 0] += sums[:, counts - 1, nodes][:, None]
            sides = np.concatenate([sides, missing_low], axis=2)
            exists = np.concatenate([exists, has_missing & (cuts < counts - 2)])
        tried = np.where(exists, self._algorithm.plain_gain(sides), -np.inf)
        best = np.argmax(tried >= tried.max(axis=0) - tolerance, axis=0)

        adjusted_gain = self._algorithm.adjusted_gain
        plain = tried[best, nodes].tolist()
        gains = adjusted_gain(sides[:, :, best, nodes]).tolist() if adjusted_gain else plain
        is_missing_low, cut = np.divmod(best, len(cuts))
        high = values[cut + 1, nodes]
        tests = np.where(np.isnan(high), IS_MISSING, np.where(is_missing_low, ABOVE, AT_MOST))
        is_date = self.data.schema.columns[column].kind == "date"
        edges = np.where(tests == IS_MISSING, 0.0, between(values[cut, nodes], high, dates=is_date))
        return map(Split, repeat(column), gains, tests.tolist(), edges.tolist(), repeat(2), plain)

    def _ranked(self, column: int) -> tuple[Array, Array]:
        """The column's values, and the position of each row's among them."""
        cells = self.data.features[column]
        if self.data.schema.columns[column].kind == "category":
            return np.arange(len(self.data.schema.columns[column].levels) + 1), cells
        if column not in self._ranks:
            values, ranks = np.unique(cells, return_inverse=True)
            self._ranks[column] = values, ranks.astype(np.min_scalar_type(-len(values)))
        return self._ranks[column]


def _unique(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The keys that occur, and each key's position among them. All are below `size`."""
    if size > _FLAGS_PER_KEY * len(keys) + _FLAGS_PER_SORT:
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(size, bool)
    occurs[keys] = True
    present = occurs.nonzero()[0]
    positions = np.empty(size, np.intp)
    positions[present] = np.arange(len(present))
    return present, positions[keys]


def _similar_nodes(counts: Ints, n_sums: int) -> Iterator[Ints]:
    """Nodes whose counts of values are within a factor of two, so that few sums are empty."""
    least = 1
    most = _FEW_VALUES
    largest = counts.max()
    while least < largest:
        nodes = ((least < counts) & (counts <= most)).nonzero()[0]
        step = max(_MAX_SUMS // (most * n_sums), 1)
        yield from (nodes[start : start + step] for start in range(0, len(nodes), step))
        least = most
        most *= 2


def _sides(sums: Floats) -> Floats:
    """The sums below and above each cut: (sums, 2, cuts, nodes)."""
    below = np.cumsum(sums, axis=1)[:, :-1]
    above = np.cumsum(sums[:, ::-1], axis=1)[:, -2::-1]
    return np.stack([below, above], axis=1)
