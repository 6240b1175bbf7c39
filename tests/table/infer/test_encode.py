"""Scoring reads a table by the model's columns."""

import numpy as np
import pandas as pd
import pytest

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import row_reader
from chefboost_like.table.infer.encode import encode, encode_labelled
from chefboost_like.table.read.source import as_table
from chefboost_like.table.schema import Column, Schema

DAY = 86_400


@pytest.fixture
def schema(tables):
    return tables.learn("soil,w,y\nclay,1,a\nsand,9,b\n").schema


def model_of(tables, cells):
    return Schema((tables.column(cells)[0],), Column("y", "number"))


def test_columns_match_by_name(tables, schema):
    assert tables.score("W ,note,SOIL\n2,x,Clay\n", schema) == {"soil": ["clay"], "w": [2]}
    assert tables.score([["sand", 2]], schema) == {"soil": ["sand"], "w": [2]}
    with pytest.raises(TableError, match="no column 'w'"):
        tables.score("soil\nclay\n", schema)
    with pytest.raises(TableError, match=r"3 values.*2 columns"):
        tables.score(np.ones((1, 3)), schema)


@pytest.mark.parametrize("data", ["soil,w\n", [], pd.DataFrame(columns=["soil", "w"])])
def test_no_rows(tables, schema, data):
    assert tables.score(data, schema) == {"soil": [], "w": []}


def test_unseen_levels(tables, schema):
    frame = pd.DataFrame({"soil": pd.Categorical(["clay", "peat", "peat", None]), "w": 1})
    assert encode(as_table(frame), schema).unseen == {"soil": 2}
    assert encode(as_table(frame[:1]), schema, strict=True).unseen == {}
    with pytest.raises(TableError, match="row 2: 'peat' in column 'soil'"):
        tables.score(frame, schema, strict=True)


def test_exact_case_stays_exact(tables):
    model = model_of(tables, ["AA", "Aa"])
    assert tables.score("x\nAa\naa\n", model) == {"x": ["Aa", "<unseen>"]}


def test_python_booleans_match_a_file(tables):
    assert model_of(tables, ["TRUE", "FALSE"]).columns[0].spellings["True"] == "TRUE"


@pytest.mark.parametrize(
    ("trained", "cell", "value"),
    [
        (["1,234.5"], "1,234", 1234),
        (["2000"], "1,234", 1234),
        (["2,5"], "1,234", 1.234),
        (["1.234,5"], "1.234", 1234),
        (["2.5"], "1.234", 1.234),
        (["2.5"], "2,5", 2.5),
        (["0.5"], "45%", 0.45),
        (["150%"], "45%", 0.45),
        (["13/01/1970"], "02/01/1970", DAY),
        (["01/13/1970"], "01/02/1970", DAY),
        (["1970-01-13"], "13/01/1970", 12 * DAY),
        (["042", "42"], "42", "42"),
    ],
)
def test_the_model_decides(tables, trained, cell, value):
    model = model_of(tables, trained)
    assert tables.score(f'x\n"{cell}"\n', model) == {"x": [value]}
    assert tables.score(f'x,z\n"{cell}",a\n"{trained[0]}",b\n', model)["x"][0] == value
    assert row_reader(model.to_json()["columns"])([cell]) == {"x": value}


@pytest.mark.parametrize(
    ("trained", "text", "message"),
    [
        (["2000.5"], "x;z\n1,234;a\n", "--decimal"),
        (["2.5"], 'x,z\n"1,234",a\n', "--decimal"),
        (["2000"], "x;z\n1.234;a\n", "--decimal"),
        (["2.5"], "x;z\n1.234;a\n2,5;b\n", "--decimal"),
        (["1970-01-13"], "x\n01/02/1970\n", "--date-order"),
        (["13/01/1970"], "x\n01/02/1970\n01/13/1970\n", "--date-order"),
        (["1970-01-13"], "x\n45000\n", "not a date"),
        (["2.5"], "x\nwarm\n", "line 2: 'warm'"),
    ],
)
def test_scoring_never_guesses(tables, trained, text, message):
    with pytest.raises(TableError, match=message):
        tables.score(text, model_of(tables, trained))


def test_the_file_fills_in_where_the_model_cannot_say(tables):
    assert tables.score("x;z\n1,234;0,5\n", model_of(tables, ["2.5"])) == {"x": [1.234]}
    assert tables.score("x\n1,5\n2\n", model_of(tables, ["2.5"])) == {"x": [1.5, 2]}
    assert tables.score("x\n02.01.1970\n", model_of(tables, ["01/13/1970"])) == {"x": [DAY]}
    dates = model_of(tables, ["1970-01-13"])
    assert tables.score("x\n01/02/1970\n01/13/1970\n", dates) == {"x": [DAY, 12 * DAY]}
    assert tables.score("x\n02/01/1970\n", dates, date_order="dmy") == {"x": [DAY]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1\n\n2\n\n", [1, None, 2]),
        ('x\n1\n""\n', [1, None]),
        ("x\n\n", [None]),
        ("x,z\n,\n", [None]),
        ("x,z\n1,a\n,b\n,\n\n", [1, None]),
    ],
)
def test_rows_of_gaps(tables, text, values):
    assert tables.score(text, model_of(tables, ["2.5"])) == {"x": values}


def test_bare_separators_are_a_row_where_every_column_has_gaps(tables):
    model = tables.learn("a,b,y\n1,,2\n,1,3\n").schema
    assert tables.score("a,b\n1,2\n,\n\n", model) == {"a": [1, None], "b": [2, None]}


def test_labelled_rows(tables, schema):
    table = as_table(tables.save("y,soil,w,n\nB,peat,1,2\n,clay,oops,1\na,clay,1,3\n"))
    found = encode_labelled(table, schema, weight="n")
    assert found.target.tolist() == [1, 0] and found.weight.tolist() == [2, 3]
    assert "no target" in found.notes[0] and "'soil'" in found.notes[1]
    with pytest.raises(TableError, match="line 2: 'c' in column 'y' is not one of"):
        encode_labelled(as_table(tables.save("soil,w,y\nclay,1,c\n")), schema)
