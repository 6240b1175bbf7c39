"""The helper threads of one grower."""

import threading
import time
from typing import Any

from chefboost_like.compiled.jit import bound
from chefboost_like.fit.histogram import jobs
from chefboost_like.fit.histogram.growth import work
from chefboost_like.fit.histogram.layout import LINE, on_lines

_PROBE = 4  # trees grown the other way, to compare; the first only warms the caches
_ROUND = 48  # trees from one probe to the next
_LONG = 0.004  # seconds: with a tree this slow, help always pays


class Crew:
    """Runs jobs on some arrays on the calling thread, with helpers beside it.

    Between trees a helper watches the board for a moment, and then sleeps until it is woken.

    On short jobs helpers can cost more than they save, by how far apart the cores are and how
    busy. So now and then a few trees are timed the other way, and the faster way is kept. The
    trees are the same either way.
    """

    def __init__(self, threads: int, *arrays: Any) -> None:
        self._board = on_lines((threads + 1) * LINE)
        self._arguments = (self._board, *arrays)
        self._work = bound(work, 0, 0, 0, 0, 0, *self._arguments)
        self._alone, self._dismissed = threads == 1, False
        self._seconds: list[float] = []
        self._bells = [threading.Event() for _ in range(1, threads)]
        self._helpers = [
            threading.Thread(target=self._help, args=[thread], daemon=True)
            for thread in range(1, threads)
        ]
        for helper in self._helpers:
            helper.start()

    def run(
        self, job: int, node: int = 0, other: int = 0, mode: int = jobs.WHOLE_TREE
    ) -> tuple[int, int, int]:
        if not self._alone:
            for bell in self._bells:
                if not bell.is_set():
                    bell.set()
        start = time.perf_counter()
        following = self._work(0, mode, job, node, other, *self._arguments)
        if self._helpers and job == jobs.MEASURE and mode == jobs.WHOLE_TREE:
            self._review(time.perf_counter() - start)
        return following

    def dismiss(self) -> None:
        self._dismissed = True
        self._board[jobs.ALONE] = True
        for bell in self._bells:
            bell.set()
        for helper in self._helpers:
            helper.join()

    def _review(self, seconds: float) -> None:
        times = self._seconds
        times.append(seconds)
        is_long = len(times) == _PROBE and seconds > _LONG and not self._alone
        if is_long or len(times) == _ROUND:
            times.clear()
        was_faster = len(times) == 2 * _PROBE and sum(times[1:_PROBE]) < sum(times[_PROBE + 1 :])
        if len(times) == _PROBE or was_faster:
            self._board[jobs.ALONE] = self._alone = not self._alone

    def _help(self, thread: int) -> None:
        bell = self._bells[thread - 1]
        while True:
            self._work(thread, jobs.ONE_JOB, 0, 0, 0, *self._arguments)
            bell.clear()
            if self._dismissed:
                return
            bell.wait()
