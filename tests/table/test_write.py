"""Written tables keep their values, and their text stays text."""

import csv
import io
import os
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from chefboost_like.errors import TableError
from chefboost_like.table.read.source import as_table
from chefboost_like.table.write import write_table

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "\t=1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx", "t.parquet"])
def test_round_trip(tmp_path, name):
    texts = ["a,b", 'say "hi"', "two\nlines", "東京", "007", "-5"]
    numbers = np.array([0.1 + 0.2, -1 / 3, 1e-300, 1e22, 5.0, -0.5])
    write_table({"text": pd.Series(texts, dtype="category"), "n": numbers}, tmp_path / name)
    table = as_table(tmp_path / name)
    assert table.column("text").tolist() == texts
    assert [float(cell) for cell in table.column("n")] == numbers.tolist()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_csv_runs_no_formula(capsys):
    write_table({"=x": np.array([*FORMULAS, "-5", "-1.5e3", "-", "<=50K"])}, None)
    cells = [row[0] for row in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert cells == ["'=x", *(f"'{text}" for text in FORMULAS), "-5", "-1.5e3", "-", "<=50K"]


def test_workbook_runs_no_formula(tmp_path):
    write_table({"=x": [*FORMULAS, "#N/A", "\x1b"]}, tmp_path / "t.xlsx")
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "t.xlsx").active]
    assert [cell.value for cell in cells] == ["=x", *FORMULAS, "#N/A", "\\x1b"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_gaps_and_other_types(capsys):
    write_table({"a": [None, "x"]}, None)
    write_table({"a": [True, False], "b": [1, "x"], "c": [np.nan, 1.5], "d": [None, None]}, None)
    write_table({"a": np.empty(0), "b": np.empty(0, object)}, None)
    assert capsys.readouterr().out == 'a\n""\nx\na,b,c,d\nTrue,1,,\nFalse,x,1.5,\na,b\n'


def test_terminal_gets_no_escape_codes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table({"a": ["\x1b[2Jx\x9b"]}, None)
    assert capsys.readouterr().out == "a\n\\x1b[2Jx\\x9b\n"


def test_a_file_that_standard_output_goes_to_is_not_replaced(tmp_path, monkeypatch):
    path = tmp_path / "log.csv"
    with path.open("a") as log:
        monkeypatch.setattr(sys, "stdout", log)
        print("before")
        write_table({"a": [1]}, path)
        print("after")
    assert path.read_text().split() == ["before", "a", "1", "after"]


def test_full_disk_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "t.csv"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(TableError, match="No space left"):
        write_table({"a": [1]}, path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["", "none/t.csv"])
def test_unwritable_path(tmp_path, name):
    with pytest.raises(TableError, match="cannot be written"):
        write_table({"a": [1]}, tmp_path / name)
