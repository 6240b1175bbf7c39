"""The arrays that the kernels work on, and their number types.

A *cell* is one int64 that holds a row's gradient in its high half and its hessian in its low
half, both as whole numbers, so one addition sums both. Whole numbers add exactly in any order,
which is why the rules do not depend on the number of threads.

A cell cannot overflow. Each tree scales the gradients so that their sizes sum to at most MAX_SUM,
and the hessians likewise. Rounding adds less than 1 a row, and there are fewer than MAX_SUM rows.
So any sum of rows stays below 2 * MAX_SUM = 2**31 in each half, and the sum of squared gradients,
which is at most the square of that, stays below 2**62.
"""

import math
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array

MAX_SUM = 1 << 30
HESSIAN_MASK = (1 << 32) - 1
BLOCK = 4096  # rows whose float sum is taken in one piece, whatever the number of threads
BYTE = 256  # bins that fit a narrow code
NOISE_DRAWS = 1 << 13
LINE = 16  # int64s in the pair of cache lines that a processor fetches together

# A feature is a column in use. Its bin is `code // stride % size` of its group's code.
FEATURE = np.dtype(
    [
        ("column", np.int64),  # position in the schema
        ("is_category", np.int64),
        ("bundle", np.int64),
        ("stride", np.int64),
        ("size", np.int64),
        ("offset", np.int64),  # of its bins in a node's histogram, and of its edges
        ("first", np.int64),  # number: its first bin, 1 if bin 0 holds gaps; category: bin 0's code
        ("direction", np.int64),  # 1 or -1 if the model must rise or fall with it
        ("trust", np.float64),  # from 0 to 1: how surely a category's levels have shown an effect
        ("partners", np.int64),  # how many other columns its effect depends on; 0 if none does
    ]
)

# Features with few bins share one code, so that one addition counts a row for all of them.
GROUP = np.dtype(
    [
        ("start", np.int64),  # its features are features[start:stop]
        ("stop", np.int64),
        ("size", np.int64),
        ("offset", np.int64),  # of its codes in a shard's tally
        ("slot", np.int64),  # position in the narrow or the wide matrix
        ("task", np.int64),  # who searches it in this tree; -1 if none of its features is active
    ]
)

# The best split that was found for a node.
SPLIT = np.dtype(
    [
        ("score", np.float64),  # ranks as the gain with noise added does; 0 for no split
        ("feature", np.int64),
        ("column", np.int64),
        ("cut", np.int64),  # bins, or buckets of levels, up to this one go left
        ("gap_left", np.int64),
        ("excess", np.float64),  # the left side's gradient beyond its share of the node's
        ("hessian", np.float64),  # the left side's
        ("yes_is_lighter", np.int64),  # by hessian, which hints at which side has fewer rows
    ]
)

# What is known of a node while its tree grows.
STATE = np.dtype(
    [
        ("depth", np.int64),
        ("rows", np.int64),
        ("slot", np.int64),  # which histogram is the node's
        ("cell", np.int64),  # the sum of its rows' cells
        ("squares", np.int64),  # the sum of their squared gradients
    ]
)

# One record of figures that steer the search. Hessians are in the cells' units.
RULES = np.dtype(
    [
        ("seed", np.int64),
        ("output", np.int64),
        ("node_count", np.int64),
        ("max_depth", np.int64),
        ("min_rows", np.float64),
        ("rows_per_case", np.float64),
        ("l2_rows", np.float64),
        ("shrink_rows", np.float64),
        ("random_strength", np.float64),
        ("relative_random_strength", np.float64),
        ("level_penalty", np.float64),
        ("shrink_gain", np.float64),
        ("row_hessian", np.float64),  # what the loss calls one row's worth of evidence
        ("gradient_scale", np.float64),
        ("hessian_scale", np.float64),
        ("mean_hessian", np.float64),
        ("variance", np.float64),  # of the noise, at the root
    ]
)


def whole_lines(cells: int) -> int:
    """Groups begin on cache lines of their own, since two threads may write two groups."""
    return -(-cells // LINE) * LINE


def on_lines(*shape: int) -> Array:
    """Zeroed int64s that begin on a cache line."""
    size = math.prod(shape)
    room = np.zeros(size + LINE, np.int64)
    skip = -room.ctypes.data // 8 % LINE
    return room[skip : skip + size].reshape(shape)


class Codes(NamedTuple):
    """The binned table. Histograms read it by row and partitions read it by group."""

    narrow: Array  # uint8 (rows, groups of up to BYTE codes)
    wide: Array  # uint32 (rows, larger groups)
    narrow_by_bundle: Array
    wide_by_bundle: Array
    groups: Array  # of GROUP, narrow ones first


class Rows(NamedTuple):
    """Which rows are in which node.

    Rows are dealt into segments: first one per shard of training rows, then as many of held-out
    rows, which follow the splits but are not counted. A node owns one span of each segment.
    """

    gradients: Array  # float64 (outputs, rows), as are the next two
    hessians: Array  # with no rows if all are 1
    scores: Array
    order: Array  # uint32 (3, rows): nodes at even depths, nodes at odd depths, the root
    spans: Array  # int64 (segments, nodes, 2)
    cells: Array  # int64 (rows)
    blocks: Array  # int64 (blocks, 3): start, stop, and the first row's number in the whole table
    sums: Array  # float64 (blocks, 2): gradient sizes and hessians
    goes_yes: Array  # uint8, by group code, for the split in hand
    tallies: Array  # int64 (shards, group codes + LINE): histograms by group, then two totals
    picked: Array  # uint32 (tasks, 2, 2, groups): narrow and wide groups' slots and offsets
    picked_counts: Array  # int64 (tasks, 2): how many of them each task tallies in this tree


class Search(NamedTuple):
    """What the split search reads, and its scratch space for each thread."""

    features: Array  # of FEATURE
    active: Array  # bool: the features that this tree may use
    histograms: Array  # int64 (leaves, bins); a number's bins hold running sums
    states: Array  # of STATE
    splits: Array  # of SPLIT (threads, nodes)
    rules: Array  # one of RULES
    noise: Array  # float32 (NOISE_DRAWS + BYTE)
    doublings: Array  # float64: the base-2 logarithm of each count of cuts
    levels: Array  # int64 (threads, 3, largest feature): levels present, their cells, buckets
    effects: Array  # float64 (threads, largest feature)
    buckets: Array  # int64 (threads, BYTE)


class Sapling(NamedTuple):
    """The tree being grown."""

    nodes: Array  # of the model's NODE; a split's children are side by side
    members: Array  # int32
    edges: Array  # float64: the threshold above each bin of a number, by histogram position
