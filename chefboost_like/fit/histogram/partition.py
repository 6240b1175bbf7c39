"""Sends rows to the two sides of a split, and leaf values back to the rows."""

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.compiled.jit import subroutine
from chefboost_like.fit.histogram.layout import BYTE, RowArrays, TreeArrays
from chefboost_like.model.tree import LEAF

_ROWS_IN_CACHE = 1 << 15  # so many scores fit a processor's second-level cache


@subroutine
def partition_task(
    rows: RowArrays, bundle: Array, depth: int, node: int, yes: int, task: int
) -> None:
    """Divide this task's segments of a node between its children, `yes` and the one after it."""
    position = bundle["position"]
    for segment in range(task, len(rows.spans), len(rows.task_counts)):
        spans = rows.spans[segment]
        source = rows.order[order_at(depth), spans[node, 0] : spans[node, 1]]
        target = rows.order[order_at(depth + 1), spans[node, 0] : spans[node, 1]]
        if bundle["size"] <= BYTE:
            count = partition(rows.codes.narrow_by_bundle[position], rows.goes_yes, source, target)
        else:
            count = partition(rows.codes.wide_by_bundle[position], rows.goes_yes, source, target)
        spans[yes, 0] = spans[node, 0]
        spans[yes, 1] = spans[yes + 1, 0] = spans[node, 0] + count
        spans[yes + 1, 1] = spans[node, 1]


@subroutine
def partition(codes: Array, goes_yes: Array, source: Array, target: Array) -> int:
    """Copy the `yes` rows to the front of the target and the others to its back, and count `yes`.

        source  0 1 2 3 4 5     yes: 1 2 5
        target  1 2 5 4 3 0

    Each row is written to both ends and one end moves on, so there is no branch to mispredict.
    Each side stays sorted, up or down, which keeps its later reads close together.
    """
    front = np.uint64(0)
    back = np.uint64(len(source) - 1)
    for i in range(len(source)):
        row = source[i]
        yes = np.uint64(goes_yes[codes[row]])
        target[front] = target[back] = row
        front += yes
        back += yes - np.uint64(1)
    return int(np.int64(front))


@subroutine
def spread_to_codes(stride: int, size: int, goes_yes: Array) -> None:
    """Turn flags by a feature's bin into flags by its bundle's code, in place."""
    if size < len(goes_yes):
        for i in range(size - 1, -1, -1):
            for code in range(i * stride, (i + 1) * stride):
                goes_yes[code] = goes_yes[i]
        for code in range(stride * size, len(goes_yes)):
            goes_yes[code] = goes_yes[code - stride * size]


@subroutine
def leaves_task(rows: RowArrays, tree: TreeArrays, find_only: bool, task: int) -> None:
    """Add each leaf's value to its rows' scores, or only write each row's leaf into `packed`.

    The leaves take turns, a slice of their rows at a time. Like slices lie close together in the
    table, so a stretch of scores is finished while it is in cache.
    """
    scores = rows.scores[tree.context[0]["output"]]
    for segment in range(task, len(rows.spans), len(rows.task_counts)):
        spans = rows.spans[segment]
        slices = (spans[0, 1] - spans[0, 0]) // _ROWS_IN_CACHE + 1
        for turn in range(slices):
            for node in range(tree.context[0]["node_count"]):
                order = rows.order[order_at(tree.states[node]["depth"])]
                span = order[spans[node, 0] : spans[node, 1]]
                if tree.nodes[node]["test"] != LEAF or not len(span):
                    continue
                part = turn if span[0] < span[-1] else slices - 1 - turn
                span = span[len(span) * part // slices : len(span) * (part + 1) // slices]
                value = tree.nodes[node]["value"]
                for i in range(len(span)):
                    if find_only:
                        rows.packed[span[i]] = node
                    else:
                        scores[span[i]] += value


@subroutine
def order_at(depth: int) -> int:
    """Which of the three row orders holds the nodes at a depth."""
    return depth & 1 if depth else 2
