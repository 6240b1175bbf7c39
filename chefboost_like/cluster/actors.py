"""Calls the actors of all workers at once, and makes them again when a worker is lost."""

import logging
import pickle
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from distributed import Client

from chefboost_like.cluster.connection import current_workers, finished, lost, wait_for_workers
from chefboost_like.cluster.rpc import Actor, call_actors
from chefboost_like.cluster.worker import Call, RowActor
from chefboost_like.fit.histogram.binning import BinMapper
from chefboost_like.fit.tables.axes import Axes
from chefboost_like.table.dataset import RowRange

_log = logging.getLogger(__name__)
_ATTEMPTS = 8  # to get one answer; workers that die so often will not stop dying
_RETRY_SECONDS = 0.5  # for the scheduler to learn of a lost worker too
_READ_ONLY = (
    *("error", "find_leaves", "summed_targets", "histogram", "children", "count_measured"),
    *("extent", "sums", "pair_sums", "counts", "word_sums", "word_products", "word_rows"),
)
# Each of these makes the last call of its name needless.
_OVERWRITING = ("sample_residuals", "write_residuals", "sum_gradients", "quantise")
_QUICK = ("partition", "children", "histogram", "error")  # not worth a hop to another thread


class ActorPool:
    """The table in equal shares, one for each worker.

    Every call that changes an actor is kept in a journal. After a loss, Dask computes the missing
    parts again, new actors are made from them, and the journal is played to those.
    """

    def __init__(
        self,
        client: Client,
        mapper: BinMapper,
        axes: Axes,
        parts: list[Any],
        sizes: list[int],
        total: int,
    ) -> None:
        """`parts` are futures of `BinnedRows`. Rows past the first `total` are for validation."""
        self._client = client
        self._mapper = mapper
        self._axes = axes
        self._parts = parts
        self._bounds = [0, *accumulate(sizes)]
        self._total = total
        self._actors: Sequence[Actor] = ()
        self._journals: dict[int, dict[object, Call]] = {}  # by fit
        self._queued: list[Call] = []
        self.traffic = Counter[str]()  # round trips, and bytes to and from one worker

    def tell(self, fit: int, name: str, *arguments: Any) -> None:
        """Queue a call whose result is not needed. It is sent with the next question."""
        self._queued.append((fit, name, arguments))

    def ask(self, fit: int, name: str, *arguments: Any) -> list[Any]:
        """Each actor's result of a call."""
        calls = [*self._queued, (fit, name, arguments)]
        self._queued = []
        for _ in range(_ATTEMPTS):
            try:
                answers = self._send(calls if self._actors else [*self._make_actors(), *calls])
            except OSError:
                self.release()
                time.sleep(_RETRY_SECONDS)
                current_workers(self._client)  # raises if it is the scheduler that is gone
                _log.warning("A worker was lost. Its rows are being read again.")
            else:
                for call in calls:
                    self._record(call)
                return answers
        raise lost("workers keep dying, or cannot be reached from here")

    def release(self) -> None:
        self._actors = ()

    def _record(self, call: Call) -> None:
        fit, name, _ = call
        if name == "close":
            del self._journals[fit]
        elif name not in _READ_ONLY:
            journal = self._journals.setdefault(fit, {})
            key = name if name in _OVERWRITING else object()
            journal.pop(key, None)
            journal[key] = call

    def _make_actors(self) -> list[Call]:
        """Make an actor on each worker, and return the calls that bring them up to date."""
        client = self._client
        rows = self._bounds[-1]
        finished(client, self._parts)
        workers = list(wait_for_workers(client).items())[:rows]
        submit = partial(client.submit, RowActor, actor=True, allow_other_workers=True, pure=False)
        futures = []
        for number, (address, threads) in enumerate(workers):
            start = rows * number // len(workers)
            stop = rows * (number + 1) // len(workers)
            parts = []
            spans = []
            for part, (first, end) in zip(self._parts, pairwise(self._bounds), strict=True):
                if first < stop and end > start:
                    parts.append(part)
                    spans.append(slice(max(start - first, 0), stop - first))
            share = RowRange(start, stop - start, self._total)
            arguments = (self._mapper, self._axes, share, threads, spans, *parts)
            futures.append(submit(*arguments, workers=[address]))
        holders = client.who_has(finished(client, futures))
        if not all(holders.get(future.key) for future in futures):
            raise ConnectionError("an actor's worker is gone")
        self._actors = [(holders[future.key][0], future) for future in futures]
        return [call for journal in self._journals.values() for call in journal.values()]

    def _send(self, calls: list[Call]) -> list[Any]:
        if self._client.status != "running":
            raise lost("its scheduler is gone")
        message = pickle.dumps(calls)
        inline = all(name in _QUICK for _, name, _ in calls)
        replies = call_actors(self._client, self._actors, "run", message, inline=inline)
        self.traffic.update(round_trips=1, bytes=len(message) + len(replies[0]))
        return [pickle.loads(reply) for reply in replies]
