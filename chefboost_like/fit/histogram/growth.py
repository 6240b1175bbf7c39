"""One tree, best leaf first, as a sequence of jobs."""

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.compiled.intrinsics import atomic_store
from chefboost_like.compiled.jit import inline_subroutine, kernel, subroutine
from chefboost_like.fit.histogram import jobs
from chefboost_like.fit.histogram.branching import branch, spread_to_codes
from chefboost_like.fit.histogram.cells import measure, quantise, scale_for
from chefboost_like.fit.histogram.histogram import tally_task
from chefboost_like.fit.histogram.layout import (
    BYTE,
    HESSIAN_MASK,
    LINE,
    Codes,
    Rows,
    Sapling,
    Search,
)
from chefboost_like.fit.histogram.partition import add_task, partition_task
from chefboost_like.fit.histogram.search import beats, search_groups
from chefboost_like.fit.histogram.splitting import describe
from chefboost_like.model.tree import LEAF


@kernel
def work(
    thread: int,
    mode: int,
    job: int,
    node: int,
    other: int,
    board: Array,
    codes: Codes,
    rows: Rows,
    search: Search,
    tree: Sapling,
) -> tuple[int, int, int]:
    """Thread 0 does a job and goes on as far as the mode says. It returns the next job.

    Other threads help until no job comes.
    """
    tasks, number = len(board) // LINE - 1, 0
    if not thread:
        atomic_store(board, jobs.UNDER_WAY, 1)
    while job != jobs.DONE:
        number = jobs.await_job(board, number) if thread else jobs.post(board, job, node, other)
        if not number:
            break
        for turn in range(tasks):
            task = (thread + turn) % tasks
            if not jobs.claim(board, task, number):
                continue
            job, node, other = board[jobs.JOB], board[jobs.NODE], board[jobs.OTHER]
            first, last = len(rows.blocks) * task // tasks, len(rows.blocks) * (task + 1) // tasks
            output, depth = search.rules[0]["output"], search.states[node]["depth"]
            gradient, hessian = rows.gradients[output], rows.hessians[output]
            if mode == jobs.NO_ROWS and job != jobs.SEARCH:
                pass
            elif job == jobs.MEASURE:
                measure(gradient, hessian, rows.blocks[first:last], rows.sums[first:last])
            elif job == jobs.QUANTISE:
                quantise(gradient, hessian, search.rules[0], rows.blocks[first:last], rows.cells)
            elif job == jobs.TALLY:
                tally_task(codes, rows, depth, node, task)
            elif job == jobs.SEARCH:
                search_groups(codes.groups, rows.tallies, search, node, other, task)
            elif job == jobs.PARTITION:
                group = codes.groups[search.features[search.splits[0, node]["feature"]]["bundle"]]
                partition_task(codes, rows, group, depth, node, other, task)
            else:
                nodes = tree.nodes[: search.rules[0]["node_count"]]
                add_task(rows, search.states, nodes, rows.scores[output], job == jobs.LABEL, task)
            jobs.finish(board, task, number)
        if not thread:
            jobs.await_tasks(board, number)
            if mode == jobs.ONE_JOB and job != jobs.MEASURE:
                break
            job, node, other = _next_job(job, node, other, codes.groups, rows, search, tree)
            if mode != jobs.WHOLE_TREE and job != jobs.SEARCH:
                break
    if not thread:
        atomic_store(board, jobs.UNDER_WAY, 0)
    return job, node, other


@inline_subroutine
def _next_job(
    job: int, node: int, other: int, groups: Array, rows: Rows, search: Search, tree: Sapling
) -> tuple[int, int, int]:
    """What follows a finished job, and the nodes that it concerns.

    MEASURE -> QUANTISE -> TALLY -> SEARCH -> PARTITION -> TALLY -> SEARCH -> PARTITION ...
    """
    rules, states, nodes = search.rules[0], search.states, tree.nodes
    size = rules["node_count"]
    if job >= jobs.ADD:
        return jobs.DONE, 0, 0
    if job == jobs.MEASURE:
        rules["gradient_scale"] = scale_for(rows.sums[:, 0])
        rules["hessian_scale"] = scale_for(rows.sums[:, 1])
        rules["node_count"] = 1
        _deal_groups(groups, search.active, rows.picked, rows.picked_counts, len(rows.tallies))
        _open(node, rows.spans, states, search.splits, nodes)
        return jobs.QUANTISE, 0, 0
    if job == jobs.QUANTISE:
        return jobs.TALLY, 0, 0
    if job == jobs.TALLY:
        _take_totals(rows.tallies, states, node, other)
        if not node:
            total = max(states[0]["cell"] & HESSIAN_MASK, 1)
            rules["mean_hessian"] = total / states[0]["rows"]
            rules["variance"] = 0.0
            rules["variance"] = describe(states[0], rules).variance
            l2 = rules["l2_rows"] * rules["row_hessian"] * rules["hessian_scale"]
            unit = rules["hessian_scale"] / rules["gradient_scale"]
            nodes[0]["value"] = (states[0]["cell"] >> 32) / (total + l2) * unit
        return jobs.SEARCH, node, other
    if job == jobs.SEARCH:
        _keep_best(search.splits, node)
        _keep_best(search.splits, other)
    else:
        depth = states[node]["depth"] + 1
        for child in range(other, other + 2):
            _open(child, rows.spans, states, search.splits, nodes)
            states[child]["depth"] = depth
            nodes[child]["start"] = nodes[child]["stop"] = nodes[node]["stop"]
        # Only the smaller child is counted. The larger takes over its parent's histogram.
        small = other + (states[other + 1]["rows"] < states[other]["rows"])
        large = 2 * other + 1 - small
        may_split = depth < rules["max_depth"] and states[large]["rows"] >= 2 * rules["min_rows"]
        if may_split and size < len(nodes):
            states[small]["slot"] = size // 2
            states[large]["slot"] = states[node]["slot"]
            states[large]["cell"] = states[node]["cell"]
            states[large]["squares"] = states[node]["squares"]
            return jobs.TALLY, small, large

    best, score = 0, 0.0
    for leaf in range(size):
        if nodes[leaf]["test"] == LEAF and search.splits[0, leaf]["score"] > score:
            best, score = leaf, search.splits[0, leaf]["score"]
    if not score or size == len(nodes):
        return jobs.DONE, 0, 0
    branch(search, tree, best, size, rows.goes_yes)
    feature = search.features[search.splits[0, best]["feature"]]
    marks = rows.goes_yes[: groups[feature["bundle"]]["size"]]
    spread_to_codes(feature["stride"], feature["size"], marks)
    rules["node_count"] = size + 2
    return jobs.PARTITION, best, size


@subroutine
def _open(at: int, spans: Array, states: Array, splits: Array, nodes: Array) -> None:
    """Make a leaf of the rows that the spans give it."""
    count = 0
    for shard in range(len(spans) // 2):
        count += spans[shard, at, 1] - spans[shard, at, 0]
    node, state = nodes[at], states[at]
    node["test"] = node["column"] = node["yes"] = node["no"] = 0
    node["start"] = node["stop"] = 0
    node["threshold"] = node["gain"] = 0.0
    node["rows"] = state["rows"] = count
    state["depth"] = state["slot"] = 0
    for task in range(len(splits)):
        splits[task, at]["score"] = 0.0
        splits[task, at]["column"] = 0


@subroutine
def _take_totals(tallies: Array, states: Array, counted: int, sibling: int) -> None:
    cell = squares = 0
    for shard in range(len(tallies)):
        cell += tallies[shard, -2]
        squares += tallies[shard, -1]
    states[counted]["cell"], states[counted]["squares"] = cell, squares
    if sibling:
        states[sibling]["cell"] -= cell
        states[sibling]["squares"] -= squares


@subroutine
def _keep_best(splits: Array, at: int) -> None:
    for task in range(1, len(splits)):
        if beats(splits[task, at]["score"], splits[task, at]["column"], splits[0, at]):
            splits[0, at] = splits[task, at]


@subroutine
def _deal_groups(groups: Array, active: Array, picked: Array, counts: Array, shards: int) -> None:
    """Deal the groups with an active feature to the tasks, in turn."""
    tasks, dealt = len(picked), 0
    for task in range(tasks):
        counts[task, 0] = counts[task, 1] = 0
    for index in range(len(groups)):
        group = groups[index]
        group["task"] = -1
        for feature in range(group["start"], group["stop"]):
            if active[feature]:
                group["task"] = dealt % tasks
        if group["task"] < 0:
            continue
        dealt += 1
        wide = np.int64(group["size"] > BYTE)
        for task in range(tasks):
            if shards > 1 or task == group["task"]:
                picked[task, wide, 0, counts[task, wide]] = group["slot"]
                picked[task, wide, 1, counts[task, wide]] = group["offset"]
                counts[task, wide] += 1
