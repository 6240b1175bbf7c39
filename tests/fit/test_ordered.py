"""Ordered categories and booleans are split by their order."""

import numpy as np
import pandas as pd
import pytest
from support import boost, ordered_table, package

from chefboost_like import load, train

GRID = pd.DataFrame([(g, new) for g in "ABCDEFGHIJ" for new in (False, True)])
GRID.columns = ["grade", "is_new"]


@pytest.mark.parametrize("options", [{}, {"method": "textbook"}, {"max_rules": 20}])
def test_a_level_with_no_rows_scores_between_its_neighbours(options):
    model = train(ordered_table(), out="rules", **options)
    a, b, c = model.predict([[grade, False] for grade in "ABC"])
    assert a - 0.5 <= b <= c + 0.5 and (a, c) == pytest.approx((0, 20), abs=2)
    assert package("rules").predict(["B", False]) == b


@pytest.mark.parametrize("options", [{"method": "textbook"}, {"epochs": 30}, {"max_rules": 30}])
def test_ordered_and_boolean_columns_can_be_monotone(options):
    frame = ordered_table()
    frame["y"] += 25 * np.sin(frame["y"] / 5) + 8 * frame["is_new"] * np.cos(frame["y"] / 9)
    frame.loc[::11, "grade"] = None
    train(frame, monotone={"grade": "up", "is_new": "down"}, out="rules", **options)
    scores = load("rules").predict(GRID).reshape(10, 2)
    assert np.diff(scores, axis=0).min() >= 0 and scores[-1, 0] > scores[0, 0] + 50
    assert np.diff(scores, axis=1).max() <= 0 < np.ptp(scores, axis=1).max()


def test_a_trace_shows_the_levels_of_a_split_by_order():
    ordered_table().to_parquet("grades.parquet")
    options = ("--method", "textbook", "--epochs", 1, "--monotone", "grade:up", "--trace")
    assert "grade in A, B, C, D" in boost("grades.parquet", *options).stdout
