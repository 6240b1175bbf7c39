"""Reads a steady trend, or a yearly season, off the curve of the clock's table."""

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.table.schema import DAY

_STRETCHES = 8  # of equal length, that the later half of the time is cut into
_LEAST_T = 2.5  # standard errors of their mean rise; a random walk seldom gives so many
_LEAST_LAST = 0.3  # of the mean rise, that the last stretch must have: the trend has not ended
_MONTH = 365.25 / 12 * DAY
_LEAST_MONTHS = 17  # to compare some of one year with the next
_LONG_REACH = 0.5  # of the training span: as long as the rise was measured over
_SHORT_REACH = 0.25  # if it may be a season: as long as the latest rows bore it out
_UNLIKE_LAGS = range(3, 10)  # months apart, at which a season differs from itself
_MOST_MISMATCH = 0.65  # a year apart, as a share of that at those lags


def steady_rise(knots: Floats, values: Floats) -> float:
    """How much a curve rises for each unit of time, or 0 if of late it has wandered or turned."""
    times = np.linspace((knots[0] + knots[-1]) / 2, knots[-1], _STRETCHES + 1)
    rises = np.diff(np.interp(times, knots, values))
    mean = rises.mean()
    if not mean:
        return 0.0
    shares = rises / mean
    is_steady = _LEAST_T * shares.std(ddof=1) < np.sqrt(_STRETCHES) and shares[-1] > _LEAST_LAST
    return float(mean / (times[1] - times[0])) if is_steady else 0.0


def reach(knots: Floats, *, dates: bool) -> float:
    """For how long a trend may go on after the last knot."""
    span = float(np.ptp(knots))
    may_be_season = dates and span < _LEAST_MONTHS * _MONTH
    return span * (_SHORT_REACH if may_be_season else _LONG_REACH)


def repeats_yearly(dates: Floats, values: Floats) -> bool:
    """Whether a curve's monthly rises are much more alike a year apart than at other lags."""
    rises = np.diff(np.interp(np.arange(dates[0], dates[-1], _MONTH), dates, values))
    if len(rises) < _LEAST_MONTHS:
        return False

    def mismatch(lag: int) -> float:
        return float(np.abs(rises[lag:] - rises[:-lag]).mean())

    return mismatch(12) < _MOST_MISMATCH * float(np.mean(list(map(mismatch, _UNLIKE_LAGS))))
