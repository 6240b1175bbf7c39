"""`boost explain`, and rules in words."""

import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GOLF, boost, csv_file, mixed_table, python

import chefboost_like
from chefboost_like.explain.words import phrase
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING
from chefboost_like.rules.conditions import Interval, Levels
from chefboost_like.table.schema import UNSEEN, Column


@pytest.fixture
def golf():
    boost(GOLF, "--out", "golf", "-q")
    return "golf"


def test_rules_are_sentences_merged_across_tests_and_trees(golf):
    shown = boost("explain", golf).stdout
    # Tree 1 gives 26.5 against a mean of 39.786, and tree 3 takes off another 0.9375.
    assert "If Outlook is Rain and Wind is Strong: -14.22 (2 rows, in 2 trees)." in shown
    assert "shuffled" not in shown


def test_conditions_merge():
    size, gappy = Column("x", "number"), Column("x", "number", n_missing=1)
    low, high = Interval().split(AT_MOST, 9.0)
    assert phrase(size, low.split(AT_MOST, 5.0)[0]) == "at most 5"
    assert phrase(size, low.split(ABOVE, 2.5)[0]) == "over 2.5 but at most 9"
    assert phrase(size, low.split(AT_MOST, math.nextafter(5, 0))[0]) == "under 5"
    assert phrase(size, high) == "over 9"
    assert phrase(gappy, high) == phrase(size, high, math.nan) == "over 9 or (missing)"
    assert [phrase(gappy, side) for side in high.split(IS_MISSING, 0)] == ["(missing)", "over 9"]
    assert phrase(Column("x", "date"), Interval(0.0, missing=False)) == "after 1970-01-01"

    kind = Column("x", "category", tuple("abcdefghi"))
    some, others = Levels().split(np.arange(1, 8))
    assert phrase(kind, some) == "a, b, c, d, e or 2 other levels"
    assert phrase(kind, some.split(np.array([2, 3, 9]))[0]) == "b or c"
    assert phrase(kind, some, 7) == "g, a, b, c, d or 2 other levels"
    assert phrase(kind, others) == "h or i"
    assert phrase(kind, others, UNSEEN) == "neither a, b, c, d, e nor 2 other levels"
    assert phrase(kind, Levels().split(np.array([0, 1]))[1]) == "neither (missing) nor a"


def test_bounds_say_no_more_and_no_less_than_the_test():
    day, march = Column("x", "date"), pd.Timestamp("2024-03-01").timestamp()
    assert phrase(day, Interval(high=march - 1e-6)) == "before 2024-03-01"
    assert phrase(day, Interval(march - 1e-6)) == "on or after 2024-03-01"
    assert phrase(day, Interval(march - 1e-6, march)) == "2024-03-01"
    assert phrase(day, Interval(march), march + 60) == "after 2024-03-01 00:00:00"
    assert phrase(Column("x", "number"), Interval(math.nextafter(5, 0), 5.0)) == "5"


@pytest.mark.parametrize(
    ("rows", "limit"),
    [
        ("2024-02-29 20:00,0 / 2024-03-01 09:00,8 / 2024-03-01 17:00,9", "2024-03-01 00:00:00"),
        ("2024-02-29 20:00,0 / 2024-03-01 09:00,8 / 2024-03-01 17:00,8", "2024-03-01 00:00:00"),
        ("2024-02-29,0 / 2024-03-01,8 / 2024-03-02,8", "2024-02-29"),
    ],
)
def test_midnight_is_spelt_out_among_times(rows, limit):
    model = chefboost_like.train(csv_file(f"at,y / {rows}", 9), method="textbook", epochs=1)
    assert model.strongest_rules(1)["when"][0] == f"at is on or before {limit}"


def test_a_level_cannot_be_taken_for_part_of_the_sentence():
    column = Column("x", "category", ("east or west", "not wed", "a, b", "(missing)", "north"))
    assert phrase(column, Levels().split(range(6))[0]) == (
        '(missing), "east or west", "not wed", "a, b", "(missing)" or north'
    )


def test_rules_that_pick_the_same_rows_are_one():
    table = mixed_table(300, levels=3)[["shop", "y"]]
    model = chefboost_like.train(table, method="tuned", epochs=60, max_depth=2)
    rules = model.strongest_rules(100)
    assert sorted(rules["when"]) == [
        "shop is shop 0",
        "shop is shop 1 or shop 2",
    ]  # those are alike
    assert rules["trees"].min() > 50


def test_reasons_say_which_class_they_favour():
    boost(csv_file("pet,y / cat,no / dog,yes", 20), "--out", "rules", "--epochs", 2, "-q")
    shown = boost("explain", "rules", "table.csv").stdout
    assert "contributions to the log-odds that y is yes" in shown


def test_a_rows_sum_can_be_checked_by_eye_far_from_zero():
    table = csv_file("pet,y / cat,5000000002 / dog,5000000008", 20)
    boost(table, "--out", "rules", "--method", "textbook", "-q")
    shown = " ".join(boost("explain", "rules", table, "--row", 2).stdout.split())
    assert "base 5,000,000,005.000 pet dog +3.000 score 5,000,000,008.000" in shown


def test_permutation_importance_has_its_known_value():
    table = csv_file("pet,hat,y / cat,on,2 / cat,off,2 / dog,on,8 / dog,off,8", 20)
    found = chefboost_like.train(table, method="textbook").importance(table)
    assert found.loc["pet"].tolist() == pytest.approx([1, 3, 6 / math.sqrt(2)], rel=0.03)
    assert found.loc["hat"].tolist() == [0, 0, 0]


def test_a_table_needs_no_usable_target(golf):
    assert "rise in RMSE if shuffled" in boost("explain", golf, GOLF).stdout
    for frame in (pd.read_csv(GOLF).iloc[:, :4], pd.read_csv(GOLF).assign(Decision=None)):
        frame.to_csv("new.csv", index=False)
        shown = boost("explain", golf, "new.csv").stdout
        assert "Outlook = Overcast (+6.844)" in shown
        assert "shuffled" not in shown


def test_one_row(golf):
    shown = " ".join(boost("explain", golf, GOLF, "--row", 3).stdout.split())
    assert "base 39.786 Outlook Overcast +6.844" in shown
    assert "score 45.100" in shown
    assert "If Outlook is Overcast: +6.829" in shown
    csv_file("Wind,Outlook,Temperature,Humidity / Weak,Fog\x1b,Hot,")
    result = boost("explain", golf, "table.csv", "--row", 1)
    assert "Fog\\x1b (a new level)" in result.stdout
    assert "Outlook is neither Overcast, Rain nor Sunny" in result.stdout
    assert "unseen" in result.stderr


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_written_contributions_sum_to_the_score(classes):
    frame = mixed_table(120, levels=4, classes=classes).rename(columns={"floor": "base"})
    frame.to_csv("t.csv", index=False)
    boost("t.csv", "--out", "rules", "--epochs", 3, "-q")
    boost("explain", "rules", "t.csv", "-o", "why.parquet", "--keep", "shop")
    found = pd.read_parquet("why.parquet")
    scores = chefboost_like.load("rules").scores("t.csv")
    np.testing.assert_allclose(found["score"], scores.ravel())
    total = found["base"] + found.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(total, found["score"], atol=1e-12)
    assert found["shop"].tolist() == frame["shop"][found["row"] - 1].tolist()
    one = pd.read_csv(io.StringIO(boost("explain", "rules", "t.csv", "--row", 7, "-o", "-").stdout))
    np.testing.assert_allclose(one["score"], scores[6])
    assert "more rule" in boost("explain", "rules", "t.csv", "--row", 7, "--top", 1).stdout
    assert "Main reasons" in boost("explain", "rules", "t.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--row", 1], "need a table"),
        ([GOLF, "--row", 0], "has 14 rows, and the first is 1"),
        ([GOLF, "--row", 15], "There is no row 15"),
        ([GOLF, "--keep", "Wind"], "needs --output"),
        ([GOLF, "-o", "golf/shapley.py"], "part of the model"),
        (["empty.csv"], "no rows"),
    ],
)
def test_faults(golf, arguments, message):
    Path("empty.csv").write_text("Outlook,Temperature,Humidity,Wind\n")
    assert message in boost("explain", golf, *arguments, fails=True).output


def test_explaining_golf_loads_no_heavy_library(golf):
    code = f"""import sys
from chefboost_like.cli import main
main(["explain", "golf", {str(GOLF)!r}], standalone_mode=False)
print({{"numba", "matplotlib", "sklearn"}} & set(sys.modules))"""
    assert python(code).endswith("set()\n")
