"""Every reader takes a date with no zone to be on its column's clock."""

from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from handmade import model_of
from support import files_total, package, rule_functions
from table_models import counted

from chefboost_like import Model, load, train
from chefboost_like.errors import RuleError
from chefboost_like.model.tree import ABOVE, AT_MOST, ONE_OF, TreeBuilder
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import Column, Derived

SATURDAY = datetime(2024, 8, 3, tzinfo=UTC).timestamp()
LANDED = "2024-08-05 03:00"  # at +01:00, which is 21:00 on Sunday at -05:00
# 1 for a Saturday, 2 after noon, 4 after the start of that Saturday, 8 up to a day before landing.
RIGHT = {
    "2024-08-03": 1,
    "2024-08-03T05:00Z": 1,
    "2024-08-03T00:00Z": 2,
    "2024-08-03 00:00:00.5": 5,
    "2024-08-03T05:00:00.5Z": 5,
    "2024-08-03 20:59": 7,
    "2024-08-03 21:00": 15,
    "2024-08-03T21:00-05:00": 15,
    "2024-08-04T03:00+01:00": 15,
    "2024-08-04": 12,
}


def rows(cells):
    return [{"left": cell, "landed": LANDED} for cell in cells]


@cache
def model():
    columns = [Column("left", "date", zone=-18_000), Column("landed", "date", zone=3600)]
    derived = [Derived.of(part, [0], columns) for part in ("weekday", "hour")]
    derived.append(Derived.of("days_between", [0, 1], columns))
    tests = [(ONE_OF, 2, {"members": [6]}), (ABOVE, 3, {"threshold": 12})]
    tests += [(ABOVE, 0, {"threshold": SATURDAY}), (AT_MOST, 4, {"threshold": 1})]
    trees = []
    for power, (test, feature, bound) in enumerate(tests):
        builder = TreeBuilder()
        builder.split(test, feature, **bound)
        builder.leaf(2.0**power)
        builder.leaf(0.0)
        trees.append(builder.build(0))
    plain = model_of(columns, trees)
    schema = replace(plain.schema, derived=tuple(derived))
    features = encode(plain.read(rows(RIGHT)), schema).features
    trees = tuple(counted(tree, features) for tree in trees)
    return Model(replace(plain.ensemble, schema=schema, trees=trees))


def test_the_library_the_package_and_lone_files():
    objects = {date(2024, 8, 3): 1, datetime(2024, 8, 3, 21): 15, pd.Timestamp("2024-08-04"): 12}
    right = RIGHT | objects | {datetime(2024, 8, 3, tzinfo=UTC): 2}
    expected = list(right.values())
    model().save("rules")
    functions = rule_functions("rules")
    assert load("rules").predict(rows(right)).tolist() == expected
    assert list(map(package("rules").predict, rows(right))) == expected
    assert [files_total(functions, row) for row in rows(right)] == expected


def test_the_exports(agrees):
    agrees(model(), rows(RIGHT))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_sql_types(engine, database):
    if engine != "sqlite":
        database.execute("SET TimeZone = 'Pacific/Auckland'")
    stored = [("DATE", "2024-08-03", 1), ("TIMESTAMP", "2024-08-03 21:00:00", 15)]
    for sql_type, text, right in [*stored, ("TIMESTAMPTZ", "2024-08-03 00:00:00+00:00", 2)]:
        table = f"of_{sql_type.lower()}"
        database.execute(f'CREATE TEMPORARY TABLE {table} ("left" {sql_type}, landed TIMESTAMP)')
        database.execute(f"INSERT INTO {table} VALUES ('{text}', '{LANDED}:00')")
        code = model().export("sql", dialect=engine, table=table)
        assert database.execute(code).fetchall() == [(right,)]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_whole_columns(zone):
    moments = pd.Series(pd.date_range("2024-08-02", periods=150, freq="37min"))
    expected = model().predict(rows(f"{moment}-05:00 ".replace(" ", "  ") for moment in moments))
    if zone:
        moments = moments.dt.tz_localize("Etc/GMT+5").dt.tz_convert(zone)
    frame = pd.DataFrame(rows(moments))
    frame.to_parquet("rows.parquet")
    frame.to_csv("rows.csv", index=False)
    sources = [frame, frame.convert_dtypes(dtype_backend="pyarrow"), "rows.parquet", "rows.csv"]
    if not zone:
        frame.to_excel("rows.xlsx", index=False)
        sources += ["rows.xlsx", rows(moments.to_numpy())]
    for source in sources:
        assert model().predict(source).tolist() == expected.tolist()


def edited(number, old, new):
    model().save("rules")
    path = Path(f"rules/rules{number}.py")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_an_edited_date_is_on_the_columns_clock():
    edited(2, 'date("2024-08-03")', 'date("2024-08-03 20:59")')
    assert "left is told on the clock of UTC-05:00." in Path("rules/rules2.py").read_text()
    cells = rows(["2024-08-03T20:59-05:00", "2024-08-03 21:00"])
    assert load("rules").predict(cells).tolist() == [3, 15]
    assert list(map(package("rules").predict, cells)) == [3, 15]
    assert [files_total(rule_functions("rules"), row) for row in cells] == [3, 15]


def test_an_edited_date_that_names_a_zone_is_refused():
    edited(2, 'date("2024-08-03")', 'date("2024-08-03T05:00Z")')
    with pytest.raises(RuleError, match="with no zone"):
        load("rules")
    with pytest.raises(ValueError, match="with no zone"):
        package("rules")
    with pytest.raises(ValueError, match="with no zone"):
        files_total(rule_functions("rules"), rows(RIGHT)[0])


def test_a_trained_model_knows_a_bare_saturday():
    days = pd.date_range("2024-01-01", periods=240, tz="Etc/GMT+5")
    noise = np.random.default_rng(0).normal(size=len(days))
    trained = train(pd.DataFrame({"day": days, "y": 50 * (days.day_of_week == 5) + noise}))
    found = trained.predict([["2024-08-02"], ["2024-08-03"], ["2024-08-04"]])
    assert found == pytest.approx([0, 50, 0], abs=5)
