"""Makes a tree rise or fall with a column for every possible row."""

import math
from collections.abc import Mapping

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.model.tree import ABOVE, AT_MOST, Tree


def monotone_values(tree: Tree, directions: Mapping[int, int]) -> Floats:
    """The tree's values, clamped.

    Each split on a constrained column sets a bound midway between its two sides' means. Every
    leaf on the low side is kept at or below it, and every leaf on the high side at or above.
    """
    tests, columns, yes, no, values, rows = (
        tree.nodes[name].tolist() for name in ("test", "column", "yes", "no", "value", "rows")
    )
    for at in reversed(range(len(yes))):
        if yes[at]:
            share = rows[yes[at]] / max(rows[at], 1)
            values[at] = share * values[yes[at]] + (1 - share) * values[no[at]]
    floors, ceilings = [-math.inf] * len(yes), [math.inf] * len(yes)
    for at, children in enumerate(zip(yes, no, strict=True)):
        if not yes[at]:
            continue
        for child in children:
            floors[child], ceilings[child] = floors[at], ceilings[at]
        if tests[at] in (AT_MOST, ABOVE) and columns[at] in directions:
            yes_is_low = (tests[at] == AT_MOST) == (directions[columns[at]] > 0)
            low, high = children if yes_is_low else children[::-1]
            middle = (values[low] + values[high]) / 2
            ceilings[low] = floors[high] = min(max(middle, floors[at]), ceilings[at])
    return np.clip(values, floors, ceilings)
