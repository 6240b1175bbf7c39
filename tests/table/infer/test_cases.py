"""Inputs that trip tools of this kind, each with its right result."""

import csv
import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    GOLF,
    boost,
    csv_file,
    files_total,
    package,
    python,
    rule_functions,
    rule_paths,
)

from chefboost_like import load, train

AWKWARD = ['3" nail', "cook's", "C:\\temp", "end\\", "żółć", "東京", "{{ x }}", '"""', "two\nlines"]


@pytest.fixture(params=["textbook", "tuned", "auto"])
def method(request):
    return request.param


def fit(text, times=20, **options):
    if options.get("method") == "tuned":  # or a table with no noise would get 1,000 files
        options = {"epochs": 30, "learning_rate": 0.5} | options
    return train(csv_file(text, times), out="rules", **options)


def answers(row):
    """The row's prediction from the model, the rule files alone, and the package."""
    return [
        load("rules").predict([row])[0],
        files_total(rule_functions("rules"), row),
        package("rules").predict(row),
    ]


def one_answer(*rows):
    (answer,) = {answer for row in rows for answer in answers(row)}
    return answer


def printed(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_two_folders_in_one_process_keep_their_own_answers(monkeypatch):
    train(csv_file("x,y / a,2 / b,8", 3), out="run 1.a")
    train(csv_file("x,y / a,8 / b,2", 3), out="run-2")
    Path("third").mkdir()
    monkeypatch.chdir("third")
    assert [package(f"../{name}").predict(["a"]) for name in ("run 1.a", "run-2")] == [2, 8]
    assert [load(f"../{name}").predict([["a"]])[0] for name in ("run 1.a", "run-2")] == [2, 8]


def test_quick_retraining_always_gives_the_newest_answer(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    code = "import rules, rules.rules0 as r; print(rules.predict(['a']), r.findDecision(['a']))"
    for value in range(10, 20):
        fit(f"x,y / a,{value} / b,50", 3, epochs=1)
        assert one_answer({"x": "a"}) == value
        assert python(code, "-S").split() == [f"{value}.0"] * 2


def test_twin_rows_share_a_leaf_and_a_tree_with_no_split_is_one_return():
    fit("tint,size,y / red,s,1 / red,s,9 / blue,s,4", 1)
    assert one_answer({"tint": "red", "size": "s"}) == 5
    body = Path("rules/rules4.py").read_text().split("def findDecision")[1].split("\n\n")[0]
    assert body.splitlines()[-1] == "    return 0.0  # 3 rows"
    assert body.count("return") == 1


def test_an_unseen_level_has_a_visible_branch_and_is_counted(method):
    model = fit("soil,y / clay,2 / sand,8", method=method)
    assert 1.9 < one_answer({"soil": "peat"}) < 8.1
    assert "any other soil" in Path("rules/rules0.py").read_text()
    new = csv_file("soil / peat / clay / loam", name="new.csv")
    assert model.unseen(new) == {"soil": 2}
    assert (
        "'soil' has a level unseen in training in 2 rows" in boost("predict", "rules", new).stderr
    )
    refusal = boost("predict", "rules", new, "--strict", fails=True).stderr
    assert "line 2: 'peat' in column 'soil'" in refusal


def test_a_target_of_0_and_1_is_classification_unless_overridden(method):
    table = csv_file("door,y / open,1 / shut,0", 20)
    assert "Task: classification" in boost(table, "--out", "rules", "--method", method).stdout
    assert [row["prediction"] for row in printed(boost("predict", "rules", table))[:2]] == [
        "1",
        "0",
    ]
    assert package("rules").predict(["open"]) == "1"
    assert "Task: regression" in boost(table, "--out", "rules", "--task", "regression").stdout
    assert one_answer({"door": "open"}) == pytest.approx(1, abs=0.01)


def test_awkward_levels_each_reach_their_own_leaf(method):
    frame = pd.DataFrame({"part": AWKWARD * 20, "y": list(range(0, 90, 10)) * 20})
    frame.to_csv("table.csv", index=False)
    train("table.csv", out="rules", method=method, epochs=40)
    found = [one_answer({"part": level}) for level in AWKWARD]
    assert found == pytest.approx(list(range(0, 90, 10)), abs=1)


def test_awkward_column_names_appear_unchanged(method):
    names = ["mass, kg", "dose[1]", "a<b", "class", "größe", "obj", "row"]
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 7)), columns=names)
    frame.assign(y=frame.sum(axis=1)).to_csv("table.csv", index=False)
    train("table.csv", out="rules", method=method, epochs=20)
    code = "".join(path.read_text("utf-8") for path in rule_paths("rules"))
    assert all(f'row["{name}"]' in code for name in names)
    assert one_answer(dict.fromkeys(names, 1)) > 5


def test_every_kind_of_gap_takes_one_branch(method):
    fit("t,y / -5,1 / 5,9", method=method)
    answer = one_answer(*({"t": gap} for gap in (None, math.nan, pd.NA, "", np.float32("nan"))))
    text = Path("rules/rules0.py").read_text()
    if method == "auto":  # a table has a line for it, which gives the mean
        assert answer == 5 and "t is missing" in text
    else:
        assert answer in (one_answer({"t": -5}), one_answer({"t": 5})) and ", or missing" in text
    shown = printed(boost("predict", "rules", csv_file("t,note / ,x", name="new.csv")))
    assert float(shown[0]["prediction"]) == answer


@pytest.mark.parametrize("table", ["roof,y / tile,1 / ,9 / slate,1", "roof,y / 1,1 / ,9 / 2,1"])
def test_a_gap_is_learnt_as_its_own_case(method, table):
    fit(table, method=method)
    assert one_answer({"roof": None}) == pytest.approx(9, abs=0.1)


def test_columns_are_matched_by_name(method):
    fit("w,h,y / 1,9,0.5 / 9,1,10", method=method)
    shown = printed(boost("predict", "rules", csv_file("h,w / 9,1 / 1,9", name="new.csv")))
    assert [float(row["prediction"]) for row in shown] == pytest.approx([0.5, 10], abs=0.1)
    refusal = boost("predict", "rules", csv_file("h,z / 9,1", name="new.csv"), fails=True)
    assert "no column 'w'" in refusal.stderr


def test_a_numeric_level_is_one_level_in_any_type(method):
    fit("zone,y / 4,1 / 7,9 / ,5", method=method, categorical="zone")
    forms = (7, 7.0, "7", " 7.0", np.int8(7), np.float32(7))
    assert one_answer(*({"zone": zone} for zone in forms)) == pytest.approx(9, abs=0.1)


def test_na_and_none_are_levels_in_text_and_gaps_among_numbers(method):
    fit("sauce,y / None,1 / NA,5 / ,9 / mild,13", method=method)
    found = [one_answer({"sauce": sauce}) for sauce in ("None", "NA", None, "mild")]
    assert found == pytest.approx([1, 5, 9, 13], abs=0.1)
    assert fit("x,y / 1,1 / NA,5 / 2,9", method=method).schema.columns[0].kind == "number"
    assert one_answer({"x": "NA"}, {"x": None}) == pytest.approx(5, abs=0.1)


def test_codes_keep_their_leading_zeros(method):
    model = fit("bin,y / 042,1 / 42,9 / 0042,5", method=method)
    assert model.schema.columns[0].levels == ("0042", "042", "42")
    found = [one_answer({"bin": code}) for code in ("042", "42", "0042")]
    assert found == pytest.approx([1, 9, 5], abs=0.1)


@pytest.mark.parametrize("prefix", ["T-", ""])
def test_an_identifier_is_named_and_never_tested(method, prefix):
    rows = " / ".join(f"{prefix}{1000 + n},{'ab'[n % 2]},{3 + n % 2 * 4}" for n in range(200))
    shown = boost(csv_file(f"ticket,kind,y / {rows}"), "--out", "rules", "--method", method).stdout
    assert "'ticket' is not used: it looks like an identifier" in shown
    assert not any('row["ticket"]' in path.read_text() for path in rule_paths("rules"))


def test_a_tiny_table_still_splits(method):
    fit("sky,y / fair,30.5 / wet,10", 4, method=method)
    assert 'if row["sky"] ==' in Path("rules/rules0.py").read_text()


def test_max_depth_bounds_the_leaves(method):
    rows = " / ".join(f"{x},{x * x}" for x in range(1, 65))
    fit(f"x,y / {rows}", 1, method=method, max_depth=2, epochs=10)
    bodies = [path.read_text().split("class Row")[0] for path in rule_paths("rules")]
    assert max(body.count("  return ") for body in bodies) == 4


def test_a_small_learning_rate_lowers_the_error_at_every_epoch(method):
    errors = train(GOLF, method=method, learning_rate=0.1, epochs=50).history.training
    assert len(errors) == 50
    assert (np.diff(errors) < 0).all()


@pytest.mark.parametrize(("times", "plus"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_the_targets_scale_changes_no_split(method, times, plus):
    def splits(frame):
        trees = train(frame, method=method, epochs=4, learning_rate=1).ensemble.trees
        return [(t.nodes[["test", "column", "rows"]].tolist(), t.members.tolist()) for t in trees]

    golf = pd.read_csv(GOLF)
    assert splits(golf.assign(Decision=golf["Decision"] * times + plus)) == splits(golf)


def test_the_users_own_files_survive_retraining():
    boost(GOLF, "--out", "rules")
    Path("rules/notes.txt").write_text("mine")
    boost(GOLF, "--out", "rules", "--epochs", 2)
    assert Path("rules/notes.txt").read_text() == "mine"
    assert len(rule_paths("rules")) == 2


def test_awkward_class_labels_come_back_as_written(method):
    labels = ["a/b", "v1.0", "<=50K", "=1+1"]
    model = fit(
        "x,y / " + " / ".join(f"k{n},{x}" for n, x in enumerate(labels)), method=method, epochs=8
    )
    rows = [[f"k{n}"] for n in range(4)]
    assert model.predict(rows).tolist() == list(map(package("rules").predict, rows)) == labels
    names = {path.name for path in Path("rules").iterdir()} - {"__pycache__"}
    assert names >= {f"rules{n}.py" for n in range(32)}
    assert not any(label in name for label in labels for name in names)
    shown = printed(boost("predict", "rules", "table.csv"))
    assert [row["prediction"] for row in shown[:4]] == ["a/b", "v1.0", "<=50K", "'=1+1"]
    assert float(shown[3]["probability_=1+1"]) > 0.5


def test_every_pandas_dtype_trains_and_the_frame_is_unchanged(method):
    random = np.random.default_rng(0)
    forms = {
        "category": ["a", "b"],
        "string": ["a", None],
        "bool": [True, False],
        "boolean": [True, None],
        "Int64": [1, None],
        "Float32": [0.1, 0.7],
        "string[pyarrow]": ["a", "b"],
        "int64[pyarrow]": [3, None],
        "bool[pyarrow]": [True, False],
    }
    bits = {dtype: random.integers(2, size=600) for dtype in forms}
    frame = pd.DataFrame({d: pd.Series([forms[d][bit] for bit in bits[d]], dtype=d) for d in forms})
    frame["y"] = sum(bits.values())
    before = frame.copy(deep=True)
    model = train(frame, method=method, epochs=40, out="rules")
    assert np.abs(model.predict(frame) - frame["y"]).mean() < 0.2
    assert package("rules").predict(frame.iloc[0]) == model.predict(frame)[0]
    assert files_total(rule_functions("rules"), frame.iloc[0]) == model.predict(frame)[0]
    pd.testing.assert_frame_equal(frame, before)
