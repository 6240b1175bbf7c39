"""Shrinks one table's coefficients by a prior whose variances the data chooses (empirical Bayes).

The data enters as a quadratic: a `precision`, which is the hessians over the noise, and a `pull`,
which is the precision times the coefficients that would fit best. Both have a first axis for the
outputs and a second for the groups, which share the prior's variances.

The variances follow MacKay's update: each is scaled by what its part of the table came to, over
what chance would have given. So the table of a useless column shrinks to nothing.
"""

from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.tables.axes import Axis, KnotAxis

TINY = 1e-300  # added to a sum that is divided by, since a group may have no rows
_MOST_ORDERED = 64  # levels that are smoothed along their order; the cost is their count cubed
_SMOOTH_REACH = 0.25  # of the rows, over which the smooth part of a curve changes
_FLAT = 1e6  # squared standard errors: the variance of a constant that is not shrunk
_START = 10.0  # squared standard errors of the mean, which each variance starts from
_LEAST = 0.05  # and the fewest that it may fall to, so that it can rise again
_LEVEL_UPDATES = 3  # of a category's variance at each visit, since they cost little


class Posterior(NamedTuple):
    coefficients: Floats  # (outputs, groups, coefficients)
    constants: Floats  # what goes to each output's constant, and not to the table
    parameters: float  # how many were in effect fitted
    evidence: float  # the log of how much likelier the data is with this table than with none


class LevelPrior:
    """Each level's effect is a draw of its own. The precision is a diagonal."""

    def __init__(self, has_constant: bool) -> None:
        self._has_constant = has_constant
        self._variance = 0.0

    def fit(self, precision: Floats, pull: Floats) -> Posterior:
        totals = precision.sum(axis=-1, keepdims=True) + TINY
        least = _LEAST * totals.size / totals.sum()
        if not self._variance:
            self._variance = least * _START / _LEAST * precision.shape[-1]
        for _ in range(_LEVEL_UPDATES):
            variance = self._variance
            kept = 1 / (1 + variance * precision)
            weights = precision * kept
            constants = np.zeros_like(totals)
            parameters = variance * weights.sum()
            if self._has_constant:
                weight = weights.sum(axis=-1, keepdims=True) + TINY
                constants = (pull * kept).sum(axis=-1, keepdims=True) / weight
                parameters -= variance * (weights * weights / weight).sum()
            effects = variance * kept * (pull - precision * constants)
            self._variance = max(np.square(effects).sum() / max(parameters, 1e-9), least)
        evidence = (pull * (effects + constants)).sum() + np.log(kept).sum()
        if self._has_constant:
            evidence -= (np.square(pull.sum(axis=-1, keepdims=True)) / totals).sum()
            evidence -= np.log(weight / totals).sum()
        return Posterior(effects, constants[:, 0, 0], parameters, evidence / 2)


class CurvePrior:
    """The table is a sum of parts, such as a line and a smooth curve. The precision is a matrix."""

    def __init__(self, parts: Floats, has_constant: bool) -> None:
        """Each part is a covariance of the coefficients, which one variance will scale."""
        self._size = parts.shape[-1]
        self._parts = parts.reshape(len(parts), -1)
        self._has_constant = has_constant
        self._variances = np.zeros(len(parts))

    def fit(self, precision: Floats, pull: Floats) -> Posterior:
        weights = precision.sum(axis=-1)
        totals = weights.sum(axis=-1) + TINY
        error = totals.size / totals.sum()  # the squared standard error of a mean
        if not self._variances.any():
            self._variances += _START * error
        covariance = (self._variances @ self._parts).reshape(self._size, self._size)
        if self._has_constant:
            covariance += _FLAT * error
        system = precision @ covariance + np.eye(self._size)
        solved = np.linalg.solve(system, np.concatenate([precision, pull[..., None]], axis=-1))
        dual = solved[..., -1]
        coefficients = dual @ covariance
        flat_dual = dual.reshape(-1, self._size)
        observed = self._parts @ (flat_dual.T @ flat_dual).ravel()
        by_chance = self._parts @ solved[..., :-1].sum(axis=(0, 1)).ravel()
        parameters = float(self._variances @ by_chance)
        self._variances *= np.where(by_chance > 0, observed, 0.0) / np.maximum(by_chance, TINY)
        np.maximum(self._variances, _LEAST * error, out=self._variances)

        evidence = (pull * coefficients).sum() - np.linalg.slogdet(system)[1].sum()
        constants = np.zeros(len(pull))
        if self._has_constant:
            evidence -= (np.square(pull.sum(axis=-1)) / totals).sum()
            evidence += np.log1p(_FLAT * error * totals).sum()
            constants = ((weights * coefficients).sum(axis=-1) / totals)[:, 0]
            coefficients -= constants[:, None, None]
        return Posterior(coefficients, constants, parameters, evidence / 2)


type Prior = LevelPrior | CurvePrior


def make_prior(axis: Axis, *, is_pair: bool) -> Prior:
    """A table of one column leaves its mean to the model's constant."""
    if isinstance(axis, KnotAxis):
        known = np.arange(len(axis.knots))
        parts = _curve_parts(axis.ranks, axis.knots, known, len(known) + 1)
    elif 2 < len(axis.order) <= _MOST_ORDERED:
        ranks = np.linspace(0, 1, len(axis.order))
        parts = _curve_parts(ranks, ranks, np.array(axis.order), axis.n_bins)
    else:
        return LevelPrior(has_constant=not is_pair)
    if is_pair:
        parts = np.concatenate([parts, np.ones((1, *parts.shape[1:]))])
    return CurvePrior(parts, has_constant=not is_pair)


def _curve_parts(ranks: Floats, values: Floats, known: Ints, size: int) -> Floats:
    """A straight line, a logarithm, a smooth curve, a random walk, and a missing cell's effect.

    `known` lists the coefficients that have these ranks and ascending values.
    """
    above = values - values[0]
    first_step = above[min(1, len(above) - 1)] or 1.0
    logs = np.log(values if values[0] > 0 else above + first_step)
    distances = np.abs(ranks[:, None] - ranks)
    smooth = np.exp(-0.5 * np.square(distances / _SMOOTH_REACH))
    covariances = (_multiples_of(values), _multiples_of(logs), smooth, 1 - distances)
    parts = np.zeros((len(covariances) + 1, size, size))
    parts[:-1, known[:, None], known] = covariances
    others = np.setdiff1d(np.arange(size), known)
    parts[-1, others, others] = 1.0
    return parts


def _multiples_of(curve: Floats) -> Floats:
    """The covariance of one curve times a random factor."""
    curve = (curve - curve[len(curve) // 2]) / (np.ptp(curve) or 1.0)
    curve /= curve.std() or 1.0
    return np.outer(curve, curve)
