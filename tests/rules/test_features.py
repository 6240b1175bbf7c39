"""Rule files say derived features in plain words, and every way to run them gives one answer."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from feature_models import feature_model, sales
from support import GOLF, files_total, package, rule_functions, rule_paths

from chefboost_like import Model, load, train
from chefboost_like.errors import RuleError

ODD_CELLS = {
    "sold": ["2024-02-29 23:59:59.5", "1969-12-31 23:00", "2030-12-31T23:30-02:00", "", "20240301"],
    "title": ["sales MANAGER", "Senior manager, clerk", "Cafe\u0301 manager", "部長", 7.0, ""],
    "memo": ["REFUND!", "refunds", "ВОЗВРАТ über", None, 5],
}


def rows_to_try():
    rows = json.loads(sales(30, 1).drop(columns="y").to_json(orient="records", date_format="iso"))
    return rows + [rows[0] | {name: x} for name, cells in ODD_CELLS.items() for x in cells]


def text_of(number):
    return Path(f"rules/rules{number}.py").read_text("utf-8")


@pytest.fixture(scope="module")
def model():
    return feature_model(zone=19_800)


@pytest.mark.parametrize(("classes", "zone"), [(0, 0), (2, -18_000), (3, 19_800)])
def test_the_package_and_the_loaded_model_agree_with_the_model(classes, zone):
    model = feature_model(classes, zone)
    model.save("rules")
    rows = rows_to_try()
    whole = package("rules")
    expected = model.predict(rows).tolist()
    assert [whole.predict(row) for row in rows] == expected
    assert load("rules").predict(rows).tolist() == expected


def test_lone_files_agree_or_refuse_a_misspelt_level(model):
    model.save("rules")
    functions = rule_functions("rules")
    refused = set()
    for row in rows_to_try():
        try:
            assert files_total(functions, row) == pytest.approx(model.predict([row])[0], abs=1e-12)
        except ValueError:
            refused.add(row["title"])
    assert refused <= {7.0, "Cafe\u0301 manager"}


def test_the_files_say_features_in_plain_words(model):
    model.save("rules")
    expected = {
        0: ["by the words of title", '"manager": 1,  # 67 rows', "# 30 to 38 rows each"],
        2: ["by the weekday of sold", 'BY_WEEKDAY.get(row["sold"].weekday, 0)'],
        6: ['days_between(row["sold"], row["shipped"]) <= 7.5', "sold or shipped is missing"],
        7: ['row["sold"].weekday in {"Sat", "Sun"}:', 'row["sold"].hour <= 12.5:  # 12:30'],
        8: ["/ DAY  # 22 rows: a trend, with no end"],
        9: ['if "refund" not in words(row["memo"]):', 'memo has the word "refund"\n'],
    }
    for number, pieces in expected.items():
        for piece in pieces:
            assert piece in text_of(number)
    assert "| `title` (words) | 6 | 3.2% |" in Path("rules/README.md").read_text("utf-8")


def test_only_a_model_with_features_has_their_code(model):
    model.save("rules")
    assert Path("rules/features.py").exists()
    train(GOLF, out="rules")
    assert not Path("rules/features.py").exists()


def test_a_text_column_must_be_in_the_row(model):
    model.save("rules")
    row = rows_to_try()[0]
    del row["memo"]
    for function in (package("rules").predict, rule_functions("rules")[1]):
        with pytest.raises(ValueError, match="'memo'"):
            function(row)


def test_words_come_from_the_cell_and_not_from_its_level(model):
    wide = "\uff33\uff41\uff4c\uff45\uff53 \uff2d\uff41\uff4e\uff41\uff47\uff45\uff52"
    columns = list(model.schema.columns)
    columns[2] = replace(columns[2], spellings={wide: "Sales Manager"})
    schema = replace(model.schema, columns=tuple(columns))
    model = Model(replace(model.ensemble, schema=schema))
    model.save("rules")
    row = rows_to_try()[0] | {"title": wide}
    expected = model.predict([row, row | {"title": "Sales Manager"}])
    assert package("rules").predict(row) == expected[0] != expected[1]
    assert files_total(rule_functions("rules"), row) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("form", "cells", "others", "comment"),
    [
        ("time", ["06:10", "22:20", "23:15:30"], ["24:00", "7 pm", "22:61", 5, "2h"], "22:"),
        ("duration", ["2h 50m", "19h", "26:05:30"], ["5m", "1 day", "2:50", 5, "2h  5s"], "h "),
        ("seconds", [1709250330, 1719250330.5], ["2024-03-01", 20240301, 1709250330000], ""),
        ("milliseconds", [1709250330000, 1719250330500], ["2024-03-01", 1709250330], ""),
    ],
)
@pytest.mark.parametrize("is_table", [False, True])
def test_a_form_is_read_as_the_package_reads_it_or_refused(form, cells, others, comment, is_table):
    plain = [6.5, 22.25, 23.0] if comment else pd.to_datetime(["2024-03-01", "2024-06-01"])
    frame = pd.DataFrame({"at": plain, "y": [0.5, 1.5, 4.5][: len(plain)]})
    grown = train(pd.concat([frame] * 9), method="textbook", epochs=1, task="regression").ensemble
    schema = replace(grown.schema, columns=(replace(grown.schema.columns[0], form=form),))
    trees = (replace(grown.trees[0], is_table=is_table),)
    Model(replace(grown, schema=schema, trees=trees)).save("rules")
    assert not comment or any(comment in x for x in text_of(0).split(":  # ")[1:3])
    (alone,) = rule_functions("rules")
    reader = alone.__globals__["read_row" if is_table else "Row"]
    whole = package("rules")
    for cell in [*cells, None, *others]:
        try:
            value = reader([cell])["at"]
        except ValueError:
            assert cell in others
        else:
            assert repr(value) == repr(whole.read_row([cell])["at"])
    Path("rules/rules0.py").write_text(text_of(0) + "# This is no new test.\n")
    assert package("rules").reasons([cells[0]]) == whole.reasons([cells[0]])


ON_OLD_PYTHON = """
import json, runpy, sys
import rules
rows = json.load(sys.stdin)
files = [runpy.run_path(path)["findDecision"] for path in sys.argv[1:]]
json.dump([[rules.predict(r), rules.reasons(r), [f(r) for f in files]] for r in rows], sys.stdout)
"""


def test_features_run_on_python_3_11(model):
    python = shutil.which("python3.11")
    if not python:
        (pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip)("no python3.11")
    model.save("rules")
    rows = rows_to_try()[:35]
    for path in rule_paths("rules"):
        path.write_bytes(path.read_bytes() + b"# A changed file is parsed for its reasons.\n")
    command = [python, "-E", "-S", "-W", "error", "-c", ON_OLD_PYTHON, *rule_paths("rules")]
    done = subprocess.run(command, input=json.dumps(rows), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    predictions, _, returned = zip(*json.loads(done.stdout), strict=True)
    assert list(predictions) == model.predict(rows).tolist()
    assert list(map(sum, returned)) == pytest.approx(predictions)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tree.jinja", 'cell if relation == ">" else', "cell if true else"),
        (
            "tree.jinja",
            "{% for words, value, note in lines %}",
            "{% for words, value, note in (lines|list)[1:] %}",
        ),
        ("tree.jinja", ".get(word, 0)", ".get(word, 1e-9)"),
        ("tree.jinja", "{{ day if", "{{ 86401 if"),
        ("reader.py.jinja", "timedelta(seconds=zone)", "timedelta(seconds=0)"),
        ("reader.py.jinja", "(start.zone - end.zone)", "0"),
        ("reader.py.jinja", "tm_yday", "tm_yday - 1"),
        ("reader.py.jinja", "(end - start", "(start - end"),
        ("reader.py.jinja", '"").lower()', '"")'),
    ],
)
def test_a_feature_that_is_slightly_wrong_is_not_saved(model, alter_template, name, old, new):
    alter_template(old, new, name)
    with pytest.raises(RuleError, match="disagrees with its tree"):
        model.save("rules")
