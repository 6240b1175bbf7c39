"""Finds a node's best split over all features, and writes it into the tree."""

import math

import numpy as np

from chefboost_like.arrays import Array, Record
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.histogram import store_and_subtract, unbundle
from chefboost_like.fit.histogram.layout import HESSIAN_MASK, NOISE_DRAWS, TreeArrays
from chefboost_like.fit.histogram.levels import sort_levels
from chefboost_like.fit.histogram.splitting import NodeStats, best_cut, jitter, node_stats
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF

# Times the noise's scale, for each doubling of a feature's cuts: more cuts are more lucky draws.
_CUT_PENALTY = 0.5


@subroutine
def search_task(
    bundles: Array, shards: Array, tree: TreeArrays, child: int, sibling: int, task: int
) -> None:
    """Finish this task's part of two nodes' histograms, and find their best splits in it.

    The `shards` hold the child's sums, and are left cleared. Its sibling holds the parent's
    histogram and gets its own by subtraction. The root stands in as its own sibling.
    """
    child_stats = node_stats(tree.states[child], tree.context[0])
    sibling_stats = node_stats(tree.states[sibling], tree.context[0])
    for bundle in bundles:
        if bundle["task"] != task:
            continue
        by_code = shards[0, _span(bundle)]
        for shard in range(1, len(shards)):
            more = shards[shard, _span(bundle)]
            for code in range(len(more)):
                by_code[code] += more[code]
                more[code] = 0
        is_shared = bundle["stop"] - bundle["start"] > 1
        for index in range(bundle["start"], bundle["stop"]):
            if not tree.active[index]:
                continue
            feature = tree.features[index]
            by_bin = by_code
            if is_shared:
                by_bin = tree.buckets[task, : feature["size"]]
                unbundle(by_code, feature["stride"], by_bin)
            own = tree.histograms[tree.states[child]["histogram"], _span(feature)]
            other = tree.histograms[tree.states[sibling]["histogram"], _span(feature)]
            store_and_subtract(by_bin, not feature["is_category"], own, other)
            for side in range(2 if sibling else 1):
                node = sibling if side else child
                stats = sibling_stats if side else child_stats
                if tree.states[node]["rows"] > 1 and stats.hessian >= 2 * stats.min_hessian:
                    _try_feature(tree, index, other if side else own, node, stats, task)
        for code in range(len(by_code) if is_shared else 0):
            by_code[code] = 0


@inline_subroutine
def _try_feature(
    tree: TreeArrays, index: int, bins: Array, node: int, stats: NodeStats, task: int
) -> None:
    """Keep the feature's best split if it beats the node's best so far."""
    feature = tree.features[index]
    context = tree.context[0]
    direction = feature["direction"]
    noise = tree.noise[_noise_offset(context["seed"], node, feature["column"]) :]
    if feature["is_category"]:
        count, size, _ = sort_levels(
            bins, feature, stats, noise, tree.levels[task], tree.effects[task], tree.buckets[task]
        )
        if not size:
            return
        sums = tree.buckets[task, :size]
        missing = 0
        mean = (sums[size - 1] >> 32) / stats.hessian
        discount = 1.0 / math.sqrt(1.0 + context["level_penalty"] * count)
    else:
        sums = bins[feature["first"] :]
        missing = bins[0] if feature["first"] else 0
        shift = jitter(feature, stats) / math.sqrt(stats.hessian)
        mean = stats.mean + (-shift if direction < 0 else shift)
        discount = 1.0
    scale = context["random_strength"] * context["variance"]
    penalty = _CUT_PENALTY * scale * tree.log2[len(sums)]
    best = tree.splits[task, node]
    for missing_left in range(2 if missing else 1):
        without = 0 if missing_left else missing
        score, cut = best_cut(
            sums, without, mean, stats, direction, discount, noise, scale, penalty
        )
        if beats(score, feature["column"], best):
            left = sums[cut] - without
            best["score"] = score
            best["feature"] = index
            best["column"] = feature["column"]
            best["cut"] = cut
            best["hessian"] = left & HESSIAN_MASK
            best["excess"] = (left >> 32) - best["hessian"] * mean
            # Where the node saw no missing value, one goes the way most rows went.
            best["missing_left"] = missing_left if missing else 2 * best["hessian"] > stats.hessian


@inline_subroutine
def beats(score: float, column: int, best: Record) -> bool:
    """Ties go to the earlier column, so the winner does not depend on who searched what."""
    return score > best["score"] or (score == best["score"] and column < best["column"])


@inline_subroutine
def write_split(tree: TreeArrays, index: int, yes: int, goes_yes: Array) -> None:
    """Write a node's test and its children's values, and flag the bins that go to `yes`."""
    node = tree.nodes[index]
    split = tree.splits[0, index]
    feature = tree.features[split["feature"]]
    context = tree.context[0]
    stats = node_stats(tree.states[index], context)
    first = feature["first"]
    node["column"] = feature["column"]
    node["yes"] = yes
    node["no"] = yes + 1
    node["start"] = node["stop"] = tree.nodes[yes - 1]["stop"]  # the newest leaf has the free space
    for i in range(feature["size"]):
        goes_yes[i] = 0

    if feature["is_category"]:
        bins = tree.histograms[tree.states[index]["histogram"], _span(feature)]
        noise = tree.noise[_noise_offset(context["seed"], index, feature["column"]) :]
        levels = tree.levels[0]
        count, _, neutral = sort_levels(
            bins, feature, stats, noise, levels, tree.effects[0], tree.buckets[0]
        )
        # Levels that the node never saw go to `no`, so `no` is the side of an average level.
        left_is_yes = neutral > split["cut"] if count > 2 else 2 * split["hessian"] < stats.hessian
        node["test"] = ONE_OF
        for i in range(count):
            if (levels[2, i] <= split["cut"]) == left_is_yes:
                goes_yes[levels[0, i]] = 1
                tree.members[node["stop"]] = levels[0, i] + first
                node["stop"] += 1
    elif math.isinf(tree.edges[feature["offset"] + first + split["cut"]]):  # every number goes left
        left_is_yes = False
        node["test"] = IS_MISSING
        goes_yes[0] = 1
    else:
        left_is_yes = not split["missing_left"]
        node["test"] = AT_MOST if left_is_yes else ABOVE
        node["threshold"] = tree.edges[feature["offset"] + first + split["cut"]]
        for i in range(first, feature["size"]):
            goes_yes[i] = (i - first <= split["cut"]) == left_is_yes

    split["yes_is_lighter"] = left_is_yes == (2 * split["hessian"] <= stats.hessian)
    left = split["excess"] / (split["hessian"] + stats.l2)
    right = -split["excess"] / (stats.hessian - split["hessian"] + stats.l2)
    gain = split["excess"] * (left - right)
    unit = context["hessian_scale"] / context["gradient_scale"]
    # A child steps from its parent's value, and less far if the rows are few or the gain is weak.
    rows = node["rows"]
    shrinkage = unit * rows / (rows + context["shrink_rows"] * context["rows_per_case"])
    shrinkage *= gain / (gain + context["shrink_gain"] * context["variance"])
    tree.nodes[yes]["value"] = node["value"] + shrinkage * (left if left_is_yes else right)
    tree.nodes[yes + 1]["value"] = node["value"] + shrinkage * (right if left_is_yes else left)
    node["gain"] = gain * unit / context["gradient_scale"]


@inline_subroutine
def _span(record: Record) -> slice:
    """Where a feature or a bundle is in a histogram."""
    return slice(record["offset"], record["offset"] + record["size"])


@inline_subroutine
def _noise_offset(seed: int, node: int, column: int) -> int:
    """A position in the noise that depends on nothing else (by the SplitMix64 finaliser)."""
    bits = np.uint64(seed + (node << 20) + column) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> np.uint64(33))) & (NOISE_DRAWS - 1)
