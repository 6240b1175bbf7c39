"""A file's bytes, and those bytes as UTF-8."""

import gzip
import io
import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
lazy import chardet
lazy import pyarrow as pa

from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.options import FREELY_UNPACKED_BYTES, MAX_LINE_BYTES, MAX_UNPACKING
from chefboost_like.wording import quoted

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1"

# Chosen on the tables of tests/table/saved_texts.py. The Central European, Baltic and Thai code
# pages are left out, because each is then also chosen for Western files: £3 becomes Ł3.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1254", "cp1251", "koi8-r", "cp1253", "cp1255", "cp1256"),
    *("cp932", "euc-jp", "gb18030", "cp950", "euc-kr"),
)
# Text is sampled in pieces of 64 kB. Each ends at a byte that is no part of a longer character.
_PIECE = re.compile(rb".{1,65536}[0-9@-\xff]*", re.DOTALL)
_SAMPLED_PIECES = 4  # chardet scores only 16 kB of words
_LETTERS = re.compile(rb"(?:[\x80-\xff][0-9]?|[@-~])+")  # in GB18030, a digit can end a letter
# A little English settles close calls for the Western code page. With none, a lone £ is taken for
# Cyrillic. With a dozen words, as a file's own may be, 男 is taken for Western.
_WESTERN_PRIOR = b"table of values"
_CHUNK_BYTES = 1 << 20  # read between two checks of the limits
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD_BREAK = re.compile(r'[\x00-\x20",;|]')
_WORD_REACH = 20  # characters shown on each side of one that is not ASCII


def origin_of(path: str) -> str:
    return "standard input" if path == "-" else path


def load(path: str) -> bytes:
    """All the bytes that `opened` gives."""
    whole = io.BytesIO()
    with opened(path) as file:
        shutil.copyfileobj(file, whole, _CHUNK_BYTES)
    return whole.getvalue()


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """A file or standard input ("-"), unpacked if it is gzip. Reading past a limit raises."""
    origin = origin_of(path)
    with reading(origin), ExitStack() as stack:
        source = sys.stdin.buffer
        if path != "-":
            source = stack.enter_context(Path(path).expanduser().open("rb"))
        if is_same_file(source, sys.stdout):
            raise TableError(f"{origin} is also where the output is sent. Send it elsewhere.")
        stored = _Counted(source)
        file: Any = io.BufferedReader(stored)
        if file.peek().startswith(GZIP):
            unpacked = stack.enter_context(gzip.open(file))
            file = _checked(unpacked, lambda read: check_unpacking(stored.size, read.size, origin))
        if not file.peek().startswith((*WORKBOOKS, PARQUET)):
            file = _checked(file, lambda read: _check_line(read.line_size, origin))
        yield file


class _Counted(io.RawIOBase):
    """Counts the bytes that are read from a file, and calls `check` after each chunk."""

    def __init__(self, file: Any, check: Callable[[_Counted], None] | None = None) -> None:
        self._file = file
        self._check = check
        self.size = 0
        self.line_size = 0  # since the last line ending

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._file.read(min(len(buffer), _CHUNK_BYTES))
        buffer[: len(chunk)] = chunk
        self.size += len(chunk)
        ending = chunk.rfind(b"\n")
        ending = max(ending, chunk.rfind(b"\r", ending + 1))
        if ending < 0:
            self.line_size += len(chunk)
        else:
            self.line_size = len(chunk) - ending - 1
        if self._check:
            self._check(self)
        return len(chunk)


def _checked(file: Any, check: Callable[[_Counted], None]) -> IO[bytes]:
    return io.BufferedReader(_Counted(file, check))


def check_unpacking(packed: int, unpacked: int, origin: str) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, MAX_UNPACKING * packed):
        raise TableError(
            f"{origin} unpacks to more than the limit of {MAX_UNPACKING} times its size. "
            f"If it is a real table, give it as plain CSV."
        )


def _check_line(size: int, origin: str) -> None:
    if size > MAX_LINE_BYTES:
        raise TableError(f"{origin} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes")


def is_same_file(first: Path | IO[Any], second: Path | IO[Any]) -> bool:
    """Whether two paths or open streams are one file on disk. A terminal or a pipe is none."""
    try:
        one, other = map(_status, (first, second))
    except OSError, ValueError, AttributeError:  # not there, closed, or a stream in memory
        return False
    return stat.S_ISREG(one.st_mode) and os.path.samestat(one, other)


def _status(file: Path | IO[Any]) -> os.stat_result:
    return file.expanduser().stat() if isinstance(file, Path) else os.fstat(file.fileno())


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
    copy = pa.allocate_buffer(len(data) - start)
    np.frombuffer(copy, np.uint8)[:] = np.frombuffer(data, np.uint8)[start:]
    return pa.BufferReader(copy)


def line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def encoding_of(data: bytes, given: str | None) -> str:
    found = given
    if not found:
        guess = chardet.detect(_sample(data), include_encodings=_ENCODINGS, max_bytes=sys.maxsize)
        found = guess["encoding"]
    try:
        "".encode(found or "utf-8")
    except LookupError:
        raise OptionError(f"--encoding: {quoted(found)} is not a text encoding") from None
    return found or "utf-8"  # text with terminal escape codes in it is given none


def _sample(data: bytes) -> bytes:
    """The distinct words that are not ASCII, since the rest of a table would drown them."""
    if b"\0" in data:  # UTF-16, UTF-32 and binary files cannot be cut into words
        return data
    pieces = (found[0] for found in _PIECE.finditer(data))
    telling = islice((piece for piece in pieces if not piece.isascii()), _SAMPLED_PIECES)
    words = dict.fromkeys(_LETTERS.findall(b"\n".join(telling)))
    foreign = [word for word in words if not word.isascii()]
    return b"\n".join([_WESTERN_PRIOR, *foreign, b""])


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
    return text, encoding_notes(text, origin, encoding, given)


def encoding_notes(text: bytes, origin: str, encoding: str, given: str | None) -> tuple[str, ...]:
    """A note that shows a word of the UTF-8 `text`, so that a wrong choice is plain to see."""
    if given or encoding.lower().startswith(("utf", "ascii")):
        return ()
    word = quoted(_first_foreign_word(text.decode()))
    return (f"Read {origin} as {encoding}, which gives {word}; --encoding names another.",)


def _first_foreign_word(text: str) -> str:
    found = _NOT_ASCII.search(text)
    index = found.start() if found else 0
    before = _WORD_BREAK.split(text[max(index - _WORD_REACH, 0) : index])[-1]
    after = _WORD_BREAK.split(text[index : index + _WORD_REACH])[0]
    return before + after
