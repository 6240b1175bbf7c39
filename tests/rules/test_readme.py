"""A folder's README.md gives the model on one page, and never replaces the user's own."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from handmade import model_of
from support import GOLF, ROOT
from table_models import table_model

from chefboost_like import BoostError, Model, load, train
from chefboost_like.model.tree import AT_MOST, TreeBuilder
from chefboost_like.table.schema import Column

README = Path("rules/README.md")


def lines():
    return [line for line in README.read_text("utf-8").splitlines() if line.startswith("| [")]


def test_it_gives_the_errors_and_each_file_with_its_share():
    table_model().save("rules")
    text = README.read_text()
    assert "**1.125**, on 6 folds of the rows.\nA constant prediction gave 1.700 there." in text
    assert lines()[1].startswith("| [rules1.py](rules1.py) | table | `age` | 6 | ")
    assert len(lines()) == 8
    assert sum(map(float, re.findall(r"([\d.]+)% \|", text))) == pytest.approx(100, abs=0.4)


def test_many_files_are_summed_up():
    model = table_model(classes=3).ensemble
    Model(replace(model, trees=model.trees + model.trees[-3:] * 10)).save("rules")
    assert len(lines()) == 7
    assert "[rules3.py](rules3.py) to [rules5.py](rules5.py) | 3 tables | `age` |" in lines()[1]
    assert "| 36 trees |" in lines()[-1]


def test_a_users_text_stays_text():
    builder = TreeBuilder()
    builder.split(AT_MOST, 0)
    builder.leaf(1.0)
    builder.leaf(2.0)
    model_of([Column("`a` | <b>\n# *c*", "number")], [builder.build()]).save("rules")
    assert r"| `` `a` \| <b>\n# *c* `` |" in lines()[0]


def test_an_edit_to_it_is_protected():
    model = train(GOLF, out="rules")
    README.write_text(README.read_text() + "My notes.\n")
    assert load("rules").edited == ()
    with pytest.raises(BoostError, match=r"README\.md.*--force"):
        model.save("rules")
    README.unlink()
    model.save("rules")
    assert README.exists()


@pytest.mark.parametrize("force", [False, True])
def test_a_users_own_is_kept_and_blocks_nothing(force, caplog):
    shutil.copytree(ROOT / "tests/format_1/whole", "rules")
    README.write_text("mine")
    for _ in range(2):
        load("rules").save("rules", force=force)
        assert README.read_text() == "mine"
    assert "Keeping your own" in caplog.text
