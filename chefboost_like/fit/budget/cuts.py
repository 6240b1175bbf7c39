"""The kernel that proposes, for one leaf, the best cut of each column."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints, Record
from chefboost_like.compiled.jit import inline_subroutine, kernel, subroutine
from chefboost_like.fit.histogram.levels import MIN_Z_SCORE, variance_of_effects

MAX_LEVELS = 32  # that a set test names, so that it can be read
GRADIENT, HESSIAN, SQUARE, COUNT = range(4)  # the sums that are kept for a row or a bin

_FEW_LEVELS = 12  # up to here a penalty per level is enough to discount chance
_PENALTY_PER_LEVEL = 0.6  # about what each level after the second adds to a gain by chance
_PRIOR_ROWS = 3.0  # rows of the table's usual noise that each side or level has as well

CUT = np.dtype(
    [
        ("gain", np.float64),  # of the shrunk effect, with the other rules held still; 0 for no cut
        ("reliability", np.float64),  # the share of the observed effect that is likely to be real
        ("penalty", np.float64),  # what the best of so many cuts gains by chance, over `noise`
        ("noise", np.float64),  # the variance of the gradients here, per unit of hessian
        ("excess", np.float64),  # the left side's gradient beyond its share of the leaf's
        ("share", np.float64),  # the left side's part of the hessian
        ("stop", np.int64),  # number: bins below this go left; category: the count of members
        ("missing_left", np.int64),  # if the leaf has no missing numbers, they join the larger side
        ("members", np.int64, MAX_LEVELS),  # the bins that go left
    ]
)

CUT_PARAMS = np.dtype([("l2", np.float64), ("noise", np.float64), ("min_rows", np.float64)])


@kernel
def find_cuts(
    rows: Array,
    codes: Array,
    by_row: Floats,
    features: Array,
    params: Record,
    histogram: Floats,
    keys: Floats,
    order: Ints,
    cuts: Array,
) -> None:
    """Fill the zeroed `cuts`. `histogram` is zeroed too, and has two rows after those of the bins.

    `by_row` holds each row's four sums. `keys` and `order` are room for sorting levels.
    """
    total = histogram[-1]
    for row in rows:
        sums = (by_row[row, 0], by_row[row, 1], by_row[row, 2], by_row[row, 3])  # in registers
        _add(total, sums)
        for index in range(codes.shape[1]):
            _add(histogram[codes[row, index]], sums)
    left = histogram[-2]
    for index, feature in enumerate(features):
        bins = histogram[feature["offset"] : feature["offset"] + feature["size"]]
        cut = cuts[index]
        left[:] = 0.0
        if feature["is_category"]:
            _cut_category(bins, total, params, keys, order, cut)
            for member in cut["members"][: cut["stop"]]:
                _add(left, bins[member])
        else:
            _cut_number(bins, total, feature, params, cut)
            for member in range(0 if cut["missing_left"] else feature["first"], cut["stop"]):
                _add(left, bins[member])
        if cut["gain"] > 0.0:
            cut["share"] = left[HESSIAN] / total[HESSIAN]
            cut["excess"] = left[GRADIENT] - cut["share"] * total[GRADIENT]
            noise = _noise_of_side(left, total, params)
            for kind in range(4):
                left[kind] = total[kind] - left[kind]
            noise += _noise_of_side(left, total, params)
            cut["noise"] = max(noise, params["noise"] / 2)


@inline_subroutine
def _add(sums: Floats, more: Floats | tuple[float, ...]) -> None:
    for kind in range(4):
        sums[kind] += more[kind]


@subroutine
def _gain(excess: float, hessian: float, count: float, total: Floats, params: Record) -> float:
    if min(count, total[COUNT] - count) < params["min_rows"]:
        return 0.0
    rest = max(total[HESSIAN] - hessian, 0.0)
    return excess * excess * (1.0 / (hessian + params["l2"]) + 1.0 / (rest + params["l2"]))


@subroutine
def _cut_number(bins: Floats, total: Floats, feature: Record, params: Record, cut: Record) -> None:
    """Try each threshold with the missing values on the left, and then on the right."""
    first = feature["first"]
    mean = total[GRADIENT] / total[HESSIAN]
    has_missing = first == 1 and bins[0, COUNT] > 0.0
    tried = 0
    for start in range(0 if has_missing else first, first + 1):
        gradient = hessian = count = 0.0
        for index in range(start, len(bins) - 1):
            if not bins[index, COUNT]:
                continue
            gradient += bins[index, GRADIENT]
            hessian += bins[index, HESSIAN]
            count += bins[index, COUNT]
            excess = gradient - hessian * mean
            gain = _gain(excess, hessian, count, total, params)
            tried += 1
            if gain > cut["gain"] and (index < first or excess * feature["direction"] <= 0.0):
                cut["gain"] = gain
                cut["stop"] = index + 1
                cut["missing_left"] = start < first if has_missing else 2 * hessian > total[HESSIAN]
    cut["reliability"] = 1.0
    cut["penalty"] = math.log(max(tried, 1))
    if cut["stop"] > first:
        # Where this leaf has no rows, the middle of the empty stretch is the safest threshold.
        end = cut["stop"]
        while end < len(bins) - 1 and not bins[end, COUNT]:
            end += 1
        cut["stop"] = (cut["stop"] + end) // 2


@subroutine
def _cut_category(
    bins: Floats, total: Floats, params: Record, keys: Floats, order: Ints, cut: Record
) -> None:
    """Try the levels with the highest effects, then those with the lowest."""
    mean = total[GRADIENT] / total[HESSIAN]
    gradients, hessians, squares, counts = bins.T
    is_few = len(bins) <= _FEW_LEVELS
    if is_few:
        l2 = params["l2"]
        present = 0
        for count in counts:
            present += count > 0.0
        cut["penalty"] = _PENALTY_PER_LEVEL * (present - 2)
    else:
        prior_hessian = _PRIOR_ROWS * total[HESSIAN] / total[COUNT]
        observed, by_chance, error = variance_of_effects(
            gradients, hessians, squares, counts, mean, total[HESSIAN], prior_hessian
        )
        variance = observed - by_chance - MIN_Z_SCORE * error
        if not variance > 0.0:
            return
        l2 = total[SQUARE] / total[HESSIAN] / variance
    for sign in (1.0, -1.0):
        found = 0
        for level in range(len(bins)):  # keep the levels that would gain most
            effect = sign * (gradients[level] - hessians[level] * mean) / (hessians[level] + l2)
            if effect > 0.0:
                keys[level] = effect * effect * hessians[level]
                _insert(level, order, found, keys)
                found = min(found + 1, MAX_LEVELS)
        for place, level in enumerate(order[:found]):  # and sort those by their effects
            keys[level] = abs(gradients[level] - hessians[level] * mean) / (hessians[level] + l2)
            _insert(level, order, place, keys)
        excess = shrunk = hessian = count = 0.0
        for place, level in enumerate(order[:found]):
            excess += gradients[level] - hessians[level] * mean
            shrunk = excess if is_few else shrunk + sign * keys[level] * hessians[level]
            hessian += hessians[level]
            count += counts[level]
            gain = _gain(shrunk, hessian, count, total, params)
            if gain > cut["gain"]:
                cut["gain"] = gain
                cut["reliability"] = shrunk / excess
                cut["stop"] = place + 1
                for member in range(place + 1):
                    cut["members"][member] = order[member]


@subroutine
def _insert(level: int, order: Ints, length: int, keys: Floats) -> None:
    """Insert a level into `order[:length]`, which is sorted by falling key."""
    place = length
    while place and keys[level] > keys[order[place - 1]]:
        order[place] = order[place - 1]
        place -= 1
    order[place] = level


@subroutine
def _noise_of_side(side: Floats, total: Floats, params: Record) -> float:
    """A side's part of a cut's noise. The smaller side's is larger, since its mean wavers more."""
    hessian = max(side[HESSIAN], 1e-9 * total[HESSIAN])  # rounding may have left it none
    squares = (side[SQUARE] - side[GRADIENT] ** 2 / side[COUNT]) * side[COUNT] / hessian
    noise = (squares + _PRIOR_ROWS * params["noise"]) / (side[COUNT] - 1 + _PRIOR_ROWS)
    # L2 damps a small side's gain, so it damps what its outliers gain by chance too.
    noise -= max(noise - params["noise"], 0.0) * params["l2"] / (hessian + params["l2"])
    return float(noise * (1.0 - hessian / total[HESSIAN]))
