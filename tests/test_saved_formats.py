"""Folders of each format version must open in every later release, so never renew these files.

They lack the package files, which only an import of the folder runs.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, mixed_table, rule_functions, rule_paths

from chefboost_like import load
from chefboost_like.rules.edits.folder import edited_json

ROWS = mixed_table(200, seed=1, levels=7).drop(columns="y")


@pytest.fixture(params=["boosted", "tree", "votes"])
def folder(request):
    return Path(shutil.copytree(ROOT / "tests" / "format_1" / request.param, "rules"))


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
    for part in saved.keys() - {"version", "files", "checksum"}:
        assert again[part] == saved[part]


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
