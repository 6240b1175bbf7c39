"""How many threads to use, and a way to spread coarse work over them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def usable_threads(wanted: int | None) -> int:
    """The threads asked for, or all, but never more than this process has cores."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(wanted or cores, cores)


def spread[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """Map over threads that end with the call, so that a later fork inherits none."""
    if threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
