"""Finds the pairs of columns whose joint effect the residuals still hold."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from chefboost_like.fit.tables.axes import count_groups
from chefboost_like.fit.tables.backfitting import Backfitter
from chefboost_like.fit.tables.rows import GRADIENT, HESSIAN, N_SUMS, Term

_STRONGEST = 12  # columns whose pairs are tried
_VARIANCES = 4.0 ** np.arange(1, 9)  # of a pair's effects, in squared standard errors of the mean
_LEAST_EVIDENCE = 2.0  # the log of a likelihood ratio, which chance seldom gives


def best_pairs(
    fit: Backfitter, count: int, barred: Collection[int], least_evidence: float = _LEAST_EVIDENCE
) -> list[Term]:
    """At most `count` pairs that have no table yet, the likeliest first."""
    singles = [table for table in fit.tables if table.term.within is None]
    singles.sort(key=lambda table: -table.size)
    columns = [table.term.column for table in singles if table.term.column not in barred]
    known = {frozenset(table.term) for table in fit.tables} | fit.params.left_out
    known |= {frozenset([fit.params.clock, feature]) for feature in fit.params.calendar}
    pairs = [pair for pair in combinations(columns[:_STRONGEST], 2) if frozenset(pair) not in known]
    if not pairs:
        return []
    scales = fit.scales
    sums = fit.rows.pair_sums(pairs, scales).reshape(len(pairs), -1, N_SUMS)
    # In standard errors of the mean, so that no unit of the target overflows.
    usual = fit.hessian / len(fit.constants)
    pull = sums[..., GRADIENT] / (scales.gradient * np.sqrt(fit.noise) * np.sqrt(usual))
    precision = sums[..., HESSIAN] / (scales.hessian * usual)
    evidence = np.zeros(len(pairs))
    for variance in _VARIANCES:
        spread = 1 + variance * precision
        fitted = (np.square(pull) * variance / spread - np.log(spread)).sum(axis=1) / 2
        np.maximum(evidence, fitted, out=evidence)
    best = np.argsort(-evidence, kind="stable")[:count]
    return [_oriented(fit, *pairs[index]) for index in best if evidence[index] > least_evidence]


def _oriented(fit: Backfitter, stronger: int, weaker: int) -> Term:
    """The column that loses least by being cut into groups is the one that is."""

    def loss(column: int) -> tuple[float, int]:
        axis = fit.rows.axes[column]
        groups = count_groups(axis)
        return max((axis.n_bins - 2) / groups, 1.0), groups

    within = min((weaker, stronger), key=loss)
    return Term(stronger + weaker - within, within)
