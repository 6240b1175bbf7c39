"""An edited rule file means to the model what it means to Python."""

import itertools
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GOLF, ROOT, boost, csv_file, files_total, mixed_table, package, rule_functions

from chefboost_like import load, train
from chefboost_like.errors import RuleError
from chefboost_like.rules.edits.source import parse, syntax_digest

FIRST = Path("rules/rules0.py")
OPENING = "    row = obj if clean else Row(obj)\n"
CELLS = {
    "kind": ["cook's", "żółć", '3" nail', "peat", None],
    "size": [-1.5, np.nextafter(0, -1), 0.0, 0.5, np.nextafter(2, 0), 2.0, 9.0, None],
    "day": [
        "2024-02-29 23:59:59.999999",
        "2024-03-01",
        "2024-03-01T02:00+03:00",
        "2025-01-01",
        None,
    ],
}
ROWS = [
    dict(zip(CELLS, cells, strict=True), shop="shop 1", floor=1)
    for cells in itertools.product(*CELLS.values())
]


@cache
def mixed():
    return train(mixed_table(200), method="textbook", epochs=2, max_depth=2)


@pytest.fixture
def golf():
    boost(GOLF, "--out", "rules")


def edit(old, new, path=FIRST):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def put_first(*lines, below=""):
    """Start again from the trained rules, and add some at the top. Returns their first line."""
    mixed().save("rules", force=True)
    edit(OPENING, OPENING + "".join(f"    {line}\n" for line in lines))
    edit("class Row", f"{below}\n\nclass Row")
    return FIRST.read_text("utf-8").partition(OPENING)[0].count("\n") + 2


def assert_all_agree(rows=ROWS):
    model = load("rules")
    expected, functions = model.predict(rows).tolist(), rule_functions("rules")
    assert list(map(package("rules").predict, rows)) == expected
    for row, right in zip(rows, expected, strict=True):
        with suppress(ValueError):  # alone, a file reads only the columns that it was written for
            assert files_total(functions, row) == right
    model.save("again", force=True)
    assert list(map(package("again").predict, rows)) == expected
    assert load("again").predict(rows).tolist() == expected


SIGN = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
NUMBER = st.sampled_from(["-1.5", "0", "+.5", "2", "LIMIT", "1 / 2"])
TEST = st.recursive(
    st.builds('row["size"] {} {}'.format, SIGN, NUMBER)
    | st.builds('{} {} row["size"] {} {}'.format, NUMBER, SIGN, SIGN, NUMBER)
    | st.builds('row["day"] {} date("2024-03-01")'.format, SIGN)
    | st.sampled_from(
        [
            *('isnan(row["size"])', 'isnan(row["day"])', 'row["size"] not in (0, 2)'),
            *('row["kind"] is None', 'row["kind"] is not None', '"żółć" != row["kind"]'),
            *('row["kind"] in ["żółć", None]', 'row["kind"] not in MINE', 'row["kind"] in ()'),
        ]
    ),
    lambda test: (
        st.builds("not ({})".format, test)
        | st.builds("({} {} {})".format, test, st.sampled_from(["and", "or"]), test)
    ),
    max_leaves=3,
)


@settings(max_examples=60)
@given(st.tuples(TEST, TEST, TEST, TEST))
def test_random_edits_mean_what_python_says(tests):
    shape = (
        "if {}:|    if {}:|        return -1|elif {}:|    return 20 if {} else 3e2|else:|    pass"
    )
    put_first(*shape.format(*tests).split("|"), below='MINE = {"cook\'s", "żółć"}\nLIMIT = 2')
    assert_all_agree()


def test_many_rules_with_and_make_a_small_tree():
    rule = 'if row["shop"] == "{1}" and row["size"] == {0}: return {0}'
    put_first(*itertools.starmap(rule.format, enumerate(mixed().schema.columns[0].levels)))
    assert_all_agree()
    assert len(load("rules").ensemble.trees[0].nodes) < 1000


def test_every_command_follows_an_edit_and_says_so(golf):
    before = load("rules").predict(GOLF)
    edit("46.25", "99.25")
    model = load("rules")
    assert model.edited == ("rules0.py",)
    assert model.predict(GOLF)[2] == pytest.approx(before[2] + 53)
    for command in (["predict", GOLF], ["evaluate", GOLF], ["verify", GOLF, "--to", "sqlite"]):
        assert "edited rules in 'rules0.py'" in boost(command[0], "rules", *command[1:]).stderr
    exported = boost("export", "rules", "--to", "sql")
    assert "99.25" in exported.stdout and "rules0.py" in exported.stderr


def test_a_declared_level_is_known_everywhere():
    put_first(
        'if row["kind"] in {"peat", "żółć"}: return 7', below='NEW_LEVELS = {"kind": ["peat"]}'
    )
    assert_all_agree()
    rows = [ROWS[0] | {"kind": text} for text in ("peat", " PEAT", "żółć")]
    assert load("rules").predict(rows)[0] == load("rules").predict(rows)[1]
    assert list(map(package("rules").predict, rows)) == load("rules").predict(rows).tolist()
    assert load("rules").unseen(rows) == {}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('if row["kind"] == "COOK\'S": return 1', 'read as "cook\'s"'),
        ('if row["kind"] == "cooks": return 1', 'Did you mean "cook\'s"'),
        ('if row["kind"] == "peat": return 1', 'NEW_LEVELS = {"kind": ["peat"]}'),
        ('if row["kind"] == 7: return 1', 'read as "7"'),
        ('if row["kind"] == "": return 1', "read as None"),
        ('if row["kind"] in ("żółć"): return 1', "goes with a set"),
        ('if row["kind"] < "m": return 1', "no order"),
        ('if row["kind"] == "żółć" or "peat": return 1', "is not a test"),
        ('if isnan(row["kind"]): return 1', "is None"),
        ('if row["size"] is None: return 1', 'isnan(row["size"])'),
        ('if row["size"] < "5": return 1', "a number is needed"),
        ('if row["size"] < row["floor"]: return 1', "one cell"),
        ('if row["Size"] < 5: return 1', 'Did you mean "size"'),
        ('if row["day"] < "2024-01-01": return 1', "date("),
        ('if row["day"] < date("soon"): return 1', "not a date"),
        ('if row["kind"] in NOTHING: return 1', "not defined"),
        ('return row["size"] * 2', "a missing cell can reach this slope"),
        ('return row["size"] * row["size"]', "not a number"),
        ("return 1e999", "too large"),
        ("return 1 / 0", "has no value"),
        ("return", "is not a rule"),
        ('open("ran", "w")', "is not a rule"),
        ("if :", "not valid Python"),
    ],
)
def test_code_outside_the_grammar_is_refused_with_its_line(rule, message):
    line = put_first(rule)
    with pytest.raises(RuleError, match=f"rules0.py, line {line}: .*{re.escape(message)}"):
        load("rules")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "start"),
    [
        ("rules0.py", "str(cell).strip()", "str(cell).lower()", "class Row"),
        ("rules0.py", "clean=False", "clean=True", "def findDecision"),
        ("rules0.py", 'CATEGORIES = {"Outlook"', 'CATEGORIES = {"Humidity"', None),
        ("rules0.py", "class Row", "import os\nclass Row", None),
        ("rules0.py", "class Row", "print(1)\nclass Row", None),
        ("rules0.py", "class Row", "str = 1\nclass Row", None),
        ("rules0.py", "import re\n", "import regex as re\n", None),
        ("rules0.py", "    return 39.785714285714285", "    pass", None),
        ("__init__.py", "total = 0.0", "total = 1.0", "def score"),
        ("cells.py", "text[:-2]", "text[:-1]", "def canonical"),
    ],
)
def test_a_change_around_the_rules_is_refused_with_its_line(golf, name, old, new, start):
    path = Path("rules", name)
    line = path.read_text("utf-8").partition(start or old)[0].count("\n") + 1
    edit(old, new, path)
    assert f"{name}, line {line}: " in boost("predict", "rules", GOLF, fails=True).stderr


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("rules0.py", 'CATEGORIES = {"Outlook", "Temperature", "Wind"}'),
        ("rules0.py", "import re\n"),
    ],
)
def test_removing_code_that_reads_cells_is_refused(golf, name, code):
    edit(code, "", Path("rules", name))
    with pytest.raises(RuleError, match="was removed"):
        load("rules")


def test_a_folder_is_compared_with_its_own_record_and_not_with_a_later_release(
    golf, alter_template, caplog
):
    subprocess.run([sys.executable, "-m", "black", "-q", "-l", "60", "rules"], check=True)
    shutil.copytree("rules", "reformatted")
    edit("46.25", "99.25")
    alter_template("str(cell).strip()", "str(cell).strip(' ')", "reader.py.jinja")
    alter_template("not misspelt", "no look-alike", "reader.py.jinja")
    alter_template("remark(otherwise)|comment", "remark(otherwise)|upper", "tree.jinja")
    alter_template("total = 0.0", "total = 0", "combine.jinja")
    assert (load("reformatted").edited, caplog.text) == ((), "")
    assert load("rules").edited == ("rules0.py",)
    load("rules").save("reformatted")
    edit("total = 0.0", "total = 0", Path("rules/__init__.py"))
    with pytest.raises(RuleError, match=r"`def score\(row\):` on was changed"):
        load("rules")


def test_the_digest_of_some_code_never_changes():
    code = "def f(a, *, b=0):\n    return {'é': -1.5, None: [f'{a!r:>{b}}', lambda: a[1:]]}"
    spread = code.replace("'", '"').replace(":\n", ':\n    "Words."\n').replace(", ", " ,\n")
    assert syntax_digest(*parse(code).body) == syntax_digest(*parse(spread).body) == "5809bfa2"
    assert syntax_digest(*parse(code.replace("=0", "=0.0")).body) != "5809bfa2"


def test_code_added_to_the_package_gets_a_notice(golf):
    with Path("rules/__init__.py").open("a") as file:
        file.write("import os\nHOME = os.curdir\n")
    assert "__init__.py has added code" in boost("predict", "rules", GOLF).stderr


@pytest.mark.parametrize(
    "tool", ["ruff format", "ruff check --fix --exit-zero", "black -l 60", "black -C"]
)
def test_reformatting_is_no_edit(tool, caplog):
    mixed().save("rules")
    expected = load("rules").predict(ROWS).tolist()
    shutil.copy(ROOT / "pyproject.toml", ".")
    subprocess.run([sys.executable, "-m", *tool.split(), "-q", "rules"], check=True)
    model = load("rules")
    assert (model.edited, model.predict(ROWS).tolist()) == ((), expected)
    assert all(" in training" in message for message in caplog.messages)
    model.save("rules")


@pytest.mark.parametrize(("old", "new"), [("4 rows", "to check"), ("rule 1 of 5", "my notes")])
def test_a_comment_is_no_edit_but_is_the_users_work(golf, old, new):
    edit(old, new)
    assert load("rules").edited == ()
    assert "--force" in boost(GOLF, "--out", "rules", fails=True).stderr


def test_an_added_rule_file_gets_a_notice(golf):
    before = boost("predict", "rules", GOLF)
    shutil.copy("rules/rules4.py", "rules/rules5.py")
    Path("rules/rules_of_thumb.py").touch()
    after = boost("predict", "rules", GOLF)
    assert after.stdout == before.stdout and not before.stderr
    assert after.stderr.startswith("Not using 'rules5.py' of rules:")


def test_counts_and_gains_survive(golf):
    before = load("rules").ensemble.trees[0].nodes
    edit("46.25", "50")
    edit('== "Strong"', 'in {"Strong", None}')
    edit(OPENING, f'{OPENING}    if row["Humidity"] is None:\n        return 0\n')
    after = load("rules").ensemble.trees[0].nodes
    assert after["rows"].tolist() == [14, 0, *before["rows"]]
    assert after["gain"].tolist() == [0, 0, *before["gain"]]


OVERCAST = '    if row["Outlook"] == "Overcast":\n        return 46.25  # 4 rows\n'
WEAK = '        if row["Wind"] == "Weak":\n            return 47.666666666666664  # 3 rows\n'


@pytest.mark.parametrize(
    "changes",
    [
        [(WEAK, "")],
        [(OVERCAST, "")],
        [('== "Overcast"', 'in {"Overcast", "Rain"}')],
        [('== "Overcast"', "is None")],
        [('== "Cool"', '== "Hot"')],
        [("return 26.5", "return +46.25"), ("return 46.25", "return 26.5")],
        [(OVERCAST, ""), ("    return 39.78", f"{OVERCAST}    return 39.78")],
    ],
)
def test_rows_are_counted_where_an_edit_sends_them(golf, changes):
    for old, new in changes:
        edit(old, new)
    rows, function = pd.read_csv(GOLF).to_dict("records"), rule_functions("rules")[0]
    tree = load("rules").ensemble.trees[0]
    found = {value: count for value, count in tree.nodes[["value", "rows"]][tree.leaves] if count}
    assert found == Counter(map(function, rows))
    assert_all_agree(rows)


def test_rows_with_several_ways_to_go_divide_as_the_others_do():
    train(
        csv_file("a,b,y / p,u,90 / p,v,90 / q,u,1 / q,v,5 / q,v,5 / q,v,5", 8),
        out="rules",
        epochs=1,
        method="textbook",
    )
    edit('    if row["a"] == "p":\n        return 90.0', "")
    edit('row["a"] == "q"', "True")
    assert load("rules").ensemble.trees[0].nodes["rows"].tolist() == [48, 12, 36, 36, 0]


@pytest.mark.parametrize(
    "test", ['row["floor"] > 2 and row["size"] > 9', 'not (row["floor"] <= 2 or row["size"] != 9)']
)
def test_a_rule_that_takes_no_row_changes_no_probability_and_no_reason(test):
    frame = mixed_table(2000, levels=3, classes=3).assign(floor=np.arange(2000) % 5)
    trained = train(frame, out="rules", algorithm="cart", max_depth=2)
    edit(OPENING, f'{OPENING}    if {test}:\n        return "class 1"\n', Path("rules/rules.py"))
    model = load("rules")
    assert (model.predict_proba(frame) == trained.predict_proba(frame)).all()
    np.testing.assert_allclose(model.contributions(frame), trained.contributions(frame), atol=5e-3)


@pytest.mark.parametrize("after", ["any other Outlook, or missing\n", "# 4 rows\n"])
def test_a_rule_that_no_row_can_reach_gets_a_notice(golf, after):
    edit(after, f'{after}    if row["Outlook"] == "Overcast":\n        return 1234\n')
    line = FIRST.read_text().partition("1234")[0].count("\n") + 1
    assert f"rules0.py, line {line}: no row can reach" in boost("predict", "rules", GOLF).stderr
