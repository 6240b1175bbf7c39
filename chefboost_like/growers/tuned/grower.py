"""Steers the kernels: asks them for one tree at a time."""

from collections.abc import Iterator

import numpy as np

from chefboost_like.arrays import Array, Flags, Ints
from chefboost_like.growers.base import Limits, Slate
from chefboost_like.growers.tuned import jobs
from chefboost_like.growers.tuned.allocation import make_arrays
from chefboost_like.growers.tuned.binning import Binned
from chefboost_like.growers.tuned.crew import Crew
from chefboost_like.model.tree import NODE, Tree

_DRAWS = 64  # trees whose columns are drawn at a time


class TunedGrower:
    def __init__(
        self, binned: Binned, slate: Slate, limits: Limits, seed: list[int], threads: int
    ) -> None:
        self.codes, self.rows, self.search, self.tree = make_arrays(binned, slate, limits, threads)
        self.rules, self.slate = self.search.rules[0], slate
        random = np.random.default_rng(seed)
        self.search.noise[:] = random.gumbel(size=len(self.search.noise))
        self._choices = _column_choices(binned.features, limits.feature_fraction, random)
        self.crew = Crew(threads, self.codes, self.rows, self.search, self.tree)

    def grow(self, output: int, row_hessian: float) -> Tree:
        rules = self.rules
        self.search.active[:], rules["seed"] = next(self._choices)
        rules["output"], rules["row_hessian"] = output, row_hessian
        self.do_jobs()
        # NumPy copies records field by field, and bytes at once.
        nodes = bytearray(self.tree.nodes[: rules["node_count"]].view(np.uint8))
        copied = np.frombuffer(nodes, NODE)
        return Tree(copied, self.tree.members[: copied["stop"][-1]].copy(), output)

    def do_jobs(self) -> None:
        """Do every job of one tree."""
        self.crew.run(jobs.MEASURE)

    def sampled_leaves(self) -> Ints:
        self.crew.run(jobs.LABEL)
        return self.rows.cells[self.slate.sample]

    def add(self, tree: Tree) -> None:
        self.tree.nodes["value"][: len(tree.nodes)] = tree.nodes["value"]
        self.crew.run(jobs.ADD)

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        """One row of each leaf in each shard, which differs from tree to tree."""
        leaves = tree.leaves
        start, stop = self.rows.spans[: len(self.rows.tallies), leaves].transpose(2, 0, 1)
        filled = stop > start
        leaves = np.broadcast_to(leaves, start.shape)[filled]
        places = start[filled] + self.rules["seed"] % (stop - start)[filled]
        depths = self.search.states["depth"][leaves]
        return self.rows.order[np.where(depths, depths & 1, 2), places], leaves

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
