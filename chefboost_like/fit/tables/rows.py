"""The passes over the rows that tables need. On a cluster, each worker makes them on its share.

Every term of a sum is first rounded to a whole number of some fine unit. So the sums are exact,
and the same however the rows are shared out.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from chefboost_like.arrays import Array, Flags, Floats
from chefboost_like.compiled.jit import kernel
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.axes import Axes, Axis, LevelAxis, WordAxis, count_groups
from chefboost_like.model.lookup import table_values
from chefboost_like.model.tree import Tree, listed_words

# A coefficient's sums: of the gradients, of the hessians, of the hessians that it shares with the
# next coefficient, and of the squared gradients.
N_SUMS = 4
GRADIENT, HESSIAN, SHARED, SQUARES = range(N_SUMS)
_NO_FRACTIONS = np.empty(0, np.float32)
_GROUP_NUMBERS = np.arange(256, dtype=np.uint8)
_FRACTION_STEPS = 2.0**20  # that a fraction is rounded to, before fractions are summed


class Term(NamedTuple):
    """The columns of a table. A pair has a table of `column` for each group of `within`."""

    column: int
    within: int | None = None


CONSTANT = Term(-1)  # of no column: every row is in its one bin
_ONE_BIN = LevelAxis(CONSTANT.column, np.zeros(1, np.uint8))


class Scales(NamedTuple):
    """What gradients, hessians and squared gradients are multiplied by before they are rounded."""

    gradient: float
    hessian: float
    squares: float


class LocatedRows:
    """Each row's place on each axis. All fits on a table share it."""

    def __init__(self, axes: Axes, features: Sequence[Array], rows: int) -> None:
        self.axes = {i: axis for i, axis in axes.items() if not isinstance(axis, WordAxis)}
        self.n_words = {i: axis.n_words for i, axis in axes.items() if isinstance(axis, WordAxis)}
        self.words = cache(lambda column: _word_matrix(features[column], self.n_words[column]))
        self.features = features
        self.located = cache(lambda column: self.axes[column].locate(features[column]))
        self.groups = cache(lambda column: self.axes[column].groups[self.located(column)[0]])
        self._one_group = np.zeros(rows, np.uint8)
        self._one_bin = np.zeros(rows, np.uint32)

    def of(self, term: Term) -> tuple[Array, Array, Array]:
        """Each row's group, bin and fraction."""
        if term == CONSTANT:
            return self._one_group, self._one_bin, _NO_FRACTIONS
        groups = self._one_group if term.within is None else self.groups(term.within)
        return groups, *self.located(term.column)


def _word_matrix(bits: Array, n_words: int) -> Any:
    """A sparse 1 for each word of each row, and a last column of 1 for every row."""
    rows, codes = listed_words(bits)
    ones = sparse.csr_array((np.ones(len(rows)), (rows, codes)), shape=(len(bits), n_words))
    return sparse.hstack([ones, np.ones((len(bits), 1))], format="csr")


class TableRows:
    """One fit's rows and scores. Only the training rows are summed, but all are scored."""

    def __init__(self, rows: LocatedRows, scores: Scores) -> None:
        self.axes = rows.axes
        self.n_words = rows.n_words
        self.scores = scores
        self._rows = rows

    def extent(self) -> tuple[int, float, float]:
        """The count of training rows, and the largest size of any gradient and of any hessian."""
        residuals = self.scores.residuals
        gradient = np.abs(residuals.gradients).max(initial=0.0)
        hessian = residuals.hessians.max() if residuals.hessians.size else 1.0
        return int(self.scores.is_training.sum()), float(gradient), float(hessian)

    def sums(self, term: Term, scales: Scales) -> Floats:
        """The rounded sums, as (outputs, groups, coefficients, sums)."""
        axis = self.axis(term)
        shape = (count_groups(self.within(term)), axis.n_coefficients)
        return self._sums(*self._rows.of(term), axis.coefficient_of, shape, scales)

    def pair_sums(self, pairs: Sequence[tuple[int, int]], scales: Scales) -> Floats:
        """The same by the groups of two columns, as (pairs, outputs, groups, groups, sums)."""
        size = max(count_groups(self.axes[column]) for column in set(chain(*pairs)))
        groups = self._rows.groups
        arguments = (_NO_FRACTIONS, _GROUP_NUMBERS, (size, size), scales)
        return np.array(
            [self._sums(groups(one), groups(other), *arguments) for one, other in pairs]
        )

    def counts(self, term: Term) -> Floats:
        """The count of rows and the sum of their fractions, as (2, groups, bins)."""
        counts = np.zeros((2, count_groups(self.within(term)), self.axis(term).n_bins))
        _count(*self._rows.of(term), self.scores.is_training, counts)
        return counts

    def add(self, term: Term, steps: Floats) -> None:
        """Add to the scores, and relabel. The steps are (outputs, groups, coefficients)."""
        coefficient_of = self.axis(term).coefficient_of
        _add(*self._rows.of(term), coefficient_of, steps, self.scores.values)
        self.scores.write_residuals(self.scores.residuals.median_size)

    def word_sums(self, column: int, scales: Scales) -> Floats:
        """The rounded sums of gradients and of hessians, as (2, outputs, words + 1)."""
        gradients = self.scores.residuals.gradients * scales.gradient
        return np.array([self._by_word(column, x) for x in (gradients, self._hessians(scales))])

    def word_products(self, column: int, vectors: Floats, scales: Scales) -> Floats:
        """The words' matrix of hessians times a vector for each output, rounded likewise."""
        by_row = (self._rows.words(column) @ vectors.T).T
        return self._by_word(column, by_row * self._hessians(scales))

    def word_rows(self, column: int) -> Floats:
        return self._by_word(column, np.ones((1, len(self.scores.is_training))))[0]

    def add_words(self, column: int, steps: Floats) -> None:
        self.scores.values += (self._rows.words(column) @ steps.T).T
        self.scores.write_residuals(self.scores.residuals.median_size)

    def _hessians(self, scales: Scales) -> Floats:
        hessians = self.scores.residuals.hessians
        return scales.hessian * (hessians if hessians.size else np.ones_like(self.scores.values))

    def _by_word(self, column: int, by_row: Floats) -> Floats:
        return (self._rows.words(column).T @ (np.rint(by_row) * self.scores.is_training).T).T

    def axis(self, term: Term) -> Axis:
        return _ONE_BIN if term == CONSTANT else self.axes[term.column]

    def within(self, term: Term) -> Axis | None:
        return None if term.within is None else self.axes[term.within]

    def add_table(self, table: Tree) -> None:
        """Add a finished table to the scores."""
        scores = self.scores.values[table.output]
        scores += table_values(table, self._rows.features, len(scores))

    def _sums(
        self,
        groups: Array,
        bins: Array,
        fractions: Array,
        coefficient_of: Array,
        shape: tuple[int, int],
        scales: Scales,
    ) -> Floats:
        residuals = self.scores.residuals
        sums = np.zeros((len(residuals.gradients), *shape, N_SUMS))
        by_row = (self.scores.is_training, residuals.gradients, residuals.hessians)
        _sum(groups, bins, fractions, coefficient_of, *by_row, *scales, sums)
        return sums


@kernel
def _sum(
    groups: Array,
    bins: Array,
    fractions: Array,
    coefficient_of: Array,
    is_training: Flags,
    gradients: Floats,
    hessians: Floats,
    gradient_scale: float,
    hessian_scale: float,
    squares_scale: float,
    sums: Floats,
) -> None:
    """A row between two knots counts for both, and more for the nearer."""
    for output in range(len(sums)):
        for row in range(len(bins)):
            counted = np.float64(is_training[row])
            unscaled = gradients[output, row] * counted
            gradient = unscaled * gradient_scale
            hessian = hessian_scale * counted
            if hessians.size:
                hessian *= hessians[output, row]
            own = sums[output, groups[row]]
            low = coefficient_of[bins[row]]
            own[low, SQUARES] += np.rint(unscaled * unscaled * squares_scale)
            if len(fractions):
                fraction = np.float64(fractions[row])
                high = low + np.uint32(fraction > 0)
                own[high, GRADIENT] += np.rint(gradient * fraction)
                own[high, HESSIAN] += np.rint(hessian * fraction * fraction)
                own[low, SHARED] += np.rint(hessian * fraction * (1 - fraction))
                gradient *= 1 - fraction
                hessian *= (1 - fraction) * (1 - fraction)
            own[low, GRADIENT] += np.rint(gradient)
            own[low, HESSIAN] += np.rint(hessian)


@kernel
def _count(
    groups: Array, bins: Array, fractions: Array, is_training: Flags, counts: Floats
) -> None:
    for row in range(len(bins)):
        if is_training[row]:
            counts[0, groups[row], bins[row]] += 1.0
            if len(fractions):
                steps = np.rint(fractions[row] * _FRACTION_STEPS)
                counts[1, groups[row], bins[row]] += steps / _FRACTION_STEPS


@kernel
def _add(
    groups: Array,
    bins: Array,
    fractions: Array,
    coefficient_of: Array,
    steps: Floats,
    scores: Floats,
) -> None:
    for output in range(len(scores)):
        for row in range(len(bins)):
            own = steps[output, groups[row]]
            low = coefficient_of[bins[row]]
            step = own[low]
            if len(fractions):
                step += (own[low + np.uint32(fractions[row] > 0)] - step) * fractions[row]
            scores[output, row] += step
