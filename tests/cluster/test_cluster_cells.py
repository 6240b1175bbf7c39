"""A cluster reads cells as one machine does."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cluster_support import assert_same

from chefboost_like import BoostError, train


def awkward_table(grades, units, rows=900):
    random = np.random.default_rng(0)
    unit = random.choice(units, rows)
    frame = pd.DataFrame(
        {
            "unit": unit,
            "grade": pd.Categorical(random.choice(grades[::2], rows), grades, ordered=True),
            "ratio": random.choice([-np.inf, 1, 2.5, np.inf], rows),
            "rate": [f"{n}%" for n in random.integers(150, size=rows)],
            "born": [f"3/25/{n}" for n in random.integers(56, 100, rows)],
        }
    )
    frame.loc[7, "born"] = "3/25/31"
    return frame.assign(y=np.where(unit == "MB", "spam", random.choice(["Spam", "ham"], rows)))


def test_spellings_orders_years_and_labels_are_those_of_one_machine(client, monkeypatch):
    monkeypatch.setattr("chefboost_like.cluster.survey._SAMPLE_ROWS", 90)
    first = assert_same(awkward_table(list("CBA"), ["Mb", "MB", "day", "DAY"]), epochs=2)
    unit, grade, _, rate, born = first.schema.columns
    assert len(unit.levels) == 3 and grade.levels == ("C", "B", "A")
    assert rate.unit == "%" and born.first_year == 1916
    assert first.labels == ("Spam", "ham", "spam")
    more = awkward_table(list("CXBYA"), ["Mb", "MB", "mb", "GB"])
    grade = assert_same(more, epochs=1, init=first).schema.columns[1]
    assert "".join(grade.texts[code] for code in grade.order) == "CXBYA"


def test_units_and_infinite_targets_beyond_the_sample_are_found(client, monkeypatch):
    monkeypatch.setattr("chefboost_like.cluster.survey._SAMPLE_ROWS", 12)
    frame = pd.DataFrame({"price": [str(n) for n in range(900)], "y": np.arange(900.0)})
    frame.loc[7, "price"] = "$7"
    assert assert_same(frame, epochs=1).schema.columns[0].unit == "$"
    for name, cell, message in (("price", "€8", "is in €"), ("y", np.inf, "is infinite")):
        faulty = frame.copy()
        faulty.loc[8, name] = cell
        with pytest.raises(BoostError, match=message):
            train(dd.from_pandas(faulty, npartitions=3), epochs=1)


def test_months_and_weeks_are_those_of_one_machine(client, monkeypatch):
    monkeypatch.setattr("chefboost_like.cluster.survey._SAMPLE_ROWS", 12)
    months = pd.date_range("2018-01-01", periods=90, freq="MS").repeat(10)
    patterns = {"x": "%b-%y", "month": "%Y%m", "week": "%G W%V", "stray": "%YM%m"}
    frame = pd.DataFrame({name: months.strftime(pattern) for name, pattern in patterns.items()})
    frame.loc[7, "stray"] = "TBD"
    model = assert_same(frame.assign(y=np.arange(900.0)), epochs=1)
    assert [column.form for column in model.schema.columns] == ["month", "month", "week", ""]
