"""`boost predict` on a file read in blocks gives what it gives on the whole."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from support import boost, csv_file, mixed_table

from chefboost_like import train
from chefboost_like.table.options import Format
from chefboost_like.table.read import streaming
from chefboost_like.table.read.source import as_table


@pytest.fixture
def frame():
    frame = mixed_table(400)
    frame.loc[::11, "shop"] = 'two\nlines, "quoted"'
    train(frame, epochs=3, out="rules")
    return frame


def in_blocks(monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 1501)
    monkeypatch.setattr(streaming, "BATCH_ROWS", 70)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv(index=False).encode(),
        lambda frame: frame.to_csv(index=False).rstrip().encode("utf-8-sig"),
        lambda frame: frame.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
        lambda frame: ("Shops\n\n" + frame.to_csv(index=False, sep=";", decimal=",")).encode(),
        lambda frame: ("sep=;\n" + frame.to_csv(index=False, sep=";")).encode(),
        lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
        lambda frame: frame.to_parquet(row_group_size=150),
        lambda frame: (
            frame[frame.index % 11 > 0].to_csv().replace('"3"" nail"', '3" nail').encode()
        ),
        lambda frame: frame.to_csv().replace('"3"" nail"', '3" nail', 1).encode(),
    ],
)
def test_blocks_score_as_the_whole_file(frame, monkeypatch, save):
    Path("data").write_bytes(save(frame))
    whole = boost("predict", "rules", "data", "--keep", "shop").stdout
    in_blocks(monkeypatch)
    assert len(list(streaming.stream_file("data", Format(), None))) > 4
    assert boost("predict", "rules", "data", "--keep", "shop").stdout == whole
    assert boost("predict", "rules", "-", "--keep", "shop", input=save(frame)).stdout == whole
    boost("predict", "rules", "data", "-o", "out.parquet")
    assert len(pd.read_parquet("out.parquet")) >= 363


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_at_the_end_of_a_block_is_read_right(monkeypatch, encoding):
    train(csv_file("x,y / a,2 / café,9", 3), out="rules", epochs=1)
    start = "x\n" + "a\n" * 747 + "\ncaf"
    Path("d.csv").write_text(start + "é\n" + "a\n" * 1000, encoding)
    monkeypatch.setattr(streaming, "BLOCK_BYTES", len(start) + 1)
    scored = boost("predict", "rules", "d.csv", "--strict")
    assert scored.stdout.split().count("9") == 1
    assert scored.stderr.count("--encoding names another") == (encoding == "cp1252")


def test_a_late_fault_names_its_line_and_leaves_no_output(frame, monkeypatch):
    frame.assign(size=frame["size"].astype(object).mask(frame.index == 390, "big")).to_csv("d.csv")
    whole = boost("predict", "rules", "d.csv", fails=True).stderr
    in_blocks(monkeypatch)
    assert boost("predict", "rules", "d.csv", "-o", "out.csv", fails=True).stderr == whole
    assert "line 428: 'big'" in whole and not Path("out.csv").exists()


def test_gaps_in_a_lone_column_survive_the_cuts(monkeypatch):
    train(csv_file("x,y / a,2 / ,5 / b,9", 3), out="rules")
    Path("d.csv").write_text("x\n" + "a\n\n\nb\n" * 2000)
    whole = boost("predict", "rules", "d.csv").stdout
    in_blocks(monkeypatch)
    assert boost("predict", "rules", "d.csv").stdout == whole
    assert whole.count("\n") == 8001


def test_files_with_other_columns_or_in_keyed_folders_are_refused():
    Path("data/k=1").mkdir(parents=True)
    csv_file("x,y / a,2", name="data/1.csv")
    csv_file("z,y / a,2", name="data/2.csv")
    assert "differ in their columns: 'x', 'z'" in boost("data", fails=True).stderr
    csv_file("x,y / a,2", name="data/k=1/3.csv")
    for source in ("data", "data/**/*.csv"):
        assert "keeps a column in its folders' names" in boost(source, fails=True).stderr
    assert len(as_table("data/k=1/*.csv")) == 1


def test_a_file_with_no_header_keeps_its_row_count(monkeypatch):
    train(csv_file("x,z,y / a,1,2 / b,2,9", 3), out="rules")
    Path("d.csv").write_text("a,1\nb,2\n" * 1000)
    in_blocks(monkeypatch)
    assert boost("predict", "rules", "d.csv", "--header", 0).stdout.count("\n") == 2001
