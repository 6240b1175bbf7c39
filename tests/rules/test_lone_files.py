"""Alone, a rule file gives the package's answer or raises. Both run on the oldest Python."""

import json
import os
import random
import runpy
import shutil
import subprocess
import unicodedata
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GOLF, csv_file, files_total, mixed_table, package, rule_functions, rule_paths

from chefboost_like import Model, train

ADVICE = "Use predict of this file's folder"
LEVELS = {
    "word": ["Sunny", "Light rain", "Żółć", "cook's", "Weak", "İzmir", "straße", "a-b", "word"],
    "same": ["SUNNY", "weak", "7", "Word"],  # each looks like a text of another column
    "gene": ["AA", "Aa", "aa"],
    "code": ["00501", "02134", "7.50", "007", "1.2e6", "+44", "-0.50", "123456789012345678"],
    "flag": ["TRUE", "FALSE"],
}
QUANTITIES = {
    "size": ["-2.5", "0.001", "1.2", "3", "45", "1200", "1e5"],
    "price": ["0,5", "1,5", "9,25", "800,5", "1.200,5", "12.500,75"],
    "share": ["5%", "12.5%", "45%", "150%"],
    "day": ["2023-12-31", "2024-01-02", "2024-02-01 12:30:00", "2024-03-01"],
}
ODD_CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, Decimal("NaN"), "", " ", "NA", "n/a", "nan", "+nan", "None"),
    *(True, False, "True", 501, 501.0, "501", 7, 7.5, "7.5", Decimal("7.5"), 44, 1200000.0, -0.5),
    *(1.2, "1.2", "1.200", "12.500", "1.200e1", "1,200", "1_200", "1.", ".5", "0.450", "45", 45),
    *("inf", "-Infinity", np.inf, "1e999", "١٢", "$5", "45%", "never seen", ".", b"3"),
    *("20240102", 20240102, "2024-W01-2", "2024-01-02T23", "2024-01-02_10:00", "02/01/2024"),
    *("2024-02-01T14:00+02:00", "2024-02-01 12:29:59.9999999Z", "2024-02-01 12:30:30+00:00:40"),
    *(date(2024, 1, 2), datetime(2024, 2, 1, 12, 30, tzinfo=UTC), np.datetime64("2024-03-01")),
]
MUTATIONS = [
    *(str.lower, str.upper, str.title, str.swapcase, str.casefold),
    *(" {} ".format, "{}.".format, "0{}".format, "{}0".format, "{}.0".format, "+{}".format),
    *("\ufeff{}".format, "{}\u200b".format, "{}x".format, lambda text: text.lstrip("+0")),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)}),
    lambda text: text.translate(str.maketrans(" -'", "\u00a0−’")),
    lambda text: text.replace(" ", "  "),
]


def train_on(cells, as_table=False):
    """A folder of one tree that tells all of each column's cells apart, in a file of its own."""
    chance = random.Random(0)
    frame = pd.DataFrame({name: chance.choices(texts, k=300) for name, texts in cells.items()})
    frame["y"] = [chance.random() for _ in range(300)]
    frame.to_csv("table.csv", sep=";", index=False)
    categorical = [name for name in cells if name in LEVELS]
    model = train("table.csv", epochs=1, method="textbook", categorical=categorical).ensemble
    model = Model(replace(model, trees=(replace(model.trees[0], is_table=as_table),)))
    model.save("rules")
    return model


def put_first(rules, below="", path=Path("rules/rules0.py")):
    text = path.read_text("utf-8").replace("(obj)\n", f"(obj)\n{rules}\n", 1)
    path.write_text(f"{text}{below}\n", "utf-8")


def answer(function, row):
    try:
        return function(row)
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("form", ["table", "tree", "all columns", "many levels"])
@pytest.mark.parametrize("name", LEVELS)
def test_a_level_is_read_as_the_package_reads_it_or_refused(name, form):
    more = [f"shop {number}" for number in range(45 if form == "many levels" else 0)]
    cells = LEVELS if form == "all columns" else {name: LEVELS[name] + more}
    model = train_on(cells, as_table=form in ("table", "many levels"))
    levels = next(column.levels for column in model.schema.columns if column.name == name)
    # Name half of the levels, so that the others meet look-alikes from other columns' rules.
    rules = [f"    if row[{name!r}] == {level!r}: return {at}" for at, level in enumerate(levels)]
    put_first("\n".join([*rules[::2], f"    if row[{name!r}] is None: return -1", "    return -2"]))
    (alone,) = rule_functions("rules")
    whole = package("rules").predict
    row = {column: texts[0] for column, texts in LEVELS.items()}
    for cell in [*LEVELS[name], None, "never seen"]:
        assert alone(row | {name: cell}) == whole(row | {name: cell})
    refused = 0
    for cell in mutated([text for texts in LEVELS.values() for text in texts]):
        found = answer(alone, row | {name: cell})
        assert found == whole(row | {name: cell}) or ADVICE in str(found), cell
        refused += isinstance(found, str)
    assert refused


@pytest.mark.parametrize("reader", ["Row", "read_row"])
@pytest.mark.parametrize("name", QUANTITIES)
def test_a_quantity_is_read_as_the_package_reads_it_or_refused(name, reader):
    model = train_on({name: QUANTITIES[name]}, as_table=reader == "read_row")
    assert model.schema.columns[0].kind == ("date" if name == "day" else "number")
    row_of = runpy.run_path("rules/rules0.py")[reader]
    read_row = package("rules").read_row
    alike = 0
    for cell in mutated(QUANTITIES[name]):
        found = answer(lambda row: row_of(row)[name], [cell])
        if not isinstance(found, str):
            assert repr(found) == repr(read_row([cell])[name]), cell
            alike += 1
    assert alike > 10


def mutated(texts):
    chance = random.Random(0)
    yield from ODD_CELLS
    for text in texts:
        yield text
        yield from (mutation(text) for mutation in MUTATIONS)
        for _ in range(20):
            first, second = chance.sample(MUTATIONS, 2)
            yield second(first(text))


def test_a_spelling_that_only_the_package_knows_is_refused():
    train(GOLF, out="rules")
    row = {"Outlook": "sunny", "Temperature": "Hot", "Humidity": "High", "Wind": "Weak"}
    assert package("rules").predict(row) == pytest.approx(24.02, abs=0.01)
    with pytest.raises(ValueError, match=f"cannot read 'Outlook' in .*'sunny'.* {ADVICE}"):
        files_total(rule_functions("rules"), row)


def test_a_point_that_may_mark_thousands_is_refused():
    train(
        csv_file("x;y / 1,5;1 / 2,5;1 / 1.100,5;9 / 1.300,5;9", 5), out="rules", task="regression"
    )
    functions = rule_functions("rules")
    assert package("rules").predict(["1.200"]) == pytest.approx(9)
    with pytest.raises(ValueError, match=ADVICE):
        files_total(functions, ["1.200"])
    totals = [files_total(functions, [cell]) for cell in (1.2, "1.2", "1200", "1200.5")]
    assert totals == pytest.approx([1, 1, 9, 9])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"outlook": "Rain"}, f"cannot read 'Outlook' in .* {ADVICE}"),
        ({"Outlook": "Rain", "Wind": "Hot", None: ["Weak"]}, "one value for each"),
        ("Rain", "one value for each"),
    ],
)
def test_a_row_of_another_shape_is_refused(row, message):
    train(GOLF, out="rules")
    with pytest.raises(ValueError, match=message):
        rule_functions("rules")[0](row)


def test_the_levels_that_an_edit_names_are_guarded_too():
    train(GOLF, out="rules")
    put_first("", 'NEW_LEVELS = {"Outlook": ["Fog"]}', Path("rules/rules1.py"))
    rule = '    if row["Outlook"] in WET: return 50'
    put_first(rule, 'WET = ["Fog", "Rain"]')
    function = rule_functions("rules")[0]
    answers = [
        answer(function, [cell, None, None, None]) for cell in ("Fog", "Hail", "FOG", "rain")
    ]
    assert answers[:2] == [50, pytest.approx(557 / 14)]
    assert ADVICE in answers[2] and ADVICE in answers[3]


@pytest.mark.parametrize("level", ["?", "22412"])
def test_a_level_without_letters_is_not_taken_for_a_date(level):
    train_on({"code": [level, "yes"], "day": QUANTITIES["day"]})
    put_first('    if row["day"] < date("2024-01-02"): return 1')
    row = [level, "2024-01-02"]
    assert files_total(rule_functions("rules"), row) == package("rules").predict(row)


def test_a_file_lists_no_level_that_its_rules_do_not_name():
    frame = mixed_table(3000, levels=200).assign(floor=np.arange(3000) % 2)
    train(
        frame.assign(y=frame["floor"] * 2.5 + frame["size"].isna() / 9),
        out="rules",
        algorithm="regression",
        max_depth=1,
    )
    assert "shop 1" not in Path("rules/rules.py").read_text("utf-8")


ON_OLD_PYTHON = """
import json, runpy, sys
import rules
rows = json.load(sys.stdin)
files = [runpy.run_path(path)["findDecision"] for path in sys.argv[1:]]
json.dump([[rules.predict(r), rules.reasons(r), [f(r) for f in files]] for r in rows], sys.stdout)
"""


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {"epochs": 2, "method": "tuned"}),
        (2, {"epochs": 2}),
        (3, {"epochs": 2}),
        (3, {"algorithm": "cart", "max_depth": 3}),
        (3, {"ensemble": "adaboost", "trees": 3}),
    ],
)
def test_folders_and_lone_files_run_on_python_3_11(classes, settings):
    python = shutil.which("python3.11")
    if not python:
        (pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip)("no python3.11")
    frame = mixed_table(200, classes=classes)
    frame = frame.assign(share="5%", price="1,5")
    frame.loc[::2, ["share", "price"]] = ["45%", "2,25"]
    model = train(frame, "y", out="rules", **settings)
    frame = frame[:20].assign(share=0.45, price=2.25).drop(columns="y")
    rows = json.loads(frame.to_json(orient="records", date_format="iso"))
    rows[0]["shop"] = "never seen"
    paths = rule_paths("rules")
    alone = [shutil.copy(path, ".") for path in paths]
    paths[0].write_bytes(paths[0].read_bytes() + b"# A changed file is parsed for its reasons.\n")
    done = subprocess.run(
        [python, "-E", "-S", "-W", "error", "-c", ON_OLD_PYTHON, *alone],
        input=json.dumps(rows),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    predictions, reasons, returned = zip(*json.loads(done.stdout), strict=True)
    assert list(predictions) == model.predict(rows).tolist()
    assert dict(reasons[1]) == pytest.approx(dict(package("rules").reasons(rows[1])))
    functions = rule_functions("rules")
    assert list(returned) == [[function(row) for function in functions] for row in rows]
