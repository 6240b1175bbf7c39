"""Chooses the splits: whichever leaf of whichever tree, or a new tree, gains most."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Record
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.budget.grid import Grid
from chefboost_like.fit.budget.grove import Grove
from chefboost_like.fit.budget.nodes import Node, Split, child_signs
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.scan import TERMS
from chefboost_like.fit.losses import Robust
from chefboost_like.model.tree import ABOVE, AT_MOST

_SHORTLIST = 24  # cuts that are tried against the joint fit in each round
_RULES_PER_EXTRA = 24  # a round makes one more split for each so many rules that there are
_MOST_PER_ROUND = 12
_BAR = 0.3  # a split must beat the noise by this times the logarithm of the places to split
_PAIR_BAR = 2.0  # the same for a pair of splits: about the most that chance ever gives
_TOLL_PER_DEPTH = 3.0  # in noises: a weak effect is more likely general than an interaction
_ROWS_PER_BAR = 10  # a tiny table can prove nothing, so it gets a lower bar
_STEADY = 0.8  # a ridge that keeps this share of its size has stopped falling
_NEWTON_STEPS, _ROBUST_STEPS = 8, 40


class Offer(NamedTuple):
    grove: Grove
    split: Split
    price: float


class Pair(NamedTuple):
    strength: float  # the second split's gain beyond its toll, in noises
    grove: Grove
    first: Split
    second: Split


class Search:
    """Fits one batch of trees for all outputs, on top of the objective's scores."""

    def __init__(
        self, grid: Grid, objective: Objective, params: TreeParams, spent: int = 0
    ) -> None:
        """`spent` is the count of rules in earlier batches."""
        self._grid, self._objective, self._limits, self._spent = grid, objective, params, spent
        self.groves = [Grove(objective, output) for output in range(objective.loss.outputs)]
        self._linearise()

    def rules(self, more_trees_in: Grove | None = None) -> int:
        """Every output has as many trees as the others, if only of one leaf."""
        epochs = max(len(grove.roots) + (grove is more_trees_in) for grove in self.groves)
        return sum(len(grove.splits) for grove in self.groves) + max(epochs, 1) * len(self.groves)

    def run(self, budget: int, progress: Callable[[int], None]) -> None:
        while self.rules() < budget and (self._round(budget) or self._open_pair(budget)):
            self._refit()
            progress(self.rules())
        self._settle()

    def _round(self, budget: int) -> int:
        """Make the best few splits that one scan of the leaves finds, and return their count."""
        offers, bar = self._shortlist(budget)
        ranked = [(o.split.merit(o.grove.try_out(o.split).gain) / o.price, o) for o in offers]
        ranked.sort(key=lambda pair: -pair[0])
        wanted = min(1 + (self._spent + self.rules()) // _RULES_PER_EXTRA, _MOST_PER_ROUND)
        made, least = 0, 0.0
        for promise, (grove, split, price) in ranked:
            if made == wanted or promise <= least:
                break
            if not self._has_room(grove, split.parent, budget):
                continue
            trial = grove.try_out(split)
            merit = split.merit(trial.gain)
            if merit > max(bar * split.noise, least * price) and not grove.repeats(trial):
                grove.add(split, trial)
                made, least = made + 1, least or promise / 2
        return made

    def _open_pair(self, budget: int) -> bool:
        """Make two splits that gain only together, as in an exclusive or, if there are any."""
        params = self._limits
        if params.max_depth < 2 or params.max_leaves < 3:
            return False
        groves = (grove for grove in self.groves if self.rules(more_trees_in=grove) + 2 <= budget)
        pairs = [pair for grove in groves for pair in self._pairs(grove)]
        if not pairs:
            return False
        strength, grove, first, second = max(pairs, key=lambda pair: pair.strength)
        if strength < _PAIR_BAR * math.log(len(pairs) * len(self._grid.features) + 1):
            return False
        trial = grove.try_out(second)
        if second.merit(trial.gain) < strength * second.noise / 2 or grove.repeats(trial):
            return False
        for split in (first, second):  # each has half the credit
            grove.add(split, grove.try_out(split)._replace(gain=trial.gain / 2))
        return True

    def _pairs(self, grove: Grove) -> Iterator[Pair]:
        """For each likely column, halve the rows by it, and find each half's best cut."""
        grid, cuts_of, root = self._grid, self._scanner(grove), grove.seedling()
        is_free = grid.features["direction"] == 0
        likely = np.argsort(-cuts_of(root.rows)["gain"], kind="stable")
        for feature in likely[is_free[likely]][:_SHORTLIST].tolist():
            first = self._split(root, feature, grid.halving(feature))
            first.noise = grove.noise
            if min(len(first.yes.rows), len(first.no.rows)) < self._limits.min_rows:
                continue
            for half in (first.yes, first.no):
                cuts = cuts_of(half.rows)
                cuts["toll"] *= _PAIR_BAR * cuts["noise"]
                strengths = (cuts["gain"] - cuts["toll"]) / np.maximum(cuts["noise"], 1e-300)
                if strengths[best := int(strengths.argmax())] > 0:
                    yield Pair(strengths[best], grove, first, self._split(half, best, cuts[best]))

    def _shortlist(self, budget: int) -> tuple[list[Offer], float]:
        """The most promising splits, and how many times the noise a split must gain."""
        scanned = [found for grove in self.groves for found in self._scan(grove, budget)]
        if not scanned or not len(self._grid.features):
            return [], 0.0
        cuts = np.stack([cuts for _, _, cuts in scanned])
        bar = _BAR * math.log(cuts.size + 1)
        lenience = min(self._objective.scores.shape[1] / _ROWS_PER_BAR / (2 * bar), 1.0)
        depths = np.array([leaf.depth for _, leaf, _ in scanned])
        cuts["toll"] += _TOLL_PER_DEPTH * depths[:, None]
        cuts["toll"] *= lenience * cuts["noise"]
        prices = np.array([self._price(grove, leaf) for grove, leaf, _ in scanned])
        promises = np.where(cuts["gain"] > 0, cuts["gain"] - cuts["toll"], 0.0) / prices[:, None]
        offers = []
        for best in np.argsort(-promises, axis=None, kind="stable")[:_SHORTLIST]:
            at, feature = divmod(int(best), cuts.shape[1])
            if promises[at, feature] > 0:
                grove, leaf, _ = scanned[at]
                split = self._split(leaf, feature, cuts[at, feature])
                offers.append(Offer(grove, split, prices[at]))
        return offers, bar * lenience

    def _scan(self, grove: Grove, budget: int) -> Iterator[tuple[Grove, Node, Record]]:
        cuts_of = self._scanner(grove)
        for leaf in (grove.seedling(), *(leaf for root in grove.roots for leaf in root.leaves())):
            if self._has_room(grove, leaf, budget):
                yield grove, leaf, cuts_of(leaf.rows)

    def _scanner(self, grove: Grove) -> Callable[[Array], Array]:
        """A function from some rows to each feature's best cut of them."""
        gradients = self._objective.gradients[grove.output]
        hessians = self._objective.hessians[grove.output]
        cells = np.column_stack([gradients, hessians, np.square(gradients), np.ones(len(hessians))])
        terms = np.array([(grove.ridge, grove.noise, self._limits.min_rows)], TERMS)[0]
        return lambda rows: self._grid.cuts(rows, cells, terms)

    def _price(self, grove: Grove, leaf: Node) -> float:
        """A tree that begins an epoch costs a rule in every output, which only some will use."""
        begins_epoch = leaf.slot < 0 and self.rules(more_trees_in=grove) > self.rules()
        return math.sqrt(len(self.groves)) if begins_epoch else 1.0

    def _has_room(self, grove: Grove, leaf: Node, budget: int) -> bool:
        if leaf.split or leaf.sign is None or leaf.depth >= self._limits.max_depth:
            return False
        if leaf.slot < 0:
            return self.rules(more_trees_in=grove) < budget
        leaves = 1 + sum(split.parent.slot == leaf.slot for split in grove.splits)
        return self.rules() < budget and leaves < self._limits.max_leaves

    def _split(self, leaf: Node, feature: int, cut: Record) -> Split:
        test = self._grid.test(feature, cut)
        goes_left = self._grid.goes_left(feature, cut, leaf.rows)
        is_ordered = test.kind in (AT_MOST, ABOVE)
        direction = self._limits.directions.get(test.column, 0) if is_ordered else 0
        low_sign, high_sign = child_signs(leaf.sign or 0, direction)
        left = Node(leaf.rows.compress(goes_left), leaf.depth + 1, low_sign)
        right = Node(leaf.rows.compress(~goes_left), leaf.depth + 1, high_sign)
        # The ridge draws a stepped side towards its sibling, so the smaller side takes the step,
        # unless a monotone column settles the matter.
        steps_left = cut["excess"] * leaf.sign > 0 if leaf.sign else cut["share"] < 0.5
        stepped = left if right.sign is None or (steps_left and left.sign is not None) else right
        yes, no = (right, left) if test.kind == ABOVE else (left, right)
        # Each new tree has its own root.
        parent = leaf if leaf.depth or leaf.slot >= 0 else Node(leaf.rows)
        figures = (float(cut[name]) for name in ("trust", "toll", "noise"))
        return Split(parent, test, yes, no, stepped, *figures)

    def _refit(self) -> None:
        """A better fit eases the ridge. Let that run its course, or splits would make up for it."""
        for _ in range(_NEWTON_STEPS):
            before = sum(grove.ridge for grove in self.groves)
            self._advance()
            self._linearise()
            if sum(grove.ridge for grove in self.groves) > _STEADY * before:
                break

    def _settle(self) -> None:
        """Fit the final steps, shrunk. A robust loss's corner is sharpened on the way."""
        count = _ROBUST_STEPS if isinstance(self._objective.loss, Robust) else _NEWTON_STEPS
        for softness in np.geomspace(1.0, 0.02, 3 if self._objective.is_quadratic else count):
            self._linearise(float(softness), shrunk=True)
            self._advance()

    def _advance(self) -> None:
        for grove in self.groves:
            grove.advance()

    def _linearise(self, softness: float = 1.0, shrunk: bool = False) -> None:
        self._objective.relabel(softness)
        for grove in self.groves:
            grove.linearise(shrunk)
