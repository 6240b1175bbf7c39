"""A file's bytes, and those bytes as UTF-8."""

import gzip
import mmap
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.wording import quoted

Content: TypeAlias = bytes | mmap.mmap

_GZIP = b"\x1f\x8b"
_GLANCE = 1 << 16
_WINDOW = 1 << 20


def load(path: str, origin: str) -> Content:
    """The bytes of a file or of standard input ("-"), unpacked if they are gzip."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else _mapped(Path(path).expanduser())
        return gzip.decompress(data) if data[:2] == _GZIP else data
    except FileNotFoundError:
        raise TableError(f"{origin}: no such file") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TableError(f"{origin} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise TableError(f"{origin} cannot be read: {error.strerror or error}") from None


def _mapped(path: Path) -> Content:
    """Copying a large file into memory would take a third as long as parsing it."""
    with path.open("rb") as file:
        with suppress(OSError, ValueError):  # pipes and empty files cannot be mapped
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def arrow_reader(data: Content, start: int = 0) -> Any:
    """A reader over a copy that Arrow owns.

    Arrow's threads can let go of their input after a read has returned. If Python owned it and
    were shutting down by then, the process would abort.
    """
    import pyarrow as pa

    copy = pa.allocate_buffer(len(data) - start)
    np.frombuffer(copy, np.uint8)[:] = np.frombuffer(data, np.uint8)[start:]
    return pa.BufferReader(copy)


def holds(data: Content, part: bytes) -> bool:
    return data.find(part) >= 0


def line_at(data: Content, offset: int) -> int:
    return data[:offset].count(b"\n") + 1


def as_utf8(data: Content, origin: str, given: str | None) -> tuple[Content, tuple[str, ...]]:
    """The text as UTF-8, and a note if its encoding was a matter of judgement."""
    start = _first_wide_window(data)
    window = (
        data[:_GLANCE] if start is None else data[max(start - _GLANCE, 0) : start + 2 * _WINDOW]
    )
    encoding = given or _encoding_of(window)
    try:
        if start is None and str(window, encoding, "replace").encode() == window:
            return data, ()  # ASCII is UTF-8 already
        text = str(data, encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise OptionError(f"--encoding: {quoted(encoding)} is not a text encoding") from None
    except UnicodeError as error:
        raise TableError(
            f"{origin}, line {line_at(data, getattr(error, 'start', 0))}: this is not {encoding} "
            f"text. Either the file is not a table, or it needs --encoding."
        ) from None
    certain = given or encoding.lower().startswith("utf")
    return text, () if certain else (f"Read {origin} as {encoding}; --encoding names another.",)


def _first_wide_window(data: Content) -> int | None:
    """Where the bytes stop being ASCII, roughly. Only those can tell encodings apart."""
    codes = np.frombuffer(data, np.uint8)
    starts = range(0, len(codes), _WINDOW)
    return next((at for at in starts if codes[at : at + _WINDOW].max() > 127), None)


def _encoding_of(window: bytes) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(window, max_bytes=3 * _WINDOW, encoding_era=era, prefer_superset=True)
    # Text with terminal escape codes in it is given no encoding.
    return found["encoding"] or "utf-8"
