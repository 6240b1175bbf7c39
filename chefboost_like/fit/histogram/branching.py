"""A chosen split to a node of the tree."""

import math

from chefboost_like.arrays import Array
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.layout import Sapling, Search
from chefboost_like.fit.histogram.levels import sort_levels
from chefboost_like.fit.histogram.splitting import describe, first_draw
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF


@inline_subroutine
def branch(search: Search, tree: Sapling, at: int, yes: int, goes_yes: Array) -> None:
    """Write node `at`'s test and its children's values, and mark the bins that go to `yes`."""
    nodes, members, edges = tree.nodes, tree.members, tree.edges
    split, state, rules, node = search.splits[0, at], search.states[at], search.rules[0], nodes[at]
    feature = search.features[split["feature"]]
    figures = describe(state, rules)
    offset, size, first, cut = feature["offset"], feature["size"], feature["first"], split["cut"]
    node["column"], node["yes"], node["no"] = feature["column"], yes, yes + 1
    node["start"] = node["stop"] = nodes[yes - 1]["stop"]  # the newest leaf marks the free space
    for i in range(size):
        goes_yes[i] = 0

    if feature["is_category"]:
        bins, levels = search.histograms[state["slot"], offset : offset + size], search.levels[0]
        noise = search.noise[first_draw(rules["seed"], at, feature["column"]) :]
        count, _, neutral = sort_levels(
            bins, feature, figures, noise, levels, search.effects[0], search.buckets[0]
        )
        # Levels that the node never saw go to `no`, so `no` is the side of an average level.
        left_is_yes = neutral > cut
        if count == 2:
            left_is_yes = 2 * split["hessian"] < figures.hessian
        node["test"] = ONE_OF
        for i in range(count):
            if (levels[2, i] <= cut) == left_is_yes:
                goes_yes[levels[0, i]] = 1
                members[node["stop"]] = levels[0, i] + first
                node["stop"] += 1
    elif math.isinf(edges[offset + first + cut]):
        left_is_yes = False
        node["test"] = IS_MISSING
        goes_yes[0] = 1
    else:
        left_is_yes = not split["gap_left"]
        node["test"] = AT_MOST if left_is_yes else ABOVE
        node["threshold"] = edges[offset + first + cut]
        for i in range(first, size):
            goes_yes[i] = (i - first <= cut) == left_is_yes

    split["yes_is_lighter"] = left_is_yes == (2 * split["hessian"] <= figures.hessian)
    left = split["excess"] / (split["hessian"] + figures.l2)
    right = -split["excess"] / (figures.hessian - split["hessian"] + figures.l2)
    gain, unit = split["excess"] * (left - right), rules["hessian_scale"] / rules["gradient_scale"]
    # A child steps from its parent's value, and less far if the rows are few or the gain is weak.
    reach = unit * state["rows"] / (state["rows"] + rules["shrink_rows"] * rules["rows_per_case"])
    reach *= gain / (gain + rules["shrink_gain"] * rules["variance"])
    nodes[yes]["value"] = node["value"] + reach * (left if left_is_yes else right)
    nodes[yes + 1]["value"] = node["value"] + reach * (right if left_is_yes else left)
    node["gain"] = gain * unit / rules["gradient_scale"]


@subroutine
def spread_to_codes(stride: int, size: int, goes_yes: Array) -> None:
    """Turn marks by a feature's bin into marks by its group's code, in place."""
    if size < len(goes_yes):
        period = stride * size
        for i in range(size - 1, -1, -1):
            mark = goes_yes[i]
            for code in range(i * stride, (i + 1) * stride):
                goes_yes[code] = mark
        for code in range(period, len(goes_yes)):
            goes_yes[code] = goes_yes[code - period]
