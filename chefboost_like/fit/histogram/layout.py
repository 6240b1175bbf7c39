"""The arrays that the kernels work on, and their number types.

A row's gradient and hessian are quantised to whole numbers and *packed* into one int64: the
gradient in its high half and the hessian in its low half. So one addition sums both. Whole
numbers add exactly in any order, which is why the rules do not depend on the number of threads.

A packed sum cannot overflow. Each tree scales the gradients so that their sizes sum to at most
MAX_SUM, and the hessians likewise. Rounding adds less than 1 a row, and there are fewer than
MAX_SUM rows. So any sum of rows stays below 2 * MAX_SUM = 2**31 in each half, and the sum of
squared gradients, which is at most the square of that, stays below 2**62.
"""

import math
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.fit.base import TreeParams

MAX_SUM = 1 << 30
HESSIAN_MASK = (1 << 32) - 1
BLOCK = 4096  # rows whose float sum is taken in one piece, whatever the number of threads
BYTE = 256  # bins that fit a narrow code
NOISE_DRAWS = 1 << 13  # random numbers that all searches share: few enough to stay in cache
LINE = 16  # int64s in the pair of cache lines that a processor fetches together


def _record(**types: type) -> np.dtype[np.void]:
    return np.dtype(list(types.items()))


# A feature is a column in use. Its bin is `code // stride % size` of its bundle's code.
FEATURE = _record(
    column=np.int64,  # position in the schema
    is_category=np.int64,
    bundle=np.int64,
    stride=np.int64,
    size=np.int64,  # how many bins it has
    offset=np.int64,  # of its bins in a node's histogram, and of its edges
    first=np.int64,  # number: 1 if bin 0 is for missing values, else 0; category: bin 0's code
    direction=np.int64,  # 1 or -1 if the model must rise or fall with it
    trust=np.float64,  # from 0 to 1: how surely a category's levels have shown an effect
    partners=np.int64,  # how many other columns its effect depends on; 0 if none does
)

# Features with few bins share one code, so that one addition counts a row for all of them.
BUNDLE = _record(
    start=np.int64,  # its features are features[start:stop]
    stop=np.int64,
    size=np.int64,  # how many codes it has
    offset=np.int64,  # of its codes in a shard's histogram
    position=np.int64,  # in the narrow or the wide matrix
    task=np.int64,  # which one searches it in this tree; -1 if none of its features is active
)

# The best split that was found for a node.
SPLIT = _record(
    score=np.float64,  # ranks as the gain with noise added does; 0 for no split
    feature=np.int64,
    column=np.int64,
    cut=np.int64,  # bins, or buckets of levels, up to this one go left
    missing_left=np.int64,
    excess=np.float64,  # the left side's gradient beyond its share of the node's
    hessian=np.float64,  # the left side's
    yes_is_lighter=np.int64,  # by hessian, which hints at which side has fewer rows
)

# What is known of a node while its tree grows.
STATE = _record(
    depth=np.int64,
    rows=np.int64,
    histogram=np.int64,  # which of the histograms is the node's
    packed=np.int64,  # the sum of its rows' gradients and hessians
    squares=np.int64,  # the sum of their squared gradients
)

HYPERPARAMETERS = [field.name for field in fields(TreeParams) if field.type in (int, float)]

# The hyperparameters, and figures of the tree being grown.
CONTEXT = _record(
    **dict.fromkeys(HYPERPARAMETERS, np.float64),
    first_row=np.int64,  # the number in the whole table of the first row in this process
    seed=np.int64,
    output=np.int64,
    node_count=np.int64,
    row_hessian=np.float64,  # what the loss calls one row's worth of evidence
    gradient_scale=np.float64,  # what each is multiplied by before it is quantised
    hessian_scale=np.float64,
    mean_hessian=np.float64,  # quantised
    variance=np.float64,  # of the noise, at the root
)


def whole_lines[T: (int, Array)](size: T) -> T:
    """Round up to whole cache lines, so that two threads that write two bundles share none."""
    return -(-size // LINE) * LINE


def aligned_zeros(*shape: int) -> Array:
    """Zeroed int64s that begin on a cache line."""
    size = math.prod(shape)
    room = np.zeros(size + LINE, np.int64)
    skip = -room.ctypes.data // room.itemsize % LINE
    return room[skip : skip + size].reshape(shape)


class Codes(NamedTuple):
    """The binned table. Histograms read it by row and partitions read it by bundle."""

    narrow: Array  # uint8 (rows, bundles of up to BYTE codes)
    wide: Array  # uint32 (rows, larger bundles)
    narrow_by_bundle: Array
    wide_by_bundle: Array
    bundles: Array  # of BUNDLE, narrow ones first


class RowArrays(NamedTuple):
    """The rows, and which of them are in which node. On a cluster, the workers have these.

    Rows are divided into segments: first one per shard of training rows, then as many of held-out
    rows, which follow the splits but are not counted. A node owns one span of each segment.
    """

    codes: Codes
    gradients: Array  # float64 (outputs, rows), as are the next two
    hessians: Array  # with no rows if all are 1
    scores: Array
    order: Array  # uint32 (3, rows): nodes at even depths, nodes at odd depths, the root
    spans: Array  # int64 (segments, nodes, 2)
    packed: Array  # int64 (rows)
    block_sums: Array  # float64 (blocks, 2): gradient sizes and hessians
    goes_yes: Array  # uint8, by bundle code, for the latest split
    histograms: Array  # int64 (shards, bundle codes + LINE): one node's, then two totals
    task_bundles: Array  # uint32 (tasks, 2, 2, bundles): narrow and wide ones' positions, offsets
    task_counts: Array  # int64 (tasks, 2): how many narrow and wide bundles each task has


class TreeArrays(NamedTuple):
    """The tree being grown, what its split search reads, and scratch space for each task."""

    nodes: Array  # of the model's NODE; a split's children are side by side
    members: Array  # int32
    states: Array  # of STATE
    splits: Array  # of SPLIT (tasks, nodes)
    context: Array  # one of CONTEXT
    features: Array  # of FEATURE
    edges: Array  # float64: the threshold above each bin of a number, by histogram position
    active: Array  # bool: the features that this tree may use
    histograms: Array  # int64 (leaves, bins); a number's bins hold running sums
    noise: Array  # float32 (NOISE_DRAWS + BYTE)
    log2: Array  # float64: the logarithm of each count of cuts
    levels: Array  # int64 (tasks, 3, largest feature): levels present, their sums, their buckets
    effects: Array  # float64 (tasks, largest feature)
    buckets: Array  # int64 (tasks, BYTE)
