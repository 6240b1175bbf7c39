"""The threads that help to grow a tree, and how they share its jobs.

A tree needs about a hundred short jobs, too short to hand over through Python. So helpers wait
inside a kernel and watch an array of signals. Each job has one task per thread. A thread claims its
own task first and then any that is still free, so a helper that has no core delays nobody.
"""

import threading
import time
from typing import Any

from chefboost_like.arrays import Array
from chefboost_like.compiled.intrinsics import atomic_load, atomic_store, compare_and_swap, give_way
from chefboost_like.compiled.jit import bound, subroutine
from chefboost_like.fit.histogram.layout import LINE, aligned_zeros

SUM, QUANTISE, PARTITION, HISTOGRAM, SEARCH, ADD_TO_SCORES, FIND_LEAVES, DONE = range(8)

# How far one call goes. On a cluster the rows and the search are in different processes.
WHOLE_TREE = 0
ONE_JOB = 1  # where the rows are
NO_ROWS = 2  # where the search is: the job's results are given, and it stops at the next on rows

# The signals' first cache line holds the latest job. Task t has line t + 1, which holds the numbers
# of the last job in which it was claimed and of the last in which it was finished.
NUMBER, _JOB, _NODE, _OTHER, _ALONE, UNDER_WAY = range(6)
_CLAIMED, _FINISHED = range(2)

_SPINS = 2000  # looks at the signals before a waiting thread offers its core to others
_TRIAL_TREES = 4  # grown the other way, to compare; the first only warms the caches
_TREES_PER_TRIAL = 48  # so many, that trials of the slower way cost little
_SLOW_SECONDS = 0.004  # with a tree this slow, help always pays


class HelperThreads:
    """Runs a kernel's jobs on the calling thread, with helpers beside it.

    Between trees a helper watches the signals for a moment, and then sleeps until it is woken.

    On short jobs helpers can cost more than they save, by how far apart the cores are and how
    busy. So now and then a few trees are timed the other way, and the faster way is kept. The
    trees are the same either way.
    """

    def __init__(self, threads: int, kernel: Any, *arrays: Any) -> None:
        self._signals = aligned_zeros((threads + 1) * LINE)
        self._arguments = (self._signals, *arrays)
        self._kernel = bound(kernel, 0, 0, 0, 0, 0, *self._arguments)
        self._is_closed = False
        self._seconds: list[float] = []
        self._wakeups = {thread: threading.Event() for thread in range(1, threads)}
        self._helpers = [
            threading.Thread(target=self._help, args=item, daemon=True)
            for item in self._wakeups.items()
        ]
        for helper in self._helpers:
            helper.start()

    def run(self, mode: int, job: int, node: int = 0, other: int = 0) -> tuple[int, int, int]:
        """Do a job and as many more as the mode says. Return the next job and its nodes."""
        for wakeup in self._wakeups.values():
            if not wakeup.is_set() and not self._signals[_ALONE]:
                wakeup.set()
        start = time.perf_counter()
        following = self._kernel(0, mode, job, node, other, *self._arguments)
        if self._helpers and mode == WHOLE_TREE:
            self._choose_faster_way(time.perf_counter() - start)
        return following

    def close(self) -> None:
        self._is_closed = True
        self._signals[_ALONE] = True
        for wakeup, helper in zip(self._wakeups.values(), self._helpers, strict=True):
            wakeup.set()
            helper.join()

    def _choose_faster_way(self, seconds: float) -> None:
        times = self._seconds
        times.append(seconds)
        is_slow = seconds > _SLOW_SECONDS and not self._signals[_ALONE]
        if len(times) == _TREES_PER_TRIAL or (len(times) == _TRIAL_TREES and is_slow):
            times.clear()
        trial_is_over = len(times) == 2 * _TRIAL_TREES
        trial_failed = trial_is_over and sum(times[1:_TRIAL_TREES]) < sum(times[_TRIAL_TREES + 1 :])
        if len(times) == _TRIAL_TREES or trial_failed:
            self._signals[_ALONE] = not self._signals[_ALONE]

    def _help(self, thread: int, wakeup: threading.Event) -> None:
        while True:
            self._kernel(thread, ONE_JOB, 0, 0, 0, *self._arguments)
            wakeup.clear()
            if self._is_closed:
                return
            wakeup.wait()


@subroutine
def post(signals: Array, job: int, node: int, other: int) -> int:
    """Offer a job to all threads, and return its number."""
    signals[_JOB] = job
    signals[_NODE] = node
    signals[_OTHER] = other
    atomic_store(signals, NUMBER, signals[NUMBER] + 1)
    return signals[NUMBER]


@subroutine
def posted(signals: Array) -> tuple[int, int, int]:
    return signals[_JOB], signals[_NODE], signals[_OTHER]


@subroutine
def claim(signals: Array, task: int, number: int) -> bool:
    index = (task + 1) * LINE + _CLAIMED
    is_free = atomic_load(signals, index) < number
    return is_free and compare_and_swap(signals, index, number - 1, number)


@subroutine
def finish(signals: Array, task: int, number: int) -> None:
    atomic_store(signals, (task + 1) * LINE + _FINISHED, number)


@subroutine
def await_tasks(signals: Array, number: int) -> None:
    for line in range(LINE, len(signals), LINE):
        spins = 0
        while atomic_load(signals, line + _FINISHED) != number:
            spins += 1
            if spins > _SPINS:
                give_way()


@subroutine
def await_job(signals: Array, last: int) -> int:
    """The number of a job after `last`, or 0 if none comes soon or no help is wanted.

    While a tree is under way the wait has no limit, since a helper that left would not be woken
    before the next tree.
    """
    spins = 0
    while spins < 2 * _SPINS or atomic_load(signals, UNDER_WAY):
        if atomic_load(signals, _ALONE):
            break
        spins += 1
        number = atomic_load(signals, NUMBER)
        if number != last:
            return number
        if spins > _SPINS:
            give_way()
    return 0
