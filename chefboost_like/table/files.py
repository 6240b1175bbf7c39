"""Which reader a file goes to. Its content decides, not its suffix."""

from dataclasses import replace

from chefboost_like.errors import TableError
from chefboost_like.table.content import arrow_reader, as_utf8, load
from chefboost_like.table.delimited import read_delimited
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table, as_cells

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: str, format: Format, schema: Schema | None) -> Table:
    origin = "standard input" if path == "-" else path
    data = load(path, origin)
    if data[:4] in _WORKBOOKS:
        from chefboost_like.table.workbook import read_workbook

        return read_workbook(data, origin, format, schema)
    if data[:4] == b"PAR1" and b"\0" in data:
        return _read_parquet(data, origin, format)
    data, notes = as_utf8(data, origin, format.encoding)
    table = read_delimited(data, origin, format, schema)
    return replace(table, notes=notes + table.notes)


def _read_parquet(data: bytes, origin: str, format: Format) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.ParquetFile(arrow_reader(data)).read(use_threads=False)
        frame = stored.to_pandas(use_threads=False, integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise TableError(f"{origin} is a damaged Parquet file: {error}") from None
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = tuple(as_cells(cells) for _, cells in frame.items())
    return Table(tuple(map(str, frame.columns)), columns, len(frame), origin, format=format)
