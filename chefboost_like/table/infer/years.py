"""The century of a two-digit year: the one that keeps a column's dates together."""

import re
from collections.abc import Collection

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.runtime.cells import FIRST_YEAR
from chefboost_like.table.distinct import Distinct

_HAS_FULL_YEAR = re.compile(r"[^:]*\d{4}")  # four digits after a colon are part of the time
# Dates outside these years stand for "never" or "always", or are too old to be written short.
_REAL_DATES = np.array(["1800", "2200"], "datetime64[s]").astype(float)
_TYPICAL_YEAR = 1990  # the middle of a column with no full year: most dates are in the past
_MARGIN = 20  # years before and after the training dates that new rows may reach


def written_years(dates: Floats, cells: Distinct | None = None) -> set[int]:
    """Each two-digit year in the cells, as 0 to 99, and the earliest and latest full year."""
    years: set[int] = set()
    if cells is not None:
        flags = [isinstance(cell, str) and not _HAS_FULL_YEAR.match(cell) for cell in cells.values]
        short = cells.per_row(flags, False, bool) & ~np.isnan(dates)
        years.update(np.unique(_years(dates[short]) % 100).tolist())
        dates = dates[~short]
    real = dates[(_REAL_DATES[0] <= dates) & (dates < _REAL_DATES[1])]
    if len(real):
        years.update(_years(np.array([real.min(), real.max()])).tolist())
    return years


def _years(dates: Floats) -> Array:
    return np.floor(dates).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970


def first_year(written: Collection[int]) -> int:
    """The first of the hundred years that a two-digit year can mean, given `written_years`.

    It is the usual one, moved only as far as it takes to hold the column's dates with a margin.
    """
    short = sorted(year for year in written if year < 100)
    full = [year for year in written if year >= 100]
    if short:
        middle = (min(full) + max(full)) / 2 if full else _TYPICAL_YEAR
        earliest, latest = _closest_together(short, middle)
    elif full and max(full) - min(full) < 100:
        earliest = min(full)
        latest = max(full)
    else:
        return FIRST_YEAR
    margin = min(_MARGIN, (99 - (latest - earliest)) // 2)
    return min(max(FIRST_YEAR, latest + margin - 99), earliest - margin)


def _closest_together(short: list[int], middle: float) -> tuple[int, int]:
    """The earliest and latest year, when the years span least and lie near `middle`."""
    spans = [
        (century + start, century + start + (short[index - 1] - start) % 100)
        for century in range(1700, 2200, 100)
        for index, start in enumerate(short)
    ]
    # Distance counts a tenth as much as width: it picks the century, and settles near ties.
    return min(spans, key=lambda span: span[1] - span[0] + abs(sum(span) / 2 - middle) / 10)
