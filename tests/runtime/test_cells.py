"""One cell's reading, and the agreement of whole columns with it."""

import ast
import json
import math
import sys
import unicodedata
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chefboost_like.runtime import cells
from chefboost_like.table import vectorized
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.read.source import as_table
from chefboost_like.table.schema import UNSEEN, Column, Schema

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
COLUMNS = [
    {"name": "Sky", "kind": "category", "levels": ["7", "Café au lait", "Sunny"]},
    {"name": "id", "kind": "unused"},
    {"name": "t max", "kind": "number", "largest": 2000.0},
]


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def test_only_the_standard_library_is_imported():
    nodes = list(ast.walk(ast.parse(Path(cells.__file__).read_bytes(), feature_version=(3, 10))))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("text", "number"),
    {
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1 234,5": 1234.5,
        "1\u202f234": 1234,
        "1'234.5": 1234.5,
        "12,34,567": 1234567,
        "0,125": 0.125,
        "$1,200.00": 1200,
        "-$5": -5,
        "$-5": -5,
        "($5.50)": -5.5,
        "(5)": -5,
        "5-": -5,
        "−5": -5,
        "12,5 €": 12.5,
        "EUR 3": 3,
        "45 %": 0.45,
        "4.5e1%": 0.45,
        "-Inf": -math.inf,
        "+infinity": math.inf,
        "∞": math.inf,
        "1e999": math.inf,
        "1,5E+03": 1500,
        "１２": 12,
        ".5": 0.5,
    }.items(),
)
def test_numbers(text, number):
    assert set(cells.number_readings(text).values()) == {number}


@pytest.mark.parametrize("text", ["1,2,3", "1.2.3", "1_000", "12 34", "--5", "info", "5²"])
def test_not_numbers(text):
    assert not cells.number_readings(text)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/2024",
        "25.03.2024",
        "25-Mar-24",
        "25 March 2024",
        "Mar 25, 2024",
        "Monday, March 25th, 2024",
        "2024年3月25日",
        "2024-03-25T02:00:00+02:00",
        "3/25/2024 12:00 AM",
    ],
)
def test_dates(text):
    assert set(cells.date_readings(text).values()) == {seconds(2024, 3, 25)}


@pytest.mark.parametrize("text", ["2023-02-29", "13/13/2024", "2024-01-05 25:00", "1.2.3", "May"])
def test_not_dates(text):
    assert not cells.date_readings(text)


@seeded
@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_amount(amount, marks):
    text = f"{amount:,.2f}".translate(str.maketrans(",.", marks))
    assert cells.number_readings(text) == {marks[1]: float(amount)}


@seeded
@given(
    st.datetimes(datetime(1000, 1, 1)),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%m-%d-%Y", "mdy"), ("%b %d, %Y", "dmy")]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S.%f %p"]),
)
def test_any_moment(moment, day, clock):
    found = cells.date_readings(moment.strftime(day[0] + clock))[day[1]]
    assert found == moment.replace(tzinfo=UTC).timestamp()
    assert cells.date_readings(moment)["ymd"] == found
    stored = vectorized.stored_dates(np.array([moment], "datetime64[us]"))[0]
    assert stored == found or not 1700 < moment.year < 2250


@settings(seeded, max_examples=600)
@given(st.text("0123456789.,+-eE xnaif", max_size=7) | st.floats().map(repr), st.sampled_from(".,"))
def test_every_way_to_read_a_number_agrees(text, decimal):
    expected = cells.number_readings(text).get(decimal)
    in_bulk = vectorized.plain_numbers(pa.chunked_array([[text]]), decimal)
    assert in_bulk is None or repr(float(in_bulk[0])) == repr(expected)
    column = {"name": "x", "kind": "number", "decimal": decimal, "marks": ".,", "largest": 2000.0}
    alone = cells.quantity_reader(column | {"lenient": True})(text)
    chosen = cells.choose(cells.number_readings(text), decimal)
    assert repr(alone) == repr(math.nan if chosen is None else chosen)


@seeded
@given(
    st.datetimes(datetime(1700, 1, 1), datetime(2250, 1, 1)),
    st.integers(4, 26),
    st.sampled_from(["", "Z", "+02", "-0330", "+05:45"]),
)
def test_bulk_dates_agree(moment, length, zone):
    text = moment.isoformat()[:length] + zone
    in_bulk = vectorized.iso_dates(pa.chunked_array([[text]]))
    assert in_bulk is None or in_bulk[0] == cells.date_readings(text)["ymd"]


ODD = [None, math.nan, pd.NA, pd.NaT, "", " ", 1, 1.0, True, 0, False, "1.0", 7, " 7", "NA"]


@seeded
@given(
    st.lists(st.sampled_from([*ODD, "a", "A ", "É", "é", "e\u0301", "true"]), min_size=1),
    st.data(),
)
def test_frames_and_rows_agree(texts, data):
    number = st.sampled_from([*ODD[:3], "?", 2, "2,5", "$3"]) | st.floats(-1e9, 1e9)
    numbers = data.draw(st.lists(number, min_size=len(texts), max_size=len(texts)))
    frame = pd.DataFrame({"c": texts, "n": numbers}, dtype=object)
    levels = ("1", "A", "True", "É")
    columns = (Column("c", "category", levels), Column("n", "number"))
    read = cells.row_reader([column.to_json() for column in columns])
    rows = [read(row) for row in zip(texts, numbers, strict=True)]
    codes, floats = encode(as_table(frame), Schema(columns, Column("y", "number"))).features
    code_of = {text: code for code, text in enumerate((None, *levels))}
    assert codes.tolist() == [code_of.get(row["c"], UNSEEN) for row in rows]
    np.testing.assert_array_equal(floats, [row["n"] for row in rows])


@pytest.mark.parametrize(
    "row",
    [
        {"Sky": "Sunny", "t max": 1234.0},
        {"\ufeffsky ": " SUNNY", "T_Max": "1,234", "other": "x"},
        ["sunny", "anything", np.int32(1234)],
        pd.Series({"t max": 1234, "Sky": "Sunny"}),
    ],
)
def test_rows_of_any_shape(row):
    assert cells.row_reader(COLUMNS)(row) == {"Sky": "Sunny", "t max": 1234.0}


def test_levels_of_a_row():
    read = cells.row_reader(json.loads(json.dumps(COLUMNS)))
    shouted = unicodedata.normalize("NFD", "CAFÉ AU LAIT")
    found = [read([cell, 0, 0])["Sky"] for cell in (7.0, shouted, "Café\xa0au\xa0lait", "fog", "")]
    assert found == ["7", "Café au lait", "Café au lait", "fog", None]
    assert all(math.isnan(read(["", 0, gap])["t max"]) for gap in (None, pd.NA, "", "n/a"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"Sky": "Sunny"}, "no column 't max'"),
        (["Sunny"], "needs 3 values"),
        (["Sunny", 1, "warm"], "'t max': 'warm' is not a number"),
        ({"Sky": "Sunny", "t max": "1", None: ["5"]}, "more fields"),
    ],
)
def test_bad_rows(row, message):
    with pytest.raises(ValueError, match=message):
        cells.row_reader(COLUMNS)(row)


FORM_CELLS = {
    "time": {
        22 + 1 / 3: ["22:20", "22:20:00.9", "10:20 PM", "10:20p.m.", time(22, 20)],
        0: ["0:00", "12 am", "12:00:00 AM"],
        12.5: ["12:30 pm"],
        None: ["24:00", "13:00 pm", "3:1", "9:60", "7", 7, 7.5, "22:20+02:00", "2h"],
    },
    "duration": {
        26.5: ["26:30:00", "1d 2h 30m", "1590 min", "1 days 02:30:00", timedelta(hours=26.5)],
        -1.5: ["-1h30m", "-1:30:00", pd.Timedelta(hours=-1.5), timedelta(hours=-1.5)],
        5 / 3600: ["5s", "5 seconds", "0:00:05.7"],
        -50: ["-2d 2h"],
        None: ["12:34", "1.5h", "5", 5, 5.0, "h", "5m 2h", "5 ms", "3 months"],
    },
    "seconds": {
        1706659200: [1706659200, 1706659200.0, " 1706659200", "2024-01-31", datetime(2024, 1, 31)],
        None: [1706659200000, 20240131, 0, -1, "1.7E+09"],
    },
    "milliseconds": {1706659200.5: [1706659200500, "1706659200500.0"], None: [1706659200]},
    "digits": {1706659200: [20240131, 20240131.0, "2024-01-31"], None: [20240231, 1706659200]},
}


@pytest.mark.parametrize("form", FORM_CELLS)
def test_a_row_and_a_table_read_each_form_alike(form):
    column = Column("x", "number" if form in cells.FORMS["number"] else "date", form=form)
    read_row = cells.row_reader([column.to_json()])
    schema = Schema((column,), Column("y", "number"))
    readers = [
        lambda cell: read_row({"x": cell})["x"],
        lambda cell: encode(as_table(pd.DataFrame({"x": [cell]})), schema).features[0][0],
    ]
    for read in readers:
        assert all(math.isnan(read(cell)) for cell in (None, "", "NA", math.nan, pd.NaT))
        for expected, written in FORM_CELLS[form].items():
            for cell in written:
                if expected is None:
                    with pytest.raises(ValueError, match=cells.FORM_NAMES[form]):
                        read(cell)
                else:
                    assert read(cell) == expected, cell
