"""The text that every export reads as a number, a time or a date. The model reads more than this.

The patterns mean the same in Python, JavaScript, DuckDB and PostgreSQL. SQLite and C have no
patterns, so their templates spell out the same rules.
"""

import math
import re

from chefboost_like.codegen.outline import iso_date
from chefboost_like.runtime.cells import (
    FORM_NAMES,
    MISSING_WORDS,
    PER_SECOND,
    TIMESTAMPS,
    ascii_lower,
)
from chefboost_like.runtime.features import DAY, HOUR
from chefboost_like.table.schema import Column

NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
DATE = (
    "^([0-9]{4}-[0-9]{2}-[0-9]{2})"
    "(?:[T ]([0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?)"
    "(?:Z|([+-])([0-9]{2}):([0-9]{2}))?)?$"
)
INFINITIES = frozendict(
    (sign + word, -math.inf if sign == "-" else math.inf)
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞")
)
STRAY = "^[ -/:-~]*$"  # ASCII without a digit, in which the model can find no quantity

# The units of a duration, by their seconds.
UNITS = frozendict(
    {
        DAY: ("days", "day", "d"),
        HOUR: ("hours", "hour", "hrs", "hr", "h"),
        60: ("minutes", "minute", "mins", "min", "m"),
        1: ("seconds", "second", "secs", "sec", "s"),
    }
)
_COUNT = "[0-9]{1,9}"
_SECONDS = f":[0-5][0-9](?:[.]{_COUNT})?"
_MINUTES = f":[0-5][0-9](?:{_SECONDS})?"
_DAYS, *_SHORTER = (
    f"(?:{_COUNT} ?(?:{'|'.join(names)}){',? ?' if size > 1 else ''})?"
    for size, names in UNITS.items()
)
# For each `Column.form`, in lower case. A column of dates reads DATE too.
FORMS = frozendict(
    {
        "time": f"^(?:(?:[01]?[0-9]|2[0-3]){_MINUTES}|(?:0?[0-9]|1[0-2]){_MINUTES} ?[ap]m)$",
        "duration": f"^(?:-|{_DAYS})(?:{_COUNT}:[0-5][0-9]{_SECONDS}|{''.join(_SHORTER)})$",
        "digits": "^([0-9]{4})([0-9]{2})([0-9]{2})(?:[.]0)?$",
    }
    | {form: f"^{pattern}$" for form, pattern in TIMESTAMPS.items()}
)
# What TIMESTAMPS asks of a number: it is at least the first, and under the second.
TIMESTAMP_RANGES = frozendict({form: (10**8 * n, 10**10 * n) for form, n in PER_SECOND.items()})
# What a cell of each form must be, for a message.
WANTED = frozendict(FORM_NAMES | {x: f"an ISO date or a timestamp in {x}" for x in TIMESTAMPS})


def is_plain(column: Column, cell: str) -> bool:
    """Whether the exports read a text that the model accepts in a column of numbers or dates."""
    text = cell.strip()
    lowered = ascii_lower(text)
    if lowered in MISSING_WORDS or (column.lenient and re.match(STRAY, text)):
        return True
    if column.form in FORMS and re.match(FORMS[column.form], lowered):
        return True
    if column.kind == "date":
        return bool(re.match(DATE, text))
    if column.form:
        return False
    if lowered in INFINITIES:
        return True
    if column.decimal == ",":
        return "." not in text and bool(re.match(NUMBER, text.replace(",", ".")))
    return bool(re.match(NUMBER, text))


def plain_cell(column: Column, value: float) -> str | float | None:
    """A cell that every export reads as this number, time or date."""
    if math.isnan(value):
        return None
    if column.kind == "date":
        return iso_date(value)
    if not column.form:
        return value
    hours, seconds = divmod(round(abs(value) * HOUR), HOUR)
    return f"{'-' if value < 0 else ''}{hours}:{seconds // 60:02}:{seconds % 60:02}"
