"""Replaces some files of a folder all at once, so that a crash leaves the old or the new set.

    1. The new files are written in a hidden twin beside the folder.
    2. Everything in the folder that is to stay is hard-linked into the twin.
    3. The two directories are exchanged in one system call. The new files are now live.
    4. The original directory is brought up to date and exchanged back, so that it keeps its
       identity: its permissions, and any shell or editor that has it open.

The twin never holds the only copy of anything, so a crashed run's twin can simply be removed.
"""

import ctypes
import logging
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_log = logging.getLogger(__name__)
_HERE, _EXCHANGE = -100, 2  # AT_FDCWD, and RENAME_EXCHANGE on Linux or RENAME_SWAP on macOS


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.boost-{role}")


@contextmanager
def twin_of(folder: Path) -> Iterator[Path]:
    """An empty twin, for one run at a time. Whatever happens, it is gone afterwards."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock, twin = FileLock(_beside(folder, "lock")), _beside(folder, "new")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _log.warning("Another run is writing %s. Waiting for it to finish.", folder)
        lock.acquire()
    try:
        _tidy(folder)
        twin.mkdir()
        yield twin
    finally:
        with suppress(OSError):
            _tidy(folder)
            # Safe while held: a run that locks an unlinked file notices, and locks a new one.
            Path(lock.lock_file).unlink()
        lock.release()


def live_copy(folder: Path) -> Path:
    """Where the folder's files are: aside, if a run died between the renames of `_exchange`."""
    aside = _beside(folder.resolve(), "old") if not folder.exists() else folder
    return aside if aside.is_dir() else folder


def swap_in(twin: Path, folder: Path, outdated: Collection[str]) -> None:
    """Put the twin's files into the folder and drop the `outdated` ones, as one step."""
    if not folder.exists():
        twin.rename(folder)
        return
    fresh = [entry.name for entry in twin.iterdir()]
    dropped = {*outdated, *fresh}
    for entry in folder.iterdir():
        if entry.name in dropped:
            continue
        if entry.is_dir() and not entry.is_symlink():
            stale = _bytecode_of(dropped) if entry.name == "__pycache__" else None
            shutil.copytree(entry, twin / entry.name, True, stale, _link)
        else:
            _link(entry, twin / entry.name)
    shutil.copymode(folder, twin)
    _exchange(twin, folder)
    with suppress(OSError):  # the new model is in place even if this part fails
        cached = [entry.name for entry in twin.glob("__pycache__/*")]
        for name in _bytecode_of(dropped)("", cached):
            (twin / "__pycache__" / name).unlink()
        for name in dropped:
            (twin / name).unlink(missing_ok=True)
        for name in fresh:
            _link(folder / name, twin / name)
        _exchange(twin, folder)


def _bytecode_of(sources: Collection[str]) -> Callable[[str, list[str]], list[str]]:
    """Python trusts bytecode whose source has the same size and second, so it goes with it."""
    return lambda _, names: [name for name in names if f"{name.split('.')[0]}.py" in sources]


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError, NotImplementedError:  # the file system has no hard links
        shutil.copy2(source, target, follow_symlinks=False)


def _exchange(twin: Path, folder: Path) -> None:
    if _exchange_at_once(os.fsencode(twin), os.fsencode(folder)):
        return
    aside = folder.rename(_beside(folder, "old"))
    twin.rename(folder)
    aside.rename(twin)


def _exchange_at_once(first: bytes, second: bytes) -> bool:
    """False where the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    system = ctypes.CDLL(None)
    if hasattr(system, "renameat2"):
        return system.renameat2(_HERE, first, _HERE, second, _EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(first, second, _EXCHANGE) == 0


def _tidy(folder: Path) -> None:
    """Undo what a run that stopped midway left beside the folder."""
    aside = _beside(folder, "old")
    if aside.exists() and not folder.exists():
        aside.rename(folder)
    for leftover in (aside, _beside(folder, "new")):
        if leftover.exists():
            for inner, _, _ in os.walk(leftover):
                Path(inner).chmod(0o700)  # a copy of a read-only folder cannot be emptied
            shutil.rmtree(leftover)
