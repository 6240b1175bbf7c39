"""Formulas, errors and far-away cells in workbooks."""

import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest

from chefboost_like.errors import TableError
from chefboost_like.table.read import content
from chefboost_like.table.read.source import as_table

ROWS = [["kind", "x", "y"], ["a", 1, 5], ["b", 2, 7], ["a", 4, 6]]
VALUES = {"kind": ["a", "b", "a"], "x": [1, 2, 4], "y": [5, 7, 6]}
SHEET = "xl/worksheets/sheet1.xml"


def xlsx(**cells):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    for name, value in cells.items():
        book.active[name] = value
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            packing = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            archive.writestr(name, text, packing)
    return file.getvalue()


def parts_of(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def edited(data, pattern, new):
    parts = parts_of(data)
    parts[SHEET], count = re.subn(pattern, new, parts[SHEET])
    assert count
    return zipped(parts)


def ods_text(text):
    return (
        f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    )


def ods(more):
    rows = "".join(f"<table:table-row>{''.join(map(ods_text, r))}</table:table-row>" for r in ROWS)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sheet = f'<table:table table:name="Data">{rows}{more}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def far_ods(text):
    return ods(
        '<table:table-row table:number-rows-repeated="1048571"><table:table-cell/>'
        '</table:table-row><table:table-row><table:table-cell table:number-columns-repeated="999"/>'
        f"{ods_text(text)}</table:table-row>"
    )


@pytest.mark.parametrize("stored", ["<v />", "", "<v>0</v>"])
def test_a_formula_with_no_stored_value_is_named(tables, stored):
    data = edited(xlsx(B3="=1+1"), "<v ?/>|<v></v>", stored)
    with pytest.raises(TableError, match="cell B3 holds a formula"):
        tables.learn(data)
    with pytest.raises(TableError, match="cell B3 holds a formula"):
        tables.score(data, tables.learn(xlsx()).schema)


def test_an_ods_formula_with_no_stored_value_is_named(tables):
    row = f'<table:table-row>{ods_text("b")}<table:table-cell table:formula="of:=1+1"/>'
    with pytest.raises(TableError, match="cell B5 holds a formula"):
        tables.learn(ods(f"{row}{ods_text(8)}</table:table-row>"))


def test_formulas_that_were_calculated_are_read(tables):
    cell = r'<c r="B3".*?</c>'
    assert tables.read(edited(xlsx(), cell, '<c r="B3"><f>1+1</f><v>2</v></c>')) == VALUES
    empty = edited(xlsx(), cell, '<c r="B3" t="str"><f>""</f><v></v></c>')
    assert tables.read(empty)["x"] == [1, None, 4]


def test_a_formula_that_the_model_does_not_need_is_no_fault(tables):
    scored = tables.score(xlsx(D1="double", D2="=2*B2"), tables.learn(xlsx()).schema)
    assert scored["x"] == VALUES["x"]


def test_error_cells_read_as_they_do_from_csv(tables):
    as_csv = tables.read("kind,x,y\n#N/A,1,5\nb,#DIV/0!,7\na,4,6\n")
    assert tables.read(xlsx(A2="#N/A", B3="#DIV/0!")) == as_csv
    with pytest.raises(TableError, match=r"row 3: '#NAME\?'"):
        tables.score(xlsx(B3="#NAME?"), tables.learn(xlsx()).schema)


def test_a_far_away_space_is_not_part_of_the_table(tables):
    # This rectangle is beyond what calamine would load at all.
    data = xlsx(XFD1048576=" ")
    assert tables.read(data) == tables.read(far_ods("<text:s/>")) == VALUES
    parts = parts_of(edited(data, r'(<c r="XFD1048576").*?</c>', r'\1 t="s"><v>0</v></c>'))
    parts["xl/sharedStrings.xml"] = '<sst><si><t xml:space="preserve"> </t></si></sst>'
    assert tables.read(zipped(parts)) == VALUES


def test_far_away_formatting_and_huge_merges_add_no_rows(tables):
    more = '<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    merges = '<mergeCells><mergeCell ref="A4:A1048576"/><mergeCell ref="E1:XFD9999"/></mergeCells>'
    assert tables.read(edited(xlsx(), "</sheetData>", more + merges)) == VALUES


def test_an_ods_cell_merged_down_a_column_stands_for_each_row(tables):
    merged = ods_text("c").replace(">", ' table:number-rows-spanned="2">', 1)
    firsts = (merged, "<table:covered-table-cell/>")
    rows = (f"<table:table-row>{first}{ods_text(8) * 2}</table:table-row>" for first in firsts)
    assert tables.read(ods("".join(rows)))["kind"] == ["a", "b", "a", "c", "c"]


def test_tags_may_have_a_namespace_prefix(tables):
    data = edited(xlsx(B3="=1+1", XFD1048576=" "), "<(/?)(?=[a-z])", r"<\1x:")
    with pytest.raises(TableError, match="cell B3 holds a formula"):
        tables.learn(edited(data, "xmlns=", "xmlns:x="))


def test_a_far_away_value_is_refused_by_name(tables):
    with pytest.raises(TableError, match=r"as far as AZ1048576.*limit"):
        tables.learn(xlsx(AZ1048576="x"))
    with pytest.raises(TableError, match=r"as far as ALL1048576.*limit"):
        tables.learn(far_ods("x"))


def test_a_workbook_that_unpacks_too_far_is_refused(tables, monkeypatch):
    monkeypatch.setattr(content, "FREELY_UNPACKED_BYTES", 100_000)
    with pytest.raises(TableError, match="limit of 250 times its size"):
        tables.learn(edited(xlsx(), "</sheetData>", " " * 5_000_000 + "</sheetData>"))


def test_an_empty_row_between_others_is_scored(tables):
    data = xlsx(A6="b", B6=9, A9=" ")
    assert tables.score(data, tables.learn(xlsx()).schema)["x"] == [1, 2, 4, None, 9]
    assert len(as_table(tables.save(data))) == 4


def sheet_of(rows, code="General"):
    """A workbook in which the first column has this number format."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.number_format = code
    book.save(file := io.BytesIO())
    return file.getvalue()


AMOUNTS = [["x", "y"], [None, 4], [5, 1], [70.5, 2], [150, 3]]


@pytest.mark.parametrize(
    ("code", "unit"),
    [
        ("General", ""),
        ("#,##0.00;[Red]-#,##0.00", ""),
        ("0.00E+00", ""),
        ("# ?/?", ""),
        ("000-0000", ""),
        ("[$-409]0.0", ""),
        ('0"%"', ""),
        (r"0\%", ""),
        ('#,##0,"K"', ""),
        ("0%", "%"),
        ("0.00%", "%"),
        (r"[Blue]+0.0\ %;-0.0\ %", "%"),
        ('"$"#,##0', "$"),
        ("$#,##0.00", "$"),
        (r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$"),
        ("[$¥-411]#,##0", "¥"),
        (r"#,##0.00\ [$€-407]", "€"),
        (r"_-* #,##0\ _€_-", ""),
        (r"[$CHF]\ #,##0", "CHF"),
        ('0.0" kg"', "kg"),
    ],
)
def test_a_column_has_the_unit_that_its_format_shows(tables, code, unit):
    data = sheet_of(AMOUNTS, code)
    assert [column.unit for column in tables.learn(data).schema.columns] == [unit]
    assert tables.read(data)["x"] == [None, 5, 70.5, 150]


@pytest.mark.parametrize(("code", "unit"), [("[$¥-411]#,##0", "¥"), ("0%", "%")])
def test_a_cell_formatted_in_another_unit_is_refused(tables, code, unit):
    schema = tables.learn("x,y\n$5,1\n$70,2\n$150,3\n").schema
    with pytest.raises(TableError, match=rf"row 3: .* is in {unit}, but .* trained on \$"):
        tables.score(sheet_of(AMOUNTS, code), schema)
    for same in ("[$USD] 0", "General"):
        assert tables.score(sheet_of(AMOUNTS, same), schema)["x"] == [None, 5, 70.5, 150]


def test_text_in_another_unit_than_the_format_is_refused(tables):
    schema = tables.learn(sheet_of(AMOUNTS, '"$"0')).schema
    with pytest.raises(TableError, match=r"is in ¥, but the model was trained on \$"):
        tables.score("x\n¥150\n", schema)
    with pytest.raises(TableError, match=r"row 6: .* is in ¥, but others are in \$"):
        tables.learn(sheet_of([*AMOUNTS, ["¥9", 1]], '"$"0'))


@pytest.mark.parametrize("largest", [1.5, 12])
def test_percent_cells_and_percent_text_score_alike(tables, largest):
    data = sheet_of([["x", "y"], [0.05, 1], [0.4, 2], [largest, 3]], "0%")
    schema = tables.learn(data).schema
    assert tables.score("x\n3%\n", schema)["x"] == [0.03]
    assert tables.score("x\n1200%\n", schema)["x"] == [12]
    small = tables.learn("x,y\n1%,1\n2%,2\n3%,3\n").schema
    assert tables.score(data, small)["x"] == [0.05, 0.4, largest]


def test_a_bare_number_among_percent_cells_is_not_taken_for_a_percent(tables):
    data = sheet_of([["x", "y"], [0.05, 1], [45, 2], [0.4, 3]], "0%")
    schema = tables.learn("x,y\n5%,1\n45%,2\n40%,3\n").schema
    with pytest.raises(TableError, match=r"row 3: .* would be 4500%"):
        tables.score(edited(data, r'(r="A3") s="\d+"', r"\1"), schema)


def folder_of(*workbooks):
    Path("months").mkdir()
    for number, data in enumerate(workbooks):
        Path(f"months/{number}.xlsx").write_bytes(data)
    return as_table("months")


def test_the_workbooks_of_a_folder_must_show_one_currency():
    with pytest.raises(TableError, match=r"months has column 'x' in .*\$.*¥"):
        folder_of(sheet_of(AMOUNTS), sheet_of(AMOUNTS, '"$"0'), sheet_of(AMOUNTS, '"¥"0'))


@pytest.mark.parametrize(
    ("first", "second", "unit"), [("General", '"$"0', "$"), ("0%", "0%", "%"), ("0%", "0", "")]
)
def test_a_folder_has_the_unit_of_its_workbooks(first, second, unit):
    other_case = [["X", "y"], *AMOUNTS[1:]]
    assert folder_of(sheet_of(AMOUNTS, first), sheet_of(other_case, second)).units["x"] == unit


def test_a_formula_in_an_ignored_column_is_no_fault(tables):
    data = xlsx(D1="double", D2="=2*B2")
    assert tables.read(data, target="y", ignore=["double"])["x"] == VALUES["x"]
    with pytest.raises(TableError, match="cell D2 holds a formula"):
        tables.learn(data, target="y")


def test_a_formula_in_the_target_does_not_stop_scoring(tables):
    assert tables.score(xlsx(C3="=1+1"), tables.learn(xlsx()).schema)["x"] == VALUES["x"]


def test_a_formula_in_a_column_with_no_name_is_named(tables):
    with pytest.raises(TableError, match="cell E3 holds a formula"):
        tables.learn(xlsx(E3="=1+1", F1="z", F2=1, F3=2, F4=5))


def test_a_formula_in_the_header_is_named(tables):
    with pytest.raises(TableError, match="cell B1 holds a formula"):
        tables.learn(xlsx(B1='="x"'))


def test_a_formula_in_a_later_file_is_named(tmp_path):
    (tmp_path / "1.csv").write_text("kind,x,y\na,1,2\n")
    (tmp_path / "2.xlsx").write_bytes(xlsx(A3='="b"'))
    with pytest.raises(TableError, match=r"2\.xlsx.*cell A3 holds a formula"):
        as_table(tmp_path).cells_of("kind")


@pytest.mark.parametrize("stored", ["<v />", "<v>0</v>"])
@pytest.mark.parametrize("middle", ["=SUM($B$2:$B$4)", "=AVERAGE(B2:B4)", None])
def test_a_row_of_totals_needs_no_stored_values(tables, middle, stored):
    data = edited(xlsx(A5="Total", B5=middle, C5="=SUM(C2:C4)"), "<v ?/>|<v></v>", stored)
    assert tables.read(data) == VALUES


def test_a_row_of_totals_may_add_up_ignored_formulas(tables):
    rows = [["ab"[i % 2], "=2*D2", "=3*D2", i * i + 3] for i in range(9)]
    total = ["Total", "=SUM(B2:B10)", "=SUM(C2:C10)", "=SUM(D1:D10)"]
    data = sheet_of([["kind", "f", "g", "y"], *rows, total])
    assert tables.read(data, ignore=["f", "g"])["y"] == [row[3] for row in rows]


@pytest.mark.parametrize("formula", ["=SUM(B2:B4)", "=SUM(C2:C4)*2", "=SUM(C2:C5)", "=SUM(C2:C2)"])
def test_any_other_formula_in_the_last_row_is_named(tables, formula):
    with pytest.raises(TableError, match="cell C5 holds a formula"):
        tables.learn(xlsx(A5="b", B5=3, C5=formula))
