"""A file's bytes, and those bytes as UTF-8."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.wording import quoted

GZIP = b"\x1f\x8b"


def load(path: str, origin: str) -> bytes:
    """The bytes of a file or of standard input ("-"), unpacked if they are gzip."""
    with reading(origin):
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
        return gzip.decompress(data) if data[:2] == GZIP else data


@contextmanager
def reading(origin: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise TableError(f"{origin}: no such file") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TableError(f"{origin} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise TableError(f"{origin} cannot be read: {error.strerror or error}") from None


def arrow_reader(data: bytes, start: int = 0) -> Any:
    """A reader over a copy that Arrow owns.

    Arrow's threads can let go of their input after a read has returned. If Python owned it and
    were shutting down by then, the process would abort.
    """
    import pyarrow as pa

    copy = pa.allocate_buffer(len(data) - start)
    np.frombuffer(copy, np.uint8)[:] = np.frombuffer(data, np.uint8)[start:]
    return pa.BufferReader(copy)


def line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def encoding_of(data: bytes, given: str | None) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = given or chardet.detect(data, encoding_era=era, max_bytes=sys.maxsize)["encoding"]
    try:
        "".encode(found or "utf-8")
    except LookupError:
        raise OptionError(f"--encoding: {quoted(found)} is not a text encoding") from None
    return found or "utf-8"  # text with terminal escape codes in it is given none


def as_utf8(data: bytes, origin: str, given: str | None) -> tuple[bytes, tuple[str, ...]]:
    """The text as UTF-8, and a note if its encoding was a matter of judgement."""
    encoding = encoding_of(data, given)
    try:
        is_utf8_already = encoding == "ascii" and not given
        text = data if is_utf8_already else data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise TableError(
            f"{origin}, line {line_at(data, getattr(error, 'start', 0))}: this is not {encoding} "
            f"text. Either the file is not a table, or it needs --encoding."
        ) from None
    return text, encoding_notes(origin, encoding, given)


def encoding_notes(origin: str, encoding: str, given: str | None) -> tuple[str, ...]:
    certain = given or encoding.lower().startswith(("utf", "ascii"))
    return () if certain else (f"Read {origin} as {encoding}; --encoding names another.",)
