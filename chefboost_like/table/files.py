"""Which reader a file goes to. Its content decides, not its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from chefboost_like.errors import TableError
from chefboost_like.table.content import arrow_reader, as_utf8, load
from chefboost_like.table.delimited import read_delimited
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table, as_cells

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DASK_INDEX = "__null_dask_index__"


def read_file(path: str, format: Format, schema: Schema | None) -> Table:
    origin = "standard input" if path == "-" else path
    return read_content(load(path, origin), origin, format, schema)


def read_content(
    data: bytes, origin: str, format: Format, schema: Schema | None, passed: int = 0
) -> Table:
    """`passed` counts lines of the file that lie between this text's header and its rows."""
    if data[:4] in WORKBOOKS:
        from chefboost_like.table.workbook import read_workbook

        return read_workbook(data, origin, format, schema)
    if data[:4] == b"PAR1" and b"\0" in data:
        import pyarrow.parquet as pq

        with reading_parquet(origin):
            stored = pq.ParquetFile(arrow_reader(data)).read(use_threads=False)
            return parquet_table(stored, origin, format)
    data, notes = as_utf8(data, origin, format.encoding)
    table = read_delimited(data, origin, format, schema, passed)
    return replace(table, notes=notes + table.notes)


@contextmanager
def reading_parquet(origin: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except TableError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise TableError(f"{origin} is a damaged Parquet file: {error}") from None


def parquet_table(stored: Any, origin: str, format: Format) -> Table:
    frame = stored.to_pandas(use_threads=False, integer_object_nulls=True)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        # Dask saves an unnamed index under a name of its own.
        frame = frame.reset_index(allow_duplicates=True, drop=frame.index.name == _DASK_INDEX)
    columns = tuple(as_cells(cells) for _, cells in frame.items())
    return Table(tuple(map(str, frame.columns)), columns, len(frame), origin, format=format)
