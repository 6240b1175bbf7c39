"""How many threads to use, and a way to spread coarse work over them."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path, PurePosixPath

lazy import pyarrow as pa

_MEMBERSHIP = Path("/proc/self/cgroup")  # lines of `id:controllers:group`
_CGROUPS = Path("/sys/fs/cgroup")


def usable_threads(wanted: int | None) -> int:
    """The threads asked for, or all, but never more than this process has cores or quota for."""
    cores = min([_visible_cores(), *_cpu_quotas()])
    return min(wanted or cores, cores)


def limit_reading_threads(wanted: int | None = None) -> None:
    """Arrow has one pool for a process, so only a command may size it."""
    threads = max(usable_threads(wanted), 1)
    if threads < _visible_cores():
        pa.set_cpu_count(min(threads, pa.cpu_count()))


def parallel_map[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """Map over threads that end with the call, so that a later fork inherits none."""
    if threads == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def _visible_cores() -> int:
    return os.process_cpu_count() or 1


@cache
def _cpu_quotas() -> list[int]:
    """The quota, in cores, of each cgroup that holds this process and has one.

    `joblib.cpu_count` reads only the top group, so it misses the quota of a systemd unit or a
    batch job. Importing it would also add a fifth to a short run.
    """
    try:
        lines = os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines()
    except OSError:  # not Linux
        return []
    quotas = []
    for line in lines:
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        # A container may see its own group at the top, under a name that leads nowhere.
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                quotas.append(_quota(_CGROUPS / folder, "cpu.max"))
            elif "cpu" in controllers.split(","):  # version 1
                files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                quotas.append(_quota(_CGROUPS / "cpu" / folder, *files))
    return [quota for quota in quotas if quota]


def _quota(folder: Path, *files: str) -> int | None:
    """The files hold a time and a period. With no quota, the time is `max` or -1."""
    try:
        text = " ".join((folder / file).read_text() for file in files)
        time, period = map(int, text.split())
    except OSError, ValueError:
        return None
    return math.ceil(time / period) if time > 0 else None
