"""Whether a column holds times of day, durations, periods, or dates that are written as numbers.

Much else looks like them, so each form needs a sign: in the cells, their type or the column's name.
"""

import re
from collections.abc import Collection, Iterable
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.runtime import cells
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import periods
from chefboost_like.table.infer.conventions import Quantity
from chefboost_like.table.infer.kinds import has_identifier_name, has_word, name_words
from chefboost_like.table.infer.quantities import FIRST_ROWS, Parsed, is_whole, parse_as
from chefboost_like.table.schema import Column
from chefboost_like.table.table import Table
from chefboost_like.wording import quoted

_FIRST_VALUES = 20  # if none of so many is a time or a duration, the others are not read
_SHORT_SECONDS = 600  # where most values are shorter, a fraction of a second matters
_HOURS_OF_A_DAY = 12  # so many different hours, and none past 23, are hardly minutes
_DAYS_OF_A_MONTH = 31  # up to so many numbers in a row can be valid dates by chance
_EIGHT_DIGITS = 10_000_000
_LIKE_HOURS = re.compile(r"\s*-?\d+ ?[:：adhmpsADHMPS]")
_UNIT = re.compile(r"[a-zA-Z]+")
_FRACTION = re.compile(r"\.[0-9]*[1-9]")

# Words in a column's name. They say what its cells are, where the cells could be several things.
_CLOCK_WORDS = (
    "hour|clock|at|starts?|begin|ends?|opens?|opening|closes?|closing|dep|depart|departure|arr|"
    "arrive|arrival|pickup|dropoff|checkin|checkout|scheduled|kickoff|sunrise|sunset|slot"
)
_DURATION_WORDS = "duration|elapsed|length|runtime|lap|pace|split|spent|taken|wait|delay|total"
_SCORE_WORDS = "score|result|ratio|odds|verse"
_DATE_WORDS = (
    "time|date|day|datetime|timestamp|ts|dt|epoch|unix|unixtime|utc|dob|birthdate|birthday|"
    "created|updated|modified"
)
_AMOUNT_WORDS = f"{_DURATION_WORDS}|per|ns|us|cpu"
# The seconds since 1970 that a column must keep to, if its numbers are to be taken for dates.
_RECENT = np.array(["1980", "2100"], "datetime64[s]").astype(float)
_ANY_DAY = np.array(["1800", "10000"], "datetime64[s]").astype(float)  # 99991231 means "never"


def as_hours(table: Table, name: str, distinct: Distinct, forced: bool = False) -> Parsed | None:
    """The column as times of day or durations, if it holds them. `forced` allows stray text."""
    if not _may_hold_hours(distinct.sample(_FIRST_VALUES)):
        return None
    return _in_form(table, name, _hour_form(name, distinct.values, forced), forced)


def as_periods(table: Table, name: str, distinct: Distinct, forced: bool = False) -> Parsed | None:
    """The column as months or weeks, if it surely holds them. `forced` allows stray text."""
    if not periods.may_hold_periods(distinct.sample(_FIRST_VALUES)):
        return None
    form, doubt = periods.find_periods(name, distinct.values, forced)
    return None if doubt else _in_form(table, name, form, forced)


def with_form(table: Table, name: str, parsed: Parsed, forced: bool) -> Parsed:
    """A column that was read as numbers, or the durations or dates that those stand for."""
    form = ""
    if table.cells_of(name).dtype.kind == "m":
        form = "" if _needs_fractions(parsed.values) else "duration"
    elif parsed.kind == "number" and not forced:
        if periods.are_like_periods(parsed.values):
            return as_periods(table, name, Distinct.of(table.cells_of(name))) or parsed
        form = _date_form(name, parsed.values)
    return _in_form(table, name, form) or parsed


def _in_form(table: Table, name: str, form: str, forced: bool = False) -> Parsed | None:
    if not form:
        return None
    kind: Quantity = "date" if form in cells.FORMS["date"] else "number"
    parsed = parse_as(table, name, Column(name, kind, form=form, lenient=True))
    return parsed if forced or not misfits(parsed).any() else None


def misfits(parsed: Parsed) -> Flags:
    """The rows that speak against the form of their column: stray text, or unlikely dates."""
    found = np.zeros(len(parsed.values), bool)
    if parsed.kind == "date" and parsed.form not in cells.PERIODS:
        found = _outside(parsed.values, _ANY_DAY if parsed.form == "digits" else _RECENT)
    if parsed.readings:
        found |= parsed.readings.distinct.per_row(parsed.readings.strays, False, bool)
    return found


def stray_notes(name: str, texts: Collection[str]) -> list[str]:
    """Why a category that is mostly times, durations or periods was not read as that."""
    form = _hour_form(name, texts) if _may_hold_hours(texts) else ""
    strays = [text for text in texts if not cells.hour_readings(text, form)] if form else []
    if not strays:
        return periods.period_notes(name, texts)
    return [
        f"Column {quoted(name)} is read as levels, since {quoted(min(strays))} is not "
        f"{cells.FORM_NAMES[form]}. Name it with --numeric to read such cells as missing."
    ]


def _may_hold_hours(values: Iterable[Any]) -> bool:
    """A quick look at the first values, which spares most columns a full reading."""
    texts = [text for text in map(str, islice(values, _FIRST_VALUES)) if _LIKE_HOURS.match(text)]
    return bool(_seconds_by_text(texts, "time") or _seconds_by_text(texts, "duration"))


def _hour_form(name: str, values: Collection[Any], forced: bool = False) -> str:
    """The form that most of a column's distinct values have, or "" if that is in doubt."""
    texts = {text for text in map(cells.canonical, values) if text}
    texts = {text for text in texts if text.lower() not in cells.MISSING_WORDS}
    times = _seconds_by_text(texts, "time")
    durations = _seconds_by_text(texts, "duration")
    most = max(times, durations, key=len)
    if 2 * len(most) <= len(texts):
        return ""
    if any(map(_FRACTION.search, most)) and _are_short(np.array(list(most.values()))):
        return ""
    types = set(map(type, values))
    # 2:50:00 fits both forms, and is the same number of hours in each.
    is_timedelta = any(issubclass(kind, timedelta) for kind in types)
    says_duration = is_timedelta or has_word(name, _DURATION_WORDS)
    if len(durations) > len(times) or (len(durations) == len(times) and says_duration):
        return "duration" if _shows_duration(durations) else ""
    is_asked = forced and len(times) == len(texts)
    return "time" if is_asked or _shows_time(name, times) else ""


def _seconds_by_text(texts: Iterable[str], form: str) -> dict[str, float]:
    found = {text: cells.hour_readings(text, form) for text in texts}
    return {text: round(3600 * hours["."]) for text, hours in found.items() if hours}


def _needs_fractions(seconds: Floats) -> bool:
    """Whether too much would be lost with the fractions of a second, which no form keeps."""
    return not is_whole(seconds) and _are_short(seconds)


def _are_short(seconds: Floats) -> bool:
    return bool(np.nanmedian(np.abs(np.unique(seconds))) < _SHORT_SECONDS)


def _shows_duration(texts: Collection[str]) -> bool:
    """5m may be metres, 3D a film and 90s a decade. In "12 min" throughout, the unit is kept."""
    if any(":" in text or len(_UNIT.findall(text)) > 1 for text in texts):
        return True
    units = {unit for text in texts for unit in _UNIT.findall(text)}
    return {"h", "m"} <= units or sum(len(unit) > 1 for unit in units) > 1


def _shows_time(name: str, times: dict[str, float]) -> bool:
    """12:34 may be minutes and seconds, or a score."""
    if any(text.count(":") != 1 or _UNIT.search(text) for text in times):
        return True
    if has_word(name, _DURATION_WORDS) or has_word(name, _SCORE_WORDS):
        return False
    hours = {seconds // 3600 for seconds in times.values()}
    if has_word(name, _CLOCK_WORDS) or (has_word(name, ".*time") and max(hours) >= 12):
        return True
    return len(hours) >= _HOURS_OF_A_DAY and max(hours) >= 18


def _date_form(name: str, numbers: Floats) -> str:
    """The form of date that a column's numbers may have, or ""."""
    if not len(numbers) or numbers[0] < _EIGHT_DIGITS:  # most columns need no further look
        return ""
    first = numbers[:FIRST_ROWS]
    if np.isnan(first).all():
        first = numbers
    first = first[~np.isnan(first)][:FIRST_ROWS]
    if not len(first) or has_identifier_name(name):
        return ""
    is_named = has_word(name, _DATE_WORDS) or name_words(name)[-1:] == ["at"]
    is_named = is_named and not has_word(name, _AMOUNT_WORDS)
    if first.max() < 10 * _EIGHT_DIGITS and all(map(cells.date_readings, first.tolist())):
        return "digits" if is_named or len(np.unique(numbers)) > _DAYS_OF_A_MONTH else ""
    for form, size in cells.PER_SECOND.items():
        if is_named and not _outside(first / size, _RECENT).any():
            return form
    return ""


def _outside(seconds: Floats, limits: Floats) -> Flags:
    return (seconds < limits[0]) | (seconds >= limits[1])
