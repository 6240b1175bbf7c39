"""The helper threads of one grower."""

import threading
from collections.abc import Callable

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.growers.tuned import jobs
from chefboost_like.growers.tuned.layout import LINE


class Crew:
    """Runs `work(thread, job, board)` on the calling thread, with helpers beside it.

    Between trees a helper waits on the board for a moment, and then sleeps until it is woken.
    """

    def __init__(self, threads: int, work: Callable[[int, int, Array], None]) -> None:
        self._work = work
        self._board = np.zeros((threads + 1) * LINE, np.int64)
        self._bells = [threading.Event() for _ in range(threads - 1)]
        self._helpers: list[threading.Thread] = []

    def run(self, job: int) -> None:
        for bell in self._bells:
            if not bell.is_set():
                bell.set()
        self._work(0, job, self._board)
        # Helpers start after the first job, so that none is held up by its compilation.
        while len(self._helpers) < len(self._bells):
            helper = threading.Thread(target=self._help, args=[len(self._helpers) + 1], daemon=True)
            helper.start()
            self._helpers.append(helper)

    def dismiss(self) -> None:
        self._board[jobs.DISMISSED] = 1
        for bell in self._bells:
            bell.set()
        for helper in self._helpers:
            helper.join()

    def _help(self, thread: int) -> None:
        bell = self._bells[thread - 1]
        while True:
            self._work(thread, jobs.MEASURE, self._board)
            bell.clear()
            if self._board[jobs.DISMISSED]:
                return
            bell.wait()
