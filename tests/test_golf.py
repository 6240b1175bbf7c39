"""The worked example. The figures in golf_expected.json were computed apart from this package."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import GOLF, ROOT, boost, contents, python, rule_functions, rule_paths

import chefboost_like

EXPECTED = json.loads((ROOT / "tests" / "golf_expected.json").read_text())
ROWS = list(csv.DictReader(GOLF.read_text().splitlines()))
FOLDER = Path("generated_rules/golf")


def test_five_epochs_give_the_known_figures():
    shown = boost(GOLF, "--epochs", 5).stdout
    assert [path.name for path in rule_paths(FOLDER)] == [f"rules{n}.py" for n in range(5)]
    for rule, outputs in zip(rule_functions(FOLDER), EXPECTED["tree_output"], strict=True):
        assert [rule(row) for row in ROWS] == pytest.approx(outputs, abs=1e-8)
        assert [rule(list(row.values())[:-1]) for row in ROWS] == pytest.approx(outputs, abs=1e-8)
    model = chefboost_like.load(FOLDER)
    roots = [model.schema.columns[tree.nodes["column"][0]].name for tree in model.ensemble.trees]
    assert roots == EXPECTED["root_column"]
    assert model.predict(GOLF) == pytest.approx(EXPECTED["prediction"], abs=1e-6)
    assert model.history.training == pytest.approx(EXPECTED["mae"], abs=1e-5)
    assert all(error in shown for error in ("3.226", "1.192", "0.642", "0.521", "0.435"))
    assert "Method: textbook" in shown


def test_the_committed_folder_is_what_the_command_writes():
    boost(GOLF)
    assert contents(FOLDER) == contents(ROOT / FOLDER)


def test_an_unseen_level_gets_the_mean_of_its_node():
    first = rule_functions(ROOT / FOLDER)[0]
    assert first(["Snow", "Hot", "High", "Weak"]) == pytest.approx(557 / 14)
    assert first(["Rain", "Hot", "High", "Gale"]) == pytest.approx(39.2)


def test_the_package_needs_only_the_standard_library():
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from generated_rules.golf import predict"
    )
    shown = python(f"{code}; print(predict({ROWS[0]!r}))", "-I", "-S", "-B")
    assert float(shown) == pytest.approx(EXPECTED["prediction"][0])


def test_a_rule_file_works_when_copied_out_alone():
    shutil.copy(ROOT / FOLDER / "rules1.py", ".")
    code = (
        f"import sys; sys.path.insert(0, '.'); import rules1; print(rules1.findDecision({ROWS[1]}))"
    )
    assert float(python(code, "-I", "-S")) == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("args", "absent"),
    [([str(GOLF), "-q"], {"numba", "sklearn"}), (["--help"], {"pandas", "numpy", "jinja2"})],
)
def test_heavy_libraries_stay_unloaded(args, absent):
    code = f"from chefboost_like.cli import main; main({args}, standalone_mode=False)"
    loaded = python(f"import sys; {code}; print(*sys.modules)").splitlines()[-1].split()
    assert "click" in loaded
    assert not absent.intersection(loaded)


def test_trace_shows_the_working_and_saves_each_relabelled_table():
    shown = boost(GOLF, "--trace").stdout
    assert "reduction by Outlook: 1.662  <- split" in shown
    assert "reduction by Humidity: 0.272" in shown
    assert "1 25.000 27.500 -1.667 -1.963 0.152 0.000 24.023" in " ".join(shown.split())
    residuals = pd.read_csv(GOLF)["Decision"]
    for epoch, outputs in enumerate(EXPECTED["tree_output"], 1):
        residuals = residuals - outputs
        saved = pd.read_csv(FOLDER / f"data{epoch}.csv")
        assert list(saved) == list(ROWS[0])
        assert saved["Decision"].tolist() == pytest.approx(residuals.tolist(), abs=1e-7)
    boost(GOLF)
    assert not list(FOLDER.glob("data*.csv"))


@pytest.mark.parametrize("row", [["Sunny", "Hot", "High"], ["Sunny", "Hot", "High", "Weak", 25]])
def test_a_lone_file_names_the_values_that_a_row_needs(row):
    first, *_ = rule_functions(ROOT / "generated_rules" / "golf")
    with pytest.raises(ValueError, match=r"one value for each of \['Outlook', .*'Wind'\], not"):
        first(row)
