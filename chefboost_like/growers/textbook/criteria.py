"""How good a split is.

A criterion sees only sums. Its argument has the shape (sums, branches, ...), where any further
axes list candidate splits, and it returns one score per candidate: the higher, the better.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from chefboost_like.arrays import Floats

Criterion: TypeAlias = Callable[[Floats], Floats]


def deviation(sums: Floats) -> Floats:
    """The population standard deviation, from the sums of 1, y and y squared."""
    weight, total, squares = sums
    return np.sqrt(np.maximum(squares / weight - (total / weight) ** 2, 0.0))


def deviation_reduction(sums: Floats) -> Floats:
    """The node's deviation, less the row-weighted deviations of its branches."""
    shares = sums[0] / sums[0].sum(axis=0)
    return deviation(sums.sum(axis=1)) - (shares * deviation(sums)).sum(axis=0)
