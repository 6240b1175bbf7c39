"""Grows the tree of `fit/textbook.py` many nodes at a time, by any criterion, best splits first."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.classic.criteria import Criterion, NodeBatch
from chefboost_like.fit.classic.splitter import Splitter
from chefboost_like.fit.nodes import Split, TreeNode
from chefboost_like.fit.textbook import first_best


@dataclass(frozen=True)
class BatchedBuilder:
    """Nodes are evaluated in batches, because a NumPy call costs more than a small node's sums."""

    splitter: Splitter
    criterion: Criterion
    params: TreeParams
    columns: Callable[[], Sequence[int]]  # those to try at a node, in order
    max_features: int | None = None  # stop after so many columns that can split the node

    def grow(self, rows: Ints) -> TreeNode:
        """Under a limit on leaves, the best splits come first. Otherwise the order is by depth."""
        max_branches = self.params.max_leaves  # that the next split may have
        is_limited = max_branches < len(rows)
        queue: list[tuple[float, int, TreeNode]] = []
        arrival = count()
        evaluated: dict[TreeNode, dict[int, TreeNode]] = {}  # branches for nodes in the queue

        def push(node: TreeNode) -> None:
            node.max_branches = max_branches
            allowed = [split for split in node.candidates.values() if fits(split)]
            if allowed:
                node.split = _best(allowed, node.tolerance)
                priority = -node.split.gain * node.weight if is_limited else 0.0
                heapq.heappush(queue, (priority, next(arrival), node))

        def fits(split: Split) -> bool:
            return split.n_branches <= max_branches

        (root,) = self._evaluate([rows], [0])
        push(root)
        while queue and max_branches > 1:
            node = heapq.heappop(queue)[2]
            if not fits(node.split):
                evaluated.pop(node, None)
                push(node)  # by its best column that does fit
                continue
            if node not in evaluated:
                others = (each for *_, each in queue if each not in evaluated and fits(each.split))
                evaluated |= self._branches([node, *others])
            node.branches = evaluated.pop(node)
            max_branches -= len(node.branches) - 1
            for branch in node.branches.values():
                if branch.candidates:
                    push(branch)
        return root

    def _branches(self, nodes: Sequence[TreeNode]) -> dict[TreeNode, dict[int, TreeNode]]:
        """The branches that each node would have."""
        parts = {node: node.split.partition(self.splitter.data, node.rows) for node in nodes}
        node_rows = [rows for node in nodes for rows in parts[node].values()]
        depths = [node.depth + 1 for node in nodes for _ in parts[node]]
        children = iter(self._evaluate(node_rows, depths))
        return {node: {key: next(children) for key in parts[node]} for node in nodes}

    def _evaluate(self, node_rows: Sequence[Ints], depths: Sequence[int]) -> list[TreeNode]:
        """New nodes, with the candidate splits of those that may be split."""
        batch = NodeBatch(node_rows, depths)
        nodes, group_sums = self.criterion.leaves(batch)
        tolerance = np.array([node.tolerance for node in nodes])
        untried = {
            index: iter(self.columns())
            for index, node in enumerate(nodes)
            if node.impurity
            and node.depth < self.params.max_depth
            and (node.weight >= self.params.min_rows or not node.depth)
        }
        while to_try := self._next_columns(nodes, untried):
            for column, some in to_try.items():
                for index, split in self.splitter.best_splits(
                    column, np.array(some), batch, group_sums, tolerance
                ):
                    nodes[index].candidates[column] = split
        return nodes

    def _next_columns(
        self, nodes: Sequence[TreeNode], untried: dict[int, Iterator[int]]
    ) -> dict[int, list[int]]:
        """For each column, the nodes that are to try it now."""
        to_try = defaultdict(list)
        for index, columns in untried.items():
            wanted = self.max_features
            if wanted:
                found = nodes[index].candidates.values()
                wanted -= sum(split.n_branches <= self.params.max_leaves for split in found)
            for column in islice(columns, wanted):
                to_try[column].append(index)
        return to_try


def _best(splits: list[Split], tolerance: float) -> Split:
    """The earliest column with the best gain, among those with an average plain gain or more.

    The average is C4.5's guard against lopsided splits. Elsewhere the two gains are the same.
    """
    plain = [split.plain_gain for split in splits]
    least = min(sum(plain) / len(plain), max(plain)) - tolerance
    return first_best(sorted([split for split in splits if split.plain_gain >= least]), tolerance)
