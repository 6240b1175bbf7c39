"""Output to standard output, or to a file that appears whole or not at all."""

import gzip
import io
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq
lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell

from chefboost_like.errors import TableError
from chefboost_like.table.atomic import replacing
from chefboost_like.table.read.content import arrow_reader, is_same_file
from chefboost_like.table.table import as_cells

_BATCH_ROWS = 100_000  # turned into text at a time, to bound the memory
_GZIP_LEVEL = 3  # higher levels take much longer, for files that are little smaller
_SHEET_ROWS = 1_048_576  # this and the next two are Excel's limits
_SHEET_COLUMNS = 16_384
_SHEET_CELL = 32_767
_SHEET_DIGITS = 15  # of a number that a spreadsheet keeps
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# Signed amounts and bare dashes start like formulas, but hold nothing that could be run.
_HARMLESS = r"^\s*([+-] ?[$€£¥]?[0-9.,][0-9.,' ]*([eE][+-]?[0-9]+)? ?[%$€£¥]?|-+|\+)\s*$"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def write_table(columns: Mapping[str, Any], path: Path | None) -> None:
    """Write CSV, or by the path's suffix .tsv, .xlsx, .parquet, and any of them with .gz."""
    write_batches([columns], path)


def write_batches(batches: Iterable[Mapping[str, Any]], path: Path | None) -> None:
    """Write one or more batches of the same columns as one table, holding one at a time."""
    tables = (pa.table({name: _as_arrow(v) for name, v in batch.items()}) for batch in batches)
    if path is None:
        _print(tables)
        return
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xls", ".ods"):
        raise TableError(f"{path}: {suffix} files cannot be written. Use .xlsx or .csv.")
    with _writing(path) as file:
        if not name.endswith(".gz"):
            _write(tables, file, suffix)
            return
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
            _write(tables, packed, suffix)


def write_text(text: str, path: Path) -> None:
    with _writing(path) as file:
        file.write(text.encode())


@contextmanager
def _writing(path: Path) -> Iterator[IO[bytes]]:
    try:
        real = path.expanduser()
        if is_same_file(real, sys.stdout):  # as /dev/stdout is, when it is sent to a file
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.flush()
        else:
            is_special = real.exists() and not real.is_file()  # a pipe or a device stays one
            with real.open("wb") if is_special else replacing(real.resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TableError(f"{path} cannot be written: {error.strerror or error}") from None


def _as_arrow(values: Any) -> Any:
    cells = as_cells(values)
    try:
        array = pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError:  # cells of several types
        array = pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array


def _write(tables: Iterator[Any], file: Any, suffix: str) -> None:
    if suffix in (".parquet", ".parq", ".pq"):
        _write_parquet(tables, file)
    elif suffix == ".xlsx":
        _write_workbook(tables, file)
    else:
        for block in _delimited(tables, "\t" if suffix in (".tsv", ".tab") else ","):
            file.write(block)


def _write_parquet(tables: Iterator[Any], file: Any) -> None:
    """A column's type is known only after the last batch, so batches wait in a temporary file."""
    schemas = []
    packed = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with tempfile.TemporaryFile() as waiting:
        sizes = []
        for table in tables:
            schemas.append(table.schema)
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, table.schema, options=packed) as writer:
                writer.write_table(table)
            sizes.append(waiting.write(stream.getvalue()))
        waiting.seek(0)
        schema = pa.schema(map(_common_field, zip(*schemas, strict=True)))
        with pq.ParquetWriter(file, schema) as writer:
            for size in sizes:
                table = pa.ipc.open_stream(arrow_reader(waiting.read(size))).read_all()
                writer.write_table(_cast(table, schema))


def _common_field(fields: tuple[Any, ...]) -> Any:
    """One column's field in every batch, as a field that holds them all: at worst, as text."""
    name = fields[0].name
    schemas = [pa.schema([field.with_name(name)]) for field in fields]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(name, pa.large_string())


def _cast(table: Any, schema: Any) -> Any:
    try:
        return table.rename_columns(schema.names).cast(schema)
    except pa.ArrowException as error:
        raise TableError(f"a kept column changes its type ({error}). Write .csv.") from None


def _print(tables: Iterator[Any]) -> None:
    out = sys.stdout
    out.flush()
    for block in _delimited(tables, ","):
        if out.isatty():
            shown = _visible(block.to_pybytes().decode())
            out.write(shown.encode(out.encoding, "backslashreplace").decode(out.encoding))
        elif hasattr(out, "buffer"):
            out.buffer.write(block)
        else:
            out.write(block.to_pybytes().decode())
    out.flush()


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _delimited(tables: Iterator[Any], separator: str) -> Iterator[Any]:
    """Buffers of UTF-8 lines. Arrow's own writer would put quotes around all text."""
    first = next(tables)
    names = _text_fields(pa.array(first.column_names, pa.string()))
    yield pa.py_buffer((separator.join(names.to_pylist()) + "\n").encode())
    for batch in (part for t in chain([first], tables) for part in t.to_batches(_BATCH_ROWS)):
        lines = pc.binary_join_element_wise(*map(_fields, batch.columns), separator)
        if batch.num_columns == 1:  # an empty line would be taken for no row
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        ended = pc.binary_join_element_wise(lines, "", "\n")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")[0].as_buffer()


def _fields(array: Any) -> Any:
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return array.cast(pa.string()).fill_null("")
    if array.type not in (pa.string(), pa.large_string()):
        array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()])
    encoded = array.cast(pa.string()).fill_null("").dictionary_encode()
    return _text_fields(encoded.dictionary).take(encoded.indices)


def _text_fields(text: Any) -> Any:
    """Text as fields: a would-be formula gets a leading apostrophe, and separators get quotes."""
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[,;\t"\r\n]'), in_quotes, text)


def _write_workbook(tables: Iterator[Any], file: Any) -> None:
    held = []  # a sheet is small, and a refusal is better before the slow writing than after
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise TableError(
                f"a sheet holds at most {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns. "
                f"Write .csv or .parquet."
            )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.append([_sheet_cell(sheet, name) for name in held[0].column_names])
    for batch in (part for table in held for part in table.to_batches(_BATCH_ROWS)):
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            sheet.append([_sheet_cell(sheet, value) for value in row])
    saved = io.BytesIO()  # saving goes back over what it wrote, which gzip cannot
    book.save(saved)
    file.write(saved.getbuffer())


def _sheet_cell(sheet: Any, value: Any) -> Any:
    """A cell whose type is stated, so that text is never a formula and floats keep every digit."""
    if value is None or isinstance(value, bool) or _is_plain_date(value):
        return value
    text = _visible(str(value).replace("\r\n", "\n"))
    if len(text) > _SHEET_CELL:
        raise TableError(f"a sheet's cell holds at most {_SHEET_CELL:,} characters. Write .csv.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if _is_sheet_number(value) else "s"
    return cell


def _is_sheet_number(value: Any) -> bool:
    """Longer whole numbers and decimals are written as text, which keeps their digits."""
    if isinstance(value, Decimal):
        return value.is_finite() and len(value.normalize().as_tuple().digits) <= _SHEET_DIGITS
    if isinstance(value, float):
        return abs(value) < float("inf")
    return isinstance(value, int) and abs(value) < 10**_SHEET_DIGITS


def _is_plain_date(value: Any) -> bool:
    return hasattr(value, "year") and getattr(value, "tzinfo", None) is None
