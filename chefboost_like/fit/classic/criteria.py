"""A criterion gives each node its value and impurity, for many nodes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.fit.classic.algorithms import Measure, deviation
from chefboost_like.fit.nodes import MIN_HESSIAN, TIE, TreeNode
from chefboost_like.table.dataset import Dataset

_CLASS_TIE = 1e-12  # the impurities of classes are near 1, and take no square root

type Criterion = RegressionCriterion | ClassificationCriterion
# Takes positions in a batch, the group of each and the number of groups. Gives (sums, groups).
type GroupSums = Callable[[Ints | slice, Ints, int], Floats]


class NodeBatch:
    """The rows of several nodes, end to end."""

    def __init__(self, node_rows: Sequence[Ints], depths: Sequence[int]) -> None:
        self._node_rows = node_rows
        self._depths = depths
        self.sizes = np.array([len(rows) for rows in node_rows])
        self.rows = np.concatenate(node_rows)
        self.node_of_row = np.repeat(np.arange(len(node_rows)), self.sizes)
        self._starts = self.sizes.cumsum() - self.sizes

    def positions(self, nodes: Ints) -> Ints | slice:
        """Where the rows of some nodes are."""
        if len(nodes) == len(self.sizes):
            return slice(None)
        sizes = self.sizes[nodes]
        shifts = np.repeat(self._starts[nodes] + sizes - sizes.cumsum(), sizes)
        return shifts + np.arange(len(shifts))

    def totals(self, values: Floats) -> Floats:
        """Each node's pairwise sum. It starts from a zero, so it is the number that `sum` gives."""
        zeros = self._starts + np.arange(len(self.sizes))
        return np.add.reduceat(np.insert(values, self._starts, 0.0), zeros)

    def nodes(self, *fields: Array) -> list[TreeNode]:
        """The nodes, given an array for each of their fields from `value` on."""
        lists = [field.tolist() for field in fields]
        return list(map(TreeNode, self._node_rows, self._depths, *lists, strict=True))


@dataclass(frozen=True)
class RegressionCriterion:
    """The fields and the arithmetic are those of the textbook's `RecursiveBuilder`."""

    weight: Floats
    gradient: Floats
    hessian: Floats
    resolution: float

    def leaves(self, batch: NodeBatch) -> tuple[list[TreeNode], GroupSums]:
        row_gradient = self.gradient[batch.rows]
        row_weight = self.weight[batch.rows]
        gradient = batch.totals(row_gradient)
        weight = batch.totals(row_weight)
        hessian = weight if self.hessian is self.weight else batch.totals(self.hessian[batch.rows])
        y = row_gradient / row_weight - (gradient / weight)[batch.node_of_row]
        terms = (row_weight, row_weight * y, row_weight * y**2)

        def group_sums(positions: Ints | slice, groups: Ints, count: int) -> Floats:
            return np.array([np.bincount(groups, term[positions], count) for term in terms])

        gradient[abs(gradient) <= self.resolution * weight] = 0.0
        value = gradient / np.maximum(hessian, MIN_HESSIAN)
        impurity = deviation(group_sums(slice(None), batch.node_of_row, len(weight)))
        loss = weight * impurity**2
        tolerance = TIE * impurity + self.resolution
        impurity[impurity <= self.resolution] = 0.0
        return batch.nodes(value, weight, impurity, loss, tolerance), group_sums


@dataclass(frozen=True)
class ClassificationCriterion:
    """A leaf's value is the index of its heaviest class."""

    weight: Floats
    data: Dataset
    impurity: Measure
    keeps_shares: bool  # a single tree gives them as probabilities; an ensemble counts votes

    def leaves(self, batch: NodeBatch) -> tuple[list[TreeNode], GroupSums]:
        target = self.data.target[batch.rows].astype(np.intp)
        row_weight = self.weight[batch.rows]

        def group_sums(positions: Ints | slice, groups: Ints, count: int) -> Floats:
            keys = target[positions] * count + groups
            sums = np.bincount(keys, row_weight[positions], len(self.data.schema.labels) * count)
            return np.asarray(sums, np.float64).reshape(-1, count)

        counts = group_sums(slice(None), batch.node_of_row, len(batch.sizes))
        weight = counts.sum(axis=0)
        shares = (counts / weight).T
        impurity = self.impurity(counts)
        tolerance = np.full(len(weight), _CLASS_TIE)
        fields = (shares.argmax(axis=1), weight, impurity, weight * impurity, tolerance)
        nodes = batch.nodes(*fields, shares) if self.keeps_shares else batch.nodes(*fields)
        return nodes, group_sums
