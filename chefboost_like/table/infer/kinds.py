"""Whether a column of text holds numbers, dates, levels or identifiers."""

import re
from itertools import compress
from typing import Any

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import canonical, date_readings, number_readings
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.conventions import ColumnReadings, Quantity, is_filled
from chefboost_like.table.infer.quantities import CODE, is_whole
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table

IDENTIFIER_SHARE = 0.95  # distinct texts for each row; real identifiers have a few repeats
_IDENTIFIER_ROWS = 10  # in fewer rows, levels may all differ by chance
_LONE_IDENTIFIER_ROWS = 30  # more proof is asked before the only feature is dropped
_SAMPLE = 200  # distinct values, which show whether reading them all is worth the time
_FEW_CODES = 20  # so few distinct numbers do as well as levels
_FEWEST_LETTERED = 5  # so many codes such as V57 among numbers are no slips,
_LETTERED_SHARE = 0.02  # if they are also this share of the distinct numbers
_SLIP_SHARE = 0.01  # a word in fewer rows than this, for each row with a number, is a slip
_IS_CODE = re.compile(CODE).match
_WITH_UNIT = re.compile(r"(.*\d)(\s?)(°[CF]?|[^\W\d_]{1,6}(?:/[^\W\d_]{1,3})?)")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(ticket|row_?names?|index|unnamed: \d+|)$"
    r"|^(row|ticket|serial|record|case)[\W_]?(id|no|num|number)\.?$)|[a-z]I[dD]$"
)


def quantity_readings(distinct: Distinct, forced: bool) -> ColumnReadings | None:
    """The column read as numbers or as dates, whichever fits more of it."""
    sample = distinct.sample(_SAMPLE)
    if not forced and all(isinstance(value, bool | np.bool_) for value in sample):
        return None
    as_numbers = list(map(number_readings, sample))
    worded = [value for value, found in zip(sample, as_numbers, strict=True) if not found]
    numbers = sum(map(is_filled, as_numbers))
    dates = sum(is_filled(date_readings(value)) for value in worded if _has_digit(value))
    unit = _shared_unit(worded) if worded and not dates else ""
    if not (numbers or dates or unit or forced):
        return None
    kind: Quantity = "date" if dates > numbers else "number"
    return ColumnReadings.of(Column("", kind, unit=unit), distinct)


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


def holds_codes(readings: ColumnReadings) -> bool:
    """Whether numbers would lose text: leading zeros, or the end of a long run of digits."""
    if readings.kind != "number":
        return False
    texts = list(map(str, compress(readings.distinct.values, readings.filled)))
    return any(map(_IS_CODE, texts)) and not any("." in text or "," in text for text in texts)


def is_mostly_quantities(readings: ColumnReadings) -> bool:
    """Whether the text that is no number or date is a slip, rather than what the column holds."""
    values = readings.distinct.values
    words = [str(value).strip() for value in compress(values, readings.strays)]
    quantities = sum(readings.finite)  # among words, "Inf" is one more word
    if readings.kind == "date":
        # Seasons such as 2011-12 look like months only by chance.
        full = [len(str(value)) > 7 for value in values]
        return int(np.count_nonzero(np.logical_and(full, readings.filled))) > len(words)
    lettered = sum(word[0].isalpha() and _has_digit(word) for word in words)
    return quantities > len(words) and lettered < max(
        _FEWEST_LETTERED, _LETTERED_SHARE * quantities
    )


def is_short_code_list(readings: ColumnReadings) -> bool:
    """Whether a few repeated numbers and words form one scale, such as 1, 2, 3, 4, 5more."""
    counts = readings.distinct.counts
    codes = sum(readings.filled)
    number_rows = counts[readings.filled].sum()
    word_rows = counts[readings.strays]
    if readings.kind == "date" or codes > _FEW_CODES or number_rows < 2 * codes:
        return False
    words = compress(readings.distinct.values, readings.strays)
    halves = np.array([2 * min(found.values()) for found in readings.by_value if found])
    common = word_rows.sum() >= _SLIP_SHARE * number_rows or all(map(_has_digit, words))
    repeated = word_rows.max() > 1 and common
    return bool(repeated) and is_whole(halves)


def stray_text(table: Table, name: str, readings: ColumnReadings, advice: str) -> TableError:
    row = readings.distinct.first_row(readings.strays)
    others = int(readings.distinct.counts[readings.strays].sum()) - 1
    more = f" ({others:,} more too)" if others else ""
    problem = f"is not a {readings.kind}, unlike most of the column{more}. {advice}"
    return table.fault(name, row, problem)


def is_identifier_text(distinct: Distinct, alone: bool) -> bool:
    """Whether nearly every row has its own text, so that no rule could carry over to new rows."""
    if len(distinct) < IDENTIFIER_SHARE * _IDENTIFIER_ROWS:
        return False
    counts = distinct.counts
    commonest = int(counts.argmax())
    if canonical(distinct.uniques[commonest : commonest + 1].tolist()[0]) is None:
        counts = np.delete(counts, commonest)
    rows = int(counts.sum())
    fewest = _LONE_IDENTIFIER_ROWS if alone else _IDENTIFIER_ROWS
    return rows >= fewest and len(counts) >= IDENTIFIER_SHARE * rows


def name_words(name: str) -> list[str]:
    """The words of StoreNo, store_no or "Store no.", in lower case."""
    return [word.lower() for word in _NAME_WORD.findall(name)]


def has_word(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in name_words(name))


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name.strip()))


def is_identifier_number(name: str, values: Floats) -> bool:
    if not has_identifier_name(name) or not is_whole(values):
        return False
    present = values[~np.isnan(values)]
    return len(np.unique(present)) == len(present) > 2
