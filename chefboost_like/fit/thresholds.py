"""Thresholds that a person would type, and where a date may have none."""

import math

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.table.schema import DAY

# The threshold beside an infinite value, so that no ordinary number falls on infinity's side.
NEAR_INFINITY = 1e308
_FLOAT32_EPSILON = 2.0**-23  # the relative step between neighbouring float32 numbers
_EXACT_DIGITS = 22  # the largest power of ten that a float holds exactly
_LAST_PART = 20  # the last stretch has a twentieth of the rows, and of the distinct times
_WEEK = 7  # or so many times, if that is more
_FEW_TIMES = 8  # but no more than one in so many


def last_stretch(times: Floats) -> float:
    """The time after which a few last rows lie: too few to set the level of all later ones."""
    known = np.sort(times[np.isfinite(times)])
    distinct = np.unique(known)
    if len(distinct) < _FEW_TIMES:
        return math.inf
    count = max(len(distinct) // _LAST_PART, min(len(distinct) // _FEW_TIMES, _WEEK))
    return float(min(distinct[-count - 1], known[-(len(known) // _LAST_PART) - 1]))


def between(low: Floats, high: Floats, *, dates: bool = False) -> Floats:
    """For each pair, a finite threshold t with low <= t < high.

    For numbers it is the shortest decimal strictly between the two. For dates it is a
    midnight if one fits, and else a whole second.
    """
    if np.isinf(low).any() or np.isinf(high).any():
        finite = between(np.where(np.isinf(low), 0.0, low), np.where(np.isinf(high), 0.0, high))
        below = np.where(high > -NEAR_INFINITY, -NEAR_INFINITY, np.finfo(float).min)
        above = np.maximum(low, NEAR_INFINITY)
        cases = [np.isneginf(low) & np.isposinf(high), np.isneginf(low), np.isposinf(high)]
        return np.select(cases, [0.0, below, above], finite)
    middle = low / 2 + high / 2
    if dates:
        choices = [np.floor(middle / unit) * unit for unit in (1.0, 60.0, DAY)]
        fits = [(low <= choice) & (choice < high) for choice in choices]
    else:
        with np.errstate(all="ignore"):
            # One digit fewer than the distance has leaves at most one candidate between the two.
            digits = -np.floor(np.log10(high - low))
            choices = [middle, *(_rounded(middle, digits + more) for more in (1, 0, -1))]
            # A float32 0.2 is a little over 0.2, which must not be taken to lie below it.
            margin = np.minimum(high / 4 - low / 4, np.maximum(-low, high) * _FLOAT32_EPSILON)
        fits = [(low + margin < choice) & (choice < high - margin) for choice in choices]
    best = low
    for choice, fit in zip(choices, fits, strict=True):
        best = np.where(fit, choice, best)
    return best + 0.0  # no negative zero


def _rounded(values: Floats, digits: Floats) -> Floats:
    power = 10.0 ** np.minimum(np.abs(digits), _EXACT_DIGITS)
    return np.where(digits > 0, np.rint(values * power) / power, np.rint(values / power) * power)
