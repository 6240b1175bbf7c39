"""From fitted groves to the trees that people read: centred, ordered and rounded."""

import math
from dataclasses import dataclass, field

import numpy as np

from chefboost_like.fit.budget.grove import Grove
from chefboost_like.fit.budget.nodes import Node
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.model.tree import TreeBuilder

_ROUNDING = 0.1  # of the typical error: the most that all trees' last digits may add up to
_MOST_DIGITS = 7  # of the target's spread, for a model that has no error


@dataclass(eq=False)
class Draft:
    """A tree that no longer grows."""

    root: Node
    values: dict[Node, float] = field(default_factory=dict)  # of the leaves; their mean is 0
    counts: dict[Node, int] = field(default_factory=dict)  # of the rows in every node
    mean: float = 0.0
    variance: float = 0.0


def draft_of(root: Node, grove: Grove) -> Draft:
    draft, leaves = Draft(root), root.leaves()
    values = grove.values()[[leaf.number for leaf in leaves]]
    counts = [len(leaf.rows) for leaf in leaves]
    draft.mean = float(np.average(values, weights=counts))
    draft.variance = float(np.average(np.square(values - draft.mean), weights=counts))
    draft.values = dict(zip(leaves, (values - draft.mean).tolist(), strict=True))
    for node in reversed(list(root.walk())):
        if split := node.split:
            draft.counts[node] = draft.counts[split.yes] + draft.counts[split.no]
        else:
            draft.counts[node] = len(node.rows)
    return draft


def finish(drafts: list[list[Draft]], constants: list[float], objective: Objective) -> list[Fitted]:
    """The outputs' trees in turn, strongest first. Each output's first takes in its constant."""
    epochs = max(map(len, drafts))
    finest = max(_ROUNDING * objective.typical_error() / math.sqrt(epochs), 10.0**-_MOST_DIGITS)
    places = -math.floor(math.log10(finest) + math.log10(objective.unit))
    by_output = []
    for output, own in enumerate(drafts):
        own = sorted(own, key=lambda draft: -draft.variance)
        mean = constants[output] + sum(draft.mean for draft in own)
        for draft in own:
            start = objective.start[output] + objective.unit * mean if draft is own[0] else 0.0
            _round(draft, float(start), objective.unit, places)
        by_output.append([_build(draft, output, objective.unit) for draft in own])
    turns = list(zip(*by_output, strict=True))
    kept = [turns[0], *(turn for turn in turns[1:] if any(map(_has_effect, turn)))]
    return [finished for turn in kept for finished in turn]


def _has_effect(finished: Fitted) -> bool:
    return bool(finished.tree.nodes["value"].any())


def _round(draft: Draft, start: float, unit: float, places: int) -> None:
    """Round the values, and undo each split whose two sides then agree."""
    values = draft.values
    for node in reversed(list(draft.root.walk())):
        if not (split := node.split):
            values[node] = round(start + unit * values[node], places) + 0.0  # no negative zero
        elif split.is_twig and values[split.yes] == values[split.no]:
            values[node] = values[split.yes]
            split.undo()


def _build(draft: Draft, output: int, unit: float) -> Fitted:
    builder = TreeBuilder()
    leaves = np.empty(draft.counts[draft.root], np.min_scalar_type(len(draft.counts)))
    for node in draft.root.walk():
        count = draft.counts[node]
        if split := node.split:
            kind, column, threshold, members = split.test
            gain = split.gain * unit * unit
            builder.split(kind, column, threshold=threshold, members=members, rows=count, gain=gain)
        else:
            leaves[node.rows] = builder.leaf(draft.values[node], count)
    return Fitted(builder.build(output), leaves)
