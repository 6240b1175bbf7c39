"""A stretch of the table's rows on one worker, and the jobs that the client orders on them."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.cluster.parts import Part
from chefboost_like.fit.base import Plan
from chefboost_like.fit.histogram import jobs
from chefboost_like.fit.histogram.binning import BinMapper, Binned
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.scores import Scores
from chefboost_like.table.dataset import RowRange
from chefboost_like.threads import usable_threads
from chefboost_like.training.folds import Fold, deal

# A booster's number; "open", "close", or a method of its shift or sheet; and the arguments.
type Order = tuple[int, str, tuple[Any, ...]]


class Station:
    """A Dask actor. Its rows come from parts that Dask can compute again if the worker dies."""

    def __init__(
        self,
        scheme: BinMapper,
        places: RowRange,
        threads: int,
        spans: Sequence[slice],
        *parts: Part,
    ) -> None:
        threads = usable_threads(threads)
        self._part = Part.joined(parts, spans)
        self._binned = scheme.binned(self._part.narrow, self._part.wide, threads)
        self._places, self._threads = places, threads
        self._shifts: dict[int, Shift] = {}

    def obey(self, message: bytes) -> bytes:
        """Carry out some orders, and return their answers."""
        answers: list[Any] = []
        for booster, name, arguments in pickle.loads(message):
            if name == "open":
                self._open(booster, *arguments)
            elif name == "close":
                self._shifts.pop(booster).grower.close()
            else:
                shift = self._shifts[booster]
                answers.append(
                    getattr(shift if hasattr(shift, name) else shift.sheet, name)(*arguments)
                )
        return pickle.dumps(answers)

    def __del__(self) -> None:
        for shift in getattr(self, "_shifts", {}).values():
            shift.grower.close()

    def _open(self, booster: int, plan: Plan, fold: Fold | None) -> None:
        part, places, is_training = self._part, self._places, None
        if fold:
            numbers = np.arange(places.first, places.first + places.count)
            ranks = part.ranks[0] if len(part.ranks) else numbers
            is_training = (
                deal(ranks, fold.count, plan.seed) != fold.number
                if fold.share
                else numbers < places.total
            )
        weight = part.weight[0] if len(part.weight) else None
        scores = part.scores if len(part.scores) else None
        sheet = Scores(part.target, weight, plan.loss, places, is_training, scores)
        self._shifts[booster] = Shift(sheet, self._binned, plan, self._threads)


class Shift:
    """One booster's work at a station. Each method is one job of the tuned grower."""

    def __init__(self, sheet: Scores, binned: Binned, plan: Plan, threads: int) -> None:
        self.sheet = sheet
        self.grower = HistogramGrower(binned, sheet, plan.params, [0], threads)

    def measure(self, output: int, active: bytes) -> tuple[float, float, int]:
        """The sums of gradient sizes and of hessians, and the count of learning rows."""
        grower = self.grower
        grower.rules["output"], grower.search.active[:] = output, np.frombuffer(active, np.bool_)
        self._do(jobs.MEASURE)
        gradients, hessians = grower.rows.sums.sum(axis=0).tolist()
        return gradients, hessians, self._count(0)

    def quantise(self, gradient_scale: float, hessian_scale: float) -> None:
        rules = self.grower.rules
        rules["gradient_scale"], rules["hessian_scale"] = gradient_scale, hessian_scale
        self._do(jobs.QUANTISE)

    def partition(self, node: int, yes: int, feature: int, marks: bytes) -> tuple[int, int]:
        """The counts of learning rows on the two sides."""
        search, depths = self.grower.search, self.grower.search.states["depth"]
        search.splits["feature"][0, node], depths[yes : yes + 2] = feature, depths[node] + 1
        self.grower.rows.goes_yes[: len(marks)] = np.frombuffer(marks, np.uint8)
        self._do(jobs.PARTITION, node, yes)
        return self._count(yes), self._count(yes + 1)

    def tally(self, node: int) -> bytes:
        self._do(jobs.TALLY, node)
        tallies = self.grower.rows.tallies
        whole = tallies.sum(axis=0).tobytes()
        tallies.fill(0)
        return whole

    def add(self, output: int, nodes: bytes) -> None:
        self.grower.rules["output"] = output
        self._plant(nodes)
        self._do(jobs.ADD)

    def sampled_leaves(self, nodes: bytes) -> Ints:
        self._plant(nodes)
        return self.grower.sampled_leaves()

    def _plant(self, nodes: bytes) -> None:
        room = self.grower.tree.nodes
        room.view(np.uint8)[: len(nodes)] = np.frombuffer(nodes, np.uint8)
        self.grower.rules["node_count"] = len(nodes) // room.itemsize

    def _do(self, job: int, node: int = 0, other: int = 0) -> None:
        self.grower.crew.run(job, node, other, jobs.ONE_JOB)

    def _count(self, node: int) -> int:
        spans = self.grower.rows.spans
        return sum(stop - start for start, stop in spans[: len(spans) // 2, node].tolist())
