"""Sends orders to all stations at once, and sets them up again when a worker is lost."""

import logging
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from chefboost_like.cluster.connection import check_scheduler, finished, lost, workers_of
from chefboost_like.cluster.rpc import Actor, call_actors
from chefboost_like.cluster.station import Order, Station
from chefboost_like.fit.histogram.binning import BinMapper
from chefboost_like.table.dataset import RowRange

_log = logging.getLogger(__name__)
_ATTEMPTS = 8  # to set up and get one answer
_READS = ("error", "sampled_leaves", "summed_targets", "tally")  # these change nothing
# Each of these makes the last of its name needless.
_REPLACED = ("sample_residuals", "write_residuals", "measure", "quantise")
_QUICK = ("partition", "tally", "error")  # too short to be worth a hop to another thread


@dataclass
class Traffic:
    round_trips: int = 0
    bytes: int = 0  # to and from one station


class Stations:
    """The table in equal stretches, one for each worker.

    Every order that changes a station is kept in a journal. After a loss, Dask computes the
    missing parts again, new stations are made from them, and the journal is played to those.
    """

    def __init__(
        self,
        client: Client,
        scheme: BinMapper,
        parts: Sequence[Any],
        sizes: Sequence[int],
        total: int,
    ) -> None:
        """Rows past the first `total` are for validation."""
        self._client, self._scheme, self._parts, self._total = client, scheme, parts, total
        self._bounds = np.cumsum([0, *sizes]).tolist()
        self._actors: list[Actor] = []
        self._journals: dict[int, dict[object, Order]] = {}
        self._waiting: list[Order] = []
        self.traffic = Traffic()

    def tell(self, booster: int, name: str, *arguments: Any) -> None:
        """An order whose answer is not needed yet. It goes with the next question."""
        self._waiting.append((booster, name, arguments))

    def ask(self, booster: int, name: str, *arguments: Any, answers: int = 1) -> list[Any]:
        """Each station's answer, or a list of its `answers` to the last so many orders."""
        orders, self._waiting = [*self._waiting, (booster, name, arguments)], []
        for _ in range(_ATTEMPTS):
            try:
                replies = self._send(orders if self._actors else [*self._set_up(), *orders])
                break
            except OSError:
                self.release()
                time.sleep(0.5)  # for the scheduler to learn of it too
                check_scheduler(self._client)
                _log.warning("A worker was lost. Its rows are being read again.")
        else:
            raise lost("workers keep dying, or cannot be reached from here")
        for order in orders:
            self._record(order)
        return [reply[-1] if answers == 1 else reply[-answers:] for reply in replies]

    def release(self) -> None:
        self._actors = []

    def _record(self, order: Order) -> None:
        booster, name, _ = order
        if name == "close":
            del self._journals[booster]
        elif name not in _READS:
            journal = self._journals.setdefault(booster, {})
            key = name if name in _REPLACED else object()
            journal.pop(key, None)
            journal[key] = order

    def _set_up(self) -> list[Order]:
        """Make the stations, and return the orders that bring them up to date."""
        client = self._client
        rows = self._bounds[-1]
        finished(client, self._parts)
        workers = list(workers_of(client).items())[:rows]
        futures = []
        for number, (address, threads) in enumerate(workers):
            start, stop = rows * number // len(workers), rows * (number + 1) // len(workers)
            ends = zip(self._parts, self._bounds, self._bounds[1:], strict=False)
            cut = [
                (p, slice(max(start - a, 0), stop - a))
                for p, a, b in ends
                if a < stop and b > start
            ]
            places = RowRange(start, stop - start, self._total)
            where = {
                "workers": [address],
                "allow_other_workers": True,
                "actor": True,
                "pure": False,
            }
            parts, spans = zip(*cut, strict=True)
            futures.append(
                client.submit(Station, self._scheme, places, threads, spans, *parts, **where)
            )
        homes = client.who_has(finished(client, futures))
        if not all(homes.get(future.key) for future in futures):
            raise ConnectionError("a station's worker is gone")
        self._actors = [(homes[future.key][0], future) for future in futures]
        return [order for journal in self._journals.values() for order in journal.values()]

    def _send(self, orders: list[Order]) -> list[list[Any]]:
        if self._client.status != "running":
            raise lost("its scheduler is gone")
        message = pickle.dumps(orders)
        inline = all(name in _QUICK for _, name, _ in orders)
        replies = call_actors(self._client, self._actors, "obey", message, inline=inline)
        self.traffic.round_trips += 1
        self.traffic.bytes += len(message) + len(replies[0])
        return [pickle.loads(reply) for reply in replies]
