"""What must be done to the XML in an .xlsx or .ods file before calamine reads it.

calamine gives a formula that was never calculated as an empty cell, so such cells are given the
text `UNCALCULATED`, followed by the formula. It also holds every cell from the first value to the
last, so far-away cells that hold only spaces are emptied, and a sheet that is still too large is
refused. It gives no number formats, so those are looked up here.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from chefboost_like.errors import TableError
from chefboost_like.table.options import MAX_SPARSE_SHEET_CELLS
from chefboost_like.table.read.content import ZIP, check_unpacking

UNCALCULATED = "#UNCALCULATED!"

_SPARSE = 50  # cells of a sheet's rectangle for each stored one; real tables have under 10
_LETTERS = 26
_PERCENT_FORMATS = frozendict({"9": "0%", "10": "0.00%"})  # built in, so files do not list them
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
    *(EOFError, KeyError, OSError, RuntimeError, ValueError),
)

type Extent = tuple[int, int]  # the last row and column that hold a value, counted from 1
type Merge = tuple[tuple[int, int], tuple[int, int]]  # two corners, each a row and column from 0


class Prepared(NamedTuple):
    data: bytes  # the workbook for calamine
    oversized: dict[str, Extent]  # the sheets that are too large for it to load
    merges: list[list[Merge]] | None = None  # of each .ods sheet, which calamine cannot list
    sheets: Mapping[str, bytes] = frozendict()  # the XML of each .xlsx sheet
    formats: Mapping[bytes, str] = frozendict()  # the number format of each .xlsx style


def prepared(data: bytes, origin: str) -> Prepared:
    if not data.startswith(ZIP):
        return Prepared(data, {})
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacking(len(data), sum(part.file_size for part in archive.infolist()), origin)
            if "content.xml" in archive.namelist():
                changed, merges = _prepared_ods(archive, origin)
                return Prepared(_with_parts(data, archive, changed), {}, merges)
            return _prepared_xlsx(data, archive)
    except TableError:
        raise
    except _DAMAGE as error:
        raise damaged(origin, error) from None


def damaged(origin: str, error: Exception) -> TableError:
    return TableError(f"{origin} is not a table, or is a damaged workbook: {error}")


def too_large(origin: str, extent: Extent) -> TableError:
    return TableError(
        f"{origin} has values as far as {cell_name(*extent)}. The limit for a sheet that is "
        f"nearly empty is {MAX_SPARSE_SHEET_CELLS:,} cells. Delete the cells outside the table."
    )


def cell_name(row: int, column: int) -> str:
    """Such as C7, from a row and a column that count from 1."""
    letters = ""
    while column:
        column, letter = divmod(column - 1, _LETTERS)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * _LETTERS + letter - ord("A") + 1, letters, 0)


def _with_parts(data: bytes, archive: zipfile.ZipFile, changed: dict[str, bytes]) -> bytes:
    if not changed:
        return data
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, changed.get(name) or archive.read(name))
    return saved.getvalue()


def _is_sparse(extent: Extent, stored: int) -> bool:
    return extent[0] * extent[1] > _SPARSE * stored


def _is_too_large(extent: Extent, stored: int) -> bool:
    return _is_sparse(extent, stored) and extent[0] * extent[1] > MAX_SPARSE_SHEET_CELLS


def _prepared_xlsx(data: bytes, archive: zipfile.ZipFile) -> Prepared:
    if "xl/workbook.xml" not in archive.namelist():
        return Prepared(data, {})
    changed: dict[str, bytes] = {}
    oversized: dict[str, Extent] = {}
    sheets: dict[str, bytes] = {}
    book = archive.read("xl/workbook.xml")
    awaits_calculation = re.search(rb'fullCalcOnLoad="(1|true)"', book) is not None
    blank_strings = cache(lambda: _blank_strings(archive))
    for name, part in _sheet_parts(archive, book):
        original = archive.read(part)
        sheet = _SheetXml(original)
        sheet.mark_uncalculated(awaits_calculation)
        if _is_sparse(sheet.rough_extent(), sheet.stored()):
            sheet.drop_blank_cells(blank_strings())
            extent = sheet.extent()
            if _is_too_large(extent, sheet.stored()):
                oversized[name] = extent
        if sheet.xml != original:
            changed[part] = sheet.xml
        sheets[name] = sheet.xml
    data = _with_parts(data, archive, changed)
    return Prepared(data, oversized, sheets=sheets, formats=_number_formats(archive))


def _number_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    listed = styles.iterfind("{*}numFmts/*")
    codes = _PERCENT_FORMATS | {x.get("numFmtId", ""): x.get("formatCode", "") for x in listed}
    return {
        b"%d" % index: codes.get(style.get("numFmtId", ""), "")
        for index, style in enumerate(styles.iterfind("{*}cellXfs/*"))
    }


def formats_of(book: Prepared, sheet: str, cells: list[str]) -> Iterator[str]:
    """The number format of each of these cells, which are named in the sheet's own order."""
    xml = book.sheets.get(sheet, b"")
    position = 0
    for cell in cells:
        found = xml.find(b' r="%b"' % cell.encode(), position)
        position = max(position, found)
        tag = xml[xml.rfind(b"<", 0, found) : xml.find(b">", found)] if found >= 0 else b""
        style = re.search(rb' s="(\d+)"', tag)
        yield book.formats.get(style[1] if style else b"0", "")


def _sheet_parts(archive: zipfile.ZipFile, book: bytes) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the file in the archive that holds its cells."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {part.lower(): part for part in archive.namelist()}
    for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        path = str(PurePosixPath("xl", targets.get(link, ""))).lstrip("/").lower()
        if path in parts:
            yield sheet.get("name", ""), parts[path]


def _blank_strings(archive: zipfile.ZipFile) -> set[bytes]:
    """The numbers of the shared texts that hold only spaces."""
    if "xl/sharedStrings.xml" not in archive.namelist():
        return set()
    texts = ElementTree.fromstring(archive.read("xl/sharedStrings.xml"))
    return {
        b"%d" % index for index, text in enumerate(texts) if not "".join(text.itertext()).strip()
    }


def _text_in(xml: bytes) -> bytes:
    return re.sub(rb"<[^>]*>", b"", xml).replace("\u00a0".encode(), b"").strip()


class _SheetXml:
    """An .xlsx sheet. Patterns search it many times faster than an XML parser would walk it."""

    def __init__(self, xml: bytes) -> None:
        self.xml = xml
        found = re.search(rb"<(\w+:)?sheetData", xml)
        self._prefix = (found and found[1]) or b""

    def _tags(self, text: bytes) -> bytes:
        """The text with this sheet's namespace prefix in place of each @."""
        return text.replace(b"@", self._prefix)

    def _cells(self, content: bytes = rb".*?") -> re.Pattern[bytes]:
        """Matches a cell that has content. Its groups are the attributes and the content."""
        return re.compile(self._tags(rb"<@c( [^>]*+|)(?<!/)>(%b)</@c>" % content), re.DOTALL)

    def stored(self) -> int:
        return self.xml.count(self._tags(b"</@c>"))

    def mark_uncalculated(self, awaits_calculation: bool) -> None:
        if not re.search(self._tags(rb"<@f[ >/]"), self.xml):
            return
        formula = rb"\s*<@f\b[^>]*+(?:(?<=/)>|>[^<]*</@f>)\s*"
        unsolved = rb"<@v\s*/>|<@v></@v>|"
        # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate on opening.
        if awaits_calculation and not self._cells(formula + rb"<@v>(?!0?<).*?").search(self.xml):
            unsolved += rb"<@v>0</@v>|"
        self.xml = self._cells(rb"%b(%b)\s*" % (formula, unsolved)).sub(self._marked, self.xml)

    def _marked(self, cell: re.Match[bytes]) -> bytes:
        attributes, content, value = cell.groups()
        if value and b't="str"' in attributes:  # calculated, and the result is empty text
            return cell[0]
        attributes = re.sub(rb' t="\w*"', b"", attributes)
        marked = self._tags(b'<@c%b t="inlineStr"><@is><@t>%b</@t></@is></@c>')
        return marked % (attributes, UNCALCULATED.encode() + _text_in(content.removesuffix(value)))

    def rough_extent(self) -> Extent:
        """At least the extent, found without a look at each cell of a narrow sheet."""
        last = max(self.xml.rfind(self._tags(b"<@row ")), 0)
        row = re.compile(rb' r="[A-Z]*(\d+)"').search(self.xml, last)
        far_columns = set(re.findall(rb' r="([A-Z]{2,3})', self.xml))
        return int(row[1]) if row else 0, max(map(_column_number, far_columns), default=_LETTERS)

    def drop_blank_cells(self, blank_strings: set[bytes]) -> None:
        def emptied(cell: re.Match[bytes]) -> bytes:
            attributes, content = cell.groups()
            text = _text_in(re.sub(self._tags(rb"<@f\b[^>]*>[^<]*"), b"", content))
            if text and not (b't="s"' in attributes and text in blank_strings):
                return cell[0]
            return self._tags(b"<@c%b/>") % re.sub(rb' t="\w*"', b"", attributes)

        self.xml = self._cells().sub(emptied, self.xml)

    def extent(self) -> Extent:
        places = re.findall(self._tags(rb'<@c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*+(?<!/)>'), self.xml)
        rows = (int(row) for _, row in places)
        columns = map(_column_number, {letters for letters, _ in places})
        return max(rows, default=0), max(columns, default=0)


_ODS_CELL = rb"<table:table-cell\b([^>]*+)"
_ODS_END = rb"</table:table-cell>"
_ODS_SPACES = rb"(?:\s|\xc2\xa0|</?text:(?:p|s|tab)\b[^>]*>)*+"
_ODS_BLANK = re.compile(rb"%b(?<!/)>%b%b" % (_ODS_CELL, _ODS_SPACES, _ODS_END))
_ODS_BARE = re.compile(rb"%b(?:(?<=/)>|>\s*%b)" % (_ODS_CELL, _ODS_END))
_ODS_TAG = re.compile(rb"<table:(table-row|(?:covered-)?table-cell)([ />][^<]*)")
_ODS_REPEAT = re.compile(rb' table:number-(?:rows|columns)-repeated="(\d+)"')
_ODS_SHEET = re.compile(rb"<table:table[ >]")
_ODS_SPAN = re.compile(rb'table:number-rows-spanned="(\d+)"')
_ODS_WIDE = re.compile(rb'table:number-columns-spanned="(?!1")')
_ODS_LONG_REPEAT = re.compile(rb'-repeated="\d{3}')


def _prepared_ods(
    archive: zipfile.ZipFile, origin: str
) -> tuple[dict[str, bytes], list[list[Merge]]]:
    """calamine loads all sheets of an .ods file at once, so any that is too large is an error."""
    original = archive.read("content.xml")
    xml = original
    if b"table:formula=" in xml:
        xml = _ODS_BARE.sub(_marked_ods_cell, xml)
    if _ODS_LONG_REPEAT.search(xml):  # an empty stretch is stored as one cell or row, repeated
        xml = _ODS_BLANK.sub(_emptied_ods_cell, xml)
    merges = []
    for sheet in _ODS_SHEET.split(xml)[1:]:
        needs_walk = _ODS_LONG_REPEAT.search(sheet) or _ODS_SPAN.search(sheet)
        merges.append(_walk_ods_sheet(sheet, origin) if needs_walk else [])
    return ({} if xml == original else {"content.xml": xml}), merges


def _ods_cell(attributes: bytes, text: str = "") -> bytes:
    """A cell of text, or an empty one, that is repeated as the given attributes say."""
    repeat = _ODS_REPEAT.search(attributes)
    start = b"<table:table-cell" + (repeat[0] if repeat else b"")
    if not text:
        return start + b"/>"
    return b'%b office:value-type="string"><text:p>%b</text:p>%b' % (start, text.encode(), _ODS_END)


def _marked_ods_cell(cell: re.Match[bytes]) -> bytes:
    formula = re.search(rb'table:formula=(?:"(?:of:)?=([^"]*))?', cell[1])
    if formula and not re.search(rb"office:(\w+-)?value=", cell[1]):
        return _ods_cell(cell[1], UNCALCULATED + (formula[1] or b"").decode())
    return cell[0]


def _emptied_ods_cell(cell: re.Match[bytes]) -> bytes:
    has_value = re.search(rb'office:(\w+-)?value="\s*[^"\s]', cell[1])
    return cell[0] if has_value else _ods_cell(cell[1])


def _walk_ods_sheet(xml: bytes, origin: str) -> list[Merge]:
    """The cells that are merged down a column. A sheet that is too large is refused."""
    merges = []
    row = column = last_row = last_column = stored = 0
    for tag in _ODS_TAG.finditer(xml):
        kind, attributes = tag.groups()
        repeat = _ODS_REPEAT.search(attributes)
        times = int(repeat[1]) if repeat else 1
        if kind == b"table-row":
            row += times
            column = 0
            continue
        span = _ODS_SPAN.search(attributes)
        if span and not _ODS_WIDE.search(attributes):
            merges.append(((row - 1, column), (row + int(span[1]) - 2, column)))
        column += times
        if b"office:value-type" in attributes:
            last_row = row
            last_column = max(last_column, column)
            stored += 1
    if _is_too_large((last_row, last_column), stored):
        raise too_large(origin, (last_row, last_column))
    return merges
