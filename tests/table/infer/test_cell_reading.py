"""A cell means the same in training, in scoring and in the rule package."""

import math
import re
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from support import boost, csv_file, package, rule_paths

from chefboost_like import BoostClassifier, BoostError, load, train
from chefboost_like.runtime.cells import row_reader
from chefboost_like.table.infer.spellings import targets_differ
from chefboost_like.table.schema import Schema, upgraded_from_format_1

GRADES = list("JIHGFEDCBA")


def fit(text, times=20, **options):
    return train(csv_file(text, times), out="rules", epochs=5, learning_rate=1, **options)


def answer(cell):
    """The prediction for one cell, on which the saved model and its package agree."""
    found = load("rules").predict([[cell]], strict=True)[0]
    assert package("rules").predict([cell]) == found
    return found


def assert_refused(cell, message):
    with pytest.raises(BoostError, match=message):
        load("rules").predict([[cell]])
    with pytest.raises(ValueError, match=message):
        package("rules").predict([cell])


def column_of(model):
    return model.schema.columns[0]


def near(value):
    return pytest.approx(value, abs=1)


@pytest.mark.parametrize("pair", [("Mb", "MB"), ("polish", "Polish"), ("St.", "St")])
@pytest.mark.parametrize("times", [3, 40])
def test_spellings_whose_amounts_differ_stay_apart(pair, times):
    fit(f"unit,y / {pair[0]},10 / {pair[1]},80 / other,40", times, method="textbook")
    assert [answer(text) for text in pair] == near([10, 80])


def test_spellings_whose_classes_differ_stay_apart_and_slips_still_merge():
    random = np.random.default_rng(0)
    texts = random.choice(["Mb", "MB", "Sunny", "SUNNY"], 2000)
    frame = pd.DataFrame({"x": texts, "y": random.random(2000) < np.where(texts == "Mb", 0.6, 0.4)})
    frame.loc[0, "x"] = "MB."
    column = column_of(train(frame, epochs=1))
    assert len(column.levels) == 3
    assert column.known["Sunny"] == column.known["SUNNY"]
    assert [column.known[text] for text in ("Mb", "MB", "MB.")] == ["Mb", "MB", "MB"]


def test_continued_training_keeps_a_new_spelling_apart_if_its_targets_differ():
    first = fit("unit,y / Mb,10 / kB,40")
    fit("unit,y / Mb,10 / MB,80 / kB,40", init=first)
    assert [answer("Mb"), answer("MB")] == near([10, 80])


@pytest.mark.parametrize("size", [1, 5, 200])
def test_chance_seldom_parts_two_sets_of_rows(size):
    random = np.random.default_rng(0)
    alarms = 0
    for _ in range(200):
        skewed = random.lognormal(0, 3, 400) * (random.random(400) < 0.3)
        alarms += targets_differ(skewed[:size], skewed[size:], classes=False, alpha=0.01)
        rare = (skewed > 50).astype(float)
        alarms += targets_differ(rare[:size], rare[size:], classes=True, alpha=0.01)
    assert alarms <= 4


@pytest.mark.parametrize(
    "labels",
    [["Spam", "spam", "ham"], ["a", "a ", "a."], ["é", "e\u0301", "1"], ["1", "1.0", "01"]],
)
def test_labels_from_python_are_never_merged(labels):
    rows = pd.DataFrame({"x": ["p", "q", "r"] * 20})
    fitted = BoostClassifier(epochs=10).fit(rows, labels * 20, out="rules")
    assert fitted.predict(rows[:3]).tolist() == labels
    assert [answer(cell) for cell in "pqr"] == labels


def test_a_label_in_two_types_is_refused():
    with pytest.raises(BoostError, match="'1' in two types"):
        train(pd.DataFrame({"x": list("pqr"), "y": [1, "1", "a"]}), task="classification")


def test_labels_in_a_file_are_merged():
    assert fit("x,y / p,Yes / p,Yes / q,yes / r,No").labels == ("No", "Yes")


@pytest.mark.parametrize(
    "options", [{"method": "tuned"}, {"method": "textbook"}, {"max_rules": 12}]
)
@pytest.mark.parametrize("as_text", [False, True])
def test_infinity_sorts_below_and_above_all_numbers(options, as_text):
    cells = ["-Infinity", "-2", "3", "∞", ""] if as_text else [-math.inf, -2, 3, math.inf, None]
    frame = pd.DataFrame({"ratio": cells * 40, "y": [0, 20, 40, 60, 90] * 40})
    epochs = {} if "max_rules" in options else {"epochs": 5, "learning_rate": 1}
    model = train(frame, out="rules", **options, **epochs)
    assert model.predict(frame[:5]) == pytest.approx([0, 20, 40, 60, 90], abs=2)
    assert answer("-inf") == answer(-math.inf) < answer(-1e30) == answer(-2)
    assert answer("inf") == answer(math.inf) > answer(1e30) == answer(3)
    assert not any(re.search(r"[<>]=? -?inf", path.read_text()) for path in rule_paths("rules"))
    assert model.contributions(frame[:5]).sum(axis=1).tolist() == near(model.predict(frame[:5]))


@pytest.mark.filterwarnings("error")
def test_infinity_is_explained_and_reported():
    fit("ratio,y / -inf,0 / -2,20 / 3,40 / inf,60")
    assert "ratio is inf" in boost("explain", "rules", "table.csv", "--row", 4).stdout
    boost("report", "rules", "table.csv", "-o", "report.html")
    assert "If it is inf: +" in Path("report.html").read_text()


def test_inf_among_words_is_a_level():
    assert column_of(fit("arm,y / Inf,1 / INF,1 / Cav,5")).levels == ("Cav", "Inf")


@pytest.mark.parametrize("text", ["x,w,y / a,1,inf / b,1,2", "x,w,y / a,inf,1 / b,1,2"])
def test_an_infinite_target_or_weight_is_refused(text):
    with pytest.raises(BoostError, match="line 2: 'inf'"):
        fit(text, weight="w")


@pytest.mark.parametrize(
    "codes", [["00501", "02134"], ["7.50", "8.00"], ["1.2e6", "1e-5"], ["+44", ".5"]]
)
def test_levels_match_the_numbers_that_pandas_makes_of_them(codes):
    model = fit(f"code,y / {codes[0]},10 / {codes[1]},80", categorical="code")
    frame = pd.read_csv("table.csv")
    assert [answer(cell) for cell in frame["code"][:2]] == near([10, 80])
    assert model.unseen(frame) == {}


def test_levels_learnt_as_numbers_match_their_padded_text():
    frame = pd.DataFrame({"code": [501, 7.5] * 20, "y": [10, 80] * 20})
    train(frame, categorical="code", out="rules", epochs=5, learning_rate=1)
    assert [answer("00501"), answer("7.50")] == near([10, 80])


def test_a_number_that_fits_two_levels_is_unseen():
    assert fit("code,y / 042,1 / 0042,9").unseen([[42]]) == {"code": 1}


@pytest.mark.parametrize(
    "cell", ["Very weak.", "Ｖｅｒｙ　ｗｅａｋ", "very \t WEAK", "Very weak\u200b"]
)
def test_scoring_matches_what_training_would_merge(cell):
    fit("wind,y / Very weak,10 / Strong,80")
    assert answer(cell) == answer("Very weak")


@pytest.mark.parametrize("source", ["table.csv", "table.xlsx"])
def test_percents_score_alike_from_text_and_from_a_workbook(source):
    percents = range(5, 155, 5)
    csv_file("rate,y / " + " / ".join(f"{n}%,{n}" for n in percents))
    book = openpyxl.Workbook()
    book.active.append(["rate", "y"])
    for n in percents:
        book.active.append([n / 100, n])
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save("table.xlsx")
    model = train(source, method="textbook")
    assert model.predict("table.csv").tolist() == model.predict("table.xlsx").tolist()
    assert model.predict("table.csv") == pytest.approx(percents, abs=10)


def test_a_percent_without_its_sign_is_refused():
    with pytest.raises(BoostError, match=r"line 3: '45' .* no % sign"):
        fit("rate,y / 30%,1 / 45,2")
    fit("rate,y / 30%,10 / 60%,80")
    assert answer(0.6) == answer("60%")
    for cell in (45, 45.0, "45"):
        assert_refused(cell, "would be 4500%")


def test_a_percent_is_refused_where_training_had_large_plain_numbers():
    fit("rate,y / 30,10 / 60,80")
    assert_refused("45%", "trained on plain numbers")


@pytest.mark.parametrize(("cell", "unit"), [("¥150", "¥"), ("150%", "%"), ("150 kg", "kg")])
def test_another_unit_is_refused_with_both_named(cell, unit):
    fit("price,y / $100,10 / $200,80")
    assert_refused(cell, rf"is in {unit}, but the model was trained on \$")
    assert answer("USD 200") == answer("200") == answer("$200") == near(80)


def test_another_measure_is_refused_with_both_named():
    fit("mass,y / " + " / ".join(f"{n} g,{n}" for n in range(12)))
    assert_refused("5 kg", "is in kg, but the model was trained on g")


@pytest.mark.parametrize("cells", ["$5,1 / 6 EUR,2", "$5,1 / 6%,2"])
def test_two_units_in_training_are_refused(cells):
    with pytest.raises(BoostError, match=r"line 3.*others are in \$"):
        fit(f"price,y / {cells}")


@pytest.mark.parametrize(
    "years",
    [
        (1956, 1970, 1999),
        (1938, 1965, 1990, 2004),
        (2001, 2024),
        (2010, 2030, 2045, 2060),
        (1969, 2020),
    ],
)
def test_two_digit_years_keep_their_column_together(years):
    fit("born,y / " + " / ".join(f"3/25/{year % 100:02},{year}" for year in years))
    for year in years:
        assert answer(f"3/25/{year % 100:02}") == answer(date(year, 3, 25)) == near(year)


def test_a_two_digit_year_falls_among_full_training_years():
    fit("born,y / 1940-03-25,10 / 1956-03-25,40 / 1999-07-04,80")
    assert answer("3/25/56") == near(40)


@pytest.mark.parametrize(
    ("separators", "cells", "values"),
    [
        ("\t,", ["800", "950", "1.200", "12.500"], [800, 950, 1200, 12500]),
        ("\t,", ["8000", "9500", "11.200", "12.500"], [8000, 9500, 11200, 12500]),
        ("\t,", ["800", "1.234"], [800, 1234]),
        ("\t|", ["1.200", "12.500"], [1200, 12500]),
        ("\t|", ["€1.234", "€12.567"], [1234, 12567]),
        ("\t,", [f"{n:,}".replace(",", ".") for n in range(500, 9000, 7)], range(500, 9000, 7)),
    ],
)
@pytest.mark.parametrize("which", [0, 1])
def test_a_point_that_may_set_thousands_apart_is_not_guessed(cells, values, separators, which):
    separator = separators[which]
    text = " / ".join(f"{cell}{separator}{at + 2}" for at, cell in enumerate(cells))
    table = csv_file(f"x{separator}y / {text}")
    assert "--decimal" in boost(table, "--out", "rules", fails=True).stderr
    boost(table, "--out", "rules", "--decimal", ",", "--epochs", 1)
    assert column_of(load("rules")).largest == max(values)
    whole = train(pd.DataFrame({"x": [800, 12500], "y": [2, 3]}), epochs=1)
    with pytest.raises(BoostError, match="--decimal"):
        whole.predict(table)


@pytest.mark.parametrize(
    "days",
    [
        [datetime.min, datetime(2024, 1, 2), datetime(9999, 12, 31), datetime.max],
        [date.min, date(1, 1, 2), date(9999, 12, 30), date.max],
        ["0001-01-01T00:00+02:00", "2024-01-02", "9999-12-31 23:59:59", "9999-12-31T23:00-05:00"],
    ],
)
@pytest.mark.parametrize("dtype", [object, None])
def test_the_first_and_last_dates_are_read_as_they_are(days, dtype, method):
    frame = pd.DataFrame({"until": pd.Series(days * 20, dtype=dtype), "y": [0, 20, 40, 60] * 20})
    train(frame, out="rules", method=method, epochs=5, learning_rate=1)
    assert [answer(day) for day in days] == near([0, 20, 40, 60])


def test_the_last_date_is_explained_and_reported():
    fit("until,y / 0001-01-01,0 / 2024-01-02,20 / 9999-12-31 23:59:59.999999,60")
    assert "9999-12-31 23:59:59" in boost("explain", "rules", "table.csv", "--row", 3).stdout
    boost("report", "rules", "table.csv", "-o", "report.html")
    assert "until" in Path("report.html").read_text()


def graded(cells, order=GRADES):
    grades = pd.Categorical(cells * 10, order, ordered=True)
    return pd.DataFrame({"grade": grades, "y": 10.0 * grades.codes})


@pytest.mark.parametrize("form", ["pandas", "parquet", "arrow", "arrow in pandas"])
def test_an_ordered_category_keeps_all_its_levels_in_order(form):
    data = graded(list("ACJ"))
    if form == "parquet":
        data.to_parquet("table.parquet")
        data = "table.parquet"
    elif form != "pandas":
        data = pa.table(data)
        data = data if form == "arrow" else data.to_pandas(types_mapper=pd.ArrowDtype)
    train(data, out="rules", epochs=2)
    column = column_of(load("rules"))
    assert column.ordered and list(column.levels) == GRADES


@pytest.mark.parametrize(
    ("more", "order"),
    [
        (graded(list("AC"), list("CAZ")), "CAZ"),
        (graded(list("AC"), list("CBA")), "CBA"),
        (graded(list("AC"), list("AC")), "CA"),
        (pd.DataFrame({"grade": ["A", "C"], "y": [2, 3]}), "CA"),
        (pd.DataFrame({"grade": ["A", "B"], "y": [2, 3]}), ""),
    ],
)
def test_continued_training_keeps_an_order_that_places_every_level(more, order):
    train(more, init=train(graded(list("AC"), list("CA")), epochs=1), epochs=1, out="rules")
    column = column_of(load("rules"))
    assert "".join(column.texts[code] for code in column.order) == order


def test_booleans_have_an_order():
    column = column_of(fit("open,y / TRUE,1 / false,5"))
    assert [column.texts[code] for code in column.order] == ["false", "TRUE"]


def test_a_schema_of_format_1_reads_cells_as_it_did():
    columns = [
        {"name": "points", "kind": "number", "large": True},
        {"name": "share", "kind": "number", "fraction": True},
        {"name": "ratio", "kind": "number", "lenient": True},
        {"name": "born", "kind": "date"},
    ]
    saved = {"columns": columns, "target": {"name": "y", "kind": "number"}, "labels": []}
    schema = Schema.from_json(upgraded_from_format_1(saved))
    row = row_reader(schema.to_json()["columns"])(["45%", "45%", math.inf, "3/25/56"])
    assert [row["points"], row["share"]] == [45, 0.45]
    assert math.isnan(row["ratio"])
    assert row["born"] == (date(2056, 3, 25) - date(1970, 1, 1)).total_seconds()


def test_a_small_percent_is_refused_where_training_saw_such_numbers_bare():
    model = train(pd.DataFrame({"rate": [1.5, 3.5, 8.0] * 5, "y": [10, 20, 30] * 5}), out="rules")
    for predict in (lambda row: model.predict([row]), package("rules").predict):
        with pytest.raises(ValueError, match="trained on plain numbers"):
            predict({"rate": "3.5%"})
    assert model.predict([{"rate": "1%"}, {"rate": "800%"}]) == pytest.approx([10, 30])
