"""Finds crossed columns: those whose effect depends on the levels of one or two others.

A tree learns such an effect only below a split on one of those columns, and that first split
gains no more than chance would. So the search must be told which columns to split on regardless.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints, Record
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.jit import kernel, subroutine
from chefboost_like.fit.histogram.binning import Binned
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import MISSING

# These bound the time of the tests, whatever the size of the table.
_MAX_IN_PAIRS = 24  # columns within whose levels the others are tested
_MAX_IN_THREES = 6
_MAX_ROWS = 20_000
_MAX_CODES = 4_000_000  # rows times columns
_MAX_GROUPS = 1 << 16  # combinations of levels beyond so many share their running means

_ROWS_PER_GROUP = 20  # enough for a running mean to settle
_FEW_BINS = 12  # a number with no more is treated as a category
_SWEEPS = 3  # over the columns, to take out what each explains alone
_MIN_F_RATIO = 2.0  # of a column whose own effect is taken out; less would only add noise


class Sensitivity(NamedTuple):
    max_bins: int  # that a number is cut into
    min_share: float  # that a crossing must explain of the variance that single columns leave
    min_z_score: float
    min_rows: int  # that a test looks at
    max_tested: int  # columns


_FOR_BOOSTING = Sensitivity(
    max_bins=32,  # enough to take out a number's own curve
    min_share=0.08,  # a weaker crossing does not repay blind splits in every tree
    min_z_score=5.0,  # noise passes less than once in a million tests
    min_rows=3000,  # enough to show so strong a crossing
    max_tested=_MAX_IN_PAIRS,
)


def with_crossings(binned: Binned, data: Dataset, sample: Ints) -> Binned:
    """Mark for boosting the features that the rows in `sample` show to be crossed."""
    features = binned.features.copy()
    features["partners"] = interaction_depths(binned, data, data.target, sample, _FOR_BOOSTING)
    features["trust"][features["partners"] > 0] = 1.0
    return replace(binned, features=features)


def interaction_depths(
    binned: Binned, data: Dataset, target: Floats, sample: Ints, sensitivity: Sensitivity
) -> Ints:
    """For each feature, how many other columns its effect on `target` depends on: 0, 1 or 2."""
    features = binned.features
    # Validation rows can add bins and so move features, but they change none of these.
    is_number = features["is_category"] == 0
    levels = np.array([len(data.schema.features[column].texts) for column in features["column"]])
    bins = np.minimum(features["size"] - features["first"], sensitivity.max_bins)
    n_tested = min(int((~is_number | (bins <= _FEW_BINS)).sum()), sensitivity.max_tested)
    depths = np.zeros(len(features), np.int64)
    if n_tested < 2:
        return depths
    sizes = np.where(is_number, bins + 1, levels).astype(np.int64)
    # Categories come first, from the most levels down, since the split search doubts those most.
    order = np.lexsort((features["column"], np.where(is_number, sizes, -sizes)))
    sizes = sizes[order]

    most_groups = np.sort(sizes[:n_tested])[-3:].prod(dtype=float)
    wanted = max(_ROWS_PER_GROUP * most_groups, sensitivity.min_rows)
    # In the table's own order, a drift in the target would make any running mean a good guess.
    rows = sample[np.random.default_rng(0).permutation(len(sample))]
    rows = rows[: int(min(wanted, _MAX_ROWS, _MAX_CODES / len(features)))]
    codes = np.empty((len(features) + 1, len(rows)), np.uint32)
    for index, feature in enumerate(features[order]):
        values = data.features[feature["column"]][rows]
        _write_codes(feature, binned.edges, sensitivity.max_bins, values, codes[index])
    residuals = np.empty((2, len(rows)))
    residuals[0] = target[rows] - target[rows].mean()
    residuals[0] /= np.abs(residuals[0]).max() or 1.0

    n_doubted = int((levels > 3).sum())  # two levels and the missing one make 3
    tests = _tests(sizes[:n_tested].tolist(), n_doubted, len(rows))
    groups = np.empty((max(_MAX_GROUPS, sizes[0]), 2))
    _run_tests(codes, sizes, tests, sensitivity, residuals, groups, depths)
    return depths[np.argsort(order)]


def _tests(sizes: list[int], n_doubted: int, rows: int) -> Ints:
    """Two given columns, or one twice, and the range of columns to test within their levels.

    A number or a category of two levels cannot overfit much. Where blind splits on such columns
    would do, they are not asked of the doubted ones, which come first.
    """
    few = sizes[:_MAX_IN_THREES]
    tests = [(column, column, len(sizes)) for column in range(min(len(sizes), _MAX_IN_PAIRS))]
    for one, other in combinations(range(len(few)), 2):
        if few[one] * few[other] * min(few) < rows:
            tests.append((one, other, len(few)))
    return np.array([(a, b, 0 if a < n_doubted else n_doubted, stop) for a, b, stop in tests])


def _write_codes(feature: Record, edges: Floats, bins: int, values: Array, codes: Array) -> None:
    if feature["is_category"]:
        codes[:] = np.maximum(values, MISSING)  # the kernel checks no index
        return
    edges = edges[feature["offset"] + feature["first"] : feature["offset"] + feature["size"] - 1]
    find_bins(frozen(values), padded(edges[:: len(edges) // (bins - 1) + 1]), 1, codes)


@kernel
def _run_tests(
    codes: Array,
    sizes: Ints,
    tests: Ints,
    sensitivity: Sensitivity,
    residuals: Floats,
    groups: Floats,
    depths: Ints,
) -> None:
    """For each column that matters within the levels of some given ones, write their count.

    `codes` has a row for each column and `residuals` one for the centred target, and each has a
    spare row after those. `groups` is room for pairs of a sum and a count.
    """
    given = codes[len(sizes)]
    for _ in range(_SWEEPS):
        for column, size in enumerate(sizes):
            subtract_means(codes[column], residuals[0], _MIN_F_RATIO, groups[:size], residuals[0])
    for one, other, start, stop in tests:
        stride = 0 if one == other else sizes[one]
        size = sizes[one] if one == other else sizes[one] * sizes[other]
        for row in range(len(given)):
            given[row] = codes[one, row] + stride * codes[other, row]
        # Whatever the given columns explain must go, or a column of noise would get the credit.
        subtract_means(given, residuals[0], 0.0, groups[:size], residuals[1])
        for column in range(start, stop):
            if column != one and column != other and not depths[column]:
                used = groups[: min(size * sizes[column], _MAX_GROUPS)]
                tested = codes[column, : max(_ROWS_PER_GROUP * len(used), sensitivity.min_rows)]
                share, z_score = running_mean_test(tested, given, size, residuals[1], used)
                if share > sensitivity.min_share and z_score > sensitivity.min_z_score:
                    depths[column] = 1 if one == other else 2


@subroutine
def subtract_means(codes: Array, values: Floats, min_f: float, groups: Floats, out: Floats) -> None:
    """Take each level's mean away, if the means explain `min_f` times what chance would."""
    groups[:] = 0.0
    levels = squares = explained = 0.0
    for row in range(len(codes)):
        squares += values[row] * values[row]
        groups[codes[row], 0] += values[row]
        groups[codes[row], 1] += 1.0
    for code in range(len(groups)):
        if groups[code, 1]:
            levels += 1.0
            explained += groups[code, 0] ** 2 / groups[code, 1]
            groups[code, 0] /= groups[code, 1]
    if explained * len(codes) >= min_f * levels * squares:
        for row in range(len(codes)):
            out[row] = values[row] - groups[codes[row], 0]


@subroutine
def running_mean_test(
    first: Array, second: Array, size: int, values: Floats, groups: Floats
) -> tuple[float, float]:
    """How well the mean of the earlier rows with the same two levels predicts each row's value.

    Returns that as a share of the sum of squares, and as a z-score. If the levels tell nothing,
    each term is as likely to add as to take away, whatever the values' distribution.
    """
    groups[:] = 0.0
    total = variance = squares = 0.0
    for row in range(len(first)):
        group = np.uint64((first[row] * size + second[row]) & (_MAX_GROUPS - 1))
        value = values[row]
        groups[group, 1] += 1.0
        term = value * groups[group, 0] / groups[group, 1]
        groups[group, 0] += value
        total += term
        variance += term * term
        squares += value * value
    return (total / squares, total / variance**0.5) if variance else (0.0, 0.0)
