"""Whether a column of text holds numbers, dates, levels or identifiers."""

import re
from typing import Any

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import canonical, number_readings
from chefboost_like.table import bulk
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import Quantity, Survey, is_filled, readings_of
from chefboost_like.table.infer.quantities import is_whole
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Cells, Table

_SAMPLE = 200
_FEW_CODES = 20
_LONG = 10**15  # a float keeps every digit of the whole numbers below this
_CODE = r"^\s*(0[0-9]+|[+-]?[0-9]{16,})\s*$"
_IS_CODE = re.compile(_CODE).match
_WITH_UNIT = re.compile(r"(.*\d)(\s?)(°[CF]?|[^\W\d_]{1,6}(?:/[^\W\d_]{1,3})?)")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(ticket|row_?names?|index|unnamed: \d+|)$"
    r"|^(row|ticket|serial|record|case)[\W_]?(id|no|num|number)\.?$)|[a-z]I[dD]$"
)


def survey_text(distinct: Distinct, forced: bool) -> Survey | None:
    """The column read as numbers or as dates, whichever fits more of it."""
    sample = distinct.sample(_SAMPLE)
    if not forced and all(isinstance(value, bool | np.bool_) for value in sample):
        return None
    worded = [value for value in sample if not number_readings(value)]
    numbers = sum(is_filled(number_readings(value)) for value in sample) if sample != worded else 0
    dates = sum(is_filled(readings_of("date", value)) for value in worded if _has_digit(value))
    unit = _shared_unit(worded) if worded and not dates else ""
    if not (numbers or dates or unit or forced):
        return None
    kind: Quantity = "date" if dates > numbers else "number"
    return Survey.of(Column("", kind, unit=unit), distinct)


def _has_digit(value: Any) -> bool:
    return any(map(str.isdigit, str(value)[:40]))


def _shared_unit(worded: list[Any]) -> str:
    """The text after every number, as in "12 kg". A few such values are better off as levels."""
    units = set()
    spaced = True
    for value in worded if len(worded) > _FEW_CODES // 2 else ():
        match = _WITH_UNIT.fullmatch(str(value).strip()[:60])
        if not match or not number_readings(match[1]):
            return ""
        units.add(match[3])
        spaced = spaced and bool(match[2])
    return units.pop() if len(units) == 1 and (spaced or len(worded) > _FEW_CODES) else ""


def holds_codes(survey: Survey) -> bool:
    """Whether numbers would lose text: leading zeros, or the end of a long run of digits."""
    if survey.kind != "number":
        return False
    texts = [
        str(v) for v, filled in zip(survey.distinct.values, survey.filled, strict=True) if filled
    ]
    return any(map(_IS_CODE, texts)) and not any("." in text or "," in text for text in texts)


def text_holds_codes(text: Any, values: Floats) -> bool:
    """`holds_codes` for a column that was read in bulk."""
    return is_whole(values) and bulk.matches(text, _CODE) and not bulk.matches(text, "[.,]")


def is_too_long(cells: Cells, values: Floats) -> bool:
    """Whether stored whole numbers have more digits than a float keeps."""
    return cells.dtype.kind in "iu" and bool((np.abs(values) >= _LONG).any())


def is_mostly_quantities(survey: Survey) -> bool:
    """Whether the text that is no number or date is a slip, rather than what the column holds."""
    values = survey.distinct.values
    words = [
        str(value).strip() for value, stray in zip(values, survey.strays, strict=True) if stray
    ]
    quantities = sum(survey.finite)  # among words, "Inf" is one more word
    if survey.kind == "date":
        # Seasons such as 2011-12 look like months only by chance.
        full = [len(str(value)) > 7 for value in values]
        return int(np.count_nonzero(np.logical_and(full, survey.filled))) > len(words)
    lettered = sum(word[0].isalpha() and _has_digit(word) for word in words)
    return quantities > len(words) and lettered < max(5, quantities / 50)  # not 250, V57, E88...


def is_short_code_list(survey: Survey) -> bool:
    """Whether a few repeated numbers and words form one scale, such as 1, 2, 3, 4, 5more."""
    counts, codes = survey.distinct.counts, sum(survey.filled)
    number_rows, word_rows = counts[survey.filled].sum(), counts[survey.strays]
    if survey.kind == "date" or codes > _FEW_CODES or number_rows < 2 * codes:
        return False
    words = [
        str(v) for v, stray in zip(survey.distinct.values, survey.strays, strict=True) if stray
    ]
    halves = np.array([2 * min(found.values()) for found in survey.readings if found])
    common = 100 * word_rows.sum() >= number_rows or all(map(_has_digit, words))
    repeated = word_rows.max() > 1 and common
    return bool(repeated) and is_whole(halves)


def stray_text(table: Table, name: str, survey: Survey, advice: str) -> TableError:
    row = survey.distinct.first_row(survey.strays)
    others = int(survey.distinct.counts[survey.strays].sum()) - 1
    problem = f"is not a {survey.kind}, unlike most of the column"
    return table.fault(name, row, f"{problem}{f' ({others:,} more too)' * bool(others)}. {advice}")


def is_identifier_text(distinct: Distinct, only_column: bool) -> bool:
    """Whether nearly every row has its own text, so that no rule could carry over to new rows."""
    if len(distinct) < 9:
        return False
    counts = distinct.counts
    commonest = int(counts.argmax())
    blank = canonical(distinct.uniques[commonest : commonest + 1].tolist()[0]) is None
    rows = int(counts.sum()) - int(counts[commonest]) * blank
    return rows >= (30 if only_column else 10) and len(distinct) - blank >= 0.95 * rows


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name.strip()))


def is_identifier_number(name: str, values: Floats) -> bool:
    if len(values) < 3 or not has_identifier_name(name) or not is_whole(values):
        return False
    present = values[~np.isnan(values)]
    return len(np.unique(present)) == len(present) > 2
