"""Lays a model out for the compiled scorer, and feeds it rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.scoring import BITS, add_scores, fill_masks, number_leaves
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF
from chefboost_like.model.walker import Walker
from chefboost_like.table.schema import UNSEEN, Column
from chefboost_like.threads import parallel_map, usable_threads

_BLOCK = 128  # words whose masks are used together, and stay in cache
_VECTOR = 32  # a block's words are filled up to a multiple of this, for whole vector loops
_ROWS = 16_384  # rows binned at a time
_KEPT_BYTES = 1 << 28  # larger masks are made again for each use, a block at a time


class _Block(NamedTuple):
    output: int
    columns: Array  # rows of the binned table, filled up to a multiple of 4 by repeating one
    firsts: Array  # each column's first mask
    masks: Array
    values: Floats


class Masks:
    """A level's bin is its code + 1. A number's is 0 for a gap, or 1 + thresholds below it."""

    def __init__(self, walker: Walker, columns: Sequence[Column], outputs: int) -> None:
        self._walker, self._outputs = walker, outputs
        nodes = walker.nodes
        self._place = np.searchsorted(walker.columns, nodes["column"])
        self._passing = np.zeros((len(nodes), 2), np.int64)  # the range of bins that go to `yes`
        self._edges: list[Floats | None] = []
        self._sizes = np.array([self._bin(index, columns[index]) for index in walker.columns], int)
        self._bits = np.zeros((len(nodes), 2), np.int64)  # each node's range of leaves
        number_leaves(nodes, self._bits)
        self._words = -(-self._bits[walker.roots, 1] // BITS)
        small = 4 * self._sizes.sum() * self._words.sum() < _KEPT_BYTES
        self._kept = list(self._blocks()) if small else None

    def scores(self, features: Sequence[Array], rows: int, threads: int | None) -> Floats:
        scores = np.zeros((self._outputs, rows))
        threads = usable_threads(threads) if rows * self._words.sum() > 500_000 else 1
        size = -(-rows // (threads * -(-rows // (threads * _ROWS))))

        def add(blocks: Sequence[_Block], start: int) -> None:
            span = slice(start, min(start + size, rows))
            bins = self._binned(features, span)
            for output, *block in blocks:
                alive = np.empty((4, block[2].shape[1]), np.uint32)
                add_scores(bins, *block, alive, scores[output, span])  # type: ignore[call-arg]

        for blocks in [self._kept] if self._kept else ([block] for block in self._blocks()):
            parallel_map(partial(add, blocks), range(0, rows, size), threads)
        return scores

    def _bin(self, index: int, column: Column) -> int:
        """Note a column's edges and which bins pass each of its tests. Returns its bin count."""
        if column.kind == "category":
            self._edges.append(None)
            return len(column.levels) + 2
        nodes = self._walker.nodes
        at = np.flatnonzero((nodes["column"] == index) & (nodes["test"] != LEAF))
        edges, rank = np.unique(nodes["threshold"][at], return_inverse=True)
        size, test = len(edges) + 2, nodes["test"][at]
        self._passing[at, 0] = np.select([test == AT_MOST, test == ABOVE], [1, rank + 2], 0)
        self._passing[at, 1] = np.select([test == AT_MOST, test == IS_MISSING], [rank + 2, 1], size)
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
        for output in range(self._outputs):
            trees = np.flatnonzero(self._walker.outputs == output)
            block_of = (self._words[trees].cumsum() - 1) // _BLOCK
            for block in np.unique(block_of):
                yield self._block(output, trees[block_of == block])

    def _block(self, output: int, trees: Ints) -> _Block:
        walker, words = self._walker, self._words[trees]
        at = np.concatenate([np.arange(*walker.bounds[tree : tree + 2]) for tree in trees])
        shifts = np.repeat((words.cumsum() - words) * BITS, np.diff(walker.bounds)[trees])
        nodes, bits = walker.nodes[at], self._bits[at] + shifts[:, None]
        is_leaf = nodes["test"] == LEAF
        word, bit = np.divmod(bits[is_leaf, 0], BITS)
        values = np.zeros((-(-words.sum() // _VECTOR) * _VECTOR, BITS + 1))
        values[word, bit] = nodes["value"][is_leaf]

        at, nodes, bits, shifts = at[~is_leaf], nodes[~is_leaf], bits[~is_leaf], shifts[~is_leaf]
        columns, place = np.unique(self._place[at], return_inverse=True)
        sizes = self._sizes[columns]
        firsts = sizes.cumsum() - sizes + 1  # mask 0 holds every leaf that exists
        masks = np.full((sizes.sum() + 1, len(values)), np.iinfo(np.uint32).max, np.uint32)
        masks[0] = np.bincount(word, 2.0**bit, len(values))
        no = self._bits[nodes["no"], 0] + shifts
        splits = (firsts[place], (firsts + sizes)[place], *self._passing[at].T)
        splits += (nodes["start"], nodes["stop"], bits[:, 0], no, bits[:, 1])
        fill_masks(np.column_stack(splits), walker.members, masks)
        repeat = np.arange(-(-len(columns) // 4) * 4) % max(len(columns), 1)
        return _Block(
            output,
            columns[repeat].astype(np.uint32),
            firsts[repeat].astype(np.uint32),
            masks,
            values,
        )
