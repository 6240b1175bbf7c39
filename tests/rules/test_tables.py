"""Tables in a rule folder: their text, their check, and their edits."""

import re
import runpy
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from handmade import model_of
from support import contents, files_total, package, rule_functions, rule_paths
from table_models import people, pieces, table_model

from chefboost_like import Model, load
from chefboost_like.codegen.outline import outline
from chefboost_like.errors import RuleError
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF, Slope, TreeBuilder
from chefboost_like.table.schema import Column

REGION, AGE, HIRED, SMOKER_BMI = (Path(f"rules/rules{number}.py") for number in range(4))
OPENING = "(obj)\n"
FRAME = people(60, seed=1).drop(columns="y")
ROWS = FRAME.to_dict("records")
ROWS += [ROWS[0] | {"region": "moon"}, ROWS[0] | {"age": 40}, ROWS[0] | {"hired": None}]
model = cache(table_model)


@pytest.fixture
def folder():
    model(epochs=0).save("rules")


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_files_package_and_model_agree(classes):
    model(classes).save("rules")
    functions = rule_functions("rules")
    outputs = model(classes).ensemble.outputs
    totals = [[files_total(functions[n::outputs], row) for n in range(outputs)] for row in ROWS]
    assert totals == model(classes).scores(ROWS).tolist()
    assert list(map(package("rules").predict, ROWS)) == model(classes).predict(ROWS).tolist()
    load("rules").save("again")
    assert contents("again") == contents("rules")


def test_tables_read_as_a_person_would_write_them(folder):
    heading = '"""y, rule 2 of 6: by age. The prediction is the sum of all rules."""\n'
    assert AGE.read_text().startswith(heading)
    assert 'return BY_REGION.get(row["region"], 0.6)  #' in REGION.read_text()
    assert '\n    "east": 0.9, "south": 0.9,  # 66 rows\n' in REGION.read_text()
    assert 'return -0.52 + 0.021 * (row["age"] - 18)  # 72 rows\n' in AGE.read_text()
    assert 'return 0.2 - 0.002 * (row["hired"] - date("2024-01-01")) / DAY' in HIRED.read_text()
    assert "    return 0  # hired is missing\n" in HIRED.read_text()
    assert [len(path.read_text().splitlines()) for path in (REGION, AGE)] == [34, 30]


def test_each_file_says_that_the_rules_multiply():
    Model(replace(model(epochs=1).ensemble, link="exp")).save("rules")
    assert all("The rules multiply" in path.read_text() for path in rule_paths("rules"))


@pytest.mark.parametrize(
    ("value", "rise", "knot", "code"),
    [
        (-5200.0, 215.0, 18.0, '-5200 + 215 * (row["x"] - 18)'),
        (1.5, -3.0, -5.0, '1.5 - 3 * (row["x"] + 5)'),
        (0.0, -0.1, 0.0, '-0.1 * row["x"]'),
        (0.0, 1e-7, -0.3, '1e-07 * (row["x"] + 0.3)'),
    ],
)
def test_signs_are_tidy_and_change_no_bit(value, rise, knot, code):
    builder = TreeBuilder()
    builder.split(AT_MOST, 0, threshold=knot)
    builder.leaf(0.0)
    builder.split(AT_MOST, 0, threshold=50)
    builder.leaf(value, slope=Slope(0, knot, rise, 1.0, 25.0))
    builder.leaf(0.0)
    made = model_of([Column("x", "number")], [builder.build(is_table=True)])
    made.save("rules")
    assert f"return {code}\n" in REGION.read_text()
    rows = np.random.default_rng(0).uniform(knot, 50, (50, 1)).tolist()
    assert list(map(rule_functions("rules")[0], rows)) == made.predict(rows).tolist()
    edit(REGION, "return 0\n", "return 1\n")
    assert load("rules").ensemble.trees[0].slopes[3][:4] == (0, knot, rise, 1.0)


def test_a_long_lookup_is_one_dict_that_can_be_edited():
    levels = tuple(f"shop {number}" for number in range(5000))
    builder = TreeBuilder()
    for line in range(1, 50):
        builder.split(ONE_OF, 0, members=range(line, len(levels) + 1, 50))
        builder.leaf(line / 10, 400)
    builder.leaf(0.0, 400)
    column = Column("größe / £", "category", levels)
    model_of([column], [builder.build(is_table=True)]).save("rules")
    assert (
        "if row" not in REGION.read_text() and "# 100 levels with 400 rows:\n" in REGION.read_text()
    )
    assert len(runpy.run_path(str(REGION))["BY_GROE"]) == 4900
    edit(REGION, '"shop 7": 0.8', '"shop 7": 99')
    edited = load("rules")
    assert edited.predict([["shop 7"], ["shop 57"], ["shop 49"]]).tolist() == [99, 0.8, 0]
    rows = dict(edited.ensemble.trees[0].nodes[["value", "rows"]].tolist())
    assert (rows[99], rows[0.8], rows[0.9]) == (4, 396, 400)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{{ rise|abs|short }}", "{{ rise|abs * (1 + 1e-12) }}"),
        ("{{ knot|abs|short }}", "{{ knot|abs + 1 }}"),
        ("{{ day if", "{{ 86401 if"),
        ("keys|with_value", "(keys[:1] if keys[1:] else keys)|with_value"),
        ("{{ default.value|short }}", "0"),
    ],
)
def test_a_table_that_is_slightly_wrong_is_not_saved(alter_template, old, new):
    alter_template(old, new)
    with pytest.raises(RuleError, match="disagrees with its tree"):
        model(epochs=0).save("rules")


def test_comments_name_only_the_cells_that_can_arrive():
    columns = [Column("n", "number"), Column("k", "category", ("a", "b", "c"))]
    builder = TreeBuilder()
    tests = [
        *((IS_MISSING, 0, 0), (AT_MOST, 0, 9), None, None),  # no number comes under isnan
        *((ONE_OF, 1, [0, 1, 2]), (ABOVE, 0, 5), None, (ONE_OF, 1, [1]), None),
        *((ONE_OF, 1, [2]), None, None),
        *((ONE_OF, 1, [3]), None, None),
    ]
    for step in tests:
        if step is None:
            builder.leaf(0.0)
        else:
            builder.split(*step[:2], **{"members" if step[1] else "threshold": step[2]})
    comments = [step.otherwise for step in outline(builder.build(), columns) if step.otherwise]
    assert comments == ["n is missing", "any other n", "n <= 5", "k is missing", "any other k"]


def assert_followed(is_table=True):
    """All ways to score follow an edit, and it survives a save."""
    edited = load("rules")
    expected = edited.predict(ROWS).tolist()
    assert expected != model(epochs=0).predict(ROWS).tolist()
    rules = package("rules")
    assert list(map(rules.predict, ROWS)) == expected
    why = edited.contributions(ROWS)
    assert why.sum(axis=1).tolist() == pytest.approx(expected)
    for row, right in zip(ROWS, why.iloc[:, :-1].to_dict("records"), strict=True):
        assert dict(rules.reasons(row)) == pytest.approx(right, abs=1e-12)
    edited.save("again")
    assert [files_total(rule_functions("again"), row) for row in ROWS] == expected
    trees = load("again").ensemble.trees
    assert all(tree.is_table for tree in trees) == is_table
    assert {tree.nodes["rows"][0] for tree in trees} == {200}
    assert edited.importance()["gain"].min() > 0
    assert edited.strongest_rules(3) is not None and edited.report()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (REGION, '"north": 1.4', '"north": 2 * 7'),
        (REGION, '"east": 0.9, "south": 0.9', '"south": 1.4, "east": 1.4'),
        (REGION, "None: 0.3,", 'None: 0.3, "north": 8,'),
        (REGION, "], 0.6)", "], -1)"),
        (AGE, "return 0.68", "return 3"),
        (AGE, "-0.52 + 0.021 *", "0.5 - 0.3 *"),
        (AGE, '-0.52 + 0.021 * (row["age"] - 18)', '(row["age"] + 2) * 0.1 - 4'),
        (AGE, '-0.52 + 0.021 * (row["age"] - 18)', "7"),
        (HIRED, '0.002 * (row["hired"] - date("2024-01', '0.03 * (row["hired"] - date("2024-02'),
        (SMOKER_BMI, "0.02 * (", "0.5 * ("),
    ],
)
def test_a_new_value_entry_or_slope_needs_no_library(folder, monkeypatch, path, old, new):
    edit(path, old, new)
    load("rules")
    monkeypatch.setitem(sys.modules, "chefboost_like.rules.edits.folder", None)
    assert_followed()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (REGION, '"east": 0.9', '"east": 5'),
        (REGION, '"north": 1.4,', ""),
        (REGION, '"north": 1.4,', '"north": 1.4, "west": 8,'),
        (REGION, "BY_REGION = {", 'NEW_LEVELS = {"region": ["moon"]}\nBY_REGION = {"moon": 3,'),
        (REGION, "BY_REGION.get", "{}.get"),
        (REGION, OPENING, OPENING + '    if row["region"] == "east": return 4\n'),
        (REGION, OPENING, OPENING + '    if isnan(row["age"]): return 4\n'),
        (AGE, "<= 40", "<= 30"),
        (AGE, "return -0.05  #", 'return 1 + row["age"] * 2  #'),
        (AGE, OPENING, OPENING + '    if row["hired"] < date("2024-03-01"): return 4\n'),
        (AGE, "return 0.68", 'return {"yes": 2}.get(row["smoker"], 1)'),
        (HIRED, '<= date("2024-07-01")', '<= date("2024-03-01")'),
    ],
)
def test_a_new_line_or_knot_is_followed_with_the_library(folder, path, old, new):
    edit(path, old, new)
    with pytest.warns(UserWarning, match="need chefboost_like"):
        assert_followed()
    if "isnan" not in new:
        assert "BY_REGION.get" in Path("again/rules0.py").read_text() or "{}" in new


def test_a_third_column_makes_a_tree_and_the_lone_file_refuses_it(folder):
    edit(SMOKER_BMI, OPENING, OPENING + '    if row["age"] > 60: return 4\n')
    with pytest.warns(UserWarning, match="need chefboost_like"):
        assert_followed(is_table=False)
    with pytest.raises(ValueError, match=r"cannot read 'age' .* Use predict"):
        rule_functions("rules")[3](ROWS[0])


def test_a_lone_table_does_not_guess_at_a_column_that_an_edit_adds(folder):
    edit(AGE, OPENING, OPENING + '    if row["region"] == "east": return 4\n')
    with pytest.raises(KeyError, match="region"):
        rule_functions("rules")[1](ROWS[0])


@pytest.mark.parametrize("path", [REGION, AGE, HIRED])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"bmi": 20}, r"cannot read '(region|age|hired)' in \{'bmi': 20\}\. Use predict"),
        (ROWS[0] | {None: ["more"]}, "one value for each"),
        (["north", 40], "one value for each"),
        ("north", "one value for each"),
    ],
)
def test_a_lone_table_refuses_a_row_of_another_shape(folder, path, row, message):
    with pytest.raises(ValueError, match=message):
        runpy.run_path(str(path))["findDecision"](row)


ODD_TEXTS = (
    "{x}",
    "a\"b'c",
    "\\N{",
    'say "x"',
    "cook's",
    "é\u200b # 1",
    "a, b",
    "return 1",
    "{0!r}",
)


@pytest.mark.parametrize("name", ODD_TEXTS)
def test_odd_texts_stay_text_in_a_reader_and_hide_no_new_value(monkeypatch, name):
    builder = TreeBuilder()
    for members in (range(1, len(ODD_TEXTS) + 1), [1, 2], [1]):
        builder.split(ONE_OF, 0, members=members, rows=4)
    for value in (1.5, 2.5, 3.5, 4.5):
        builder.leaf(value, 1)
    model_of([Column(name, "category", ODD_TEXTS)], [builder.build(is_table=True)]).save("rules")
    with pytest.raises(ValueError, match=re.escape(f"cannot read {name!r} in {{}}.")):
        rule_functions("rules")[0]({})
    edit(REGION, "return 1.5", "return 9.5")
    monkeypatch.setitem(sys.modules, "chefboost_like.rules.edits.folder", None)
    assert package("rules").reasons(["{x}"])[0][1] > 4


def test_an_edit_may_import_isnan(folder):
    edit(AGE, "\n\n\ndef", "\n\nfrom math import isnan\n\n\ndef")
    edit(AGE, OPENING, OPENING + '    if isnan(row["age"]): return 4\n')
    expected = load("rules").predict(ROWS).tolist()
    assert [files_total(rule_functions("rules"), row) for row in ROWS] == expected


@pytest.mark.parametrize("tool", ["ruff format", "black -l 40"])
def test_a_formatter_is_no_edit_and_hides_none(folder, monkeypatch, tool):
    subprocess.run([sys.executable, "-m", *tool.split(), "-q", *rule_paths("rules")], check=True)
    assert load("rules").edited == ()
    edit(REGION, "1.4", "2.4")
    edit(HIRED, "0.002", "0.004")
    assert load("rules").edited == ("rules0.py", "rules2.py")
    monkeypatch.setitem(sys.modules, "chefboost_like.rules.edits.folder", None)
    assert_followed()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (AGE, "return 0.68", 'return 2 * row["age"]', "no upper end"),
        (AGE, "return -0.52  #", 'return 2 * row["age"]  #', "no lower end"),
        (AGE, "return 0.1", 'return 2 * row["age"]', "a missing cell can reach"),
        (AGE, '(row["age"] - 18)', '(row["bmi"] - 18)', "a missing cell can reach"),
        (AGE, "0.021", "1e308", "too large"),
        (AGE, "- 18)", "- 18) * 1.1", "a slope such as"),
        (AGE, "- 18)", "- 18) / 2", "a slope such as"),
        (AGE, '(row["age"] - 18)', 'row["region"]', "a slope such as"),
        (HIRED, " / DAY", "", "/ 86400"),
        (REGION, '"north"', '"North"', 'read as "north"'),
        (REGION, '"north"', '"moon"', "NEW_LEVELS"),
        (REGION, "1.4", '"high"', "the value of `'north'` stands where a number is needed"),
        (REGION, ", 0.6)", ")", "a lookup must look like"),
        (REGION, 'row["region"]', 'row["age"]', "needs a category"),
    ],
)
def test_an_edit_that_cannot_be_followed_is_refused(folder, path, old, new, message):
    line = path.read_text().partition(old)[0].count("\n") + 1
    edit(path, old, new)
    with pytest.raises(RuleError, match=f"{path.name}, line {line}: .*{message}"):
        load("rules")


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("return 10 + 1 * (", "return 10 + 0.5 * (", True),
        ("return 10 + 1 * (", "return 10 + 2 * (", False),  # it ends above the next piece
        ("return 10 + 1 * (", "return 9 + 1 * (", False),
        ("return 10 + 1 * (", "return 10 - 0.25 * (", True),  # the other table rises faster
        ("return 10 + 1 * (", "return 10 - 0.75 * (", False),
    ],
)
def test_the_monotone_check_understands_slopes(old, new, is_kept):
    first, second = TreeBuilder(), TreeBuilder()
    pieces(first, 0, [0, 10, 20], [0, 10, 20], 0.0)
    pieces(second, 0, [0, 15, 30], [0, 15, 22.5], 0.0)
    trees = [first.build(is_table=True), second.build(is_table=True)]
    made = model_of([Column("x", "number")], trees).ensemble
    Model(replace(made, history=replace(made.history, monotone={"x": "up"}))).save("rules")
    edit(REGION, old, new)
    edited = load("rules")
    assert bool(edited.history.monotone) == is_kept
    assert (np.diff(edited.predict(np.arange(-1, 31, 0.25)[:, None])).min() >= 0) == is_kept
