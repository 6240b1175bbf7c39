"""Races: each side runs in turn, several times, and the median ratio is reported."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

from data import HERE
from remote import Timed

PAUSE = 0.02  # seconds for a peer's idle threads to stop spinning before the next side runs


def race(*sides: Callable[[], object], rounds: int = 5) -> tuple[list[float], list[object]]:
    """Each side's median seconds, and its last result."""
    seconds = [[] for _ in sides]
    results = [None] * len(sides)
    for _ in range(rounds):
        for index, side in enumerate(sides):
            time.sleep(PAUSE)
            run = _timed(side)
            seconds[index].append(run.seconds)
            results[index] = run.result
    return [median(times) for times in seconds], results


def _timed(side: Callable[[], object]) -> Timed:
    """A side that runs in another process gives its own time."""
    start = time.perf_counter()
    result = side()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)


def python(*args: object, **more) -> str:
    """Run a new Python process that can import the benchmark modules, and return its output."""
    command = [sys.executable, *map(str, args)]
    return subprocess.run(
        command, cwd=HERE, check=True, capture_output=True, text=True, **more
    ).stdout


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def head(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
