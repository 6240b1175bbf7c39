"""All that can be said about one model: importance, tables, rules, effects and contributions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array, Floats
from chefboost_like.explain.contributions import TreeShap
from chefboost_like.explain.effects import Effect, Rule, effect_of, merged, rules_of
from chefboost_like.explain.sample import Sample, sample_rows, take_rows
from chefboost_like.explain.tables import RatingTable, tables_of
from chefboost_like.explain.words import sentence, trend
from chefboost_like.metrics import loss_of, row_errors
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import Label

# These are enough rows to rank the columns, and few enough to answer at once.
_AVERAGED_ROWS = 1000
_SHUFFLED_ROWS = 5000  # a larger table is sampled, and a smaller one is repeated


class Statement(NamedTuple):
    """A rule in words."""

    when: str
    effect: float  # on the score, against the mean of the trees that hold the rule
    rows: int  # of training
    trees: int
    label: Label | None  # whose score it moves, if there are several scores
    slope: str  # how the effect changes with a number or date, if it does
    effects: tuple[float, ...]  # to show: the effect, or those at the two ends of a slope


class Explainer:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.additive = model.additive()  # whose trees add up to the scores, even if they vote
        self.columns = model.schema.columns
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
        return effect_of(self._rules, index, self.columns[index], self.model.outputs)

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
        cells = {index: features[index][row] for index in self.used}
        exact = (
            rule._replace(effect=rule.effect_at(cells[rule.slope.column])) if rule.slope else rule
            for rule in merged(rules, self.columns)
        )
        return self._stated(sorted(exact, key=lambda rule: -abs(rule.effect)), cells)

    @cached_property
    def _rules(self) -> list[Rule]:
        return [rule for tree in self.additive.trees for rule in rules_of(tree).values()]

    @cached_property
    def _rules_merged(self) -> list[Rule]:
        return merged(self._rules, self.columns)

    def _stated(self, rules: Iterable[Rule], row: Mapping[int, float]) -> list[Statement]:
        labels = self.model.schema.labels if self.model.outputs > 1 else (None,)
        return [
            Statement(
                when=sentence(rule, self.columns, row),
                effect=rule.effect,
                rows=rule.rows,
                trees=rule.trees,
                label=labels[rule.output],
                slope=trend(rule, self.columns),
                effects=(
                    tuple(map(rule.effect_at, rule.bounds))
                    if rule.slope and not row
                    else (rule.effect,)
                ),
            )
            for rule in rules
        ]


def gain_shares(model: Ensemble) -> Floats:
    """Each column's share of the gain of all splits. All are 0 if no tree splits."""
    nodes = model.walker.nodes
    weights = np.repeat(model.weights, np.diff(model.walker.bounds)) if model.weights else 1.0
    splits = nodes["test"] != LEAF
    gains = np.zeros(len(model.schema.columns))
    np.add.at(gains, nodes["column"][splits], (weights * nodes["gain"].clip(0))[splits])
    return gains / (gains.sum() or 1.0)


def _permutation_importance(model: Ensemble, data: Dataset, threads: int | None) -> Floats:
    """How far the error rises when each column's cells are shuffled among the rows."""
    rows = np.tile(sample_rows(len(data), _SHUFFLED_ROWS), max(1, _SHUFFLED_ROWS // len(data)))
    data = data.take(rows)
    loss = loss_of(model)
    order = np.random.default_rng(0).permutation(len(rows))

    def error(shuffled: int | None) -> float:
        features = list(data.features)
        if shuffled is not None:
            features[shuffled] = features[shuffled][order]
        errors = row_errors(model, data.target, model.scores(features, len(data), threads))
        return loss.report(float(np.average(errors, weights=data.weight)))

    usual = error(None)
    costs = np.zeros(len(data.features))
    for index in model.walker.columns:
        costs[index] = error(index) - usual
    return costs
