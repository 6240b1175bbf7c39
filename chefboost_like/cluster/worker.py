"""One worker's share of the rows, and the jobs that the client asks for on them."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.cluster.preprocessing import BinnedRows
from chefboost_like.fit.base import Plan
from chefboost_like.fit.histogram import helper_threads as jobs
from chefboost_like.fit.histogram.binning import BinMapper
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.axes import Axes
from chefboost_like.fit.tables.rows import LocatedRows, TableRows
from chefboost_like.table.dataset import RowRange
from chefboost_like.threads import usable_threads
from chefboost_like.training.folds import VALIDATION, Fold, deal

# A fit's number; "open", or a method of the fit's scores, table rows or grower; and the arguments.
type Call = tuple[int, str, tuple[Any, ...]]


class RowActor:
    """A Dask actor. Its rows come from parts that Dask can compute again if the worker dies."""

    def __init__(
        self,
        mapper: BinMapper,
        axes: Axes,
        share: RowRange,
        threads: int,
        spans: Sequence[slice],
        *parts: Any,
    ) -> None:
        self._fits: dict[int, _Fit] = {}
        self._share = share
        self._threads = usable_threads(threads)
        self._rows = BinnedRows.joined(parts, spans)
        self._binned = mapper.binned(self._rows.narrow, self._rows.wide, self._threads)
        self._located = LocatedRows(axes, self._rows.features, share.count)

    def run(self, message: bytes) -> bytes:
        """Make some calls, and return the last one's result."""
        for fit, name, arguments in pickle.loads(message):
            if name == "open":
                self._open(fit, *arguments)
            else:
                owner = self._fits.pop(fit) if name == "close" else self._fits[fit].owner_of(name)
                result = getattr(owner, name)(*arguments)
        return pickle.dumps(result)

    def __del__(self) -> None:
        for fit in self._fits.values():
            fit.close()

    def _open(self, fit: int, plan: Plan, fold: Fold | None, axes: Axes | None) -> None:
        """A fold by time has its own `axes`."""
        rows = self._rows
        is_training = None
        is_measured = None
        if fold and fold.period:
            is_training, is_measured = fold.period.split(rows.features)
        elif fold:
            numbers = self._share.first + np.arange(self._share.count)
            if fold == VALIDATION:
                is_training = numbers < self._share.total
            else:
                ranks = numbers if rows.ranks is None else rows.ranks
                is_training = deal(ranks, fold.count, plan.seed) != fold.number
        scores = Scores(
            rows.target, rows.weight, plan.loss, self._share, is_training, rows.scores, is_measured
        )
        located = self._located
        if axes is not None:
            located = LocatedRows(axes, rows.features, self._share.count)
        make_grower = partial(WorkerGrower, self._binned, scores, plan.params, [0], self._threads)
        self._fits[fit] = _Fit(TableRows(located, scores), make_grower)


class _Fit:
    """One fit's scores, and what works on them. A grower is made only if a tree is asked for."""

    def __init__(self, table_rows: TableRows, make_grower: Callable[[], WorkerGrower]) -> None:
        self._table_rows = table_rows
        self._make_grower = make_grower
        self._grower: WorkerGrower | None = None

    def owner_of(self, method: str) -> object:
        for owner in (self._table_rows, self._table_rows.scores):
            if hasattr(owner, method):
                return owner
        self._grower = self._grower or self._make_grower()
        return self._grower

    def close(self) -> None:
        if self._grower:
            self._grower.close()


class WorkerGrower(HistogramGrower):
    """Does the tuned grower's jobs on rows, one at a time. The client searches for the splits."""

    def sum_gradients(self, output: int, active: bytes) -> tuple[float, float, int]:
        """The sums of gradient sizes and of hessians, and the count of training rows."""
        self.context["output"][0] = output
        self.tree.active[:] = np.frombuffer(active, np.bool_)
        self.threads.run(jobs.ONE_JOB, jobs.SUM)
        gradients, hessians = self.rows.block_sums.sum(axis=0).tolist()
        return gradients, hessians, self._row_count(0)

    def quantise(self, gradient_scale: float, hessian_scale: float) -> None:
        self.context["gradient_scale"][0] = gradient_scale
        self.context["hessian_scale"][0] = hessian_scale
        self.threads.run(jobs.ONE_JOB, jobs.QUANTISE)

    def partition(self, node: int, yes: int, feature: int, goes_yes: bytes) -> None:
        self.tree.splits["feature"][0, node] = feature
        self.tree.states["depth"][yes : yes + 2] = self.tree.states["depth"][node] + 1
        self.rows.goes_yes[: len(goes_yes)] = np.frombuffer(goes_yes, np.uint8)
        self.threads.run(jobs.ONE_JOB, jobs.PARTITION, node, yes)

    def children(self, yes: int, wanted: int | None) -> tuple[list[int], bytes]:
        """The training rows on each side of a split, and the histogram of the `wanted` side."""
        counts = [self._row_count(yes), self._row_count(yes + 1)]
        return counts, self.histogram(wanted) if wanted else b""

    def histogram(self, node: int) -> bytes:
        self.threads.run(jobs.ONE_JOB, jobs.HISTOGRAM, node)
        whole = self.rows.histograms.sum(axis=0).tobytes()
        self.rows.histograms.fill(0)
        return whole

    def add_tree(self, output: int, nodes: bytes) -> None:
        self.context["output"][0] = output
        self._set_nodes(nodes)
        self.threads.run(jobs.ONE_JOB, jobs.ADD_TO_SCORES)

    def find_leaves(self, nodes: bytes) -> Ints:
        self._set_nodes(nodes)
        return self.sampled_leaves()

    def _set_nodes(self, nodes: bytes) -> None:
        self._node_bytes[: len(nodes)] = nodes
        self.context["node_count"][0] = len(nodes) // self.tree.nodes.itemsize

    def _row_count(self, node: int) -> int:
        shards = self.rows.spans[: len(self.rows.histograms), node]
        return sum(stop - start for start, stop in shards.tolist())
