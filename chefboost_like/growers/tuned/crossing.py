"""Finds the categories whose effect depends on another category's level.

A tree learns such an effect only below a split on one of the two columns, and that first split
gains no more than chance would. So the search must be told which columns to split on regardless.
"""

from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints, Record
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.jit import inline_step, kernel, step
from chefboost_like.growers.tuned.binning import Binned
from chefboost_like.table.dataset import Dataset

_ROWS, _CELLS = 20_000, 4_000_000  # the most that are looked at
_PAIRED = 24  # the most categories that are tried in pairs
_SLOTS = 1 << 16  # pairs of levels beyond so many share their running means
_COARSE_BINS = 32  # of a number
_SWEEPS = 3  # over the columns, to take out what each explains alone
_CLEAR = 2.0  # times what chance would explain, from which a column's effect is taken out
_SURE = 6.0  # deviations, which noise passes about once in a billion tests
_WORTH = 0.05  # of what is left to explain; a weaker crossing does not repay such blind splits


def with_crossings(binned: Binned, data: Dataset, sample: Ints) -> Binned:
    """The features, with those marked that the rows in `sample` show to be crossed."""
    features = binned.features.copy()
    columns = features["column"].tolist()
    sizes = np.array([len(data.schema.columns[at].texts) for at in columns], np.int64)
    # The search hardly doubts a column of two levels, and doubts those of most levels most.
    paired = min(int((sizes > 3).sum()), _PAIRED)  # a gap has a code too
    if paired < 2:
        return binned
    order = np.lexsort((columns, -sizes))
    # In the table's own order, a drift in the target would make any running mean a good guess.
    rows = sample[np.random.default_rng(0).permutation(len(sample))]
    rows = rows[: min(_ROWS, _CELLS // len(features))]
    codes = np.empty((len(features), len(rows)), np.uint32)
    for feature, found in zip(features[order], codes, strict=True):
        _write_codes(feature, binned.edges, data.features[feature["column"]][rows], found)
    residuals = np.empty((2, len(rows)))
    residuals[0] = data.target[rows] - data.target[rows].mean()
    residuals[0] /= np.abs(residuals[0]).max() or 1.0
    sizes = np.where(features["is_category"], sizes, _COARSE_BINS + 2)[order]
    slots, is_crossed = np.empty((max(_SLOTS, sizes[0]), 2)), np.zeros(paired, np.bool_)
    find_crossings(codes, sizes, residuals, slots, is_crossed)
    crossed = order[:paired][is_crossed]
    features["is_crossed"][crossed] = features["trust"][crossed] = 1
    return replace(binned, features=features)


def _write_codes(feature: Record, edges: Floats, cells: Array, codes: Array) -> None:
    if feature["is_category"]:
        codes[:] = cells
        return
    edges = edges[feature["offset"] + feature["first"] : feature["offset"] + feature["size"] - 1]
    find_bins(frozen(cells), padded(edges[:: len(edges) // _COARSE_BINS + 1]), 1, codes)


@kernel
def find_crossings(
    codes: Array, sizes: Ints, residuals: Floats, slots: Array, is_crossed: Array
) -> None:
    """Mark those of the first columns that matter within the levels of another of them.

    `residuals` has the centred target, and room for as much again. `slots` is room for pairs of
    a sum and a count.
    """
    left, within = residuals[0], residuals[1]
    for turn in range(_SWEEPS * len(codes)):
        column = turn % len(codes)
        centre(codes[column], left, _CLEAR, slots[: sizes[column]], left)
    for given in range(len(is_crossed)):
        # Whatever this column explains must go, or a column of noise would get the credit.
        centre(codes[given], left, 0.0, slots[: sizes[given]], within)
        for column in range(len(is_crossed)):
            if column != given and not is_crossed[column]:
                size, room = sizes[given], slots[: min(sizes[given] * sizes[column], _SLOTS)]
                share, surprise = foresight(codes[column], codes[given], size, within, room)
                is_crossed[column] = share > _WORTH and surprise > _SURE


@step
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


@step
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


@inline_step
def _clear(slots: Array) -> None:
    for slot in range(len(slots)):
        slots[slot, 0] = slots[slot, 1] = 0.0
