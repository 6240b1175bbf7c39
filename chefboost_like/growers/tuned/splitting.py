"""The best split of one feature at one node.

Gains are in the units of squared gradient over hessian. So is `variance`, the node's noise: a
split of pure noise gains about that much.
"""

import math
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.intrinsics import float_bits
from chefboost_like.compiled.jit import step, summing_step
from chefboost_like.growers.tuned.layout import BYTE, LOW_HALF

_BUCKETS = 48  # a category's levels are sorted into at most this many, by effect
_TINY = 1e-9  # of a node's sum of squares: a gain below this is rounding error


class Node(NamedTuple):
    """A node's figures, as the search needs them."""

    cell: int
    hessian: float
    mean: float
    variance: float
    least_gain: float
    least_hessian: float
    l2: float
    prior: float


@step
def describe(state: Array, rules: Array) -> Node:
    hessian = max(float(state["cell"] & LOW_HALF), 1.0)
    gradient = float(state["cell"] >> 32)
    row = rules["row_hessian"] * rules["hessian_scale"]
    rows = max(state["rows"], 1)
    variance = max(state["squares"] - gradient * gradient / rows, 0.0) / hessian
    least_gain = _TINY * state["squares"] / rules["mean_hessian"]
    least_hessian = max((rules["min_rows"] - 0.5) * rules["mean_hessian"], 1.0)
    return Node(
        state["cell"],
        hessian,
        gradient / hessian,
        variance,
        least_gain,
        least_hessian,
        rules["l2_rows"] * row,
        rules["prior_rows"] * row,
    )


@step
def best_cut(
    sums: Array, without: int, node: Node, direction: int, noise: Array, heat: float, bonus: float
) -> tuple[float, int]:
    """The best score and its position, where the left side of cut i is `sums[i] - without`.

    Each cut's gain gets its own random `noise`, times `heat`. Trees then spread their thresholds
    over the cuts that the data cannot tell apart, and their sum is a smooth curve.

    The loop is in float32 and has no branch, so it runs on vectors. The position rides in the
    low byte of the score's bits, which turns the search into one integer maximum.
    """
    single = np.float32
    total, mean, l2 = single(node.hessian), single(node.mean), single(node.l2)
    least, least_gain = single(node.least_hessian), single(node.least_gain)
    best = np.int32(0)
    for i in range(len(sums)):
        cell = sums[i] - without
        left = single(np.int32(cell))
        right = single(np.int32(node.cell - cell))
        excess = single(np.int32(cell >> 32)) - left * mean
        gain = excess * excess * ((total + l2 + l2) / ((left + l2) * (right + l2)))
        allowed = (left >= least) & (right >= least) & (gain > least_gain)
        allowed &= excess * single(direction) <= single(0)
        score = gain + single(heat) * noise[i] + single(bonus)
        score = max(score, gain * single(1e-3))
        key = np.int32((float_bits(score) & -BYTE) | i)
        best = max(best, key if allowed else np.int32(0))
    return float(best & -BYTE), best & (BYTE - 1)


@summing_step
def sort_levels(
    bins: Array,
    node: Node,
    chance: float,
    margin: float,
    raw: float,
    levels: Array,
    effects: Floats,
    sums: Array,
) -> tuple[int, int, int]:
    """Sort a category's levels into buckets by effect, and fill `sums` as for a number.

    With many levels, some differ by chance alone. So the true spread of the levels' effects is
    estimated as what is left after chance, and each level's effect is shrunk by it (empirical
    Bayes). The sums are of shrunk effects, so a column of noise offers no gain.

    Returns the counts of levels present and of buckets (0 if there is no true spread), and the
    bucket of a level with no effect. `levels` gets each present level's bin, cell and bucket.
    """
    present, cells, buckets = levels[0], levels[1], levels[2]
    filled = np.uint64(0)
    for i in range(len(bins)):
        present[filled] = i
        cells[filled] = bins[i]
        filled += np.uint64(bins[i] & LOW_HALF != 0)
    count = np.int64(filled)
    if count < 2:
        return 0, 0, 0

    seen = by_chance = wobble = slope = 0.0
    for i in range(count):
        hessian = float(np.int32(cells[i]))
        excess = np.int32(cells[i] >> 32) - hessian * node.mean
        inverse = 1.0 / (hessian + node.prior)
        share = hessian * inverse * (1.0 - hessian * (1.0 / node.hessian))
        seen += excess * excess * inverse
        by_chance += share
        wobble += share * share
        slope += hessian * share
    doubt = (chance * by_chance + margin * math.sqrt(2.0 * wobble)) * (count - 2) / count
    spread = (seen - doubt * node.variance) / slope
    if not spread > 0.0:
        return 0, 0, 0

    damping = node.variance / spread
    low = high = 0.0
    for i in range(count):
        hessian = float(np.int32(cells[i]))
        effects[i] = (np.int32(cells[i] >> 32) - hessian * node.mean) / (hessian + damping)
    for i in range(count):
        low, high = min(low, effects[i]), max(high, effects[i])
    if not high > low:
        return 0, 0, 0

    size = min(_BUCKETS, 4 * count - 6)
    per_effect = (size - 0.001) / (high - low)
    for i in range(size):
        sums[i] = 0
    for i in range(count):
        hessian_units = cells[i] & LOW_HALF
        buckets[i] = np.int32((effects[i] - low) * per_effect)
        shrunk = effects[i] * (hessian_units + raw * damping)
        sums[np.uint64(buckets[i])] += (np.int64(shrunk) << 32) + hessian_units
    for i in range(1, size):
        sums[i] += sums[i - 1]
    return count, size, np.int64(-low * per_effect)  # type: ignore[return-value]
