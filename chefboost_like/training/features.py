"""Chooses the derived features that earn a place, on a sample of the rows.

A candidate must explain some of what the tables of the user's own columns leave. So a table that
has none to offer is trained just as if there were no features.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
lazy from scipy.special import ndtri

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.fit.base import Plan
from chefboost_like.runtime.features import DAY, words
from chefboost_like.table.dataset import Dataset, RowRange
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.derive import with_derived
from chefboost_like.table.schema import Column, Derived, Schema, may_have_words
from chefboost_like.table.table import Cells
lazy from chefboost_like.fit.budget.objective import robust_spread
lazy from chefboost_like.fit.scores import Scores
lazy from chefboost_like.fit.tables.axes import make_axes
lazy from chefboost_like.fit.tables.backfitting import Backfitter
lazy from chefboost_like.fit.tables.pairs import best_pairs
lazy from chefboost_like.fit.tables.rows import LocatedRows, TableRows

_TESTED_ROWS = 30_000
_SWEEPS = 4
# The days that a column must span. With fewer, its own table can follow each rise and fall.
_LEAST_DAYS = frozendict(weekday=14, month=550, day=75, day_of_year=550, hour=2)
_MOST_DATES = 6  # columns, the days between which are tried
_LEAST_EVIDENCE = 4.0  # the log of a likelihood ratio; chance gives it about once in 500 tries
_LEAST_PAIR_EVIDENCE = 10.0  # more, since there are many pairs
_LEAST_SHARE = 0.002  # of the error, that a feature must explain

_LEAST_ROWS = 4  # that have a word, if it is to be listed
_LEAST_TEXTS = 2  # or else its level says as much
_MOST_WORDS = 2000
_MOST_BITS = 2_000_000_000  # rows times listed words
_LEAST_Z_SCORE = 4.0  # of all words together
_BEYOND_CHANCE = 1.5  # or of one word, beyond the largest that chance gives among so many
_WORDS_FOR_TREES = 16


def offers_features(schema: Schema) -> bool:
    return any(column.kind == "date" or may_have_words(column) for column in schema.columns)


def choose_features(sample: Dataset, n_rows: int, plan: Plan) -> Schema:
    """The sample's schema, with the features to derive. A monotone column has none."""
    schema = sample.schema
    free = [index for index in range(len(schema.columns)) if index not in plan.params.directions]
    dates = [index for index in free if schema.columns[index].kind == "date"]
    candidates = list(_date_features(sample, dates))
    with_words = [i for i in free if i in sample.texts and may_have_words(schema.columns[i])]
    texts = {index: _Texts(sample.texts[index], n_rows) for index in with_words}
    texts = {index: each for index, each in texts.items() if each.vocabulary}
    if not (candidates or texts):
        return schema

    rows = RowRange.whole(len(sample)).sample(_TESTED_ROWS)
    tested = with_derived(sample.take(rows), replace(schema, derived=tuple(candidates)))
    fit = _fit_without(tested, plan, left_out=list(texts))
    derived = [candidates[index - len(schema.columns)] for index in _earning(fit, schema)]
    columns = list(schema.columns)
    for index, each in texts.items():
        strongest = each.strongest_words(rows, fit.rows.scores.residuals.gradients)
        wanted = [] if strongest is None else _word_features(each.vocabulary, strongest, plan)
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
    fit.fit_clock_first()
    for _ in range(_SWEEPS):
        fit.sweep(fit.tables)
    return fit


def _earning(fit: Backfitter, schema: Schema) -> list[int]:
    """The candidates that have a clear effect, alone or in a pair."""
    first = len(schema.columns)
    if all(table.term.column < first for table in fit.tables):
        return []
    found = {
        table.term.column
        for table in fit.tables
        if table.evidence > _LEAST_EVIDENCE and table.size > _LEAST_SHARE * fit.error
    }
    least = max(_LEAST_PAIR_EVIDENCE, _LEAST_SHARE * fit.error / fit.noise)
    for column, within in best_pairs(fit, 3, barred=(), least_evidence=least):
        found |= {column, within or 0}
    return sorted(index for index in found if index >= first)


class _Texts:
    """A column's distinct texts, and the words that are common enough to be listed."""

    def __init__(self, cells: Cells, n_rows: int) -> None:
        self._distinct = Distinct.of(cells)
        by_text = list(map(words, self._distinct.texts))
        rows = Counter[str]()
        texts = Counter[str]()
        for own, count in zip(by_text, self._distinct.counts.tolist(), strict=True):
            texts.update(own)
            for word in own:
                rows[word] += count
        common = [
            word
            for word, count in rows.items()
            if _LEAST_ROWS <= count <= len(cells) - _LEAST_ROWS and texts[word] >= _LEAST_TEXTS
        ]
        common.sort(key=lambda word: (-rows[word], word))
        self.vocabulary = sorted(common[: min(_MOST_WORDS, _MOST_BITS // n_rows + 1)])
        code_of = {word: code for code, word in enumerate(self.vocabulary)}
        pairs = [(t, code_of[w]) for t, own in enumerate(by_text) for w in own if w in code_of]
        self._texts, self._codes = np.array(pairs, np.intp).reshape(-1, 2).T

    def strongest_words(self, rows: Ints, gradients: Floats) -> list[str] | None:
        """None unless texts that share a word have residuals that are alike beyond chance.

        Each distinct text counts once, so a word gets no credit for one level's own rows.
        """
        text_of_row = self._distinct.codes[rows].astype(np.intp)
        has_text = text_of_row >= 0
        text_of_row = text_of_row[has_text]
        counts = np.bincount(text_of_row, minlength=len(self._distinct))
        is_seen = counts > 0
        n_texts = self._by_word(is_seen)
        n_tests = len(gradients) * int(np.count_nonzero(n_texts > 1))
        if not n_tests:
            return None
        squares = []  # of each word's z-score, by output
        for gradient in gradients[:, has_text]:
            means = np.bincount(text_of_row, gradient, len(counts)) / (counts + 1)
            effects = np.zeros(len(counts))
            effects[is_seen] = _normal_scores(means[is_seen])
            variances = n_texts * (1 - n_texts / is_seen.sum()) * effects[is_seen].var()
            squares.append(self._by_word(effects) ** 2 / np.where(variances, variances, np.inf))
        together = (np.array(squares)[:, n_texts > 1].sum() - n_tests) / math.sqrt(2 * n_tests)
        z_scores = np.sqrt(np.max(squares, axis=0))
        by_chance = math.sqrt(2 * math.log(n_tests))  # about the largest of so many
        if together < _LEAST_Z_SCORE and z_scores.max() < by_chance + _BEYOND_CHANCE:
            return None
        order = np.argsort(-z_scores, kind="stable")[:_WORDS_FOR_TREES]
        return [self.vocabulary[code] for code in order if z_scores[code] > by_chance]

    def _by_word(self, by_text: Array) -> Array:
        return np.bincount(self._codes, by_text[self._texts], len(self.vocabulary))


def _normal_scores(values: Floats) -> Floats:
    """Each value's rank as a normal quantile, so that no wild value counts for much."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((ties.cumsum() - ties / 2) / len(values))[places]
    return scores - scores.mean()
