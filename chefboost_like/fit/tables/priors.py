"""Shrinks one table's coefficients by a prior whose variances the data chooses (empirical Bayes).

The data enters as a quadratic: its hessians, and a *pull*, which is the hessians times the
coefficients that would fit best. A *precision* is a hessian over the noise. The arrays have an axis
for the outputs and one for the groups, and all their curves share the prior's variances.

The variances follow MacKay's update: each is scaled by what its part of the table came to, over
what chance would have given. So the table of a useless column shrinks to nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.compiled.jit import kernel
from chefboost_like.fit.tables.axes import Axis, KnotAxis

TINY = 1e-300  # added to a sum that is divided by, since a group may have no rows
_MOST_ORDERED = 64  # levels that are smoothed along their order; the cost is their count cubed
_SMOOTH_REACH = 0.25  # of the rows, over which the smooth part of a curve changes
_FLAT = 1e6  # squared standard errors: the variance of a constant that is not shrunk
_START = 10.0  # squared standard errors of the mean, which each variance starts from
_LEAST = 0.05  # and the fewest that it may fall to, so that it can rise again
_LEVEL_UPDATES = 3  # of a category's variance at each visit, since they cost little


class Hessians(NamedTuple):
    """A matrix for each curve. It is tridiagonal, since only neighbouring knots share rows."""

    own: Floats
    shared: Floats  # with the next coefficient

    def times(self, coefficients: Floats) -> Floats:
        product = self.own * coefficients
        product[..., :-1] += self.shared[..., :-1] * coefficients[..., 1:]
        product[..., 1:] += self.shared[..., :-1] * coefficients[..., :-1]
        return product

    @property
    def weights(self) -> Floats:
        """The sum of the rows' hessians that each coefficient stands for."""
        return self.times(np.ones_like(self.own))

    def sizes(self, coefficients: Floats) -> Floats:
        """For each curve, the sum over its rows of the hessian times the squared effect."""
        return (coefficients * self.times(coefficients)).sum(axis=-1)

    def matrices(self) -> Floats:
        *others, size = self.own.shape
        flat = np.zeros((*others, size * size))
        flat[..., :: size + 1] = self.own
        flat[..., 1 :: size + 1] = flat[..., size :: size + 1] = self.shared[..., :-1]
        return flat.reshape(*others, size, size)


class Posterior(NamedTuple):
    coefficients: Floats  # (outputs, groups, coefficients)
    constants: Floats  # what goes to each output's constant, and not to the table
    parameters: float  # how many were in effect fitted
    evidence: float  # the log of how much likelier the data is with this table than with none


class LevelPrior:
    """Each level's effect is a draw of its own."""

    def __init__(self, has_constant: bool) -> None:
        self._has_constant = has_constant
        self._variance = 0.0

    def fit(self, hessians: Hessians, pull: Floats, noise: float) -> Posterior:
        outputs, groups, size = pull.shape
        error = noise * outputs * groups / (hessians.own.sum() + TINY)  # of a curve's mean, squared
        self._variance = self._variance or _START * error * size
        precision = hessians.own.reshape(-1, size) / noise
        pull = pull.reshape(-1, size) / noise
        effects = np.empty_like(pull)
        constants = np.zeros(len(pull))
        for _ in range(_LEVEL_UPDATES):
            squares, parameters, evidence = _fit_levels(
                precision, pull, self._variance, self._has_constant, effects, constants
            )
            self._variance = max(squares / (parameters + TINY), _LEAST * error)
        effects = effects.reshape(outputs, groups, size)
        return Posterior(effects, constants[::groups], parameters, evidence)


@kernel
def _fit_levels(
    precision: Floats,
    pull: Floats,
    variance: float,
    has_constant: bool,
    effects: Floats,
    constants: Floats,
) -> tuple[float, float, float]:
    """Returns the sum of the squared effects, the effective parameters and the evidence."""
    squares = parameters = evidence = 0.0
    for curve in range(len(pull)):
        total = weight = TINY
        total_pull = weighted_pull = weight_squares = 0.0
        for level in range(pull.shape[1]):
            kept = 1 / (1 + variance * precision[curve, level])
            effects[curve, level] = variance * kept
            total += precision[curve, level]
            total_pull += pull[curve, level]
            weight += precision[curve, level] * kept
            weighted_pull += pull[curve, level] * kept
            weight_squares += (1 - kept) * precision[curve, level] * kept
            evidence += math.log(kept)
        parameters += variance * weight
        if has_constant:  # it takes one parameter's worth from the levels
            constants[curve] = weighted_pull / weight
            parameters -= weight_squares / weight
            evidence += total_pull * (constants[curve] - total_pull / total)
            evidence -= math.log(weight / total)
        for level in range(pull.shape[1]):
            effects[curve, level] *= pull[curve, level] - precision[curve, level] * constants[curve]
            squares += effects[curve, level] ** 2
            evidence += pull[curve, level] * effects[curve, level]
    return squares, max(parameters, 0.0), evidence / 2


class CurvePrior:
    """The table is a sum of parts, such as a line and a smooth curve."""

    def __init__(self, parts: Floats, has_constant: bool) -> None:
        """Each part is a covariance of the coefficients, which one variance will scale."""
        self._parts = parts.reshape(len(parts), -1)
        self._has_constant = has_constant
        self._variances: Floats | None = None

    def fit(self, hessians: Hessians, pull: Floats, noise: float) -> Posterior:
        outputs, groups, size = pull.shape
        weights = hessians.weights
        totals = weights.sum(axis=-1) + TINY
        # Variances are counted in squared standard errors of a curve's mean, to keep them near 1.
        usual = totals.sum() / totals.size
        error = noise / usual
        variances = np.full(len(self._parts), _START)
        if self._variances is not None:
            variances = np.maximum(self._variances / error, _LEAST)
        covariance = (variances @ self._parts + _FLAT * self._has_constant).reshape(size, size)
        precision = hessians.matrices().reshape(-1, size, size) / usual
        pull = pull.reshape(-1, size) / (usual * math.sqrt(error))
        system = precision @ covariance + np.eye(size)
        solved = np.linalg.solve(system, np.concatenate([precision, pull[..., None]], axis=-1))
        duals = solved[..., -1]
        coefficients = duals @ covariance

        observed = self._parts @ (duals.T @ duals).ravel()
        by_chance = self._parts @ solved[..., :-1].sum(axis=0).ravel()
        self._variances = error * variances * observed / (np.abs(by_chance) + 1 / _FLAT**2)
        evidence = np.vdot(pull, coefficients) - np.linalg.slogdet(system).logabsdet.sum()
        coefficients = coefficients.reshape(outputs, groups, size) * math.sqrt(error)
        constants = np.zeros(outputs)
        if self._has_constant:
            precisions = totals.ravel() / usual
            evidence += (np.log1p(_FLAT * precisions) - pull.sum(axis=1) ** 2 / precisions).sum()
            constants = ((weights * coefficients).sum(axis=-1) / totals).ravel()
            coefficients -= constants[:, None, None]
        return Posterior(coefficients, constants, float(variances @ by_chance), evidence / 2)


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


def line_prior(axis: KnotAxis) -> Prior:
    """Only a straight line, and a missing cell's effect."""
    parts = _curve_parts(axis.ranks, axis.knots, np.arange(len(axis.knots)), axis.n_coefficients)
    return CurvePrior(parts[[0, -1]], has_constant=True)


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
