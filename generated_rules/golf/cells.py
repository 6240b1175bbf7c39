"""How one cell is read: as a number, a time, a date or the level of a category.

This file needs only the standard library, because every rule package carries a copy of it.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from math import inf, isinf, nan
from string import ascii_lowercase, ascii_uppercase
from sys import intern
from typing import Any

# What a cell means under each convention that can read it. Empty for stray text.
Readings = dict[str, float]

DECIMALS = (".", ",")
ORDERS = ("dmy", "mdy", "ymd")
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n"}
    | {"?", "-", "--", "---", "–", "—", ".", "..", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
)

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
PLAIN_SIGNS = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "−–’\u00a0\u2009\u202f\u3000", "--'    ", "\u200b\u200e\u200f\ufeff"
)
_WHOLE = re.compile(r"[+-]?[0-9]+\.0")
_PLAIN_DECIMAL = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")
_FLOAT = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_INFINITY = re.compile(r"([+-]?)(?:inf|infinity|∞)")  # in lower case

# A workbook stores 45% as 0.45, so a bare number in a column of percents is a fraction. One that
# is this many times the largest in training is more likely a percent without its sign.
_BARE_PERCENT_FACTOR = 5
# A column of bare numbers that reached this size (1,000%) hardly held fractions.
_LARGEST_FRACTION = 10
FIRST_YEAR = 1969  # of the hundred that a two-digit year can mean, as in POSIX strptime

CURRENCY = r"(?:[A-Z]{0,2}\$|[¢-¥฿₠-₿￥]|USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|kr\.?|zł|Kč)"
_CURRENCY_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "￥": "JPY"}
_CURRENCY_CODES |= {"₹": "INR", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD"}
_NOT_A_UNIT = re.compile(r"[eE][+-]?[0-9]+|[-+()0-9.,' ]+")
_AMOUNT = re.compile(
    rf"([+-]?) ?(?:{CURRENCY} ?)?([+-]?)([0-9.,](?:[0-9.,' ]*[0-9.,])?)([eE][+-]?[0-9]+)?"
    rf"(?: ?(?:(%)|{CURRENCY}))?(-?)"
)
_DIGITS = {
    decimal: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' ])(?:[0-9]{{3}}\2)*[0-9]{{3}}"
        rf"|[1-9][0-9]?{indian}(?:[0-9]{{2}}{indian})+[0-9]{{3}})(?:[{decimal}]([0-9]*))?"
    )
    for decimal, group, indian in ((".", ",", ","), (",", ".", "(?!)"))
}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +")
_CLOCK = re.compile(
    r"(?:t|,? +(?:at )?)(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]m))"
    r" ?(?:([ap])\.?m\.?)? ?(z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$",
    re.ASCII,
)
_DAYS = [
    (re.compile(pattern, re.ASCII), orders)
    for pattern, orders in (
        (r"(\d{4})[-/.年] ?(\d\d?|[a-z]+)[-/.月] ?(\d\d?)[.日]?", "ymd"),
        (r"(\d{4})(\d\d)(\d\d)", "ymd"),
        (r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})", "dmy mdy"),
        (r"(\d\d?)/(\d\d?)/(\d\d)", "dmy mdy ymd"),
        (r"(\d\d)[-.](\d\d)[-.](\d\d)", "dmy mdy ymd"),
        (r"(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]+)[.,]?[-/ ]?(\d{4}|\d\d)", "dmy"),
        (r"([a-z]+)\.?[-/ ](\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(\d{4}|\d\d)", "mdy"),
        (r"((?:19|20)\d\d)[-/](\d\d)()", "ymd"),
        (r"()([a-z]+)\.?[- ](\d{4})", "dmy"),
    )
]
_QUARTER = re.compile(r"((?:19|20)[0-9][0-9])[- ]?q([1-4])")
_WEEK = re.compile(r"([0-9]{4}-[0-9][0-9]-[0-9][0-9])/([0-9]{4}-[0-9][0-9]-[0-9][0-9])")
_COMPACT = re.compile(r"([0-9]{8}t[0-9][0-9])([0-9][0-9])([0-9][0-9].*)")
_EPOCH = datetime(1970, 1, 1)
EARLIEST = (datetime.min - _EPOCH).total_seconds()
LATEST = (datetime.max - _EPOCH).total_seconds()  # rounded up, to the start of the year 10000

# A column's `form` says how its numbers or dates are written, where that is not the usual way.
FORMS = {
    "number": ("time", "duration"),
    "date": ("seconds", "milliseconds", "digits", "month", "week"),
}
# Each pattern matches a whole trimmed cell in lower case. JavaScript and SQL read it alike.
TIME = (  # hours, minutes, seconds, and a or p
    "([0-9][0-9]?)(?::([0-5][0-9])(?::([0-5][0-9])(?:[.][0-9]+)?)?)? ?(?:([ap])[.]?m[.]?)?"
)
DURATION = (  # a sign and days; then hours, minutes and seconds, as on a clock or else with units
    "(-?)(?:([0-9]{1,9}) ?d(?:ays?)?,? ?)?"
    "(?:[+]?([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])(?:[.][0-9]+)?"
    "|(?:([0-9]{1,9}) ?h(?:ours?|rs?)?,? ?)?(?:([0-9]{1,9}) ?m(?:inutes?|ins?)?,? ?)?"
    "(?:([0-9]{1,9}) ?s(?:econds?|ecs?)?)?)"
)
# The years 1973 to 2286, so that neither unit can pass for the other.
TIMESTAMPS = {
    "seconds": "[1-9][0-9]{8,9}(?:[.][0-9]+)?",
    "milliseconds": "[1-9][0-9]{11,12}(?:[.][0-9]+)?",
}
PER_SECOND = {"seconds": 1, "milliseconds": 1000}
# A period has a year, y, and a number or a name, n. These are dates only in a column of that form.
_NUMBERED = (
    "(?P<y>(?:19|20)[0-9][0-9])(?:[-/]|(?=..$))(?P<n>[0-9][0-9]?)",
    "(?P<n>[0-9][0-9]?)[-/.](?P<y>(?:19|20)[0-9][0-9])",
)
PERIODS = {
    "month": (
        "(?P<n>[a-z]+)[.,]?[-/ ]?'?(?P<y>[0-9]{4}|[0-9][0-9])",
        "(?P<y>[0-9]{4}|[0-9][0-9])[-/ ]?(?P<n>[a-z]+)[.]?",
        "(?P<y>[0-9]{4})[- ]?m(?P<n>[0-9][0-9]?)",
        *_NUMBERED,
    ),
    "week": (
        "(?P<y>[0-9]{4})[-/ ]?w(?P<n>[0-9][0-9]?)",
        "w(?P<n>[0-9][0-9]?)[-/ ](?P<y>[0-9]{4})",
        *_NUMBERED,
    ),
}
FORM_NAMES = {
    "time": "a time of day such as 22:20",
    "duration": "a duration such as 2h 50m or 2:50:00",
    "seconds": "a date or a timestamp in seconds",
    "milliseconds": "a date or a timestamp in milliseconds",
    "digits": "a date such as 20240131",
    "month": "a month such as Jan 2024",
    "week": "an ISO week such as 2024-W05",
}


def canonical(value: Any) -> str | None:
    """A cell's text, or None if it is missing. 7, 7.0 and " 7.0" are all "7"."""
    if type(value) is not str and _is_missing(value):
        return None
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text or None


def _is_missing(value: Any) -> bool:
    # pandas' NA has no truth value, so it is told by its type's name.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def ascii_lower(text: str) -> str:
    """Lower case as SQL and C know it."""
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


def tidied(text: str) -> str:
    """The text without slips of typing: odd spaces, full-width letters, a last full stop."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(PLAIN_SIGNS)
    text = " ".join(text.split())
    if len(text) > 2 and text[-1] == "." and text[-3:-1].isalpha():
        return text[:-1]
    return text


def level_key(text: str, exact_case: bool = False) -> str:
    """What all spellings of a level share. 00501 has the key of 501, and 7.50 that of 7.5."""
    text = tidied(text)
    number = _PLAIN_DECIMAL.fullmatch(text)
    if not number:
        return text if exact_case else text.lower()
    sign, whole, fraction = number.groups("")
    whole = whole.lstrip("0") or "0"
    fraction = fraction.rstrip("0")
    return f"{sign}{whole}.{fraction}" if fraction else sign + whole


def _numeric_aliases(text: str) -> list[str]:
    """The keys of a level such as 1.2e6 or +44, once a program has read it as a number."""
    if text.isdigit() or not _FLOAT.fullmatch(text):
        return []
    shortest = repr(float(text))
    if Decimal(shortest) != Decimal(text):  # a float loses some of its digits
        return []
    return [level_key(shortest), level_key(format(Decimal(shortest), "f"))]


def spelling_table(
    levels: Iterable[str], spellings: Mapping[str, str], exact_case: bool = False
) -> dict[str, str]:
    """The level for each key that fits only one level."""
    known = {level: level for level in levels} | dict(spellings)
    table: dict[str, str] = {}
    shared = set()
    for text, level in known.items():
        for key in (level_key(text, exact_case), *_numeric_aliases(text)):
            if table.setdefault(key, level) != level:
                shared.add(key)
    return {key: level for key, level in table.items() if key not in shared}


def level_reader(column: Mapping[str, Any]) -> Callable[[Any], str | None]:
    """A function from a cell to its level: None if missing, and unseen text as it is."""
    levels = column.get("levels", ())
    spellings = column.get("spellings", {})
    exact_case = column.get("exact_case", False)
    exact = {level: level for level in levels} | dict(spellings)
    table = cache(lambda: spelling_table(levels, spellings, exact_case))

    def read(value: Any) -> str | None:
        text = canonical(value)
        return text and (exact.get(text) or table().get(level_key(text, exact_case), text))

    return read


def _plain(text: str) -> str:
    return (text if text.isascii() else text.translate(PLAIN_SIGNS)).strip()


def number_readings(value: Any, unit: str = "", percent_points: bool = False) -> Readings:
    """A cell's number under each decimal mark. 45% is 0.45, or 45 in percent points."""
    if not isinstance(value, str):
        if isinstance(value, timedelta):
            value = value / timedelta(seconds=1)
        elif type(value).__name__ == "Period":  # a year of pandas is a number, as in a file
            value = str(value)
        with suppress(TypeError, ValueError, OverflowError):
            number = nan if _is_missing(value) else float(value)
            return dict.fromkeys(DECIMALS, number)
        return {}
    text = _plain(value)
    if text.lower() in MISSING_WORDS:
        return dict.fromkeys(DECIMALS, nan)
    if infinity := _INFINITY.fullmatch(text.lower()):
        return dict.fromkeys(DECIMALS, -inf if infinity[1] == "-" else inf)
    text = re.sub(rf"^({CURRENCY}? ?)\((.*)\)$", r"-\1\2", text) if text[-1] == ")" else text
    match = _AMOUNT.fullmatch(text) or _AMOUNT.fullmatch(text.removesuffix(unit).rstrip())
    if not match:
        return {}
    sign = match[1] + match[2] + match[6]
    if len(sign) > 1:
        return {}
    exponent = match[4] or ""
    if match[5] and not percent_points:
        exponent = f"e{int(exponent[1:] or 0) - 2}"  # dividing by 100 would round twice
    readings = {}
    for decimal, pattern in _DIGITS.items():
        digits = pattern.fullmatch(match[3])
        if digits and (digits[1] or digits[3]):
            whole = digits[1].replace(digits[2] or ",", "")
            readings[decimal] = float(f"{sign}{whole}.{digits[3] or 0}{exponent}")
    return readings


def unit_of(value: Any) -> str:
    """The currency, percent sign or other unit that is written with a number."""
    if not isinstance(value, str) or not any(map(str.isdigit, value)):
        return ""
    parts = _NOT_A_UNIT.split(_plain(value))
    return next(filter(None, reversed(parts)), "")


def same_unit(first: str, second: str) -> bool:
    return _CURRENCY_CODES.get(first, first) == _CURRENCY_CODES.get(second, second)


def bare_limit(column: Mapping[str, Any]) -> float:
    """The largest size that a finite number with no unit may have in a column."""
    if column.get("unit") == "%" and column.get("largest"):
        return _BARE_PERCENT_FACTOR * column["largest"]
    return inf


def unit_fault(column: Mapping[str, Any], unit: str, number: float, highest: float = 0) -> str:
    """Why a column cannot take a number that was written in this unit, or "" if it can.

    `highest` is the largest size among the cells that are scored with it.
    """
    trained = column.get("unit", "")
    if unit and trained and not same_unit(unit, trained):
        return f"is in {unit}, but the model was trained on {trained}. Convert it."
    if unit == "%" and not trained and not column.get("percent_points"):
        largest = column.get("largest", 0)
        # After training on numbers up to 8, 3.5% may stand for 3.5 as well as for 0.035.
        may_be_points = largest > 1 and number and 100 * max(abs(number), highest) <= 2 * largest
        if largest > _LARGEST_FRACTION or may_be_points:
            return "is in %, but the model was trained on plain numbers. Write it as they were."
    elif not unit and bare_limit(column) < abs(number) < inf:
        return (
            f"would be {100 * number:g}%, far beyond the percents that the model was trained on. "
            f"Write it with its % sign."
        )
    return ""


def date_readings(value: Any, first_year: int = FIRST_YEAR, zone: int = 0) -> Readings:
    """A cell's seconds since 1970 under each order of day, month and year.

    They are counted on a clock that is `zone` seconds ahead of UTC, as a date with no zone is.
    """
    if isinstance(value, date) and not _is_missing(value):
        value = value.isoformat()
    text = _plain(canonical(value) or "").lower()
    if text in MISSING_WORDS:
        return dict.fromkeys(ORDERS, nan)
    text = _in_usual_notation(text)
    clock = _CLOCK.search(text)
    day = _WEEKDAY.sub("", text[: clock.start()] if clock else text)
    readings = {}
    for pattern, orders in _DAYS:
        if match := pattern.fullmatch(day):
            for order in orders.split():
                with suppress(ValueError, OverflowError):
                    moment = _midnight(first_year, **dict(zip(order, match.groups(), strict=True)))
                    seconds = (moment - _EPOCH + _time(clock, zone)).total_seconds()
                    readings[order] = min(max(seconds, EARLIEST), LATEST)  # a zone can pass them
            if orders in readings:
                return dict.fromkeys(ORDERS, readings[orders])
    return readings


def _in_usual_notation(text: str) -> str:
    """The start of a quarter or a week, as pandas writes them; and 20240131T102000 with colons."""
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2}-1"
    if week := _WEEK.fullmatch(text):
        with suppress(ValueError):
            if (date.fromisoformat(week[2]) - date.fromisoformat(week[1])).days == 6:
                return week[1]
    compact = _COMPACT.fullmatch(text)
    return ":".join(compact.groups()) if compact else text


def zone_of(value: Any) -> int | None:
    """The seconds by which a date's clock is ahead of UTC, if it names a zone."""
    clock = _CLOCK.search(_in_usual_notation(_plain(str(value)).lower()))
    return _zone(clock) if clock else None


def _zone(clock: re.Match[str]) -> int | None:
    utc, sign, hours, minutes = clock.groups("")[-4:]
    if not (utc or sign):
        return None
    return int(f"{sign}1") * (int(hours or 0) * 60 + int(minutes or 0)) * 60


def _midnight(first_year: int, y: str, m: str, d: str) -> datetime:
    year = int(y) if len(y) == 4 else first_year + (int(y) - first_year) % 100
    return datetime(year, _MONTHS.get(m) or int(m), int(d or 1))


def _time(clock: re.Match[str] | None, zone: int) -> timedelta:
    if not clock:
        return timedelta()
    hour, minute, second, part, half = clock.groups("")[:5]
    if int(hour) > (12 if half else 24) or int(minute or 0) > 59 or int(second or 0) > 60:
        raise ValueError(clock[0])
    hours = int(hour) % 12 if half else int(hour)
    if half == "p":
        hours += 12
    seconds = (hours * 60 + int(minute or 0)) * 60 + int(second or 0)
    written_zone = _zone(clock)
    if written_zone is not None:
        seconds += zone - written_zone
    return timedelta(seconds=seconds, microseconds=int(part[:6].ljust(6, "0")))


def time_seconds(text: str) -> int | None:
    """The whole seconds since midnight of a time of day, or None if the text is not one."""
    match = re.fullmatch(TIME, text)
    if not match:
        return None
    hour, minute, second, half = match.groups("")
    if not (minute or half) or int(hour) > (12 if half else 23):
        return None
    hours = int(hour) % 12 if half else int(hour)
    if half == "p":
        hours += 12
    return hours * 3600 + int(minute or 0) * 60 + int(second or 0)


def duration_seconds(text: str) -> int | None:
    """The whole seconds of a duration, or None if the text is not one."""
    match = re.fullmatch(DURATION, text)
    if not match or not any(match.groups()[1:]):
        return None
    sign, days, *parts = match.groups("")
    is_clock = bool(parts[0])
    hours, minutes, seconds = (int(part or 0) for part in (parts[:3] if is_clock else parts[3:]))
    of_days = int(days or 0) * 86_400
    rest = hours * 3600 + minutes * 60 + seconds
    if sign and days and is_clock:  # Python and pandas write minus an hour as -1 days +23:00:00
        return rest - of_days
    return -(of_days + rest) if sign else of_days + rest


def hour_readings(value: Any, form: str) -> Readings:
    """The hours of a time of day or a duration. A bare number could be in any unit, so has none."""
    text = _plain(canonical(value) or "").lower()
    if text in MISSING_WORDS:
        return dict.fromkeys(DECIMALS, nan)
    seconds = time_seconds(text) if form == "time" else duration_seconds(text)
    return {} if seconds is None else dict.fromkeys(DECIMALS, seconds / 3600)


def timestamp_readings(text: str, form: str) -> Readings:
    """The seconds since 1970 of a bare number in a column of timestamps."""
    if not re.fullmatch(TIMESTAMPS[form], text):
        return {}
    return dict.fromkeys(ORDERS, float(text) / PER_SECOND[form])


def period_readings(value: Any, form: str, first_year: int = FIRST_YEAR) -> Readings:
    """The seconds since 1970 of the first day of a month, or of the Monday of an ISO week."""
    text = " ".join(_plain(canonical(value) or "").lower().split())
    if isinstance(value, float) and value < 100:  # pandas reads 01.2020 as 1.202
        text = text.ljust(text.find(".") + 5, "0")
    for pattern in PERIODS[form]:
        if match := re.fullmatch(pattern, text):
            with suppress(ValueError):
                if form == "week":
                    start = datetime.fromisocalendar(int(match["y"]), int(match["n"]), 1)
                else:
                    start = _midnight(first_year, match["y"], match["n"], "1")
                return dict.fromkeys(ORDERS, (start - _EPOCH).total_seconds())
    return {}


def is_ambiguous(readings: Readings) -> bool:
    return len(set(readings.values())) > 1


def usual_convention(column: Mapping[str, Any], text: str) -> str:
    """How a column reads text that has several readings, or "" if it cannot say."""
    if column["kind"] == "date":
        dotted = "." in text.strip()[:3]
        if dotted != ("." in column.get("marks", "")):
            return "dmy" if dotted else ""  # 01.02.2024 is day first wherever it is written
        return column.get("date_order") or ("dmy" if dotted else "")
    if column.get("decimal", ".") == ".":
        return "." if "," not in text or column.get("largest", 0) >= 1000 else ""
    return "," if "." not in text or "." in column.get("marks", "") else ""


def choose(readings: Readings, convention: str) -> float | None:
    """The reading under a convention, or else the only one there is."""
    if convention in readings:
        return readings[convention]
    return None if is_ambiguous(readings) else next(iter(readings.values()), None)


def quantity_readings(column: Mapping[str, Any], value: Any) -> Readings:
    """Every way to read a cell of a number or date column."""
    form = column.get("form", "")
    if form in FORMS["number"]:
        return hour_readings(value, form)
    if form in TIMESTAMPS and _PLAIN_DECIMAL.fullmatch(text := _plain(str(value))):
        return timestamp_readings(text, form)
    if column["kind"] == "date":  # any column of dates reads the form "digits"
        first_year = column.get("first_year", FIRST_YEAR)
        period = period_readings(value, form, first_year) if form in PERIODS else {}
        return period or date_readings(value, first_year, column.get("zone", 0))
    found = number_readings(value, column.get("unit", ""), column.get("percent_points", False))
    if column.get("finite") and any(map(isinf, found.values())):
        return {}
    return found


def stray_fault(column: Mapping[str, Any], value: Any) -> str:
    """What is wrong with a cell that has no reading."""
    unit = unit_of(value)
    if column.get("unit") and unit and number_readings(value, unit):
        return unit_fault(column, unit, nan)
    wanted = FORM_NAMES.get(column.get("form", ""), f"a {column['kind']}")
    return f"is not {wanted}, as it must be for this model. Mend or empty the cell."


def takes_bare_numbers(column: Mapping[str, Any]) -> bool:
    """Whether a cell that is a number stands for itself."""
    return column["kind"] == "number" and not column.get("form")


def quantity_reader(column: Mapping[str, Any]) -> Callable[[Any], float]:
    """A function from a cell of a number or date column to its float, NaN if missing."""
    is_number = takes_bare_numbers(column)
    plain = is_number and column.get("decimal", ".") == "."
    limit = bare_limit(column)

    def read(value: Any) -> float:
        if plain and type(value) is str and value.isascii() and "_" not in value:
            try:
                number = float(value)
                if -limit < number < limit:
                    return number
            except ValueError:
                pass
        found = quantity_readings(column, value)
        if not found and column.get("lenient"):
            return nan
        chosen = choose(found, usual_convention(column, str(value)))
        if chosen is None:
            fault = "can be read in two ways" if found else stray_fault(column, value)
        else:
            fault = unit_fault(column, unit_of(value), chosen) if is_number else ""
        if fault or chosen is None:
            raise ValueError(f"column {column['name']!r}: {value!r} {fault}")
        return chosen

    return read


def _trimmed(name: Any) -> str:
    return str(name).replace("\ufeff", "").strip().strip('"')


def name_key(name: Any) -> str:
    """What is left of a column's name when case, spacing and the coding of accents are not."""
    return " ".join(
        unicodedata.normalize("NFKC", _trimmed(name)).casefold().replace("_", " ").split()
    )


def match_names(wanted: Sequence[str], present: Iterable[Any]) -> dict[str, Any]:
    """The present name for each wanted name that has one: itself, or else its only likeness."""
    present = list(present)
    found: dict[str, Any] = {name: name for name in set(wanted).intersection(present)}
    if len(found) < len(wanted):
        for key in (_trimmed, name_key):
            taken = set(found.values())
            spare: dict[str, list[Any]] = {}
            for name in present:
                if name not in taken:
                    spare.setdefault(key(name), []).append(name)
            for name in wanted:
                if name not in found and len(spare.get(key(name), ())) == 1:
                    found[name] = spare.pop(key(name))[0]
    return found


def fewest_cells(kinds: Sequence[str]) -> int:
    """How short a row given by position can be: unused columns at its end may be left off."""
    return max((count for count, kind in enumerate(kinds, 1) if kind != "unused"), default=0)


def row_reader(
    columns: list[dict[str, Any]], wrappers: Sequence[tuple[str, Callable[..., Any]]] = ()
) -> Callable[[Any], dict[str, Any]]:
    """A function from a raw row, by name or in column order, to the values that rules test.

    Each of `wrappers` names a column, and makes a richer value of its value and its cell's text.
    """
    # Interned texts are the very objects that the rule files hold, so they compare at once.
    columns = [{**column, "name": intern(column["name"])} for column in columns]
    names = [column["name"] for column in columns]
    used = [column["name"] for column in columns if column["kind"] != "unused"]
    fewest = fewest_cells([column["kind"] for column in columns])
    categories = [
        (column["name"], {x: intern(x) for x in column.get("levels", ())}, level_reader(column))
        for column in columns
        if column["kind"] == "category"
    ]
    quantities = [
        (column["name"], takes_bare_numbers(column), bare_limit(column), quantity_reader(column))
        for column in columns
        if column["kind"] in ("number", "date")
    ]

    @lru_cache(maxsize=16)
    def keys_in(present: tuple[Any, ...]) -> list[tuple[str, Any]]:
        found = match_names(names, present)
        if missing := [name for name in used if name not in found]:
            raise ValueError(f"the row has no column {', '.join(map(repr, missing))}")
        return [(name, found[name]) for name in used]

    def by_name(row: Any) -> dict[str, Any]:
        if hasattr(row, "keys"):
            return {name: row[key] for name, key in keys_in(tuple(row.keys()))}
        if isinstance(row, str) or not fewest <= len(row) <= len(names):
            raise ValueError(f"a row needs {len(names)} values ({', '.join(names)}), not {row!r}")
        return dict(zip(names, row, strict=False))

    def read_cells(row: dict[Any, Any]) -> dict[str, Any]:
        out: dict[str, Any] = {}
        for name, levels, read_level in categories:
            value = row[name]
            out[name] = (type(value) is str and levels.get(value)) or read_level(value)
        for name, is_number, limit, read_quantity in quantities:
            value = row[name]
            if is_number and type(value) is float and -limit < value < limit:
                out[name] = value
            elif is_number and type(value) is int and value.bit_length() < 1000 and limit == inf:
                out[name] = float(value)
            else:
                out[name] = read_quantity(value)
        for name, wrap in wrappers:
            out[name] = wrap(out.get(name), canonical(row[name]))
        return out

    def read(row: Any) -> dict[str, Any]:
        if type(row) is dict:
            # csv.DictReader keeps the fields beyond the header under None.
            if None in row and any(map(canonical, row[None])):
                raise ValueError(f"the row has more fields than the header: {row[None]!r}")
            try:
                return read_cells(row)
            except KeyError:
                pass
        return read_cells(by_name(row))

    return read
