"""Which reader a file goes to. Its content decides, not its suffix."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import match_names, same_unit
from chefboost_like.table.options import Format
from chefboost_like.table.read.body import FileState
from chefboost_like.table.read.content import PARQUET, WORKBOOKS, arrow_reader, as_utf8
from chefboost_like.table.read.delimited import read_delimited
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import PART_SHIFT, Cells, Table, as_cells, check_width
from chefboost_like.wording import listed, quoted
lazy from chefboost_like.table.read.workbook import read_workbook

_DASK_INDEX = "__null_dask_index__"
_TABLE_FILE = re.compile(
    r"(?!(readme|licen[cs]e)\.txt).*\.(csv|tsv|tab|psv|txt|dat|xls[xmb]?|ods|parquet|parq|pq)(\.gz)?",
    re.IGNORECASE,
)
_HIDDEN = (".", "_", "~$")  # with Spark's _SUCCESS, and Excel's lock on an open workbook


def read_content(
    data: bytes,
    origin: str,
    format: Format,
    schema: Schema | None,
    state: FileState | None = None,
) -> Table:
    """A whole file, or with `state` one block of a text file under the file's header."""
    if data[:4] in WORKBOOKS:
        return read_workbook(data, origin, format, schema)
    if data[:4] == PARQUET and b"\0" in data:
        with reading_parquet(origin):
            stored = open_parquet(arrow_reader(data)).read(use_threads=False)
            return arrow_table(stored, origin, format)
    data, notes = as_utf8(data, origin, format.encoding)
    table = read_delimited(data, origin, format, schema, state or FileState())
    return replace(table, notes=notes + table.notes)


@contextmanager
def reading_parquet(origin: str) -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise TableError(f"{origin} is a damaged Parquet file: {error}") from None


def open_parquet(source: Any) -> Any:
    # In Arrow's default of nanoseconds, Spark's dates wrap round outside the years 1677 to 2262.
    return pq.ParquetFile(source, pre_buffer=False, coerce_int96_timestamp_unit="us")


def arrow_table(stored: Any, origin: str, format: Format) -> Table:
    """Whole numbers stay whole beside a null, where floats would round long codes."""
    check_width(stored.num_columns, origin or "the table")
    frame = stored.to_pandas(use_threads=False, integer_object_nulls=True)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        # Dask saves an unnamed index under a name of its own.
        frame = frame.reset_index(allow_duplicates=True, drop=frame.index.name == _DASK_INDEX)
    columns = tuple(as_cells(cells) for _, cells in frame.items())
    return Table(tuple(map(str, frame.columns)), columns, len(frame), origin, format=format)


def files_of(source: str) -> list[str]:
    """The file itself, or a folder's or a pattern's files in natural order: 2 before 10."""
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in _files_under(path) if _TABLE_FILE.fullmatch(file.name)]
    elif not path.exists() and glob.has_magic(source):
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        found = [file for file in found if not file.name.startswith("~$")]
    else:
        return [source]
    names = sorted((str(file) for file in found if file.is_file()), key=_natural)
    if not names:
        raise TableError(f"{source} holds no CSV or Parquet file, and no workbook")
    shared = os.path.commonpath(names)
    for part in (part for name in names for part in Path(name).relative_to(shared).parent.parts):
        if "=" in part:
            raise TableError(
                f"{source} keeps a column in its folders' names ({part}), which would be lost. "
                "Read it with dask.dataframe.read_parquet, and train on that in Python."
            )
    return names


def left_out_notes(source: str) -> tuple[str, ...]:
    """A note on the files of a folder that `files_of` does not list."""
    path = Path(source).expanduser()
    files = _files_under(path) if path.is_dir() else []
    others = sorted(file.name for file in files if not _TABLE_FILE.fullmatch(file.name))
    if not others:
        return ()
    return (f"Did not read {listed(others)} in {source}. A pattern reads files of any name.",)


def _files_under(folder: Path) -> list[Path]:
    return [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith(_HIDDEN) for part in file.relative_to(folder).parts)
    ]


def _natural(name: str) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))
    ]


def in_order(table: Table, names: Sequence[str], first: str) -> Table:
    """The table with just these columns, which are those of the table called `first`."""
    if table.names == tuple(names):
        return table
    found = match_names(names, table.names)
    if len(found) < max(len(names), len(table.names)):
        odd = [name for name in names if name not in found]
        odd += [name for name in table.names if name not in found.values()]
        raise TableError(f"{table.title} and {first} differ in their columns: {listed(odd)}")
    cells = tuple(table.cells[table.names.index(found[name])] for name in names)
    units = {name: table.units.get(found[name], "") for name in names}
    return replace(table, names=tuple(names), cells=cells, units=units)


def joined(tables: Sequence[Table], origin: str) -> Table:
    """The rows of all the tables. Each row remembers where it came from."""
    first = tables[0]
    tables = [in_order(table, first.names, first.title) for table in tables]
    tables = [table for table in tables if len(table)] or [first]
    numbers = [
        (index << PART_SHIFT) + (np.arange(1, len(t) + 1) if t.numbers is None else t.numbers)
        for index, t in enumerate(tables)
    ]
    return replace(
        first,
        cells=tuple(map(_end_to_end, zip(*(table.cells for table in tables), strict=True))),
        rows=sum(map(len, tables)),
        origin=origin,
        parts=tuple(table.row_prefix for table in tables),
        separators=tuple(table.separator for table in tables),
        units={name: _shared_unit(tables, name, origin) for name in first.names},
        totals=tuple((index << PART_SHIFT) + n for index, t in enumerate(tables) for n in t.totals),
        numbers=np.concatenate(numbers),
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def _shared_unit(tables: Sequence[Table], name: str, origin: str) -> str:
    """The unit that the workbooks show. A bare 45 in one of them must not pass for 4500%."""
    units = [table.units.get(name, "") for table in tables if not table.separator]
    shown = sorted(set(units) - {""})
    if not all(same_unit(unit, shown[0]) for unit in shown):
        raise TableError(
            f"{origin} has column {quoted(name)} in {listed(shown)}. Use one unit or currency."
        )
    return "" if shown == ["%"] and "" in units else min(shown, default="")


def _end_to_end(parts: Sequence[Cells]) -> Cells:
    series = [pd.Series(part, dtype=part.dtype, copy=False) for part in parts]
    if len({part.dtype.kind for part in parts}) > 1:
        series = [part.astype(object) for part in series]  # as floats, long codes would be rounded
    whole = pd.concat(series, ignore_index=True)
    if all(isinstance(part, pd.Categorical) for part in parts):
        whole = whole.astype("category")  # each part may list other categories
    return as_cells(whole)
