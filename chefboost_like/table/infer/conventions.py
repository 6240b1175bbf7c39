"""Which decimal mark or date order a column follows, where a cell could be read in two ways."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Literal

from chefboost_like.arrays import Floats
from chefboost_like.runtime import cells
from chefboost_like.runtime.cells import Readings
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table

type Quantity = Literal["number", "date"]

_NEIGHBOUR_ROWS = 200  # nearly always enough to hold a cell that has only one reading
_LEADING_ZERO = re.compile(r"\s*0[0-9]").match
_MONTH = re.compile(r"\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d").fullmatch
# These patterns mean the same to Python and to Arrow.
_WHOLE = r"^[^0-9.,]*[0-9]{%d,}[^0-9.,]*$"  # of at least so many digits
_BELOW_100 = r"^[^0-9]*[0-9]{1,2}\."
_ROUNDED = r"\.[0-9][0-9]0"
_UNROUNDED = r"\.[0-9][0-9][1-9]"
_PROBLEMS = frozendict(
    number="is ambiguous: its mark may be the decimal mark or may separate thousands. "
    "Give --decimal . or --decimal , to say which is the decimal mark.",
    date="is ambiguous: day and month cannot be told apart. "
    "Give --date-order dmy, mdy or ymd to say which comes first.",
)


@dataclass(frozen=True, eq=False)
class ColumnReadings:
    """Every way to read each distinct value of a column as a number, or as a date."""

    kind: Quantity
    distinct: Distinct
    by_value: list[Readings]

    @classmethod
    def of(cls, column: Column, distinct: Distinct) -> ColumnReadings:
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
        return [not found for found in self.by_value]

    @cached_property
    def filled(self) -> list[bool]:
        """Whether each value is a number or date, and so neither missing nor stray text."""
        return list(map(is_filled, self.by_value))

    @cached_property
    def finite(self) -> list[bool]:
        return [any(map(math.isfinite, found.values())) for found in self.by_value]

    @cached_property
    def ambiguous(self) -> list[bool]:
        return list(map(cells.is_ambiguous, self.by_value))

    @property
    def needs_convention(self) -> bool:
        """Whether a model must remember the convention. Dates such as 2024-01-31 need none."""
        if self.kind == "number" or any(self.ambiguous):
            return True
        return any(0 < len(found) < len(cells.ORDERS) for found in self.by_value)

    @cached_property
    def units(self) -> list[str]:
        """The unit that each value is written in."""
        pairs = zip(self.distinct.values, self.filled, strict=True)
        return [cells.unit_of(value) if filled else "" for value, filled in pairs]

    def values(self, convention: str) -> Floats:
        """Each row's float, with NaN for missing cells and stray text."""
        chosen = [cells.choose(found, convention) for found in self.by_value]
        return self.distinct.per_row(chosen, None, float)


def is_filled(readings: Readings) -> bool:
    return any(value == value for value in readings.values())


def settle(table: Table, name: str, readings: ColumnReadings, model: Column | None = None) -> str:
    """The convention for a column's ambiguous cells; "" if there is no need or sign of one.

    In training, the other cells decide. In scoring the model decides, so that a row's score cannot
    depend on its batch: other cells only fill in where the model cannot say, or else stop the run.
    """
    given = table.format.date_order if readings.kind == "date" else table.format.decimal
    if not any(readings.ambiguous):
        return given or ("" if model else shown(readings.by_value))
    texts = list(compress(readings.distinct.values, readings.ambiguous))
    chosen = given or _infer(table, readings, texts, model)
    doubtful = [
        flag and chosen not in found
        for flag, found in zip(readings.ambiguous, readings.by_value, strict=True)
    ]
    if any(doubtful):
        raise table.fault(name, readings.distinct.first_row(doubtful), _PROBLEMS[readings.kind])
    if not given:
        _check_each_separator(table, name, readings, model, chosen)
    return chosen


def _check_each_separator(
    table: Table, name: str, readings: ColumnReadings, model: Column | None, chosen: str
) -> None:
    """Files with different separators have different writers, so none speaks for another."""
    for files in table.by_separator:
        distinct = Distinct.of(files.cells_of(name))
        by_value = dict(zip(readings.distinct.values, readings.by_value, strict=True))
        own = ColumnReadings(
            readings.kind, distinct, [by_value.get(v, {}) for v in distinct.values]
        )
        if any(own.ambiguous) and settle(files, name, own, model) != chosen:
            raise files.fault(name, distinct.first_row(own.ambiguous), _PROBLEMS[own.kind])


def _infer(
    table: Table, readings: ColumnReadings, texts: Sequence[str], model: Column | None
) -> str:
    possible = _possible(readings.by_value)
    if not possible:
        return ""
    own_sign = shown(readings.by_value, texts)
    sign = own_sign or neighbours_show(table, readings.kind)
    if readings.kind == "number" and any("." in text for text in texts):
        written = [cell for cell in readings.distinct.values if isinstance(cell, str)]
        if may_group_thousands(
            table, lambda pattern: any(map(re.compile(pattern).search, written)), model
        ):
            return sign if sign == "," else own_sign
    column = (model or Column("", readings.kind)).to_json()
    usual = {_usual(column, text, table.separator, model is None) for text in texts}
    if model and usual != {""}:
        agreed = (usual | {sign}) - {""} if sign else usual
        return max(agreed) if len(agreed) == 1 and agreed <= possible else ""
    return sign or (max(usual) if len(usual) == 1 and usual <= possible else "")


def may_group_thousands(table: Table, matches: Callable[[str], bool], model: Column | None) -> bool:
    """Whether there is reason to doubt that a column's 1.200 has a decimal point.

    `matches` says whether any of its cells matches a pattern.
    """
    if model and "." in model.marks:
        return False
    # Beside 800, 1.234 is out of scale. And whatever writes 1.200 for 1.2 writes 80.000 for 80.
    if matches(_WHOLE % 2) and (matches(_ROUNDED) or (matches(_WHOLE % 3) and matches(_BELOW_100))):
        return True
    if neighbours_show(table, "number") == ".":
        return False
    if model:  # it knows only whole numbers
        return model.largest >= 1000
    if table.separator in ("", ","):
        return False
    # Money seldom has three decimals, and three decimals seldom all end in 0.
    return matches(_WHOLE % 1) or matches(cells.CURRENCY) or not matches(_UNROUNDED)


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
    if kind == "number" and (any(map(_LEADING_ZERO, texts)) or all(map(_MONTH, texts))):
        return ""  # 09.30 and 12.2024 are no amounts
    for text in texts:
        readings.append(cells.quantity_readings({"kind": kind}, text))
        if not readings[-1]:
            return ""
    return shown(readings, texts)
