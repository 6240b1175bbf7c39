"""Reads a file of any size as a series of tables of bounded size."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from chefboost_like.errors import TableError
from chefboost_like.table.options import Format
from chefboost_like.table.read.body import FileState
from chefboost_like.table.read.content import (
    PARQUET,
    WORKBOOKS,
    encoding_notes,
    encoding_of,
    opened,
    origin_of,
    reading,
)
from chefboost_like.table.read.files import arrow_table, open_parquet, read_content, reading_parquet
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table

BLOCK_BYTES = 24 << 20  # up to three are held at a time
BATCH_ROWS = 1 << 18

# Text up to the first quote that opens a cell and is not closed. The quote in 3" nail opens none.
_OPENS = rb"(?:(?<![^,;|\t\r\n])|(?<=[,;|\t] ))"
_CLOSED = re.compile(rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (_OPENS, _OPENS))


def stream_file(path: str, format: Format, schema: Schema | None) -> Iterator[Table]:
    """At least one table. A workbook, which a sheet's size bounds anyway, is read whole."""
    origin = origin_of(path)
    if row_groups(path) is not None:
        yield from stream_parquet(path, None, format)
        return
    with opened(path) as file:
        first = _next_block(file)
        if len(first) < BLOCK_BYTES or first[:4] in (*WORKBOOKS, PARQUET):
            yield read_content(first + file.read(), origin, format, schema)
        else:
            yield from _stream_text(first, file, origin, format, schema)


def row_groups(path: str) -> list[int] | None:
    """The rows in each row group of a Parquet file. None for any other kind of file."""
    file = Path(path).expanduser()
    if not file.is_file():
        return None
    with reading(path), file.open("rb") as stored:
        start = stored.read(64)
    if not start.startswith(PARQUET) or b"\0" not in start:
        return None
    with reading_parquet(path):
        about = pq.read_metadata(file)
    return [about.row_group(group).num_rows for group in range(about.num_row_groups)]


def stream_parquet(path: str, groups: Sequence[int] | None, format: Format) -> Iterator[Table]:
    with reading_parquet(path), open_parquet(Path(path).expanduser()) as file:
        before = range(groups[0] if groups else 0)
        start = sum(file.metadata.row_group(group).num_rows for group in before)
        done = start
        for group in range(file.num_row_groups) if groups is None else groups:
            for batch in file.iter_batches(BATCH_ROWS, [group], use_threads=False):
                table = arrow_table(pa.Table.from_batches([batch]), path, format)
                yield replace(table, numbers=np.arange(done + 1, done + 1 + len(table)))
                done += len(table)
        if done == start:
            yield arrow_table(file.schema_arrow.empty_table(), path, format)


def _stream_text(
    first: bytes, file: IO[bytes], origin: str, format: Format, schema: Schema | None
) -> Iterator[Table]:
    """Each block is read under the file's own first lines, and so as the whole file would be."""
    head = b""  # the lines down to the header
    state = FileState()
    utf8 = replace(format, encoding="utf-8")
    notes: list[str] = []
    said: set[str] = set()
    blocks = _whole_rows(_as_utf8(first, file, origin, format.encoding, notes))
    for number, (block, is_last) in enumerate(_with_long_end(blocks)):
        state.is_last = is_last
        table = read_content(head + block, origin, utf8, schema, state)
        if number == 0 and state.header:
            head = b"".join(block.splitlines(keepends=True)[: state.header.end])
            block = block[len(head) :]
            utf8 = replace(utf8, separator=table.separator, header=state.header.line)
        state.lines += block.count(b"\n") + block.count(b"\r") - block.count(b"\r\n")
        unsaid = tuple(note for note in (*notes, *table.notes) if note not in said)
        yield replace(table, notes=unsaid)
        said.update(unsaid)


def _with_long_end(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. The last two are joined, so no footer is cut up."""
    waiting: list[bytes] = []
    for block in blocks:
        if len(waiting) == 2:
            yield waiting.pop(0), False
        waiting.append(block)
    yield b"".join(waiting), True


def _next_block(file: IO[bytes]) -> bytes:
    """It runs on to a line's end, since half a character would look like another encoding."""
    return file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)


def _as_utf8(
    block: bytes, file: IO[bytes], origin: str, given: str | None, notes: list[str]
) -> Iterator[bytes]:
    """The encoding is that of the first block that is not plain ASCII."""
    encoding = encoding_of(block, given)
    while encoding == "ascii":
        yield block
        block = _next_block(file)
        if not block:
            return
        encoding = encoding_of(block, given)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        text = decoder.decode(block).encode()
        notes += encoding_notes(text, origin, encoding, given)
        yield text
        while block := file.read(BLOCK_BYTES):
            yield decoder.decode(block).encode()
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
    if rest:
        yield rest


def _last_row_end(text: bytes) -> int:
    """Where the last whole row ends: at a line end that is in no quoted cell.

    If a quote is never closed, any line end is taken, and the reader names the fault.
    """
    ending = b"\n" if b"\n" in text else b"\r"
    last = text.rfind(ending) + 1 if ending == b"\n" else text.rfind(ending, 0, -1) + 1
    cut = last
    while b'"' in text:
        closed = _CLOSED.match(text, 0, cut)
        if not closed or closed.end() == cut:
            break
        cut = text.rfind(ending, 0, closed.end()) + 1
    return cut or last
