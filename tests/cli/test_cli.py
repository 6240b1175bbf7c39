"""The commands' output and their refusals."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics
from support import GOLF, boost, csv_file, mixed_table, rule_paths

from chefboost_like import __version__, load


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["predcit"], "Did you mean 'predict'?"),
        ([GOLF, "--target", "Decisoin"], "Did you mean 'Decision'?"),
        ([GOLF, "--ignore", "Wind,Cloud"], "no column 'Cloud'"),
        ([GOLF, "--epochs", 0], "--epochs must be a whole number, at least 1"),
        ([GOLF, "--epochs", "x"], "--epochs"),
        ([GOLF, "--learning-rate", "nan"], "--learning-rate must be"),
        ([GOLF, "--max-depth", 65], "at most 64"),
        ([GOLF, "--cv", 15], "there are 14"),
        ([GOLF, "--cv", 2, "--validation", GOLF], "Give one of them"),
        ([GOLF, "--monotone", "Wind"], "COL:up|down"),
        ([GOLF, "--monotone", "Wind:up"], "needs numbers, dates"),
        ([GOLF, "--monotone", "Age:up"], "'Age'"),
        ([GOLF, "--monotone", "x:up", "--monotone", "x:down"], "both up and down"),
        ([GOLF, "--ignore", "Outlook,Temperature,Humidity,Wind"], "no column to learn from"),
        ([GOLF, "--out", ""], "--out is empty"),
        ([GOLF, "--quantile", 0.9], "--loss quantile"),
        ([GOLF, "--class-weight", "balanced"], "is for classification"),
        ([GOLF, "--target", "Wind", "--loss", "huber"], "is for regression"),
        ([GOLF, "--method", "tuned", "--trace"], "needs --epochs"),
        ([GOLF, "--out", GOLF], "is a file"),
        ([GOLF, "--out", GOLF / "rules"], "Cannot write to"),
        (["predict", "absent", GOLF], "absent does not exist"),
        (["evaluate", ".", GOLF], "not a rule folder"),
    ],
)
def test_a_bad_request_gets_one_message_and_leaves_nothing(args, message):
    assert message in boost(*args, fails=True).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("table", "message"),
    [("x,y", "no rows"), ("x,y / a,1 / b,inf / c,2", "line 3"), ("x,y / a, / b,", "'y'")],
)
def test_a_bad_table_is_refused(table, message):
    assert message in boost(csv_file(table), fails=True).stderr


def test_rows_with_no_target_are_left_out_and_counted():
    shown = boost(csv_file("x,y / a,2 / b, / b,8", 3)).stdout
    assert "Read 6 rows" in shown and "3 rows" in shown


@pytest.mark.parametrize(("rows", "taken"), [(29, "textbook"), (30, "tuned")])
def test_auto_chooses_by_size_and_says_so(rows, taken):
    mixed_table(rows).to_csv("t.csv", index=False)
    assert f"Method: {taken}" in boost("--epochs", 3, "t.csv").stdout
    assert len(rule_paths("generated_rules/t")) == 3


def test_the_summary_says_how_columns_were_read_and_how_to_go_on():
    mixed_table(200).to_csv("shops.csv", index=False)
    shown = " ".join(
        boost("shops.csv", "--categorical", "floor", "--ignore", "shop").stdout.split()
    )
    for part in ("floor category, 5 levels", "day date", "shop not used", "Held-out RMSE"):
        assert part in shown
    assert "from generated_rules.shops import predict" in shown


def test_quiet_version_and_help():
    assert boost(GOLF, "--quiet").output == ""
    assert __version__ in boost("--version").stdout
    assert all(word in boost("--help").stdout for word in ("predict", "--epochs", "--encoding"))


def test_predict_writes_a_line_per_row_with_kept_columns():
    boost(GOLF, "--out", "rules")
    boost("predict", "rules", "-", "--keep", "wind", "-o", "out.csv", input=GOLF.read_bytes())
    written = pd.read_csv("out.csv")
    assert list(written) == ["Wind", "prediction"]
    assert written["prediction"].tolist() == load("rules").predict(GOLF).tolist()


@pytest.mark.parametrize("output", ["in.csv", "rules/model.json"])
def test_predict_does_not_write_over_what_it_reads(output):
    boost(GOLF, "--out", "rules")
    Path("in.csv").write_bytes(GOLF.read_bytes())
    before = Path(output).read_bytes()
    boost("predict", "rules", "in.csv", "-o", output, fails=True)
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_evaluate_agrees_with_scikit_learn(classes):
    mixed_table(classes=classes).to_csv("train.csv", index=False)
    test = mixed_table(seed=1, classes=classes)
    test.to_csv("test.csv", index=False)
    boost("train.csv", "--out", "rules", "--epochs", 4)
    found = json.loads(boost("evaluate", "rules", "test.csv", "--json").stdout)
    model, y = load("rules"), test["y"]
    predicted = model.predict(test)
    if classes:
        chances = model.predict_proba(test)
        assert found.pop("confusion") == metrics.confusion_matrix(y, predicted).tolist()
        assert found.pop("labels") == sorted(set(y))
        ranks = chances[:, 1] if classes == 2 else chances
        expected = {
            "accuracy": metrics.accuracy_score(y, predicted),
            "log_loss": metrics.log_loss(y, chances),
            "auc": metrics.roc_auc_score(y, ranks, multi_class="ovr"),
        }
    else:
        expected = {
            "mae": metrics.mean_absolute_error(y, predicted),
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mse": metrics.mean_squared_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    assert found == pytest.approx({"rows": 600, **expected})
    assert ("Confusion" if classes else "RMSE") in boost("evaluate", "rules", "test.csv").stdout


def test_users_text_is_neither_markup_nor_an_escape_code():
    table = csv_file("[red]a\x1b[2J,y / \x1b]0;x\x07,[/b]\x1b[1m / plain,other", 3)
    shown = boost(table, "--trace", "--out", "rules", color=True).output
    shown += boost("evaluate", "rules", table, color=True).output
    assert "\x1b" not in shown
    assert "[red]a\\x1b[2J" in shown and "[/b]\\x1b[1m" in shown


def test_a_terminal_gets_a_progress_bar():
    mixed_table().to_csv("t.csv", index=False)
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "chefboost_like",
        "t.csv",
        "--method",
        "textbook",
        "--epochs",
        "9",
    ]
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert b"Training" in shown and b"9/9" in shown


@pytest.mark.parametrize("ending", ["| true", ">&-"])
def test_training_goes_on_when_nobody_reads_its_output(ending):
    command = f'"{sys.executable}" -m chefboost_like "{GOLF}" --out rules {ending}'
    assert subprocess.run(command, shell=True, capture_output=True).stderr == b""
    assert load("rules").epochs == 5


def test_a_run_does_not_remove_its_own_input():
    boost(GOLF, "--trace", "--out", "rules")
    assert "another --out" in boost("rules/data1.csv", "--out", "rules", fails=True).stderr
    assert Path("rules/data1.csv").exists()
