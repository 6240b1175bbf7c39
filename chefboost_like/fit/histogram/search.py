"""The best split of a node over all features."""

import math

from chefboost_like.arrays import Array, Record
from chefboost_like.compiled.jit import inline_subroutine, subroutine
from chefboost_like.fit.histogram.histogram import fold, move, settle
from chefboost_like.fit.histogram.layout import HESSIAN_MASK, Search
from chefboost_like.fit.histogram.levels import sort_levels
from chefboost_like.fit.histogram.splitting import NodeStats, best_cut, describe, first_draw, jitter

_TOLL = 0.5  # times the heat, per doubling of a feature's cuts: more cuts are more lucky draws


@subroutine
def search_groups(
    groups: Array, tallies: Array, search: Search, counted: int, sibling: int, task: int
) -> None:
    """Finish this task's part of two nodes' histograms, and find their best splits in it.

    The tallies are those of the node `counted`. Its sibling, if it has one, holds the parent's
    histogram and gets its own by subtraction. The root stands in as its own sibling.
    """
    states, rules = search.states, search.rules[0]
    first, second = describe(states[counted], rules), describe(states[sibling], rules)
    own = search.histograms[states[counted]["slot"]]
    other = search.histograms[states[sibling]["slot"]]
    for turn in range(len(groups)):
        group = groups[turn]
        if group["task"] != task:
            continue
        start, stop = group["offset"], group["offset"] + group["size"]
        counts = tallies[0, start:stop]
        is_packed = group["stop"] - group["start"] > 1
        for shard in range(1, len(tallies)):
            move(tallies[shard, start:stop], counts)
        for index in range(group["start"], group["stop"]):
            if not search.active[index]:
                continue
            feature = search.features[index]
            start, stop = feature["offset"], feature["offset"] + feature["size"]
            source = counts
            if is_packed:
                source = search.buckets[task, : feature["size"]]
                fold(counts, feature["stride"], source)
            settle(source, not feature["is_category"], own[start:stop], other[start:stop])
            for side in range(2 if sibling else 1):
                node, at, bins = (second, sibling, other) if side else (first, counted, own)
                if states[at]["rows"] > 1 and node.hessian >= 2 * node.min_hessian:
                    _try_feature(search, index, bins[start:stop], node, at, task)
        for code in range(len(counts) if is_packed else 0):
            counts[code] = 0


@inline_subroutine
def _try_feature(
    search: Search, index: int, bins: Array, node: NodeStats, at: int, task: int
) -> None:
    """Keep the feature's best split if it beats the node's best so far."""
    feature, rules, best = search.features[index], search.rules[0], search.splits[task, at]
    gap, mean, worth = 0, node.mean, 1.0
    noise = search.noise[first_draw(rules["seed"], at, feature["column"]) :]
    if feature["is_category"]:
        sums = search.buckets[task]
        count, size, _ = sort_levels(
            bins, feature, node, noise, search.levels[task], search.effects[task], sums
        )
        if not size:
            return
        sums, mean = sums[:size], (sums[size - 1] >> 32) / node.hessian
        worth = 1.0 / math.sqrt(1.0 + rules["level_penalty"] * count)
    else:
        sums = bins[feature["first"] :]
        gap = bins[0] if feature["first"] else 0
        mean += (
            jitter(feature, node)
            / math.sqrt(node.hessian)
            * (-1 if feature["direction"] < 0 else 1)
        )
    heat = rules["random_strength"] * rules["variance"]
    toll = _TOLL * heat * search.doublings[len(sums)]
    for gap_left in range(2 if gap else 1):
        without = 0 if gap_left else gap
        direction = feature["direction"]
        score, cut = best_cut(sums, without, mean, node, direction, worth, noise, heat, toll)
        if beats(score, feature["column"], best):
            left = sums[cut] - without
            best["score"], best["feature"], best["cut"] = score, index, cut
            best["column"] = feature["column"]
            best["hessian"] = left & HESSIAN_MASK
            best["excess"] = (left >> 32) - best["hessian"] * mean
            # Where the node saw no gap, one goes the way most rows went.
            best["gap_left"] = gap_left if gap else 2 * best["hessian"] > node.hessian


@inline_subroutine
def beats(score: float, column: int, best: Record) -> bool:
    """Ties go to the earlier column, so the winner does not depend on who searched what."""
    return score > best["score"] or (score == best["score"] and column < best["column"])
