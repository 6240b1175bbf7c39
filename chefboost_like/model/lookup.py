"""Scores a table without walking it: each cell falls in a bin, and the bins give the leaf."""

import math
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats, Ints
from chefboost_like.model.tree import LEAF, ONE_OF, Slope, Tree, passes
from chefboost_like.model.walker import Walker
from chefboost_like.table.schema import UNSEEN
from chefboost_like.threads import parallel_map, usable_threads
lazy from chefboost_like.compiled.bins import find_bins, frozen, padded

_ROWS = 32_768  # scored at a time, so that a step's arrays stay in cache
_WORTH_KERNEL = 1000  # rows that repay the compiled search, if Numba is loaded already
_MOST_WORK = 1 << 25  # tests times combinations of bins; a tree that takes more is walked
_LARGEST = sys.float_info.max


def table_values(tree: Tree, features: Sequence[Array], rows: int | Ints) -> Floats:
    """What a table returns for each row. `rows` is the count of all rows, or some positions."""
    if isinstance(rows, np.ndarray):
        features = list(features)
        for column in tree.columns:
            features[column] = features[column][rows]
        rows = len(rows)
    lookup = Lookup(tree)
    values = np.empty(rows)
    for span in _spans(rows):
        values[span] = lookup.values(features, span)
    return values


class Lookups:
    """Tables that follow each other in a model."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._lookups = [(tree.output, Lookup(tree)) for tree in trees]

    def add_to(self, scores: Floats, features: Sequence[Array], threads: int | None) -> None:
        spans = _spans(scores.shape[1])
        threads = usable_threads(threads) if len(spans) > 1 else 1
        parallel_map(partial(self._add, scores, features), spans, threads)

    def _add(self, scores: Floats, features: Sequence[Array], span: slice) -> None:
        for output, lookup in self._lookups:
            scores[output, span] += lookup.values(features, span)


class Lookup:
    """A tree's leaf for each combination of its columns' bins. It suits a tree of few columns."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._splits: dict[int, list[int]] = {}  # by column
        splits = np.flatnonzero(tree.nodes["test"] != LEAF)
        for node, column in zip(
            splits.tolist(), tree.nodes["column"][splits].tolist(), strict=True
        ):
            self._splits.setdefault(column, []).append(node)
        self._bins = {column: _bins(tree, own) for column, own in self._splits.items()}
        work = len(splits) * math.prod(bins.count for bins in self._bins.values())
        self._walker = Walker([tree]) if work > _MOST_WORK else None
        if not self._walker:
            leaves = self._leaves()
            self._values = tree.nodes["value"][leaves]
            sloped = {slope.column for slope in tree.slopes.values()}
            self._slopes = [self._slopes_of(column, leaves) for column in sloped]

    def values(self, features: Sequence[Array], span: slice) -> Floats:
        """What the tree returns for a range of the rows."""
        rows = span.stop - span.start
        if self._walker:
            return self._walker.values([cells[span] for cells in features], rows)[0]
        words = self._tree.words
        if words:
            return self._values + words.total(features[words.column][span])
        if not self._bins:
            return self._values.repeat(rows)
        (column, bins), *others = self._bins.items()
        places = bins.find(features[column][span])
        for column, bins in others:
            places *= bins.count
            places += bins.find(features[column][span])
        values = self._values.take(places)
        for column, knots, rises, unit in self._slopes:
            # A flat leaf has a rise of 0, which adds 0 only if the cell is finite.
            cells = np.fmax(np.fmin(features[column][span], _LARGEST), -_LARGEST)
            fields: Any = (column, knots.take(places), rises.take(places), unit, 0.0)
            values += Slope(*fields).at(cells)
        return values

    def _leaves(self) -> Ints:
        """The leaf for each combination of bins, flattened. Each column is an axis of the grid."""
        passed: dict[int, Flags] = {}
        for axis, (column, bins) in enumerate(self._bins.items()):
            shape = [1] * len(self._bins)
            shape[axis] = bins.count
            passed |= zip(self._splits[column], bins.passed().reshape(-1, *shape), strict=True)
        yes = self._tree.nodes["yes"].tolist()
        no = self._tree.nodes["no"].tolist()
        grids: dict[int, Ints] = {}  # of the splits whose parents are still to come
        for node in sorted(passed, reverse=True):
            sides = [grids.pop(child, child) for child in (yes[node], no[node])]
            grids[node] = np.where(passed[node], *sides)
        return np.ravel(grids.get(0, 0))

    def _slopes_of(self, column: int, leaves: Ints) -> tuple[int, Floats, Floats, float]:
        """The column, the knot and the rise on it of each of these leaves, and its unit."""
        knots, rises = np.zeros((2, len(self._tree.nodes)))
        for leaf, slope in self._tree.slopes.items():
            if slope.column == column:
                knots[leaf] = slope.knot
                rises[leaf] = slope.rise
                unit = slope.unit
        return column, knots[leaves], rises[leaves], unit


class _NumberBins:
    """A cell's bin is 1 + the thresholds below it. The first and the last are for a missing one."""

    def __init__(self, nodes: Array) -> None:
        self._nodes = nodes
        self._edges = np.array([*sorted(set(nodes["threshold"].tolist())), np.inf])
        self.count = len(self._edges) + 2

    def passed(self) -> Flags:
        """Whether each bin passes each test: (tests, bins)."""
        cells = np.concatenate([[np.nan], self._edges, [np.nan]])
        return passes(self._nodes["test"][:, None], self._nodes["threshold"][:, None], cells)

    def find(self, cells: Floats) -> Ints:
        if len(cells) < _WORTH_KERNEL or "numba" not in sys.modules:
            return self._edges.searchsorted(cells) + 1  # NaN sorts last
        found = np.empty(len(cells), np.uint32)
        find_bins(frozen(cells), padded(self._edges[:-1]), 1, found)
        return found.astype(np.intp)


class _LevelBins:
    """The levels that only one test names share a bin. A level that several name has its own.

    Bin 0 is for those that no test names.
    """

    def __init__(self, sets: list[Ints]) -> None:
        self._tests = len(sets)
        self._owners = np.arange(len(sets)).repeat([len(members) for members in sets])
        self._places = np.concatenate(sets).astype(np.intp) - UNSEEN
        repeated = np.flatnonzero(np.bincount(self._places) > 1)
        self.count = 1 + len(sets) + len(repeated)
        # By code, from UNSEEN on. The last entry stands for all higher codes.
        self._bins = np.zeros(self._places.max(initial=0) + 2, np.intp)
        self._bins[self._places] = 1 + self._owners
        self._bins[repeated] = np.arange(1 + len(sets), self.count)

    def passed(self) -> Flags:
        """Whether each bin passes each test: (tests, bins)."""
        passed = np.zeros((self._tests, self.count), bool)
        passed[self._owners, self._bins[self._places]] = True
        return passed

    def find(self, codes: Ints) -> Ints:
        return self._bins.take(np.subtract(codes, UNSEEN, dtype=np.intp), mode="clip")


def _bins(tree: Tree, splits: list[int]) -> _NumberBins | _LevelBins:
    """Groups of a column's cells, such that each of its tests treats a group's cells alike."""
    nodes = tree.nodes[splits]
    if nodes["test"][0] != ONE_OF:
        return _NumberBins(nodes)
    spans = zip(nodes["start"].tolist(), nodes["stop"].tolist(), strict=True)
    return _LevelBins([tree.members[start:stop] for start, stop in spans])


def _spans(rows: int) -> list[slice]:
    return [slice(start, min(start + _ROWS, rows)) for start in range(0, rows, _ROWS)]
