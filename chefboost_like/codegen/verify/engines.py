"""Runs exported code on some rows: as a program, or in a database over a temporary table."""

import json
import math
import os
import runpy
import shlex
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from chefboost_like.codegen.languages.dialects import DUCKDB, POSTGRES, SQLITE, Dialect
from chefboost_like.codegen.templating import TEMPLATES
from chefboost_like.errors import BoostError
from chefboost_like.table.schema import Column, Label

C_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror")
TABLE = "boost_verify"
ROW = "boost verify row"
_CELLS = "boost_verify_cells"
_OLDEST_SQLITE = (3, 38)
_MESSAGE_LENGTH = 500  # an engine's error may quote the whole export

# For one row: an amount; or a label's index and each label's probability; or why it was refused.
type Answer = Sequence[float] | str


class Unavailable(BoostError):
    """An engine cannot run here."""


class Failure(BoostError):
    """An engine rejected the code, or stopped while running it."""


@dataclass(frozen=True)
class InputRows:
    """The rows to score. A column holds None where missing, and else all text or all floats."""

    columns: Sequence[Column]
    cells: Sequence[Sequence[Any]]
    size: int
    labels: Sequence[Label]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.cells, strict=True)) if self.cells else [()] * self.size

    @property
    def records(self) -> list[dict[str, Any]]:
        names = self.names
        return [dict(zip(names, row, strict=True)) for row in self.rows]

    def refuse_nul(self) -> None:
        if any(isinstance(cell, str) and "\0" in cell for cells in self.cells for cell in cells):
            raise Unavailable("a cell holds a NUL character, which its text cannot")


def run_python(code: str, given: InputRows) -> list[Answer]:
    with _folder_with(code, "model.py") as folder:
        module = runpy.run_path(str(folder / "model.py"))

    def answer(row: dict[str, Any]) -> Answer:
        try:
            prediction = module["predict"](row)
            if not given.labels:
                return [prediction]
            return [module["LABELS"].index(prediction), *module["predict_proba"](row).values()]
        except ValueError as error:
            return str(error)

    return list(map(answer, given.records))


def run_javascript(code: str, given: InputRows) -> list[Answer]:
    node = shutil.which("node")
    if not node:
        raise Unavailable("Node.js is not installed")
    with _folder_with(code, "model.mjs") as folder:
        shutil.copy(TEMPLATES / "javascript" / "driver.mjs", folder)
        rows = [{name: _for_json(cell) for name, cell in row.items()} for row in given.records]
        return _printed_answers(_run([node, "driver.mjs"], folder, json.dumps(rows).encode()))


def _for_json(cell: Any) -> Any:
    """JSON has no infinity."""
    return str(cell) if cell in (math.inf, -math.inf) else cell


def run_c(code: str, given: InputRows) -> list[Answer]:
    compiler = c_compiler()
    given.refuse_nul()
    texts = (map(_c_text, given.columns, row, strict=True) for row in given.rows)
    cells = "".join(f"{text}\0" for row in texts for text in row).encode()
    with _folder_with(code, "model.c") as folder:
        shutil.copy(TEMPLATES / "c" / "driver.c", folder)
        _run([*compiler, *C_FLAGS, "driver.c", "model.c", "-lm", "-o", "driver"], folder)
        command = [str(folder / "driver"), str(given.size), str(len(cells))]
        return _printed_answers(_run(command, folder, cells))


def c_compiler() -> list[str]:
    for command in (shlex.split(os.environ.get("CC", "")), ["cc"], ["gcc"], ["clang"]):
        if command and shutil.which(command[0]):
            return command
    raise Unavailable("no C compiler is installed")


def _c_text(column: Column, cell: Any) -> str:
    return repr(cell).replace(".", column.decimal) if isinstance(cell, float) else cell or ""


@contextmanager
def _folder_with(code: str, file_name: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        Path(folder, file_name).write_bytes(code.encode())
        yield Path(folder)


def _run(command: Sequence[str], folder: Path, stdin: bytes = b"") -> str:
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[:_MESSAGE_LENGTH]
        raise Failure(f"{Path(command[0]).name} ended with status {done.returncode}: {said}")
    return done.stdout.decode(errors="replace")


def _printed_answers(output: str) -> list[Answer]:
    lines = filter(None, output.split("\n"))
    return [line[2:] if line[0] == "!" else list(map(float, line.split())) for line in lines]


def run_sqlite(code: str, given: InputRows) -> list[Answer]:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Unavailable(f"Python's SQLite is {sqlite3.sqlite_version}, and 3.38 is needed")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(_creation(TABLE, given.names, given, SQLITE))
            marks = ", ".join("?" * (len(given.columns) + 1))
            database.executemany(f"INSERT INTO {TABLE} VALUES ({marks})", _numbered(given))
            return _selected_answers(database.execute(code).fetchall(), given)
    except sqlite3.Error as error:
        raise Failure(str(error)) from None


def run_duckdb(code: str, given: InputRows) -> list[Answer]:
    duckdb = _driver("duckdb")
    arrays = [pa.array(range(given.size)), *map(pa.array, given.cells)]
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute(_creation(TABLE, given.names, given, DUCKDB))
            database.register("given", pa.table(arrays, list(map(str, range(len(arrays))))))
            database.execute(f"INSERT INTO {TABLE} SELECT * FROM given")
            return _selected_answers(database.execute(code).fetchall(), given)
    except duckdb.Error as error:
        raise Failure(str(error)[:_MESSAGE_LENGTH]) from None


def run_postgres(code: str, given: InputRows, server: str | None) -> list[Answer]:
    if not (server and server.strip()):
        raise Unavailable("no server was named with --postgres")
    psycopg = _driver("psycopg")
    given.refuse_nul()
    try:
        settings = _naming_a_host(psycopg.conninfo.conninfo_to_dict(server))
        with closing(psycopg.connect(**settings)) as database:
            database.execute("SET jit = off; SET extra_float_digits = 3")
            # A view can have columns called xmin or ctid, and a table cannot.
            places = [f"column_{place}" for place in range(len(given.names))]
            names = ", ".join(map(POSTGRES.quote_name, (ROW, *given.names)))
            database.execute(_creation(_CELLS, places, given, POSTGRES))
            database.execute(f"CREATE TEMPORARY VIEW {TABLE} ({names}) AS TABLE {_CELLS}")
            with database.cursor().copy(f"COPY pg_temp.{_CELLS} FROM STDIN") as copy:
                for row in _numbered(given):
                    copy.write_row(row)
            return _selected_answers(database.execute(code).fetchall(), given)
    except psycopg.Error as error:
        raise Failure(str(error).strip()[:_MESSAGE_LENGTH]) from None


def _naming_a_host(settings: dict[str, str]) -> dict[str, str]:
    """Left to itself, the driver takes a server from its defaults or from the environment."""
    if not (settings.get("host") or settings.get("hostaddr")):
        raise Failure("--postgres must name a host, as in postgresql://user@host/database")
    return {"hostaddr": ""} | settings | {"client_encoding": "utf8"}


def _driver(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        advice = "pip install 'chefboost_like[sql]'"
        raise Unavailable(f"{module} is not installed ({advice})") from None


def _creation(table: str, names: Sequence[str], given: InputRows, dialect: Dialect) -> str:
    columns = [f"{dialect.quote_name(ROW)} BIGINT"]
    for name, cells in zip(names, given.cells, strict=True):
        numbers = any(isinstance(cell, float) for cell in cells)
        columns.append(f"{dialect.quote_name(name)} {'DOUBLE PRECISION' if numbers else 'TEXT'}")
    return f"CREATE TEMPORARY TABLE {table} ({', '.join(columns)})"


def _numbered(given: InputRows) -> list[tuple[Any, ...]]:
    return [(number, *row) for number, row in enumerate(given.rows)]


def _selected_answers(found: Sequence[tuple[Any, ...]], given: InputRows) -> list[Answer]:
    rows = [row[1:] for row in sorted(found, key=lambda row: row[0])]
    if not given.labels:
        return list(rows)
    places: dict[Any, int] = {str(label): index for index, label in enumerate(given.labels)}
    places |= {label: index for index, label in enumerate(given.labels)}
    return [(places.get(label, -1), *probabilities) for label, *probabilities in rows]
