"""The tables of one fit: single columns, then pairs, and then each is made short."""

import math
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.base import Plan
from chefboost_like.fit.tables.axes import KnotAxis
from chefboost_like.fit.tables.backfitting import Backfitter, TableFit
from chefboost_like.fit.tables.building import ShortTable
from chefboost_like.fit.tables.pairs import best_pairs
from chefboost_like.fit.tables.rows import TableRows
from chefboost_like.fit.tables.simplifying import fewer_knots, fewer_values
from chefboost_like.model.tree import Tree, TreeBuilder

_FIRST_SWEEPS = 12
_LATER_SWEEPS = 4
_SETTLED = 3e-4  # of the squared error: a sweep that moves the scores less is the last
_ROUNDS = 3
_PAIRS_PER_ROUND = 3
_LINE_NOISE = 0.5
_LINE_SHARE = 3e-5
_FILE_LINES = 4
_LEVELS_SHARE = 0.003
_ROUNDING = 2.0


@dataclass(frozen=True)
class Tables:
    tables: list[ShortTable]  # the strongest first
    constants: Floats  # by output
    decimals: int

    def trees(self, share: float = 1.0) -> list[Tree]:
        """An epoch for each table. The first takes in the constant, so that the files add up."""
        trees = []
        for number, table in enumerate(self.tables):
            for output, constant in enumerate(self.constants.tolist()):
                trees.append(table.tree(output, share, 0.0 if number else constant))
        for output, constant in enumerate([] if trees else self.constants.tolist()):
            builder = TreeBuilder()
            builder.leaf(round(constant, self.decimals) + 0.0)
            trees.append(builder.build(output, is_table=True))
        return trees


def fit_tables(rows: TableRows, plan: Plan, *, continues: bool) -> Tables:
    fit = Backfitter(rows, plan.params, continues=continues)
    _settle(fit, _FIRST_SWEEPS)
    for _ in range(_ROUNDS):
        pairs = [
            fit.new_table(term)
            for term in best_pairs(fit, _PAIRS_PER_ROUND, plan.params.directions)
        ]
        if not pairs:
            break
        fit.tables += pairs
        fit.sweep(pairs)
        _settle(fit, _LATER_SWEEPS)
    total = fit.squares / fit.hessian * fit.n_rows * len(fit.constants)
    price = max(_LINE_NOISE * fit.noise, _LINE_SHARE * total)
    step = _ROUNDING * math.sqrt(price * len(fit.constants) / fit.hessian)
    decimals = -math.floor(math.log10(step))
    used = sorted((table for table in fit.tables if table.is_used), key=lambda table: table.size)
    short = [_shorten(fit, table, price, total, decimals) for table in used]
    kept = sorted(filter(None, short), key=lambda table: -table.sizes.sum())
    return Tables(kept, fit.constants, decimals)


def _settle(fit: Backfitter, sweeps: int) -> None:
    for sweep in range(sweeps):
        tables = fit.tables if sweep % 3 == 0 else [table for table in fit.tables if table.is_used]
        if fit.sweep(tables) < _SETTLED:
            break


def _shorten(
    fit: Backfitter, table: TableFit, price: float, total: float, decimals: int
) -> ShortTable | None:
    """Simplify a table, so that later ones can make up for it. None if it does not pay."""
    coefficients, constants = fit.best(table)
    outputs, groups, size = coefficients.shape
    curves = coefficients.reshape(-1, size).copy()
    weights = table.weights.reshape(-1, size)
    axis = table.axis
    is_bend: Flags = np.empty((len(curves), 0), np.bool_)
    if isinstance(axis, KnotAxis):
        hessians = table.hessians.reshape(-1, size, size)[:, :-1, :-1]
        curves[:, :-1], is_bend = fewer_knots(curves[:, :-1], hessians, axis.knots, price)
        curves[weights[:, -1] * np.square(curves[:, -1]) < price / 4, -1] = 0.0
        curves[(weights * np.square(curves)).sum(axis=1) < price] = 0.0
    else:
        if not axis.order:
            curves[
                weights * np.square(curves) < min(price / 4, _LEVELS_SHARE * total / curves.size)
            ] = 0.0
        curves[:, 0] = 0.0
        curves = np.array(
            [fewer_values(*pair, price) for pair in zip(curves, weights, strict=True)]
        )
    coefficients = fit.monotone(table, curves.reshape(outputs, groups, size))
    sizes = (coefficients * table.times_hessians(coefficients)).sum(axis=-1)
    lines = (
        is_bend.sum()
        if isinstance(axis, KnotAxis)
        else sum(len(set(c)) - 1 for c in curves.tolist())
    )
    if sizes.sum() < price * (lines + _FILE_LINES * outputs):
        constants = constants + (table.weights * coefficients).sum(axis=(1, 2)) / (
            table.weights.sum(axis=(1, 2)) + 1e-300
        )
        fit.set(table, np.zeros_like(coefficients), constants, exactly=True)
        return None
    fit.set(table, coefficients, constants, exactly=True)
    within = None if table.term.within is None else fit.rows.axes[table.term.within]
    is_bend = is_bend.reshape(outputs, groups, -1)
    return ShortTable(
        axis, within, coefficients, is_bend, sizes, fit.rows.counts(table.term), decimals
    )
