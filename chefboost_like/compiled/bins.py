"""Finds the bin of each number, for training and for scoring."""

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.jit import kernel

_BATCH = 512  # values searched together: few enough to stay in the first-level cache


def padded(edges: Floats) -> Floats:
    """Ascending edges, filled up with infinity to a power of two above their count."""
    table = np.full(1 << len(edges).bit_length(), np.inf)
    table[: len(edges)] = edges
    return table


def frozen(values: Array) -> Array:
    """A read-only view. Numba compiles a kernel again for each mix of writable and read-only."""
    view = values.view()
    view.flags.writeable = False
    return view


@kernel
def find_bins(values: Floats, edges: Floats, first: int, bins: Array) -> None:
    """Write `first` plus the number of edges below each value, or 0 for a missing one.

    The search has no branches, and takes one step for a whole batch of values at a time so
    that their memory reads overlap.
    """
    for start in range(0, len(values), _BATCH):
        some = values[start : start + _BATCH]
        found = bins[start : start + _BATCH]
        for i in range(len(some)):
            found[i] = 0
        half = np.uint32(len(edges) >> 1)
        while half:
            upper = edges[half - 1 :]
            for i in range(len(some)):
                found[i] += half * np.uint32(upper[found[i]] < some[i])
            half = np.uint32(half >> 1)
        for i in range(len(some)):
            found[i] = (found[i] + first) * (some[i] == some[i])
