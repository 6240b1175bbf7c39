"""A rule package's reasons follow what its files say, and not how they are laid out."""

import ast
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import mixed_table, package, rule_paths

from chefboost_like import load, train
from chefboost_like.errors import RuleError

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
