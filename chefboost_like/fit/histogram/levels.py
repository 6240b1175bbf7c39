"""Puts a category's levels in order of effect, so that it can be cut like a number.

With many levels, some differ by chance alone. So the true spread of the levels' effects is
estimated as what is left after chance, and each level's effect is shrunk by it (empirical Bayes).
Gains and leaf values come from the shrunk effects, so a column of noise offers no gain.
"""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.jit import fastmath_subroutine
from chefboost_like.fit.histogram.layout import BYTE, HESSIAN_MASK
from chefboost_like.fit.histogram.splitting import NodeStats, jitter

_BUCKETS = 48  # the most that levels are sorted into; bucketing takes linear time
_PRIOR_ROWS = 2.0  # damps levels of few rows in the estimate of the spread
_UNSHRUNK = 5.0  # so many levels or fewer cannot overfit much, and keep their whole effects
_MARGIN = 2.0  # deviations beyond chance that an untrusted column must show

# Boosting fits some of a useful column's noise too, so its residuals vary less than chance
# would have it. Once a column is trusted, only these shares of chance are discounted.
_CHANCE_AT_ROOT, _CHANCE_BELOW = 0.9, 0.7


@fastmath_subroutine
def sort_levels(
    bins: Array,
    feature: Record,
    node: NodeStats,
    noise: Array,
    levels: Array,
    effects: Floats,
    sums: Array,
) -> tuple[int, int, int]:
    """Fill `sums` with running sums by bucket, and `levels` with each one's bin, cell and bucket.

    Returns the count of levels present, the count of buckets (0 if there is no true spread), and
    the bucket of a level with no effect.
    """
    present, cells, buckets = levels[0], levels[1], levels[2]
    filled = np.uint64(0)
    for i in range(len(bins)):
        present[filled] = i
        cells[filled] = bins[i]
        filled += np.uint64(bins[i] & HESSIAN_MASK != 0)
    count = int(np.int64(filled))
    if count < 2:
        return 0, 0, 0
    spread = _true_spread(cells[:count], feature, node)
    if not spread > 0.0:
        return 0, 0, 0

    damping = node.variance / spread
    low = high = 0.0
    for i in range(count):
        hessian = float(np.int32(cells[i]))
        effects[i] = (np.int32(cells[i] >> 32) - hessian * node.mean) / (hessian + damping)
    made_up = jitter(feature, node)
    for i in range(count if made_up else 0):
        hessian = float(np.int32(cells[i]))
        effects[i] += made_up * noise[i % BYTE] * math.sqrt(hessian) / (hessian + damping)
    for i in range(count):
        low, high = min(low, effects[i]), max(high, effects[i])
    if not high > low:
        return 0, 0, 0

    size = min(_BUCKETS, 4 * count - 6)
    per_effect = (size - 0.001) / (high - low)
    restored = damping * min(_UNSHRUNK / count, 1.0)
    for i in range(size):
        sums[i] = 0
    for i in range(count):
        units = cells[i] & HESSIAN_MASK
        buckets[i] = np.int32((effects[i] - low) * per_effect)
        sums[np.uint64(buckets[i])] += (np.int64(effects[i] * (units + restored)) << 32) + units
    total = 0
    for i in range(size):
        total += sums[i]
        sums[i] = total
    return count, size, int(-low * per_effect)


@fastmath_subroutine
def _true_spread(cells: Array, feature: Record, node: NodeStats) -> float:
    """The variance of the levels' true effects, by the method of moments.

    At a root this also raises the feature's `trust`, from 0 at two deviations beyond chance to 1
    at four.
    """
    seen = by_chance = squares = slope = 0.0
    prior, per_hessian = _PRIOR_ROWS * node.row_hessian, 1.0 / node.hessian
    for i in range(len(cells)):
        hessian = float(np.int32(cells[i]))
        excess = np.int32(cells[i] >> 32) - hessian * node.mean
        inverse = 1.0 / (hessian + prior)
        share = hessian * inverse * (1.0 - hessian * per_hessian)
        seen += excess * excess * inverse
        by_chance += share
        squares += share * share
        slope += hessian * share
    if node.depth < feature["partners"]:  # the split is for what it uncovers below
        return max(seen, by_chance * node.variance) / slope
    deviation = math.sqrt(2.0 * squares)
    if not node.depth and node.variance > 0.0:
        surprise = (seen / node.variance - by_chance) / deviation
        feature["trust"] = max(feature["trust"], min(surprise / 2.0 - 1.0, 1.0))
    trusted = by_chance * (_CHANCE_BELOW if node.depth else _CHANCE_AT_ROOT)
    trusted *= (len(cells) - 2) / len(cells)  # two levels offer no choice of cut to overfit with
    trust = feature["trust"]
    doubt = trust * trusted + (1.0 - trust) * (by_chance + _MARGIN * deviation)
    return (seen - doubt * node.variance) / slope
