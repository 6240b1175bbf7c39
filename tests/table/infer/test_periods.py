"""Months and weeks are read as their first days, but only where the column leaves no doubt."""

import pandas as pd
import pytest

from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import quantity_reader
from chefboost_like.table.schema import Column

MONTHS = pd.date_range("2018-01-01", periods=36, freq="MS")
MONDAYS = pd.date_range("2018-12-31", periods=120, freq="7D")  # with week 53 of 2020
DAYS = pd.date_range("2018-01-01", periods=365)
OLD_MONTHS = pd.date_range("1960-01-01", periods=540, freq="MS")


def seconds(dates):
    return [date.timestamp() for date in dates]


def written(dates, pattern):
    return dates.strftime(pattern).tolist()


@pytest.mark.parametrize(
    ("name", "dates", "pattern"),
    [
        *(("x", MONTHS, x) for x in ("%b-%y", "%b %y", "%y-%b", "%B '%y", "%Y %b", "%YM%m")),
        *(("x", MONTHS, x) for x in ("%m/%Y", "%-m/%Y", "%m.%Y", "%m-%Y", "%Y/%m", "%Y/%-m")),
        *(("x", MONDAYS, x) for x in ("%G W%V", "%G-W%V", "W%V %G")),
        ("x", MONTHS[::3], "%b-%y"),
        ("x", OLD_MONTHS, "%b-%y"),
        ("x", OLD_MONTHS, "%m.%Y"),
        ("month", MONTHS[:3], "%b-%y"),
        ("YearMonth", MONTHS[:3], "%Y%m"),
        ("period", MONTHS, "%Y%m"),
        ("date", OLD_MONTHS, "%Y%m"),
        ("date", MONTHS, "%-m.%Y"),
        ("week", MONDAYS, "%G%V"),
        ("week", MONDAYS[:12], "%V/%G"),
    ],
)
def test_a_period_is_its_first_day(tables, name, dates, pattern):
    texts = written(dates, pattern)
    text = pd.DataFrame({name: [None, *texts], "y": range(len(texts) + 1)}).to_csv(index=False)
    learnt = tables.learn(text)
    expected = {name: [None, *seconds(dates)]}
    assert tables.values(learnt.schema, learnt.features) == expected
    assert tables.score(text, learnt.schema) == expected
    read = quantity_reader(learnt.schema.columns[0].to_json())
    assert [*map(read, texts), read("1970-01-02")] == [*seconds(dates), 86_400]


@pytest.mark.parametrize(("pattern", "kind"), [("%Y%m", int), ("%Y%m", float), ("%m.%Y", float)])
def test_months_that_pandas_read_as_numbers(tables, pattern, kind):
    frame = pd.DataFrame({"month": map(kind, written(MONTHS, pattern)), "y": range(36)})
    assert tables.read(frame)["month"] == seconds(MONTHS)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [f"{year}-{year % 100 + 1:02}" for year in range(2001, 2015)], "category"),
        ("x", [f"{year}/{year % 100 + 1:02}" for year in range(2001, 2015)], "category"),
        ("version", written(MONTHS, "%m.%Y"), "number"),
        ("version", written(MONTHS, "%Y-%-m"), "category"),
        ("x", written(MONTHS, "%Y.%m"), "number"),
        ("x", written(MONTHS, "%-m.%Y"), "number"),
        ("x", written(MONTHS, "%Y%m"), "number"),
        ("month", written(MONTHS, "%-m.%y"), "number"),
        ("rate_month", [1.2018, 1.1987, 1.2034], "number"),
        ("period", [201801, 201802, 201803, 201804, 201901], "number"),
        ("period", written(MONDAYS, "%G%V"), "number"),
    ],
)
def test_what_only_looks_like_periods_stays_as_it_is(tables, name, cells, kind):
    text = pd.DataFrame({name: cells * 2, "y": range(2 * len(cells))}).to_csv(index=False)
    learnt = tables.learn(text)
    assert (learnt.schema.columns[0].kind, learnt.notes) == (kind, [])


@pytest.mark.parametrize("repeats", [1, 2])  # with no repeat, the column may be an identifier
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (written(DAYS, "%b-%d"), "may be a day or a month"),
        (written(DAYS[::7], "%b %d"), "may be a day or a month"),
        (written(DAYS[DAYS.day < 20], "%d-%b"), "may be a day or a month"),
        (written(MONTHS[:12], "%b-%y"), "may be a day or a month"),
        (["1/2018", "2/2018", "3/2018", "4/2018", "1/2019"], "may not be a month"),
        ([*written(MONTHS, "%b-%y"), "TBD"], "'TBD' is not a month"),
        (["2018 W51", "2018 W52", "2018 W53"], "'2018 W53' is not an ISO week"),
    ],
)
def test_a_doubt_is_named_and_numeric_settles_it(tables, cells, cause, repeats):
    frame = pd.DataFrame({"x": cells * repeats, "y": range(repeats * len(cells))})
    learnt = tables.learn(frame)
    assert learnt.schema.columns[0].kind in ("category", "unused")
    assert cause in learnt.notes[0]
    assert tables.learn(frame, numeric="x").schema.columns[0].kind == "date"


def test_numeric_keeps_numbers(tables):
    assert tables.column([201801, 201802], "month", numeric="month")[1] == [201801, 201802]


def test_a_cell_that_is_no_month_is_refused_in_scoring(tables):
    schema = tables.learn("month,y\nJan-18,2\nFeb-18,3\n").schema
    with pytest.raises(TableError, match=r"'13/2018' .* is not a month"):
        tables.score("month\n13/2018\n", schema)


def test_a_saved_column_of_dates_reads_no_periods():
    read = quantity_reader(Column("x", "date", lenient=True).to_json())
    assert pd.isna([read(cell) for cell in ("Jan-18", "2018M01", "2018 W05", 201801)]).all()
