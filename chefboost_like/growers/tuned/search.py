"""The best split of a node over all features."""

import math

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.compiled.jit import step
from chefboost_like.growers.tuned.histogram import fold, move, subtract
from chefboost_like.growers.tuned.layout import LOW_HALF, NOISE_DRAWS, Search
from chefboost_like.growers.tuned.splitting import Node, best_cut, describe, sort_levels


@step
def search_groups(
    groups: Array, tallies: Array, search: Search, counted: int, sibling: int, task: int
) -> None:
    """Finish this task's part of two nodes' histograms, and find their best splits in it.

    The tallies are those of the node `counted`. Its sibling, if it has one, holds the parent's
    histogram and gets its own by subtraction.
    """
    states, rules = search.states, search.rules[0]
    first, second = describe(states[counted], rules), describe(states[sibling], rules)
    own, other = (
        search.histograms[states[counted]["slot"]],
        search.histograms[states[sibling]["slot"]],
    )
    for turn in range(len(groups)):
        group = groups[turn]
        if group["task"] != task:
            continue
        start, stop = group["offset"], group["offset"] + group["size"]
        counts = tallies[0, start:stop]
        for shard in range(1, len(tallies)):
            move(tallies[shard, start:stop], counts)
        for index in range(group["start"], group["stop"]):
            if not search.active[index]:
                continue
            feature = search.features[index]
            start, stop = feature["offset"], feature["offset"] + feature["size"]
            fold(counts, feature["stride"], not feature["is_category"], own[start:stop])
            if sibling:
                subtract(other[start:stop], own[start:stop])
            for side in range(2 if sibling else 1):
                node, at = (second, sibling) if side else (first, counted)
                if node.hessian >= 2 * node.least_hessian:
                    _try_feature(
                        search, index, (other if side else own)[start:stop], node, at, task
                    )
        for code in range(len(counts)):
            counts[code] = 0


@step
def _try_feature(search: Search, index: int, bins: Array, node: Node, at: int, task: int) -> None:
    """Keep the feature's best split if it beats the node's best so far."""
    feature, rules, best = search.features[index], search.rules[0], search.splits[task, at]
    draw = _scramble(rules["seed"], at, feature["column"])
    if ((draw >> 40) & 0xFFFF) > rules["node_fraction"] * 0xFFFF:
        return
    gap = 0
    if feature["is_category"]:
        sums = search.buckets[task]
        levels, effects = search.levels[task], search.effects[task]
        count, size, _ = sort_levels(
            bins, node, feature["chance"], rules["margin"], rules["raw"], levels, effects, sums
        )
        if not size:
            return
        sums, cell = sums[:size], sums[size - 1]
        node = Node(
            cell,
            node.hessian,
            (cell >> 32) / node.hessian,
            node.variance,
            node.least_gain,
            node.least_hessian,
            node.l2,
            node.prior,
        )
    else:
        sums = bins[feature["first"] :]
        gap = bins[0] if feature["first"] else 0
    heat = rules["noise"] * node.variance
    bonus = node.variance * rules["column_noise"] * search.noise[(draw >> 20) & (NOISE_DRAWS - 1)]
    bonus += node.variance * rules["floor"] - rules["sticky"] * heat * math.log(len(sums))
    noise = search.noise[draw & (NOISE_DRAWS - 1) :]
    for gap_left in range(2 if gap else 1):
        without = 0 if gap_left else gap
        score, cut = best_cut(sums, without, node, feature["direction"], noise, heat, bonus)
        if beats(score, index, best):
            left = sums[cut] - without
            best["score"], best["feature"], best["cut"] = score, index, cut
            best["hessian"] = left & LOW_HALF
            best["excess"] = (left >> 32) - best["hessian"] * node.mean
            # Where the node saw no gap, one goes the way most rows went.
            best["gap_left"] = gap_left if gap else 2 * best["hessian"] > node.hessian


@step
def beats(score: float, feature: int, best: Array) -> bool:
    """Ties go to the earlier feature, so the winner does not depend on who searched what."""
    return score > best["score"] or (score == best["score"] and feature < best["feature"])


@step
def _scramble(seed: int, node: int, column: int) -> int:
    """Random bits that depend on nothing else (the SplitMix64 finaliser)."""
    bits = np.uint64(seed + (node << 20) + column) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(1))  # type: ignore[return-value]
