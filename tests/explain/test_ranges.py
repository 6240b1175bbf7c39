"""Scoring says when dates or numbers lie far outside those of training."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import boost

from chefboost_like import load, train

FAST = frozendict(epochs=3, learning_rate=1)


@pytest.fixture
def frame():
    size = np.arange(200.0) % 11
    days = pd.date_range("2024-01-01", periods=200)
    target = size + np.arange(200) / 10 + np.random.default_rng(0).normal(size=200)
    return pd.DataFrame({"day": days, "size": size, "same": 1.0, "y": target})


def test_far_rows_are_counted_by_column_once_for_a_file(frame):
    train(frame, out="rules", **FAST)
    new = frame.head(5).assign(size=[15, 15.1, -6, np.nan, np.inf], same=1e9)
    new["day"] = pd.to_datetime(["2024-07-25", "2025-01-01", None, "2024-02-02", "2024-02-02"])
    new.to_csv("a.csv", index=False)
    new.to_csv("b.csv", index=False)
    assert boost("predict", "rules", "?.csv").stderr.splitlines() == [
        "Column 'day' is far outside its range in training (2024-01-01 to 2024-07-18) in 2 rows. "
        "No trend is continued: the level at the nearer end is held.",
        "Column 'size' is far outside its range in training (0 to 10) in 6 rows.",
    ]
    assert "(0 to 10) in 3 rows" in boost("evaluate", "rules", "a.csv").stderr


def test_python_logs_them_and_is_silent_on_the_training_rows(frame, caplog):
    frame.loc[0, "size"] = np.nan
    train(frame, out="rules", **FAST)
    model = load("rules")
    model.predict(frame)
    assert not caplog.messages
    pickle.loads(pickle.dumps(model)).predict(frame.assign(size=99))
    assert caplog.messages == [
        "Column 'size' is far outside its range in training (0 to 10) in 200 rows."
    ]


def test_more_training_widens_the_ranges(frame):
    first = train(frame, **FAST)
    more = train(frame.assign(size=frame["size"] + 50), init=first, **FAST)
    assert more.schema.ranges["size"] == (0, 60)
