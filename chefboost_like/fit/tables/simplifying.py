"""Makes a fitted table short: few knots, and levels that share a value.

Each line of a table has a price. A line goes if the squared change in the rows' scores, weighted
by their hessians, is less than that.
"""

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.compiled.jit import kernel
from chefboost_like.fit.tables.priors import TINY

_RIDGE = 1e-3  # of a knot's usual hessian; it keeps a knot with no rows where the prior put it
_MOST_LINES = 500  # that a category's levels are sorted into before any are merged
_FIXED = 1e-9  # a bend whose variance has fallen so far is settled by those that were removed


def fewer_knots(
    values: Floats, hessians: Floats, knots: Floats, price: float
) -> tuple[Floats, Flags]:
    """Straighten the cheapest bend of each curve in turn. Returns the values, and the bends left.

    `values` is (curves, knots). A curve is flat beyond its ends, so those are bends too.
    """
    curves, count = values.shape
    if count < 2:
        return values, np.zeros(values.shape, np.bool_)
    identity = np.eye(count)
    slopes = np.diff(identity, axis=0) / (np.diff(knots) / np.ptp(knots)).clip(1e-100)[:, None]
    to_bends = np.diff(slopes, axis=0, prepend=0, append=0)
    to_bends /= np.abs(to_bends).max(axis=1, keepdims=True)
    usual = np.trace(hessians, axis1=1, axis2=2).max() / count + TINY
    # With one bend held at 0, the least-squares curve moves along a column of `responses`.
    responses = np.linalg.solve(hessians / usual + _RIDGE * identity, to_bends.T)
    # Each row of this holds a bend's covariances with the bends and the values. The last holds
    # the bends and the values themselves.
    state = np.concatenate([responses, values[:, :, None]], axis=2)
    state = np.concatenate([to_bends @ state, state], axis=1).transpose(0, 2, 1).copy()
    is_kept = np.ones((curves, count), np.bool_)
    least_variances = _FIXED * state[:, range(count), range(count)]
    _remove_bends(state, np.ascontiguousarray(least_variances), price / usual, is_kept)
    is_kept[is_kept.sum(axis=1) < 2] = False
    return state[:, -1, count:], is_kept


@kernel
def _remove_bends(states: Floats, least_variances: Floats, price: float, is_kept: Flags) -> None:
    count = is_kept.shape[1]
    for curve in range(len(states)):
        state = states[curve]
        while True:
            cheapest = -1
            least = price
            for bend in range(count):
                if is_kept[curve, bend] and state[bend, bend] > least_variances[curve, bend]:
                    cost = state[count, bend] ** 2 / state[bend, bend]
                    if cost < least:
                        cheapest = bend
                        least = cost
            if cheapest < 0:
                break
            is_kept[curve, cheapest] = False
            for row in range(count + 1):
                if row == count or is_kept[curve, row]:
                    share = state[row, cheapest] / state[cheapest, cheapest]
                    for column in range(2 * count):
                        state[row, column] -= share * state[cheapest, column]


def fewer_values(values: Floats, weights: Floats, price: float) -> Floats:
    """The levels' values after neighbours in value are merged. 0 stays 0, and takes in others."""
    step = np.ptp(values) / _MOST_LINES or 1.0
    keys = np.append(np.sign(values) * np.ceil(np.abs(values) / step), 0.0)
    keys, line_of_level = np.unique(keys, return_inverse=True)
    line_of_level = line_of_level[:-1]
    weights = weights + 1e-9 * weights.mean() + TINY
    totals = np.bincount(line_of_level, weights, len(keys))
    totals[keys == 0] = np.inf
    means = np.bincount(line_of_level, weights * values, len(keys)) / totals
    _merge_neighbours(means, totals, np.arange(1, len(keys) + 1), price)
    return means[line_of_level]


@kernel
def _merge_neighbours(means: Floats, totals: Floats, following: Ints, price: float) -> None:
    """Ward's method on ascending values. An infinite total holds its mean still."""
    count = len(means)
    while True:
        best = -1
        least = price
        line = 0
        while following[line] < count:
            other = following[line]
            cost = (means[other] - means[line]) ** 2 / (1 / totals[line] + 1 / totals[other])
            if cost < least:
                best = line
                least = cost
            line = other
        if best < 0:
            return
        other = following[best]
        mean = 0.0
        total = totals[best] + totals[other]
        if total < np.inf:
            mean = (means[best] * totals[best] + means[other] * totals[other]) / total
        totals[best] = total
        following[best] = following[other]
        for line in range(best, following[best]):
            means[line] = mean
