"""The loop's sheet and grower, for rows that are at stations."""

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.cluster.stations import Stations
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import jobs
from chefboost_like.fit.histogram.binning import Binned
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.losses import Loss
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import RowRange


class RemoteScores(Scores):
    """Scores with no rows of their own, which ask the workers and join their answers."""

    def __init__(self, stations: Stations, booster: int, loss: Loss, rows: int) -> None:
        super().__init__(np.empty(0), None, loss, RowRange(0, 0, rows))
        self._stations = stations
        self._booster = booster

    def write_residuals(self, median_size: float) -> None:
        self._stations.tell(self._booster, "write_residuals", median_size)

    def sample_residuals(self) -> tuple[Floats, Floats]:
        return self._joined("sample_residuals")

    def summed_targets(self) -> tuple[Floats, Floats]:
        return self._joined("summed_targets")

    def fill(self, output: int, score: float) -> None:
        self._stations.tell(self._booster, "fill", output, score)

    def error(self, all_rows: bool = False) -> tuple[float, float]:
        total, mass = np.sum(self._stations.ask(self._booster, "error", all_rows), axis=0).tolist()
        return total, mass

    def _joined(self, method: str) -> tuple[Floats, Floats]:
        values, weights = zip(*self._stations.ask(self._booster, method), strict=True)
        return np.concatenate(values), np.concatenate(weights)


class RemoteGrower(HistogramGrower):
    """The tuned grower with no rows of its own. It searches, and the stations do the other jobs."""

    def __init__(
        self,
        stations: Stations,
        booster: int,
        empty: Binned,
        scores: Scores,
        params: TreeParams,
        seed: list[int],
    ) -> None:
        super().__init__(empty, scores, params, seed, 1)
        self._stations = stations
        self._booster = booster
        self._tallied: dict[int, list[bytes]] = {}  # ahead of need, with the last partition

    def do_jobs(self) -> None:
        job, node, other = jobs.MEASURE, 0, 0
        while job != jobs.DONE:
            if job == jobs.MEASURE:
                self._measure()
            elif job == jobs.QUANTISE:
                scales = self.rules[["gradient_scale", "hessian_scale"]].item()
                self._stations.tell(self._booster, "quantise", *scales)
            elif job == jobs.TALLY:
                tallies = self._tallied.pop(node, None) or self._stations.ask(
                    self._booster, "tally", node
                )
                self.rows.tallies[0] = sum(np.frombuffer(tally, np.int64) for tally in tallies)
            else:
                self._partition(node, other)
            job, node, other = self.crew.run(job, node, other, jobs.NO_ROWS)

    def sampled_leaves(self) -> Ints:
        nodes = self.tree.nodes[: self.rules["node_count"]].tobytes()
        return np.concatenate(self._stations.ask(self._booster, "sampled_leaves", nodes))

    def add_to_scores(self, tree: Tree) -> None:
        self._stations.tell(self._booster, "add", tree.output, tree.nodes.tobytes())

    def close(self) -> None:
        super().close()
        self._stations.tell(self._booster, "close")

    def _measure(self) -> None:
        arguments = int(self.rules["output"]), self.search.active.tobytes()
        *sums, count = np.sum(self._stations.ask(self._booster, "measure", *arguments), axis=0)
        self.rows.sums[0], self.rows.spans[0, 0], self._tallied = sums, (0, count), {}

    def _partition(self, node: int, yes: int) -> None:
        """Ask in the same trip for the tally of the side that is likely the smaller."""
        split = self.search.splits[0, node]
        size = self.codes.groups["size"][self.search.features["bundle"][split["feature"]]]
        order = "partition", node, yes, int(split["feature"]), self.rows.goes_yes[:size].tobytes()
        is_deepest = self.search.states["depth"][node] + 1 == self.rules["max_depth"]
        if is_deepest or yes + 2 == len(self.tree.nodes):
            counts = self._stations.ask(self._booster, *order)
        else:
            likely = yes if split["yes_is_lighter"] else yes + 1
            self._stations.tell(self._booster, *order)
            answers = self._stations.ask(self._booster, "tally", likely, answers=2)
            counts, self._tallied = [a[0] for a in answers], {likely: [a[1] for a in answers]}
        self.rows.spans[0, yes : yes + 2, 1] = np.sum(counts, axis=0)
