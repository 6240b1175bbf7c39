"""A table gives the same result however it was saved, or a message that says what to do."""

import csv
import gzip
import io
import multiprocessing
import random
import sys
import unicodedata
import warnings
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chefboost_like.errors import OptionError, TableError
from chefboost_like.table.options import MAX_CELL_LENGTH, MAX_COLUMNS, Format
from chefboost_like.table.read.content import arrow_reader
from chefboost_like.table.read.source import as_table

HEADER = "città,size,y\n"
BODY = "Zürich,1.5,10\nMálaga,2.25,20\nZürich,3,30\nSão Paulo,-4.5,40\n"
CLEAN = HEADER + BODY
FEATURES = {"città": ["Zürich", "Málaga", "Zürich", "São Paulo"], "size": [1.5, 2.25, 3, -4.5]}
VALUES = FEATURES | {"y": [10, 20, 30, 40]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVES = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "sep line": "sep=;\r\n" + EUROPEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in header": "città,size,y,\n" + BODY,
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "title": "Sizes\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "title with commas": "Sizes, by town\nMade by us, today\n" + EUROPEAN,
    "title as wide as the table": "Exported,2024-01-05,by us\n" + CLEAN,
    "remarks": "# one, two, three\n" + CLEAN + "# the end\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "bare separators": CLEAN.replace("20\n", "20\n,,\n") + ",,\n , ,\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",1.5", ', "1.5"'),
    "repeated header": CLEAN.replace("20\n", "20\n" + HEADER),
    "totals": CLEAN + "Total,2.25,100\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("save", SAVES)
def test_saves_read_alike(tables, save):
    assert tables.read(SAVES[save]) == VALUES
    expected = FEATURES
    if save == "bare separators":  # the row between others is one to score
        expected = {name: [*cells[:2], None, *cells[2:]] for name, cells in FEATURES.items()}
    assert tables.score(SAVES[save], tables.learn(CLEAN).schema) == expected


def test_schema_holds_nothing_of_the_layout(tables):
    assert tables.learn(SAVES["title"]).schema == tables.learn(SAVES["tabs"]).schema


def test_skipped_lines_are_noted(tables):
    notes = " ".join(tables.learn("Sizes\n" + CLEAN + ",,\nTotal,,100\n").notes)
    assert "above the header" in notes and "blank row" in notes and "totals" in notes


def test_accent_far_into_a_file(tables):
    text = "town,y\n" + "Bern,1\nBasel,2\n" * 80_000 + "Zürich,3\nGenève,4\nNeuchâtel,5\n"
    for encoding in ("utf-8", "cp1252"):
        assert "Zürich" in tables.learn(text.encode(encoding)).schema.columns[0].levels


def test_escape_codes_are_text(tables):
    assert tables.read("a,y\n\x1b[31mred,2\nblue,3\n")["a"] == ["\x1b[31mred", "blue"]


def test_options_settle_the_reading(tables):
    assert tables.read("a,y\nż,2\n".encode("cp1250"), encoding="cp1250")["a"] == ["ż"]
    assert tables.read(CLEAN.replace(",", ":"), separator=":") == VALUES
    assert tables.read("a,b,c\n" + CLEAN, header=2) == VALUES
    assert tables.read(BODY, header=0)["x1"] == VALUES["size"]
    assert tables.score(BODY, tables.learn(CLEAN).schema, header=0) == FEATURES


@pytest.mark.parametrize("bad", [{"separator": "ab"}, {"decimal": "x"}, {"encoding": "nope"}])
def test_bad_options(tables, bad):
    with pytest.raises(OptionError):
        tables.learn(CLEAN, **bad)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN + "Bern,1,5,50\n", "line 6 has too many fields.*--separator"),
        ("a,b\nred,1,5\nblue,2,6\nred,3,7\n", "line 2 has too many fields"),
        ('a,y\n"two\nlines",1\nb,2,3\n', "line 4 has too many fields"),
        ("a,b,a \nx,y,2\n", "line 1: duplicate column names: 'a'"),
        ('a,y\nb,1\n"c,2\nd,3\n', "line 3: a quote"),
        ('y,a\n1,"b\n2,c\n3,"d\n4,e\n', "line 2: a quote"),
        ('y,a\n1,b\n2,"c\n', "line 3: a quote"),
        (BODY, "line 1 holds data.*--header"),
        ("1.5,2\n2.5,3\n", "line 1 holds data"),
        ("", "empty"),
        (" \n,,\n", "empty|not a table"),
        (HEADER, "no rows"),
        ("Dear reader\nThis is a letter\n", "not a table.*--separator"),
        ('{"a": 1, "b": 2}\n', "not a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a table"),
        (b"PK\x03\x04 broken", "damaged workbook"),
        (b"PAR1\0 broken", "damaged Parquet"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (f"a,y\n{'x' * (MAX_CELL_LENGTH + 1)},1\n", "line 2: a cell is longer"),
        ("a,y\n" + "b,1\n" * 200 + f"{'x' * 3 * MAX_CELL_LENGTH},1\n", "line 202: a cell is long"),
        (",".join(f"c{at}" for at in range(MAX_COLUMNS + 1)), "20,001 columns; the limit"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_refusals(tables, data, message):
    with pytest.raises(TableError, match=message):
        tables.learn(data)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(TableError, match="no such file"):
        as_table(tmp_path / "none.csv")
    with pytest.raises(TableError, match="holds no CSV or Parquet file"):
        as_table(tmp_path)


def test_odd_headers(tables):
    header = '"mass, kg",dose[1],a<b,class,größe,obj,row,y'
    assert list(tables.read(f"{header}\n1,2,3,4,5,6,7,8\n")) == next(csv.reader([header]))
    assert list(tables.read("0,1\n5,6\n7,8\n")) == ["0", "1"]
    assert list(tables.read("land,2020,2021\nPeru,5,6\n")) == ["land", "2020", "2021"]
    assert tables.read("a,b,y\na,b,y\nb,a,n\na,b,n\nb,b,y\n")["a"] == ["a", "b", "a", "b"]


def test_title_above_a_table_of_words(tables):
    assert list(tables.read("Golf, summer\n\nsky,y\n" + "fair,yes\nwet,no\n" * 3)) == ["sky", "y"]
    with pytest.raises(TableError, match="line 3: 'oops'"):
        tables.read("sky,y\n\nfair,oops\nwet,2\nfair,3\n")


def test_arrow_never_holds_memory_that_python_owns():
    data = b"a,b\n" * 9
    references = sys.getrefcount(data)
    reader = arrow_reader(data, 4)
    assert sys.getrefcount(data) == references and reader.read() == data[4:]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVES["gzip"])))
    assert as_table("-").place(1) == "standard input, line 3"


def test_parquet(tables):
    assert tables.read(pd.DataFrame(VALUES).to_parquet()) == VALUES
    assert tables.read(pd.DataFrame(VALUES).set_index("città").to_parquet()) == VALUES


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_workbook_sheets(tables):
    rows = [["Sizes"], [], list(VALUES), *zip(*VALUES.values(), strict=True)]
    data = workbook(Notes=[["Read me"]], Data=rows, Other=[["a", "y"], ["b", 2]])
    assert tables.read(data) == tables.read(data, sheet="data") == VALUES
    assert tables.read(data, sheet="3") == {"a": ["b"], "y": [2]}
    with pytest.raises(TableError, match=r"no sheet 'Dta'.*'Data'"):
        tables.read(data, sheet="Dta")


def test_workbook_cells(tables):
    rows = [
        ["group", "code", "day", "ok", "x", "y"],
        ["a", "007", date(1970, 1, 2), True, 1.234, 1],
        [None, 7, "1970-01-03", False, "2,5", 0],
    ]
    assert tables.read(workbook("A2:A3", Data=rows)) == {
        "group": ["a", "a"],
        "code": ["007", "7"],
        "day": [86_400, 172_800],
        "ok": ["True", "False"],
        "x": [1.234, 2.5],
        "y": [1, 0],
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_reading_in_a_forked_child(tables):
    path = tables.save(HEADER + BODY * 15_000)
    tables.learn(path)
    child = multiprocessing.get_context("fork").Process(target=tables.learn, args=(path,))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


CELL = st.text("ab1 ,;|\t\"'\n\ré東", max_size=5)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_cells_and_lines_survive(tables, pairs, separator, ending, encoding):
    def line(cells):
        csv.writer(out := io.StringIO(), delimiter=separator).writerow(cells)
        return out.getvalue().removesuffix("\r\n") + ending

    lines = [line(["first", "n", "last"]), *(line([a, 7, b]) for a, b in pairs)]
    table = as_table(tables.save("".join(lines).encode(encoding)))
    found = zip(table.column("first"), table.column("last"), strict=True)
    assert [(a.strip(), b.strip()) for a, b in found] == [(a.strip(), b.strip()) for a, b in pairs]
    above = "".join(lines[:-1]).encode().splitlines()
    assert table.place(len(pairs) - 1).endswith(f"line {len(above) + 1}")


@pytest.mark.parametrize("save", ["clean", "utf-16", "gzip", "xlsx", "parquet"])
def test_damaged_files_never_crash(tables, save):
    whole = SAVES.get(save) or pd.DataFrame(VALUES).to_parquet()
    whole = workbook(Data=[["a", "y"], ["b", 2]]) if save == "xlsx" else whole
    dice = random.Random(0)
    for _ in range(40):
        data = bytearray(whole.encode() if isinstance(whole, str) else whole)
        for _ in range(3):
            data[dice.randrange(len(data))] = dice.choice(b'",;\n\r\0\xff-1 ')
        try:
            tables.learn(bytes(data[: dice.choice([None, dice.randrange(len(data))])]))
        except TableError as error:
            assert ".csv" in str(error) or "column" in str(error) or "target" in str(error)


def test_format_describes_its_options():
    assert all({"help", "type"} <= set(o.metadata) for o in Format.__dataclass_fields__.values())
