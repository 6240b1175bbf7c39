"""The tuned method's grower. It makes the kernels' arrays, and asks for one tree at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chefboost_like.arrays import Array, Flags, Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import helper_threads as jobs
from chefboost_like.fit.histogram import layout
from chefboost_like.fit.histogram.binning import Binned, end_of
from chefboost_like.fit.histogram.growth import run_jobs
from chefboost_like.fit.histogram.layout import BYTE, LINE, RowArrays, TreeArrays, aligned_zeros
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import NODE, Tree

_ROWS_FOR_SHARDS = 20_000  # with fewer, threads share out the columns and not the rows
_DOMINANT_SHARE = 0.1  # a dominant feature explains this much of the sum of squares
_DOMINANT_GAIN = 20.0  # and gains so many variances of the noise, which chance does not
_DRAWS = 64  # trees whose columns are drawn at a time, since each call to NumPy is slow


class HistogramGrower:
    def __init__(
        self, binned: Binned, scores: Scores, params: TreeParams, seed: list[int], threads: int
    ) -> None:
        leaves = max(1, min(params.max_leaves, scores.row_range.total, 2**params.max_depth))
        self.tree = _tree_arrays(binned, params, leaves, threads)
        self.rows = _row_arrays(binned.codes, scores, len(self.tree.nodes), threads)
        self.scores = scores
        # Small trees take microseconds, and NumPy is slow with records but quick with plain views.
        self.context = {name: self.tree.context[name] for name in layout.CONTEXT.names or ()}
        self._node_bytes = self.tree.nodes.view(np.uint8).data
        self._stops = self.tree.nodes["stop"]
        self._values = self.tree.nodes["value"]
        for name in layout.HYPERPARAMETERS:
            self.context[name][0] = getattr(params, name)
        self.context["first_row"][0] = scores.row_range.first
        random = np.random.default_rng(seed)
        self.tree.noise[:] = random.gumbel(size=len(self.tree.noise))
        self._draws = _feature_draws(binned.features["column"], params.feature_fraction, random)
        columns = binned.features["column"].tolist()
        self._allowed = _allowed_features(columns, params)
        self._keeps_dominant = params.keeps_dominant
        # For each output, the features that its next tree gets for sure. At first, any may matter.
        self._dominant = np.full((scores.loss.outputs, len(binned.features)), params.keeps_dominant)
        self.threads = jobs.HelperThreads(threads, run_jobs, self.rows, self.tree)

    def grow(self, residuals: Residuals, output: int, row_hessian: float) -> Tree:
        """The kernels hold the residuals' arrays already."""
        drawn, seed = next(self._draws)
        np.logical_or(drawn, self._dominant[output], self.tree.active)
        np.logical_and(self.tree.active, self._allowed[seed % len(self._allowed)], self.tree.active)
        self.context["seed"][0] = seed
        self.context["output"][0] = output
        self.context["row_hessian"][0] = row_hessian
        self.run_jobs()
        count = self.context["node_count"].item()
        nodes = np.ndarray(count, NODE, bytearray(self._node_bytes[: count * NODE.itemsize]))
        if self._keeps_dominant:
            self._dominant[output] = self._dominant_features(nodes)
        return Tree(nodes, self.tree.members[: self._stops[count - 1]].copy(), output)

    def run_jobs(self) -> None:
        self.threads.run(jobs.WHOLE_TREE, jobs.SUM)

    def sampled_leaves(self) -> Ints:
        self.threads.run(jobs.ONE_JOB, jobs.FIND_LEAVES)
        return self.rows.packed[self.scores.sampled_rows]

    def add_to_scores(self, tree: Tree) -> None:
        self._values[: len(tree.nodes)] = tree.nodes["value"]
        self.threads.run(jobs.ONE_JOB, jobs.ADD_TO_SCORES)

    def close(self) -> None:
        self.threads.close()

    def _dominant_features(self, nodes: Array) -> Flags | bool:
        """The features that explained much of the residuals.

        A tree without such a feature would take its effect for noise, and fit that.
        """
        gradient_scale = self.context["gradient_scale"].item()
        unit = self.context["hessian_scale"].item() / gradient_scale / gradient_scale
        variance = self.context["variance"].item() * unit
        cases = nodes["rows"][0] / self.context["rows_per_case"].item()
        min_gain = variance * max(_DOMINANT_SHARE * cases, _DOMINANT_GAIN)
        if not nodes["gain"][0] > min_gain / 2:  # such a feature would show at the root
            return False
        columns = self.tree.features["column"]
        return np.bincount(nodes["column"], nodes["gain"], columns.max() + 1)[columns] > min_gain


def _allowed_features(columns: list[int], params: TreeParams) -> list[Flags]:
    """Each tree keeps to one of these sets: it has either the clock or the calendar."""
    is_allowed = np.array([frozenset([x]) not in params.left_out for x in columns], bool)
    is_clock = np.array([x == params.clock for x in columns], bool)
    if not (params.calendar and (is_allowed & is_clock).any()):
        return [is_allowed]
    is_calendar = np.isin(columns, list(params.calendar))
    return [is_allowed & ~is_calendar, is_allowed & ~is_clock]


def _feature_draws(
    columns: Ints, fraction: float, random: np.random.Generator
) -> Iterator[tuple[Flags, int]]:
    """For each tree, the features that it may use and a seed for its noise.

    Each column has its own draws, so one more column that is never split on changes no tree.
    """
    while True:
        seeds = random.integers(1 << 62, size=_DRAWS).tolist()
        shape = (columns.max(initial=0) + 1, _DRAWS)
        draws = np.random.default_rng(seeds[0]).random(shape)[columns].T
        lowest = draws.min(axis=1, keepdims=True, initial=1.0)
        yield from zip((draws < fraction) | (draws == lowest), seeds, strict=True)


def _row_arrays(codes: layout.Codes, scores: Scores, nodes: int, threads: int) -> RowArrays:
    total = len(scores.is_training)
    training = np.count_nonzero(scores.is_training)
    shards = threads if training >= _ROWS_FOR_SHARDS else 1
    order = np.empty((3, total), np.uint32)
    order[2] = np.argsort(~scores.is_training, kind="stable")
    bounds = [training * shard // shards for shard in range(shards)]
    bounds += [training + (total - training) * shard // shards for shard in range(shards + 1)]
    spans = np.zeros((2 * shards, nodes, 2), np.int64)
    spans[:, 0] = list(pairwise(bounds))
    return RowArrays(
        codes=codes._replace(bundles=codes.bundles.copy()),
        gradients=scores.residuals.gradients,
        hessians=scores.residuals.hessians,
        scores=scores.values,
        order=order,
        spans=spans,
        packed=np.empty(total, np.int64),
        block_sums=np.zeros((total // layout.BLOCK + 1, 2)),
        goes_yes=np.empty(codes.bundles["size"].max(initial=0), np.uint8),
        histograms=aligned_zeros(shards, layout.whole_lines(end_of(codes.bundles)) + LINE),
        task_bundles=np.zeros((threads, 2, 2, len(codes.bundles)), np.uint32),
        task_counts=np.zeros((threads, 2), np.int64),
    )


def _tree_arrays(binned: Binned, params: TreeParams, leaves: int, threads: int) -> TreeArrays:
    features = binned.features.copy()
    features["direction"] = [params.directions.get(c, 0) for c in features["column"].tolist()]
    most_bins = features["size"].max(initial=0)
    scratch = most_bins + 2 * LINE  # keeps two threads' scratch space on different cache lines
    return TreeArrays(
        nodes=np.zeros(2 * leaves - 1, NODE),
        members=np.empty(leaves * most_bins, np.int32),
        states=np.zeros(2 * leaves - 1, layout.STATE),
        splits=np.zeros((threads, 2 * leaves - 1), layout.SPLIT),
        context=np.zeros(1, layout.CONTEXT),
        features=features,
        edges=binned.edges,
        active=np.ones(len(features), np.bool_),
        histograms=aligned_zeros(leaves, len(binned.edges)),
        noise=np.zeros(layout.NOISE_DRAWS + BYTE, np.float32),
        log2=np.log2(np.arange(BYTE + 1).clip(1)),
        levels=np.empty((threads, 3, scratch), np.int64),
        effects=np.empty((threads, scratch)),
        buckets=aligned_zeros(threads, BYTE),
    )
