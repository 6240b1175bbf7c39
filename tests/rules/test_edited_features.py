"""Edits of derived features mean the same to `load`, to the package and to a saved copy."""

import json
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from feature_models import feature_model, sales
from support import package, python

from chefboost_like import Model, load, train
from chefboost_like.errors import RuleError

WORDS, WEEKDAYS, HOURS, TREND, TREE = 0, 2, 7, 8, 9  # files of `feature_model`
ROWS = json.loads(sales(40, 1).drop(columns="y").to_json(orient="records", date_format="iso"))
ROWS += [ROWS[0] | {"sold": "2026-05-02 22:30", "title": "Assistant sales MANAGER"}]
FIRST_TEST = '"manager" in words(row["title"])'
TREND_LINE = '0.002 * (row["sold"] - date("2025-01-01")) / DAY'


@cache
def trained(classes=0):
    return feature_model(classes, zone=3600)


@cache
def plain():
    """A model with no derived feature, and with `memo` left out as an identifier."""
    return train(sales(), method="textbook", epochs=1, max_depth=1)


def edit(number, old, new):
    """Returns the line of the change."""
    path = Path(f"rules/rules{number}.py")
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")
    return text[: text.index(old)].count("\n") + 1


def assert_followed(before, needs_library):
    model = load("rules")
    expected = model.predict(ROWS).tolist()
    assert expected != before.predict(ROWS).tolist()
    model.save("again")
    assert load("again").predict(ROWS).tolist() == expected
    whole = package("rules")
    again = package("again")
    assert list(map(whole.predict, ROWS)) == list(map(again.predict, ROWS)) == expected
    with warnings.catch_warnings(record=True, action="always") as caught:
        for row in ROWS[-5:]:
            assert dict(whole.reasons(row)) == pytest.approx(dict(again.reasons(row)))
    assert bool(caught) == needs_library
    return model


@pytest.mark.parametrize(
    ("number", "old", "new", "needs_library"),
    [
        (WORDS, '"manager": 1,', '"manager": 2 * 1.5,', False),
        (WORDS, '"manager": 1,', '"manager": 1, "assistant": 0.3, "sales": -1,', False),
        (WORDS, '"clerk": -0.3,', "", False),
        (WORDS, "1.5 + total", "-2 + total", False),
        (WORDS, "1.5 + total", "total - 2", True),
        (WORDS, 'words(row["title"])', 'words(row["memo"])', True),
        (TREND, "0.002 *", "-0.01 *", False),
        (WEEKDAYS, '"Mon": -0.25', '"Mon": 3', False),
        (WEEKDAYS, '"Mon": -0.25', '"Mon": -0.25, "Fri": 2', True),
        (HOURS, '{"Sat", "Sun"}', '{"Fri", "Sat"}', True),
        (HOURS, "return 0.5 - 0.071", "return 2.5 - 0.5", False),
        (TREE, FIRST_TEST, '"sales" not in words(row["title"])', True),
        (
            TREE,
            FIRST_TEST,
            'row["shipped"].month in ("May", "Jun") or row["shipped"].day < 9',
            True,
        ),
        (TREE, FIRST_TEST, 'days_between(row["shipped"], row["sold"]) < -5', True),
    ],
)
def test_an_edit_is_followed(number, old, new, needs_library):
    trained().save("rules")
    edit(number, old, new)
    assert assert_followed(trained(), needs_library).edited == (f"rules{number}.py",)


def test_formatting_is_no_edit_and_hides_none():
    trained().save("rules")
    formatting = [sys.executable, "-m", "ruff", "format", "-q", "--line-length=60", "rules"]
    subprocess.run(formatting, check=True)
    assert load("rules").edited == ()
    edit(WORDS, '"clerk"', '"sales"')
    edit(TREND, "0.002", "0.5")
    assert_followed(trained(), needs_library=False)


def test_a_new_word_leaves_the_other_labels_tables_and_the_old_words_rows_alone():
    trained(3).save("rules")
    edit(WORDS, '"manager": 1,', '"manager": 1, "assistant": 2,')
    model = load("rules")
    whole = package("rules")
    expected = [list(whole.predict_proba(row).values()) for row in ROWS]
    assert model.predict_proba(ROWS).ravel() == pytest.approx([x for row in expected for x in row])
    assert model.ensemble.trees[0].words.rows.tolist() == [
        0,
        *trained(3).ensemble.trees[0].words.rows,
    ]


def test_a_table_of_words_can_be_emptied():
    trained().save("rules")
    text = Path("rules/rules0.py").read_text("utf-8")
    edit(WORDS, text[text.index("BY_WORD = {") : text.index("def read_row")], "BY_WORD = {}\n")
    assert_followed(trained(), needs_library=False)


@pytest.mark.parametrize(
    "test",
    [
        'row["sold"].weekday == "Sat"',
        '"refund" in words(row["memo"])',
        '"clerk" in words(row["title"])',
    ],
)
def test_an_edit_can_give_a_model_its_first_feature(test):
    plain().save("rules")
    edit(0, "Row(obj)\n", f"Row(obj)\n    if {test}:\n        return 5\n")
    model = assert_followed(plain(), needs_library=True)
    assert model.schema.columns[3].kind == ("text" if "memo" in test else "unused")
    code = "import again\ntry: import rules\nexcept ImportError as error: print(error)"
    assert "load(folder).save(new_folder)" in python(code, "-E", "-S")


def test_a_constant_may_still_have_a_features_name():
    plain().save("rules")
    edit(0, "Row(obj)\n", 'Row(obj)\n    if row["title"] in words:\n        return day\n')
    edit(0, "class Row", 'words = {"Clerk II"}\nday = 5\nclass Row')
    assert_followed(plain(), needs_library=True)
    assert python("import rules; print('imported')", "-E", "-S") == "imported\n"


def test_a_word_is_never_missing():
    trained().save("rules")
    text = Path("rules/rules9.py").read_text("utf-8")
    rest = text[text.index("    # title lacks") : text.index("class Row")]
    edit(TREE, rest, '    if "manager" not in words(row["title"]):\n        return 7\n')
    assert_followed(trained(), needs_library=True)


@pytest.mark.parametrize(
    ("number", "old", "new", "message"),
    [
        (WORDS, '"clerk"', '"Clerk"', 'lower case.* Write "clerk"'),
        (WORDS, '"clerk"', '"senior clerk"', 'Name "senior" and "clerk" one by one'),
        (WORDS, '"clerk"', "2", "is not a word"),
        (WORDS, "-0.3", '"low"', "where a number is needed"),
        (WORDS, "total = 0.0", "total = 1.0", "cannot be followed"),
        (WORDS, "get(word, 0)", "get(word, 1)", "cannot be followed"),
        (WORDS, "1.5 + total", "2 * total", "cannot be followed"),
        (
            WORDS,
            "    return 1.5",
            '    if row["size"] > 1: return 0\n    return 1.5',
            "another file",
        ),
        (WORDS, 'words(row["title"])', 'row["title"].split()', "no feature"),
        (TREE, '"manager" in', '"Manager" in', 'Write "manager"'),
        (TREE, FIRST_TEST, '"a" in words(row["size"])', "needs a text"),
        (TREE, FIRST_TEST, 'words(row["title"]) == ["a"]', "one word at a time"),
        (TREE, FIRST_TEST, 'row["memo"] == "paid"', "free text"),
        (TREE, FIRST_TEST, '"paid" in row["memo"]', "must compare one cell"),
        (TREE, FIRST_TEST, 'row["size"].day > 3', "needs a date"),
        (TREE, FIRST_TEST, 'row["sold"].year > 2024', r"A date has \.weekday"),
        (TREE, FIRST_TEST, 'row["sold"].weekday() > 4', "without brackets"),
        (TREE, FIRST_TEST, 'row["sold"].month == 2', 'a month is one of "Jan"'),
        (TREE, FIRST_TEST, 'row["sold"].hour is None', r'isnan\(row\["sold"\].hour\)'),
        (TREE, FIRST_TEST, 'days_between(row["sold"]) > 1', "write it as"),
        (WEEKDAYS, '"Mon"', '"Monday"', 'a weekday is one of "Mon"'),
        (TREND, "return 0  # 171", f"return {TREND_LINE}  #", "no lower end"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_line(number, old, new, message):
    trained().save("rules")
    line = edit(number, old, new)
    with pytest.raises(RuleError, match=f"rules{number}.py, line {line}: .*{message}"):
        load("rules")


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("0.002 *", "0.004 *", True),
        ("0.002 *", "-0.002 *", False),
        ("return 0  # 171", 'return -1 if row["sold"].weekday == "Sat" else 0  #', False),
        ("return 0  # 171", 'return -1 if row["shipped"].weekday == "Sat" else 0  #', True),
    ],
)
def test_a_monotone_date_allows_a_rising_trend_and_no_parts(old, new, is_kept):
    model = trained().ensemble
    history = replace(model.history, monotone={"sold": "up"})
    Model(replace(model, trees=(model.trees[TREND],), history=history)).save("rules")
    edit(0, old, new)
    assert bool(load("rules").history.monotone) == is_kept
