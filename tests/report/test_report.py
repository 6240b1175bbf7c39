"""The report in a real browser, and the notebook's summary."""

import base64
import json
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from feature_models import feature_model, sales
from support import GOLF, boost, csv_file, mixed_table
from table_models import people, table_model

import chefboost_like
from chefboost_like.model.tree import ONE_OF, TreeBuilder
from chefboost_like.report import page
from chefboost_like.runtime.features import WEEKDAYS
from chefboost_like.table.schema import Column

MARKUP = ["<img src=x onerror=alert(1)>", "</script><b>", "$\\frac{a$", "_東京 &amp;", "{{ x }}\n"]

OVERLAPS = """return [...document.querySelectorAll("svg")].flatMap((svg) => {
  const all = [...svg.querySelectorAll("text")]
    .map((e) => [e.textContent, e.getBoundingClientRect()]);
  return all.filter(([, a], at) => all.slice(at + 1).some(([, b]) =>
    a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 2)).map(([text]) => text);
})"""


def texts(driver, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent.trim())"
    return driver.execute_script(script, selector)


def one(driver, selector):
    return driver.find_element("css selector", selector)


def fits_its_window(driver):
    return driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_golf_is_a_lesson(browse):
    boost(GOLF, "--out", "golf", "-q")
    boost("report", "golf", GOLF)
    driver, errors = browse("report.html"), []
    assert texts(driver, "#diagram .box")[:3] == ["Outlook", "46.254 rows", "Wind"]
    for epoch in range(5):
        residuals = texts(driver, ".step:not([hidden]) td:last-child")
        errors.append(np.mean([abs(float(text)) for text in residuals]))
        assert texts(driver, "#tree-stepper output") == [f"rules{epoch}.py"]
        source = Path(f"golf/rules{epoch}.py").read_text()
        assert all(line in source for line in texts(driver, "#code div"))
        one(driver, "#epoch-stepper .next").click()
    assert errors == pytest.approx(chefboost_like.load("golf").history.training, abs=1e-3)
    assert not one(driver, "#epoch-stepper .next").is_enabled()
    assert fits_its_window(driver)
    assert fits_its_window(browse("report.html", 360))


@pytest.mark.parametrize("classes", [False, True])
def test_users_text_stays_text(browse, classes):
    name, target = "<i>$a$</i>", "</title><u>$_$"
    frame = pd.DataFrame({name: MARKUP * 4, target: (MARKUP if classes else [1, 2, 3, 4, 5]) * 4})
    model = chefboost_like.train(frame, target, epochs=1)
    model.report(frame, "report.html")
    driver = browse("report.html", 360)
    assert not texts(driver, "img, b, i, u")
    assert driver.title == f"Model of {target}"
    assert {"</script><b>", "$\\frac{a$", "_東京 &amp;"} <= set(texts(driver, "#effects svg text"))
    assert set(MARKUP[:4]) <= set(texts(driver, "#diagram .edge"))
    assert fits_its_window(driver)
    assert not re.search("<(img|b|i|u|/script)[ >]", model._repr_html_())


def test_classification_shows_confusion_calibration_and_levels(browse):
    frame = mixed_table(500, classes=2)
    model = chefboost_like.train(frame, "y", epochs=3)
    model.report(frame, "report.html")
    driver = browse("report.html")
    counts = [int(text) for text in texts(driver, "#confusion td")]
    assert counts == np.ravel(model.evaluate(frame)["confusion"]).tolist()
    assert {"Calibration", "Importance by permutation", "day", "shop"} <= set(texts(driver, "h3"))
    one(driver, "#levels input").send_keys("SHOP 17")
    assert texts(driver, "#levels td:first-child") == ["shop 17"]


def test_tables_are_drawn_with_their_numbers(browse):
    model = table_model()
    rows = people(12)
    model.report(rows, "report.html")
    driver = browse("report.html")
    assert texts(driver, ".rating h3")[:2] == ["region rules0.py", "age rules1.py"]
    assert texts(driver, ".rating:first-child td")[:3] == ["north", "23", "+1.4"]
    assert len(texts(driver, ".rating:first-child .bar span")) == 4
    assert "-0.52 to -0.06" in texts(driver, ".rating:nth-child(2) td")
    assert {"bmi", "smoker", "yes", "no"} <= set(texts(driver, ".rating:nth-child(4) svg text"))
    assert texts(driver, "header .facts > div")[-1] == "Held-out RMSE of a constant1.7"
    assert driver.execute_script(OVERLAPS) == []
    one(driver, "#epoch-stepper .next").click()
    two = chefboost_like.Model(replace(model.ensemble, trees=model.ensemble.trees[:2]))
    residuals = [float(text) for text in texts(driver, ".step:not([hidden]) td:last-child")]
    assert residuals == pytest.approx(rows["y"] - two.predict(rows), abs=1e-3)
    assert "table adds" in texts(driver, ".step:not([hidden]) th")
    assert texts(driver, "#diagram .leaf")[1] == "-0.52 to -0.05872 rows"
    model.save("rules")
    one(driver, "#tree-stepper .back").click()
    for number in range(len(model.ensemble.trees)):
        source = Path(f"rules/rules{number}.py").read_text()
        assert all(f"{line}\n" in source for line in texts(driver, "#code div"))
        one(driver, "#tree-stepper .next").click()
    assert fits_its_window(browse("report.html", 360))


def test_a_table_of_100_000_levels_stays_small(browse):
    builder = TreeBuilder()
    for line, codes in enumerate(np.arange(1, 100_001).reshape(200, -1).tolist()):
        builder.split(ONE_OF, 0, members=codes, rows=500 * (200 - line))
        builder.leaf(float(line), 500)
    builder.leaf(0.0)
    model = chefboost_like.train(csv_file("shop,y / a,1 / b,2"), epochs=1).ensemble
    shops = Column("shop", "category", tuple(f"<b>shop {n}" for n in range(100_000)))
    schema = replace(model.schema, columns=(shops,))
    model = replace(model, schema=schema, trees=(builder.build(is_table=True),))
    chefboost_like.Model(model).report(path="report.html")
    assert Path("report.html").stat().st_size < 5_000_000
    driver = browse("report.html")
    assert texts(driver, ".rating .note") == ["These are the strongest 30 of its 200 lines."]
    assert "of 100000" in texts(driver, "#levels output")[0]
    assert not texts(driver, "b")


def test_a_single_tree_is_named_and_charted_as_it_is(browse):
    table = csv_file("pet,y / cat,no / dog,yes", 9)
    chefboost_like.train(table, algorithm="id3").report(table, "report.html")
    driver = browse("report.html")
    assert texts(driver, "#tree-stepper output") == ["rules.py"]
    assert "effect on the probability that y = yes" in texts(driver, "#effects svg text")


def test_charts_of_a_skewed_column_and_of_a_trial_can_be_read(browse):
    random = np.random.default_rng(0)
    pay, year = np.exp(random.normal(11, 1.5, 400)).round(), random.integers(2000, 2016, 400)
    frame = pd.DataFrame({"pay": pay, "year": year, "y": (np.log(pay) + year / 9) * 3e4})
    model = chefboost_like.train(frame, method="tuned", epochs=12, learning_rate=0.3).ensemble
    trial = replace(model.history, held_out=(9e4, 5e4), held_out_on="some rows")
    chefboost_like.Model(replace(model, history=trial)).report(frame, "report.html")
    driver = browse("report.html", 360)
    assert {"10k", "100k", "1M", "2005"} <= set(texts(driver, "#effects svg text"))
    assert "held-out" not in texts(driver, "#overview figure:first-child svg text")
    assert "held-out" in texts(driver, "#overview figure:nth-child(2) svg text")
    assert driver.execute_script(OVERLAPS) == []


def test_amounts_far_from_zero_keep_the_digits_that_differ(browse):
    table = csv_file("sky,y / fair,1013.25 / wet,1012.5", 5)
    chefboost_like.train(table, epochs=1).report(table, "report.html")
    driver = browse("report.html")
    assert texts(driver, "#diagram .leaf") == [
        "1,013.25005 rows",
        "1,012.50005 rows",
        "1,012.87500 rows",
    ]
    assert texts(driver, ".sums td")[2:5] == ["1013.25", "+1,013.25000", "1,013.25000"]


def test_without_data_or_splits(browse):
    boost(csv_file("x,y / a,1 / a,2 / b,1 / b,2"), "--out", "rules", "--epochs", 1, "-q")
    assert "None: every row" in boost("explain", "rules", "table.csv").stdout
    for data in ([], ["table.csv"]):
        boost("report", "rules", *data, "-o", "page.html")
        assert texts(browse("page.html"), "#diagram .box") == ["1.54 rows"]
    assert "is the input" in boost("report", "rules", *data, "-o", *data, fails=True).output


def test_the_same_model_gives_the_same_page():
    model = chefboost_like.train(GOLF)
    assert model.report() == model.report()
    assert "Outlook is Rain and Wind is Strong" in model._repr_html_()


def test_a_large_model_stays_small(browse):
    random = np.random.default_rng(0)
    shop, size = np.arange(20_000) % 5000, random.normal(size=20_000)
    y = random.normal(size=5000)[shop] * 3 + size
    frame = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "size": size, "y": y})
    few = chefboost_like.train(frame, "y", epochs=10, learning_rate=0.1, max_leaves=8).ensemble
    chefboost_like.Model(replace(few, trees=few.trees * 100)).report(path="report.html")
    assert Path("report.html").stat().st_size < 5_000_000
    driver = browse("report.html")
    assert one(driver, "#tree-stepper input").get_attribute("max") == "999"
    assert "of 5000" in texts(driver, "#levels output")[0]


def test_what_does_not_fit_is_left_out_and_announced(monkeypatch):
    model = chefboost_like.train(mixed_table(), "y", epochs=40, learning_rate=0.1)
    monkeypatch.setattr(page, "_BYTES", limit := len(model.report().encode()) - 10_000)
    html = model.report()
    packed = re.search('id="tree-data">([^<]*)', html)[1]
    trees = list(map(json.loads, zlib.decompress(base64.b64decode(packed)).splitlines()))
    assert f"holds the first {len(trees)} trees of" in html
    assert len(html.encode()) < limit + 1000


def test_dates_and_texts_are_charted_by_their_features(browse):
    model = feature_model().ensemble
    past = replace(model.history, latest=2.5, latest_on="the latest rows", latest_constant=3.0)
    model = chefboost_like.Model(replace(model, history=past))
    model.report(sales(20), "report.html")
    driver = browse("report.html")
    assert "Forecast MAE2.5" in texts(driver, "header .facts > div")
    assert texts(driver, ".rating:first-child td")[4:7] == ["manager", "67", "+1.0"]
    assert {"sold", "hour of sold", "words of memo"} <= set(texts(driver, "#effects h3"))
    labels = texts(driver, "#effects svg text")
    assert labels[labels.index("Mon") :][:7] == list(WEEKDAYS)
    assert {"06:00", "refund"} <= set(labels)
    assert driver.execute_script(OVERLAPS) == []
    model.save("rules")
    for number in range(len(model.ensemble.trees)):
        source = Path(f"rules/rules{number}.py").read_text()
        assert all(f"{line}\n" in source for line in texts(driver, "#code div"))
        one(driver, "#tree-stepper .next").click()
