"""Finds the columns whose effect depends on the levels of one or two others.

A tree learns such an effect only below a split on one of those columns, and that first split
gains no more than chance would. So the search must be told which columns to split on regardless.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints, Record
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.jit import inline_subroutine, kernel, subroutine
from chefboost_like.fit.histogram.binning import Binned
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import MISSING

_PAIRED, _IN_THREES = 24, 6  # the most columns that are tried in pairs, and in threes
_ROWS_PER_SLOT, _FEWEST_ROWS, _MOST_ROWS = 20, 3000, 20_000  # that a test looks at
_MOST_CELLS = 4_000_000
_SLOTS = 1 << 16  # combinations of levels beyond so many share their running means
_FEW_BINS, _COARSE_BINS = 12, 32  # a number is tried if it has few, and else is cut coarsely
_SWEEPS = 3  # over the columns, to take out what each explains alone
_CLEAR = 2.0  # times what chance would explain, from which a column's effect is taken out
_SURE = 5.0  # deviations, which noise passes less than once in a million tests
_WORTH = 0.08  # of what is left to explain; a weaker crossing does not repay such blind splits


def with_crossings(binned: Binned, data: Dataset, sample: Ints) -> Binned:
    """The features, with the `partners` that the rows in `sample` show each to have."""
    features = binned.features.copy()
    # Validation rows can add bins and so move features, but they change none of these.
    columns, is_number = features["column"].tolist(), features["is_category"] == 0
    levels = [len(data.schema.columns[at].texts) for at in columns]
    bins = np.minimum(features["size"] - features["first"], _COARSE_BINS)
    sizes = np.where(is_number, bins + 1, levels).astype(np.int64)
    # The search doubts the categories of most levels most.
    order = np.lexsort((columns, np.where(is_number, sizes, -sizes)))
    paired = min(int((~is_number | (bins <= _FEW_BINS)).sum()), _PAIRED)
    if paired < 2:
        return binned
    sizes = sizes[order]
    wanted = max(_ROWS_PER_SLOT * np.sort(sizes[:paired])[-3:].prod(dtype=float), _FEWEST_ROWS)
    # In the table's own order, a drift in the target would make any running mean a good guess.
    rows = sample[np.random.default_rng(0).permutation(len(sample))]
    rows = rows[: int(min(wanted, _MOST_ROWS, _MOST_CELLS / len(features)))]
    codes = np.empty((len(features) + 1, len(rows)), np.uint32)
    for feature, found in zip(features[order], codes[:-1], strict=True):
        _write_codes(feature, binned.edges, data.features[feature["column"]][rows], found)
    residuals = np.empty((2, len(rows)))
    residuals[0] = data.target[rows] - data.target[rows].mean()
    residuals[0] /= np.abs(residuals[0]).max() or 1.0
    slots, partners = np.empty((max(_SLOTS, sizes[0]), 2)), np.zeros(paired, np.int64)
    doubted = int((np.array(levels) > 3).sum())  # a gap has a code too
    trials = _trials(sizes[:paired].tolist(), doubted, len(rows))
    find_crossings(codes, sizes, trials, residuals, slots, partners)
    features["partners"][order[:paired]] = partners
    features["trust"][features["partners"] > 0] = 1.0
    return replace(binned, features=features)


def _trials(sizes: list[int], doubted: int, rows: int) -> Ints:
    """Two given columns, or one twice, and the range of columns to try within their levels.

    A number or a category of two levels cannot overfit much. Where blind splits on such columns
    would do, they are not asked of the `doubted` ones, which come first.
    """
    few = sizes[:_IN_THREES]
    trials = [(at, at, len(sizes)) for at in range(len(sizes))]
    for one, other in combinations(range(len(few)), 2):
        if few[one] * few[other] * min(few) < rows:
            trials.append((one, other, len(few)))
    return np.array([(a, b, doubted * (a >= doubted), stop) for a, b, stop in trials], np.int64)


def _write_codes(feature: Record, edges: Floats, cells: Array, codes: Array) -> None:
    if feature["is_category"]:
        codes[:] = np.maximum(cells, MISSING)  # the kernel checks no index
        return
    edges = edges[feature["offset"] + feature["first"] : feature["offset"] + feature["size"] - 1]
    find_bins(frozen(cells), padded(edges[:: len(edges) // (_COARSE_BINS - 1) + 1]), 1, codes)


@kernel
def find_crossings(
    codes: Array, sizes: Ints, trials: Ints, residuals: Floats, slots: Array, partners: Ints
) -> None:
    """For each column that matters within the levels of some given ones, write their count.

    `codes` has a row for each column and `residuals` one for the centred target, and each has a
    spare row after those. `slots` is room for pairs of a sum and a count.
    """
    left, within, given = residuals[0], residuals[1], codes[len(sizes)]
    for turn in range(_SWEEPS * len(sizes)):
        column = turn % len(sizes)
        centre(codes[column], left, _CLEAR, slots[: sizes[column]], left)
    for one, other, start, stop in trials:
        stride, size = (0, sizes[one]) if one == other else (sizes[one], sizes[one] * sizes[other])
        for row in range(len(given)):
            given[row] = codes[one, row] + stride * codes[other, row]
        # Whatever the given columns explain must go, or a column of noise would get the credit.
        centre(given, left, 0.0, slots[:size], within)
        for column in range(start, stop):
            if column != one and column != other and not partners[column]:
                room = slots[: min(size * sizes[column], _SLOTS)]
                some = codes[column, : max(_ROWS_PER_SLOT * len(room), _FEWEST_ROWS)]
                share, surprise = foresight(some, given, size, within, room)
                if share > _WORTH and surprise > _SURE:
                    partners[column] = 1 if one == other else 2


@subroutine
def centre(codes: Array, values: Floats, least: float, slots: Array, centred: Floats) -> None:
    """Take each level's mean away, if the means explain `least` times what chance would."""
    _clear(slots)
    levels = squares = explained = 0.0
    for row in range(len(codes)):
        squares += values[row] * values[row]
        slots[codes[row], 0] += values[row]
        slots[codes[row], 1] += 1.0
    for code in range(len(slots)):
        total, count = slots[code, 0], slots[code, 1]
        if count:
            slots[code, 0] = total / count
            levels, explained = levels + 1.0, explained + total * total / count
    if explained * len(codes) >= least * levels * squares:
        for row in range(len(codes)):
            centred[row] = values[row] - slots[codes[row], 0]


@subroutine
def foresight(
    first: Array, second: Array, size: int, values: Floats, slots: Array
) -> tuple[float, float]:
    """How well earlier rows with the same two levels foretell each row's value.

    Returns that as a share of the sum of squares, and in deviations beyond chance. If the levels
    tell nothing, each term is as likely to add as to take away, whatever the values' spread.
    """
    _clear(slots)
    total = chance = squares = 0.0
    for row in range(len(first)):
        slot, value = np.uint64((first[row] * size + second[row]) & (_SLOTS - 1)), values[row]
        earlier, count = slots[slot, 0], slots[slot, 1] + 1.0
        slots[slot, 0], slots[slot, 1] = earlier + value, count
        term = value * earlier / count
        total, chance, squares = total + term, chance + term * term, squares + value * value
    return (total / squares, total / chance**0.5) if chance else (0.0, 0.0)


@inline_subroutine
def _clear(slots: Array) -> None:
    for slot in range(len(slots)):
        slots[slot, 0] = slots[slot, 1] = 0.0
