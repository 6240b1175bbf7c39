"""Chooses the clock: the column that says which rows are the later ones.

Also finds the features that follow it, and its strays: a few dates far from all others.
"""

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import DAY, IDENTIFIER, Derived, Schema
from chefboost_like.wording import listed, quoted

_LEAST_KNOWN = 0.8  # of the rows; a date that many lack, such as that of a refund, is no clock
_LEAST_DATES = 10  # distinct ones
_AS_NARROW = 1.1  # times the least spread
_CALENDAR_PARTS = ("month", "day", "day_of_year")
_LEAST_RUN = 6  # days, for which a user's own column of weeks, months or seasons keeps its value
_DATES_PER_STRAY = 12  # distinct ones, at each end
_FAR = 0.5  # of the span of the other dates: so long a time with no row parts a stray from them


def named_clock(schema: Schema, name: str) -> int:
    """The position of the column of --time."""
    names = [column.name for column in schema.columns]
    found = match_names([name], names)
    if not found:
        raise OptionError(f"--time names {quoted(name)}, but the columns are {listed(names, 20)}.")
    index = names.index(found[name])
    column = schema.columns[index]
    if column.kind not in ("date", "number"):
        hint = " If it holds numbers, name it with --numeric too."
        raise OptionError(
            f"--time needs dates or numbers, but {quoted(name)} is: {column.describe()}."
            + (hint if column.kind == "category" or column.note == IDENTIFIER else "")
        )
    return index


def usual_dates(cells: Floats) -> tuple[float, float]:
    """The first and the last date, but for a few strays, such as 9999-12-31 or a mistyped year."""
    dates = np.unique(cells[~np.isnan(cells)])
    spare = len(dates) // _DATES_PER_STRAY
    usual = (dates[spare], dates[-1 - spare])
    while True:
        low, high = date_bounds(*usual)
        near = dates[(low <= dates) & (dates <= high)]
        if (near[0], near[-1]) == usual:
            return float(near[0]), float(near[-1])
        usual = (near[0], near[-1])


def date_bounds(first: float, last: float) -> tuple[float, float]:
    """If the usual dates run from `first` to `last`, any beyond these bounds is a stray."""
    margin = _FAR * (last - first)
    return first - margin, last + margin


def calendar_features(sample: Dataset, clock: int) -> frozenset[int]:
    """The features that tell which stretch of time a row is in, as its month does."""
    times = sample.features[clock]
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    if sample.schema.columns[clock].kind != "date" or not len(order):
        return frozenset()
    days = len(np.unique(times[order] // DAY))
    found = set()
    for index, feature in enumerate(sample.schema.features):
        if isinstance(feature, Derived):
            if feature.formula in _CALENDAR_PARTS and clock in feature.sources:
                found.add(index)
        elif feature.kind in ("number", "category"):
            _, codes = np.unique(sample.features[index][order], return_inverse=True)
            changes = np.count_nonzero(np.diff(codes))
            by_chance = len(codes) - np.square(np.bincount(codes)).sum() / len(codes)
            if 0 < changes * _LEAST_RUN <= min(days, by_chance):
                found.add(index)
    return frozenset(found)


def likely_clock(sample: Dataset) -> int | None:
    """The date column that most likely says when each row came about, if there is any.

    Another date, such as that of a birth or an expiry, lies a varying time before or after that
    one, and so is spread more widely. Of several that are about as narrow, the first is taken.
    """
    spreads = {}
    is_sound = {}
    for index, column in enumerate(sample.schema.columns):
        if column.kind == "date":
            cells = sample.features[index]
            known = cells[~np.isnan(cells)]
            distinct = len(np.unique(known))
            if distinct > 1:
                spreads[index] = known.clip(*usual_dates(known)).std()
                is_sound[index] = (
                    len(known) >= _LEAST_KNOWN * len(cells) and distinct >= _LEAST_DATES
                )
    candidates = list(filter(is_sound.get, spreads)) or list(spreads)
    least = min(map(spreads.__getitem__, candidates), default=0.0)
    return next((index for index in candidates if spreads[index] <= _AS_NARROW * least), None)
