"""The textbook tree: work out each column's standard-deviation reduction, take the best, recurse.

The golf table's 14 targets have a standard deviation of 9.32. Outlook divides them so:

    Overcast   46 43 52 44       deviation  3.49
    Rain       45 52 23 46 30    deviation 10.87
    Sunny      25 30 35 38 48    deviation  7.78

That leaves 4/14 * 3.49 + 5/14 * 10.87 + 5/14 * 7.78 = 7.66, a reduction of 1.66. Temperature gives
0.48, Humidity 0.27 and Wind 0.28, so Outlook wins. Overcast has under 5 rows, so it is a leaf and
returns its mean, 46.25. Rain and Sunny are split in the same way. `--trace` prints every step.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.nodes import MIN_HESSIAN, TIE, Split, TreeNode
from chefboost_like.fit.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.table.dataset import Dataset

_WEIGHT = 0  # the first of the three sums; without weights, the number of rows


@dataclass(frozen=True)
class RecursiveBuilder:
    data: Dataset
    columns: Sequence[int]  # those that the tree may split on
    params: TreeParams
    weight: Floats  # of each row: 1, unless the table has weights
    gradient: Floats  # the negative gradient: each row's actual minus prediction, times its weight
    hessian: Floats  # under squared error, the same as the weight
    resolution: float  # residuals closer than this differ by rounding alone

    def grow(self, rows: Ints, depth: int = 0) -> TreeNode:
        node = self.leaf(rows, depth)
        # As scikit-learn's min_samples_split, except that the root is always tried.
        is_too_small = depth > 0 and node.weight < self.params.min_rows
        if is_too_small or depth >= self.params.max_depth or node.impurity == 0:
            return node

        # 1. For each column, the reduction.
        for column in self.columns:
            splits = list(self.splits(column, rows))  # each has its `reduction` as its gain
            if splits:
                node.candidates[column] = first_best(splits, node.tolerance)

        # 2. Take the best.
        if not node.candidates:  # the rows are alike in every column
            return node
        node.split = first_best(list(node.candidates.values()), node.tolerance)

        # 3. Recurse.
        for branch, its_rows in node.split.partition(self.data, rows).items():
            node.branches[branch] = self.grow(its_rows, depth + 1)
        return node

    def leaf(self, rows: Ints, depth: int) -> TreeNode:
        """A node that returns Newton's step, which under squared error is the mean residual."""
        weight = self.weight[rows].sum()
        gradient = self.gradient[rows].sum()
        value = 0.0
        if abs(gradient) > self.resolution * weight:  # or else the mean is only rounding error
            value = gradient / max(self.hessian[rows].sum(), MIN_HESSIAN)
        impurity = deviation(self.row_sums(rows).sum(axis=0))
        loss = weight * np.square(impurity)  # the squared error, for the columns' importances
        tolerance = TIE * impurity + self.resolution  # reductions this close are a tie
        if impurity <= self.resolution:  # the rows have one residual
            impurity = 0.0
        return TreeNode(rows, depth, value, weight, impurity, loss, tolerance)

    def row_sums(self, rows: Ints) -> Floats:
        """Each row's weighted 1, y and y squared, whose three sums give a deviation."""
        weight = self.weight[rows]
        gradient = self.gradient[rows]
        # Taking off the mean changes no deviation, and keeps the squares small.
        y = gradient / weight - gradient.sum() / weight.sum()
        return np.column_stack([weight, weight * y, weight * y**2])

    def splits(self, column: int, rows: Ints) -> Iterator[Split]:
        """Every way to split the rows on a column, each with its reduction."""
        values, value_of_row = np.unique(self.data.features[column][rows], return_inverse=True)
        if len(values) == 1:  # as a category has, once it has been split on
            return
        sums = np.zeros((len(values), 3))  # for each value, its rows' sums of 1, y and y squared
        np.add.at(sums, value_of_row, self.row_sums(rows))

        kind = self.data.schema.columns[column].kind
        if kind == "category":  # a branch for each level, of which "missing" is one
            yield Split(column, reduction(*sums), ONE_OF, n_branches=len(values))
            return

        # A number or date has two branches. Missing values sort last, and so are on the high side.
        known = values[~np.isnan(values)]
        thresholds = between(known[:-1], known[1:], dates=kind == "date").tolist()
        for threshold, (low, high) in zip(thresholds, cuts(sums), strict=False):
            yield Split(column, reduction(low, high), AT_MOST, threshold)
        if np.isnan(values[-1]):  # try them alone too, and on the low side
            yield Split(column, reduction(sums[:-1].sum(axis=0), sums[-1]), IS_MISSING)
            for threshold, (low, high) in zip(thresholds, cuts(sums[:-1]), strict=True):
                yield Split(column, reduction(low + sums[-1], high), ABOVE, threshold)


def deviation(sums: Floats) -> float:
    """The population standard deviation of some rows, from their sums of 1, y and y squared."""
    weight, total, squares = sums.tolist()
    mean = total / weight
    return math.sqrt(max(squares / weight - mean * mean, 0.0))


def reduction(*branches: Floats) -> float:
    """The node's deviation, less those of its branches, each weighted by its share of the rows."""
    node = sum(branches, start=np.zeros(3))
    remaining = 0.0
    for branch in branches:
        share = branch[_WEIGHT] / node[_WEIGHT]
        remaining += share * deviation(branch)
    return deviation(node) - remaining


def cuts(sums: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each cut between neighbouring values, the sums below it and the sums above it."""
    up_to = np.cumsum(sums, axis=0)
    down_to = np.cumsum(sums[::-1], axis=0)[::-1]
    return zip(up_to[:-1], down_to[1:], strict=True)


def first_best(splits: list[Split], tolerance: float) -> Split:
    """The split with the largest reduction. A tie goes to the earlier column or threshold."""
    best = max(split.gain for split in splits)
    return next(split for split in splits if split.gain >= best - tolerance)
