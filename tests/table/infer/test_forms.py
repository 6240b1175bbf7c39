"""Times of day, durations, periods, timestamps and zones are read as what they are."""

import io
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import row_reader
from chefboost_like.table.infer.derive import derive
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.read.source import as_table
from chefboost_like.table.schema import Derived, Schema, upgraded_from_format_1

JAN_31 = 1_706_659_200
ALL_DAY = [f"{hour}:30" for hour in range(24)]
MINUTES = [f"{minutes} min" for minutes in range(12)]
TWO_MONTHS = pd.date_range("2024-01-31", periods=60).strftime("%Y%m%d").tolist()


@pytest.mark.parametrize(
    ("name", "cells", "form", "first"),
    [
        ("x", ["10:30 pm", "9 AM"], "time", 22.5),
        ("x", ["22:30:00", "09:00:00", "NA"], "time", 22.5),
        ("x", ALL_DAY, "time", 0.5),
        ("DepTime", ["06:30", "07:15"], "time", 6.5),
        ("time", ["06:30", "17:15"], "time", 6.5),
        ("x", ["2h 30m", "19h", "5m"], "duration", 2.5),
        ("x", ["30m", "1h"], "duration", 0.5),
        ("x", ["1 day", "3 days"], "duration", 24),
        ("x", ["2:30:00", "26:10:00"], "duration", 2.5),
        ("elapsed", ["2:30:00", "0:10:00"], "duration", 2.5),
        ("created_at", [JAN_31, JAN_31 + 5, ""], "seconds", JAN_31),
        ("eventTime", [JAN_31 * 1000 + 500, JAN_31 * 1000], "milliseconds", JAN_31 + 0.5),
        ("order date", [20240131, 99991231], "digits", JAN_31),
        ("x", TWO_MONTHS, "digits", JAN_31),
        ("x", ["20240131T013000", "20240201T000000"], "", JAN_31 + 5400),
    ],
)
def test_a_form_is_found_and_read_alike_in_training_and_scoring(tables, name, cells, form, first):
    column, values = tables.column(cells, name)
    assert (column.form, values[0]) == (form, first)
    assert row_reader([column.to_json()])([cells[0]]) == {name: first}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["5m", "10m"], "category"),
        ("x", ["2D", "3D"], "category"),
        ("x", ["80s", "90s"], "category"),
        ("tenor", ["1d", "3m"], "category"),
        ("time", ["3:1", "2:0"], "category"),
        ("x", ["12:34", "3:45"], "category"),
        ("time", ["3:45", "4:10"], "category"),
        ("start", ["12:34", "45:10"], "category"),
        ("lap time", ALL_DAY, "category"),
        ("score", ALL_DAY, "category"),
        ("x", ["0:00:01.25", "0:00:01.5"], "category"),
        ("x", MINUTES, "number"),
        ("revenue", [JAN_31, JAN_31 + 5], "number"),
        ("sales_per_day", [JAN_31, JAN_31 + 5], "number"),
        ("volume_at_close", [JAN_31, JAN_31 + 5], "number"),
        ("elapsed_time", [JAN_31, JAN_31 + 5], "number"),
        ("update_count", [JAN_31, JAN_31 + 5], "number"),
        ("time", [JAN_31] * 70 + [0], "number"),
        ("time", [JAN_31, JAN_31 * 1000], "number"),
        ("time", ["1.70666E+12", "1.70667E+12"] * 60, "number"),
        ("date", [20240131] * 70 + [20240132], "number"),
        ("invoice", [20240101, 20240102], "number"),
    ],
)
def test_a_doubtful_column_gets_no_form(tables, name, cells, kind):
    column, _ = tables.column(cells * 2, name)
    assert (column.kind, column.form) == (kind, "")


def test_options_override_a_form(tables):
    assert tables.column([JAN_31, JAN_31], "ts", numeric="ts")[0].kind == "number"
    assert tables.column(["2h 5m", "3h"], categorical="x")[0].kind == "category"
    assert tables.column(["12:30", "3:45"], numeric="x")[1] == [12.5, 3.75]


def test_stray_text_among_times_is_named(tables):
    text = "start,y\n9:30,2\n10:00,3\nTBD,4\n"
    assert "as levels, since 'TBD' is not a time of day" in tables.learn(text).notes[0]
    assert tables.read(text, numeric="start")["start"] == [9.5, 10, None]


def test_a_target_of_many_durations_is_hours(tables):
    frame = pd.DataFrame({"x": range(30), "y": [f"{hours}h 30m" for hours in range(30)]})
    assert tables.read(frame)["y"][:2] == [0.5, 1.5]
    assert tables.read(frame[:3])["y"][0] == "0h 30m"
    assert tables.read(frame.assign(y=pd.to_timedelta(frame["y"])))["y"][0] == 1800


def saved(frame, kind):
    file = io.BytesIO()
    if kind == "xlsx":
        openpyxl = pytest.importorskip("openpyxl")
        book = openpyxl.Workbook()
        for row in [
            list(frame),
            *frame.astype(object).where(frame.notna(), None).to_numpy().tolist(),
        ]:
            book.active.append(row)
        book.save(file)
    elif kind == "arrow":
        return pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)
    elif kind == "frame":
        return frame
    else:
        getattr(frame, f"to_{kind}")(file, index=False)
    return file.getvalue()


@pytest.mark.parametrize("rows", [1, 50])  # long columns are read all at once
def test_every_kind_of_file_gives_the_same_values(tables, rows):
    steps = np.arange(3 * rows)
    frame = pd.DataFrame(
        {
            "clock": [time(22, 20, 5), None, time(0)] * rows,
            "span": pd.to_timedelta(["26:10:00.7", None, "00:05:00"] * rows),
            "ts": JAN_31 * 1000 + steps,
            "date": [20240131, None, 20240201] * rows,
            "y": steps + 2,
        }
    )
    expected = {
        "clock": [80405 / 3600, None, 0] * rows,
        "span": [94200 / 3600, None, 300 / 3600] * rows,
        "ts": (frame["ts"] / 1000).tolist(),
        "date": [JAN_31, None, JAN_31 + 86_400] * rows,
    }
    for kind in ("frame", "arrow", "csv", "parquet", "xlsx"):
        data = saved(frame, kind)
        learnt = tables.learn(data)
        schema = learnt.schema
        assert [c.form for c in schema.columns] == ["time", "duration", "milliseconds", "digits"]
        assert tables.values(schema, learnt.features) == tables.score(data, schema) == expected
    with pytest.raises(TableError, match=r"row 1: .* timestamp in milliseconds"):
        tables.score(frame.assign(ts=JAN_31), schema)


@pytest.mark.parametrize("every", ["Y", "Q", "M", "W", "D", "h"])
def test_a_period_is_its_start(tables, every):
    periods = pd.period_range("2024-04-01", periods=3, freq=every)
    starts = [start.timestamp() for start in periods.start_time]
    frame = pd.DataFrame({"x": periods, "y": [2, 3, 4]})
    for kind in ("frame", "csv", "parquet"):
        values = tables.read(saved(frame, kind))["x"]
        assert values == ([2024, 2025, 2026] if every == "Y" else starts)


def test_quarters_can_name_columns(tables):
    assert list(tables.read("2024Q1,2024Q2\n1,2\n3,4\n")) == ["2024Q1", "2024Q2"]


def test_format_1_reads_cells_as_it_was_trained_to(tables):
    columns = [
        {"name": "span", "kind": "number"},
        {"name": "ts", "kind": "number"},
        {"name": "clock", "kind": "category", "levels": ["22:20:00"]},
        {"name": "quarter", "kind": "category", "levels": ["2024Q1"]},
    ]
    old = {"columns": columns, "target": {"name": "y", "kind": "number"}, "labels": []}
    schema = Schema.from_json(upgraded_from_format_1(old))
    row = {"span": timedelta(hours=1), "ts": JAN_31, "clock": time(22, 20)}
    row["quarter"] = pd.Period("2024Q1")
    expected = {"span": [3600], "ts": [JAN_31], "clock": ["22:20:00"], "quarter": ["2024Q1"]}
    assert tables.score(pd.DataFrame([row]), schema) == tables.score([row], schema) == expected


@pytest.mark.parametrize("kind", ["frame", "arrow", "csv", "parquet"])
@pytest.mark.parametrize("rows", [20, 120])
def test_the_zone_is_the_commonest_offset(tables, kind, rows):
    moments = pd.date_range(end="2024-03-11 21:30", periods=rows, tz="America/New_York")
    frame = pd.DataFrame({"x": [None, *moments], "y": range(2, rows + 3)})
    column = tables.learn(saved(frame, kind)).schema.columns[0]
    assert column.zone == -5 * 3600
    assert column.describe().startswith("date, UTC-05:00")


def test_dates_in_no_zone_or_utc_have_zone_0(tables):
    for written in ("2024-01-31", "2024-01-31T10:00Z", "31-01-2024 10:00", datetime.now(UTC)):
        assert tables.column([written] * 2)[0].zone == 0


def test_midnights_keep_their_weekday_in_summer_and_winter(tables):
    days = pd.date_range("2024-01-01", periods=100, tz="Europe/Paris")
    data = tables.learn(pd.DataFrame({"x": days, "y": range(100)}))
    columns = data.schema.columns
    schema = Schema(columns, data.schema.target, derived=(Derived.of("weekday", [0], columns),))
    assert (derive(schema, data.features, {})[0] - 1).tolist() == days.day_of_week.tolist()
    assert not columns[0].timed
    bare = encode(as_table(pd.DataFrame({"x": days.tz_localize(None)})), schema)
    assert (bare.features[1] - 1).tolist() == days.day_of_week.tolist()


@pytest.mark.parametrize("kind", ["frame", "csv"])
def test_dates_with_no_zone_are_on_the_clock_of_those_with_one(tables, kind):
    written = ["2024-01-31", "2024-01-31 01:00", "2024-01-31 02:00-05:00"] * 2
    frame = pd.DataFrame({"x": [*written, "2024-01-31T08:00Z"], "y": range(7)})
    data = tables.learn(saved(frame, kind))
    assert data.schema.columns[0].zone == -5 * 3600
    assert (data.features[0] % 86_400 / 3600).tolist() == [0, 1, 2, 0, 1, 2, 3]
