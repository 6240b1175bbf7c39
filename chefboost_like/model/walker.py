"""Routes rows through trees in plain NumPy, which needs no compilation."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree

_PAIRS = 1 << 17  # rows times trees in one batch


class Walker:
    """Several trees in one array, so that each step moves every row in every tree at once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        sizes = [len(tree.nodes) for tree in trees]
        self.bounds = np.cumsum([0, *sizes])  # tree t has nodes[bounds[t] : bounds[t + 1]]
        self.roots = self.bounds[:-1]
        self.nodes = nodes = np.frombuffer(
            bytearray().join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype
        )
        self.members = np.concatenate([tree.members for tree in trees]).astype(np.int32)
        self.outputs = np.array([tree.output for tree in trees])
        node_shift = np.repeat(self.roots, sizes).astype(np.int32)
        member_starts = np.cumsum([0, *(len(tree.members) for tree in trees[:-1])])
        member_shift = np.repeat(member_starts, sizes).astype(np.int32)
        for name in ("yes", "no"):
            nodes[name] += node_shift
        for name in ("start", "stop"):
            nodes[name] += member_shift
        self.columns = np.unique(nodes["column"][nodes["test"] != LEAF])

    def leaves(self, features: Sequence[Array], rows: Ints) -> Ints:
        """The position in `nodes` of the leaf that each tree gives each row: (trees, rows)."""
        cells = np.array([features[column][rows] for column in self.columns], np.float64)
        places = np.repeat(self.roots, len(rows))
        moving = np.arange(len(places))
        nodes = self.nodes
        while len(moving := moving[nodes["test"][places[moving]] != LEAF]):
            at = places[moving]
            cell = cells[np.searchsorted(self.columns, nodes["column"][at]), moving % len(rows)]
            places[moving] = self._next(at, cell)
        return places.reshape(len(self.roots), len(rows))

    def batches(self, features: Sequence[Array], rows: int) -> Iterator[tuple[Ints, Ints]]:
        """All rows, a few at a time, with their leaves."""
        batch = max(1, _PAIRS // len(self.roots))
        for start in range(0, rows, batch):
            some = np.arange(start, min(start + batch, rows))
            yield some, self.leaves(features, some)

    def scores(self, features: Sequence[Array], rows: int, outputs: int) -> Floats:
        """The sums of the trees, added in order as the rule files are: (outputs, rows)."""
        scores = np.zeros((outputs, rows))
        for some, leaves in self.batches(features, rows):
            values = self.nodes["value"][leaves]
            for output in np.unique(self.outputs):
                scores[output, some] = values[self.outputs == output].cumsum(axis=0)[-1]
        return scores

    def _next(self, at: Ints, cell: Floats) -> Array:
        nodes = self.nodes
        test, threshold = nodes["test"][at], nodes["threshold"][at]
        passes = (test == AT_MOST) & (cell <= threshold)
        passes |= (test == ABOVE) & (cell > threshold)
        passes |= (test == IS_MISSING) & np.isnan(cell)
        following = np.where(passes, nodes["yes"][at], nodes["no"][at])
        if len(sets := np.flatnonzero(test == ONE_OF)):
            lasts, keys, targets = self._chains
            last = lasts[at[sets]]
            wanted = (last << 32) + cell[sets].astype(np.int64)
            found = np.searchsorted(keys, wanted)
            following[sets] = np.where(keys[found] == wanted, targets[found], nodes["no"][last])
        return following

    @cached_property
    def _chains(self) -> tuple[Ints, Ints, Array]:
        """Set tests of one column that follow each other along `no`, to be taken in one step.

        Gives the last node of each node's chain; then, in ascending order, each such node and a
        member of its chain as one number; and for each of those, where that member goes.
        """
        nodes, places = self.nodes, np.arange(len(self.nodes))
        asked = np.where(nodes["test"] == ONE_OF, nodes["column"], -1)
        lasts = np.where((asked >= 0) & (asked == asked[nodes["no"]]), nodes["no"], places)
        while (lasts != (further := lasts[lasts])).any():
            lasts = further
        counts = nodes["stop"] - nodes["start"]
        owners = np.repeat(places, counts)
        shifts = np.repeat(nodes["start"] - (np.cumsum(counts) - counts), counts)
        keys = (lasts[owners] << 32) + self.members[np.arange(len(owners)) + shifts]
        order = np.argsort(keys, kind="stable")  # of two tests of one level, the earlier counts
        beyond = np.iinfo(np.int64).max
        return lasts, np.append(keys[order], beyond), np.append(nodes["yes"][owners[order]], 0)
