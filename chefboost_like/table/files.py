"""Which reader a file goes to. Its content decides, not its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from chefboost_like.errors import TableError
from chefboost_like.table.body import Progress
from chefboost_like.table.content import PARQUET, WORKBOOKS, arrow_reader, as_utf8, load, origin_of
from chefboost_like.table.delimited import read_delimited
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table, as_cells, check_width

_DASK_INDEX = "__null_dask_index__"


def read_file(path: str, format: Format, schema: Schema | None) -> Table:
    return read_content(load(path), origin_of(path), format, schema)


def read_content(
    data: bytes,
    origin: str,
    format: Format,
    schema: Schema | None,
    progress: Progress | None = None,
) -> Table:
    """A whole file, or with `progress` one block of a text file under the file's header."""
    if data[:4] in WORKBOOKS:
        from chefboost_like.table.workbook import read_workbook

        return read_workbook(data, origin, format, schema)
    if data[:4] == PARQUET and b"\0" in data:
        with reading_parquet(origin):
            stored = open_parquet(arrow_reader(data)).read(use_threads=False)
            return arrow_table(stored, origin, format)
    data, notes = as_utf8(data, origin, format.encoding)
    table = read_delimited(data, origin, format, schema, progress or Progress())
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


def open_parquet(source: Any) -> Any:
    import pyarrow.parquet as pq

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
