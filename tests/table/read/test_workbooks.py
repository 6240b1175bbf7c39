"""Formulas, errors and far-away cells in workbooks."""

import io
import re
import zipfile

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
        tables.learn(ods(f"{row}</table:table-row>"))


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
