"""Grows one tree: try each column at a node, split on the best, and go on into each branch."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.growers.base import Limits
from chefboost_like.growers.textbook.goals import Batch, Goal, Summary, Tally
from chefboost_like.growers.textbook.splits import Split, split_levels, split_numbers
from chefboost_like.table.dataset import Dataset


@dataclass(slots=True, eq=False)
class Node:
    rows: Ints
    depth: int
    summary: Summary
    candidates: dict[int, Split] = field(default_factory=dict)  # by column
    column: int = -1  # the winner
    branches: dict[int, "Node"] = field(default_factory=dict)  # as `Split.divide` gives them


@dataclass(frozen=True)
class Growth:
    """Nodes are examined in batches, because a NumPy call costs more than a small node's sums."""

    data: Dataset
    goal: Goal
    limits: Limits
    columns: Callable[[], Iterable[int]]  # those to try at a node, in order
    tries: int | None = None  # stop after so many columns that can split the node

    def grow(self, rows: Ints) -> Node:
        """Under a limit on leaves, the best splits come first. Otherwise the order is by depth."""
        (root,), leaves, arrival = self._examine([rows], [0]), 1, count()
        is_limited = self.limits.max_leaves < len(rows)
        waiting = [(0.0, next(arrival), root)] if root.candidates else []
        ready: dict[Node, dict[int, Node]] = {}
        while waiting and leaves < self.limits.max_leaves:
            if waiting[0][2] not in ready:
                ready |= self._branch([node for *_, node in waiting if node not in ready])
            branches = ready.pop(node := heapq.heappop(waiting)[2])
            if leaves + len(branches) - 1 > self.limits.max_leaves:
                continue
            leaves, node.branches = leaves + len(branches) - 1, branches
            for branch in filter(lambda each: each.candidates, branches.values()):
                worth = branch.candidates[branch.column].score * branch.summary.weight
                heapq.heappush(waiting, (-worth * is_limited, next(arrival), branch))
        _fold_idle_splits(root)
        return root

    def _branch(self, nodes: Sequence[Node]) -> dict[Node, dict[int, Node]]:
        """The branches that each node would have."""
        cells = self.data.features
        parts = {n: n.candidates[n.column].divide(cells[n.column][n.rows], n.rows) for n in nodes}
        depths = [node.depth + 1 for node in nodes for _ in parts[node]]
        born = iter(self._examine([rows for n in nodes for rows in parts[n].values()], depths))
        return {node: {code: next(born) for code in parts[node]} for node in nodes}

    def _examine(self, parts: Sequence[Ints], depths: Sequence[int]) -> list[Node]:
        batch, limits = Batch(parts), self.limits
        summaries, tally = self.goal.summarise(batch)
        nodes = list(map(Node, parts, depths, summaries))
        try_column = self._trials(batch, summaries, tally)
        for at, node in enumerate(nodes):
            too_small = node.depth > 0 and node.summary.weight < limits.min_rows
            if too_small or not node.summary.spread or node.depth == limits.max_depth:
                continue
            found = ((i, split) for i in self.columns() if (split := try_column(i, at)))
            node.candidates = dict(sorted(islice(found, self.tries)))
            if node.candidates:
                node.column = _winner(node.candidates, node.summary.tie)
        return nodes

    def _trials(
        self, batch: Batch, summaries: Sequence[Summary], tally: Tally
    ) -> Callable[[int, int], Split | None]:
        """A function from a column and one of the batch's nodes to its best split."""
        cells, columns = self.data.features, self.data.schema.columns

        @cache
        def by_level(index: int) -> list[Split | None]:
            return split_levels(cells[index][batch.rows], batch, tally, self.goal)

        def try_column(index: int, at: int) -> Split | None:
            if (kind := columns[index].kind) == "category":
                return by_level(index)[at]
            span = batch.spans[at]
            values, groups = np.unique(cells[index][batch.rows[span]], return_inverse=True)
            sums = tally(span, groups, len(values))
            return split_numbers(values, sums, self.goal, summaries[at].tie, dates=kind == "date")

        return try_column


def usable_columns(data: Dataset) -> list[int]:
    return [index for index, column in enumerate(data.schema.columns) if column.kind != "unused"]


def _winner(candidates: dict[int, Split], tie: float) -> int:
    """The first column with the best score, among those of at least average merit.

    That is C4.5's guard against lopsided splits. Elsewhere merit and score are one number.
    """
    merits = [split.merit for split in candidates.values()]
    least = min(sum(merits) / len(merits), max(merits)) - tie
    scores = {index: split.score for index, split in candidates.items() if split.merit >= least}
    enough = max(scores.values()) - tie
    return next(index for index, score in scores.items() if score >= enough)


def _fold_idle_splits(node: Node) -> None:
    """Remove each split whose branches all return what the node would."""
    idle, own = True, node.summary
    for branch in node.branches.values():
        if branch.branches:
            _fold_idle_splits(branch)
        same = branch.summary.value == own.value and branch.summary.shares == own.shares
        idle = idle and same and not branch.branches
    if idle:
        node.branches = {}
