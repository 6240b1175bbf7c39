"""The tables of one fit: single columns, then pairs, and then each is made short."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.losses import Quantile
from chefboost_like.fit.tables.axes import KnotAxis
from chefboost_like.fit.tables.backfitting import Backfitter, TableFit
from chefboost_like.fit.tables.building import ShortTable
from chefboost_like.fit.tables.pairs import best_pairs
from chefboost_like.fit.tables.rows import TableRows
from chefboost_like.fit.tables.simplifying import fewer_knots, fewer_values
from chefboost_like.fit.tables.words import ShortWords, WordFit
from chefboost_like.model.tree import Tree, TreeBuilder

_FIRST_SWEEPS = 10
_LATER_SWEEPS = 6  # after each round of pairs
_SETTLED = 1e-3  # of the error: a sweep that moves the scores less is the last
_QUANTILE_SLOWNESS = 3  # its steps are shorter than Newton's would be
_LAST_UPDATES = 5  # of each prior's variances, which settle later than the scores do
_RETRY_EVERY = 3  # sweeps; in between, a column that has no table is passed over
_ROUNDS = 3
_PAIRS_PER_ROUND = 3
_ROWS_PER_PAIR = 40  # a smaller table cannot tell more pairs from chance

# What a table's parts must take off the error. Shrinking has dealt with chance already.
_LINE_NOISE = 0.3  # of one observation's noise
_LINE_SHARE = 3e-5  # or of the error, if that is more: 1% for twice a model of 500 lines
_UNSHRUNK_NOISE = 2.0  # but a strong table is hardly shrunk, so its lines pay in full, as in AIC
_FILE_LINES = 2  # a file costs so many lines more
_ENTRY_LINES = 0.25  # and a listed level or word, or a missing number's own value, so many
_ALL_ENTRIES_SHARE = 0.003  # but very many levels together cost at most this share of the error
_ROUNDING = 2.0  # standard errors of a mean; rounding all values to that costs a third of a line


class Prices(NamedTuple):
    line: float
    all_entries: float
    decimals: int  # that values are rounded to


@dataclass(frozen=True)
class Tables:
    tables: list[ShortTable | ShortWords]  # the strongest first
    constants: Floats  # by output
    decimals: int
    n_rows: int
    clock: int | None = None  # the column whose table may have a trend

    @property
    def n_rules(self) -> int:
        return sum(tree.n_rules for tree in self.trees())

    @property
    def of_clock(self) -> ShortTable | None:
        tables = (table for table in self.tables if isinstance(table, ShortTable))
        return next((table for table in tables if table.columns == {self.clock}), None)

    def trees(self, share: float = 1.0, continues_trend: bool = False) -> list[Tree]:
        """An epoch for each table. The first takes in the constant, so that the files add up.

        The clock's is kept whole at any `share`, since trees could follow a trend only in steps.
        """
        constants = list(enumerate(self.constants.tolist()))
        if not self.tables:
            return [self._constant(output, constant) for output, constant in constants]
        of_clock = self.of_clock
        trees = []
        for table in self.tables:
            own_share = share
            if of_clock and table is of_clock:
                table = replace(of_clock, continues_trend=continues_trend)
                own_share = 1.0
            trees += [table.tree(output, own_share, constant) for output, constant in constants]
            constants = [(output, 0.0) for output, _ in constants]
        return trees

    def _constant(self, output: int, constant: float) -> Tree:
        builder = TreeBuilder()
        builder.leaf(round(constant, self.decimals) + 0.0, self.n_rows)
        return builder.build(output, is_table=True)


def fit_tables(rows: TableRows, params: TreeParams, *, continues: bool) -> Tables:
    """If it `continues` a model, the rows' scores are that model's."""
    fit = backfit(rows, params, continues=continues)
    return shorten_tables(fit, weakest_first(fit), usual_prices(fit))


def backfit(rows: TableRows, params: TreeParams, *, continues: bool) -> Backfitter:
    fit = Backfitter(rows, params, continues=continues)
    fit.fit_clock_first()
    _settle(fit, _FIRST_SWEEPS)
    room = fit.n_rows // _ROWS_PER_PAIR
    for _ in range(_ROUNDS):
        terms = best_pairs(fit, min(_PAIRS_PER_ROUND, room), barred=params.directions)
        if not terms:
            break
        room -= len(terms)
        fit.tables = [*map(fit.new_table, terms), *fit.tables]
        _settle(fit, _LATER_SWEEPS)
    fit.sweep([table for table in fit.tables if table.is_used], _LAST_UPDATES)
    return fit


def weakest_first(fit: Backfitter) -> list[TableFit]:
    """If they are shortened in this order, the stronger can make up for what the weaker lose."""
    return sorted((table for table in fit.tables if table.is_used), key=lambda table: table.size)


def shorten_tables(fit: Backfitter, tables: list[TableFit], prices: Prices) -> Tables:
    shortened: list[ShortTable | ShortWords | None]
    shortened = [_shorten_words(fit, words, prices) for words in fit.word_tables]
    shortened += [_shorten(fit, table, prices) for table in tables]
    kept = sorted(filter(None, shortened), key=lambda table: -table.sizes.sum())
    return Tables(kept, fit.constants, prices.decimals, fit.n_rows, fit.params.clock)


def _settle(fit: Backfitter, sweeps: int) -> None:
    slowness = _QUANTILE_SLOWNESS if isinstance(fit.rows.scores.loss, Quantile) else 1
    for sweep in range(sweeps * slowness):
        retries = sweep % _RETRY_EVERY == 0
        moved = fit.sweep([table for table in fit.tables if retries or table.is_used])
        if moved < _SETTLED / slowness**2:
            break


def usual_prices(fit: Backfitter) -> Prices:
    line = max(_LINE_NOISE * fit.noise, _LINE_SHARE * fit.error)
    step = _ROUNDING * math.sqrt(line * len(fit.constants) / fit.hessian)
    return Prices(line, _ALL_ENTRIES_SHARE * fit.error, -math.floor(math.log10(step)))


def _shorten(fit: Backfitter, table: TableFit, prices: Prices) -> ShortTable | None:
    """Simplify a table, or take it out of the fit if it does not pay for its lines."""
    coefficients, constants = fit.best(table)
    simplify = _straightened if isinstance(table.axis, KnotAxis) else _merged
    outputs, groups, size = coefficients.shape
    unshrunk = table.parameters / max(int(np.count_nonzero(table.hessians.own)), 1)
    factor = max(_UNSHRUNK_NOISE * fit.noise * unshrunk / prices.line, 1.0)
    own_prices = Prices(factor * prices.line, factor * prices.all_entries, prices.decimals)
    curves, is_bend, lines = simplify(table, coefficients.reshape(-1, size), own_prices)
    coefficients = fit.monotone(table, curves.reshape(coefficients.shape))
    sizes = table.hessians.sizes(coefficients - table.means(coefficients)[:, None, None])
    if sizes.sum() < prices.line * (lines + _FILE_LINES * outputs):
        fit.set(table, np.zeros_like(coefficients), constants + table.means(coefficients))
        return None
    fit.set(table, coefficients, constants)
    within = fit.rows.within(table.term)
    is_bend = is_bend.reshape(outputs, groups, -1)
    counts = fit.rows.counts(table.term)
    return ShortTable(table.axis, within, coefficients, is_bend, sizes, counts, prices.decimals)


def _shorten_words(fit: Backfitter, words: WordFit, prices: Prices) -> ShortWords | None:
    """Drop the slight words, let the others make up for them, and merge values that are alike."""
    is_kept = words.hessians * np.square(words.coefficients) >= _ENTRY_LINES * prices.line
    is_kept[:, -1] = True
    words.set(words.coefficients * is_kept)
    fit.refit_words(words, is_kept)
    merged = words.coefficients.copy()
    for values, weights in zip(merged[:, :-1], words.hessians[:, :-1], strict=True):
        values[:] = fewer_values(values, weights, _ENTRY_LINES * prices.line)
    words.set(merged)
    sizes = words.sizes(fit.scales)
    counts = words.counts
    values = merged[:, :-1]
    lines = _ENTRY_LINES * np.count_nonzero(values) + _FILE_LINES * len(values)
    means = values @ counts[:-1] / counts[-1]
    fit.constants = fit.constants + merged[:, -1] + means
    if sizes.sum() < prices.line * lines:
        words.set(np.column_stack([np.zeros_like(values), merged[:, -1] + means]))
        return None
    return ShortWords(words.column, values, sizes, counts, prices.decimals)


def _straightened(table: TableFit, curves: Floats, prices: Prices) -> tuple[Floats, Flags, int]:
    """A number's curves with fewer knots, the knots that are left, and the count of lines."""
    assert isinstance(table.axis, KnotAxis)
    size = curves.shape[1]
    weights = table.hessians.weights.reshape(-1, size)
    hessians = table.hessians.matrices().reshape(-1, size, size)[:, :-1, :-1]
    known, is_bend = fewer_knots(curves[:, :-1], hessians, table.axis.knots, prices.line)
    is_slight = weights[:, -1] * np.square(curves[:, -1]) < _ENTRY_LINES * prices.line
    curves = np.column_stack([known, np.where(is_slight, 0.0, curves[:, -1])])
    is_idle = (weights * np.square(curves)).sum(axis=1) < prices.line
    curves[is_idle] = 0.0
    is_bend[is_idle] = False
    return curves, is_bend, int(is_bend.sum())


def _merged(table: TableFit, curves: Floats, prices: Prices) -> tuple[Floats, Flags, int]:
    """The same for a category, which has no knots. Its levels come to share fewer values."""
    assert not isinstance(table.axis, KnotAxis)
    weights = table.hessians.weights.reshape(curves.shape)
    if not table.axis.order:  # or a level with no rows keeps the value between its neighbours
        price = min(_ENTRY_LINES * prices.line, prices.all_entries / curves.size)
        curves = np.where(weights * np.square(curves) < price, 0.0, curves)
    curves[:, 0] = 0.0  # an unseen level's
    merged = [fewer_values(*pair, prices.line) for pair in zip(curves, weights, strict=True)]
    lines = sum(len(np.unique(values)) - 1 for values in merged)
    return np.array(merged), np.empty((len(curves), 0), np.bool_), lines
