"""Replaces a file in one step, so that a crash or a power cut leaves the old one or the new."""

import ctypes
import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# Above this many files, one flush of the whole file system is quicker than a flush of each.
_MANY_FILES = 15
_NAME_LENGTH = 100  # of a file's name within its draft's, which must stay a legal name


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[IO[bytes]]:
    """A draft that takes the path's place once whole. It waits beside the path, or in `drafts`."""
    draft = (drafts or path.parent) / f".{path.name[:_NAME_LENGTH]}.{secrets.token_hex(4)}.part"
    try:
        with draft.open("xb") as file:
            yield file
        flush([draft])
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(PermissionError):  # a folder can be writable and yet not readable
        flush([path.parent])


def flush(paths: list[Path]) -> None:
    """Wait until some files or folders of one file system are on the disk."""
    at_once = sys.platform == "linux" and len(paths) > _MANY_FILES
    for path in paths[:1] if at_once else paths:
        if sys.platform == "win32" and path.is_dir():
            continue  # Windows cannot open a folder
        handle = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            if not at_once:
                os.fsync(handle)
            elif ctypes.CDLL(None, use_errno=True).syncfs(handle):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        except OSError as error:
            if error.errno != errno.EINVAL:  # some network file systems cannot flush a folder
                raise
        finally:
            os.close(handle)
