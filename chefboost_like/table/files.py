"""A file's bytes, and which reader they go to. The content decides, not the suffix."""

import gzip
import sys
import zlib
from pathlib import Path

from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.delimited import read_delimited
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table, as_cells
from chefboost_like.table.wording import quoted

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: str, format: Format, schema: Schema | None) -> Table:
    origin = "standard input" if path == "-" else path
    data = _load(path, origin)
    if data.startswith(_WORKBOOKS):
        from chefboost_like.table.workbook import read_workbook

        return read_workbook(data, origin, format, schema)
    if data.startswith(b"PAR1") and b"\0" in data:
        return _read_parquet(data, origin, format)
    data = _as_utf8(data, origin, format.encoding)
    return read_delimited(data, origin, format, schema)


def _load(path: str, origin: str) -> bytes:
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
        return gzip.decompress(data) if data.startswith(_GZIP) else data
    except FileNotFoundError:
        raise TableError(f"{origin}: no such file") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TableError(f"{origin} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise TableError(f"{origin} cannot be read: {error.strerror or error}") from None


def _as_utf8(data: bytes, origin: str, encoding: str | None) -> bytes:
    encoding = encoding or _encoding_of(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise OptionError(f"--encoding: {quoted(encoding)} is not a text encoding") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise TableError(
            f"{origin}, line {line}: this is not {encoding} text. Either the file is not a "
            f"table, or it needs --encoding."
        ) from None


def _encoding_of(data: bytes) -> str:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, max_bytes=len(data) + 1, encoding_era=era, prefer_superset=True)
    return found["encoding"] or "utf-8"


def _read_parquet(data: bytes, origin: str, format: Format) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        frame = stored.to_pandas(use_threads=False, integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise TableError(f"{origin} is a damaged Parquet file: {error}") from None
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = tuple(as_cells(cells) for _, cells in frame.items())
    return Table(tuple(map(str, frame.columns)), columns, len(frame), origin, format=format)
