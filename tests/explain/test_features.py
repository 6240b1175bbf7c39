"""Derived features: their credit goes to the user's columns, and they are said in plain words."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from feature_models import (
    HOUR,
    LAST_KNOT,
    MANAGER,
    MONTH,
    SOLD,
    TITLE,
    TITLE_WORDS,
    WAIT,
    WEEKDAY,
    feature_model,
    sales,
)
from support import boost, csv_file, package

from chefboost_like import Model
from chefboost_like.explain.table_text import shown
from chefboost_like.explain.words import cell_text, phrase
from chefboost_like.model.tree import ABOVE, TreeBuilder
from chefboost_like.rules.conditions import Interval, Levels
from chefboost_like.runtime.features import DAY
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import Column

COLUMNS = ["sold", "shipped", "title", "memo", "size"]


@pytest.fixture(scope="module")
def model():
    return feature_model()


@pytest.fixture(scope="module")
def classifier():
    return feature_model(classes=3)


def only(model, feature):
    """The model with just the table of one feature."""
    trees = tuple(tree for tree in model.ensemble.trees if tree.columns == [feature])
    return Model(replace(model.ensemble, trees=trees))


def test_contributions_and_reasons_are_by_column_and_sum_to_the_score(classifier):
    rows = sales(20, seed=1)
    found = classifier.contributions(rows)["b"]
    assert list(found) == [*COLUMNS, "(base)"]
    np.testing.assert_allclose(found.sum(axis=1), classifier.scores(rows)[:, 1], atol=1e-12)
    classifier.save("rules")
    reasons = package("rules").reasons
    for index, row in rows.to_dict("index").items():
        assert dict(reasons(row, "b")) == pytest.approx(dict(found.loc[index, COLUMNS]))


def test_two_dates_share_the_credit_for_the_days_between_them(model):
    waiting = only(model, WAIT)
    found = waiting.contributions(sales(20))
    assert found["sold"].any()
    assert found["sold"].equals(found["shipped"])
    assert waiting.feature_importances_.tolist() == [0.5, 0.5, 0, 0, 0]


def test_a_table_of_words_contributes_its_distance_from_the_training_mean(model):
    titles = only(model, TITLE_WORDS)
    scores = titles.predict(sales())
    np.testing.assert_allclose(titles.contributions(sales())["title"], scores - scores.mean())
    assert titles.feature_importances_.to_dict() == dict.fromkeys(COLUMNS, 0) | {"title": 1}


@pytest.mark.parametrize("column", COLUMNS)
def test_shuffling_a_column_shuffles_all_that_comes_from_it(model, column):
    rows = sales(5000).drop(columns="y")
    rows["y"] = model.predict(rows)
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled = rows.assign(**{column: rows[column].to_numpy()[order]})
    rise = model.importance(rows).loc[column, "permutation"]
    assert rise == pytest.approx(model.evaluate(shuffled)["rmse"])


def test_the_rules_that_fired_lead_from_the_base_to_the_score(classifier):
    rows = sales(10, seed=2)
    features = encode(classifier.read(rows), classifier.schema).features
    explainer = classifier.explainer
    for row, scores in enumerate(classifier.scores(rows)):
        effects = sum(rule.effect for rule in explainer.fired(features, row, 2))
        assert explainer.contributions.base[2] + effects == pytest.approx(scores[2])


def test_rules_speak_of_features_as_a_person_would(model):
    rules = model.strongest_rules(100)
    assert {
        "sold is on Sat or Sun",
        "sold is in Feb",
        "sold is in Mar to Nov or (missing)",
        "sold is on Sat or Sun, and the hour of sold is over 06:00 but at most 12:30",
        "the day of the month of sold is over 28 but at most 31",
        'title has the word "manager"',
        'title has the word "manager" and memo lacks the word "refund"',
        "from sold to shipped is over 7.5 days",
        "sold or shipped is (missing)",
    } <= set(rules["when"])
    assert {
        "rises by 0.002 a day after 2025-01-01",
        "falls by 0.071 an hour, from 12:30 to 23:00",
    } <= set(rules["slope"])
    assert np.isfinite(rules["effect"]).all()


def test_times_and_durations_are_shown_as_such(model):
    departure = Column("x", "number", form="time")
    assert cell_text(departure, 22 + 20 / 60) == "22:20"
    assert cell_text(Column("x", "number", form="duration"), 170 / 60) == "2h 50m"
    assert phrase(departure, Interval(high=80400 / 3600)) == "at most 22:20"
    assert phrase(departure, Interval(high=22.3333)) == "at most 22:19:59"  # 22:20 fails it
    assert phrase(model.schema.features[HOUR], Interval(12.51, missing=False)) == "over 12:30"


def test_weekdays_and_months_are_in_calendar_order(model):
    tables = model.tables()
    assert list(tables["weekday of sold"].index) == ["Mon", "Tue to Fri or (missing)", "Sat or Sun"]
    assert list(tables["month of sold"].index)[:2] == ["Jan or Dec", "Feb"]
    assert "over 31" not in tables["day of sold"].index
    weekends, others = Levels().split([0, 6, 7])
    assert phrase(model.schema.features[WEEKDAY], weekends) == "Sat, Sun or (missing)"
    assert phrase(model.schema.features[MONTH], others) == "Jan to May or Aug to Dec"


def test_a_table_of_words_lists_each_word(model, classifier):
    frame = model.tables()["words of title"]
    values = {"(every row)": 1.5, "manager": 1, "長": 0.7, "ii": 0.2, "senior": 0.2, "café": 0.1}
    assert list(frame["value"].items()) == [*values.items(), ("clerk", -0.3)]
    assert frame["rows"]["clerk"] == sales()["title"].str.contains("Clerk").sum()
    part = shown(model.ensemble, model.explainer.tables[0], 3)
    assert [line[0] for line in part.cells] == ["(every row)", "manager", "長"]
    by_class = classifier.tables()["words of memo"]["value"]
    assert by_class.loc["refund"].tolist() == [-1, -0.25, 0.5]


def test_a_trend_has_no_end(model):
    line = model.tables()["sold"].iloc[1]
    assert line["slope"] == 0.002
    assert pd.isna(line["end_value"])
    days = np.array([-50, 0, 10, 1000])
    (effect,) = only(model, SOLD).explainer.effect(SOLD).at(LAST_KNOT + days * DAY)
    np.testing.assert_allclose(effect - effect[0], [0, 0, 0.02, 2], atol=1e-12)


def test_a_words_effect_counts_its_table_and_the_trees(model):
    effect = model.explainer.effect(TITLE_WORDS)
    found = dict(zip(effect.column.levels, effect.values[0, 2:], strict=True))
    assert found["clerk"] == -0.3
    has_word = sales()["title"].str.contains("anager", na=False)
    of_tree = Model(replace(model.ensemble, trees=model.ensemble.trees[-1:])).predict(sales())
    assert found["manager"] == pytest.approx(
        1 + np.diff(pd.Series(of_tree).groupby(has_word).mean())
    )


def test_a_levels_effect_includes_its_words(model):
    stump = TreeBuilder()
    stump.split(ABOVE, MANAGER, threshold=0.5, rows=200)
    stump.leaf(2.0, 67)
    stump.leaf(-1.0, 133)
    titles = Model(replace(model.ensemble, trees=(model.ensemble.trees[0], stump.build())))
    texts = model.schema.columns[TITLE].texts
    scores = titles.predict(sales(len(texts)).assign(title=texts))
    (effect,) = titles.explainer.effect(TITLE).values
    np.testing.assert_allclose(effect[1:], scores - titles.predict(sales()).mean())


def test_a_row_is_shown_with_its_own_cells(model):
    model.save("rules")
    table = csv_file("Sold,shipped,title,memo,size / 8 Feb 2025,,Night manager,A refund!,0.50")
    text = " ".join(boost("explain", "rules", table, "--row", 1).stdout.split())
    for line in ("sold 8 Feb 2025 +", "title Night manager (a new level) +", "memo A refund! -"):
        assert line in text
    assert "If title lacks the other words of its table: -" in text
    text = " ".join(boost("explain", "rules", table).stdout.split())
    assert "memo = A refund! (-" in text
    assert "0 and rising +0.002 a day" in text
