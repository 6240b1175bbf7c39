"""JavaScript's date types give the model's answers in every time zone, or are refused."""

import json
import shutil
import subprocess
from datetime import UTC, datetime

import numpy as np
import pytest
from handmade import model_of, staircase

from chefboost_like.model.tree import AT_MOST
from chefboost_like.table.schema import Column

pytestmark = pytest.mark.parametrize("engine", ["javascript"], indirect=True)
ZONES = ["America/New_York", "Asia/Kolkata", "Pacific/Kiritimati", "America/Sao_Paulo"]
TEMPORAL = {
    "Temporal.PlainDate.from('2024-01-02')": "2024-01-02",
    "Temporal.PlainDate.from('2024-01-02').withCalendar('hebrew')": "2024-01-02",
    "Temporal.PlainYearMonth.from('2024-01')": "2024-01",
    "Temporal.PlainDateTime.from('2024-01-02T13:30:00.000001')": "2024-01-02 13:30:00.000001",
    "Temporal.Instant.from('2024-01-02T13:30+01:00')": "2024-01-02 13:30+01:00",
    "Temporal.ZonedDateTime.from('2024-01-02T13:30[Asia/Tokyo]')": "2024-01-02 13:30+09:00",
}
DAYS = {
    "new Date(2024, 0, 2)": "2024-01-02",
    "new Date('2024-01-02')": "2024-01-02",
    "new Date(2024, 6, 1)": "2024-07-01",
    "new Date(1850, 0, 2)": "1850-01-02",  # zones then had odd seconds
    "new Date(2017, 9, 15)": "2017-10-15",  # São Paulo skipped that midnight
}
TIMES = {
    "new Date(2024, 0, 2, 13, 30)": "2024-01-02 13:30",
    "new Date('2024-01-02T13:30Z')": "2024-01-02 13:30",
}


def dated_model(timed, zone=0):
    """It tells each of the moments above from the microsecond before and after."""
    edges = set()
    for text in ("2024-01-01", *(TEMPORAL | DAYS | TIMES).values()):
        if text != "2024-01":
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            edges |= {seconds, np.nextafter(seconds, -np.inf)}
    tree = staircase([(AT_MOST, 0, edge) for edge in sorted(edges)], np.random.default_rng(0))
    return model_of([Column("day", "date", timed=timed, zone=zone)], [tree])


def answers(model, cells, zone):
    model.export("javascript", "model.mjs")
    script = f"""
        import {{ predict }} from "./model.mjs";
        const answer = (day) => {{
          try {{ return predict({{ day }}); }} catch (error) {{ return error.message; }}
        }};
        console.log(JSON.stringify([{", ".join(cells)}].map(answer)));
    """
    command = [shutil.which("node"), "--input-type=module", "-e", script]
    return json.loads(subprocess.check_output(command, env={"TZ": zone}))


def expected(model, cells):
    return model.predict([[text] for text in cells.values()]).tolist()


@pytest.mark.parametrize("zone", ZONES)
def test_a_date_at_midnight_is_that_day(engine, zone):
    model = dated_model(timed=False)
    assert answers(model, DAYS, zone) == expected(model, DAYS)


@pytest.mark.parametrize("zone", ZONES[:2])
def test_temporal_values_need_no_guess(engine, zone):
    model = dated_model(timed=True)
    assert answers(model, TEMPORAL, zone) == expected(model, TEMPORAL)


@pytest.mark.parametrize(("timed", "cells"), [(False, TIMES), (True, TIMES | DAYS)])
def test_a_date_with_two_meanings_is_refused(engine, timed, cells):
    model = dated_model(timed)
    for message in answers(model, cells, "America/New_York"):
        assert 'column "day": a Date can mean' in message
    assert answers(model, cells, "UTC") == expected(model, cells)


def test_values_that_hold_no_date_are_refused(engine):
    cells = ["new Date(NaN)", "Temporal.PlainTime.from('13:30')", "1704153600000", "'0000-01-01'"]
    cells += ["Temporal.PlainMonthDay.from('01-02')", "Temporal.PlainDate.from('+012024-01-02')"]
    for message in answers(dated_model(timed=False), cells, "America/New_York"):
        assert "is not a plain date" in message


def test_a_column_with_a_zone_takes_temporal_values_and_no_date(engine):
    model = dated_model(timed=True, zone=3600)
    assert answers(model, TEMPORAL, "UTC") == expected(model, TEMPORAL)
    assert all("the column's clock" in answer for answer in answers(model, DAYS, "UTC"))
