"""The client's scores, tables' passes and grower, for rows that are on the workers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.cluster.actors import ActorPool
from chefboost_like.fit.histogram import helper_threads as jobs
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.losses import Loss
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.rows import Scales, TableRows, Term
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import RowRange


class RemoteScores(Scores):
    """Scores with no rows of their own, which ask the workers and join their answers."""

    def __init__(self, actors: ActorPool, fit: int, loss: Loss, rows: int) -> None:
        super().__init__(np.empty(0), None, loss, RowRange(0, 0, rows))
        self.tell = partial(actors.tell, fit)
        self.ask = partial(actors.ask, fit)

    def write_residuals(self, median_size: float) -> None:
        self.tell("write_residuals", median_size)

    def sample_residuals(self) -> tuple[Floats, Floats]:
        return self._joined("sample_residuals")

    def summed_targets(self) -> tuple[Floats, Floats]:
        return self._joined("summed_targets")

    def fill(self, output: int, score: float) -> None:
        self.tell("fill", output, score)

    def error(self, all_rows: bool = False) -> tuple[float, float]:
        total, weight = np.sum(self.ask("error", all_rows), axis=0).tolist()
        return total, weight

    def count_measured(self) -> int:
        return sum(self.ask("count_measured"))

    def _joined(self, method: str) -> tuple[Floats, Floats]:
        values, weights = zip(*self.ask(method), strict=True)
        return np.concatenate(values), np.concatenate(weights)


class RemoteTableRows(TableRows):
    """The tables' passes with no rows of their own. The workers' sums are added."""

    scores: RemoteScores

    def extent(self) -> tuple[int, float, float]:
        counts, gradients, hessians = zip(*self.scores.ask("extent"), strict=True)
        return sum(counts), max(gradients), max(hessians)

    def sums(self, term: Term, scales: Scales) -> Floats:
        return np.sum(self.scores.ask("sums", term, scales), axis=0)

    def pair_sums(self, pairs: Sequence[tuple[int, int]], scales: Scales) -> Floats:
        return np.sum(self.scores.ask("pair_sums", pairs, scales), axis=0)

    def counts(self, term: Term) -> Floats:
        return np.sum(self.scores.ask("counts", term), axis=0)

    def add(self, term: Term, steps: Floats) -> None:
        self.scores.tell("add", term, steps)

    def word_sums(self, column: int, scales: Scales) -> Floats:
        return np.sum(self.scores.ask("word_sums", column, scales), axis=0)

    def word_products(self, column: int, vectors: Floats, scales: Scales) -> Floats:
        return np.sum(self.scores.ask("word_products", column, vectors, scales), axis=0)

    def word_rows(self, column: int) -> Floats:
        return np.sum(self.scores.ask("word_rows", column), axis=0)

    def add_words(self, column: int, steps: Floats) -> None:
        self.scores.tell("add_words", column, steps)

    def add_table(self, table: Tree) -> None:
        self.scores.tell("add_table", table)


class RemoteGrower(HistogramGrower):
    """The tuned grower with no rows of its own. It searches, and the workers do the other jobs."""

    scores: RemoteScores

    def run_jobs(self) -> None:
        job = jobs.SUM
        node = other = 0
        fetched: dict[int | None, Sequence[bytes]] = {}
        while job != jobs.DONE:
            if job == jobs.SUM:
                arguments = (self.context["output"].item(), self.tree.active.tobytes())
                *sums, count = np.sum(self.scores.ask("sum_gradients", *arguments), axis=0)
                self.rows.block_sums[0] = sums
                self.rows.spans[0, 0, 1] = count
            elif job == jobs.QUANTISE:
                scales = self.tree.context[["gradient_scale", "hessian_scale"]].item()
                self.scores.tell("quantise", *scales)
            elif job == jobs.HISTOGRAM:
                histograms = fetched.get(node) or self.scores.ask("histogram", node)
                self.rows.histograms[0] = sum(np.frombuffer(each, np.int64) for each in histograms)
            else:
                fetched = self._partition(node, other)
            job, node, other = self.threads.run(jobs.NO_ROWS, job, node, other)

    def sampled_leaves(self) -> Ints:
        nodes = self.tree.nodes[: self.context["node_count"].item()]
        return np.concatenate(self.scores.ask("find_leaves", nodes.tobytes()))

    def add_to_scores(self, tree: Tree) -> None:
        self.scores.tell("add_tree", tree.output, tree.nodes.tobytes())

    def _partition(self, node: int, yes: int) -> dict[int | None, Sequence[bytes]]:
        """Split a node, and fetch in the same trip the histograms of its likely smaller child."""
        split = self.tree.splits[0, node]
        feature = int(split["feature"])
        codes = self.rows.codes.bundles["size"][self.tree.features["bundle"][feature]]
        self.scores.tell("partition", node, yes, feature, self.rows.goes_yes[:codes].tobytes())
        is_deepest = self.tree.states["depth"][node] + 1 == self.context["max_depth"].item()
        wanted = None
        if not is_deepest and yes + 2 < len(self.tree.nodes):
            wanted = yes if split["yes_is_lighter"] else yes + 1
        counts, histograms = zip(*self.scores.ask("children", yes, wanted), strict=True)
        self.rows.spans[0, yes : yes + 2, 1] = np.sum(counts, axis=0)
        return {wanted: histograms}
