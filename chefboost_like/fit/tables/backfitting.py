"""Fits all tables together: each in turn takes a Newton step on what the others leave."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import isotonic_regression

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.losses import Quantile
from chefboost_like.fit.tables.axes import Axis, KnotAxis, count_groups
from chefboost_like.fit.tables.priors import TINY, Hessians, Prior, line_prior, make_prior
from chefboost_like.fit.tables.rows import (
    CONSTANT,
    GRADIENT,
    HESSIAN,
    N_SUMS,
    SHARED,
    SQUARES,
    Scales,
    TableRows,
    Term,
)
from chefboost_like.fit.tables.trends import repeats_yearly
from chefboost_like.fit.tables.words import WordFit
from chefboost_like.table.schema import DAY

_WHOLE = 2.0**44  # what a sum over all rows is scaled to; a float is exact up to 512 times that
_SMALLEST_SUM = 1e-280  # keeps the scales finite when every residual is 0
_LEAST_ERROR = 1e-9  # of the first; with less, the priors' equations would lose their digits
_LEAST_FREE = 0.02  # of the observations are taken to be unfitted, however many levels there are
_LEAST_EVIDENCE = -0.5  # a doubtful table stays in the fit, shrunk; its price decides in the end
_REGROWTH = 1.1  # of a step that was halved; under 2, so that a swing still dies down
_CLOCK_UPDATES = 4  # of its variances at a visit, so that it leaves none of a strong trend
_STRAIGHT_SWEEPS = 4
_CENTRING_STEPS = 8  # at most; only a model that is continued is far off
_SURE_COLUMNS = 10  # among more than so many, a table needs more evidence, as chance has more tries
_MEMORISED = 0.25  # with so many parameters for each observation, small residuals prove nothing


@dataclass(eq=False)
class TableFit:
    """One table as it stands. Its arrays have an axis for the outputs and one for the groups."""

    term: Term
    axis: Axis
    prior: Prior
    coefficients: Floats
    hessians: Hessians
    parameters: float = 0.0  # how many were in effect fitted
    evidence: float = 0.0  # for having this table, at its last visit
    last_steps: Floats | float = 0.0
    step_shares: Floats | float = 1.0  # of Newton's steps, that the coefficients take

    @property
    def is_used(self) -> bool:
        return bool(self.coefficients.any())

    def means(self, coefficients: Floats) -> Floats:
        """For each output, the mean of some coefficients over the rows."""
        weights = self.hessians.weights
        return (weights * coefficients).sum(axis=(1, 2)) / (weights.sum(axis=(1, 2)) + TINY)

    @property
    def size(self) -> float:
        """The sum of the squares of its effects on the rows, weighted by their hessians."""
        effects = self.coefficients - self.means(self.coefficients)[:, None, None]
        return float(self.hessians.sizes(effects).sum())


class Backfitter:
    squares: float  # the sum of the squared gradients, as last measured
    hessian: float  # and of the hessians
    noise: float  # the squared gradient, per hessian, that chance gives one observation

    def __init__(self, rows: TableRows, params: TreeParams, *, continues: bool) -> None:
        """If it `continues` a model, the scores are that model's."""
        self.rows = rows
        self.params = params
        self._loss = rows.scores.loss
        self.constants = np.zeros(self._loss.outputs)
        if not continues:
            self.constants = np.array(rows.scores.best_constants())
            for output, constant in enumerate(self.constants):
                rows.scores.fill(output, constant)
        self.tables = [self.new_table(Term(column)) for column in self._kept(rows.axes)]
        self.word_tables = [WordFit(rows, column) for column in self._kept(rows.n_words)]
        self._least_evidence = _LEAST_EVIDENCE + math.log(max(len(self.tables) / _SURE_COLUMNS, 1))
        rows.scores.relabel()
        n_rows, largest_gradient, largest_hessian = rows.extent()
        self.n_rows = n_rows
        self._n_scores = n_rows * self._loss.outputs
        # These bounds give the scales of the first sums, which then replace them.
        self.squares = max(self._n_scores * largest_gradient**2, _SMALLEST_SUM)
        self.hessian = max(self._n_scores * largest_hessian, _SMALLEST_SUM)
        self.noise = self.squares / self.hessian
        self._least_squares = _SMALLEST_SUM
        self._least_noise = 0.0
        self._class_noise = 0.0
        self._constant = self.new_table(CONSTANT)
        self._measure(self._constant)
        self._least_squares = max(_LEAST_ERROR * self.squares, _SMALLEST_SUM)
        self._least_noise = _LEAST_ERROR * self.noise  # a robust loss's hessians grow as it fits
        if self._loss.name == "log":
            self._class_noise = self.noise
        self._centre(self._constant)

    def new_table(self, term: Term) -> TableFit:
        axis = self.rows.axis(term)
        shape = (self._loss.outputs, count_groups(self.rows.within(term)), axis.n_coefficients)
        zeros = np.zeros(shape)
        prior = make_prior(axis, is_pair=term.within is not None)
        return TableFit(term, axis, prior, zeros, Hessians(zeros, zeros))

    @property
    def scales(self) -> Scales:
        """Powers of two, which the last digits of the sizes cannot change."""
        gradients = math.sqrt(self.squares) * math.sqrt(self._n_scores)
        sizes = (gradients, self.hessian, self.squares)
        return Scales(*(_WHOLE / 2.0 ** math.frexp(size)[1] for size in sizes))

    @property
    def error(self) -> float:
        """About twice the loss that is left, on the scale of a table's `size`."""
        return self.squares / self.hessian * self.n_rows * math.log2(max(self._loss.outputs, 2))

    def sweep(self, tables: list[TableFit], prior_updates: int = 1) -> float:
        """Update each table once. Returns how far they moved, as a share of the error."""
        self.rows.scores.relabel()
        moved = 0.0
        for words in self.word_tables:  # first, so that a level keeps only what its words leave
            moved += self.refit_words(words)
        for table in tables:
            moved += self.set(table, *self.best(table, prior_updates))
        return moved / self.error

    def fit_clock_first(self) -> None:
        """Give the clock's table the trend, but leave the seasons to the other tables.

        Its curve could follow the seasons just as well, but could not repeat them. So if it has
        any, it is held straight for the first few sweeps.
        """
        clock = next((each for each in self.tables if each.term.column == self.params.clock), None)
        if not clock:
            return
        assert isinstance(clock.axis, KnotAxis)
        for _ in range(2):  # the first takes the trend out of the noise
            self.sweep([clock], _CLOCK_UPDATES)
        curves = clock.coefficients[:, 0, :-1]
        if clock.axis.unit == DAY and any(repeats_yearly(clock.axis.knots, x) for x in curves):
            others = [table for table in self.tables if table is not clock]
            free = clock.prior
            clock.prior = line_prior(clock.axis)
            for _ in range(_STRAIGHT_SWEEPS):
                self.sweep([clock], _CLOCK_UPDATES)
                self.sweep(others)
            clock.prior = free

    def refit_words(self, words: WordFit, is_free: Flags | bool = True) -> float:
        self._measure(self._constant)  # which renews the noise
        limit = self._loss.max_step
        best = words.best(self.scales, self.noise, is_free)
        return words.set(best.clip(words.coefficients - limit, words.coefficients + limit))

    def best(self, table: TableFit, prior_updates: int = 1) -> tuple[Floats, Floats]:
        """A table's coefficients given all the others, and what they add to the constants."""
        gradients = self._measure(table)
        pull = gradients + table.hessians.times(table.coefficients)
        for _ in range(prior_updates):
            posterior = table.prior.fit(table.hessians, pull, self.noise)
        table.evidence = posterior.evidence
        if not posterior.evidence > self._least_evidence:
            table.parameters = 0.0
            return np.zeros_like(pull), table.means(table.coefficients)
        table.parameters = posterior.parameters
        coefficients = posterior.coefficients
        if isinstance(self._loss, Quantile):
            coefficients = _damped(table, coefficients, posterior.constants)
        limit = self._loss.max_step
        coefficients = coefficients.clip(table.coefficients - limit, table.coefficients + limit)
        return self.monotone(table, coefficients), posterior.constants.clip(-limit, limit)

    def set(self, table: TableFit, coefficients: Floats, constants: Floats) -> float:
        """Give a table new coefficients. Returns the weighted sum of the squared steps."""
        steps = coefficients - table.coefficients + constants[:, None, None]
        if not steps.any():
            return 0.0
        table.coefficients = coefficients
        self.constants = self.constants + constants
        self.rows.add(table.term, steps)
        return float(np.vdot(steps, table.hessians.times(steps)))

    def monotone(self, table: TableFit, coefficients: Floats) -> Floats:
        """The nearest coefficients that keep to the column's direction, if it has one."""
        direction = self.params.directions.get(table.term.column)
        if not direction:
            return coefficients
        axis = table.axis
        order = list(range(len(axis.knots)) if isinstance(axis, KnotAxis) else axis.order)
        weights = table.hessians.weights[0, 0, order]
        weights = weights + 1e-9 * weights.sum() + TINY  # a knot may have no rows
        fitted = isotonic_regression(
            coefficients[0, 0, order], weights=weights, increasing=direction > 0
        )
        coefficients[0, 0, order] = fitted.x
        return coefficients

    def _kept(self, columns: Iterable[int]) -> list[int]:
        left_out = self.params.left_out - {frozenset([self.params.clock])}
        return [column for column in columns if frozenset([column]) not in left_out]

    def _centre(self, table: TableFit) -> None:
        """Fit the constants, through an empty table. Pairs would otherwise stand in for them."""
        limit = self._loss.max_step
        for _ in range(_CENTRING_STEPS):
            totals = self._measure(table).sum(axis=(1, 2))
            steps = totals / (table.hessians.weights.sum(axis=(1, 2)) + TINY)
            if steps @ totals < self.noise:
                return
            self.set(table, table.coefficients, steps.clip(-limit, limit))
            self.rows.scores.relabel()

    def _measure(self, table: TableFit) -> Floats:
        """Give a table its hessians, renew the noise, and return the table's gradients."""
        scales = self.scales
        sums = self.rows.sums(table.term, scales)
        totals = sums.reshape(-1, N_SUMS).sum(axis=0).tolist()
        self.hessian = max((totals[HESSIAN] + 2 * totals[SHARED]) / scales.hessian, _SMALLEST_SUM)
        least = max(self._least_squares, self._least_noise * self.hessian)
        self.squares = max(totals[SQUARES] / scales.squares, least)
        self._renew_noise()
        own = sums[..., HESSIAN] / scales.hessian
        table.hessians = Hessians(own, sums[..., SHARED] / scales.hessian)
        return sums[..., GRADIENT] / scales.gradient

    def _renew_noise(self) -> None:
        """Each fitted parameter has taken one observation's noise out of the residuals.

        Classes have a known noise, that of the start. Less is believed only of a small model.
        """
        rows_per_case = self.params.rows_per_case
        parameters = sum(table.parameters for table in self.tables) + self._loss.outputs
        parameters += sum(words.parameters for words in self.word_tables)
        fitted = parameters * rows_per_case / self._n_scores
        self.noise = self.squares / self.hessian * rows_per_case / max(1 - fitted, _LEAST_FREE)
        if self._class_noise:
            least = self._class_noise * min(fitted / _MEMORISED, 1.0)
            self.noise = max(least, min(self.noise, self._class_noise))


def _damped(table: TableFit, coefficients: Floats, constants: Floats) -> Floats:
    """Halve a coefficient's steps each time that it turns back (as in Rprop).

    A quantile's hessians are rough, so a group with little spread would swing about its optimum.
    """
    steps = coefficients - table.coefficients + constants[:, None, None]
    factors = np.where(steps * table.last_steps < 0, 0.5, _REGROWTH)
    table.step_shares = np.minimum(table.step_shares * factors, 1.0)
    table.last_steps = np.sign(steps)
    return coefficients - (1 - table.step_shares) * steps
