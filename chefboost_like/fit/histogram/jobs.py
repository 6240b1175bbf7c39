"""The work that threads share, and how they share it.

A tree needs about a hundred short jobs, too short to hand over through Python. So helpers wait
inside a kernel and watch a board. Each job has one task per thread. A thread claims its own task
first and then any that is still free, so a helper that has no core delays nobody.
"""

from chefboost_like.arrays import Array
from chefboost_like.compiled.intrinsics import (
    atomic_load,
    atomic_store,
    compare_and_swap,
    give_way,
)
from chefboost_like.compiled.jit import subroutine
from chefboost_like.fit.histogram.layout import LINE

MEASURE, QUANTISE, PARTITION, TALLY, SEARCH, ADD, LABEL, DONE = range(8)

# How far one call goes. On a cluster the rows and the search are in different processes.
WHOLE_TREE = 0
ONE_JOB = 1  # where the rows are
NO_ROWS = 2  # where the search is: the job's results are given, and it stops at the next on rows

# The board's first line holds the latest job. Task t has line t + 1, which holds the numbers of
# the last job in which it was claimed and of the last in which it was finished.
NUMBER, JOB, NODE, OTHER, ALONE, UNDER_WAY = range(6)
_CLAIMED, _FINISHED = range(2)
_SPINS = 2000  # looks at the board before a waiting thread offers its core to others


@subroutine
def post(board: Array, job: int, node: int, other: int) -> int:
    board[JOB], board[NODE], board[OTHER] = job, node, other
    atomic_store(board, NUMBER, board[NUMBER] + 1)
    return board[NUMBER]


@subroutine
def claim(board: Array, task: int, number: int) -> bool:
    place = (task + 1) * LINE + _CLAIMED
    return atomic_load(board, place) < number and compare_and_swap(board, place, number - 1, number)


@subroutine
def finish(board: Array, task: int, number: int) -> None:
    atomic_store(board, (task + 1) * LINE + _FINISHED, number)


@subroutine
def await_tasks(board: Array, number: int) -> None:
    for line in range(LINE, len(board), LINE):
        spins = 0
        while atomic_load(board, line + _FINISHED) != number:
            spins += 1
            if spins > _SPINS:
                give_way()


@subroutine
def await_job(board: Array, last: int) -> int:
    """The number of a job after `last`, or 0 if none comes soon or no help is wanted.

    While a tree is under way the wait has no limit, since a helper that left would not be woken
    before the next tree.
    """
    spins = 0
    while not atomic_load(board, ALONE) and (spins < 2 * _SPINS or atomic_load(board, UNDER_WAY)):
        spins += 1
        number = atomic_load(board, NUMBER)
        if number != last:
            return number
        if spins > _SPINS:
            give_way()
    return 0
