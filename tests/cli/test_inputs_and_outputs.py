"""What the commands read from files and folders, and what they refuse to write over."""

import gzip
import io
import os
import runpy
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, boost, csv_file, rule_paths

from chefboost_like import cli, train
from chefboost_like.cli.params import check_output
from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.read import content, streaming
from chefboost_like.table.read.source import as_table

TEXTS = runpy.run_path(str(ROOT / "tests/table/saved_texts.py"))["TEXTS"]


@pytest.fixture
def rules():
    train(csv_file("brand,size,y / Total,1,2 / Shell,2,9 / Esso,3,5", 3), out="rules", epochs=1)
    return "rules"


def scored(text, *more):
    Path("d.csv").write_text(text)
    return boost("predict", "rules", "d.csv", "--keep", "brand", *more).stdout.splitlines()[1:]


def brands(text):
    return [line.split(",")[0] for line in scored(text)]


def test_each_row_gets_one_line_of_output(rules):
    assert brands("brand,size\nShell,1\n,\n\nEsso,2\n,\n,\n") == ["Shell", "", "Esso"]
    assert brands("brand,size\nShell,1\nEsso,2\nTotal,3\n") == ["Shell", "Esso", "Total"]
    assert brands("brand,size\nShell,1\nEsso,2\nSum,3\n") == ["Shell", "Esso", "Sum"]
    assert brands("brand,size\n" + "Esso,2\n" * 30 + "Total,60\n")[-1] == "Total"
    assert brands("brand,size\n" + "Esso,2\n" * 30 + "Alle,60\nBy us\n") == ["Esso"] * 30
    assert brands("brand,size\n" + "Esso,2\n" * 3 + "\nSource: our books\n") == ["Esso"] * 3


def test_rows_of_missing_values_survive_the_cuts_between_blocks(rules, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 101)
    assert brands("brand,size\n" + ",\n,\n,\nEsso,2\n" * 60 + ",\n") == ["", "", "", "Esso"] * 60


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "cp932", "gbk", "cp950", "cp949"])
def test_code_pages_are_told_apart(encoding):
    for text in TEXTS[encoding]:
        assert content.as_utf8(text.encode(encoding), "f", None)[0].decode() == text


def test_utf8_is_always_read_as_utf8():
    for text in (text for texts in TEXTS.values() for text in texts):
        assert content.as_utf8(text.encode(), "f", None) == (text.encode(), ())


def test_the_encoding_note_shows_a_word():
    Path("d.csv").write_text("Stadt;Fläche\nKöln;405\nZürich;88\n", "cp1252")
    assert "which gives 'Fläche'" in as_table("d.csv").notes[0]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# of rooms,city,price / 3,Rome,5 / 2,Bern,7 / 4,Rome,9", "# of rooms"),
        ("# a, remark, here / # of rooms,city,price / 3,Rome,5 / 2,Bern,7", "# of rooms"),
        ("# of rooms,city / few,Rome / many,Bern / few,Rome", "# of rooms"),
        ("# a, remark, here / land,2020,2021 / Peru,5,6 / Chile,7,8", "land"),
        ("# a, remark / sky,y" + " / fair,yes / wet,no" * 3, "sky"),
    ],
)
def test_a_header_may_start_like_a_remark(text, names):
    assert as_table(csv_file(text)).names[0] == names


def test_a_line_that_may_be_remark_or_header_needs_the_option():
    with pytest.raises(TableError, match=r"line 1 may be a remark or the header.*--header"):
        as_table(csv_file("# of rooms,city / one,Rome / two,Bern / three,Oslo"))


def test_a_folder_may_mix_formats():
    Path("data").mkdir()
    csv_file("x,y / a,1", name="data/jan.csv")
    pd.DataFrame({"x": ["b"], "y": [2]}).to_excel("data/feb.xlsx", index=False)
    csv_file("x\ty / c\t3", name="data/mar.txt")
    for name in ("README.txt", "~$feb.xlsx", "apr.json"):
        Path("data", name).write_text("Not a table")
    table = as_table("data")
    assert table.column("x").tolist() == ["b", "a", "c"]
    assert table.place(0).endswith("row 2") and table.place(1).endswith("jan.csv, line 2")
    assert "Did not read 'README.txt', 'apr.json'" in table.notes[0]


@pytest.mark.parametrize("command", ["predict", "explain", "report"])
@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("~/in/d.csv", "in/d.csv"),
        ("in/d.csv", "~/in/d.csv"),
        ("in", "in/d.csv"),
        ("in/*.csv", "link.csv"),
    ],
)
def test_the_input_is_never_replaced(rules, monkeypatch, command, data, output):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("in").mkdir()
    Path("link.csv").hardlink_to(csv_file("brand,size / Esso,2", name="in/d.csv"))
    assert "is the input" in boost(command, rules, data, "-o", output, fails=True).stderr


def test_redirected_streams_are_known_as_the_input(monkeypatch):
    path = Path(csv_file("x,y / a,2"))
    with path.open() as stream, pytest.raises(OptionError, match="is the input"):
        monkeypatch.setattr(sys, "stdin", stream)
        check_output(path, Path("rules"), "-")
    with path.open("a") as stream, pytest.raises(TableError, match="where the output is sent"):
        monkeypatch.setattr(sys, "stdout", stream)
        as_table(path)


def test_a_link_to_a_rule_file_is_not_replaced(rules):
    Path("out.csv").symlink_to(rule_paths(rules)[0])
    result = boost("predict", rules, "table.csv", "-o", "out.csv", fails=True)
    assert "part of the model" in result.stderr


def test_far_dates_and_long_codes_are_read_as_stored():
    code = 123_456_789_012_345_679
    stored = pa.table({"until": [datetime(9999, 12, 31), None], "code": [code, None]})
    pq.write_table(stored, "d.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    streamed = next(streaming.stream_file("d.parquet", as_table(stored).format, None))
    for table in (as_table("d.parquet"), streamed, as_table(stored)):
        assert table.column("until")[0] == datetime(9999, 12, 31)
        assert table.column("code")[0] == code


def test_kept_columns_may_change_type_between_batches(rules, monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_ROWS", 2)
    kept = {
        "price": [Decimal("1.50"), Decimal("2.25"), Decimal("12345.75")],
        "note": [None, None, datetime(2024, 1, 2).date()],
        "code": [None, None, 123_456_789_012_345_679],
    }
    pq.write_table(pa.table({"brand": ["Esso"] * 3, "size": [1, 2, 3]} | kept), "d.parquet")
    keep = [word for name in kept for word in ("--keep", name)]
    boost("predict", rules, "d.parquet", *keep, "-o", "out.parquet")
    assert pq.read_table("out.parquet", columns=list(kept)).to_pydict() == kept
    boost("predict", rules, "d.parquet", *keep, "-o", "out.xlsx.gz")
    sheet = openpyxl.load_workbook(io.BytesIO(gzip.decompress(Path("out.xlsx.gz").read_bytes())))
    assert [cell.value for cell in sheet.active["A"]] == ["price", 1.5, 2.25, 12345.75]


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"x", "line longer than the limit"), (b"Esso,2\n", "limit of 250 times its size")],
)
def test_gzip_that_would_fill_the_memory_is_refused(rules, monkeypatch, text, message):
    monkeypatch.setattr(content, "MAX_LINE_BYTES", 100_000)
    monkeypatch.setattr(content, "FREELY_UNPACKED_BYTES", 3_000_000)
    packed = gzip.compress(b"brand,size\n" + text * 2_500_000)
    Path("d.gz").write_bytes(packed)
    assert message in boost("d.gz", fails=True).stderr
    assert message in boost("predict", rules, "-", input=packed, fails=True).stderr


def test_real_gzip_may_be_of_any_size(monkeypatch):
    monkeypatch.setattr(content, "FREELY_UNPACKED_BYTES", 1000)
    pd.DataFrame(np.random.default_rng(0).integers(2, size=(50_000, 2))).to_csv("d.csv.gz")
    assert len(as_table("d.csv.gz")) == 50_000


def test_a_pattern_stays_one_argument_on_windows(monkeypatch):
    Path("data").mkdir()
    for name in ("data/1.csv", "data/2.csv"):
        csv_file("x,y / a,2 / b,9", name=name)
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr(click.core, "os", windows)
    monkeypatch.setattr(cli, "os", windows, raising=False)
    monkeypatch.setattr(sys, "argv", ["boost", "data/*.csv", "--out", "both", "-q"])
    cli.main(standalone_mode=False)
    assert rule_paths("both")
