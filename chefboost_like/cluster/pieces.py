"""The table as pieces that workers read, each time anew: no raw piece is kept."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask

from chefboost_like.errors import OptionError
from chefboost_like.table.options import Format
from chefboost_like.table.read.files import files_of, in_order, left_out_notes
from chefboost_like.table.read.source import as_table, is_dask
from chefboost_like.table.read.streaming import row_groups, stream_file, stream_parquet
from chefboost_like.table.table import Table

_PIECE_ROWS = 1_000_000  # of a Parquet file, give or take a row group


@dataclass(frozen=True)
class _File:
    path: str
    groups: range | None = None  # of a Parquet file


@dataclass(frozen=True)
class Pieces:
    title: str
    sources: list[Any]  # a _File, or a delayed frame
    format: Format
    names: tuple[str, ...] = ()  # once known, every piece must have these columns
    notes: tuple[str, ...] = ()  # about the files as a whole

    @classmethod
    def of(cls, data: Any, format: Format) -> Pieces:
        if is_dask(data):
            return cls("the Dask DataFrame", data.to_delayed(), format)
        if not isinstance(data, str | os.PathLike) or data == "-":
            raise OptionError("A cluster trains on files that it can read, or a Dask DataFrame.")
        source = os.fspath(data)
        files = [str(Path(file).expanduser().absolute()) for file in files_of(source)]
        sources = [piece for file in files for piece in _split(file)]
        return cls(source, sources, format, notes=left_out_notes(source))

    def task(self, number: int, work: Callable[..., Any], *arguments: Any) -> Any:
        """A delayed call of `work` with the piece's tables and the arguments."""
        source = self.sources[number]
        if isinstance(source, _File):
            source = boxed(source)
        about = boxed(replace(self, sources=[]))
        return dask.delayed(_run, name=None)(work, about, number, source, *arguments)

    def tasks(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        shared = [boxed(argument) for argument in arguments]
        return [self.task(number, work, *shared) for number in range(len(self.sources))]

    def _tables(self, number: int, source: Any) -> Iterator[Table]:
        if not isinstance(source, _File):
            tables = iter([replace(as_table(source, self.format), origin=f"partition {number}")])
        elif source.groups is None:
            tables = stream_file(source.path, self.format, None)
        else:
            tables = stream_parquet(source.path, source.groups, self.format)
        notes = self.notes if number == 0 else ()
        for table in tables:
            table = replace(table, notes=notes + table.notes)
            notes = ()
            yield in_order(table, self.names, "the first part") if self.names else table


def boxed(value: Any) -> Any:
    """A value that Dask stores once and does not look inside."""
    return dask.delayed(value, traverse=False, pure=False)


def _run(work: Callable[..., Any], pieces: Pieces, number: int, source: Any, *more: Any) -> Any:
    return work(pieces._tables(number, source), *more)


def _split(path: str) -> Iterator[_File]:
    sizes = row_groups(path)
    if not sizes:
        yield _File(path)
        return
    start = rows = 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= _PIECE_ROWS or group == len(sizes):
            yield _File(path, range(start, group))
            start = group
            rows = 0
