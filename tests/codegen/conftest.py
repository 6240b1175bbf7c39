"""The engines that exports run on. With REQUIRE_ENGINES set, a missing one fails the tests."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import psycopg
import pytest

from chefboost_like.codegen.verify.verifier import TOLERANCE, Verifier

ENGINES = ["python", "javascript", "c", "sqlite", "duckdb", "postgres"]


def lacking(reason):
    (pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres():
    """A throwaway cluster, which listens only on a socket in its own folder."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        lacking("PostgreSQL is not installed (.ci/engines installs it on Debian)")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8", "--no-locale")
        options = f"-c listen_addresses='' -c fsync=off -p 5432 -k {folder}"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            yield f"host={folder} port=5432 user=test dbname=postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def python_3_11():
    """The oldest Python that generated code runs on. A version manager's stub may not run."""
    for folder in os.get_exec_path():
        found = shutil.which("python3.11", path=folder)
        if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
            return found
    return lacking("python3.11 is not on the path")


@pytest.fixture
def older_sqlite_agrees(python_3_11):
    """Python 3.11 tends to come with an older SQLite. The model has one column, x, of texts."""
    script = """if True:
        import json, sqlite3, sys
        code, texts = json.load(sys.stdin)
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE data (x TEXT)")
        database.executemany("INSERT INTO data VALUES (?)", zip(texts))
        print(json.dumps(dict(database.execute(code))))
    """

    def check(model, texts):
        given = json.dumps([model.export("sql", keep="x"), texts]).encode()
        found = json.loads(subprocess.check_output([python_3_11, "-I", "-c", script], input=given))
        assert [found[text] for text in texts] == model.predict([[x] for x in texts]).tolist()

    return check


@pytest.fixture(params=ENGINES)
def engine(request):
    program = {"javascript": "node", "c": "cc"}.get(request.param)
    if program and not shutil.which(program):
        lacking(f"{program} is not installed")
    return request.param


@pytest.fixture
def server(engine, request):
    return request.getfixturevalue("postgres") if engine == "postgres" else None


@pytest.fixture
def database(engine, server):
    connect = {"sqlite": sqlite3, "duckdb": duckdb, "postgres": psycopg}[engine].connect
    with closing(connect(server or ":memory:")) as connection:
        yield connection


@pytest.fixture
def agrees(engine, server, monkeypatch):
    """Asserts that the engine gives a model's answers, on cells as they are written.

    A plain sum must be right to the last bit. Each engine has its own exp.
    """

    def check(model, data):
        tolerance = 0.0 if model.ensemble.link == "identity" else TOLERANCE
        monkeypatch.setattr("chefboost_like.codegen.verify.verifier.TOLERANCE", tolerance)
        verifier = Verifier(model.ensemble, model.read(data), server)
        verdict = verifier.check(engine)
        assert verdict.outcome == "agrees", verdict.detail
        assert not verifier.notes

    return check
