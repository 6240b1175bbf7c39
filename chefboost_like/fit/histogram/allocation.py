"""Makes the arrays that the kernels work on. The layout module says what they hold."""

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import layout
from chefboost_like.fit.histogram.binning import Binned
from chefboost_like.fit.histogram.layout import LINE, Codes, Rows, Sapling, Search, on_lines
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import NODE

_ROWS_FOR_SHARDS = 20_000  # with fewer, threads share out the columns and not the rows


def make_arrays(
    binned: Binned, scores: Scores, params: TreeParams, threads: int
) -> tuple[Codes, Rows, Search, Sapling]:
    leaves = max(1, min(params.max_leaves, scores.row_range.total, 2**params.max_depth))
    members = np.empty(leaves * binned.features["size"].max(initial=0), np.int32)
    return (
        binned.codes._replace(groups=binned.codes.groups.copy()),
        _rows(binned.codes.groups, scores, 2 * leaves - 1, threads),
        _search(binned, params, leaves, threads),
        Sapling(np.zeros(2 * leaves - 1, NODE), members, binned.edges),
    )


def _rows(groups: Array, scores: Scores, nodes: int, threads: int) -> Rows:
    total, count = len(scores.is_training), int(np.count_nonzero(scores.is_training))
    shards = threads if count >= _ROWS_FOR_SHARDS else 1
    order = np.empty((3, total), np.uint32)
    order[2] = np.arange(total, dtype=np.uint32)
    if count < total:
        order[2] = np.concatenate([order[2, scores.is_training], order[2, ~scores.is_training]])
    bounds = [count * shard // shards for shard in range(shards)]
    bounds += [count + (total - count) * shard // shards for shard in range(shards + 1)]
    spans = np.zeros((2 * shards, nodes, 2), np.int64)
    spans[:, 0, 0], spans[:, 0, 1] = bounds[:-1], bounds[1:]
    starts = np.arange(0, total, layout.BLOCK)
    stops = np.minimum(starts + layout.BLOCK, total)
    codes = layout.whole_lines((groups["offset"] + groups["size"]).max(initial=0))
    return Rows(
        gradients=scores.residuals.gradients,
        hessians=scores.residuals.hessians,
        scores=scores.values,
        order=order,
        spans=spans,
        cells=np.empty(total, np.int64),
        blocks=np.column_stack([starts, stops, starts + scores.row_range.first]),
        sums=np.zeros((len(starts) + (not total), 2)),
        goes_yes=np.empty(groups["size"].max(initial=0), np.uint8),
        tallies=on_lines(shards, codes + LINE),
        picked=np.zeros((threads, 2, 2, len(groups)), np.uint32),
        picked_counts=np.zeros((threads, 2), np.int64),
    )


def _search(binned: Binned, params: TreeParams, leaves: int, threads: int) -> Search:
    features = binned.features.copy()
    features["direction"] = [params.directions.get(c, 0) for c in features["column"].tolist()]
    rules = np.zeros(1, layout.RULES)
    for name in vars(params).keys() & set(layout.RULES.names or ()):
        rules[name] = getattr(params, name)
    largest = features["size"].max(initial=0) + 2 * LINE
    return Search(
        features=features,
        active=np.ones(len(features), np.bool_),
        histograms=on_lines(leaves, len(binned.edges)),
        states=np.zeros(2 * leaves - 1, layout.STATE),
        splits=np.zeros((threads, 2 * leaves - 1), layout.SPLIT),
        rules=rules,
        noise=np.zeros(layout.NOISE_DRAWS + layout.BYTE, np.float32),
        doublings=np.log2(np.arange(layout.BYTE + 1).clip(1)),
        levels=np.empty((threads, 3, largest), np.int64),
        effects=np.empty((threads, largest)),
        buckets=on_lines(threads, layout.BYTE),
    )
