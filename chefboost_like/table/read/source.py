"""Whatever the caller has, as a Table."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import fewest_cells, match_names
from chefboost_like.table.options import DEFAULT_FORMAT, Format
from chefboost_like.table.read.content import load, origin_of
from chefboost_like.table.read.files import (
    arrow_table,
    files_of,
    joined,
    left_out_notes,
    read_content,
)
from chefboost_like.table.read.header import default_names
from chefboost_like.table.read.streaming import stream_file
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Cells, Table, as_cells, check_width
from chefboost_like.wording import counted, listed

__all__ = ["Table", "as_table", "is_dask", "stream_tables"]


def as_table(data: Any, format: Format = DEFAULT_FORMAT, schema: Schema | None = None) -> Table:
    """Read a path, "-" for standard input, a frame, a list of dicts, or rows by position."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        source = os.fspath(data)
        tables = [
            read_content(load(file), origin_of(file), format, schema) for file in files_of(source)
        ]
        table = joined(tables, source) if len(tables) > 1 else tables[0]
        return replace(table, notes=left_out_notes(source) + table.notes)
    if is_dask(data):
        raise TableError("a Dask DataFrame cannot be used here. Call its compute() first.")
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.DataFrame | pd.Series):
        return arrow_table(pa.table(data), "", format)
    names, columns, rows = _columns_of(data, schema)
    return Table(tuple(map(str, names)), tuple(columns), rows, format=format)


def stream_tables(source: str, format: Format, schema: Schema | None) -> Iterator[Table]:
    """A file, folder or pattern as one or more tables, each of bounded size."""
    notes = left_out_notes(source)
    for file in files_of(source):
        for table in stream_file(file, format, schema):
            yield replace(table, notes=notes + table.notes)
            notes = ()


def is_dask(data: Any) -> bool:
    return hasattr(data, "npartitions") and hasattr(data, "__dask_graph__")


def _columns_of(data: Any, schema: Schema | None) -> tuple[Sequence[Any], list[Cells], int]:
    if isinstance(data, pd.DataFrame):
        check_width(data.shape[1], "the table")
        return data.columns.tolist(), [as_cells(cells) for _, cells in data.items()], len(data)
    if isinstance(data, list | tuple) and not data:
        names = [column.name for column in schema.columns] if schema else []
        return names, [np.empty(0, object) for _ in names], 0
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return _by_key(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return data.dtype.names, [as_cells(data[name]) for name in data.dtype.names], len(data)
    columns = _by_position(data)
    return _position_names(len(columns), schema), columns, len(columns[0]) if columns else 0


def _by_key(rows: Sequence[Mapping[Any, Any]]) -> tuple[list[str], list[Cells], int]:
    """Rows may spell a key in different ways, and may lack one."""
    names: list[str] = []
    keys_of: dict[tuple[Any, ...], dict[str, Any]] = {}
    for keys in dict.fromkeys(map(tuple, rows)):
        found = match_names(names, keys)
        new = {str(key): key for key in keys if key not in found.values()}
        keys_of[keys] = found | new
        names += new
    named = [{name: row[key] for name, key in keys_of[tuple(row)].items()} for row in rows]
    return names, [as_cells([row.get(name) for row in named]) for name in names], len(rows)


def _by_position(data: Any) -> list[Cells]:
    if isinstance(data, list | tuple) and all(map(_is_row, data)):
        for index, row in enumerate(data):
            if len(row) != len(data[0]):
                found = counted(len(row), "value")
                raise TableError(f"row {index + 1} has {found}, but row 1 has {len(data[0])}")
        return [as_cells(column) for column in zip(*data, strict=True)]
    array = as_cells(data)
    if array.ndim != 2:
        raise TableError(
            f"expected a path, a DataFrame, a list of rows or a 2-D array, "
            f"not {type(data).__name__} of shape {array.shape}"
        )
    return list(array.T)


def _is_row(row: Any) -> bool:
    return isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1


def _position_names(width: int, schema: Schema | None) -> list[str]:
    if schema is None:
        return list(default_names(width))
    names = [column.name for column in schema.columns]
    if not fewest_cells([column.kind for column in schema.columns]) <= width <= len(names):
        raise TableError(
            f"the rows have {counted(width, 'value')}, but the model has "
            f"{counted(len(names), 'column')}: {listed(names)}"
        )
    return names[:width]


def no_rows(frame: Any) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in frame.dtypes.items()})


def with_columns(frame: Any, names: Sequence[str], added: Mapping[Any, Any]) -> Any:
    """The frame under these names, with the added columns that are not None."""
    added = {name: column for name, column in added.items() if column is not None}
    if not all(is_dask(c) and c.npartitions == frame.npartitions for c in added.values()):
        raise TableError("With a Dask X, y and the weights must be Dask Series partitioned alike.")
    return frame.rename(columns=dict(zip(frame.columns, names, strict=True))).assign(**added)


def by_partition(score: Callable[[Any], Any], frame: Any, labels: Sequence[Any] = ()) -> Any:
    """Lazy scores under the frame's index: a Series, or with labels a column for each."""
    scorer = partial(_indexed, score, labels)
    return frame.map_partitions(scorer, meta=scorer(no_rows(frame)))


def _indexed(score: Callable[[Any], Any], labels: Sequence[Any], part: pd.DataFrame) -> Any:
    if labels:
        return pd.DataFrame(score(part), part.index, list(labels))
    values = score(part)
    dtype = object if values.dtype.kind in "OU" else None
    return pd.Series(values, part.index, dtype, "prediction")
