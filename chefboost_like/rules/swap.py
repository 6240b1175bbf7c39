"""Replaces some files of a folder so that a crash or a power cut leaves the old set or the new.

    1. The new files are written in a hidden staging folder inside the folder, and flushed.
    2. A commit file appears there. While it exists, the staged files are the model.
    3. __init__.py becomes a stand-in that imports the staged package.
    4. The old files are removed, and the staged ones are linked into their place.
    5. The commit file is removed, and then the staging folder.

The next run repeats steps 3 to 5 if it finds a commit file. No folder is renamed and nothing
outside is touched, so this works on a mount point and in a container image's lower layer.
"""

import filecmp
import json
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from chefboost_like.errors import FolderError
from chefboost_like.table.atomic import flush, replacing

_log = logging.getLogger(__name__)

_STAGING = ".boost-new"
_LOCK = ".boost-lock"
_COMMIT = ".commit"  # lists the old files
_TEMPORARY = ".temporary"
_PACKAGE = "__init__.py"
_MANIFEST = "model.json"
_STAND_IN = f'''\
"""A run is replacing this folder's files, or was stopped while it did. The next one finishes that.

Until then, the whole model is in {_STAGING}.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent / "{_STAGING}")]
__file__ = str(Path(__path__[0], "{_PACKAGE}"))
exec(compile(Path(__file__).read_bytes(), __file__, "exec"))
'''.encode()


@contextmanager
def staging_in(folder: Path, *, force: bool = False) -> Iterator[Path]:
    """An empty staging folder, for one run at a time. `force` is for `_check_not_edited`."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _log.warning("Another run is writing %s. Waiting for it to finish.", folder)
        lock.acquire()
    try:
        if _is_committed(folder) and not force:
            _check_not_edited(folder)
        _tidy(folder)
        (folder / _STAGING).mkdir()
        try:
            yield folder / _STAGING
        finally:
            _tidy(folder)
    finally:
        with suppress(OSError):
            # Safe while held: a run that locks an unlinked file notices, and locks a new one.
            (folder / _LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty


def commit(folder: Path, outdated: Collection[str]) -> None:
    """Make the staged files the model. They replace the `outdated` ones as `staging_in` ends."""
    staging = folder / _STAGING
    flush([*staging.iterdir(), staging, folder])
    with suppress(OSError):  # the parent may be read-only, and then the folder is not new
        flush([folder.parent])
    try:
        with replacing(staging / _COMMIT) as file:
            file.write(json.dumps(sorted(outdated)).encode())
    except OSError:
        if not _is_committed(folder):  # or else only a flush failed, which `_move_in` repeats
            raise


def live_copy(folder: Path) -> Path:
    """Where the files of the folder's model are."""
    return folder / _STAGING if _is_committed(folder) else folder


def read_live(folder: Path, name: str) -> bytes:
    """A file of the folder's model, read again if a run moved the model meanwhile."""
    while True:
        before = _state(folder)
        try:
            content = (before[0] / name).read_bytes()
        except OSError:
            if _state(folder) == before:
                raise
        else:
            if live_copy(folder) == before[0]:
                return content


def _state(folder: Path) -> tuple[Path, int]:
    return live_copy(folder), folder.stat().st_mtime_ns


def _is_committed(folder: Path) -> bool:
    return (folder / _STAGING / _COMMIT).exists()


def _tidy(folder: Path) -> None:
    """Finish a replacement that was committed, and drop one that was not."""
    if _is_committed(folder):
        try:
            _move_in(folder)
        except OSError as error:
            raise FolderError(
                f"The new model is whole in {folder / _STAGING}, where load finds it, but its "
                f"files could not be moved up into {folder}: {error}. The next run will do that."
            ) from error
    if (folder / _STAGING).exists():
        # Leftovers do no harm here, and stop the next run before it trains.
        shutil.rmtree(folder / _STAGING, ignore_errors=True)


def _staged(folder: Path) -> set[str]:
    with os.scandir(folder / _STAGING) as entries:
        return {entry.name for entry in entries if entry.name[0] != "." and entry.is_file()}


def _replaced(folder: Path) -> set[str]:
    """The folder's files that the committed model leaves no place for."""
    outdated = json.loads((folder / _STAGING / _COMMIT).read_bytes())
    return {path.name for path in folder.iterdir()} & {*outdated, *_staged(folder)}


def _move_in(folder: Path) -> None:
    staging = folder / _STAGING
    flush([staging])
    (staging / _TEMPORARY).unlink(missing_ok=True)
    with replacing(folder / _PACKAGE, drafts=staging) as file:
        file.write(_STAND_IN)

    # The manifest goes first and returns last. An import that is under way checks that it stayed.
    (folder / _MANIFEST).unlink(missing_ok=True)
    replaced = _replaced(folder)
    for name in replaced - {_PACKAGE}:
        (folder / name).unlink()
    # Python trusts bytecode whose source has the same size and second, so it goes too.
    for path in folder.glob("__pycache__/*"):
        if f"{path.name.partition('.')[0]}.py" in replaced:
            with suppress(PermissionError):
                path.unlink(missing_ok=True)
    for names in (_staged(folder) - {_MANIFEST, _PACKAGE}, [_MANIFEST], [_PACKAGE]):
        _place(folder, names)
    (staging / _COMMIT).unlink()
    flush([staging])


def _place(folder: Path, names: Collection[str]) -> None:
    """Put staged files into the folder, each in one step, and keep the staged set whole."""
    staging = folder / _STAGING
    temporary = staging / _TEMPORARY
    for name in names:
        with suppress(OSError):
            os.link(f"{staging}/{name}", f"{folder}/{name}")
            continue
        try:  # the name is taken, as by the stand-in
            os.link(staging / name, temporary)
        except OSError:  # the file system has no hard links
            shutil.copyfile(staging / name, temporary)
            flush([temporary])
        temporary.replace(folder / name)
    flush([folder])


def _check_not_edited(folder: Path) -> None:
    """Refuse to finish a stopped run's replacement over a file that was changed since."""
    staging = folder / _STAGING
    committed = (staging / _COMMIT).stat().st_mtime_ns
    for name in sorted(_replaced(folder)):
        path = folder / name
        if path.lstat().st_mtime_ns <= committed or path.read_bytes() == _STAND_IN:
            continue
        if not (staging / name).exists() or not filecmp.cmp(path, staging / name, shallow=False):
            raise FolderError(
                f"{path} was edited after a run had stopped while replacing the folder's files. "
                "Move it elsewhere, or overwrite it with --force."
            )
