"""Folders of each format version must open in every later release, so never renew these files.

Only `whole` has all the package files. In `kinds` is a tiny folder, with its __init__.py, for
each other way to combine trees.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, boost, mixed_table, package, rule_functions, rule_paths

from chefboost_like import BoostError, load, train
from chefboost_like.rules.edits.folder import edited_json

SAVED = ROOT / "tests" / "format_1"
TABLE = mixed_table(200, seed=1, levels=7)
ROWS = TABLE.drop(columns="y")


@pytest.fixture(params=["boosted", "tree", "votes", "whole"])
def folder(request):
    return Path(shutil.copytree(SAVED / request.param, "rules"))


def assert_model_is_its_files(folder):
    model = load(folder)
    answers = np.array(
        [[f(row) for row in ROWS.to_dict("records")] for f in rule_functions(folder)]
    )
    if weights := model.ensemble.weights:
        votes = [np.dot(weights, answers == label) for label in model.labels]
        assert model.predict(ROWS).tolist() == [model.labels[at] for at in np.argmax(votes, axis=0)]
    else:
        assert model.scores(ROWS)[:, 0].tolist() == answers.sum(axis=0).tolist()
    return model


def test_a_saved_folder_opens_whole(folder):
    saved = json.loads((folder / "model.json").read_text("utf-8"))
    model = assert_model_is_its_files(folder)
    assert not model.edited
    model.save("again")
    again = json.loads(Path("again", "model.json").read_text("utf-8"))
    for part in saved.keys() - {"version", "files", "checksum", "history", "schema"}:
        assert again[part] == saved[part]
    assert again["history"].items() >= saved["history"].items()
    assert again["version"] == 2
    assert load("again").scores(ROWS).tolist() == model.scores(ROWS).tolist()


def test_a_saved_folder_can_still_be_edited(folder):
    path = rule_paths(folder)[0]
    text = path.read_text("utf-8")
    answer = re.search(r"return (.+?)  #", text)[1]
    rule = f'Row(obj)\n    if row["size"] > 0.75:\n        return {answer}\n'
    path.write_text(text.replace("Row(obj)\n", rule), "utf-8")
    assert assert_model_is_its_files(folder).edited == (path.name,)
    # The folder's own __init__.py makes this call.
    saved = json.loads((folder / "model.json").read_text("utf-8"))
    assert "0.75]" in json.dumps(
        edited_json(saved, {path.name: path.read_bytes()}, folder)["trees"]
    )


@pytest.fixture
def whole():
    return Path(shutil.copytree(SAVED / "whole", "rules"))


def reformat(folder, tool="ruff format"):
    shutil.copy(ROOT / "pyproject.toml", ".")
    subprocess.run([sys.executable, "-m", *tool.split(), "-q", folder], check=True)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


@pytest.mark.parametrize("tool", ["ruff format", "ruff check --fix --exit-zero", "black -l 60"])
def test_reformatted_folders_open_and_can_be_trained_into(tool, caplog):
    shutil.copytree(SAVED, "saved")
    folders = [path.parent for path in Path("saved").rglob("model.json")]
    for path in Path("saved").rglob("*.py"):
        path.write_bytes(path.read_bytes() + b"\n")
    reformat("saved", tool)
    for folder in folders:
        model = load(folder)
        assert (model.edited, caplog.text) == ((), "")
        model.save(folder)
        assert json.loads((folder / "model.json").read_bytes())["version"] == 2


def test_a_whole_folder_with_every_rule_file_edited_agrees_with_its_package(whole):
    for path in rule_paths(whole):
        edit(path, "Row(obj)\n", 'Row(obj)\n    if row["kind"] == "peat":\n        return 3\n')
    edit(whole / "rules1.py", "class Row", 'NEW_LEVELS = {"kind": ["peat", "żółć."]}\nclass Row')
    reformat(whole)
    model = assert_model_is_its_files(whole)
    assert model.edited == ("rules0.py", "rules1.py")
    rows = ROWS[:3].assign(kind=["peat", "cook's", None]).to_dict("records")
    rules = package(whole)
    assert list(map(rules.predict, rows)) == model.predict(rows).tolist()
    with pytest.warns(UserWarning, match="need chefboost_like"):
        reasons = dict(rules.reasons(rows[0]))
    assert reasons == pytest.approx(model.contributions(rows).iloc[0, :-1].to_dict())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("rules0.py", ".strip()", ".lower()"),
        ("rules1.py", '"SHOP 1"', '"SHOP 2"'),
        ("rules1.py", '"floor": number', '"floor": category'),
        ("__init__.py", "range(2)", "range(1)"),
        ("cells.py", "text[:-2]", "text[:-1]"),
        ("shapley.py", "return ", "return not "),
        ("changes.py", "return ", "return not "),
    ],
)
def test_a_change_to_the_fixed_code_is_refused(whole, name, old, new):
    edit(whole / name, old, new)
    with pytest.raises(BoostError, match=f"{name}, line"):
        load(whole)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("rules0.py", " rows", " rows, to check"),
        ("rules0.py", "all trees.", "all trees. Mine."),
        ("rules0.py", "return ", "return 2 * "),
        ("__init__.py", "FOLDER =", "# mine\nFOLDER ="),
        ("cells.py", "DECIMALS =", "# mine\nDECIMALS ="),
    ],
)
def test_the_users_work_is_not_overwritten(whole, name, old, new):
    edit(whole / name, old, new)
    with pytest.raises(BoostError, match=f"{name}.*--force"):
        load(whole).save(whole)


def test_no_file_of_a_saved_folder_is_taken_for_an_output(whole):
    for path in sorted(whole.glob("*.*")):
        before = path.read_bytes()
        result = boost("export", whole, "--to", "python", "-o", path, fails=True)
        assert "is part of the model" in result.stderr
        assert path.read_bytes() == before


def test_training_continues_from_a_saved_folder_and_into_it(whole):
    before = [function(ROWS.iloc[0]) for function in rule_functions(whole)]
    train(TABLE, init=whole, out=whole, epochs=1)
    assert assert_model_is_its_files(whole).epochs == 3
    assert not (whole / "changes.py").exists()
    assert [function(ROWS.iloc[0]) for function in rule_functions(whole)[:2]] == before
