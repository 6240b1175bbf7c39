"""Grows one tree: try each column at a node, split on the best, and go on into each branch."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.growers.base import Limits
from chefboost_like.growers.textbook.criteria import Criterion
from chefboost_like.growers.textbook.splits import Split, split_levels, split_numbers
from chefboost_like.model.tree import ONE_OF, Tree, TreeBuilder
from chefboost_like.table.schema import Column


@dataclass(frozen=True)
class Summary:
    """What a node's rows say."""

    value: float  # what the node returns if it is a leaf
    weight: float
    spread: float  # how mixed its targets are; 0 if there is one target value
    tie: float  # scores closer than this differ by rounding alone
    terms: Floats  # (sums, rows): what each row adds to the sums that the criterion sees


class Goal(Protocol):
    """What a tree is to fit."""

    @property
    def criterion(self) -> Criterion: ...

    def summarise(self, rows: Ints) -> Summary: ...


@dataclass
class Node:
    rows: Ints
    value: float
    spread: float
    candidates: dict[int, Split] = field(default_factory=dict)  # by column
    column: int = -1  # the winner
    branches: list["Node"] = field(default_factory=list)


def grow(
    columns: Sequence[Column],
    cells: Sequence[Array],
    usable: Sequence[int],
    rows: Ints,
    goal: Goal,
    limits: Limits,
) -> Node:
    """Nodes are split in order of their reduction, which matters only under a limit on leaves."""
    waiting: list[tuple[float, int, int, Node]] = []
    arrival = count()

    def examine(rows: Ints, depth: int, usable: Sequence[int]) -> Node:
        summary = goal.summarise(rows)
        node = Node(rows, summary.value, summary.spread)
        too_small = depth > 0 and summary.weight < limits.min_rows
        if too_small or not summary.spread or depth == limits.max_depth:
            return node
        for index in usable:
            if split := _try_column(columns[index], cells[index][rows], summary, goal.criterion):
                node.candidates[index] = split
        if node.candidates:
            best = max(split.score for split in node.candidates.values())
            node.column = next(
                i for i, s in node.candidates.items() if s.score >= best - summary.tie
            )
            heapq.heappush(waiting, (-best * summary.weight, next(arrival), depth, node))
        return node

    root, leaves = examine(rows, 0, usable), 1
    while waiting:
        *_, depth, node = heapq.heappop(waiting)
        split = node.candidates[node.column]
        parts = split.divide(cells[node.column][node.rows], node.rows)
        if leaves + len(parts) - 1 <= limits.max_leaves:
            leaves += len(parts) - 1
            # A category has one level in each branch, so it cannot split again on this path.
            left = [i for i in node.candidates if i != node.column or split.test != ONE_OF]
            node.branches = [examine(part, depth + 1, left) for part in parts]
    _fold_idle_splits(root)
    return root


def _try_column(column: Column, cells: Array, summary: Summary, rule: Criterion) -> Split | None:
    if column.kind == "category":
        return split_levels(cells, summary.terms, rule)
    return split_numbers(cells, summary.terms, rule, summary.tie, dates=column.kind == "date")


def _fold_idle_splits(node: Node) -> None:
    """Remove each split whose branches all return what the node would."""
    for branch in node.branches:
        _fold_idle_splits(branch)
    if all(not branch.branches and branch.value == node.value for branch in node.branches):
        node.branches = []


def flatten(root: Node, output: int) -> tuple[Tree, dict[int, Ints]]:
    """The model's form of the tree, and the rows in each leaf."""
    builder, leaves = TreeBuilder(), {}

    def add(node: Node) -> None:
        rows = len(node.rows)
        if not node.branches:
            leaves[builder.leaf(node.value, rows)] = node.rows
            return
        split = node.candidates[node.column]
        gain = max(split.score, 0.0) * rows
        if split.test != ONE_OF:
            builder.split(split.test, node.column, threshold=split.threshold, rows=rows, gain=gain)
            for branch in node.branches:
                add(branch)
            return
        for code, branch in zip(split.levels, node.branches, strict=True):
            builder.split(ONE_OF, node.column, members=[code], rows=rows, gain=gain)
            add(branch)
            rows, gain = rows - len(branch.rows), 0.0
        builder.leaf(node.value)  # for a level that this node never saw

    add(root)
    return builder.build(output), leaves
