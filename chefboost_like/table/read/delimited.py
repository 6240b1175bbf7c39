"""Text with separators, as a Table."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched, islice
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv as arrow_csv

from chefboost_like.errors import TableError
from chefboost_like.table.options import MAX_CELL_LENGTH, Format
from chefboost_like.table.read import header
from chefboost_like.table.read.body import FileState, is_level, tidy, too_many_fields
from chefboost_like.table.read.content import arrow_reader, line_at
from chefboost_like.table.read.header import HeadRow, default_names
from chefboost_like.table.schema import Column, Schema
from chefboost_like.table.table import Table, check_width
from chefboost_like.wording import counted

_SEPARATORS = "\t;|,"  # a tie goes to the mark that is rarer inside cells
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_NO_TABLE = re.compile(rb'\s*(%PDF-|<\?xml|<!doctype|<html|\{\s*"|\[\s*[\[{]|\{\\rtf)', re.I)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_ASIDE = ("# ", "```")  # a remark, or the fence around text copied from Markdown
_BLOCK_BYTES = 1 << 22
_BATCH_ROWS = 20_000  # held as Python strings at one time
_MOST_SURPLUS = 100  # empty fields beyond the header that are still worth Arrow's columns


@dataclass(frozen=True)
class _Text:
    """A file's UTF-8 bytes under one separator."""

    data: bytes
    origin: str
    separator: str
    passed: int  # lines of the file between the header and these rows

    def place(self, line: int) -> str:
        return f"{self.origin}, line {line + self.passed}"

    def lines(self) -> Iterator[str]:
        return (line[0].decode() for line in _LINE.finditer(self.data))

    def records(self, skip: int = 0) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, last line and fields of each row."""
        reader = csv.reader(
            islice(self.lines(), skip, None), delimiter=self.separator, skipinitialspace=True
        )
        end = skip
        try:
            for fields in reader:
                line = end + 1
                end = skip + reader.line_num
                yield line, end, fields
        except csv.Error:
            raise self.too_long(end + 1) from None

    def too_long(self, line: int) -> TableError:
        return TableError(
            f"{self.place(line)}: a cell is longer than the limit of "
            f"{MAX_CELL_LENGTH:,} characters, or its opening quote is never closed"
        )

    def head(self, from_line: int) -> list[HeadRow]:
        """The first filled rows."""
        records = self.records(max(from_line - 1, 0))
        return header.head(HeadRow(line, end, header.trimmed(row)) for line, end, row in records)


def read_delimited(
    data: bytes, origin: str, format: Format, schema: Schema | None, state: FileState
) -> Table:
    _check_is_text(data, origin)
    passed = state.lines
    separators = format.separator or _SEPARATORS
    if declared := _SEP_LINE.match(data):
        data = data[declared.end() :]
        separators = format.separator or declared[1].decode()
    if not re.search(rb"\S", data):
        raise TableError(f"{origin} is empty: no rows")
    if not data.endswith((b"\n", b"\r")):
        data = data.removesuffix(b"\x1a") + b"\n"  # DOS ends a file with this mark
    keys = header.model_keys(schema)
    text, rows, index = _best_layout(
        [_Text(data, origin, mark, passed) for mark in separators], keys, format
    )
    check_width(len(rows[index].cells), origin)
    names, skip, notes = header.read_header(rows, index, schema, format.header, f"{origin}, line")
    state.header = HeadRow(rows[index].line if skip else 0, skip, names)
    unnamed = _read_regular(text, skip, len(names))
    unnamed = unnamed or _read_irregular(text, skip, len(names), schema)
    lines = cache(data.splitlines)
    unnamed = replace(unnamed, format=format, notes=notes + unnamed.notes)
    return tidy(
        unnamed, names, schema, lambda line: bool(lines()[line - passed - 1].strip()), state
    )


def _check_is_text(data: bytes, origin: str) -> None:
    nul = data.find(b"\0")
    if nul >= 0 or _NO_TABLE.match(data):
        why = f"line {line_at(data, nul)} holds a NUL byte" if nul >= 0 else "it is markup or JSON"
        raise TableError(
            f"{origin} is not a table: {why}. Give delimited text (CSV), an Excel workbook or a "
            f"Parquet file; if it is text in an unusual encoding, give --encoding."
        )


def _best_layout(
    texts: list[_Text], keys: frozenset[str], format: Format
) -> tuple[_Text, list[HeadRow], int]:
    """The separator under which the first rows are most like a table, its rows and its header."""
    layouts: list[tuple[_Text, list[HeadRow], int]] = []
    faults = []
    for text in texts:
        try:
            if rows := text.head(format.header or 0):
                layouts.append((text, rows, header.find_header(rows, keys, format.header)))
        except TableError as fault:  # a wide row is one huge cell under the wrong separator
            faults.append(fault)
    if not layouts:
        where = f" from line {format.header}" if format.header else ""
        raise faults[-1] if faults else TableError(f"{texts[0].origin} is empty{where}: no rows")
    best = max(layouts, key=lambda layout: _fitness(keys, *layout))
    if faults and len(best[1][best[2]].cells) == 1:
        raise faults[-1]
    return best


def _fitness(keys: frozenset[str], text: _Text, rows: list[HeadRow], index: int) -> tuple[int, ...]:
    width = len(rows[index].cells)
    split = [1 < len(row.cells) <= width for row in rows[index:]]
    fitting = sum(len(row.cells) <= width for row in rows[index:])
    known = header.known_names(rows[index], keys)
    if width == 1:
        # A lone column with bare commas in it was saved where the comma is the decimal mark.
        return known, 0, fitting, ";,".find(text.separator)
    score = 2 * sum(split) - len(split)
    if index and _is_below(rows, index):
        score -= len(rows)  # a wrong separator leaves the header whole, and takes it for a title
    return known, 1, score, 0


def _is_below(rows: list[HeadRow], index: int) -> bool:
    """Whether the line above the header is one that another separator would split as well."""
    above = " ".join(rows[index - 1].cells)
    here = " ".join(rows[index].cells)
    return any(0 < above.count(mark) <= here.count(mark) for mark in _SEPARATORS)


def _read_regular(text: _Text, skip: int, width: int) -> Table | None:
    """Read with Arrow, if each line is one row and all are equally wide."""
    data = text.data
    has_quotes = b'"' in data
    spaced_quote = rb'[\r\n%b] +"' % re.escape(text.separator.encode())
    if has_quotes and b' "' in data and re.search(spaced_quote, data):
        return None  # Arrow would take the quote for part of the text
    start = sum(len(line.encode()) for line in islice(text.lines(), skip))
    first = next((fields for _, _, fields in text.records(skip) if fields), [])
    names = default_names(len(first))
    if len(first) < width or len(first) > width + _MOST_SURPLUS:
        return None
    try:
        read = arrow_csv.read_csv(
            arrow_reader(data, start),
            arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=text.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and not _is_line_per_row(read, data, start):
        return None
    lines = np.arange(skip + 1, skip + 1 + read.num_rows)
    if _has_long_line(data):
        _check_lengths(text, read.columns, lines)
    return _unnamed_table(text, read.columns, lines)


def _is_line_per_row(read: Any, data: bytes, start: int) -> bool:
    lines = 0
    has_returns = b"\r" in data
    for index in range(start, len(data), _BLOCK_BYTES):
        block = data[index : index + _BLOCK_BYTES + 1]
        lines += block.count(b"\n", 0, _BLOCK_BYTES)
        if has_returns:
            lines += block.count(b"\r", 0, _BLOCK_BYTES) - block.count(b"\r\n")
    return read.num_rows == lines and not read.columns[-1][-1].as_py().endswith(("\n", "\r"))


def _read_irregular(text: _Text, skip: int, width: int, schema: Schema | None) -> Table:
    """Read with the csv module, which can pad short rows and knows the line of every row."""
    chunks: list[list[Any]] = [[] for _ in range(width)]
    lines: list[int] = []
    odd: dict[str, list[int]] = defaultdict(list)
    records = _padded_rows(text, skip, width, schema.columns if schema else (), odd)
    for batch in batched(records, _BATCH_ROWS, strict=False):
        lines += [line for line, _ in batch]
        for chunk, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    _check_lengths(text, columns, lines)
    unnamed = _unnamed_table(text, columns, np.array(lines, int))
    notes = (
        f"{note.format(counted(len(found), 'line'))} ({text.place(found[0])})."
        for note, found in odd.items()
    )
    return replace(unnamed, notes=tuple(notes))


def _padded_rows(
    text: _Text, skip: int, width: int, known: Sequence[Column], odd: dict[str, list[int]]
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and exactly `width` cells. `odd` collects lines under a note about them."""
    lines = cache(lambda: list(text.lines()))
    for line, end, fields in text.records(skip):
        if end > line or (fields and fields[-1].endswith(("\n", "\r"))):
            _check_quotes(text, lines()[line - 1 : end], line)
        if len(fields) != width:
            filled = header.trimmed(fields)
            if filled and filled[0].startswith(_ASIDE) and not is_level(filled[0], known):
                odd["Skipped {} with a remark"].append(line)
                continue
            if len(filled) > width:
                raise too_many_fields(text.place(line), len(filled), width)
            if filled and len(fields) < width:
                odd["Read the missing last cells of {} as gaps"].append(line)
            fields = (fields + [""] * width)[:width]
        yield line, fields


def _check_quotes(text: _Text, lines: list[str], line: int) -> None:
    """Refuse a row that runs over several lines only because a quote is not closed."""
    tight = [re.sub(r'" +', '"', part) for part in lines]
    try:
        list(csv.reader(tight, delimiter=text.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise TableError(
            f'{text.place(line)}: a quote (") opens a cell and is not closed. Close it, '
            f"or put the whole cell in quotes and double the quote inside."
        ) from None


def _unnamed_table(text: _Text, columns: list[Any], lines: Any) -> Table:
    cells = tuple(map(pd.arrays.ArrowExtensionArray, columns))
    names = default_names(len(cells))
    return Table(names, cells, len(lines), text.origin, "line", lines + text.passed, text.separator)


def _has_long_line(data: bytes) -> bool:
    """Whether some line may be long enough to hold a cell over the limit."""
    step = MAX_CELL_LENGTH // 2
    return any(
        data.find(b"\n", index, index + step) < 0 for index in range(0, len(data) - step, step)
    )


def _check_lengths(text: _Text, columns: list[Any], lines: Any) -> None:
    for column in columns:
        row = pc.index(pc.greater(pc.utf8_length(column), MAX_CELL_LENGTH), True).as_py()
        if row >= 0:
            raise text.too_long(lines[row])
