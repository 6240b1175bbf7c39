"""A column's numbers, and whether one more number is their sum or their mean."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.runtime.cells import DECIMALS, canonical, number_readings
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.table import Cells
from chefboost_like.table.vectorized import plain_numbers, varied_text

_SAMPLE = 40  # cells from each end of a column, which show whether it holds numbers
_UNIT = re.compile(r"\d ?([^\W\d]{1,12})\s*$")
_MOST_DECIMALS = 6
_FLOAT_ERROR = 1e-9  # relative; far above what adding floats loses
_MOST_ROUNDING = 0.05  # of a sum; small whole numbers would otherwise nearly always add up


def decimal_mark(cells: Cells) -> str | None:
    """The mark under which most cells are numbers. None for a column of text."""
    ends = np.unique(np.r_[:_SAMPLE, -_SAMPLE:0] % len(cells))
    texts = [canonical(cell) for cell in cells.take(ends)]
    filled = [text for text in texts if text]
    readings = [_readings(text) for text in filled]
    if 2 * sum(map(bool, readings)) <= len(filled):
        return None
    votes = Counter(mark for found in readings for mark in found)
    if votes["."] != votes[","]:
        return max(DECIMALS, key=votes.__getitem__)
    has_points = ["." in text for text in filled]
    return "," if any(has_points) and not all(has_points) else "."  # as in 800, 950 and 1.200


def numbers_of(cells: Cells, mark: str) -> Floats:
    """Each cell's number, or NaN where it holds none."""
    text = varied_text(cells)
    numbers = None if text is None else plain_numbers(text, mark)
    if numbers is None:
        distinct = Distinct.of(cells)
        numbers = distinct.per_row([_number(value, mark) for value in distinct.values], math.nan)
    return np.where(np.isfinite(numbers), numbers, math.nan)


def _number(cell: object, mark: str) -> float:
    return cell if type(cell) is float else _readings(cell).get(mark, math.nan)


def _readings(cell: object) -> dict[str, float]:
    """As `number_readings`, whatever unit follows the number."""
    unit = _UNIT.search(cell) if isinstance(cell, str) else None
    return number_readings(cell, unit[1] if unit else "")


def is_infinite(cell: object) -> bool:
    return any(map(math.isinf, number_readings(cell).values()))


def last_place(numbers: Floats) -> Floats:
    """The value of each number's last digit: 0.01 for 2.25, and 1 for any whole number."""
    places = np.zeros(np.shape(numbers))
    for decimals in range(_MOST_DECIMALS, -1, -1):
        places[np.round(numbers, decimals) == numbers] = 10.0**-decimals
    return places


def is_near(value: Floats | float, total: Floats | float) -> Flags:
    """A first, loose test of whether a value may be this sum."""
    return np.abs(value - total) <= _MOST_ROUNDING * np.abs(value)


@dataclass(frozen=True)
class Terms:
    """The numbers that a total would add up. One of them may stand for many, as their sum."""

    numbers: Floats
    count: int

    def is_sum(self, value: float, *, rounded_terms: bool) -> bool:
        """Whether it is the sum, allowing for a display that rounds it, and perhaps its terms."""
        total = self.numbers.sum()
        if not self.count or not is_near(value, total):
            return False
        place = last_place(self.numbers).min()
        is_exact = place == 1 and not rounded_terms  # whole numbers are likely counts
        return _shows(value, total, 0 if is_exact else place * math.sqrt(self.count))

    def is_mean_or_count(self, value: float) -> bool:
        if not self.count or not value:
            return False
        return value == self.count or _shows(value, self.numbers.sum() / self.count)

    def is_above(self, value: float, times: float = 1) -> bool:
        return self.count > 0 and abs(value) > times * np.abs(self.numbers).max()

    def chance_of_sum(self, value: float) -> float:
        """Roughly how often an ordinary row would come as near to the sum as this value does."""
        terms = self.count - np.count_nonzero(self.numbers == 0)
        if terms < 2 or self._doubles():
            return 1
        everything = np.append(self.numbers, value)
        miss = abs(value - self.numbers.sum())
        window = max(_step(everything), 2 * miss, _FLOAT_ERROR * abs(value))
        chance = window / (np.ptp(everything) + window)
        if self.is_above(value):
            # One row in terms + 1 is the largest, and few of those are so many times the next.
            chance *= (np.abs(self.numbers).max() / value) ** 2 / (terms + 1)
        return float(chance)

    def _doubles(self) -> bool:
        """In 1, 2, 4, 8, 16 and so on, every number is about the sum of those before it."""
        last = self.numbers[-4:]
        return len(last) == 4 and bool(is_near(last[1:], 2 * last[:-1]).all())


def _shows(value: float, exact: float, more: float = 0) -> bool:
    """Whether `value` is `exact`, rounded to the digits that it has."""
    rounding = last_place(np.array([value]))[0] / 2
    return bool(abs(value - exact) <= rounding + more + _FLOAT_ERROR * abs(exact))


def _step(numbers: Floats) -> float:
    """The largest amount that divides all the numbers: 50 for 100, 250 and 300."""
    place = last_place(numbers).min()
    if not place or np.abs(numbers).max() / place > 2**53:
        return 0
    return float(place * np.gcd.reduce(np.round(numbers / place).astype(np.int64)))
