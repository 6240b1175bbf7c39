"""What rules work out from a row's cells: the parts of a date, and the words of a text.

These definitions are the reference. Training, scoring and every export give the same values.
A rule folder with no copy of this file imports it once an edit needs it, so keep its names.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from math import floor, isnan, nan
from typing import Any
from unicodedata import normalize

DAY = 86_400  # seconds
HOUR = 3_600
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
DATE_PARTS = ("weekday", "month", "day", "day_of_year", "hour")

# Spaces, punctuation, symbols and emoji part words. Each Chinese character is a word by itself.
SEPARATORS = (
    r"\x00-/:-@\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u2bff\u3000-\u303f"
    r"\ufe00-\ufe6f\ufeff-\uff0f\uff1a-\uff20\U0001f000-\U0001faff"
)
IDEOGRAPHS = r"\u3400-\u9fff\U00020000-\U0003ffff"
_WORD = re.compile(f"[{IDEOGRAPHS}]|[^{SEPARATORS}{IDEOGRAPHS}]+")


def words(text: str | None) -> list[str]:
    """The distinct words of a text, in lower case and in order of their code points."""
    if isinstance(text, Text):
        return text.words
    lowered = normalize("NFC", text or "").lower().replace("ς", "σ")
    return sorted(set(_WORD.findall(lowered)))


def calendar(days: Any) -> dict[str, Any]:
    """The weekday and month from 0, and the days of the month and year from 1.

    `days` counts whole days since 1970, and may be an array. The method is Howard Hinnant's. It
    counts years from March, so that a leap day comes last.
    """
    day_of_era = (days + 719_468) % 146_097  # an era is 400 years
    leap_days = day_of_era // 1460 - day_of_era // 36_524 + day_of_era // 146_096
    year = (day_of_era - leap_days) // 365
    since_march = day_of_era - (365 * year + year // 4 - year // 100)
    months_since_march = (5 * since_march + 2) // 153
    is_leap = (year % 4 == 0) & ((year % 100 != 0) | (year == 0))
    is_next_year = months_since_march >= 10
    return {
        "weekday": (days + 3) % 7,
        "month": (months_since_march + 2) % 12,
        "day": since_march - (153 * months_since_march + 2) // 5 + 1,
        "day_of_year": since_march + 60 + is_leap - is_next_year * (365 + is_leap),
    }


def date_part(part: str, seconds: float) -> str | float | None:
    """One of DATE_PARTS, for seconds since 1970 on a column's clock.

    The hour has the whole minutes as its fraction. A missing date has a missing part.
    """
    names = {"weekday": WEEKDAYS, "month": MONTHS}.get(part)
    if isnan(seconds):
        return None if names else nan
    days, within_day = divmod(floor(seconds), DAY)
    if part == "hour":
        return within_day // 60 / 60
    number = calendar(days)[part]
    return names[number] if names else float(number)


def days_between(start: "Date", end: "Date") -> float:
    """The days that pass, with a fraction. They are negative if the end comes first."""
    return (end - start + (start.zone - end.zone)) / DAY


class Date(float):
    """A date as rules get it: seconds since 1970, with each of DATE_PARTS as an attribute."""

    zone = 0  # the seconds by which its column's clock is ahead of UTC

    def __getattr__(self, part: str) -> Any:
        if part not in DATE_PARTS:
            raise AttributeError(f"a date has no {part}, only {', '.join(DATE_PARTS)}")
        value = date_part(part, self)
        setattr(self, part, value)  # so that it is worked out only once
        return value


class Text(str):
    """A level or a text as rules get it, with the words of the cell as it was written."""

    words: list[str]


def wrappers(
    columns: Sequence[Mapping[str, Any]], with_words: Collection[str]
) -> list[tuple[str, Callable[..., Any]]]:
    """What `cells.row_reader` needs to make each date a Date, and some named columns Texts."""
    dates = [column for column in columns if column["kind"] == "date"]
    found: list[tuple[str, Callable[..., Any]]] = [(name, _as_text) for name in with_words]
    return found + [(date["name"], partial(_as_date, date.get("zone", 0))) for date in dates]


def _as_date(zone: int, seconds: float, text: str | None) -> Date:
    date = Date(seconds)
    date.zone = zone
    return date


def _as_text(level: str | None, text: str | None) -> Text | None:
    if text is None:
        return None
    cell = Text(level or text)
    cell.words = words(text)
    return cell


def with_derived(row: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """A row of Dates and Texts, with each derived feature of a saved schema under its name."""
    values = dict(row)
    for feature in schema.get("derived", ()):
        cells = [row[schema["columns"][index]["name"]] for index in feature["sources"]]
        values[feature["name"]] = value_of(feature["formula"], cells, feature.get("word", ""))
    return values


def value_of(formula: str, cells: Sequence[Any], word: str) -> Any:
    """A derived feature's value for the cells that it comes from."""
    if formula == "days_between":
        return days_between(*cells)
    if formula == "words":
        return words(cells[0])
    if formula == "word":
        return float(word in words(cells[0]))
    return getattr(cells[0], formula)
