"""Reads a file of any size as a series of tables of bounded size."""

import codecs
import gzip
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from chefboost_like.errors import TableError
from chefboost_like.table.content import GZIP, encoding_notes, encoding_of, reading
from chefboost_like.table.files import WORKBOOKS, parquet_table, read_content, reading_parquet
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table

BLOCK_BYTES = 1 << 25
BATCH_ROWS = 1 << 18

# Text up to the first quote that opens a cell and is not closed. The quote in 3" nail opens none.
_OPENS = rb"(?:(?<![^,;|\t\r\n])|(?<=[,;|\t] ))"
_CLOSED = re.compile(rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (_OPENS, _OPENS))


def stream_file(path: str, format: Format, schema: Schema | None) -> Iterator[Table]:
    """At least one table. A workbook, which a sheet's size bounds anyway, is read whole."""
    origin = "standard input" if path == "-" else path
    if row_groups(path) is not None:
        yield from stream_parquet(path, None, format)
        return
    with reading(origin), ExitStack() as stack:
        file: Any = sys.stdin.buffer
        if path != "-":
            file = stack.enter_context(Path(path).expanduser().open("rb"))
        file = file if hasattr(file, "peek") else io.BufferedReader(file)
        if file.peek(2)[:2] == GZIP:
            file = stack.enter_context(gzip.open(file))
        first = _next_block(file)
        if len(first) < BLOCK_BYTES or first[:4] in (*WORKBOOKS, b"PAR1"):
            yield read_content(first + file.read(), origin, format, schema)
        else:
            yield from _stream_text(first, file, origin, format, schema)


def row_groups(path: str) -> list[int] | None:
    """The rows in each row group of a Parquet file. None for any other kind of file."""
    file = Path(path).expanduser()
    if not file.is_file():
        return None
    with reading(path), file.open("rb") as opened:
        start = opened.read(64)
    if not start.startswith(b"PAR1") or b"\0" not in start:
        return None
    import pyarrow.parquet as pq

    with reading_parquet(path):
        about = pq.read_metadata(file)
    return [about.row_group(group).num_rows for group in range(about.num_row_groups)]


def stream_parquet(path: str, groups: Sequence[int] | None, format: Format) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading_parquet(path), pq.ParquetFile(Path(path).expanduser(), pre_buffer=False) as file:
        before = range(groups[0] if groups else 0)
        start = done = sum(file.metadata.row_group(group).num_rows for group in before)
        for group in range(file.num_row_groups) if groups is None else groups:
            for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False):
                table = parquet_table(pa.Table.from_batches([batch]), path, format)
                yield replace(table, numbers=np.arange(done + 1, done + 1 + len(table)))
                done += len(table)
        if done == start:
            yield parquet_table(file.schema_arrow.empty_table(), path, format)


def _stream_text(
    first: bytes, file: IO[bytes], origin: str, format: Format, schema: Schema | None
) -> Iterator[Table]:
    """Each block is read under the file's own first lines, and so as the whole file would be."""
    head: bytes | None = None  # the lines up to the first row
    passed, said = 0, set[str]()  # the count of lines after those so far, and the notes
    utf8 = replace(format, encoding="utf-8")
    notes: list[str] = []
    for block in _whole_rows(_as_utf8(first, file, origin, format.encoding, notes)):
        table = read_content((head or b"") + block, origin, utf8, schema, passed)
        if head is None and len(table):
            assert table.numbers is not None
            head = b"".join(block.splitlines(keepends=True)[: table.numbers[0] - 1])
            block, utf8 = block[len(head) :], replace(utf8, separator=table.separator)
        passed += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
        unsaid = tuple(note for note in (*notes, *table.notes) if note not in said)
        yield replace(table, notes=unsaid)
        said.update(unsaid)


def _next_block(file: IO[bytes]) -> bytes:
    """It runs on to a line's end, since half a character would look like another encoding."""
    return file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)


def _as_utf8(
    block: bytes, file: IO[bytes], origin: str, given: str | None, notes: list[str]
) -> Iterator[bytes]:
    """The encoding is that of the first block that is not plain ASCII."""
    while block and (encoding := encoding_of(block, given)) == "ascii":
        yield block
        block = _next_block(file)
    if not block:
        return
    notes += encoding_notes(origin, encoding, given)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while block:
            yield decoder.decode(block).encode()
            block = file.read(BLOCK_BYTES)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise TableError(f"{origin} is not {encoding} text throughout. Give --encoding.") from None


def _whole_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        text = rest + block
        cut = _last_row_end(text)
        rest = text[cut:]
        if cut:
            yield text[:cut]
    if rest.strip():
        yield rest


def _last_row_end(text: bytes) -> int:
    """Where the last whole row ends: at a line end that is in no quoted cell.

    If a quote is never closed, any line end is taken, and the reader names the fault.
    """
    ending = b"\n" if b"\n" in text else b"\r"
    # Blank lines go with the next block, since the reader drops those that end a file.
    last = cut = text.rfind(ending, 0, len(text.rstrip())) + 1
    while b'"' in text and (closed := _CLOSED.match(text, 0, cut)) and closed.end() < cut:
        cut = text.rfind(ending, 0, closed.end()) + 1
    cut = cut or last
    filled = len(text[:cut].rstrip(b"\r\n"))
    return text.find(ending, filled, cut) + 1 if filled else 0
