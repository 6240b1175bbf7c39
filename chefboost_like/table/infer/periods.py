"""Whether a column holds months or weeks, in a form that no single cell shows to be a date.

Jan-18 may be a day, 1/2018 a quarter, and 201801 or 1.2018 an amount. So the whole column decides.
"""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.runtime import cells
from chefboost_like.runtime.features import MONTHS
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.kinds import has_identifier_name, has_word
from chefboost_like.table.infer.quantities import FIRST_ROWS
from chefboost_like.wording import quoted

_FIRST_VALUES = 20  # if none of so many is like a period, the others are not read
_REGULAR_SHARE = 0.9  # of the steps in a series, which may lack a few months
_MOST_PERIODS = 20_000  # the weeks of nearly four centuries
_MONTH = f"(?i:{'|'.join(MONTHS)})"
_LIKE_PERIOD = re.compile(  # Jan-18, 18-Jan, 2018M01 or 01/2018, and little else
    rf"\s*(?:{_MONTH}[a-zA-Z]*\W*\d\d|\d\d\W?{_MONTH}"
    r"|(?:\d{4}(?:\W?[^\W\d]+\d*|[-/]?\d\d?(?:\.0)?)|[wW]?\d\d?\W\d{4})\W*$)"
)
_NUMBER = re.compile(r"[0-9.]+")
_NO_LETTERS = re.compile(r"[^a-zA-Z]+")

# Words in a column's name.
_MONTH_WORDS = "(year|yr)?(month|mon|mth|mo)|monthyear|yyyymm|ym|monat|mois|mes|mese|maand"
_WEEK_WORDS = "(year|yr|iso)?(week|wk)|yyyyww|kw"
_PERIOD_WORDS = "period[eo]?|date|datum|time"
_OTHER_WORDS = "version|ver|build|firmware|season|quarter|qtr|semester|term"


class Periods(NamedTuple):
    form: str = ""
    doubt: str = ""  # why the form is not certain, and what the user can do


def find_periods(name: str, values: Collection[Any], forced: bool = False) -> Periods:
    """The form that most of a column's distinct values have. `forced` settles a doubt in text."""
    if len(values) > _MOST_PERIODS or not may_hold_periods(values):
        return Periods()
    texts = {text for text in map(cells.canonical, values) if text}
    texts = {text for text in texts if text.lower() not in cells.MISSING_WORDS}
    for form in cells.PERIODS:
        periods = sorted(text for text in texts if cells.period_readings(text, form))
        if 2 * len(periods) < len(texts) or all(map(cells.date_readings, periods)):
            continue
        if all(map(_NUMBER.fullmatch, periods)):
            if not forced and _numbers_are_periods(name, periods, form):
                return Periods(form)
        elif not all(map(_NO_LETTERS.fullmatch, periods)) or _name_allows(name, form):
            doubt = _doubt(name, periods, form) or _stray(values, form)
            return Periods(form, "" if forced else doubt)
    return Periods()


def period_notes(name: str, texts: Collection[Any]) -> list[str]:
    """Why text that looks like months or weeks was not read as dates."""
    doubt = find_periods(name, texts).doubt
    return [f"Column {quoted(name)} is not read as dates, since {doubt}"] if doubt else []


def identifier_notes(name: str, distinct: Distinct) -> list[str]:
    """The same for a column that is taken for an identifier, whose values may be very many."""
    is_likely = may_hold_periods(distinct.sample(_FIRST_VALUES))
    return period_notes(name, distinct.values) if is_likely else []


def are_like_periods(numbers: Floats) -> bool:
    """Whether a column's first numbers are all like 201801 or 1.2018."""
    start = int(np.isnan(numbers).argmin()) if len(numbers) and isnan(numbers[0]) else 0
    present = (x for x in numbers[start : start + FIRST_ROWS] if not isnan(x))
    return all(map(_is_like_period, present))


def _is_like_period(number: float) -> bool:
    if 190_000 < number < 210_000:
        return number.is_integer() and 1 <= number % 100 <= 53
    return 1 < number < 13 and 0.19 < number % 1 < 0.21


def may_hold_periods(values: Iterable[Any]) -> bool:
    """A quick look at the first values, which spares most columns a full reading."""
    texts = filter(_LIKE_PERIOD.match, map(str, islice(values, _FIRST_VALUES)))
    return any(cells.period_readings(text, form) for text in texts for form in cells.PERIODS)


def _name_allows(name: str, form: str) -> bool:
    """Whether cells with no letters, such as 05/2018, can have this form under this name."""
    if form == "week":
        return has_word(name, _WEEK_WORDS)
    is_other = has_word(name, f"{_WEEK_WORDS}|{_OTHER_WORDS}") or has_identifier_name(name)
    return _names_months(name) or not is_other


def _names_months(name: str) -> bool:
    return has_word(name, _MONTH_WORDS) and not has_word(name, f"day|{_WEEK_WORDS}")


def _numbers_are_periods(name: str, texts: list[str], form: str) -> bool:
    if not _name_allows(name, form):
        return False
    is_named = form == "week" or _names_months(name)
    has_leading_zero = any(text[0] == "0" for text in texts)
    if is_named and (has_leading_zero or "." not in texts[0]):
        return True
    has_sign = is_named or has_leading_zero or has_word(name, _PERIOD_WORDS)
    return has_sign and _are_varied(_months(texts))


def _doubt(name: str, texts: list[str], form: str) -> str:
    """What else the texts may be, or "" if they are surely periods."""
    if form == "week":
        return ""
    if all(map(_NO_LETTERS.fullmatch, texts)):
        if _names_months(name) or _are_varied(_months(texts)):
            return ""
        problem = "may not be a month"
    elif any(re.search(r"[0-9]{4}|'", text) for text in texts) or _are_years(name, _months(texts)):
        return ""
    else:
        problem = "may be a day or a month"
    return (
        f"{quoted(texts[0])} {problem}. If the cells are months, name it with --numeric. "
        f"If not, write them as full dates, such as 2018-01-31."
    )


def _stray(values: Iterable[Any], form: str) -> str:
    column = {"kind": "date", "form": form}
    strays = [str(value) for value in values if not cells.quantity_readings(column, value)]
    if not strays:
        return ""
    return (
        f"{quoted(min(strays))} is not {cells.FORM_NAMES[form]}. "
        f"Name it with --numeric to read such cells as missing."
    )


def _months(texts: Iterable[str]) -> Ints:
    """The distinct months, in order, counted from January 1970."""
    seconds = np.array([cells.period_readings(text, "month")["ymd"] for text in texts])
    return np.unique(seconds.astype("datetime64[s]").astype("datetime64[M]").astype(int))


def _are_varied(months: Ints) -> bool:
    """Whether the months of the year are too many and too late to be quarters or terms."""
    of_year = np.unique(months % 12 + 1)
    return len(of_year) >= 4 and bool(of_year[-1] > 4)


def _are_years(name: str, months: Ints) -> bool:
    """Whether the numbers in Jan-18 and its like are years, and not days."""
    numbers = np.unique((1970 + months // 12) % 100)
    if numbers[0] == 0 or numbers[-1] > 31:
        return True
    if len(numbers) >= 28:  # as many as a month has days
        return False
    if _names_months(name):
        return True
    if months[-1] - months[0] < 12 or numbers[0] == 1:  # one day of each month, or its first days
        return False
    steps = np.diff(months)
    return any(np.mean(steps == step) >= _REGULAR_SHARE for step in (1, 3))
