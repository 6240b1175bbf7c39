"""A grown tree in the model's form, with the leaf of every row."""

from collections.abc import Sequence

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.fit.classic.growth import Node
from chefboost_like.model.tree import ONE_OF, Tree, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import Dataset


def flatten(root: Node, data: Dataset, output: int = 0) -> tuple[Tree, Ints]:
    """Rows that the tree did not learn from get their leaves too."""
    builder, leaf_of = TreeBuilder(), np.full(len(data), -1)
    shares: dict[int, Sequence[float]] = {}

    def add(node: Node) -> None:
        rows, own = len(node.rows), node.summary
        if not node.branches:
            leaf_of[node.rows] = leaf = builder.leaf(own.value, rows)
            shares[leaf] = own.shares
            return
        split = node.candidates[node.column]
        gain = max(own.loss - sum(branch.summary.loss for branch in node.branches.values()), 0.0)
        if split.test != ONE_OF:
            builder.split(split.test, node.column, threshold=split.threshold, rows=rows, gain=gain)
            for branch in node.branches.values():
                add(branch)
            return
        for code, branch in node.branches.items():
            builder.split(ONE_OF, node.column, members=[code], rows=rows, gain=gain)
            add(branch)
            rows, gain = rows - len(branch.rows), 0.0
        shares[builder.leaf(own.value)] = own.shares  # for a level that this node never saw

    add(root)
    tree = builder.build(output)
    if root.summary.shares:
        tree = tree.with_shares(list(shares.values()))
    if len(others := np.flatnonzero(leaf_of < 0)):
        leaf_of[others] = Walker([tree]).leaves(data.features, others)[0]
    return tree, leaf_of
