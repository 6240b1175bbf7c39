"""Takes from a tuned tree what a reader would find pointless: idle splits, and idle digits."""

import math

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.compiled.jit import kernel, subroutine
from chefboost_like.fit.losses import share_of_gain
from chefboost_like.model.tree import LEAF, NODE, Tree

# Two leaves are alike within this share of the tree's typical step. Later trees make up for it.
_ALIKE = 0.15
_ALIKE_AT_FULL_RATE = 0.002  # where no later tree may come
_SMALLEST_ROUNDED = 1e-280  # the power of ten that rounds a smaller step would overflow
_LOST_IN_START = 1e-13  # a step this small beside the start has no digits of its own left


def pruned(tree: Tree, steps: Floats, start: float, learning_rate: float) -> tuple[Tree, Ints]:
    """The tree that returns `start` plus the steps, and the new place of each old node."""
    nodes = np.empty(len(steps), NODE)
    places = np.empty(len(steps), np.int64)
    alike = _ALIKE * (1 - learning_rate) + _ALIKE_AT_FULL_RATE
    count = _prune(tree.nodes, steps, start, alike, np.empty((len(steps), 2)), nodes, places)
    nodes = nodes[:count]
    nodes["gain"] *= share_of_gain(learning_rate)  # so that it compares with a table's
    return Tree(nodes, tree.members, tree.output), places


@kernel
def _prune(
    old: Array, steps: Floats, start: float, alike: float, ranges: Floats, new: Array, places: Ints
) -> int:
    """Returns the count of new nodes. `ranges` is scratch, and so are the steps of the splits."""
    squares = 0.0
    for index in range(len(old)):
        if old[index]["test"] == LEAF:
            squares += old[index]["rows"] * steps[index] * steps[index]
    tolerance = alike * math.sqrt(squares / max(old[0]["rows"], 1))
    tolerance = max(tolerance, _LOST_IN_START * abs(start), _SMALLEST_ROUNDED)

    for index in range(len(old) - 1, -1, -1):
        node = old[index]
        places[index] = -1
        if node["test"] == LEAF:
            ranges[index, 0] = ranges[index, 1] = steps[index]
            continue
        yes = node["yes"]
        no = node["no"]
        ranges[index, 0] = min(ranges[yes, 0], ranges[no, 0])
        ranges[index, 1] = max(ranges[yes, 1], ranges[no, 1])
        mean = steps[no] + (steps[yes] - steps[no]) * old[yes]["rows"] / max(node["rows"], 1)
        steps[index] = min(max(mean, ranges[index, 0]), ranges[index, 1])
        if ranges[index, 1] - ranges[index, 0] < tolerance:  # its parent will see just one leaf
            ranges[index, 0] = ranges[index, 1] = steps[index]
    # The last digit is less than the tolerance, so leaves that are kept apart also print apart.
    decimals = -math.floor(math.log10(tolerance / 2))

    count = 0
    for index in range(len(old)):
        node = old[index]
        is_idle = ranges[index, 1] - ranges[index, 0] < tolerance
        if places[index] < 0:
            places[index] = count
            new[count] = node
            new[count]["value"] = _rounded(start + steps[index], decimals)
            count += 1
        if node["test"] != LEAF and is_idle:
            places[node["yes"]] = places[node["no"]] = places[index]
            leaf = new[places[index]]
            leaf["test"] = leaf["column"] = leaf["yes"] = leaf["no"] = 0
            leaf["stop"] = leaf["start"]
            leaf["threshold"] = leaf["gain"] = 0.0
    for node in new[:count]:
        if node["test"] != LEAF:
            node["yes"] = places[node["yes"]]
            node["no"] = places[node["no"]]
    return count


@subroutine
def _rounded(value: float, decimals: int) -> float:
    power = math.pow(10.0, abs(decimals))
    rounded = np.rint(value * power) / power if decimals > 0 else np.rint(value / power) * power
    return rounded + 0.0  # no negative zero
