"""Chooses the derived features that earn a place, on a sample of the rows.

A candidate must explain some of what the tables of the user's own columns leave. So a table that
has none to offer is trained just as if there were no features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import Plan
from chefboost_like.runtime.features import DAY
from chefboost_like.table.dataset import Dataset, RowRange
from chefboost_like.table.infer.derive import with_derived
from chefboost_like.table.schema import Column, Derived, Schema, may_have_words
from chefboost_like.training.vocabulary import Texts
lazy from chefboost_like.fit.budget.objective import robust_spread
lazy from chefboost_like.fit.scores import Scores
lazy from chefboost_like.fit.tables.axes import make_axes
lazy from chefboost_like.fit.tables.backfitting import Backfitter
lazy from chefboost_like.fit.tables.pairs import best_pairs
lazy from chefboost_like.fit.tables.rows import LocatedRows, TableRows

_TESTED_ROWS = 30_000
_MOST_SWEEPS = 20
_SETTLED = 0.003  # of the error: a sweep that moves the scores less is the last
_LATE_UPDATES = 6
_PRIOR_UPDATES = 2  # at each visit, so that a few sweeps are enough
# The days that a column must span. With fewer, its own table can follow each rise and fall.
_LEAST_DAYS = frozendict(weekday=14, day_of_year=550, month=550, day=75, hour=2)
_LATE_PARTS = ("month", "day")  # are tried on what a smooth season leaves, or they would share it
_DEPENDENT = 1.5  # rows that count as one, from which the candidates are tested again
_MOST_DATES = 6  # columns, the days between which are tried
_LEAST_EVIDENCE = 4.0  # the log of a likelihood ratio; chance gives it about once in 500 tries
_LEAST_PAIR_EVIDENCE = 10.0  # more, since there are many pairs
_LEAST_SHARE = 0.002  # of the error, that a feature must explain


def offers_features(schema: Schema) -> bool:
    return any(column.kind == "date" or may_have_words(column) for column in schema.columns)


def choose_features(sample: Dataset, n_rows: int, plan: Plan) -> Schema:
    """The sample's schema, with the features to derive. A monotone column has none."""
    schema = sample.schema
    free = [index for index in range(len(schema.columns)) if index not in plan.params.directions]
    dates = [index for index in free if schema.columns[index].kind == "date"]
    candidates = list(_date_features(sample, dates))
    with_words = [i for i in free if i in sample.texts and may_have_words(schema.columns[i])]
    texts = {index: Texts(sample, index, n_rows) for index in with_words}
    texts = {index: each for index, each in texts.items() if each.vocabulary}
    if not (candidates or texts):
        return schema

    rows = RowRange.whole(len(sample)).sample(_TESTED_ROWS)
    tested = with_derived(sample.take(rows), replace(schema, derived=tuple(candidates)))
    fit = _fit_without(tested, plan, left_out=list(texts))
    derived = _earning(fit, tested)
    # Rows of one day often err together. They are then less evidence for all but the hour.
    rows_as_one = max((_rows_as_one(tested.features[i], fit) for i in dates), default=1.0)
    if derived and rows_as_one > _DEPENDENT:
        params = replace(plan.params, rows_per_case=max(plan.params.rows_per_case, rows_as_one))
        by_day = _earning(_fit_without(tested, replace(plan, params=params), list(texts)), tested)
        derived = [each for each in derived if each in by_day or each.formula == "hour"]
    columns = list(schema.columns)
    for index, each in texts.items():
        vocabulary, strongest = each.telling_words(rows, fit.rows.scores.residuals.gradients)
        wanted = _word_features(vocabulary, strongest, plan) if vocabulary else []
        if wanted and columns[index].kind == "unused":
            columns[index] = Column(columns[index].name, "text")
        derived += [Derived.of(formula, [index], columns, listed) for formula, listed in wanted]
    return replace(schema, columns=tuple(columns), derived=tuple(derived))


def _word_features(
    vocabulary: list[str], strongest: list[str], plan: Plan
) -> list[tuple[str, list[str]]]:
    """The formula and the words of each. A budget of rules has no room for a table of words."""
    singles = [("word", [word]) for word in strongest]
    if not plan.has_tables or plan.max_rules:
        return singles
    return [("words", vocabulary), *(singles if plan.is_boosting else ())]


def _date_features(sample: Dataset, dates: Sequence[int]) -> Iterator[Derived]:
    columns = sample.schema.columns
    for index in dates:
        seconds = sample.features[index]
        days = (np.fmax.reduce(seconds) - np.fmin.reduce(seconds)) / DAY
        for part, least in _LEAST_DAYS.items():
            if days >= least and (part != "hour" or columns[index].timed):
                yield Derived.of(part, [index], columns)
    for pair in combinations(dates[:_MOST_DATES], 2):
        one, other = (sample.features[index] for index in pair)
        is_forward = np.count_nonzero(other > one) >= np.count_nonzero(other < one)
        yield Derived.of("days_between", pair if is_forward else pair[::-1], columns)


def _fit_without(data: Dataset, plan: Plan, left_out: list[int]) -> Backfitter:
    """A table for each other column and each candidate."""
    axes = {i: axis for i, axis in make_axes(data, plan.orders).items() if i not in left_out}
    weight = None if data.weight is None else data.weight / data.weight.max()
    loss = (plan.multiplying or plan.loss).for_newton(robust_spread(data.target))
    scores = Scores(data.target, weight, loss, RowRange.whole(len(data)))
    rows = TableRows(LocatedRows(axes, data.features, len(data)), scores)
    fit = Backfitter(rows, plan.params, continues=False)
    if not data.schema.derived:  # words are tested by their ranks, which a rough fit is enough for
        fit.sweep(fit.tables)
        return fit
    derived = enumerate(data.schema.derived, len(data.schema.columns))
    late_columns = [index for index, feature in derived if feature.formula in _LATE_PARTS]
    late = [table for table in fit.tables if table.term.column in late_columns]
    fit.tables = [table for table in fit.tables if table not in late]
    fit.fit_clock_first()
    for _ in range(_MOST_SWEEPS):
        if fit.sweep(fit.tables, _PRIOR_UPDATES) < _SETTLED:
            break
    # Just once, since further sweeps would hand them a part of what the others explain.
    fit.tables += late
    fit.sweep(late, _LATE_UPDATES)
    return fit


def _earning(fit: Backfitter, data: Dataset) -> list[Derived]:
    """The candidates that have a clear effect, alone or in a pair."""
    if not data.schema.derived:
        return []
    found = {
        table.term.column
        for table in fit.tables
        if table.evidence > _LEAST_EVIDENCE and table.size > _LEAST_SHARE * fit.error
    }
    least = max(_LEAST_PAIR_EVIDENCE, _LEAST_SHARE * fit.error / fit.noise)
    for column, within in best_pairs(fit, 3, barred=(), least_evidence=least):
        found |= {column, within or 0}
    candidates = enumerate(data.schema.derived, len(data.schema.columns))
    return [feature for index, feature in candidates if index in found]


def _rows_as_one(seconds: Floats, fit: Backfitter) -> float:
    """How many rows count as one observation, since those of one day err together."""
    _, day_of_row = np.unique(np.floor(seconds / DAY), return_inverse=True)
    is_dated = ~np.isnan(seconds)
    gradients = fit.rows.scores.residuals.gradients[:, is_dated]
    gradients = gradients / (np.abs(gradients).max(initial=0.0) or 1.0)
    by_day = [np.bincount(day_of_row[is_dated], gradient) for gradient in gradients]
    return max(float(np.square(by_day).sum() / (np.square(gradients).sum() or 1.0)), 1.0)
