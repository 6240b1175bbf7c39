"""Tables and slopes in every export."""

import re
import sqlite3
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from handmade import model_of, staircase
from table_models import people, pieces, table_model

from chefboost_like.codegen.export import LANGUAGES
from chefboost_like.codegen.verify import engines, verifier
from chefboost_like.model.tree import ONE_OF, TreeBuilder
from chefboost_like.table.schema import DAY, Column
from chefboost_like.trained import Model

model_for = cache(table_model)


def sloped(kind, knots, values):
    builder = TreeBuilder()
    pieces(builder, 0, knots, values, 0.25, DAY if kind == "date" else 1.0)
    return model_of([Column("x", kind)], [builder.build(is_table=True)])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_shape_of_table(agrees, classes):
    agrees(model_for(classes), people(seed=1))


def test_tables_that_multiply_under_the_squared_error(agrees):
    model = model_for(0).ensemble
    assert model.history.loss == "squared"
    agrees(Model(replace(model, link="exp")), people(seed=1))


@pytest.mark.parametrize(
    ("kind", "knots", "cells"),
    [
        ("number", [-7.0, 0.0, 3.0, 10.0], ["-8", "-7", "-2", "0", "1", "3", "4", "inf", "-inf"]),
        (
            "date",
            [-9.0 * DAY, 0.0, 9.0 * DAY, 16.0 * DAY],
            ["1969-12-30 07:00", "1970-01-02 01:00"],
        ),
    ],
)
def test_whole_numbers_are_not_worked_out_as_integers(agrees, kind, knots, cells):
    values = [knot / (DAY if kind == "date" else 1) * 5 for knot in knots]
    agrees(sloped(kind, knots, values), pd.DataFrame({"x": [*cells, None]}))


def test_an_older_sqlite_reads_a_slope_to_the_last_bit(older_sqlite_agrees):
    """SQLite 3.40 misreads these decimals by one bit."""
    hard = [0.002877, 0.005754, 0.011227]
    older_sqlite_agrees(sloped("number", hard, hard[::-1]), ["0", "0.003", "0.006", "0.01", "1"])


@pytest.mark.parametrize("engine", ["c"], indirect=True)
def test_c_does_not_fuse_a_slope_with_its_sum(agrees, monkeypatch):
    flags = ("-std=gnu99", "-O2", "-march=native", "-ffp-contract=fast")
    if subprocess.run(["cc", *flags, "-E", "-"], input=b"", capture_output=True).returncode:
        pytest.skip("the compiler lacks these flags")
    monkeypatch.setattr(engines, "C_FLAGS", flags)
    agrees(model_for(0), people(seed=1))


def many_levels(count):
    random = np.random.default_rng(0)
    levels = (*(f"Shop {n}" for n in range(count)), 'Cook\'s "B"', "C:\\é", "a\nb", "007", "\a😀")
    lines = np.array_split(random.permutation(len(levels) + 1), 40)
    table = staircase([(ONE_OF, 0, codes.tolist()) for codes in lines], random)
    model = model_of([Column("x", "category", levels)], [replace(table, is_table=True)])
    some = [*random.choice(levels, 20).tolist(), *levels[count:]]
    return model, [*some, *map(str.upper, some), *(f"{x}." for x in some), "7", "Shop", ""]


def test_a_table_of_many_levels(agrees):
    model, cells = many_levels(2000)
    agrees(model, pd.DataFrame({"x": [*cells, None]}))


def test_a_table_of_many_levels_in_an_older_sqlite(older_sqlite_agrees):
    older_sqlite_agrees(*many_levels(2000))


def test_sqlite_finds_the_keys_of_many_levels_by_an_index():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data (x TEXT)")
    plan = database.execute(f"EXPLAIN QUERY PLAN {many_levels(34_000)[0].export('sql')}").fetchall()
    database.close()
    assert any(re.match("SEARCH boost_levels_0 USING AUTOMATIC", row[-1]) for row in plan)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_table_names_its_columns(language):
    code = model_for(0).export(language)
    assert "Predicts y from 6 tables and 2 trees" in code
    titles = ["region", "age", "hired", "smoker and bmi", "smoker and region", "age and bmi"]
    assert re.findall(r"By ([a-z ]+)\.", code) == titles


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("python", 'return -0.52 + 0.021 * (row["age"] - 18)  #'),
        ("python", '"east": 0.9, "south": 0.9,  #'),
        ("javascript", '[["east", "south"], 0.9],'),
        ("sql", 'WHEN "age" <= 40 THEN -0.52 + 0.021 * ("age" - 18) --'),
        ("javascript", "if (row.age <= 40) return -0.52 + 0.021 * (row.age - 18);"),
        ("c", "if (row->age <= 40.0) return -0.52 + unfused(0.021 * (row->age - 18.0));"),
    ],
)
def test_a_line_of_a_table_is_a_line_of_code(language, line):
    assert line in model_for(0).export(language)


def test_verify_finds_a_wrong_slope(engine, server, monkeypatch):
    honest = verifier.render
    monkeypatch.setattr(verifier, "render", lambda *a: honest(*a).replace("0.021", "0.021001"))
    model = model_for(0)
    rows = people()
    verdict = verifier.Verifier(model.ensemble, model.read(rows), server).check(engine)
    assert verdict.detail.startswith(f"on {rows['age'].between(19, 40).sum()} rows, first at")
