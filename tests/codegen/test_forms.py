"""Times of day, durations and timestamps in every export."""

import random
import subprocess

import pandas as pd
import pytest
from handmade import model_of, trend

from chefboost_like.codegen.forms import is_plain
from chefboost_like.codegen.verify import engines
from chefboost_like.codegen.verify.engines import InputRows
from chefboost_like.codegen.verify.verifier import Verifier
from chefboost_like.runtime.cells import FORMS
from chefboost_like.table.schema import Column

DIALECTS = pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
READ = {
    "time": ["22:20", "0:05", "09:30:15", "23:59:59.999", "12:00 AM", "12:30pm", "1:02:03 Pm"],
    "duration": [
        *("2h 50m", "19H", "5m", "1d2h3m4s", "1 day, 2:50:00", "0 days 02:50:00.500000000"),
        *("3 days", "100:00:01", "-2h 5m", "-0:30:00", "2 hours, 1 minute 10 secs", "999999999d"),
    ],
    "seconds": ["1700000000", "1700000000.0", "100000000.123456", "9999999999", "2024-01-31"],
    "milliseconds": ["1700000000123", "100000000000.5", "2024-01-31T12:30+01:00"],
    "digits": ["20240229", "20240131.0", "00010101", "2024-01-31 12:30"],
}
REFUSED = {
    "time": ["24:00", "13:00 pm", "22:60", "22", "7.5", "022:20", "22:20 x", "inf"],
    "duration": [
        "2",
        "2:50",
        "50m 2h",
        "2h 2h",
        "2 months",
        "2h 1:00:00",
        "1.5h",
        "-1 days +23:00:00",
    ],
    "seconds": ["1700000000000", "20240131", "1.7e9", "1700000000.", "0700000000"],
    "milliseconds": ["1700000000", "170000000000e1"],
    "digits": ["20230229", "2024013", "20240131.5"],
    "month": ["Jan-18", "201801", "01.2018", "2018M01"],
}


def column_of(form, **fields):
    return Column("x", "number" if form in FORMS["number"] else "date", form=form, **fields)


def model(form):
    return model_of([column_of(form)], [trend(0, 1.0, 1.0)])


def mutated(text, draw):
    place = draw.randrange(len(text) + 1)
    return text[:place] + draw.choice(["", *"0169 :.,-dhms"]) + text[place + draw.randrange(2) :]


def readable(form):
    """The usual spellings, and each slip of one that the exports claim to read."""
    draw = random.Random(0)
    column = column_of(form)
    texts = [mutated(draw.choice(READ[form]), draw) for _ in range(400 * (column.kind == "number"))]
    return [*READ[form], *(text for text in texts if is_plain(column, text)), " NA ", "", "-"]


@pytest.mark.parametrize("form", READ)
def test_the_usual_spellings(agrees, form):
    agrees(model(form), pd.DataFrame({"x": [*readable(form), None]}))


@pytest.mark.parametrize("form", READ)
def test_the_usual_spellings_in_an_older_sqlite(older_sqlite_agrees, form):
    older_sqlite_agrees(model(form), readable(form))


@pytest.mark.parametrize("engine", ["javascript", "c"])
@pytest.mark.parametrize("form", REFUSED)
def test_a_program_refuses_other_text(engine, form):
    texts = REFUSED[form]
    rows = InputRows([column_of(form)], [texts], len(texts), ())
    answers = getattr(engines, f"run_{engine}")(model(form).export(engine), rows)
    for text, answer in zip(texts, answers, strict=True):
        assert isinstance(answer, str) and text in answer, text


@DIALECTS
@pytest.mark.parametrize("form", REFUSED)
def test_sql_refuses_other_text(engine, database, form):
    code = model(form).export("sql", dialect=engine)
    for text in REFUSED[form]:
        with pytest.raises(Exception, match=r"x has a cell that is not a|out of range"):
            database.execute(code.replace('"data"', f"(SELECT '{text}' AS x)")).fetchall()
        if engine == "postgres":
            database.rollback()


STORED = [
    ("time", "TIME", "'22:20:05.5'", "22:20:05"),
    ("duration", "INTERVAL", "'170 minutes'", "2h 50m"),
    ("duration", "INTERVAL", "'2 days 3 hours'", "51h"),
    ("duration", "INTERVAL", "'-90 minutes'", "-1h 30m"),
    ("seconds", "BIGINT", "1700000000", "1700000000"),
    ("seconds", "DOUBLE PRECISION", "1700000000.123456", "1700000000.123456"),
    ("seconds", "TIMESTAMP", "'2024-01-31 12:30:00'", "2024-01-31 12:30"),
    ("milliseconds", "BIGINT", "1700000000123", "1700000000123"),
    ("digits", "INTEGER", "20240229", "20240229"),
    ("digits", "DOUBLE PRECISION", "20240229", "20240229"),
]


@DIALECTS
def test_sql_column_types(engine, database):
    for number, (form, sql_type, literal, text) in enumerate(STORED):
        database.execute(f"CREATE TEMPORARY TABLE t{number} (x {sql_type})")
        database.execute(f"INSERT INTO t{number} VALUES ({literal})")
        code = model(form).export("sql", dialect=engine, table=f"t{number}")
        [(found,)] = database.execute(code).fetchall()
        assert found == model(form).predict([[text]])[0], (sql_type, literal)


@pytest.mark.parametrize("engine", ["javascript"], indirect=True)
@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        ("time", 'Temporal.PlainTime.from("22:20")', "22:20"),
        ("seconds", "1700000000.5", "1700000000.5"),
        ("seconds", 'Temporal.PlainDate.from("2024-01-31")', "2024-01-31"),
        ("milliseconds", "1700000000123n", "1700000000123"),
        ("digits", "20240229", "20240229"),
    ],
)
def test_javascript_values(engine, form, value, text):
    code = model(form).export(engine) + f"console.log(predict([{value}]));"
    printed = subprocess.check_output(["node", "--input-type=module"], input=code.encode())
    assert float(printed) == model(form).predict([[text]])[0]


def test_verify_converts_what_only_the_model_reads(engine, server):
    durations = model("duration")
    rows = pd.DataFrame({"x": pd.to_timedelta(["-1h", "26h 3min 7s", None])})
    verdict = Verifier(durations.ensemble, durations.read(rows), server).check(engine)
    assert verdict.outcome == "agrees", verdict.detail


@pytest.mark.parametrize(
    ("form", "cells"),
    [("month", ["Jan-18", "02.2018"]), ("month", [201801, 201802]), ("week", ["2018 W05"])],
)
def test_verify_converts_periods(engine, server, form, cells):
    periods = model(form)
    verifier = Verifier(periods.ensemble, periods.read(pd.DataFrame({"x": cells})), server)
    verdict = verifier.check(engine)
    assert verdict.outcome == "agrees", verdict.detail
    assert engine == "python" or "ISO dates" in verifier.notes[0]
