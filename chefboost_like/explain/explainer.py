"""All that can be said about one model. Every explanation takes its trees from here."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from heapq import nlargest
from typing import NamedTuple

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array
from chefboost_like.explain.contributions import Contributor
from chefboost_like.explain.effects import Effect, effect_of
from chefboost_like.explain.importance import gain_shares, shuffle_costs
from chefboost_like.explain.leaves import Rule, merged, rules_of
from chefboost_like.explain.sample import Sample, picked, taken
from chefboost_like.explain.words import sentence
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.schema import Label

_AVERAGED_ROWS = 1000


class Statement(NamedTuple):
    """A rule in words."""

    when: str
    effect: float  # on the score, against the mean of the trees that hold the rule
    rows: int  # of training
    trees: int
    label: Label | None  # whose score it moves, if there are several scores


class Explainer:
    def __init__(self, model: Ensemble) -> None:
        self.source = model  # with the trees as their files have them
        self.model = model.additive()
        self.columns = model.schema.columns
        self.names = [column.name for column in self.columns]
        self.used = [at for at, column in enumerate(self.columns) if column.kind != "unused"]

    @cached_property
    def contributions(self) -> Contributor:
        return Contributor(self.model)

    def contribution_frame(
        self, features: Sequence[Array], rows: int, threads: int | None
    ) -> pd.DataFrame:
        base_name = "(base)"
        while base_name in self.names:
            base_name = f"({base_name})"
        values, names = self.contributions(features, rows, threads), [*self.names, base_name]
        base = np.broadcast_to(self.contributions.base[:, None], (*values.shape[:2], 1))
        values = np.concatenate([values, base], axis=2).reshape(rows, len(names) * base.shape[1])
        if self.model.outputs == 1:
            return pd.DataFrame(values, columns=names)
        labels = list(self.model.schema.labels)
        return pd.DataFrame(values, columns=pd.MultiIndex.from_product([labels, names]))

    def importance(self, sample: Sample | None = None, threads: int | None = None) -> pd.DataFrame:
        """A row per used column, by falling gain, with each measure that the sample allows."""
        measures = {"gain": gain_shares(self.source)}
        if sample:
            rows = picked(sample.encoded.rows, _AVERAGED_ROWS)
            values = self.contributions(taken(sample.encoded.features, rows), len(rows), threads)
            measures["contribution"] = np.abs(values).mean(axis=(0, 1))
        if sample and sample.labelled:
            measures["permutation"] = shuffle_costs(self.source, sample.labelled, threads)
        frame = pd.DataFrame(measures, self.names).iloc[self.used]
        return frame.sort_values("gain", ascending=False, kind="stable")

    def effect(self, index: int) -> Effect:
        return effect_of(self._rules, index, self.columns[index], self.model.outputs)

    def strongest(self, count: int) -> list[Statement]:
        """The rules that move the training rows' scores most, in the sum of squares."""
        rules = (rule for rule in self._rules_merged if rule.rows and rule.effect)
        if self.model.link == "shares":  # a vote against one label is a vote for another
            rules = (rule for rule in rules if rule.effect > 0)
        return self._stated(nlargest(count, rules, lambda r: abs(r.effect) * r.rows**0.5), {})

    def fired(self, features: Sequence[Array], row: int, output: int) -> list[Statement]:
        """One row's rules for one score, strongest first. With the base they sum to the score."""
        walker = self.model.walker
        leaves = walker.leaves(features, np.array([row]))[:, 0] - walker.roots
        pairs = zip(self.model.trees, leaves.tolist(), strict=True)
        rules = (rules_of(tree)[leaf] for tree, leaf in pairs if tree.output == output)
        ranked = sorted(merged(rules, self.columns), key=lambda rule: -abs(rule.effect))
        return self._stated(ranked, {at: features[at][row] for at in self.used})

    @cached_property
    def _rules(self) -> list[Rule]:
        return [rule for tree in self.model.trees for rule in rules_of(tree).values()]

    @cached_property
    def _rules_merged(self) -> list[Rule]:
        return list(merged(self._rules, self.columns))

    def _stated(self, rules: Iterable[Rule], row: Mapping[int, float]) -> list[Statement]:
        labels = self.model.schema.labels if self.model.outputs > 1 else (None,)
        words = partial(sentence, columns=self.columns, row=row)
        return [Statement(words(r), r.effect, r.rows, r.trees, labels[r.output]) for r in rules]
