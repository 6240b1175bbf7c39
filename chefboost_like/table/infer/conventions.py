"""Which decimal mark or date order a column follows, where a cell could be read in two ways."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from chefboost_like.arrays import Floats
from chefboost_like.runtime import cells
from chefboost_like.runtime.cells import Readings
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table

type Quantity = Literal["number", "date"]

_NEIGHBOUR_ROWS = 200
# These patterns mean the same to Python and to Arrow.
SHORT_WHOLE = r"^[^0-9.,]*[0-9]{1,3}[^0-9.,]*$"
LONG_WHOLE = r"^[^0-9.,]*[0-9]{4,}[^0-9.,]*$"
UNROUNDED = r"\.[0-9][0-9][1-9]"
_PROBLEMS = {
    "number": "is ambiguous: its mark may be the decimal mark or may separate thousands. "
    "Give --decimal . or --decimal , to say which is the decimal mark.",
    "date": "is ambiguous: day and month cannot be told apart. "
    "Give --date-order dmy, mdy or ymd to say which comes first.",
}


@dataclass(frozen=True, eq=False)
class Survey:
    """Every way to read each distinct value of a column as a number, or as a date."""

    kind: Quantity
    distinct: Distinct
    readings: list[Readings]

    @classmethod
    def of(cls, column: Column, distinct: Distinct) -> Survey:
        """The values as this column would read them."""
        kind: Quantity = "date" if column.kind == "date" else "number"
        settings = column.to_json()
        found = [
            cells.quantity_readings(settings, value if held else None)
            for value, held in zip(distinct.values, distinct.held, strict=True)
        ]
        return cls(kind, distinct, found)

    @cached_property
    def strays(self) -> list[bool]:
        return [not found for found in self.readings]

    @cached_property
    def filled(self) -> list[bool]:
        """Whether each value is a number or date, and so neither a gap nor stray text."""
        return list(map(is_filled, self.readings))

    @cached_property
    def finite(self) -> list[bool]:
        return [any(map(math.isfinite, found.values())) for found in self.readings]

    @cached_property
    def ambiguous(self) -> list[bool]:
        return list(map(cells.is_ambiguous, self.readings))

    def units(self) -> list[str]:
        """The unit that each value is written in."""
        pairs = zip(self.distinct.values, self.filled, strict=True)
        return [cells.unit_of(value) if filled else "" for value, filled in pairs]

    def values(self, convention: str) -> Floats:
        """Each row's float, with NaN for gaps and stray text."""
        chosen = [cells.choose(found, convention) for found in self.readings]
        return self.distinct.spread(chosen, None, float)


def readings_of(kind: Quantity, value: Any) -> Readings:
    return cells.quantity_readings({"kind": kind}, value)


def is_filled(readings: Readings) -> bool:
    return any(value == value for value in readings.values())


def settle(table: Table, name: str, survey: Survey, model: Column | None = None) -> str:
    """The convention for a column's ambiguous cells; "" if there is no need or sign of one.

    In training, the other cells decide. In scoring the model decides, so that a row's score cannot
    depend on its batch: other cells only fill in where the model cannot say, or else stop the run.
    """
    given = table.format.date_order if survey.kind == "date" else table.format.decimal
    if not any(survey.ambiguous):
        return given or ("" if model else shown(survey.readings))
    texts = [
        text for text, flag in zip(survey.distinct.values, survey.ambiguous, strict=True) if flag
    ]
    chosen = given or _infer(table, survey, texts, model)
    doubtful = [
        flag and chosen not in found
        for flag, found in zip(survey.ambiguous, survey.readings, strict=True)
    ]
    if any(doubtful):
        raise table.fault(name, survey.distinct.first_row(doubtful), _PROBLEMS[survey.kind])
    return chosen


def _infer(table: Table, survey: Survey, texts: Sequence[str], model: Column | None) -> str:
    possible = _possible(survey.readings)
    if not possible:
        return ""
    sign = shown(survey.readings, texts) or neighbours_show(table, survey.kind)
    column = (model or Column("", survey.kind)).to_json()
    usual = {_usual(column, text, table.separator, model is None) for text in texts}
    if survey.kind == "number" and usual == {"."} and any("." in text for text in texts):
        written = [cell for cell in survey.distinct.values if isinstance(cell, str)]
        if may_group_thousands(
            lambda pattern: any(map(re.compile(pattern).search, written)), model
        ):
            return sign
    if model and usual != {""}:
        agreed = (usual | {sign}) - {""} if sign else usual
        return max(agreed) if len(agreed) == 1 and agreed <= possible else ""
    return sign or (max(usual) if len(usual) == 1 and usual <= possible else "")


def may_group_thousands(matches: Callable[[str], bool], model: Column | None) -> bool:
    """Whether a column gives reason to doubt that its 1.200 has a decimal point.

    `matches` says whether any cell matches a pattern.
    """
    if model and ("." in model.marks or model.largest < 1000):
        return False
    if matches(LONG_WHOLE):  # 1200 shows that thousands are not set apart
        return False
    # A model here knows only whole numbers. Three fixed decimals would give 800.000 for 800, and
    # would not all end in 0.
    return bool(model) or matches(SHORT_WHOLE) or not matches(UNROUNDED)


def _usual(column: dict[str, Any], text: str, separator: str, training: bool) -> str:
    """The convention that holds for this text when nothing else in the file speaks."""
    if column["kind"] == "number":
        mark = "," if "," in text or "，" in text else "."
        # Separators other than the comma are used where the comma is the decimal mark.
        foreign = separator == ";" or (mark == "," and (training or separator in ("\t", "|")))
        if foreign and mark not in column.get("marks", ""):
            return ""
    return cells.usual_convention(column, text)


def _possible(readings: Iterable[Readings]) -> set[str]:
    """The conventions under which every value can be read."""
    kinds = {frozenset(found) for found in readings if found}
    return set(frozenset.intersection(*kinds)) if kinds else set()


def shown(readings: Iterable[Readings], texts: Sequence[str] = ()) -> str:
    """The one convention that the values allow, if there is just one."""
    possible = _possible(readings)
    if len(possible) == 2 and not any("-" in text[:3] for text in texts):
        possible.discard("ymd")  # 15/01/24 is not written for a day in 2015
    return possible.pop() if len(possible) == 1 else ""


def neighbours_show(table: Table, kind: Quantity) -> str:
    """The convention that the first rows of the table's other columns agree on."""
    if kind not in table.memo:
        signs = {_column_shows(column[:_NEIGHBOUR_ROWS], kind) for column in table.cells} - {""}
        table.memo[kind] = signs.pop() if len(signs) == 1 else ""
    return table.memo[kind]


def _column_shows(column: Any, kind: Quantity) -> str:
    if column.dtype.kind not in "OU":
        return ""
    readings = []
    texts = list({cell for cell in column.tolist() if isinstance(cell, str)})
    for text in texts:
        readings.append(readings_of(kind, text))
        if not readings[-1]:
            return ""
    return shown(readings, texts)
