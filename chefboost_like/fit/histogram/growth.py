"""Grows one tree, best leaf first, as a sequence of jobs that threads can share."""

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.compiled.intrinsics import atomic_store
from chefboost_like.compiled.jit import inline_subroutine, kernel, subroutine
from chefboost_like.fit.histogram import helper_threads as jobs
from chefboost_like.fit.histogram.histogram import histogram_task, quantise, scale_for, sum_blocks
from chefboost_like.fit.histogram.layout import BLOCK, BYTE, HESSIAN_MASK, RowArrays, TreeArrays
from chefboost_like.fit.histogram.partition import leaves_task, partition_task, spread_to_codes
from chefboost_like.fit.histogram.search import beats, search_task, write_split
from chefboost_like.fit.histogram.splitting import node_stats
from chefboost_like.model.tree import LEAF


@kernel
def run_jobs(
    thread: int,
    mode: int,
    job: int,
    node: int,
    other: int,
    signals: Array,
    rows: RowArrays,
    tree: TreeArrays,
) -> tuple[int, int, int]:
    """Thread 0 does a job and goes on as far as the mode says. It returns the next job.

    Other threads help until no job comes.
    """
    tasks = len(rows.task_counts)
    context = tree.context[0]
    number = 0
    if not thread:
        atomic_store(signals, jobs.UNDER_WAY, 1)
    while job != jobs.DONE:
        number = jobs.await_job(signals, number) if thread else jobs.post(signals, job, node, other)
        if not number:
            break
        for turn in range(tasks):
            task = (thread + turn) % tasks
            if not jobs.claim(signals, task, number):
                continue
            job, node, other = jobs.posted(signals)
            depth = tree.states[node]["depth"]
            first = len(rows.block_sums) * task // tasks
            last = len(rows.block_sums) * (task + 1) // tasks
            gradients = rows.gradients[context["output"], first * BLOCK : last * BLOCK]
            hessians = rows.hessians[context["output"], first * BLOCK : last * BLOCK]
            if job == jobs.SEARCH:
                search_task(rows.codes.bundles, rows.histograms, tree, node, other, task)
            elif mode == jobs.NO_ROWS:
                pass
            elif job == jobs.SUM:
                sum_blocks(gradients, hessians, rows.block_sums[first:last])
            elif job == jobs.QUANTISE:
                packed = rows.packed[first * BLOCK : last * BLOCK]
                quantise(gradients, hessians, context, context["first_row"] + first * BLOCK, packed)
            elif job == jobs.HISTOGRAM:
                histogram_task(rows, depth, node, task)
            elif job == jobs.PARTITION:
                bundle = tree.features[tree.splits[0, node]["feature"]]["bundle"]
                partition_task(rows, rows.codes.bundles[bundle], depth, node, other, task)
            else:
                leaves_task(rows, tree, job == jobs.FIND_LEAVES, task)
            jobs.finish(signals, task, number)
        if not thread:
            jobs.await_tasks(signals, number)
            if mode == jobs.ONE_JOB and job != jobs.SUM:  # but a new tree needs its root
                break
            job, node, other = _next_job(job, node, other, rows, tree)
            if mode != jobs.WHOLE_TREE and job != jobs.SEARCH:
                break
    if not thread:
        atomic_store(signals, jobs.UNDER_WAY, 0)
    return job, node, other


@inline_subroutine
def _next_job(
    job: int, node: int, other: int, rows: RowArrays, tree: TreeArrays
) -> tuple[int, int, int]:
    """What follows a finished job, and the nodes that it concerns.

    SUM -> QUANTISE -> HISTOGRAM -> SEARCH -> PARTITION -> HISTOGRAM -> SEARCH -> PARTITION ...
    """
    context = tree.context[0]
    states = tree.states
    count = context["node_count"]
    if job == jobs.SUM:
        context["gradient_scale"] = scale_for(rows.block_sums[:, 0])
        context["hessian_scale"] = scale_for(rows.block_sums[:, 1])
        context["node_count"] = 1
        _assign_bundles(rows, tree.active)
        _make_leaf(tree, rows.spans, node, 0, 0)
        return jobs.QUANTISE, 0, 0
    if job == jobs.QUANTISE:
        return jobs.HISTOGRAM, 0, 0
    if job == jobs.HISTOGRAM:
        states[node]["packed"] = states[node]["squares"] = 0
        for shard in range(len(rows.histograms)):
            states[node]["packed"] += rows.histograms[shard, -2]
            states[node]["squares"] += rows.histograms[shard, -1]
        if node:
            states[other]["packed"] -= states[node]["packed"]
            states[other]["squares"] -= states[node]["squares"]
        else:
            _fit_root(tree)
        return jobs.SEARCH, node, other
    if job == jobs.SEARCH:
        for task in range(1, len(tree.splits)):
            for leaf in (node, other):
                split = tree.splits[task, leaf]
                if beats(split["score"], split["column"], tree.splits[0, leaf]):
                    tree.splits[0, leaf] = split
    elif job == jobs.PARTITION:
        depth = states[node]["depth"] + 1
        for child in range(other, other + 2):
            _make_leaf(tree, rows.spans, child, depth, tree.nodes[node]["stop"])
        # Only the smaller child's rows are read. The larger takes over its parent's histogram.
        small = other + 1 if states[other + 1]["rows"] < states[other]["rows"] else other
        large = other + 1 if small == other else other
        has_room = depth < context["max_depth"] and count < len(tree.nodes)
        if has_room and states[large]["rows"] >= 2 * context["min_rows"]:
            states[small]["histogram"] = count // 2
            states[large]["histogram"] = states[node]["histogram"]
            states[large]["packed"] = states[node]["packed"]
            states[large]["squares"] = states[node]["squares"]
            return jobs.HISTOGRAM, small, large
    else:
        return jobs.DONE, 0, 0

    best = 0
    score = 0.0
    for leaf in range(count):
        if tree.nodes[leaf]["test"] == LEAF and tree.splits[0, leaf]["score"] > score:
            best = leaf
            score = tree.splits[0, leaf]["score"]
    if not score or count == len(tree.nodes):
        return jobs.DONE, 0, 0
    write_split(tree, best, count, rows.goes_yes)
    feature = tree.features[tree.splits[0, best]["feature"]]
    codes = rows.codes.bundles[feature["bundle"]]["size"]
    spread_to_codes(feature["stride"], feature["size"], rows.goes_yes[:codes])
    context["node_count"] = count + 2
    return jobs.PARTITION, best, count


@subroutine
def _make_leaf(tree: TreeArrays, spans: Array, index: int, depth: int, members: int) -> None:
    """Make a leaf of the rows that the spans give it. So many of the tree's members are in use."""
    count = 0
    for shard in range(len(spans) // 2):
        count += spans[shard, index, 1] - spans[shard, index, 0]
    node = tree.nodes[index]
    node["test"] = node["column"] = node["yes"] = node["no"] = 0
    node["start"] = node["stop"] = members
    node["threshold"] = node["gain"] = 0.0
    node["rows"] = tree.states[index]["rows"] = count
    tree.states[index]["depth"] = depth
    tree.states[index]["histogram"] = 0
    for task in range(len(tree.splits)):
        tree.splits[task, index]["score"] = tree.splits[task, index]["column"] = 0


@inline_subroutine
def _fit_root(tree: TreeArrays) -> None:
    """Give the root its value, and measure the noise that all gains are compared with."""
    context = tree.context[0]
    root = tree.states[0]
    hessian = max(root["packed"] & HESSIAN_MASK, 1)
    context["mean_hessian"] = hessian / root["rows"]
    context["variance"] = 0.0  # or the last tree's would be a floor
    context["variance"] = node_stats(root, context).variance
    l2 = context["l2_rows"] * context["row_hessian"] * context["hessian_scale"]
    unit = context["hessian_scale"] / context["gradient_scale"]
    tree.nodes[0]["value"] = (root["packed"] >> 32) / (hessian + l2) * unit


@subroutine
def _assign_bundles(rows: RowArrays, active: Array) -> None:
    """Give the bundles with an active feature to the tasks, in turn."""
    counts = rows.task_counts
    assigned = 0
    for task in range(len(counts)):
        counts[task, 0] = counts[task, 1] = 0
    for bundle in rows.codes.bundles:
        bundle["task"] = -1
        for feature in range(bundle["start"], bundle["stop"]):
            if active[feature]:
                bundle["task"] = assigned % len(counts)
        if bundle["task"] < 0:
            continue
        assigned += 1
        wide = np.int64(bundle["size"] > BYTE)
        for task in range(len(counts)):
            if len(rows.histograms) > 1 or task == bundle["task"]:
                rows.task_bundles[task, wide, 0, counts[task, wide]] = bundle["position"]
                rows.task_bundles[task, wide, 1, counts[task, wide]] = bundle["offset"]
                counts[task, wide] += 1
