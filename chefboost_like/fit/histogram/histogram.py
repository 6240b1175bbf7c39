"""Sums of cells by bin."""

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.compiled.intrinsics import prefetch
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.layout import Codes, Rows
from chefboost_like.fit.histogram.partition import order_of

_AHEAD = np.uint64(32)  # rows between asking for a row's memory and using it
_ONE, _TWO, _THREE, _FOUR = (np.uint64(n) for n in (1, 2, 3, 4))


@subroutine
def tally_task(codes: Codes, rows: Rows, depth: int, node: int, task: int) -> None:
    """With a shard for each thread a task takes its own rows; with one, its own groups."""
    shard = task % len(rows.tallies)
    span = rows.order[order_of(depth), rows.spans[shard, node, 0] : rows.spans[shard, node, 1]]
    counts, picked = rows.tallies[shard], rows.picked[task]
    narrow, wide = rows.picked_counts[task, 0], rows.picked_counts[task, 1]
    total = squares = 0
    if narrow or not wide:
        total, squares = tally(
            codes.narrow, picked[0, 0, :narrow], picked[0, 1], span, rows.cells, counts
        )
    if wide:
        total, squares = tally(
            codes.wide, picked[1, 0, :wide], picked[1, 1], span, rows.cells, counts
        )
    if task == shard:
        counts[-2], counts[-1] = total, squares


@subroutine
def tally(
    codes: Array, slots: Array, offsets: Array, rows: Array, cells: Array, counts: Array
) -> tuple[int, int]:
    """Add each row's cell to its code's count in each listed group.

    Returns the sum of the cells and of the squared gradients. Rows go four at a time, so that
    a group's slot and offset are read once for the four.
    """
    total = squares = 0
    size, width = np.uint64(len(rows)), np.uint64(codes.shape[1])
    i = np.uint64(0)
    while i + _FOUR <= size:
        if i + _AHEAD + _FOUR <= size:
            for k in range(4):
                coming = np.uint64(rows[i + _AHEAD + np.uint64(k)])
                prefetch(codes, coming * width)
                prefetch(cells, coming)
        a, b, c, d = rows[i], rows[i + _ONE], rows[i + _TWO], rows[i + _THREE]
        cell_a, cell_b, cell_c, cell_d = cells[a], cells[b], cells[c], cells[d]
        for k in range(len(slots)):
            slot, offset = slots[k], offsets[k]
            at_a, at_b, at_c, at_d = codes[a, slot], codes[b, slot], codes[c, slot], codes[d, slot]
            counts[offset + at_a] += cell_a
            counts[offset + at_b] += cell_b
            counts[offset + at_c] += cell_c
            counts[offset + at_d] += cell_d
        total += cell_a + cell_b + cell_c + cell_d
        squares += _square(cell_a) + _square(cell_b) + _square(cell_c) + _square(cell_d)
        i += _FOUR
    while i < size:
        cell = cells[rows[i]]
        for k in range(len(slots)):
            counts[offsets[k] + codes[rows[i], slots[k]]] += cell
        total += cell
        squares += _square(cell)
        i += _ONE
    return total, squares


@inline_subroutine
def _square(cell: int) -> int:
    return (cell >> 32) * (cell >> 32)


@inline_subroutine
def move(source: Array, target: Array) -> None:
    """Add one shard's counts to another's, and clear them for the next node."""
    for i in range(len(source)):
        target[i] += source[i]
        source[i] = 0


@inline_subroutine
def fold(counts: Array, stride: int, bins: Array) -> None:
    """One feature's counts from its group's."""
    for i in range(len(bins)):
        bins[i] = 0
    code = np.uint64(0)
    while code < len(counts):
        for i in range(len(bins)):
            total = 0
            run_end = code + np.uint64(stride)
            while code < run_end:
                total += counts[code]
                code += _ONE
            bins[i] += total


@inline_subroutine
def settle(counts: Array, running: bool, child: Array, parent: Array) -> None:
    """Move counts into a child's histogram, as running sums if asked, and clear them.

    The parent's histogram becomes that of the child's sibling, by subtraction.
    """
    total = 0
    for i in range(len(child)):
        total = counts[i] + (total if running else 0)
        counts[i] = 0
        parent[i] -= total
        child[i] = total
