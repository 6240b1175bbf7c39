"""Tables as DataFrames and on a screen, and slopes in words."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import GOLF, boost
from table_models import AGE, REGION, counted, people, pieces, table_model

import chefboost_like
from chefboost_like import Model
from chefboost_like.explain.table_text import shown, what_trees_add
from chefboost_like.model.tree import ONE_OF, TreeBuilder
from chefboost_like.table.infer.encode import encode


@pytest.fixture(scope="module")
def model():
    return table_model()


@pytest.fixture(scope="module")
def classifier():
    return table_model(classes=3, epochs=0)


def with_tables(model, builders):
    features = encode(model.read(people()), model.schema).features
    trees = (counted(each.build(at, is_table=True), features) for at, each in enumerate(builders))
    return Model(replace(model.ensemble, trees=tuple(trees)))


def multiplying(model):
    return Model(replace(model.ensemble, link="exp"))


def chain(*lines):
    builder = TreeBuilder()
    for value, codes in enumerate(lines, 1):
        builder.split(ONE_OF, REGION, members=codes)
        builder.leaf(float(value))
    builder.leaf(0.0)
    return builder


def explained(model, *arguments):
    model.save("rules")
    people().to_csv("people.csv", index=False)
    return " ".join(boost("explain", "rules", *arguments).stdout.split())


def test_tables_are_frames(model):
    tables = model.tables()
    assert list(tables)[:4] == ["region", "age", "hired", "smoker and bmi"]
    assert tables["region"]["value"].to_dict() == {
        "north": 1.4,
        "east or south": 0.9,
        "(missing)": 0.3,
        "isles, west or (a new level)": 0.6,
    }
    piece = tables["age"].loc["over 18 to 40"].to_dict()
    rows = people()["age"].between(18, 40, inclusive="right").sum()
    expected = {"rows": rows, "value": -0.52, "end_value": -0.058, "slope": 0.021}
    assert piece == pytest.approx(expected)
    assert tables["hired"]["slope"].tolist() == [0, -0.002, 0, 0]
    assert tables["smoker and region"].loc[("yes", "north"), "value"] == -0.1
    assert {frame["rows"].sum() for frame in tables.values()} == {200}
    assert chefboost_like.train(GOLF).tables() == {}
    assert repr(model) == "<Model of 'y': regression, 6 tables and 2 trees>"


def test_a_repeated_table_keeps_its_own_name(model):
    twice = Model(replace(model.ensemble, trees=model.ensemble.trees[:1] * 2))
    assert list(twice.tables()) == ["region", "region (rules1.py)"]


def test_classes_with_other_knots_stand_side_by_side(classifier):
    builders = [TreeBuilder() for _ in range(3)]
    pieces(builders[0], AGE, [20, 60], [0.0, 4.0], 1.0)
    pieces(builders[1], AGE, [20, 30], [1.0, 0.0], 2.0)
    builders[2].leaf(7.0)
    (frame,) = with_tables(classifier, builders).tables().values()
    assert list(frame["value"]) == ["a", "b", "c"]
    assert frame["value"].loc["over 30 to 60"].tolist() == [1, 0, 7]
    assert frame["end_value"].loc["over 20 to 30"].tolist() == [1, 0, 7]
    ages = people()["age"]
    counts = pd.cut(ages, [0, 20, 30, 60, 99]).value_counts(sort=False).tolist()
    assert frame["rows"].tolist() == [*counts, ages.isna().sum()]


def test_rows_that_the_leaves_do_not_tell_are_left_blank(classifier):
    model = with_tables(classifier, [chain([1, 2]), chain([1, 3]), chain([5])])
    assert model.tables()["region"]["rows"].isna().any()
    assert "rows" not in shown(model.ensemble, model.explainer.tables[0], 9).head


def test_classes_with_nothing_in_common_get_a_table_each(classifier):
    builders = [TreeBuilder(), chain([1], [2], [3]), TreeBuilder()]
    pieces(builders[0], AGE, [20, 60], [0.0, 4.0], 1.0)
    builders[2].leaf(7.0)
    tables = with_tables(classifier, builders).tables()
    assert list(tables) == ["age, for a", "region, for b", "constant, for c"]


def test_a_long_table_keeps_its_strongest_lines_in_order(model):
    long = with_tables(model, [chain([1], [2], [3], [4], [5])])
    part = shown(long.ensemble, long.explainer.tables[0], 2)
    assert [line[-1] for line in part.cells] == ["+5.0", "0"]
    assert part.on_lines == "These are the strongest 2 of its 6 lines."


def test_a_curve_is_never_cut(model):
    ages = shown(model.ensemble, model.explainer.tables[1], 1)
    assert len(ages.cells) == 6
    pair = shown(model.ensemble, model.explainer.tables[5], 1)
    assert [line[:2] for line in pair.cells] == [
        ["over 35", "at most 20"],
        ["", "over 20 to 35"],
        ["", "over 35"],
    ]


def test_a_slope_is_said_in_words(model):
    assert {
        "rises by 0.021 for each 1 of age, from 18 to 40",
        "falls by 0.002 a day, from 2024-01-01 to 2024-07-01",
    } <= set(model.strongest_rules(100)["slope"])
    assert "slope" not in chefboost_like.train(GOLF).strongest_rules()


def test_a_slope_with_no_mean_effect_is_still_a_strong_rule(model):
    builder = TreeBuilder()
    pieces(builder, AGE, [14, 70], [-28.0, 28.0], 0.0)
    assert with_tables(model, [builder]).strongest_rules(1)["slope"][0].startswith("rises by 1 ")


def test_explain_prints_the_tables_and_then_what_the_trees_add(model):
    text = explained(model)
    assert "region (rules0.py): region rows value north 23 +1.4 east or south 66 +0.9" in text
    assert "over 18 to 40 72 -0.52 to -0.06 +0.021" in text
    assert "at most 40: -0.5118 to -0.04977 (72 rows). It rises by 0.021 for each 1 of age" in text
    assert "has 2 trees, with 8 rules" in text
    assert "held-out RMSE is 1.239 with the tables alone, and 1.125 with the trees." in text


def test_explain_prints_classes_side_by_side(classifier):
    text = explained(classifier)
    assert "(rules0.py to rules2.py): region rows a b c north 23 +1.400 +0.350 -0.700" in text
    assert "There are no trees" in text


def test_tables_after_trees_have_no_error_of_their_own(model):
    assert "alone" not in what_trees_add(replace(model.ensemble, trees=model.ensemble.trees[::-1]))


def test_rules_that_multiply_have_factors(model):
    model = multiplying(model)
    assert model.tables()["region"]["factor"]["north"] == pytest.approx(np.exp(1.4))
    assert "north 23 +1.4 ×4.055" in explained(model)
    text = explained(model, "people.csv", "--row", 4)
    assert f"{model.predict(people())[3]:.4g} Rules that fired" in text
    assert "If region is north: +0.672, or ×1.958 (23 rows)." in text


def test_errors_of_rules_that_multiply_are_in_the_targets_unit(model):
    alone = multiplying(Model(replace(model.ensemble, trees=model.ensemble.trees[:1])))
    frame = people(5000)
    frame["y"] = alone.predict(frame)
    assert alone.evaluate(frame)["rmse"] == pytest.approx(0)
    rise = alone.importance(frame).loc["region", "permutation"]
    assert rise == pytest.approx(frame["y"].std() * 2**0.5, rel=0.03)
