"""Grows one tree: try each column at a node, split on the best, and go on into each branch."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.classic.goals import Batch, Goal, Summary, Tally
from chefboost_like.fit.classic.splits import Split, split_levels, split_numbers
from chefboost_like.fit.classic.tables import Tabulator
from chefboost_like.table.dataset import Dataset


@dataclass(slots=True, eq=False)
class Node:
    rows: Ints
    depth: int
    summary: Summary
    candidates: dict[int, Split] = field(default_factory=dict)  # by column
    column: int = -1  # the winner, if there is one
    room: int = 0  # the most branches that the limit on leaves allowed it
    branches: dict[int, Node] = field(default_factory=dict)  # as `Split.divide` gives them


@dataclass(frozen=True)
class Growth:
    """Nodes are examined in batches, because a NumPy call costs more than a small node's sums."""

    tabulator: Tabulator
    goal: Goal
    params: TreeParams
    columns: Callable[[], Sequence[int]]  # those to try at a node, in order
    tries: int | None = None  # stop after so many columns that can split the node

    def grow(self, rows: Ints) -> Node:
        """Under a limit on leaves, the best splits come first. Otherwise the order is by depth."""
        (root,), room, arrival = self._examine([rows], [0]), self.params.max_leaves, count()
        is_limited = room < len(rows)
        waiting: list[tuple[float, int, Node]] = []
        ready: dict[Node, dict[int, Node]] = {}

        def offer(node: Node) -> None:
            node.room, node.column = room, _winner(node.candidates, node.summary.tie, room)
            if node.column >= 0:
                worth = node.candidates[node.column].score * node.summary.weight
                heapq.heappush(waiting, (-worth * is_limited, next(arrival), node))

        def fits(node: Node) -> bool:
            return node.candidates[node.column].branches <= room

        offer(root)
        while waiting and room > 1:
            if not fits(node := heapq.heappop(waiting)[2]):
                ready.pop(node, None)
                offer(node)  # by its best column that does fit
                continue
            if node not in ready:
                others = (each for *_, each in waiting if each not in ready and fits(each))
                ready |= self._branch([node, *others])
            node.branches = ready.pop(node)
            room -= len(node.branches) - 1
            for branch in node.branches.values():
                if branch.candidates:
                    offer(branch)
        _fold_idle_splits(root)
        return root

    def _branch(self, nodes: Sequence[Node]) -> dict[Node, dict[int, Node]]:
        """The branches that each node would have."""
        cells = self.tabulator.data.features
        parts = {n: n.candidates[n.column].divide(cells[n.column][n.rows], n.rows) for n in nodes}
        depths = [node.depth + 1 for node in nodes for _ in parts[node]]
        born = iter(self._examine([rows for n in nodes for rows in parts[n].values()], depths))
        return {node: {code: next(born) for code in parts[node]} for node in nodes}

    def _examine(self, parts: Sequence[Ints], depths: Sequence[int]) -> list[Node]:
        batch, params = Batch(parts), self.params
        summaries, tally = self.goal.summarise(batch)
        nodes = list(map(Node, parts, depths, summaries, strict=True))
        untried = {
            at: iter(self.columns())
            for at, node in enumerate(nodes)
            if node.summary.spread
            and node.depth < params.max_depth
            and (node.summary.weight >= params.min_rows or not node.depth)
        }
        ties = np.array([summary.tie for summary in summaries])
        while asked := self._next_tries(nodes, untried):
            for column, some in asked.items():
                for at, split in self._try(column, batch, np.array(some), tally, ties):
                    nodes[at].candidates[column] = split
        return nodes

    def _next_tries(
        self, nodes: Sequence[Node], untried: dict[int, Iterator[int]]
    ) -> dict[int, list[int]]:
        """For each column, the nodes that are to try it now."""
        asked, most = defaultdict(list), self.params.max_leaves
        for at, columns in untried.items():
            found = nodes[at].candidates.values()
            wanted = self.tries and self.tries - sum(split.branches <= most for split in found)
            for column in islice(columns, wanted):
                asked[column].append(at)
        return asked

    def _try(
        self, column: int, batch: Batch, nodes: Ints, tally: Tally, ties: Floats
    ) -> Iterator[tuple[int, Split]]:
        """The best split of each of these nodes that the column can split."""
        kind = self.tabulator.data.schema.columns[column].kind
        for table in self.tabulator.tables(column, batch, nodes, tally):
            if kind == "category":
                splits = split_levels(table, self.goal)
            else:
                splits = split_numbers(table, self.goal, ties[table.nodes], dates=kind == "date")
            yield from zip(table.nodes.tolist(), splits, strict=True)


def usable_columns(data: Dataset) -> list[int]:
    return [index for index, column in enumerate(data.schema.columns) if column.kind != "unused"]


def _winner(candidates: dict[int, Split], tie: float, room: int) -> int:
    """The first column with the best score, among those that fit and have average merit or more.

    The average is C4.5's guard against lopsided splits. Elsewhere merit and score are one number.
    """
    candidates = {index: split for index, split in candidates.items() if split.branches <= room}
    if not candidates:
        return -1
    merits = [split.merit for split in candidates.values()]
    least = min(sum(merits) / len(merits), max(merits)) - tie
    scores = {index: split.score for index, split in candidates.items() if split.merit >= least}
    enough = max(scores.values()) - tie
    return min(index for index, score in scores.items() if score >= enough)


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
