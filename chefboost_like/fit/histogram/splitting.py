"""The best cut of one feature's histogram at one node.

Gains are in the units of squared gradient over hessian. So is a variance of the noise: a split
of pure noise gains about that much.
"""

import math
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Record
from chefboost_like.compiled.intrinsics import float_bits
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.layout import BYTE, HESSIAN_MASK, NOISE_DRAWS

_TINY = 1e-9  # of a node's sum of squares: a gain below this is rounding error
_JITTER = 0.1  # standard errors


class NodeStats(NamedTuple):
    """A node's figures, as the search needs them."""

    hessian: float
    mean: float
    variance: float  # its own or the root's, whichever is larger
    min_gain: float
    min_hessian: float
    row_hessian: float  # the hessian of one row's worth of evidence
    l2: float
    relative_random_strength: float
    depth: int


@subroutine
def describe(state: Record, rules: Record) -> NodeStats:
    hessian = max(float(state["cell"] & HESSIAN_MASK), 1.0)
    gradient = float(state["cell"] >> 32)
    variance = max(state["squares"] - gradient * gradient / max(state["rows"], 1), 0.0) / hessian
    variance *= rules["rows_per_case"]
    row = rules["row_hessian"] * rules["hessian_scale"] * rules["rows_per_case"]
    return NodeStats(
        hessian,
        gradient / hessian,
        max(variance, rules["variance"]),
        _TINY * state["squares"] / rules["mean_hessian"],
        (rules["min_rows"] - 0.5) * rules["mean_hessian"] if rules["min_rows"] > 1 else 1.0,
        row,
        rules["l2_rows"] * row,
        rules["relative_random_strength"],
        state["depth"],
    )


@inline_subroutine
def jitter(feature: Record, node: NodeStats) -> float:
    """A made-up gradient per root of hessian, where a split is for what it uncovers below.

    Without it a table that is exactly balanced, such as XOR, would offer no first split.
    """
    return _JITTER * math.sqrt(node.variance) if node.depth < feature["partners"] else 0.0


@inline_subroutine
def first_draw(seed: int, node: int, column: int) -> int:
    """A place in the noise that depends on nothing else (by the SplitMix64 finaliser)."""
    bits = np.uint64(seed + (node << 20) + column) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> np.uint64(33))) & (NOISE_DRAWS - 1)


@inline_subroutine
def best_cut(
    sums: Array,
    without: int,
    mean: float,
    node: NodeStats,
    direction: int,
    worth: float,
    noise: Array,
    heat: float,
    toll: float,
) -> tuple[float, int]:
    """The best score's rank and its position, where the left of cut i is `sums[i] - without`.

    A cut's score is its gain times `worth`, less the `toll`, plus its own random `noise` times
    the `heat`. With noise, trees spread their thresholds over the cuts that the data cannot
    tell apart, and their sum is a smooth curve.

    The loop is in float32 and has no branch, so it runs on vectors. The position rides in the
    low byte of the score's bits, which turns the search into one integer maximum.
    """
    single = np.float32
    total, l2 = np.int32(node.hessian), single(node.l2)
    least, min_gain = single(node.min_hessian), single(node.min_gain)
    best = np.int32(0)
    for i in range(len(sums)):
        cell = sums[i] - without
        left, right = single(np.int32(cell)), single(np.int32(total - np.int32(cell)))
        excess = single(np.int32(cell >> 32)) - left * single(mean)
        gain = excess * excess * ((single(total) + l2 + l2) / ((left + l2) * (right + l2)))
        allowed = (left >= least) & (right >= least) & (gain > min_gain)
        allowed &= excess * single(direction) <= single(0)
        score = (
            gain * single(worth)
            + (single(heat) + gain * single(node.relative_random_strength)) * noise[i]
        )
        score = max(score - single(toll), gain * single(1e-3))
        key = np.int32((float_bits(score) & -BYTE) | i)
        best = max(best, key if allowed else np.int32(0))
    return float(best & -BYTE), int(best & (BYTE - 1))
