"""Routes rows through trees in plain NumPy. `masks` and `lookup` are faster for many rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats, Ints
from chefboost_like.model.tree import LEAF, NODE, ONE_OF, Slope, Tree, passes

_BATCH_LEAVES = 1 << 17  # rows times trees in a batch, so that a step's arrays stay in cache
_BATCH_VALUES = 1 << 21  # those times the classes that a leaf votes on, to bound the memory


class Walker:
    """Several trees in one array, so that each step moves every row in every tree at once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        sizes = [len(tree.nodes) for tree in trees]
        self.bounds = np.cumsum([0, *sizes])  # tree t has nodes[bounds[t] : bounds[t + 1]]
        self.roots = self.bounds[:-1]
        self.nodes = np.frombuffer(bytearray().join(tree.nodes.tobytes() for tree in trees), NODE)
        self.members = np.concatenate([tree.members for tree in trees]).astype(np.int32)
        self.outputs = np.array([tree.output for tree in trees])
        member_starts = np.cumsum([0, *(len(tree.members) for tree in trees[:-1])])
        for name in ("yes", "no"):
            self.nodes[name] += np.repeat(self.roots, sizes)
        for name in ("start", "stop"):
            self.nodes[name] += np.repeat(member_starts, sizes)
        self.columns = np.unique(self.nodes["column"][self.nodes["test"] != LEAF])
        self._trees = trees
        self._words = [(number, tree.words) for number, tree in enumerate(trees) if tree.words]

    def leaves(self, features: Sequence[Array], rows: Ints) -> Ints:
        """The position in `nodes` of the leaf that each tree gives each row: (trees, rows)."""
        table = np.array([features[column][rows] for column in self.columns], np.float64)
        reached = np.repeat(self.roots, len(rows))
        moving = np.flatnonzero(self.nodes["test"][reached] != LEAF)
        while len(moving):
            current = reached[moving]
            columns = np.searchsorted(self.columns, self.nodes["column"][current])
            children = self._children(current, table[columns, moving % len(rows)])
            reached[moving] = children
            moving = moving[self.nodes["test"][children] != LEAF]
        return reached.reshape(len(self.roots), len(rows))

    def scores(
        self, features: Sequence[Array], rows: int, outputs: int, votes: Floats | None = None
    ) -> Floats:
        """The sums of the trees, added in order as the rule files are: (outputs, rows)."""
        scores = np.zeros((outputs, rows))
        self.add_to(scores, features, votes)
        return scores

    def add_to(
        self, scores: Floats, features: Sequence[Array], votes: Floats | None = None
    ) -> None:
        """Add the trees in order.

        A leaf adds its value to its tree's output, or its row of `votes` to all outputs.
        """
        values = self.nodes["value"][:, None] if votes is None else votes
        width = values.shape[1]
        size = max(1, min(_BATCH_LEAVES, _BATCH_VALUES // width) // len(self.roots))
        rows = scores.shape[1]
        for start in range(0, rows, size):
            stop = min(start + size, rows)
            leaves = self.leaves(features, np.arange(start, stop))
            for output in np.unique(self.outputs):
                own = leaves[self.outputs == output]
                terms = values[own]
                if votes is None:
                    self._add_slopes(terms[..., 0], own, features, start)
                    self._add_words(terms[..., 0], self.outputs == output, features, start)
                sums = scores[output : output + width, start:stop].T
                terms[0] += sums
                # `sum` adds in order too, unless each tree gives just one number.
                sums[:] = terms.sum(axis=0) if terms[0].size > 1 else terms.cumsum(axis=0)[-1]

    def values(self, features: Sequence[Array], rows: int) -> Floats:
        """What each tree returns for each row: (trees, rows)."""
        leaves = self.leaves(features, np.arange(rows))
        values = self.nodes["value"][leaves]
        self._add_slopes(values, leaves, features, 0)
        self._add_words(values, np.ones(len(values), np.bool_), features, 0)
        return values

    def _add_words(
        self, values: Floats, is_chosen: Flags, features: Sequence[Array], first_row: int
    ) -> None:
        """`values` is (the chosen trees, rows), for consecutive rows."""
        for number, words in self._words:
            if is_chosen[number]:
                bits = features[words.column][first_row:][: values.shape[1]]
                values[np.count_nonzero(is_chosen[:number])] += words.total(bits)

    def _add_slopes(
        self, values: Floats, leaves: Ints, features: Sequence[Array], first_row: int
    ) -> None:
        """`values` and `leaves` are (trees, rows), for consecutive rows."""
        columns, slopes = self._slopes
        for column in np.unique(columns[columns >= 0]):
            trees, rows = np.nonzero(columns[leaves] == column)
            slope = Slope(*slopes[leaves[trees, rows]].T)
            values[trees, rows] += slope.at(features[column][first_row + rows])

    @cached_property
    def _slopes(self) -> tuple[Ints, Floats]:
        """For each node, the column of its slope or else -1, and the fields of that `Slope`."""
        slopes = np.full((len(self.nodes), len(Slope._fields)), -1.0)
        for root, tree in zip(self.roots, self._trees, strict=True):
            for leaf, slope in tree.slopes.items():
                slopes[root + leaf] = slope
        return slopes[:, 0].astype(np.intp), slopes

    def _children(self, current: Ints, cells: Floats) -> Array:
        """The node to which each cell goes from its current one."""
        nodes = self.nodes
        tests = nodes["test"][current]
        passed = passes(tests, nodes["threshold"][current], cells)
        children = np.where(passed, nodes["yes"][current], nodes["no"][current])
        sets = np.flatnonzero(tests == ONE_OF)
        if len(sets):
            lasts, keys, targets = self._chains
            last = lasts[current[sets]]
            wanted = (last << 32) + cells[sets].astype(np.int64)
            found = np.searchsorted(keys, wanted)
            children[sets] = np.where(keys[found] == wanted, targets[found], nodes["no"][last])
        return children

    @cached_property
    def _chains(self) -> tuple[Ints, Ints, Array]:
        """Set tests of one column that follow each other along `no`, to be taken in one step.

        Gives the last node of each node's chain; then, in ascending order, each such node and a
        member of its chain as one number; and for each of those, where that member goes.
        """
        nodes = self.nodes
        indices = np.arange(len(nodes))
        tested = np.where(nodes["test"] == ONE_OF, nodes["column"], -1)
        lasts = np.where((tested >= 0) & (tested == tested[nodes["no"]]), nodes["no"], indices)
        while (lasts != lasts[lasts]).any():
            lasts = lasts[lasts]
        counts = nodes["stop"] - nodes["start"]
        owners = np.repeat(indices, counts)
        shifts = np.repeat(nodes["start"] - (np.cumsum(counts) - counts), counts)
        keys = (lasts[owners] << 32) + self.members[np.arange(len(owners)) + shifts]
        order = np.argsort(keys, kind="stable")  # of two tests of one level, the earlier counts
        beyond = np.iinfo(np.int64).max
        return lasts, np.append(keys[order], beyond), np.append(nodes["yes"][owners[order]], 0)
