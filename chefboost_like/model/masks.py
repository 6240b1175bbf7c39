"""The compiled twin of `walker`: lays trees out for `compiled.scoring`, and feeds it rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.scoring import BITS, LANES, add_scores, fill_masks, number_leaves
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF
from chefboost_like.model.walker import Walker
from chefboost_like.table.schema import UNSEEN, Column
from chefboost_like.threads import parallel_map, usable_threads

_BLOCK = 128  # words whose masks are used together, and stay in cache
_VECTOR = 32  # a block's words are filled up to a multiple of this, for whole vector loops
_ROWS = 16_384  # rows binned at a time
_WORTH_THREADS = 500_000  # rows times words that repay starting threads
_KEPT_BYTES = 1 << 28  # larger masks are made again for each use, a block at a time


class _Block(NamedTuple):
    output: int
    columns: Array  # rows of the binned table, filled up to a multiple of 4 by repeating one
    firsts: Array  # each column's first mask
    masks: Array
    values: Floats


class Masks:
    """A level's bin is its code + 1. A number's is 0 if missing, or 1 + thresholds below it."""

    def __init__(self, walker: Walker, columns: Sequence[Column]) -> None:
        self._walker = walker
        nodes = walker.nodes
        self._passing = np.zeros((len(nodes), 2), np.int64)  # the range of bins that go to `yes`
        self._edges: list[Floats | None] = []
        self._sizes = np.array([self._bin(index, columns[index]) for index in walker.columns], int)
        self._bits = np.zeros((len(nodes), 2), np.int64)  # each node's range of leaves
        number_leaves(nodes, self._bits)
        self._words = _pieces(self._bits[walker.roots, 1], BITS)
        small = 4 * self._sizes.sum() * self._words.sum() < _KEPT_BYTES
        self._kept = list(self._blocks()) if small else None

    def add_to(self, scores: Floats, features: Sequence[Array], threads: int | None) -> None:
        rows = scores.shape[1]
        threads = usable_threads(threads) if rows * self._words.sum() > _WORTH_THREADS else 1
        size = _pieces(rows, threads * _pieces(rows, threads * _ROWS))

        def add(blocks: Sequence[_Block], start: int) -> None:
            span = slice(start, min(start + size, rows))
            bins = self._binned(features, span)
            for output, columns, firsts, masks, values in blocks:
                alive = np.empty((LANES, len(values)), np.uint32)
                add_scores(bins, columns, firsts, masks, values, alive, scores[output, span])

        for blocks in [self._kept] if self._kept else ([block] for block in self._blocks()):
            parallel_map(partial(add, blocks), range(0, rows, size), threads)

    def _bin(self, index: int, column: Column) -> int:
        """Note a column's edges and which bins pass each of its tests. Returns its bin count."""
        if column.kind == "category":
            self._edges.append(None)
            return len(column.levels) + 2
        nodes = self._walker.nodes
        splits = np.flatnonzero((nodes["column"] == index) & (nodes["test"] != LEAF))
        edges, rank = np.unique(nodes["threshold"][splits], return_inverse=True)
        size = len(edges) + 2
        test = nodes["test"][splits]
        ranges = {AT_MOST: (1, rank + 2), ABOVE: (rank + 2, size), IS_MISSING: (0, 1)}
        for end, bins in enumerate(zip(*ranges.values(), strict=True)):
            self._passing[splits, end] = np.select([test == each for each in ranges], bins)
        self._edges.append(padded(edges))
        return size

    def _binned(self, features: Sequence[Array], span: slice) -> Array:
        bins = np.empty((len(self._edges), span.stop - span.start), np.uint32)
        for found, index, edges in zip(bins, self._walker.columns, self._edges, strict=True):
            cells = features[index][span]
            if edges is None:
                np.subtract(cells, UNSEEN, out=found, dtype=np.int32, casting="unsafe")
            else:
                find_bins(frozen(cells), edges, 1, found)
        return bins

    def _blocks(self) -> Iterator[_Block]:
        for output in np.unique(self._walker.outputs):
            trees = np.flatnonzero(self._walker.outputs == output)
            block_of = (self._words[trees].cumsum() - 1) // _BLOCK
            for block in np.unique(block_of):
                yield self._block(output, trees[block_of == block])

    def _block(self, output: int, trees: Ints) -> _Block:
        walker = self._walker
        words = self._words[trees]
        indices = np.concatenate([np.arange(*walker.bounds[tree : tree + 2]) for tree in trees])
        shifts = np.repeat((words.cumsum() - words) * BITS, np.diff(walker.bounds)[trees])
        is_leaf = walker.nodes["test"][indices] == LEAF
        leaves = indices[is_leaf]
        word, bit = np.divmod(self._bits[leaves, 0] + shifts[is_leaf], BITS)
        values = np.zeros((_pieces(words.sum(), _VECTOR) * _VECTOR, BITS + 1))
        values[word, bit] = walker.nodes["value"][leaves]

        splits = indices[~is_leaf]
        nodes = walker.nodes[splits]
        tested = np.searchsorted(walker.columns, nodes["column"])
        columns, place = np.unique(tested, return_inverse=True)
        sizes = self._sizes[columns]
        firsts = sizes.cumsum() - sizes + 1  # mask 0 holds every leaf that exists
        masks = np.full((sizes.sum() + 1, len(values)), np.iinfo(np.uint32).max, np.uint32)
        masks[0] = np.bincount(word, 2.0**bit, len(values))
        bins = np.column_stack([firsts[place], (firsts + sizes)[place], self._passing[splits]])
        bits = np.column_stack([self._bits[splits, 0], self._bits[nodes["no"]]])
        bits += shifts[~is_leaf, None]
        table = np.column_stack([bins, nodes["start"], nodes["stop"], bits])
        fill_masks(table, walker.members, masks)
        length = _pieces(len(columns), 4) * 4
        columns, firsts = (np.resize(part, length).astype(np.uint32) for part in (columns, firsts))
        return _Block(output, columns, firsts, masks, values)


def _pieces(count: Any, size: Any) -> Any:
    """How many pieces of a size it takes to hold a count, or each of an array of counts."""
    return -(-count // size)
