"""A textbook or classic tree while it grows, and its conversion to the model's `Tree`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.model.tree import AT_MOST, IS_MISSING, ONE_OF, Tree, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import Dataset

TIE = 1e-7  # of a node's deviation, since a square root halves the digits that a sum keeps
MIN_HESSIAN = 1e-150  # a leaf whose probabilities are all 0 or 1 has none to divide by
ROUNDING_STEPS = 8  # numbers so many floats apart may differ by rounding alone


class Split(NamedTuple):
    column: int
    gain: float  # the reduction, or a classic algorithm's measure; the higher, the better
    test: int  # ONE_OF gives a branch for each level; the others give two branches
    threshold: float = 0.0
    n_branches: int = 2
    plain_gain: float = 0.0  # the gain behind C4.5's gain ratio; only the batched builder sets it

    def partition(self, data: Dataset, rows: Ints) -> dict[int, Ints]:
        """The rows of each branch: by the level's code, or 0 for those that pass the test and 1."""
        cells = data.features[self.column][rows]
        if self.test == ONE_OF:
            order = cells.argsort(kind="stable")
            cells = cells[order]
            rows = rows[order]
            ends = [-1, *(cells[1:] != cells[:-1]).nonzero()[0].tolist(), len(rows) - 1]
            return {cells.item(end): rows[last + 1 : end + 1] for last, end in pairwise(ends)}
        if self.test == IS_MISSING:
            passes = np.isnan(cells)
        else:
            passes = cells <= self.threshold if self.test == AT_MOST else cells > self.threshold
        return {0: rows[passes], 1: rows[~passes]}


@dataclass(slots=True, eq=False)
class TreeNode:
    rows: Ints
    depth: int
    value: float  # what the node returns if it is a leaf
    weight: float
    impurity: float  # the deviation, entropy or Gini impurity; 0 if there is one target value
    loss: float  # the squared error or the impurity, summed over the rows
    tolerance: float  # gains closer than this differ by rounding alone
    shares: Sequence[float] = ()  # of each class, if a leaf is to keep them
    candidates: dict[int, Split] = field(default_factory=dict)  # each column's best split
    max_branches: int = sys.maxsize  # that the limit on leaves allowed
    split: Split = field(init=False)  # the winner, once there is one
    branches: dict[int, TreeNode] = field(default_factory=dict)  # keyed as by `Split.partition`

    def prune(self) -> None:
        """Remove each split whose branches all return what the node would."""
        is_needed = False
        for branch in self.branches.values():
            if branch.branches:
                branch.prune()
            if branch.branches or branch.value != self.value or branch.shares != self.shares:
                is_needed = True
        if not is_needed:
            self.branches = {}


def usable_columns(data: Dataset) -> list[int]:
    return [index for index, column in enumerate(data.schema.columns) if column.kind != "unused"]


def to_tree(root: TreeNode, data: Dataset, output: int = 0) -> tuple[Tree, Ints]:
    """Prune the nodes, and return the tree and the leaf of each row, even a held-out one."""
    builder = TreeBuilder()
    leaf_of_row = np.full(len(data), -1)
    shares = []

    def add(node: TreeNode) -> None:
        rows = len(node.rows)
        if not node.branches:
            leaf_of_row[node.rows] = builder.leaf(node.value, rows)
            shares.append(node.shares)
            return
        split = node.split
        remaining = sum(float(branch.loss) for branch in node.branches.values())
        gain = max(node.loss - remaining, 0.0)
        if split.test != ONE_OF:
            builder.split(split.test, split.column, threshold=split.threshold, rows=rows, gain=gain)
            for branch in node.branches.values():
                add(branch)
            return
        for code, branch in node.branches.items():  # a chain of tests, of which the first gains
            builder.split(ONE_OF, split.column, members=[code], rows=rows, gain=gain)
            add(branch)
            rows -= len(branch.rows)
            gain = 0.0
        builder.leaf(node.value)  # for a level that this node never saw
        shares.append(node.shares)

    root.prune()
    add(root)
    tree = builder.build(output)
    if root.shares:
        tree = tree.with_shares(shares)
    others = np.flatnonzero(leaf_of_row < 0)
    if len(others):
        leaf_of_row[others] = Walker([tree]).leaves(data.features, others)[0]
    return tree, leaf_of_row
