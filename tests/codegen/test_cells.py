"""Each language's own types are read as the model reads them, and other text is an error."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime
from functools import cache

import duckdb
import pandas as pd
import psycopg
import pytest

from chefboost_like import train
from chefboost_like.codegen.verify import engines
from chefboost_like.codegen.verify.engines import Failure, InputRows


@cache
def model(kind):
    cells = {
        "number": [0.05, 0.15, 10, 12],
        "date": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04"]),
        "category": ["7", "1e-05", "True", None],
    }[kind]
    frame = pd.DataFrame({"x": list(cells) * 3, "y": [1.5, 20, 300, 4000] * 3})
    return train(frame, epochs=3, categorical=["x"] if kind == "category" else [])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("number", text) for text in ("1,5", "0x10", "12abc", "1e", "1.2.3", "Infinite")),
        *(("date", text) for text in ("2023-02-29", "now", "2460000", "2024-01-02 11:00 XYZ")),
    ],
)
def test_unreadable_text_is_an_error(engine, server, kind, text):
    if (engine, text) == ("python", "1,5"):
        text = "1,5,"  # it reads a decimal comma, as the model does
    batch = InputRows(model(kind).schema.columns, [[text]], 1, ())
    if engine in ("python", "javascript", "c"):
        [answer] = getattr(engines, f"run_{engine}")(model(kind).export(engine), batch)
        assert text in answer
        return
    code = model(kind).export("sql", dialect=engine, table=engines.TABLE, keep=engines.ROW)
    with pytest.raises(Failure, match=r"not a plain|out of range"):
        getattr(engines, f"run_{engine}")(code, batch, *filter(None, [server]))


STORED = [
    ("number", "INTEGER", "11", 11),
    ("number", "DECIMAL(9, 2)", "0.15", 0.15),
    ("number", "DOUBLE PRECISION", "'NaN'", None),
    ("number", "TEXT", "'9'", 9),
    ("category", "INTEGER", "7", 7),
    ("category", "DOUBLE PRECISION", "7.0", 7.0),
    ("category", "DOUBLE PRECISION", "0.00001", 1e-5),
    ("category", "DOUBLE PRECISION", "'NaN'", None),
    ("category", "BOOLEAN", "'true'", True),
    ("date", "DATE", "'2024-01-03'", date(2024, 1, 3)),
    ("date", "TIMESTAMP", "'2024-01-02 23:00:00'", datetime(2024, 1, 2, 23)),
    ("date", "TIMESTAMPTZ", "'2024-01-01 23:00:00+00:00'", datetime(2024, 1, 1, 23, tzinfo=UTC)),
]


DIALECTS = pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])


@DIALECTS
def test_sql_column_types(engine, database):
    if engine != "sqlite":
        database.execute("SET TimeZone = 'Pacific/Auckland'")
    if engine == "postgres":
        database.execute("SET DateStyle = 'German'")
    for number, (kind, sql_type, literal, value) in enumerate(STORED):
        if (engine, kind, value) == ("sqlite", "category", None):
            continue  # it stores NaN as NULL
        database.execute(f"CREATE TEMPORARY TABLE t{number} (x {sql_type})")
        database.execute(f"INSERT INTO t{number} VALUES ({literal})")
        code = model(kind).export("sql", dialect=engine, table=f"t{number}")
        [(found,)] = database.execute(code).fetchall()
        assert found == pytest.approx(model(kind).predict([[value]])[0]), (sql_type, literal)


STORED_LEVELS = [
    *(("BOOLEAN", "TRUE, FALSE, NULL", x) for x in ("True False", "TRUE FALSE", "t f", "1 0")),
    ("INTEGER", "1, 0, NULL", "1 0 True False"),
    ("TEXT", "'True', '1', NULL", "True unseen False"),
    ("DECIMAL(9, 3)", "7, 7.05, 70.5, 0, 100", "7 7.05 70.5 0 100"),
    ("DECIMAL(9, 2)", "7.50, 8.00, 0.25", "7.50 8.00 0.25"),
    ("DECIMAL(9, 3)", "7.50, 8.00, 0.25", "7.50 8.00 0.25"),
    ("DOUBLE PRECISION", "7.5, 8, 0.00001", "7.50 8.00 0.00001"),
    ("INTEGER", "501, 2134", "00501 02134"),
    ("DECIMAL(9, 0)", "70, 7", "70 7"),
    ("DOUBLE PRECISION", "1e15, 4000123412341234, 0.5", "1000000000000000 4000123412341234 0.5"),
    ("CHAR(5)", "'AA', 'Aa', 'aa'", "AA Aa aa"),
    ("TEXT COLLATE nocase", "'AA', 'Aa', 'aa'", "AA Aa aa"),
    ("genotype", "'AA', 'Aa', 'aa'", "AA Aa aa"),
]


@DIALECTS
@pytest.mark.parametrize(("sql_type", "literals", "texts"), STORED_LEVELS)
def test_a_stored_cell_is_the_level_that_training_saw(engine, database, sql_type, literals, texts):
    """The literals stand for the first of the texts, in turn."""
    literals, texts = literals.split(", "), texts.split()
    levels = [text for text in texts if text != "unseen"]
    frame = pd.DataFrame({"x": [*levels, None], "y": [2.5**n for n in range(len(levels) + 1)]})
    trained = train(pd.concat([frame] * 3), epochs=1, categorical=["x"], method="textbook")
    if engine != "sqlite" and sql_type == "genotype":
        database.execute("CREATE TYPE genotype AS ENUM ('AA', 'Aa', 'aa')")
    if engine == "postgres" and "nocase" in sql_type:
        database.execute(
            "CREATE COLLATION nocase "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    database.execute(f"CREATE TEMPORARY TABLE data (n INTEGER, x {sql_type})")
    for number, literal in enumerate(literals):
        database.execute(f"INSERT INTO data VALUES ({number}, {literal})")
    found = database.execute(trained.export("sql", dialect=engine, keep="n")).fetchall()
    rows = [[None if x == "NULL" else texts[n]] for n, x in enumerate(literals)]
    assert [score for _, score in sorted(found)] == trained.predict(rows).tolist()


@DIALECTS
def test_a_decimal_that_fits_two_levels_is_refused(engine, database):
    frame = pd.DataFrame({"x": ["1.1", "1.10", "1.2"] * 3, "y": [1.5, 20, 300] * 3})
    trained = train(frame, epochs=1, categorical=["x"], method="textbook")
    code = trained.export("sql", dialect=engine)
    database.execute("CREATE TEMPORARY TABLE data (x DECIMAL(9, 2))")
    database.execute("INSERT INTO data VALUES (1.2)")
    assert database.execute(code).fetchall() == [(300,)]
    database.execute("INSERT INTO data VALUES (1.1)")
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="stored as text"):
        database.execute(code).fetchall()


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_date_as_a_level_does_not_depend_on_settings(engine, database):
    days = ["2024-01-02", "2024-01-03 12:30:00", "2024-01-04 00:00:00+00:00"]
    frame = pd.DataFrame({"x": days * 3, "y": [1.5, 20, 300] * 3})
    trained = train(frame, epochs=1, categorical=["x"], method="textbook")
    if engine == "postgres":
        database.execute("SET DateStyle = 'German'")

        def scores(kind, day):
            database.execute(f"CREATE TEMPORARY TABLE {kind}s AS SELECT {kind} '{day}' AS x")
            code = trained.export("sql", dialect=engine, table=f"{kind}s")
            return database.execute(code).fetchall()

        assert scores("date", days[0]) == [(1.5,)]
        assert scores("timestamp", days[1]) == [(20,)]
        with pytest.raises((duckdb.Error, psycopg.Error), match="stored as text"):
            scores("timestamptz", days[2])


@pytest.mark.parametrize(("engine", "name"), [("duckdb", "rowid"), ("postgres", "xmin")])
def test_a_hidden_column_does_not_stand_in_for_a_missing_one(engine, database, name):
    trained = train(pd.DataFrame({name: [1, 2] * 3, "y": [1.5, 9] * 3}), epochs=1)
    database.execute("CREATE TEMPORARY TABLE data AS SELECT 1 AS other")
    with pytest.raises((duckdb.Error, psycopg.Error), match=name):
        database.execute(trained.export("sql", dialect=engine))


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_backslash_is_text_under_any_setting(engine, database):
    frame = pd.DataFrame({"x": ["end\\", "C:\\temp", "7"] * 3, "y": [1.5, 20, 300] * 3})
    trained = train(frame, epochs=1, method="textbook")
    database.execute("SET standard_conforming_strings = off")
    database.execute("CREATE TEMPORARY TABLE data AS SELECT 'end' || chr(92) AS x")
    assert database.execute(trained.export("sql", dialect=engine)).fetchall() == [(1.5,)]


@DIALECTS
@pytest.mark.parametrize("labels", [("AA", "Aa", "aa"), tuple("é" * 30 + x for x in "abc")])
def test_each_probability_has_a_name_of_its_own(engine, database, labels):
    trained = train(pd.DataFrame({"x": [1, 2, 3] * 3, "y": labels * 3}), epochs=1)
    database.execute("CREATE TEMPORARY TABLE data AS SELECT 3 AS x")
    result = database.execute(trained.export("sql", dialect=engine))
    last = result.description[-1][0]
    query = f'SELECT "{last}" FROM ({trained.export("sql", dialect=engine)}) AS scored'
    [(found,)] = database.execute(query).fetchall()
    assert found == pytest.approx(trained.predict_proba([[3]])[0, -1])


def test_sqlite_does_not_take_a_missing_column_for_text():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (other)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(model("category").export("sql"))


@pytest.mark.parametrize("engine", ["javascript"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("number", "11, 11n, NaN, null, undefined, ''", [11, 11, None, None, None, None]),
        ("category", "7, 7n, 1e-5, true, NaN, 'toString'", [7, 7, 1e-5, True, None, "new"]),
        ("date", "new Date('2024-01-02'), null", [date(2024, 1, 2), None]),
    ],
)
def test_javascript_values_and_rows(engine, kind, cells, values):
    model(kind).export("javascript", "model.mjs")
    script = f"""
        import assert from "node:assert";
        import {{ predict }} from "./model.mjs";
        assert.throws(() => predict({{}}), /no column "x"/);
        for (const row of [[], [null, null]]) assert.throws(() => predict(row), /needs 1 values/);
        const rows = (x) => [{{ x }}, [x], new Map([["x", x]])];
        console.log(JSON.stringify([{cells}].map((x) => rows(x).map(predict))));
    """
    command = [shutil.which("node"), "--input-type=module", "-e", script]
    found = json.loads(subprocess.check_output(command, env={"TZ": "Pacific/Auckland"}))
    assert found == [[model(kind).predict([[value]])[0]] * 3 for value in values]
