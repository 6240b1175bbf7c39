"""Quantises the gradients and hessians, and sums them by bin. See layout.py for their packing."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.intrinsics import prefetch
from chefboost_like.compiled.jit import fastmath_subroutine, inline_subroutine, subroutine
from chefboost_like.fit.histogram.layout import BLOCK, MAX_SUM, RowArrays
from chefboost_like.fit.histogram.partition import order_at

_MIN_TOTAL = 1e-280  # keeps a scale finite
_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio: its multiples spread evenly
_AHEAD = 32  # rows between asking for a row's memory and using it


@fastmath_subroutine
def sum_blocks(gradients: Floats, hessians: Floats, sums: Array) -> None:
    """Sum the gradients' sizes and the hessians of each block. No hessians means all are 1."""
    for block in range(len(sums)):
        some_gradients = gradients[block * BLOCK : (block + 1) * BLOCK]
        some_hessians = hessians[block * BLOCK : (block + 1) * BLOCK]
        size = 0.0
        for i in range(len(some_gradients)):
            size += abs(some_gradients[i])
        total = 0.0 if len(some_hessians) else float(len(some_gradients))
        for i in range(len(some_hessians)):
            total += some_hessians[i]
        sums[block, 0] = size
        sums[block, 1] = total


@subroutine
def scale_for(sums: Floats) -> float:
    """A power of two that keeps the total within MAX_SUM.

    Round data can sum to a power of two exactly, and then the order of the additions would
    decide the scale. The odd factor moves such totals off that edge.
    """
    total = _MIN_TOTAL
    for block_sum in sums:
        total += block_sum
    return math.ldexp(float(MAX_SUM), -math.frexp(total * math.pi / 3)[1])


@subroutine
def quantise(gradients: Floats, hessians: Floats, context: Record, first: int, out: Array) -> None:
    """Round each row up or down by its number in the table, so that rounding errors cancel."""
    gradient_scale = context["gradient_scale"]
    hessian_scale = context["hessian_scale"]
    for i in range(len(out)):
        bits = np.uint32(np.uint32(first + i) * np.uint32(_GOLDEN))
        dither = np.int32(bits >> np.uint32(12)) * 2.0**-20
        high = np.int32(np.floor(gradients[i] * gradient_scale + dither))
        low = np.int32((hessians[i] if len(hessians) else 1.0) * hessian_scale + dither)
        out[i] = (np.int64(high) << 32) + low


@subroutine
def histogram_task(rows: RowArrays, depth: int, node: int, task: int) -> None:
    """With a shard for each thread a task takes its own rows; with one, its own bundles."""
    shard = task % len(rows.histograms)
    span = rows.order[order_at(depth), rows.spans[shard, node, 0] : rows.spans[shard, node, 1]]
    histogram = rows.histograms[shard]
    narrow = rows.task_bundles[task, 0, :, : rows.task_counts[task, 0]]
    wide = rows.task_bundles[task, 1, :, : rows.task_counts[task, 1]]
    total = squares = 0
    if narrow.size or not wide.size:
        total, squares = build_histogram(rows.codes.narrow, narrow, span, rows.packed, histogram)
    if wide.size:
        total, squares = build_histogram(rows.codes.wide, wide, span, rows.packed, histogram)
    if task == shard:
        histogram[-2] = total
        histogram[-1] = squares


@subroutine
def build_histogram(
    codes: Array, bundles: Array, rows: Array, packed: Array, histogram: Array
) -> tuple[int, int]:
    """Add each row to its code's sum in each of the `bundles`, which are positions and offsets.

    Returns the rows' packed sum and the sum of their squared gradients. Rows go four at a time,
    so that a bundle's position and offset are read once for the four. Indices are unsigned,
    since Numba checks a signed one for being negative.
    """
    total = squares = 0
    in_fours = len(rows) - len(rows) % 4
    for start in range(0, in_fours, 4):
        if start + _AHEAD < in_fours:
            for lane in range(4):
                coming = np.uint64(rows[np.uint64(start + _AHEAD + lane)])
                prefetch(codes, coming * np.uint64(codes.shape[1]))
                prefetch(packed, coming)
        some = rows[np.uint64(start) :]
        four = (some[0], some[1], some[2], some[3])
        values = (packed[four[0]], packed[four[1]], packed[four[2]], packed[four[3]])
        for k in range(bundles.shape[1]):
            position = bundles[0, k]
            offset = bundles[1, k]
            for lane in range(4):
                histogram[offset + codes[four[lane], position]] += values[lane]
        for value in values:
            total += value
            squares += (value >> 32) * (value >> 32)
    for row in rows[in_fours:]:
        for k in range(bundles.shape[1]):
            histogram[bundles[1, k] + codes[row, bundles[0, k]]] += packed[row]
        total += packed[row]
        squares += (packed[row] >> 32) * (packed[row] >> 32)
    return total, squares


@inline_subroutine
def unbundle(by_code: Array, stride: int, by_bin: Array) -> None:
    """Work out one feature's histogram from its bundle's."""
    for i in range(len(by_bin)):
        by_bin[i] = 0
    code = np.uint64(0)
    while code < len(by_code):
        for i in range(len(by_bin)):
            total = 0
            run_end = code + np.uint64(stride)
            while code < run_end:
                total += by_code[code]
                code += np.uint64(1)
            by_bin[i] += total


@inline_subroutine
def store_and_subtract(sums: Array, cumulative: bool, child: Array, parent: Array) -> None:
    """Move the sums into a child's histogram. Its parent's becomes its sibling's by subtraction."""
    total = 0
    for i in range(len(child)):
        total = sums[i] + (total if cumulative else 0)
        sums[i] = 0
        parent[i] -= total
        child[i] = total
