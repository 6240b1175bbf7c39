"""The passes over the rows that tables need. On a cluster, each worker makes them on its share.

Every term of a sum is first rounded to a whole number of some fine unit. So the sums are exact,
and the same however the rows are shared out.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats
from chefboost_like.compiled.jit import kernel
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.axes import Axis
from chefboost_like.model.lookup import table_values
from chefboost_like.model.tree import Tree

# A bin's sums: of the gradients, and of those times the fraction f; of the hessians, and of those
# times f and f squared; and of the squared gradients.
N_SUMS = 6
GRADIENT, GRADIENT_F, HESSIAN, HESSIAN_F, HESSIAN_FF, SQUARES = range(N_SUMS)
_FRACTION_STEPS = 2.0**20  # that a fraction is rounded to, before fractions are summed


class Term(NamedTuple):
    """The columns of a table. A pair has a table of `column` for each group of `within`."""

    column: int
    within: int | None = None


class Scales(NamedTuple):
    """What gradients, hessians and squared gradients are multiplied by before they are rounded."""

    gradient: float
    hessian: float
    squares: float


class LocatedRows:
    """Each row's place on each axis. All fits on a table share it."""

    def __init__(self, axes: Mapping[int, Axis], features: Sequence[Array], rows: int) -> None:
        self.axes = axes
        self.features = features
        self.located = cache(lambda column: axes[column].locate(features[column]))
        self.groups = cache(lambda column: axes[column].groups[self.located(column)[0]])
        self._one_group = np.zeros(rows, np.uint8)

    def of(self, term: Term) -> tuple[Array, Array, Array]:
        """Each row's group, bin and fraction."""
        groups = self._one_group if term.within is None else self.groups(term.within)
        return groups, *self.located(term.column)


def shape_of(term: Term, axes: Mapping[int, Axis]) -> tuple[int, int]:
    """The counts of a term's groups and bins."""
    groups = 1 if term.within is None else int(axes[term.within].groups.max()) + 1
    return groups, axes[term.column].n_bins


class TableRows:
    """One fit's rows and scores. Only the training rows are summed, but all are scored."""

    def __init__(self, rows: LocatedRows, scores: Scores) -> None:
        self.axes = rows.axes
        self.scores = scores
        self._rows = rows

    def extent(self) -> tuple[int, float, float]:
        """The count of training rows, and the largest size of any gradient and of any hessian."""
        residuals = self.scores.residuals
        gradient = np.abs(residuals.gradients).max(initial=0.0)
        hessian = residuals.hessians.max() if residuals.hessians.size else 1.0
        return int(self.scores.is_training.sum()), float(gradient), float(hessian)

    def sums(self, term: Term, scales: Scales) -> Floats:
        """The rounded sums, as (outputs, groups, bins, sums)."""
        return self._sums(*self._rows.of(term), shape_of(term, self.axes), scales)

    def pair_sums(self, pairs: Sequence[tuple[int, int]], scales: Scales) -> Floats:
        """The same by the groups of two columns, as (pairs, outputs, groups, groups, sums)."""
        size = max(int(self.axes[column].groups.max()) for pair in pairs for column in pair) + 1
        groups = self._rows.groups
        none = np.empty(0, np.float32)
        return np.array(
            [self._sums(groups(a), groups(b), none, (size, size), scales) for a, b in pairs]
        )

    def counts(self, term: Term) -> Floats:
        """The count of rows and the sum of their fractions, as (2, groups, bins)."""
        counts = np.zeros((2, *shape_of(term, self.axes)))
        _count(*self._rows.of(term), self.scores.is_training, counts)
        return counts

    def add(self, term: Term, starts: Floats, rises: Floats) -> None:
        """Add to the scores, and relabel. The arrays are (outputs, groups, bins)."""
        _add(*self._rows.of(term), starts, rises, self.scores.values)
        self.scores.write_residuals(self.scores.residuals.median_size)

    def add_table(self, table: Tree) -> None:
        """Add a finished table to the scores."""
        scores = self.scores.values[table.output]
        scores += table_values(table, self._rows.features, len(scores))

    def _sums(
        self, groups: Array, bins: Array, fractions: Array, shape: tuple[int, int], scales: Scales
    ) -> Floats:
        residuals = self.scores.residuals
        sums = np.zeros((len(residuals.gradients), *shape, N_SUMS))
        is_training = self.scores.is_training
        _sum(
            groups,
            bins,
            fractions,
            is_training,
            residuals.gradients,
            residuals.hessians,
            scales,
            sums,
        )
        return sums


@kernel
def _sum(
    groups: Array,
    bins: Array,
    fractions: Array,
    is_training: Flags,
    gradients: Floats,
    hessians: Floats,
    scales: Scales,
    sums: Floats,
) -> None:
    for output in range(len(sums)):
        for row in range(len(bins)):
            counted = np.float64(is_training[row])
            unscaled = gradients[output, row] * counted
            gradient = unscaled * scales.gradient
            hessian = scales.hessian * counted
            if hessians.size:
                hessian *= hessians[output, row]
            own = sums[output, groups[row], bins[row]]
            own[GRADIENT] += np.rint(gradient)
            own[HESSIAN] += np.rint(hessian)
            own[SQUARES] += np.rint(unscaled * unscaled * scales.squares)
            if len(fractions):
                fraction = fractions[row]
                own[GRADIENT_F] += np.rint(gradient * fraction)
                own[HESSIAN_F] += np.rint(hessian * fraction)
                own[HESSIAN_FF] += np.rint(hessian * fraction * fraction)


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
    groups: Array, bins: Array, fractions: Array, starts: Floats, rises: Floats, scores: Floats
) -> None:
    for output in range(len(scores)):
        for row in range(len(bins)):
            value = starts[output, groups[row], bins[row]]
            if len(fractions):
                value += rises[output, groups[row], bins[row]] * fractions[row]
            scores[output, row] += value
