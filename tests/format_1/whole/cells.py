"""How one cell is read: as a number, as a date or as the level of a category.

This file needs only the standard library, because every rule package carries a copy of it.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from math import inf, isinf, nan
from string import ascii_lowercase, ascii_uppercase
from sys import intern
from typing import Any

# What a cell means under each convention that can read it. Empty for stray text.
Readings = dict[str, float]

DECIMALS = (".", ",")
ORDERS = ("dmy", "mdy", "ymd")
GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n"}
    | {"?", "-", "--", "---", "–", "—", ".", "..", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
)

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
PLAIN_SIGNS = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "−–’\u00a0\u2009\u202f\u3000", "--'    ", "\u200b\u200e\u200f\ufeff"
)
_WHOLE = re.compile(r"[+-]?[0-9]+\.0")

CURRENCY = r"(?:[A-Z]{0,2}\$|[¢-¥฿₠-₿￥]|USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|kr\.?|zł|Kč)"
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
    r" ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$",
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
_EPOCH = datetime(1970, 1, 1)


def canonical(value: Any) -> str | None:
    """A cell's text, or None for a gap. 7, 7.0 and " 7.0" are all "7"."""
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


def spelling_table(levels: Iterable[str], spellings: Mapping[str, str]) -> dict[str, str]:
    """The level for each ASCII-lowercased text that a column accepts beside its exact levels."""
    known = {level: level for level in levels} | dict(spellings)
    table = {ascii_lower(text): level for text, level in known.items()}
    for text, level in known.items():
        if not text.isascii():
            for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize()):
                table.setdefault(ascii_lower(unicodedata.normalize("NFC", cased)), level)
                table.setdefault(ascii_lower(unicodedata.normalize("NFD", cased)), level)
        if " " in text:
            table.setdefault(ascii_lower(text.replace(" ", "\u00a0")), level)
        if "\n" in text:
            for ending in ("\n", "\r\n", "\r"):
                table.setdefault(ascii_lower(re.sub("\r?\n", ending, text)), level)
    return table


def level_reader(column: Mapping[str, Any]) -> Callable[[Any], str | None]:
    """A function from a cell to its level: None for a gap, and unseen text as it is."""
    levels, spellings = column.get("levels", ()), column.get("spellings", {})
    exact = {level: level for level in levels} | dict(spellings)
    table = cache(lambda: {} if column.get("exact_case") else spelling_table(levels, spellings))

    def read(value: Any) -> str | None:
        text = canonical(value)
        return text and (exact.get(text) or table().get(ascii_lower(text), text))

    return read


def _plain(text: str) -> str:
    return (text if text.isascii() else text.translate(PLAIN_SIGNS)).strip()


def number_readings(value: Any, unit: str = "", fraction: bool = False) -> Readings:
    """A cell's number under each decimal mark. 45% is 45, or 0.45 among fractions."""
    if not isinstance(value, str):
        if isinstance(value, timedelta):
            value = value / timedelta(seconds=1)
        with suppress(TypeError, ValueError, OverflowError):
            number = nan if _is_missing(value) else float(value)
            return {} if isinf(number) else dict.fromkeys(DECIMALS, number)
        return {}
    text = _plain(value)
    if text.lower() in GAP_WORDS:
        return dict.fromkeys(DECIMALS, nan)
    text = re.sub(rf"^({CURRENCY}? ?)\((.*)\)$", r"-\1\2", text) if text[-1] == ")" else text
    match = _AMOUNT.fullmatch(text.removesuffix(unit).rstrip())
    if not match or len(sign := match[1] + match[2] + match[6]) > 1:
        return {}
    readings = {}
    for decimal, pattern in _DIGITS.items():
        if (digits := pattern.fullmatch(match[3])) and (digits[1] or digits[3]):
            whole = digits[1].replace(digits[2] or ",", "")
            exponent = match[4] or ("e-2" if fraction and match[5] else "")
            if not isinf(number := float(f"{sign}{whole}.{digits[3] or 0}{exponent}")):
                readings[decimal] = number
    return readings


def date_readings(value: Any) -> Readings:
    """A cell's seconds since 1970 under each order of day, month and year."""
    if isinstance(value, date) and not _is_missing(value):
        value = value.isoformat()
    text = _plain(canonical(value) or "").lower()
    if text in GAP_WORDS:
        return dict.fromkeys(ORDERS, nan)
    clock = _CLOCK.search(text)
    day = _WEEKDAY.sub("", text[: clock.start()] if clock else text)
    readings = {}
    for pattern, orders in _DAYS:
        if match := pattern.fullmatch(day):
            for order in orders.split():
                with suppress(ValueError, OverflowError):
                    moment = _midnight(**dict(zip(order, match.groups(), strict=True)))
                    readings[order] = (moment - _EPOCH + _time(clock)).total_seconds()
            if orders in readings:
                return dict.fromkeys(ORDERS, readings[orders])
    return readings


def _midnight(y: str, m: str, d: str) -> datetime:
    century = 0 if len(y) == 4 else 1900 if int(y) >= 69 else 2000  # as in POSIX strptime
    return datetime(century + int(y), _MONTHS.get(m) or int(m), int(d or 1))


def _time(clock: re.Match[str] | None) -> timedelta:
    if not clock:
        return timedelta()
    hour, minute, second, part, half, sign, zone_hours, zone_minutes = clock.groups("")
    if int(hour) > (12 if half else 24) or int(minute or 0) > 59 or int(second or 0) > 60:
        raise ValueError(clock[0])
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    seconds = (hours * 60 + int(minute or 0) - zone) * 60 + int(second or 0)
    return timedelta(seconds=seconds, microseconds=int(part[:6].ljust(6, "0")))


def is_ambiguous(readings: Readings) -> bool:
    return len(set(readings.values())) > 1


def usual_convention(column: Mapping[str, Any], text: str) -> str:
    """How a column reads text that has several readings, or "" if it cannot say."""
    if column["kind"] == "date":
        order, dotted = column.get("date_order", ""), "." in text.strip()[:3]
        if dotted != ("." in column.get("marks", "")):
            return "dmy" if dotted else ""  # 01.02.2024 is day first wherever it is written
        return order or ("dmy" if dotted else "")
    if column.get("decimal", ".") == ".":
        return "." if "," not in text or column.get("large") else ""
    return "," if "." not in text or "." in column.get("marks", "") else ""


def choose(readings: Readings, convention: str) -> float | None:
    """The reading under a convention, or else the only one there is."""
    if convention in readings:
        return readings[convention]
    return None if is_ambiguous(readings) else next(iter(readings.values()), None)


def quantity_reader(column: Mapping[str, Any]) -> Callable[[Any], float]:
    """A function from a cell of a number or date column to its float, NaN for a gap."""
    kind, unit, fraction = column["kind"], column.get("unit", ""), column.get("fraction", False)
    plain = kind == "number" and column.get("decimal", ".") == "."

    def read(value: Any) -> float:
        if plain and type(value) is str and value.isascii() and "_" not in value:
            try:
                if -inf < (number := float(value)) < inf:
                    return number
            except ValueError:
                pass
        found = date_readings(value) if kind == "date" else number_readings(value, unit, fraction)
        chosen = choose(found, usual_convention(column, str(value)))
        if chosen is None and (found or not column.get("lenient")):
            fault = "can be read in two ways" if found else f"is not a {kind}"
            raise ValueError(f"column {column['name']!r}: {value!r} {fault}")
        return nan if chosen is None else chosen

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
    return max((at + 1 for at, kind in enumerate(kinds) if kind != "unused"), default=0)


def row_reader(columns: list[dict[str, Any]]) -> Callable[[Any], dict[str, Any]]:
    """A function from a raw row, by name or in column order, to the values that rules test."""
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
        (column["name"], column["kind"] == "number", quantity_reader(column))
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
        for name, is_number, read_quantity in quantities:
            value = row[name]
            if is_number and type(value) is float and -inf < value < inf:
                out[name] = value
            elif is_number and type(value) is int and value.bit_length() < 1000:
                out[name] = float(value)
            else:
                out[name] = read_quantity(value)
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
