"""The kernel that proposes, for one leaf, the best cut of each column."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.jit import kernel, subroutine

MOST_LEVELS = 32  # that a set test names
GRADIENT, HESSIAN, SQUARE, COUNT = range(4)  # the sums that are kept for a row or a bin

_FEW_LEVELS = 12  # up to here a flat toll per level is enough to discount chance
_TOLL_PER_LEVEL = 0.6
_TOLL_PER_LOG_CUT = 1.0
_MARGIN = 2.0  # deviations beyond chance that a column of many levels must show
_PRIOR_ROWS = 3.0  # rows of the table's usual noise that each side is taken to have as well

CUT = np.dtype(
    [
        ("gain", np.float64),  # with the other rules held still, after `trust`; 0 for no cut
        ("trust", np.float64),  # the share of the observed effect that is likely to be real
        ("toll", np.float64),  # what the best of so many cuts gains by chance, in units of `noise`
        ("noise", np.float64),  # the variance of the gradients here, per unit of hessian
        ("left", np.float64, 4),  # the sums of the low bins, or of the members
        ("excess", np.float64),  # the left side's gradient beyond its share of the leaf's
        ("share", np.float64),  # the left side's part of the hessian
        ("stop", np.int64),  # number: bins below this go left; category: the count of members
        ("gaps", np.int64),  # 1 if gaps go left, -1 if right, 0 if the leaf has none
        ("members", np.int64, MOST_LEVELS),  # bins
    ]
)

TERMS = np.dtype([("ridge", np.float64), ("noise", np.float64), ("min_rows", np.float64)])


@kernel
def scan(
    rows: Array,
    codes: Array,
    cells: Floats,
    features: Array,
    terms: Record,
    bins: Floats,
    keys: Floats,
    cuts: Array,
) -> None:
    """Fill the zeroed `cuts`. `bins` (with a spare row) and `keys` are scratch space."""
    _tally(rows, codes, cells, bins)
    total = bins[-1]
    for index in range(len(features)):
        feature, cut = features[index], cuts[index]
        own = bins[feature["offset"] : feature["offset"] + feature["size"]]
        if feature["is_category"]:
            _cut_levels(own, total, terms, keys, cut)
        else:
            _cut_number(own, total, feature, terms, cut)
        if cut["gain"] > 0.0:
            _describe(total, terms, cut)


@subroutine
def _tally(rows: Array, codes: Array, cells: Floats, bins: Floats) -> None:
    for at in range(len(bins)):
        for kind in range(4):
            bins[at, kind] = 0.0
    for row in rows:
        gradient, hessian = cells[row, GRADIENT], cells[row, HESSIAN]
        square, count = cells[row, SQUARE], cells[row, COUNT]
        for index in range(codes.shape[1]):
            at = codes[row, index]
            bins[at, GRADIENT] += gradient
            bins[at, HESSIAN] += hessian
            bins[at, SQUARE] += square
            bins[at, COUNT] += count
        for kind in range(4):
            bins[-1, kind] += cells[row, kind]


@subroutine
def _gain(excess: float, hessian: float, count: float, total: Floats, terms: Record) -> float:
    if min(count, total[COUNT] - count) < terms["min_rows"]:
        return 0.0
    rest = max(total[HESSIAN] - hessian, 0.0)
    return excess * excess * (1.0 / (hessian + terms["ridge"]) + 1.0 / (rest + terms["ridge"]))


@subroutine
def _cut_number(bins: Floats, total: Floats, feature: Record, terms: Record, cut: Record) -> None:
    first, mean = feature["first"], total[GRADIENT] / total[HESSIAN]
    has_gaps = first == 1 and bins[0, COUNT] > 0.0
    tried = 0
    for start in range(0 if has_gaps else first, first + 1):
        gradient = hessian = square = count = 0.0
        for at in range(start, len(bins) - 1):
            if not bins[at, COUNT]:
                continue
            gradient, hessian = gradient + bins[at, GRADIENT], hessian + bins[at, HESSIAN]
            square, count = square + bins[at, SQUARE], count + bins[at, COUNT]
            excess = gradient - hessian * mean
            gain = _gain(excess, hessian, count, total, terms)
            tried += 1
            if gain > cut["gain"] and (at < first or excess * feature["direction"] <= 0.0):
                left = cut["left"]
                left[GRADIENT], left[HESSIAN] = gradient, hessian
                left[SQUARE], left[COUNT] = square, count
                cut["gain"], cut["stop"] = gain, at + 1
                cut["gaps"] = (1 if start < first else -1) if has_gaps else 0
    cut["trust"], cut["toll"] = 1.0, _TOLL_PER_LOG_CUT * math.log(max(tried, 1))
    if cut["stop"] > first:
        # Where this leaf has no rows, the middle of the empty stretch is the safest threshold.
        end = cut["stop"]
        while end < len(bins) - 1 and not bins[end, COUNT]:
            end += 1
        cut["stop"] = (cut["stop"] + end) // 2


@subroutine
def _cut_levels(bins: Floats, total: Floats, terms: Record, keys: Floats, cut: Record) -> None:
    """Try the levels with the highest effects, then those with the lowest."""
    mean, is_few = total[GRADIENT] / total[HESSIAN], len(bins) <= _FEW_LEVELS
    damping = terms["ridge"] if is_few else _damping(bins, total)
    if damping == math.inf:
        return
    for sign in (1.0, -1.0):
        found = _strongest(bins, mean, damping, sign, keys)
        excess = likely = hessian = count = 0.0
        for place in range(found):
            level = bins[int(keys[place, 2])]
            own = level[GRADIENT] - level[HESSIAN] * mean
            excess, hessian, count = excess + own, hessian + level[HESSIAN], count + level[COUNT]
            likely += own if is_few else sign * keys[place, 0] * level[HESSIAN]
            gain = _gain(likely, hessian, count, total, terms)
            if gain > cut["gain"]:
                cut["gain"], cut["trust"], cut["stop"] = gain, likely / excess, place + 1
                for member in range(place + 1):
                    cut["members"][member] = int(keys[member, 2])
    for member in range(cut["stop"]):
        for kind in range(4):
            cut["left"][kind] += bins[cut["members"][member], kind]
    present = 0
    for at in range(len(bins)):
        present += bins[at, COUNT] > 0.0
    cut["toll"] = _TOLL_PER_LEVEL * (min(present, _FEW_LEVELS) - 2) if is_few else 0.0


@subroutine
def _damping(bins: Floats, total: Floats) -> float:
    """The hessian at which a level keeps half its effect; infinite if levels differ by chance.

    The evidence is how far rows of one level agree with each other. Leaving out each row's product
    with itself keeps a wild row from passing for an effect.
    """
    mean, prior = total[GRADIENT] / total[HESSIAN], _PRIOR_ROWS * total[HESSIAN] / total[COUNT]
    agreement = variance = slope = 0.0
    for at in range(len(bins)):
        if bins[at, COUNT] > 1.0:
            hessian, pairs = bins[at, HESSIAN], 1.0 - 1.0 / bins[at, COUNT]
            excess, inverse = bins[at, GRADIENT] - hessian * mean, 1.0 / (hessian + prior)
            chance = bins[at, SQUARE] * inverse * (1.0 - hessian / total[HESSIAN])
            agreement += excess * excess * inverse - chance
            variance += 2.0 * pairs * chance * chance
            slope += pairs * hessian * hessian * inverse * (1.0 - hessian / total[HESSIAN])
    beyond = agreement - _MARGIN * math.sqrt(variance)
    return total[SQUARE] / total[HESSIAN] * slope / beyond if beyond > 0.0 < slope else math.inf


@subroutine
def _strongest(bins: Floats, mean: float, damping: float, sign: float, keys: Floats) -> int:
    """List the levels of this sign that matter most, by falling effect: (effect, worth, bin)."""
    found = 0
    for at in range(len(bins)):
        hessian = bins[at, HESSIAN]
        effect = sign * (bins[at, GRADIENT] - hessian * mean) / (hessian + damping)
        worth = effect * effect * hessian
        if effect > 0.0 and (found < MOST_LEVELS or worth > keys[found - 1, 1]):
            found = min(found + 1, MOST_LEVELS)
            keys[found - 1, 0], keys[found - 1, 1], keys[found - 1, 2] = effect, worth, at
            _lift(keys, found - 1, 1)
    for place in range(found):
        _lift(keys, place, 0)
    return found


@subroutine
def _lift(keys: Floats, place: int, by: int) -> None:
    """One step of an insertion sort, into falling order."""
    while place and keys[place, by] > keys[place - 1, by]:
        for kind in range(3):
            keys[place, kind], keys[place - 1, kind] = keys[place - 1, kind], keys[place, kind]
        place -= 1


@subroutine
def _describe(total: Floats, terms: Record, cut: Record) -> None:
    left = cut["left"]
    cut["share"] = left[HESSIAN] / total[HESSIAN]
    cut["excess"] = left[GRADIENT] - cut["share"] * total[GRADIENT]
    noise = 0.0
    for flip in (0.0, 1.0):
        sign = 1.0 - 2.0 * flip
        gradient = flip * total[GRADIENT] + sign * left[GRADIENT]
        hessian = max(flip * total[HESSIAN] + sign * left[HESSIAN], 1e-9 * total[HESSIAN])
        count = flip * total[COUNT] + sign * left[COUNT]
        scatter = flip * total[SQUARE] + sign * left[SQUARE] - gradient * gradient / count
        own = (scatter * count / hessian + _PRIOR_ROWS * terms["noise"]) / (count - 1 + _PRIOR_ROWS)
        # The ridge damps a small side's gain, so it damps what its wild rows gain by chance too.
        own -= max(own - terms["noise"], 0.0) * terms["ridge"] / (hessian + terms["ridge"])
        noise += own * (1.0 - hessian / total[HESSIAN])  # the smaller side's mean wavers more
    cut["noise"] = max(noise, terms["noise"] / 2)
