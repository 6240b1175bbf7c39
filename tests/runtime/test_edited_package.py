"""A rule package's reasons follow what its files say, and not how they are laid out."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from handmade import model_of, staircase
from support import mixed_table, package, rule_paths

from chefboost_like import load, train
from chefboost_like.errors import RuleError
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.table.schema import Column

BOOSTED = {"method": "tuned", "epochs": 3}
ONE_TREE = {"algorithm": "id3", "max_depth": 3}


def reformatted(classes, settings):
    frame = mixed_table(300, classes=classes)
    train(frame, out="rules", **settings)
    row = frame.iloc[0, :-1].to_dict()
    before = package("rules").reasons(row)
    for path in rule_paths("rules"):
        path.write_text(ast.unparse(ast.parse(path.read_bytes())), "utf-8")
    return row, before


@pytest.mark.parametrize(("classes", "settings"), [(0, BOOSTED), (3, {"algorithm": "id3"})])
def test_layout_changes_nothing(classes, settings):
    row, before = reformatted(classes, settings)
    assert package("rules").reasons(row) == before


def edited(classes, settings, pattern, new):
    """Rows on which an edit shows, and the model that the library reads from the folder."""
    frame = mixed_table(300, levels=5, classes=classes)
    trained, path = train(frame, out="rules", **settings), rule_paths("rules")[0]
    path.write_text(re.sub(pattern, new, path.read_text("utf-8"), count=1), "utf-8")
    rows = frame.drop(columns="y").assign(kind=["peat", *frame["kind"][1:]])
    model = load("rules")
    shows = (model.scores(rows) != trained.scores(rows)).any(axis=1)
    assert shows.any()
    return pd.concat([rows[:10], rows[shows][:10]]).to_dict("records"), model


def assert_follows(rules, rows, model):
    for row in rows:
        why, label = model.contributions([row]), model.labels[:1]
        expected = (why[label[0]] if label else why).iloc[0, :-1].to_dict()
        assert dict(rules.reasons(row, *label)) == pytest.approx(expected, abs=1e-12)
        if label:
            assert [*rules.predict_proba(row).values()] == pytest.approx(
                model.predict_proba([row])[0]
            )


def without_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "chefboost_like.rules.edits.folder", None)


@pytest.mark.parametrize(
    ("classes", "settings", "old", "new"),
    [
        (0, BOOSTED, "return ", "return 2 * "),
        (3, BOOSTED, r"return \S+", "return 4"),
        (3, ONE_TREE, 'return "class 0"', 'return "class 2"'),
        (3, {"ensemble": "adaboost", "trees": 3}, 'return "class 0"', 'return "class 1"'),
    ],
)
def test_a_new_value_needs_no_library(monkeypatch, classes, settings, old, new):
    rows, model = edited(classes, settings, old, new)
    without_library(monkeypatch)
    assert_follows(package("rules"), rows, model)


@pytest.mark.parametrize(("classes", "settings"), [(0, BOOSTED), (3, ONE_TREE)])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r'(row\["size"\] \S+) \S+:', r"\1 9:"),
        ("if row", "if not row"),
        (
            r"(?s)(Row\(obj\)\n)(.*?(return [^#]+).*)",
            r'\1    if row["kind"] == "peat": \3\n\2\nNEW_LEVELS = {"kind": ["peat"]}\n',
        ),
    ],
)
def test_a_new_test_is_followed_with_the_library(monkeypatch, classes, settings, old, new):
    rows, model = edited(classes, settings, old, new)
    with pytest.warns(UserWarning, match=r"load\(folder\).save"):
        assert_follows(package("rules"), rows, model)
    without_library(monkeypatch)
    with pytest.raises(RuntimeError, match=r"rules0?\.py has changed.*load\(folder\).save"):
        package("rules").reasons(rows[0])


def test_code_outside_the_grammar_is_refused_with_its_line():
    row, _ = reformatted(0, BOOSTED)
    path = Path("rules/rules0.py")
    path.write_text(
        path.read_text("utf-8").replace("return ", "return row['floor'] + ", 1), "utf-8"
    )
    with pytest.raises(RuleError, match=r"rules0\.py, line"):
        package("rules").reasons(row)


AWKWARD = ["3'", '3"', "'\"\\", "a, b", "a,b", "# no", "return 1", "\x7f", "é", "x" * 70]


def awkward_folder():
    """Levels that look like code, in single tests and in a named set, beside dates and numbers."""
    columns = [Column('"k" #', "category", tuple(AWKWARD)), Column("n", "number")]
    columns.append(Column("d", "date"))
    tests = [(AT_MOST, 1, -0.5), (ABOVE, 1, 1e22), (IS_MISSING, 2, 0.0), (AT_MOST, 2, 86400.0)]
    tests += [(ONE_OF, 0, [code]) for code in (1, 3, 4, 6, 7, 8)]
    tests += [(ONE_OF, 0, [0, 2]), (ONE_OF, 0, list(range(len(AWKWARD) + 1)))]
    model_of(columns, [staircase(tests, np.random.default_rng(0))]).save("rules")
    return Path("rules/rules0.py"), ["é", 1.0, "2024-01-01"]


@pytest.mark.parametrize("tool", ["ruff format", "black -l 30"])
def test_a_formatter_and_a_named_value_need_no_library(monkeypatch, tool):
    path, row = awkward_folder()
    text = re.sub(r"return \S+", "return BONUS", path.read_text("utf-8"), count=1)
    text = text.replace("    row = obj", '    """Mine."""\n    row = obj') + "BONUS = 7\n"
    path.write_text(text, "utf-8")
    subprocess.run([sys.executable, "-m", *tool.split(), "-q", path], check=True)
    expected = load("rules").contributions([row]).iloc[0, :-1].to_dict()
    without_library(monkeypatch)
    assert dict(package("rules").reasons(row)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('== "3\'"', "== '3\"'"),
        ('== "a, b"', '== "a,b"'),
        ('"é",', ""),
        ("<= -0.5", "<= 0.5"),
        ("1970-01-02", "1970-01-03"),
        ("return ", 'return 1 if row["n"] > 0 else '),
        ("    if isnan", "        if isnan"),
    ],
)
def test_the_smallest_change_to_a_test_is_noticed(monkeypatch, old, new):
    path, row = awkward_folder()
    text = path.read_text("utf-8")
    assert old in text
    text = text.replace(old, new, 1)
    path.write_text(re.sub(r"(        if isnan.*\n)", r"\1    ", text), "utf-8")
    without_library(monkeypatch)
    with pytest.raises(RuntimeError, match="has changed"):
        package("rules").reasons(row)
