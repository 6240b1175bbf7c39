"""Steers the kernels: asks them for one tree at a time."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from chefboost_like.arrays import Array, Flags, Ints
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import jobs
from chefboost_like.fit.histogram.allocation import make_arrays
from chefboost_like.fit.histogram.binning import Binned
from chefboost_like.fit.histogram.crew import Crew
from chefboost_like.fit.histogram.layout import RULES
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import NODE, Tree

_LEADING_SHARE, _LEADING_GAIN = 0.1, 20.0  # of the sum of squares, and in noise variances
_DRAWS = 64  # trees whose columns are drawn at a time


class HistogramGrower:
    def __init__(
        self, binned: Binned, scores: Scores, params: TreeParams, seed: list[int], threads: int
    ) -> None:
        self.codes, self.rows, self.search, self.tree = make_arrays(binned, scores, params, threads)
        self.rules, self.scores = self.search.rules[0], scores
        # Small trees take microseconds, and NumPy is slow with records but quick with plain views.
        self._by_name = {name: self.search.rules[name] for name in RULES.names or ()}
        self._node_bytes = self.tree.nodes.view(np.uint8).data
        self._stops, self._values = self.tree.nodes["stop"], self.tree.nodes["value"]
        random = np.random.default_rng(seed)
        self.search.noise[:] = random.gumbel(size=len(self.search.noise))
        self._choices = _column_choices(binned.features, params.feature_fraction, random)
        self._leaders: dict[int, Flags | None] | None = None  # by output; at first, all may lead
        if params.keeps_dominant:
            self._leaders = defaultdict(lambda: np.ones(len(binned.features), np.bool_))
        self.crew = Crew(threads, self.codes, self.rows, self.search, self.tree)

    def grow(self, residuals: Residuals, output: int, row_hessian: float) -> Tree:
        """The kernels hold the residuals' arrays already."""
        rules = self._by_name
        self.search.active[:], rules["seed"][0] = next(self._choices)
        rules["output"][0], rules["row_hessian"][0] = output, row_hessian
        if self._leaders is not None and (leaders := self._leaders[output]) is not None:
            self.search.active[leaders] = True
        self.do_jobs()
        count = rules["node_count"].item()
        nodes = np.ndarray(count, NODE, bytearray(self._node_bytes[: count * NODE.itemsize]))
        if self._leaders is not None:
            self._leaders[output] = self._leading(nodes)
        return Tree(nodes, self.tree.members[: self._stops[count - 1]].copy(), output)

    def _leading(self, nodes: Array) -> Flags | None:
        """The features that explained much of the residuals, if any did.

        A tree without such a feature would take its effect for noise, and fit that.
        """
        figures = ("gradient_scale", "hessian_scale", "variance")
        gradient_scale, hessian_scale, variance = (self._by_name[name].item() for name in figures)
        variance *= hessian_scale / gradient_scale / gradient_scale
        cases = nodes["rows"][0] / self._by_name["rows_per_case"].item()
        much = variance * max(_LEADING_SHARE * cases, _LEADING_GAIN)
        if not nodes["gain"][0] > much / 2:
            return None
        columns = self.search.features["column"]
        return np.bincount(nodes["column"], nodes["gain"], columns.max() + 1)[columns] > much

    def do_jobs(self) -> None:
        """Do every job of one tree."""
        self.crew.run(jobs.MEASURE)

    def sampled_leaves(self) -> Ints:
        self.crew.run(jobs.LABEL)
        return self.rows.cells[self.scores.sampled_rows]

    def add_to_scores(self, tree: Tree) -> None:
        self._values[: len(tree.nodes)] = tree.nodes["value"]
        self.crew.run(jobs.ADD)

    def close(self) -> None:
        self.crew.dismiss()


def _column_choices(
    features: Array, fraction: float, random: np.random.Generator
) -> Iterator[tuple[Flags, int]]:
    """For each tree, the features that it may use and a seed for its noise.

    Each column has its own draws, so one more column that is never split on changes no tree.
    """
    columns = features["column"]
    while True:
        seeds = random.integers(1 << 62, size=_DRAWS).tolist()
        shape = (columns.max(initial=0) + 1, _DRAWS)
        draws = np.random.default_rng(seeds[0]).random(shape)[columns].T
        lowest = draws.min(axis=1, keepdims=True, initial=1.0)
        yield from zip((draws < fraction) | (draws == lowest), seeds, strict=True)
