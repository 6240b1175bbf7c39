"""Finds the best cut of one feature's histogram at one node.

Gains are in the units of squared gradient over hessian. So is a variance of the noise: a split
of pure noise gains about that much.
"""

import math
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Record
from chefboost_like.compiled.intrinsics import float_bits
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.layout import BYTE, HESSIAN_MASK

_TINY = 1e-9  # of a node's sum of squares: a gain below this is rounding error
_JITTER = 0.1  # standard errors: enough to break a tie, and too little to hide an effect
_MIN_SCORE = 1e-3  # of its gain: noise and penalties may demote a cut, but never rule it out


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
def node_stats(state: Record, context: Record) -> NodeStats:
    hessian = max(float(state["packed"] & HESSIAN_MASK), 1.0)
    gradient = float(state["packed"] >> 32)
    variance = max(state["squares"] - gradient * gradient / max(state["rows"], 1), 0.0) / hessian
    row_hessian = context["row_hessian"] * context["hessian_scale"] * context["rows_per_case"]
    min_rows = context["min_rows"]
    return NodeStats(
        hessian=hessian,
        mean=gradient / hessian,
        variance=max(variance * context["rows_per_case"], context["variance"]),
        min_gain=_TINY * state["squares"] / context["mean_hessian"],
        min_hessian=(min_rows - 0.5) * context["mean_hessian"] if min_rows > 1 else 1.0,
        row_hessian=row_hessian,
        l2=context["l2_rows"] * row_hessian,
        relative_random_strength=context["relative_random_strength"],
        depth=state["depth"],
    )


@inline_subroutine
def jitter(feature: Record, node: NodeStats) -> float:
    """A made-up gradient per square root of hessian, for a feature that acts only with others.

    Without it a table that is exactly balanced, such as XOR, would offer no first split.
    """
    return _JITTER * math.sqrt(node.variance) if node.depth < feature["partners"] else 0.0


@inline_subroutine
def best_cut(
    sums: Array,
    without: int,
    mean: float,
    node: NodeStats,
    direction: int,
    discount: float,
    noise: Array,
    noise_scale: float,
    penalty: float,
) -> tuple[float, int]:
    """The best score's rank and its position, where the left of cut i is `sums[i] - without`.

    A cut's score is its gain times `discount`, less the `penalty`, plus its own random `noise`
    times the `noise_scale`. With noise, trees spread their thresholds over the cuts that the data
    cannot tell apart, and their sum is a smooth curve.

    The loop is in float32 and has no branch, so it runs on vectors. The position is kept in the
    low byte of the score's bits, which turns the search into one integer maximum.
    """
    single = np.float32
    total = np.int32(node.hessian)
    l2 = single(node.l2)
    best = np.int32(0)
    for i in range(len(sums)):
        packed = sums[i] - without
        left = single(np.int32(packed))
        right = single(np.int32(total - np.int32(packed)))
        excess = single(np.int32(packed >> 32)) - left * single(mean)
        gain = excess * excess * ((single(total) + l2 + l2) / ((left + l2) * (right + l2)))
        allowed = (left >= single(node.min_hessian)) & (right >= single(node.min_hessian))
        allowed &= (gain > single(node.min_gain)) & (excess * single(direction) <= single(0))
        scale = single(noise_scale) + gain * single(node.relative_random_strength)
        score = gain * single(discount) + scale * noise[i] - single(penalty)
        score = max(score, gain * single(_MIN_SCORE))
        key = np.int32((float_bits(score) & -BYTE) | i)
        best = max(best, key if allowed else np.int32(0))
    return float(best & -BYTE), int(best & (BYTE - 1))
