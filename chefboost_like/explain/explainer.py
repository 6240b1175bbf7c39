"""All that can be said about one model: importance, tables, rules, effects and contributions."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.codegen.outline import formula_of, source_names
from chefboost_like.explain.contributions import TreeShap, by_column
from chefboost_like.explain.effects import (
    Effect,
    Rule,
    by_levels,
    effect_of,
    effect_of_words,
    merged,
    rules_of,
    word_rules,
)
from chefboost_like.explain.sample import Sample, sample_rows, take_rows
from chefboost_like.explain.tables import RatingTable, tables_of
from chefboost_like.explain.words import sentence, trend
from chefboost_like.metrics import loss_of, row_errors
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Tree, listed_words
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.infer.derive import days_between
from chefboost_like.table.schema import Derived, Label, Schema

# These are enough rows to rank the columns, and few enough to answer at once.
_AVERAGED_ROWS = 1000
_SHUFFLED_ROWS = 5000  # a larger table is sampled, and a smaller one is repeated


class Statement(NamedTuple):
    """A rule in words."""

    when: str
    effect: float  # on the score, against the mean of the trees that hold the rule
    rows: int | None  # of training, if that is known
    trees: int
    label: Label | None  # whose score it moves, if there are several scores
    slope: str  # how the effect changes with a number or date, if it does
    effects: tuple[float, ...]  # to show: the effect, or those at the two ends of a slope


class Explainer:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.additive = model.additive()  # whose trees add up to the scores, even if they vote
        self.columns = model.schema.columns
        self.features = model.schema.features
        self.names = [column.name for column in self.columns]
        self.used = [index for index, column in enumerate(self.columns) if column.kind != "unused"]

    @cached_property
    def contributions(self) -> TreeShap:
        return TreeShap(self.additive)

    @cached_property
    def tables(self) -> list[RatingTable]:
        return tables_of(self.model)

    def contribution_frame(
        self, features: Sequence[Array], rows: int, threads: int | None
    ) -> pd.DataFrame:
        base_name = "(base)"
        while base_name in self.names:
            base_name = f"({base_name})"
        names = [*self.names, base_name]
        values = self.contributions(features, rows, threads)
        base = np.broadcast_to(self.contributions.base[:, None], (*values.shape[:2], 1))
        values = np.concatenate([values, base], axis=2).reshape(rows, len(names) * base.shape[1])
        if self.model.outputs == 1:
            return pd.DataFrame(values, columns=names)
        labels = list(self.model.schema.labels)
        return pd.DataFrame(values, columns=pd.MultiIndex.from_product([labels, names]))

    def importance(self, sample: Sample | None = None, threads: int | None = None) -> pd.DataFrame:
        """A row per used column, by falling gain, with each measure that the sample allows."""
        measures = {"gain": gain_shares(self.model)}
        if sample:
            rows = sample_rows(sample.encoded.rows, _AVERAGED_ROWS)
            features = take_rows(sample.encoded.features, rows)
            values = self.contributions(features, len(rows), threads)
            measures["contribution"] = np.abs(values).mean(axis=(0, 1))
        if sample and sample.labelled:
            measures["permutation"] = _permutation_importance(self.model, sample.labelled, threads)
        frame = pd.DataFrame(measures, self.names).iloc[self.used]
        return frame.sort_values("gain", ascending=False, kind="stable")

    def effect(self, index: int) -> Effect:
        """Of a feature. A level's effect includes that of its words.

        For a word or a table of words, it is that of each of its column's words.
        """
        schema = self.model.schema
        if _is_of_words(schema, index):
            (source,) = schema.sources_of(index)
            return effect_of_words(self._rules, source, schema, self.model.outputs)
        has_words = index in schema.word_sources
        rules = by_levels(self._rules, index, schema) if has_words else self._rules
        return effect_of(rules, index, self.features[index], self.model.outputs)

    def features_with_effects(self) -> list[int]:
        """The features that rules use, by falling gain. One stands for all words of a column."""
        schema = self.model.schema
        gains = _gains(self.model)
        first_of_words: dict[tuple[int, ...], int] = {}
        totals: dict[int, float] = defaultdict(float)
        for index in self.model.used_features:
            charted = index
            if _is_of_words(schema, index):
                charted = first_of_words.setdefault(schema.sources_of(index), index)
            totals[charted] += gains[index]
        return sorted(totals, key=lambda index: -totals[index])

    def strongest(self, count: int) -> list[Statement]:
        """The rules that move the training rows' scores most, in the sum of squares."""
        rules = (rule for rule in self._rules_merged if rule.strength)
        if self.model.link == "shares":  # a vote against one label is a vote for another
            rules = (rule for rule in rules if rule.effect > 0)
        return self._stated(nlargest(count, rules, lambda rule: rule.strength), {})

    def fired(self, features: Sequence[Array], row: int, output: int) -> list[Statement]:
        """One row's rules for one score, strongest first. With the base they sum to the score."""
        walker = self.additive.walker
        leaves = walker.leaves(features, np.array([row]))[:, 0] - walker.roots
        pairs = zip(self.additive.trees, leaves.tolist(), strict=True)
        rules = (rules_of(tree)[leaf] for tree, leaf in pairs if tree.output == output)
        cells = {index: features[index][row] for index in walker.columns.tolist()}
        exact = (
            rule._replace(effect=rule.effect_at(cells[rule.slope.column])) if rule.slope else rule
            for rule in merged(rules, self.features)
        )
        found = self._stated(exact, cells)
        for tree in self.additive.trees:
            if tree.words and tree.output == output:
                found += self._fired_words(tree, features[tree.words.column][[row]])
        return sorted(found, key=lambda statement: -abs(statement.effect))

    def _fired_words(self, tree: Tree, bits: Array) -> list[Statement]:
        """A statement for each word that a row has, and one for all that it lacks."""
        lacking = word_rules(tree)
        codes = listed_words(bits)[1].tolist()
        found = self._stated([lacking.pop(code) for code in codes if code in lacking], {})
        if lacking:
            (name,) = source_names(self.features[tree.columns[0]])
            when = f"{name} lacks {'the other' if found else 'all the'} words of its table"
            effect = sum(rule.effect - rule.value for rule in lacking.values())
            found.append(Statement(when, effect, None, 1, self._label(tree.output), "", (effect,)))
        return found

    @cached_property
    def _rules(self) -> list[Rule]:
        trees = self.additive.trees
        of_leaves = [rule for tree in trees for rule in rules_of(tree).values()]
        return of_leaves + [rule for tree in trees for rule in word_rules(tree).values()]

    @cached_property
    def _rules_merged(self) -> list[Rule]:
        return merged(self._rules, self.features)

    def _label(self, output: int) -> Label | None:
        return self.model.schema.labels[output] if self.model.outputs > 1 else None

    def _stated(self, rules: Iterable[Rule], row: Mapping[int, float]) -> list[Statement]:
        return [
            Statement(
                when=sentence(rule, self.features, row),
                effect=rule.effect,
                rows=rule.rows,
                trees=rule.trees,
                label=self._label(rule.output),
                slope=trend(rule, self.features),
                effects=_effects_at_ends(rule) if rule.slope and not row else (rule.effect,),
            )
            for rule in rules
        ]


def _effects_at_ends(rule: Rule) -> tuple[float, ...]:
    """A trend has just its start."""
    return tuple(rule.effect_at(end) for end in rule.bounds if math.isfinite(end))


def _is_of_words(schema: Schema, feature: int) -> bool:
    return formula_of(schema.features[feature]) in ("word", "words")


def gain_shares(model: Ensemble) -> Floats:
    """Each column's share of the gain of all tables and splits. All are 0 if there are none."""
    gains = by_column(model.schema, _gains(model))
    return gains / (gains.sum() or 1.0)


def _gains(model: Ensemble) -> Floats:
    """For each feature."""
    nodes = model.walker.nodes
    weights = np.repeat(model.weights, np.diff(model.walker.bounds)) if model.weights else 1.0
    splits = nodes["test"] != LEAF
    gains = np.zeros(len(model.schema.features))
    np.add.at(gains, nodes["column"][splits], (weights * nodes["gain"].clip(0))[splits])
    for tree in model.trees:
        if tree.words:
            gains[tree.words.column] += max(tree.words.gain, 0.0)
    return gains


def _permutation_importance(model: Ensemble, data: Dataset, threads: int | None) -> Floats:
    """How far the error rises when each column's cells are shuffled among the rows."""
    rows = np.tile(sample_rows(len(data), _SHUFFLED_ROWS), max(1, _SHUFFLED_ROWS // len(data)))
    data = data.take(rows)
    loss = loss_of(model)
    order = np.random.default_rng(0).permutation(len(rows))

    def error(features: Sequence[Array]) -> float:
        errors = row_errors(model, data.target, model.scores(features, len(data), threads))
        return loss.report(float(np.average(errors, weights=data.weight)))

    usual = error(data.features)
    costs = np.zeros(len(model.schema.columns))
    for index in model.used_columns:
        costs[index] = error(_shuffled(data, index, order)) - usual
    return costs


def _shuffled(data: Dataset, column: int, order: Ints) -> list[Array]:
    """The features as they would be if one column's cells were in another order."""
    features = list(data.features)
    for index, values in enumerate(data.features):
        feature = data.schema.features[index]
        if data.schema.sources_of(index) == (column,) and len(values):
            features[index] = values[order]
        elif isinstance(feature, Derived) and feature.formula == "days_between":
            features[index] = days_between(feature, features)
    return features
