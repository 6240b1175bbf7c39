"""The century of a two-digit year: the usual one, unless that tears a column's dates apart."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.runtime.cells import FIRST_YEAR
from chefboost_like.table.distinct import Distinct

_HAS_FULL_YEAR = re.compile(r"[^:]*\d{4}")  # four digits after a colon are part of the time
# Dates outside these years stand for "never" or "always", or are too old to be written short.
_REAL_DATES = np.array(["1800", "2200"], "datetime64[s]").astype(float)
_MARGIN = 20  # years before and after the training dates that new rows may reach
_TEAR = 1.3  # a jump in the years is a tear if it is this many times what would replace it
_EPOCH_YEAR = 1970  # programs write 1/1/70 or 12/31/69 for no date
_NEAR = 10  # years from the other dates, beyond which that is what such a date means
_LAST_YEAR = 2099  # nobody writes 05 for 2105


def written_years(dates: Floats, cells: Distinct | None = None) -> Counter[int]:
    """The rows of each two-digit year, as 0 to 99, and the earliest and latest full year."""
    years = Counter[int]()
    if cells is not None:
        flags = [isinstance(cell, str) and not _HAS_FULL_YEAR.match(cell) for cell in cells.values]
        short = cells.per_row(flags, False, bool) & ~np.isnan(dates)
        years.update((_years(dates[short]) % 100).tolist())
        dates = dates[~short]
    real = dates[(_REAL_DATES[0] <= dates) & (dates < _REAL_DATES[1])]
    if len(real):
        years.update(_years(np.array([real.min(), real.max()])).tolist())
    return years


def _years(dates: Floats) -> Array:
    return np.floor(dates).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970


def first_year(written: Mapping[int, int]) -> int:
    """The first of the hundred years that a two-digit year can mean, given `written_years`.

    It is the usual one, moved only as far as it takes to hold the column's dates with a margin.
    """
    short = {_full_year(year): rows for year, rows in written.items() if year < 100}
    full = [year for year in written if year >= 100]
    if short:
        earliest, latest = _near_full_years(*_untorn(short), full)
    elif full and max(full) - min(full) < 100:
        earliest = min(full)
        latest = max(full)
    else:
        return FIRST_YEAR
    margin = min(_MARGIN, (99 - (latest - earliest)) // 2)
    return min(max(FIRST_YEAR, latest + margin - 99), earliest - margin)


def moved_years(written: Mapping[int, int], first: int) -> str:
    """The range that the two-digit years take, if any of them leaves its usual century."""
    taken = [_full_year(year, first) for year in written if year < 100]
    if all(year == _full_year(year) for year in taken):
        return ""
    return f"{min(taken)} to {max(taken)}"


def _full_year(year: int, first: int = FIRST_YEAR) -> int:
    return first + (year - first) % 100


def _untorn(rows: Mapping[int, int]) -> tuple[int, int]:
    """The earliest and latest of these usual years, once the smaller side of a tear has moved."""
    years = sorted(rows)
    usual = (years[0], years[-1])
    before, after = max(pairwise(years), key=lambda pair: pair[1] - pair[0], default=usual)
    new_jump = years[0] + 100 - years[-1]
    if after - before <= _TEAR * new_jump or (before <= _EPOCH_YEAR and new_jump > _NEAR):
        return usual
    early_rows = sum(rows[year] for year in years if year <= before)
    if 2 * early_rows < sum(rows.values()) and before + 100 <= _LAST_YEAR:
        return after, before + 100
    return after - 100, before


def _near_full_years(earliest: int, latest: int, full: list[int]) -> tuple[int, int]:
    """The same years in the century, if any, that puts them among the column's full years."""
    for shift in (0, -100, 100, -200):
        if (
            full
            and min(full) - _MARGIN <= latest + shift
            and earliest + shift <= max(full) + _MARGIN
        ):
            return earliest + shift, latest + shift
    return earliest, latest
