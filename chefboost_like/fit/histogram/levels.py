"""Puts a category's levels in order of effect, so that it can be cut like a number.

With many levels, some differ by chance alone. So the variance of the levels' true effects is
estimated as what is left after chance, and each level's effect is shrunk by it (empirical Bayes).
Gains and leaf values come from the shrunk effects, so a column of noise offers no gain.
"""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.jit import fastmath_subroutine
from chefboost_like.fit.histogram.layout import BYTE, HESSIAN_MASK
from chefboost_like.fit.histogram.splitting import NodeStats, jitter

MIN_Z_SCORE = 2.0  # standard errors beyond chance from which levels are taken to differ
_MAX_BUCKETS = 48  # that levels are sorted into; bucketing takes linear time
_PRIOR_ROWS = 2.0  # added to each level, so that the rare ones count for less in the variance
_UNSHRUNK_LEVELS = 5.0  # so many or fewer cannot overfit much, and keep their whole effects

# Boosting fits some of a useful column's noise too, so its residuals vary less than chance
# would have it. Once a column is trusted, only these shares of chance are discounted.
_CHANCE_AT_ROOT = 0.9
_CHANCE_BELOW_ROOT = 0.7


@fastmath_subroutine
def variance_of_effects(
    gradients: Floats,
    hessians: Array,
    squares: Array,
    counts: Floats | None,
    mean: float,
    total_hessian: float,
    prior_hessian: float,
) -> tuple[float, float, float]:
    """The levels' observed variance, the part due to chance, and that part's standard error.

    The arrays hold each level's sums. By the method of moments, the first result less the second
    is the variance of the true effects. If `counts` are given, `squares` are the rows' own squared
    gradients, so only agreement between two rows is evidence and one outlier is none.
    """
    observed = by_chance = chance_variance = weights = 0.0
    per_hessian = 1.0 / total_hessian
    for level in range(len(gradients)):
        distinct_pairs = 1.0  # the share of the level's pairs of rows that are not one row twice
        if counts is not None:
            if counts[level] <= 1.0:
                continue
            distinct_pairs -= 1.0 / counts[level]
        hessian = float(hessians[level])
        excess = gradients[level] - hessian * mean
        inverse = 1.0 / (hessian + prior_hessian)
        scale = inverse * (1.0 - hessian * per_hessian)
        chance = squares[level] * scale
        observed += excess * excess * inverse
        by_chance += chance
        chance_variance += 2.0 * distinct_pairs * chance * chance
        weights += distinct_pairs * hessian * hessian * scale
    per_weight = 1.0 / weights
    return observed * per_weight, by_chance * per_weight, math.sqrt(chance_variance) * per_weight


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
    """Fill `sums` with running sums by bucket, and `levels` with their bins, sums and buckets.

    Returns the count of levels present, the count of buckets (0 if the levels differ only by
    chance), and the bucket of a level with no effect.
    """
    present = levels[0]  # rows taken by index are known to be contiguous, unlike unpacked ones
    hessians = levels[1]
    buckets = levels[2]
    filled = np.uint64(0)
    for index in range(len(bins)):
        present[filled] = index
        hessians[filled] = bins[index]  # with the gradient still in its high half
        filled += np.uint64(bins[index] & HESSIAN_MASK != 0)
    count = int(np.int64(filled))
    if count < 2:
        return 0, 0, 0
    for level in range(count):
        effects[level] = np.int32(hessians[level] >> 32)  # the gradient, until it is shrunk
        hessians[level] &= HESSIAN_MASK
    variance = _true_variance(effects[:count], hessians[:count], feature, node)
    if not variance > 0.0:
        return 0, 0, 0

    l2 = node.variance / variance
    for level in range(count):
        effects[level] = (effects[level] - hessians[level] * node.mean) / (hessians[level] + l2)
    made_up = jitter(feature, node)
    for level in range(count if made_up else 0):
        hessian = float(hessians[level])
        effects[level] += made_up * noise[level % BYTE] * math.sqrt(hessian) / (hessian + l2)
    low = high = 0.0
    for level in range(count):
        low = min(low, effects[level])
        high = max(high, effects[level])
    if not high > low:
        return 0, 0, 0

    size = min(_MAX_BUCKETS, 4 * count - 6)  # two for two levels, and four for each further one
    per_effect = (size - 0.001) / (high - low)  # keeps the highest inside the last bucket
    restored = l2 * min(_UNSHRUNK_LEVELS / count, 1.0)
    for bucket in range(size):
        sums[bucket] = 0
    for level in range(count):
        buckets[level] = np.int32((effects[level] - low) * per_effect)
        # The shrunk gradient goes back into the high half.
        hessians[level] += np.int64(effects[level] * (hessians[level] + restored)) << 32
    for level in range(count):
        sums[np.uint64(buckets[level])] += hessians[level]
    total = 0
    for bucket in range(size):
        total += sums[bucket]
        sums[bucket] = total
    return count, size, int(-low * per_effect)


@fastmath_subroutine
def _true_variance(gradients: Floats, hessians: Array, feature: Record, node: NodeStats) -> float:
    """The variance of the levels' true effects, with less doubt the more the feature is trusted.

    At a root this also raises that trust, from 0 at MIN_Z_SCORE to 1 at twice that.
    """
    # Histograms keep no squares. A level's are expected to be its hessian times the node's noise.
    observed, by_chance, error = variance_of_effects(
        gradients, hessians, hessians, None, node.mean, node.hessian, _PRIOR_ROWS * node.row_hessian
    )
    by_chance *= node.variance
    error *= node.variance
    if node.depth < feature["partners"]:  # the split is for what it uncovers below
        return max(observed, by_chance)
    if not node.depth and node.variance > 0.0:
        z_score = (observed - by_chance) / error
        feature["trust"] = max(feature["trust"], min(z_score / MIN_Z_SCORE - 1.0, 1.0))
    if_trusted = by_chance * (_CHANCE_BELOW_ROOT if node.depth else _CHANCE_AT_ROOT)
    if_trusted *= 1.0 - 2.0 / len(hessians)  # two levels offer no choice of cut to overfit with
    if_doubted = by_chance + MIN_Z_SCORE * error
    return observed - feature["trust"] * if_trusted - (1.0 - feature["trust"]) * if_doubted
