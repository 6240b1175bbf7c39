"""Trees while they can still change, and the splits that the binned table offers them.

A split adds one coefficient to the rows of one of its sides, and a leaf's value is the sum of the
coefficients on its path. So all trees together are a linear model.

A monotone column is kept so by the coefficients' signs. Rows that reach a column's favoured end may
only be moved up, and rows that reach the other end only down. Rows between two cuts are not moved.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints, Record
from chefboost_like.fit.budget.cuts import CUT, MAX_LEVELS, find_cuts
from chefboost_like.fit.histogram.binning import SAMPLE, bin_table
from chefboost_like.fit.histogram.crossing import Sensitivity, interaction_depths
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.table.dataset import Dataset, RowRange

_MAX_SCANNED = 250_000  # of a larger table, a sample proposes the cuts and all rows judge them
_MIN_SCANNED = 5000  # of a leaf, so that a small one is not sampled
_ANY_CROSSING = Sensitivity(
    max_bins=5,  # a few rules can follow nothing finer than about a number's quartiles
    min_share=0.0,  # crossings are sought only when nothing else gains
    min_z_score=2.0,  # low, since the splits must then prove their gain as well
    min_rows=20_000,
    max_tested=1000,
)


class Condition(NamedTuple):
    """What a split asks of a row, in the terms of the model's trees."""

    test: int
    column: int
    threshold: float = 0.0
    members: tuple[int, ...] = ()


@dataclass(eq=False)
class GrowingNode:
    rows: Array  # emptied while the node is split
    depth: int = 0
    sign: int | None = 0  # of the coefficients below it: 0 for either, None if none is allowed
    number: int = 0  # among all nodes of its linear model
    tree: int | None = None  # its tree's position in that model, once the tree has a split
    split: Split | None = None
    value: float = 0.0  # the sum of the coefficients down to it

    def walk(self) -> Iterator[GrowingNode]:
        """This node and those below it, in reading order."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if node.split:
                stack += [node.split.no, node.split.yes]

    def leaves(self) -> list[GrowingNode]:
        return [node for node in self.walk() if not node.split]


@dataclass(eq=False)
class Split:
    parent: GrowingNode
    condition: Condition
    yes: GrowingNode
    no: GrowingNode
    moved: GrowingNode  # the one of those two that gets the coefficient
    cut: Record  # of CUT, with its penalty as a gain
    gain: float = 0.0  # when it was made
    relative_noise: float = 1.0  # to its model's at that time, which later splits go on to lower

    def net_gain(self, gain: float) -> float:
        """How much of a gain on the training rows should hold on new rows."""
        return float(self.cut["reliability"] ** 2 * gain - self.cut["penalty"])


class Splitter:
    def __init__(self, data: Dataset, directions: Mapping[int, int], threads: int) -> None:
        self._data = data
        self._binned = bin_table(data.schema.features, data.features, len(data), len(data), threads)
        self.features = self._binned.features.copy()
        self.features["direction"] = [directions.get(c, 0) for c in self.features["column"]]
        bundles = [*self._binned.codes.narrow_by_bundle, *self._binned.codes.wide_by_bundle]
        self._bins: list[Array] = []  # by feature
        self._codes = np.empty((len(data), len(self.features)), np.uint32)  # histogram positions
        for index, feature in enumerate(self.features):
            codes = bundles[feature["bundle"]]
            bins = codes.astype(np.uint32) // int(feature["stride"]) % int(feature["size"])
            self._bins.append(bins.astype(codes.dtype))
            self._codes[:, index] = bins + int(feature["offset"])

    def best_cuts(self, rows: Array, by_row: Floats, params: Record) -> Array:
        """Each feature's best cut of these rows. `by_row` has the four sums of every row."""
        scanned = rows
        if len(self._data) > _MAX_SCANNED:
            size = max(len(rows) * _MAX_SCANNED // len(self._data), _MIN_SCANNED)
            scanned = rows[RowRange.whole(len(rows)).sample(size)]
        cuts = np.zeros(len(self.features), CUT)
        histogram = np.zeros((len(self._binned.edges) + 2, 4))
        keys = np.empty(len(histogram))
        order = np.empty(MAX_LEVELS + 1, np.int64)
        find_cuts(scanned, self._codes, by_row, self.features, params, histogram, keys, order, cuts)
        cuts["gain"] *= len(rows) / len(scanned)
        return cuts

    def crossed_features(self, gradients: Floats) -> Ints:
        """The features whose effect depends on one other, leaving out the monotone ones."""
        sample = RowRange.whole(len(gradients)).sample(SAMPLE)
        depths = interaction_depths(self._binned, self._data, gradients, sample, _ANY_CROSSING)
        return np.flatnonzero((depths == 1) & (self.features["direction"] == 0))

    def even_cut(self, index: int, noise: float) -> Record:
        """The cut that parts all rows most evenly, whatever their targets."""
        feature = self.features[index]
        cut = np.zeros(1, CUT)[0]
        counts = np.bincount(self._bins[index], minlength=feature["size"])
        order = np.arange(len(counts))
        if feature["is_category"]:
            order = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
            cut["members"][: len(order)] = order
        shares = counts[order].cumsum() / counts.sum()
        cut["stop"] = np.abs(shares - 0.5).argmin() + 1
        cut["share"] = shares[cut["stop"] - 1]
        cut["missing_left"] = (feature["first"] and counts[0] > 0) or cut["share"] > 0.5
        cut["reliability"] = 1.0
        cut["noise"] = noise
        return cut

    def split(self, leaf: GrowingNode, index: int, cut: Record) -> Split:
        """The split that a cut of a feature would make. The leaf stays as it is."""
        condition, bin_goes_left = self._condition(self.features[index], cut)
        goes_left = bin_goes_left.take(self._bins[index].take(leaf.rows))
        left = GrowingNode(leaf.rows.compress(goes_left), leaf.depth + 1, leaf.sign)
        right = GrowingNode(leaf.rows.compress(~goes_left), leaf.depth + 1, leaf.sign)
        direction = int(self.features[index]["direction"])
        if direction and condition.test in (AT_MOST, ABOVE):
            left.sign = None if leaf.sign == direction else -direction
            right.sign = None if leaf.sign == -direction else direction
        # L2 draws the moved side towards its sibling, so the smaller side is the one to move,
        # unless a monotone column settles the matter.
        prefers_left = cut["excess"] * leaf.sign > 0 if leaf.sign else cut["share"] < 0.5
        moved = left if right.sign is None or (prefers_left and left.sign is not None) else right
        yes, no = (right, left) if condition.test == ABOVE else (left, right)
        # Several new trees may start from one scan, and each needs its own root.
        parent = leaf if leaf.depth else GrowingNode(leaf.rows)
        return Split(parent, condition, yes, no, moved, cut.copy())

    def _condition(self, feature: Record, cut: Record) -> tuple[Condition, Array]:
        """The cut as a condition, which the left passes unless it is ABOVE, and the left's bins."""
        column = int(feature["column"])
        goes_left = np.zeros(feature["size"], bool)
        if feature["is_category"]:
            bins = cut["members"][: cut["stop"]]
            goes_left[bins] = True
            codes = bins + feature["first"]
            return Condition(ONE_OF, column, members=tuple(codes.tolist())), goes_left
        goes_left[0 if cut["missing_left"] else feature["first"] : cut["stop"]] = True
        if cut["stop"] == feature["first"]:
            return Condition(IS_MISSING, column), goes_left
        threshold = float(self._binned.edges[feature["offset"] + cut["stop"] - 1])
        return Condition(ABOVE if cut["missing_left"] else AT_MOST, column, threshold), goes_left
