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
    state = np.concatenate([responses, values[:, :, None]], axis=2)
    first_variances = np.einsum("kj,cjk->ck", to_bends, responses)
    is_kept = np.ones((curves, count), np.bool_)
    every = np.arange(curves)
    for _ in range(count - 1):
        bends = to_bends @ state  # their covariances, and last their sizes
        variances = bends.diagonal(axis1=1, axis2=2)
        is_free = is_kept & (variances > _FIXED * first_variances)
        costs = np.where(
            is_free, np.square(bends[:, :, -1]) / np.where(is_free, variances, 1), np.inf
        )
        cheapest = costs.argmin(axis=1)
        goes = costs[every, cheapest] * usual < price
        if not goes.any():
            break
        curve = every[goes]
        bend = cheapest[goes]
        shares = bends[curve, bend] / variances[curve, bend, None]
        state[curve] -= state[curve, :, bend, None] * shares[:, None, :]
        is_kept[curve, bend] = False
    is_kept[is_kept.sum(axis=1) < 2] = False
    return state[:, :, -1], is_kept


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
