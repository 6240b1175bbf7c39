"""Rows to the two sides of a split, and leaf values back to rows."""

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.jit import subroutine
from chefboost_like.fit.histogram.layout import BYTE, Codes, Rows
from chefboost_like.model.tree import LEAF

_STRETCH = 1 << 15  # rows


@subroutine
def partition_task(
    codes: Codes, rows: Rows, group: Array, depth: int, node: int, yes: int, task: int
) -> None:
    spans = rows.spans
    for segment in range(task, len(spans), len(rows.picked)):
        start, stop = spans[segment, node, 0], spans[segment, node, 1]
        source = rows.order[order_of(depth), start:stop]
        target = rows.order[order_of(depth + 1), start:stop]
        if group["size"] <= BYTE:
            count = partition(codes.narrow_by_bundle[group["slot"]], rows.goes_yes, source, target)
        else:
            count = partition(codes.wide_by_bundle[group["slot"]], rows.goes_yes, source, target)
        spans[segment, yes, 0], spans[segment, yes, 1] = start, start + count
        spans[segment, yes + 1, 0], spans[segment, yes + 1, 1] = start + count, stop


@subroutine
def partition(codes: Array, goes_yes: Array, source: Array, target: Array) -> int:
    """Copy the `yes` rows to the front of the target and the others to its back, and count `yes`.

        source  0 1 2 3 4 5     yes: 1 2 5
        target  1 2 5 4 3 0

    Each row is written to both ends and one end moves on, so there is no branch to mispredict.
    Each side stays sorted, up or down, which keeps its later reads close together.
    """
    front, back = np.uint64(0), np.uint64(len(source) - 1)
    for i in range(len(source)):
        row = source[i]
        yes = np.uint64(goes_yes[codes[row]])
        target[front] = row
        target[back] = row
        front += yes
        back += yes - np.uint64(1)
    return np.int64(front)  # type: ignore[return-value]


@subroutine
def add_task(
    rows: Rows, states: Array, nodes: Array, scores: Floats, label: bool, task: int
) -> None:
    """Add each leaf's value to its rows' scores, or `label` their spent cells with the leaf.

    The leaves take turns, a slice of their rows at a time. Like slices lie close together in the
    table, so a stretch of scores is finished while it is in cache.
    """
    for segment in range(task, len(rows.spans), len(rows.picked)):
        spans = rows.spans[segment]
        slices = (spans[0, 1] - spans[0, 0]) // _STRETCH + 1
        for turn in range(slices):
            for at in range(len(nodes)):
                span = rows.order[order_of(states[at]["depth"]), spans[at, 0] : spans[at, 1]]
                if nodes[at]["test"] != LEAF or not len(span):
                    continue
                part = turn if span[0] < span[-1] else slices - 1 - turn
                span = span[len(span) * part // slices : len(span) * (part + 1) // slices]
                value = nodes[at]["value"]
                for i in range(len(span)):
                    if label:
                        rows.cells[span[i]] = at
                    else:
                        scores[span[i]] += value


@subroutine
def order_of(depth: int) -> int:
    """Which of the three row orders holds the nodes at a depth."""
    return depth & 1 if depth else 2
