"""Steers the kernels: holds their arrays and asks them for one tree at a time."""

from collections.abc import Iterator

import numpy as np

from chefboost_like.arrays import Array, Flags, Ints
from chefboost_like.growers.base import Limits, Slate
from chefboost_like.growers.tuned import jobs, layout
from chefboost_like.growers.tuned.binning import Binned
from chefboost_like.growers.tuned.crew import Crew
from chefboost_like.growers.tuned.layout import LINE, Rows, Sapling, Search, on_lines
from chefboost_like.model.tree import NODE, Tree

_ROWS_FOR_SHARDS = 20_000  # with fewer, threads share out the columns and not the rows
_CELLS_FOR_THREADS = 20_000  # with fewer rows times columns, handing work over costs too much
_DRAWS = 64  # trees whose columns are drawn at a time


class TunedGrower:
    def __init__(self, binned: Binned, slate: Slate, limits: Limits, seed: list[int], threads: int):
        count = int(slate.learns.sum())
        if count * len(binned.features) < _CELLS_FOR_THREADS:
            threads = 1
        shards = threads if count >= _ROWS_FOR_SHARDS else 1
        leaves = max(1, min(limits.max_leaves, count // limits.min_rows, 2**limits.max_depth))
        self._random = np.random.default_rng(seed)
        codes = binned.codes._replace(groups=binned.codes.groups.copy())
        self._rows = _rows(binned, slate, 2 * leaves - 1, shards, threads)
        self._search = _search(binned, limits, leaves, threads, self._random)
        self._tree = _sapling(binned, leaves)
        self._rules = self._search.rules[0]
        self._choices = _column_choices(binned.features, limits.feature_fraction, self._random)
        self._slate = slate
        self._crew = Crew(threads, codes, self._rows, self._search, self._tree)

    def grow(self, output: int, row_hessian: float) -> Tree:
        rules, (nodes, members, _) = self._rules, self._tree
        self._search.active[:], rules["seed"] = next(self._choices)
        rules["output"], rules["row_hessian"] = output, row_hessian
        self._crew.run(jobs.MEASURE)
        nodes = nodes[: rules["node_count"]]
        # NumPy copies records field by field, and bytes at once.
        return Tree(
            np.frombuffer(bytearray(nodes.view(np.uint8)), NODE),
            members[: nodes["stop"][-1]].copy(),
            output,
        )

    def sampled_leaves(self) -> Ints:
        self._crew.run(jobs.LABEL)
        return self._rows.cells[self._slate.sample]

    def add(self, tree: Tree) -> None:
        self._tree.nodes["value"][: len(tree.nodes)] = tree.nodes["value"]
        self._crew.run(jobs.ADD)

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        """Each leaf's first row in each shard, and one more that differs from tree to tree."""
        leaves, spans = tree.leaves, self._rows.spans[: len(self._rows.tallies)]
        start, stop = spans[:, leaves, 0], spans[:, leaves, 1]
        filled = stop > start
        leaves, start, stop = (
            np.broadcast_to(leaves, start.shape)[filled],
            start[filled],
            stop[filled],
        )
        places = np.concatenate([start, start + self._rules["seed"] % (stop - start)])
        leaves = np.concatenate([leaves, leaves])
        depths = self._search.states["depth"][leaves]
        return self._rows.order[np.where(depths, depths & 1, 2), places], leaves

    def close(self) -> None:
        self._crew.dismiss()


def _column_choices(
    features: Array, fraction: float, random: np.random.Generator
) -> Iterator[tuple[Flags, int]]:
    """For each tree, the features that it may use and a seed for its noise."""
    count = max(1, round(fraction * len(features)))
    by_column = np.argsort(np.argsort(features["column"]))  # so that packing changes no draw
    while True:
        ranks = random.random((_DRAWS, len(features))).argsort(axis=1)[:, by_column]
        yield from zip(ranks < count, random.integers(1 << 62, size=_DRAWS).tolist(), strict=True)


def _rows(binned: Binned, slate: Slate, nodes: int, shards: int, threads: int) -> Rows:
    groups, total = binned.codes.groups, len(slate.learns)
    learners = np.flatnonzero(slate.learns)
    order = np.empty((3, total), np.uint32)
    order[2, : len(learners)], order[2, len(learners) :] = learners, np.flatnonzero(~slate.learns)
    bounds = [len(learners) * shard // shards for shard in range(shards)]
    bounds += [len(learners) + (total - len(learners)) * s // shards for s in range(shards + 1)]
    spans = np.zeros((2 * shards, nodes, 2), np.int64)
    spans[:, 0, 0], spans[:, 0, 1] = bounds[:-1], bounds[1:]
    blocks = slate.places.blocks(layout.BLOCK)
    return Rows(
        gradients=slate.gradients,
        hessians=slate.hessians,
        scores=slate.scores,
        order=order,
        spans=spans,
        cells=np.empty(total, np.int64),
        blocks=blocks,
        sums=np.empty((len(blocks), 2)),
        goes_yes=np.empty(groups["size"].max(initial=0), np.uint8),
        tallies=on_lines(
            shards, -(-(groups["offset"] + groups["size"]).max(initial=0) // LINE) * LINE + LINE
        ),
        picked=np.zeros((threads, 2, 2, len(groups)), np.uint32),
        picked_counts=np.zeros((threads, 2), np.int64),
    )


def _search(
    binned: Binned, limits: Limits, leaves: int, threads: int, random: np.random.Generator
) -> Search:
    features = binned.features.copy()
    features["direction"] = [limits.directions.get(c, 0) for c in features["column"].tolist()]
    rules = np.zeros(1, layout.RULES)
    for name in layout.RULES.fields.keys() & vars(limits):  # type: ignore[union-attr]
        rules[name] = getattr(limits, name)
    largest = features["size"].max(initial=0) + 2 * LINE
    return Search(
        features=features,
        active=np.ones(len(features), np.bool_),
        histograms=on_lines(leaves, len(binned.edges)),
        states=np.zeros(2 * leaves - 1, layout.STATE),
        splits=np.zeros((threads, 2 * leaves - 1), layout.SPLIT),
        rules=rules,
        noise=random.gumbel(size=layout.NOISE_DRAWS + layout.BYTE).astype(np.float32),
        doublings=np.log2(np.arange(layout.BYTE + 1).clip(1)),
        levels=np.empty((threads, 3, largest), np.int64),
        effects=np.empty((threads, largest)),
        buckets=on_lines(threads, layout.BYTE),
    )


def _sapling(binned: Binned, leaves: int) -> Sapling:
    members = np.empty(leaves * binned.features["size"].max(initial=0), np.int32)
    return Sapling(np.zeros(2 * leaves - 1, NODE), members, binned.edges)
