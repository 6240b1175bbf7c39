"""Gradients and hessians to cells. The layout module says what a cell is."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.jit import fastmath_subroutine, subroutine
from chefboost_like.fit.histogram.layout import MAX_SUM

_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio: its multiples spread evenly


@fastmath_subroutine
def measure(gradient: Floats, hessian: Floats, blocks: Array, sums: Array) -> None:
    """Sum the gradients' sizes and the hessians of each block. No hessians means all 1."""
    for block in range(len(blocks)):
        start, stop = blocks[block, 0], blocks[block, 1]
        gradients, hessians = gradient[start:stop], hessian[start:stop]
        size = 0.0
        for i in range(len(gradients)):
            size += abs(gradients[i])
        total = 0.0 if len(hessians) else float(len(gradients))
        for i in range(len(hessians)):
            total += hessians[i]
        sums[block, 0], sums[block, 1] = size, total


@subroutine
def scale_for(sums: Floats) -> float:
    """A power of two that keeps the total within the budget.

    Round data can sum to a power of two exactly, and then the order of the additions would
    decide the scale. The odd factor moves such totals off that edge.
    """
    total = 1e-280  # keeps the scale finite
    for i in range(len(sums)):
        total += sums[i]
    return math.ldexp(float(MAX_SUM), -math.frexp(total * math.pi / 3)[1])


@subroutine
def quantise(gradient: Floats, hessian: Floats, rules: Record, blocks: Array, cells: Array) -> None:
    """Round each row up or down by a fraction of its own, so that rounding errors cancel."""
    gradient_scale, hessian_scale = rules["gradient_scale"], rules["hessian_scale"]
    for block in range(len(blocks)):
        start, stop, first = blocks[block, 0], blocks[block, 1], np.uint32(blocks[block, 2])
        gradients, hessians, packed = gradient[start:stop], hessian[start:stop], cells[start:stop]
        for i in range(len(packed)):
            turn = np.uint32(np.uint32(first + np.uint32(i)) * np.uint32(_GOLDEN))
            dither = np.int32(turn >> np.uint32(12)) * 2.0**-20
            high = np.int32(np.floor(gradients[i] * gradient_scale + dither))
            low = np.int32((hessians[i] if len(hessians) else 1.0) * hessian_scale + dither)
            packed[i] = (np.int64(high) << 32) + low
