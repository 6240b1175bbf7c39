"""`boost export`, `boost verify`, and the examples in the docs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import GOLF, ROOT, boost, csv_file, mixed_table, python

from chefboost_like import BoostError, load, train
from chefboost_like.codegen.verify import verifier as verify


@pytest.fixture(autouse=True)
def golf(in_scratch_folder):
    boost(GOLF, "--out", "rules")


def test_printing_writing_and_the_method_give_the_same_text():
    boost("export", "rules", "--to", "c", "-o", "golf.c")
    printed = boost("export", "rules", "--to", "c").stdout
    assert printed == Path("golf.c").read_text("utf-8") == load("rules").export("c")


def test_the_python_export_needs_only_the_standard_library():
    load("rules").export("python", "golf.py")
    code = (
        "import runpy; print(runpy.run_path('golf.py')['predict']('sunny Hot High Weak'.split()))"
    )
    assert float(python(code, "-I", "-S")) == load("rules").predict(GOLF)[0]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_python_export_runs_on_python_3_11(python_3_11, classes):
    frame = mixed_table(100, classes=classes)
    frame.to_csv("rows.csv", index=False)
    model = train("rows.csv", method="textbook", epochs=2)
    model.export("python", "model.py")
    code = (
        "import csv, json, model; "
        "rows = csv.DictReader(open('rows.csv', encoding='utf-8')); "
        "print(json.dumps(list(map(model.predict, rows))))"
    )
    printed = subprocess.check_output([python_3_11, "-E", "-S", "-W", "error", "-c", code])
    assert json.loads(printed) == pytest.approx(model.predict("rows.csv").tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--to c --table t", "applies only to --to sql"),
        ("--to c --prefix 1a", "must be a C name"),
        ("--to sql --table a..b", "not of the form"),
        ("--to sql --keep prediction", "clashes"),
        ("--to sql --keep Prediction", "clashes"),
        ("--to python -o rules/rules0.py", "part of the model"),
        ("--to python -o nowhere/golf.py", "cannot be written"),
    ],
)
def test_bad_options(options, message):
    assert message in boost("export", "rules", *options.split(), fails=True).stderr


def test_an_unknown_language():
    with pytest.raises(BoostError, match="one of python, sql"):
        load("rules").export("cobol")


def test_verify_says_what_it_skipped(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    said = boost("verify", "rules", GOLF).stdout
    assert re.search("sqlite +agrees on 14 rows", said)
    assert "no server was named" in said and "Node.js is not" in said and "no C compiler" in said
    boost("verify", "rules", GOLF, "--to", "c", fails=True)


def test_verify_uses_the_named_server_whatever_the_environment_says(postgres, monkeypatch):
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    said = boost("verify", "rules", GOLF, "--to", "sql", "--postgres", postgres).stdout
    assert said.count("agrees") == 3


def test_verify_picks_no_server_itself(monkeypatch):
    monkeypatch.setattr("psycopg.connect", lambda *_, **__: pytest.fail("it connected"))
    options = ("--to", "postgres", "--postgres", "dbname=x")
    assert "must name a host" in boost("verify", "rules", GOLF, *options, fails=True).stdout


def test_verify_names_the_first_row_that_differs(engine, server, monkeypatch):
    honest = verify.render
    monkeypatch.setattr(verify, "render", lambda *a: honest(*a).replace("46.25", "46.250001"))
    options = ("--to", engine, *(("--postgres", server) if server else ()))
    said = boost("verify", "rules", GOLF, *options, fails=True).stdout
    assert re.search(r"differs on 4 rows, first at .*golf.csv, line 4", said)


def test_verify_says_which_text_only_python_reads():
    table = csv_file("price,y / $5,1.5 / $700,9 / $20,4", 3)
    boost(table, "--out", "priced")
    result = boost("verify", "priced", table, "--to", "python", "--to", "sqlite")
    assert result.stdout.count("agrees") == 2 and "'$5'" in result.stderr
    assert re.findall(r"(\w+) .* after converting 1 column", result.stdout) == ["sqlite"]


def test_a_huge_leaf_excuses_no_difference_in_other_rows(monkeypatch):
    rules = Path("rules/rules0.py")
    rules.write_text(rules.read_text().replace("return 26.5", "return 1e15"))
    honest = verify.render
    monkeypatch.setattr(verify, "render", lambda *a: honest(*a).replace("46.25", "47.25"))
    assert (
        "differs on 4 rows" in boost("verify", "rules", GOLF, "--to", "python", fails=True).stdout
    )


def test_a_tie_that_falls_the_other_way_is_a_difference(monkeypatch):
    table = csv_file("x,y / a,no / a,yes / b,yes", 3)
    boost(table, "--out", "tied", "--algorithm", "id3")
    honest = verify.render
    last = "-1 - totals[::-1].index("
    monkeypatch.setattr(verify, "render", lambda *a: honest(*a).replace("totals.index(", last))
    assert (
        "differs on 6 rows" in boost("verify", "tied", table, "--to", "python", fails=True).stdout
    )


def test_verify_fails_if_nothing_ran(monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31))
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert boost("verify", "rules", GOLF, "--to", "sql", fails=True).stdout.count("skipped") == 3


def test_verify_fails_on_an_export_that_cannot_be_written():
    name = "x" * 63
    table = csv_file(f"{name}1,{name}2,y / a,a,1.5 / a,b,3 / b,a,6 / b,b,12", 3)
    boost(table, "--out", "long")
    said = boost("verify", "long", table, "--to", "postgres", fails=True).stdout
    assert "failed: postgres takes the columns" in said


@pytest.mark.parametrize("page", ["exports.md", "editing.md"])
def test_the_examples_in_the_docs(page):
    """A block that starts by naming a file is saved. A console block is run and must match."""
    if not (shutil.which("node") and shutil.which("cc")):
        pytest.skip("the examples need Node.js and a C compiler")
    shutil.copytree(GOLF.parent, "datasets")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    text = (ROOT / "docs" / page).read_text("utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if named := re.match(r"(?:#|//|/\*) (\w+\.\w+)", block):
            Path(named[1]).write_text(block)
        elif language == "console":
            lines = block.splitlines()
            script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
            said = subprocess.check_output(
                ["bash", "-ec", script],
                env=os.environ | {"PATH": path},
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert said.splitlines() == [line for line in lines if not line.startswith("$ ")]
