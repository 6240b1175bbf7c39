"""Gradients and hessians to cells. The layout module says what a cell is."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.jit import step, summing_step
from chefboost_like.growers.tuned.layout import BLOCK, BUDGET

_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio: its multiples spread evenly


@summing_step
def measure(gradient: Floats, hessian: Floats, sums: Array, first: int, last: int) -> None:
    """Sum the gradients' sizes and the hessians of some blocks. No hessians means all 1."""
    for block in range(first, last):
        gradients = gradient[block * BLOCK : (block + 1) * BLOCK]
        hessians = hessian[block * BLOCK : (block + 1) * BLOCK]
        size = 0.0
        for i in range(len(gradients)):
            size += abs(gradients[i])
        total = 0.0 if len(hessians) else float(len(gradients))
        for i in range(len(hessians)):
            total += hessians[i]
        sums[block, 0] = size
        sums[block, 1] = total


@step
def scale_for(sums: Floats) -> float:
    """The largest power of two that keeps the total within the budget."""
    total = 1e-280  # keeps the scale finite
    for i in range(len(sums)):
        total += sums[i]
    return math.ldexp(float(BUDGET), -math.frexp(total)[1])


@step
def quantise(
    gradient: Floats, hessian: Floats, rules: Array, cells: Array, first: int, last: int
) -> None:
    """Round each row up or down by a fraction of its own, so that rounding errors cancel."""
    gradient_scale, hessian_scale = rules[0]["gradient_scale"], rules[0]["hessian_scale"]
    for row in range(np.uint64(first * BLOCK), np.uint64(min(last * BLOCK, len(cells)))):
        dither = np.uint32(np.uint32(row) * np.uint32(_GOLDEN)) * 2.0**-32
        high = np.int32(np.floor(gradient[row] * gradient_scale + dither))
        low = np.int32((hessian[row] if len(hessian) else 1.0) * hessian_scale + dither)
        cells[row] = (np.int64(high) << 32) + low
