"""A rule package's reasons mind what its files say, and not how they are laid out."""

import ast
from pathlib import Path

import pytest
from support import mixed_table, package, rule_paths

from chefboost_like import train

BOOSTED = {"method": "tuned", "epochs": 3}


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


@pytest.mark.parametrize(
    ("old", "new"), [(" <= ", " < "), ("if row", "if not row"), ("    return ", "    return 1 + ")]
)
def test_a_change_of_meaning_is_refused(old, new):
    row, _ = reformatted(0, BOOSTED)
    path = Path("rules/rules0.py")
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(RuntimeError, match="has changed"):
        package("rules").reasons(row)
