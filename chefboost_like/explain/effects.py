"""The effect on the score of each leaf's rule, and of each column by level or value."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.model.tree import LEAF, Slope, Tree
from chefboost_like.rules.conditions import Condition, Interval, Levels, as_trained, paths
from chefboost_like.runtime.features import words
from chefboost_like.runtime.shapley import yes_share
from chefboost_like.table.schema import UNSEEN, Column, Derived, Schema


class Rule(NamedTuple):
    conditions: Mapping[int, Condition]  # by feature
    shares: Mapping[int, float]  # of rows that each column's tests let through
    output: int
    value: float  # that the leaf returns, before any slope
    slope: Slope | None
    effect: float  # on the score, against the tree's mean; with a slope, at the rows' mean cell
    rows: int
    trees: int = 1  # that hold this rule

    @property
    def bounds(self) -> tuple[float, float]:
        """The cells at which the slope begins and ends. A trend's end is infinite."""
        assert self.slope
        asked = self.conditions[self.slope.column]
        assert isinstance(asked, Interval)
        return asked.low, asked.high

    def effect_at(self, cell: Any) -> Any:
        """The effect for a cell of the slope's column. This takes single values or arrays."""
        assert self.slope
        return self.effect + self.slope.at(cell) - self.slope.at(self.slope.mean)

    @property
    def strength(self) -> float:
        """The root of the sum of the rows' squared effects, which for a slope is estimated."""
        deviation = 0.0
        if self.slope and self.rows:
            low, high = self.bounds
            # The cells lie evenly along the slope, unless their mean is near one end.
            mean = self.slope.mean
            spread = min((high - low) / math.sqrt(12), mean - low, high - mean)
            deviation = spread * self.slope.rise / self.slope.unit
        return math.hypot(self.effect, deviation) * math.sqrt(self.rows)


def rules_of(tree: Tree) -> dict[int, Rule]:
    """The rule of each leaf, by its node."""
    nodes = tree.nodes[["test", "column", "yes", "no", "value", "rows"]].tolist()
    conditions = paths(tree)
    rules = {}
    mean = 0.0
    stack = [(0, 1.0, dict[int, float]())]
    while stack:
        node, reach, shares = stack.pop()
        test, column, yes, no, value, rows = nodes[node]
        if test == LEAF:
            slope = tree.slopes.get(node)
            average = value + slope.at(slope.mean) if slope else value
            rules[node] = Rule(conditions[node], shares, tree.output, value, slope, average, rows)
            mean += reach * average
            continue
        share = yes_share(nodes[yes][-1], nodes[no][-1])
        for side, part in ((no, 1 - share), (yes, share)):
            stack.append((side, reach * part, {**shares, column: shares.get(column, 1.0) * part}))
    return {node: rule._replace(effect=rule.effect - mean) for node, rule in rules.items()}


def word_rules(tree: Tree) -> dict[int, Rule]:
    """For a table of words, the rule of each word, by its position among the feature's levels.

    Its effect is its value less what the word adds to a training row on average.
    """
    if not tree.words:
        return {}
    feature, codes, values, rows, _ = tree.words
    all_rows = tree.nodes["rows"].item(0)
    rules = {}
    for code, value, count in zip(codes.tolist(), values.tolist(), rows.tolist(), strict=True):
        share = count / all_rows if all_rows else 0.0
        has_word = {feature: Levels(1 << code + 1 - UNSEEN)}
        effect = value * (1 - share)
        rules[code] = Rule(has_word, {feature: share}, tree.output, value, None, effect, count)
    return rules


def merged(rules: Iterable[Rule], columns: Sequence[Column]) -> list[Rule]:
    """Rules that ask the same of any training row become one, and their effects add up.

    They may differ on a new level or a missing cell, so it asks what all of them do.
    A rule with a slope stays as it is.
    """
    seen = [as_trained(column) for column in columns]
    found: dict[object, Rule] = {}
    sloped = []
    for rule in rules:
        if rule.slope:
            sloped.append(rule)
            continue
        asked = rule.conditions
        key = (rule.output, frozenset((index, seen[index] & asked[index]) for index in asked))
        same = found.get(key)
        if same:
            rule = same._replace(
                conditions={index: each & asked[index] for index, each in same.conditions.items()},
                value=same.value + rule.value,
                effect=same.effect + rule.effect,
                rows=max(same.rows, rule.rows),
                trees=same.trees + 1,
            )
        found[key] = rule
    return [rule for rule in found.values() if rule.conditions] + sloped


class Effect(NamedTuple):
    """The mean change in the score from knowing one feature alone.

    `values` is (outputs, cases). A category's cases are an unseen level, a missing cell and each
    level. A number's or a date's are a missing cell, each interval up to an edge, and the rest.
    An interval's value is that at its anchor. Words are laid out as levels are, and a word's value
    is the change from lacking it to having it.
    """

    column: Column
    values: Floats
    edges: Floats
    rises: Floats  # of each value, for each 1 of the cell

    @property
    def anchors(self) -> Floats:
        """Each interval's upper edge. The last interval has only its lower one."""
        return np.append(self.edges, self.edges[-1] if len(self.edges) else 0.0)

    def at(self, cells: Floats) -> Floats:
        """For finite numbers or dates: (outputs, cells)."""
        intervals = self.edges.searchsorted(cells)
        offsets = cells - self.anchors[intervals]
        return self.values[:, intervals + 1] + self.rises[:, intervals + 1] * offsets

    def of(self, outputs: Sequence[int] | Ints) -> Effect:
        return self._replace(values=self.values[outputs], rises=self.rises[outputs])


def effect_of(rules: Iterable[Rule], index: int, column: Column, outputs: int) -> Effect:
    amounts: dict[Any, Floats] = defaultdict(lambda: np.zeros(outputs))
    unknown = np.zeros((outputs, 1))
    sloped = []
    for rule in rules:
        if index in rule.conditions:
            reach = math.prod(share for other, share in rule.shares.items() if other != index)
            amount = rule.effect * reach
            amounts[rule.conditions[index]][rule.output] += amount
            unknown[rule.output] += amount * rule.shares[index]
            if rule.slope and rule.slope.column == index:
                sloped.append((rule, reach))
    if column.kind == "category":
        values = _by_level(amounts, column, outputs)
        edges = np.empty(0)
    else:
        values, edges = _by_interval(amounts, outputs)
    effect = Effect(column, values - unknown, edges, np.zeros_like(values))
    for rule, reach in sloped:
        _add_slope(effect, rule, reach)
    return effect


def effect_of_words(rules: Sequence[Rule], source: int, schema: Schema, outputs: int) -> Effect:
    """The effect of each word of a column, from its tables of words and the tests of trees."""
    amounts: dict[str, Floats] = defaultdict(lambda: np.zeros(outputs))
    used = {index for rule in rules for index in rule.conditions}
    for index, feature in enumerate(schema.derived, len(schema.columns)):
        if index not in used or feature.sources != (source,):
            continue
        own = [rule for rule in rules if index in rule.conditions]
        if feature.word:
            lacking, having = effect_of(own, index, feature, outputs).at(np.array([0.0, 1.0])).T
            amounts[feature.word] += having - lacking
        elif feature.kind == "words":
            for rule in own:
                amounts[word_of(feature, rule.conditions[index])][rule.output] += rule.value
    column = Derived.of("words", [source], schema.columns, list(amounts))
    values = np.column_stack([np.zeros((outputs, 2)), *(amounts[word] for word in column.levels)])
    return Effect(column, values, np.empty(0), np.zeros_like(values))


def by_levels(rules: Iterable[Rule], source: int, schema: Schema) -> Iterator[Rule]:
    """The rules of a category, with what they ask of its words asked of its levels instead."""
    codes_with: dict[str, list[int]] = defaultdict(list)
    for code, level in enumerate(schema.columns[source].levels, 1):
        for word in words(level):
            codes_with[word].append(code)
    for rule in rules:
        own = [index for index in rule.conditions if schema.sources_of(index) == (source,)]
        if not own:
            continue
        levels = Levels()
        effect = rule.effect
        for index in own:
            feature = schema.features[index]
            asked = rule.conditions[index]
            if not isinstance(feature, Derived):
                levels &= asked
            elif isinstance(asked, Interval):
                having, lacking = levels.split(codes_with[feature.word])
                levels = having if asks_for_word(asked) else lacking
            else:
                levels, _ = levels.split(codes_with[word_of(feature, asked)])
                effect = rule.value  # since its table has no rule for the rows that lack the word
        shares = {index: share for index, share in rule.shares.items() if index not in own}
        shares[source] = math.prod(rule.shares[index] for index in own)
        yield rule._replace(conditions={source: levels}, shares=shares, effect=effect)


def asks_for_word(asked: Interval) -> bool:
    """Whether a condition on a word's 0 or 1 is that the text has the word."""
    return asked.low < 1 <= asked.high


def word_of(feature: Column, condition: Condition) -> str:
    """The word that one of `word_rules` asks for."""
    assert isinstance(condition, Levels)
    return feature.levels[condition.bits.bit_length() - 2 + UNSEEN]


def _add_slope(effect: Effect, rule: Rule, reach: float) -> None:
    """Tilt the intervals that a rule covers, which already hold its mean effect."""
    assert rule.slope
    low, high = rule.bounds
    upper_ends = np.append(effect.edges, math.inf)
    covered = np.flatnonzero((low < upper_ends) & (upper_ends <= high))
    tilt = rule.effect_at(effect.anchors[covered]) - rule.effect
    effect.values[rule.output, covered + 1] += reach * tilt
    effect.rises[rule.output, covered + 1] += reach * rule.slope.rise / rule.slope.unit


def _by_level(amounts: dict[Levels, Floats], column: Column, outputs: int) -> Floats:
    values = np.zeros((outputs, len(column.levels) + 2))
    for condition, amount in amounts.items():
        for output in np.flatnonzero(amount):
            values[output] += amount[output] * condition.flags(column)
    return values


def _by_interval(amounts: dict[Interval, Floats], outputs: int) -> tuple[Floats, Floats]:
    ends = np.unique([-math.inf, math.inf, *(end for each in amounts for end in each[:2])])
    values = np.zeros((outputs, len(ends)))
    for (low, high, missing), amount in amounts.items():
        values[:, 0] += amount * missing
        values[:, ends.searchsorted(low) + 1 : ends.searchsorted(high) + 1] += amount[:, None]
    return values, ends[1:-1]
