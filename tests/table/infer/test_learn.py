"""What each column is taken for, and what becomes of the target."""

import json
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chefboost_like.errors import BoostError, TableError
from chefboost_like.table.infer import levels
from chefboost_like.table.read.source import as_table
from chefboost_like.table.schema import Schema

DAY = 86_400


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "n/a", "?", "-", "", "2.5"], [1, None, None, None, None, None, 2.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["45%", "7%"], [0.45, 0.07]),
        (["45%", "0.5"], [0.45, 0.5]),
        ([f"{n} kg" for n in range(12)], list(range(12))),
        (["02/01/1970", "13/01/1970", "n/a"], [DAY, 12 * DAY, None]),
        (["01/02/70", "01/13/70"], [DAY, 12 * DAY]),
        (["02.01.1970", "03.01.1970"], [DAY, 2 * DAY]),
        (["1970-01-02", "Jan 3, 1970"], [DAY, 2 * DAY]),
        (["None", "NA", "", "mild"], ["None", "NA", None, "mild"]),
        (["Sunny", "sunny ", "SUNNY", "Sunny", "Sunny."], ["Sunny"] * 5),
        (["cat", "CAT", "cat", "ｃａｔ"], ["cat"] * 4),
        (["Y", "y", "N", "n"] * 2, ["Y", "Y", "N", "N"] * 2),
        (["NY", "ny", "AA", "aa", "UA"], ["NY", "NY", "AA", "AA", "UA"]),
    ],
)
def test_columns(tables, cells, values):
    assert tables.column(cells)[1] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["042", "42", "0042"],
        ["12345678901234567", "12345678901234568"],
        ["AA", "Aa", "aa"],
        ["AaBb", "AABB", "aabb"],
        ["mW", "MW"],
        ["a", "A", "b", "B"],
        ["1", "2", "3", "4", "5more"],
        ["2", "4", "more"],
        ["2011-12", "2012-13", "2010-11"],
    ],
)
def test_codes_keep_their_text(tables, cells):
    assert tables.column(cells * 20)[1] == cells * 20


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "2,345"], "line 2: '1,234'.*--decimal"),
        (["1,234", "2,5", "2.5"], "line 2.*--decimal"),
        (["01/02/2024", "03/04/2024"], "line 2: '01/02/2024'.*--date-order"),
        (["24-01-15", "23-02-16"], "--date-order"),
        (["1.5", "2", "oops", "4"], "line 4: 'oops' in column 'x'.*--numeric.*--categorical"),
        (["1", "2", "3"] * 50 + ["three"], "line 152: 'three'"),
        ([*range(100)] + ["unknown"] * 300, "line 102: 'unknown'"),
        (["2024-01-05", "2024-02-30", "2024-03-01"], "line 3.*not a date"),
        (["$5", "€6"], "line 3.*currency"),
    ],
)
def test_doubtful_columns(tables, cells, message):
    with pytest.raises(TableError, match=message):
        tables.column(cells)


def test_options_settle_doubts(tables):
    assert tables.column(["1,234"], decimal=",")[1] == [1.234]
    assert tables.column(["1,234"], decimal=".")[1] == [1234]
    assert tables.column(["01/02/1970"], date_order="mdy")[1] == [DAY]
    assert tables.column(["1", "oops", "inf"], numeric=["X"])[1] == [1, None, np.inf]
    assert tables.column(["1", "7.0", "oops"], categorical="x")[1] == ["1", "7", "oops"]


def test_other_columns_show_the_decimal_mark(tables):
    assert tables.read("x;y\n1.234;2,5\n")["x"] == [1234]
    with pytest.raises(TableError, match="--decimal"):
        tables.read("x;y\n1.234;2\n")


@pytest.mark.parametrize(
    ("write", "separator", "scale"),
    [
        (lambda n: f"{n / 8}", ",", 1 / 8),
        (lambda n: f" {n / 8}".replace(".", ","), ";", 1 / 8),
        (lambda n: f"{n:,}".replace(",", ".") + ",0" * (n == 1_199), ";", 1),
        (lambda n: str(np.datetime64(n, "D")), ",", DAY),
    ],
)
def test_long_columns(tables, write, separator, scale):
    cells = [*map(write, range(1_200)), "NA"]
    expected = [n * scale for n in range(1_200)] + [None]
    assert tables.column(cells, separator=separator)[1] == expected


def test_long_column_of_codes(tables):
    assert tables.column([f"{n:05}" for n in range(1_200)] * 2)[0].kind == "category"


def test_merges_are_noted(tables):
    found = tables.learn("sky,y\nSunny,2\nSunny,3\nSUNNY,4\n,5\n")
    assert found.notes == ["Merged spellings in column 'sky': read 'SUNNY' as 'Sunny'."]
    assert found.schema.columns[0].describe() == "category, 1 level, 1 gap"


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("ticket", [f"T{n}" for n in range(200)], "unused"),
        ("word", [f"T{n}" for n in range(20)], "category"),
        ("order_id", range(64), "unused"),
        ("x", range(64), "number"),
        ("paid", range(64), "number"),
        ("shop_id", [1, 2, 3] * 5, "number"),
        ("x", range(10**17, 10**17 + 40), "unused"),
        ("x", [""] * 3, "unused"),
    ],
)
def test_identifiers(tables, name, cells, kind):
    assert tables.column(cells, name)[0].kind == kind
    frame = pd.DataFrame({name: cells, "y": np.arange(len(cells)) + 2})
    assert tables.learn(frame).schema.columns[0].kind == kind


def test_roles_override_identifiers(tables):
    assert tables.column(range(64), "id", numeric=["id"])[0].kind == "number"
    assert tables.column(range(64), "id", categorical=["id"])[0].kind == "category"


def test_frame_types(tables):
    columns = {
        "category": pd.Categorical(["b", None, "a"], ["z", "b", "a"]),
        "string": pd.array(["b", None, "a"], "string"),
        "arrow": pd.array(["b", None, "a"], pd.ArrowDtype(pa.string())),
        "bool": [True, None, False],
        "boolean": pd.array([True, None, False], "boolean"),
        "int": pd.array([1, None, 2], "Int8"),
        "double": pd.array([1, None, 2], "float64[pyarrow]"),
        "decimal": [Decimal(1), None, Decimal(2)],
        "sparse": pd.arrays.SparseArray([1, np.nan, 2]),
        "text": ["1", None, "2"],
        "span": pd.to_timedelta([1, None, 2], unit="h"),
        "moment": pd.to_datetime([1, None, 2], unit="s"),
        "zoned": pd.to_datetime([1, None, 2], unit="s", utc=True).tz_convert("Asia/Tokyo"),
        "day": pd.array([date(1970, 1, 2), None, date(1970, 1, 1)], pd.ArrowDtype(pa.date32())),
        "list": [[1], None, [2]],
    }
    frame = pd.DataFrame(columns | {"y": [2, 3, 4]}).set_axis([5, 5, 1])
    before = frame.copy()
    expected = {name: [1, None, 2] for name in columns}
    expected |= {name: ["b", None, "a"] for name in ("category", "string", "arrow")}
    expected |= {name: ["True", None, "False"] for name in ("bool", "boolean")}
    expected["zoned"] = [9 * 3600 + 1, None, 9 * 3600 + 2]  # on Tokyo's clock
    expected |= {"day": [DAY, None, 0], "list": ["[1]", None, "[2]"]}
    assert tables.read(frame) == expected | {"y": [2, 3, 4]}
    assert tables.score(frame, tables.learn(frame).schema) == expected
    pd.testing.assert_frame_equal(frame, before)


def test_frame_and_its_csv_agree(tables):
    frame = pd.DataFrame({"c": pd.Categorical(["b", "a", None], ["b", "z", "a"])})
    frame = frame.assign(n=[0.5, None, 0.25], whole=[1, None, 2000], y=[2.5, 3, 4])
    assert tables.learn(frame).schema == tables.learn(frame.to_csv(index=False)).schema


def test_floats_are_not_copied(tables):
    frame = pd.DataFrame({"x": np.arange(9) / 2, "y": np.arange(9.0)})
    assert np.shares_memory(tables.learn(frame).features[0], frame["x"].to_numpy())


@pytest.mark.parametrize(("count", "dtype"), [(127, "int8"), (128, "int16"), (40_000, "int32")])
def test_codes_are_narrow_and_right(tables, count, dtype):
    texts = [f"v{n}" for n in range(count)]
    column = pd.Categorical.from_codes(np.resize(np.arange(-1, count), count + 3_000), texts)
    found = tables.learn(pd.DataFrame({"c": column, "y": 2.0}))
    assert found.features[0].dtype == dtype
    assert tables.values(found.schema, found.features)["c"][: count + 1] == [None, *texts]


def test_limits(tables, monkeypatch):
    with pytest.raises(TableError, match="1,001 classes; the limit is 1,000"):
        tables.learn(pd.DataFrame({"x": 1, "y": [f"c{n}" for n in range(1_001)]}))
    monkeypatch.setattr(levels, "MAX_LEVELS", 2)
    with pytest.raises(TableError, match="3 levels; the limit is 2"):
        tables.column("abc")


@pytest.mark.parametrize(
    ("target", "task", "labels"),
    [
        (["1", "0", "NA"], "auto", ("0", "1")),
        ([1, 0], "auto", (0, 1)),
        ([1.0, 0.0, np.nan], "auto", (0.0, 1.0)),
        ([True, False], "auto", (False, True)),
        ([1, 0], "regression", ()),
        ([1, 2], "auto", ()),
        (["10", "9", "2.0"], "classification", ("2.0", "9", "10")),
        (["a/b", "v1.0", "<=50K", "=1+1"], "auto", ("<=50K", "=1+1", "a/b", "v1.0")),
        (["Yes", "yes", "Yes", "None"], "auto", ("None", "Yes", "yes")),
        (["Inf", "NA"], "auto", ("Inf", "NA")),
        (["a", "a ", "1", "1.0"], "classification", ("1", "1.0", "a", "a ")),
        (pd.Categorical([3, 5]), "auto", (3, 5)),
    ],
)
def test_labels(tables, target, task, labels):
    schema = tables.learn(pd.DataFrame({"x": 1, "y": target}), task=task).schema
    assert repr(schema.labels) == repr(labels)
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema


def test_rows_are_left_out_before_typing(tables):
    found = tables.learn("x,w,y\n1,1,a\noops,1,\nbad,0,c\n2,2.5,b\n", weight="W")
    assert [column.kind for column in found.schema.columns] == ["number", "unused"]
    assert found.schema.labels == ("a", "b") and found.weight.tolist() == [1, 2.5]
    assert "1 row with no target" in found.notes[0] and "line 4" in found.notes[1]


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        ("x,y\na,1\nb,2\nc,3\nd,four\n", {}, "line 5: 'four'.*--task"),
        ("x,y\na,1\nb,inf\n", {}, "line 3.*infinite"),
        ("x,y\na,b\n", {"task": "regression"}, "line 2.*not a number"),
        ("x,y\na,b\nc,b\n", {}, "one class"),
        ("x,y\na,\n", {}, "no rows"),
        ("x,y\na,2024-01-05\n", {}, "dates.*--target"),
        ("x,w,y\na,1,2\nb,-1,3\n", {"weight": "w"}, "line 3.*weight"),
        ("x,w,y\na,,2\n", {"weight": "w"}, "line 2.*weight"),
        ("x,price\na,2\n", {"target": "prize"}, "Did you mean 'price'"),
        ("x,y\na,2\n", {"ignore": ["y"]}, "is the target"),
        ("x,y\n1,2\n", {"numeric": ["x"], "categorical": ["x"]}, "both"),
    ],
)
def test_bad_targets_and_roles(tables, text, roles, message):
    with pytest.raises(BoostError, match=message):
        tables.learn(text, **roles)


def test_data_in_memory(tables):
    expected = {"x0": ["a", "b"], "x1": [2, 3]}
    assert tables.read([["a", 2], ["b", 3]]) == expected
    assert tables.read(np.array([["a", 2], ["b", 3]])) == expected
    assert tables.read([{"x0": "a", "x1": 2}, {"x1": 3, "x0": "b"}]) == expected
    table = as_table(pd.DataFrame({0: ["a", "b"]})).with_column("y", pd.Series([2, 3], [1, 0]))
    assert tables.read(table) == {"0": ["a", "b"], "y": [2, 3]}
    for bad in ([[1, 2], [3]], [1, 2], None, pd.DataFrame([[1, 2]], columns=["a", "a"])):
        with pytest.raises(TableError):
            as_table(bad)


def test_schema_pickles_after_scoring(tables):
    schema = tables.learn("c,y\na,2\n").schema
    tables.score("c\nA\n", schema)
    assert pickle.loads(pickle.dumps(schema)) == schema


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "text"},
        {"kind": "number"},
        {"name": "y"},
        {"levels": ["a", "a"]},
        {"levels": [["a"]]},
        {"levels": "ab"},
        {"spellings": {"A": "z"}},
        {"n_missing": "1"},
        {"new": 1},
    ],
)
def test_damaged_schema(tables, damage):
    data = tables.learn("c,y\na,p\nb,q\n").schema.to_json()
    with pytest.raises(ValueError, match="column"):
        Schema.from_json(data | {"columns": [data["columns"][0] | damage]})
    with pytest.raises(ValueError, match="labels"):
        Schema.from_json(data | {"labels": ["q", "p"]})
