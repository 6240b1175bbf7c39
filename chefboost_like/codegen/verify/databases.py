"""Runs the SQL export over a temporary table."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module
from typing import Any

import pyarrow as pa

from chefboost_like.codegen.languages.dialects import DUCKDB, POSTGRES, SQLITE, Dialect
from chefboost_like.codegen.verify.base import Answer, Batch, Failure, Unavailable

TABLE = "boost_verify"
ROW = "boost verify row"
_CELLS = "boost_verify_cells"
_OLDEST_SQLITE = (3, 38)


def run_sqlite(code: str, batch: Batch) -> list[Answer]:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Unavailable(f"Python's SQLite is {sqlite3.sqlite_version}, and 3.38 is needed")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(_creation(TABLE, batch.names, batch, SQLITE))
            marks = ", ".join("?" * (len(batch.columns) + 1))
            database.executemany(f"INSERT INTO {TABLE} VALUES ({marks})", _numbered(batch))
            return _answers(database.execute(code).fetchall(), batch)
    except sqlite3.Error as error:
        raise Failure(str(error)) from None


def run_duckdb(code: str, batch: Batch) -> list[Answer]:
    duckdb = _driver("duckdb")
    arrays = [pa.array(range(batch.size)), *map(pa.array, batch.cells)]
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute(_creation(TABLE, batch.names, batch, DUCKDB))
            database.register("given", pa.table(arrays, list(map(str, range(len(arrays))))))
            database.execute(f"INSERT INTO {TABLE} SELECT * FROM given")
            return _answers(database.execute(code).fetchall(), batch)
    except duckdb.Error as error:
        raise Failure(str(error)[:500]) from None


def run_postgres(code: str, batch: Batch, server: str | None) -> list[Answer]:
    if not (server and server.strip()):
        raise Unavailable("no server was named with --postgres")
    psycopg = _driver("psycopg")
    batch.refuse_nul()
    try:
        settings = _naming_a_host(psycopg.conninfo.conninfo_to_dict(server))
        with closing(psycopg.connect(**settings)) as database:
            database.execute("SET jit = off; SET extra_float_digits = 3")
            # A view can have columns called xmin or ctid, and a table cannot.
            places = [f"column_{place}" for place in range(len(batch.names))]
            names = ", ".join(map(POSTGRES.quote_name, (ROW, *batch.names)))
            database.execute(_creation(_CELLS, places, batch, POSTGRES))
            database.execute(f"CREATE TEMPORARY VIEW {TABLE} ({names}) AS TABLE {_CELLS}")
            with database.cursor().copy(f"COPY pg_temp.{_CELLS} FROM STDIN") as copy:
                for row in _numbered(batch):
                    copy.write_row(row)
            return _answers(database.execute(code).fetchall(), batch)
    except psycopg.Error as error:
        raise Failure(str(error).strip()[:500]) from None


def _naming_a_host(settings: dict[str, str]) -> dict[str, str]:
    """Left to itself, the driver takes a server from its defaults or from the environment."""
    if not (settings.get("host") or settings.get("hostaddr")):
        raise Failure("--postgres must name a host, as in postgresql://user@host/database")
    return {"hostaddr": ""} | settings | {"client_encoding": "utf8"}


def _driver(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise Unavailable(
            f"{module} is not installed (pip install 'chefboost_like[sql]')"
        ) from None


def _creation(table: str, names: Sequence[str], batch: Batch, dialect: Dialect) -> str:
    columns = [f"{dialect.quote_name(ROW)} BIGINT"]
    for name, cells in zip(names, batch.cells, strict=True):
        numbers = any(isinstance(cell, float) for cell in cells)
        columns.append(f"{dialect.quote_name(name)} {'DOUBLE PRECISION' if numbers else 'TEXT'}")
    return f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)})"


def _numbered(batch: Batch) -> list[tuple[Any, ...]]:
    return [(number, *row) for number, row in enumerate(batch.rows)]


def _answers(found: Sequence[tuple[Any, ...]], batch: Batch) -> list[Answer]:
    rows = [row[1:] for row in sorted(found, key=lambda row: row[0])]
    if not batch.labels:
        return list(rows)
    places: dict[Any, int] = {str(label): at for at, label in enumerate(batch.labels)}
    places |= {label: at for at, label in enumerate(batch.labels)}
    return [(places.get(label, -1), *chances) for label, *chances in rows]
