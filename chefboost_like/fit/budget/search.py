"""Chooses the splits: whichever leaf of whichever tree, or a new tree, gains most."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.budget.cuts import CUT, CUT_PARAMS
from chefboost_like.fit.budget.linear import LinearModel, NewTerm
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.splitter import GrowingNode, Split, Splitter
from chefboost_like.fit.losses import Robust

_SHORTLIST = 24  # cuts that are tried against the joint fit in each round
_RULES_PER_EXTRA_SPLIT = 24  # late splits matter less, so a round makes more of them at once
_MAX_SPLITS_PER_ROUND = 12  # more would be chosen from a scan that is out of date
_MIN_GAIN = 0.3  # a split must beat the noise by this times the logarithm of the places to split
_MIN_CROSSED_GAIN = 2.0  # the same for a pair of splits: about the most that chance ever gives
_PENALTY_PER_DEPTH = 3.0  # times the noise: a weak effect is more likely general than local
_ROWS_PER_MIN_GAIN = 20  # a tiny table can prove nothing, so it is asked for less
_STEADY_L2 = 0.8  # an L2 that keeps this share of its size has stopped falling
_NEWTON_STEPS = 8  # enough for a smooth loss to converge
_QUADRATIC_STEPS = 3  # squared error needs one, and then only its L2 settles
_ROBUST_STEPS = 40  # reweighting converges slowly
_FINAL_SMOOTHING = 0.02  # of a typical error: a sharper corner would converge more slowly still


class Candidate(NamedTuple):
    model: LinearModel
    split: Split
    cost: float  # relative to that of an ordinary split
    promise: float  # its net gain over its cost, when it was found
    min_gain: float  # the net gain that it must beat

    def is_worth(self, term: NewTerm) -> bool:
        return self.split.net_gain(term.gain) > self.min_gain and not self.model.is_collinear(term)


class BatchSearch:
    """Fits trees of at most `budget` rules for all outputs, on top of the objective's scores."""

    def __init__(
        self, splitter: Splitter, objective: Objective, params: TreeParams, budget: int, spent: int
    ) -> None:
        """`spent` is the count of rules in earlier batches."""
        self._splitter = splitter
        self._objective = objective
        self._params = params
        self._budget = budget
        self._spent = spent
        self.models = [LinearModel(objective, output) for output in range(objective.loss.outputs)]

    def rules(self, new_tree_in: LinearModel | None = None) -> int:
        """Every output has as many trees as the others, if only of one leaf."""
        epochs = max(1, *(len(model.roots) for model in self.models))
        if new_tree_in:
            epochs = max(epochs, len(new_tree_in.roots) + 1)
        return sum(len(model.splits) for model in self.models) + epochs * len(self.models)

    def run(self, on_rule: Callable[[], None]) -> None:
        reported = 0
        self._refit()
        while self.rules() < self._budget and (self._add_best_splits() or self._add_crossing()):
            # A better fit eases the L2. Let that run its course, or splits would make up for it.
            for _ in range(_NEWTON_STEPS):
                before = sum(model.l2 for model in self.models)
                self._update_scores()
                self._refit()
                if sum(model.l2 for model in self.models) > _STEADY_L2 * before:
                    break
            for _ in range(reported, self.rules()):
                on_rule()
            reported = self.rules()

        steps = _QUADRATIC_STEPS if self._objective.is_quadratic else _NEWTON_STEPS
        if isinstance(self._objective.loss, Robust):
            steps = _ROBUST_STEPS
        for smoothing in np.geomspace(1.0, _FINAL_SMOOTHING, steps).tolist():
            self._refit(smoothing, is_final=True)
            self._update_scores()

    def _add_best_splits(self) -> bool:
        """Make the best few splits that one scan of the leaves finds, if there are any."""
        leaves = {
            model: [GrowingNode(model.rows), *(n for root in model.roots for n in root.leaves())]
            for model in self.models
        }
        wanted = 1 + (self._spent + self.rules()) // _RULES_PER_EXTRA_SPLIT
        made = 0
        least = 0.0  # half of what the round's first split promised
        for candidate in self._shortlist(leaves, _MIN_GAIN):
            model, split, cost, promise, _ = candidate
            if made == min(wanted, _MAX_SPLITS_PER_ROUND) or promise <= least:
                break
            if not self._can_split(model, split.parent):
                continue
            term = model.new_term(split)
            if split.net_gain(term.gain) > least * cost and candidate.is_worth(term):
                model.add(split, term)
                made += 1
                least = least or promise / 2
        return made > 0

    def _add_crossing(self) -> bool:
        """Halve the rows by a crossed column, which gains nothing yet, and split one half again."""
        if self._params.max_depth < 2 or self._params.max_leaves < 3:
            return False
        for model in self.models:
            if self.rules(new_tree_in=model) + 2 > self._budget:
                continue
            firsts = {}  # by their halves
            for feature in self._splitter.crossed_features(model.gradients):
                cut = self._splitter.even_cut(feature, model.noise)
                first = self._splitter.split(GrowingNode(model.rows), feature, cut)
                if min(len(first.yes.rows), len(first.no.rows)) >= self._params.min_rows:
                    firsts[first.yes] = firsts[first.no] = first
            for second in self._shortlist({model: list(firsts)}, _MIN_CROSSED_GAIN):
                term = model.new_term(second.split)
                if second.is_worth(term):
                    for split in (firsts[second.split.parent], second.split):  # half the gain each
                        model.add(split, model.new_term(split)._replace(gain=term.gain / 2))
                    return True
        return False

    def _shortlist(
        self, leaves: dict[LinearModel, list[GrowingNode]], min_gain: float
    ) -> list[Candidate]:
        """The most promising splits of these leaves, best first."""
        scanned = []
        found = []
        for model, own in leaves.items():
            ones = np.ones(len(model.rows))
            by_row = np.column_stack([model.gradients, model.hessians, model.gradients**2, ones])
            params = np.array([(model.l2, model.noise, self._params.min_rows)], CUT_PARAMS)[0]
            for leaf in own:
                if self._can_split(model, leaf):
                    scanned.append((model, leaf))
                    found.append(self._splitter.best_cuts(leaf.rows, by_row, params))
        cuts = np.array(found, CUT)
        if not cuts.size:
            return []
        min_gain *= math.log(cuts.size + 1)
        strictness = min(self._objective.scores.shape[1] / _ROWS_PER_MIN_GAIN / min_gain, 1.0)
        cuts["penalty"] += [[_PENALTY_PER_DEPTH * leaf.depth] for _, leaf in scanned]
        cuts["penalty"] *= strictness * cuts["noise"]
        costs = np.array([self._cost(model, leaf) for model, leaf in scanned])
        # These gains hold the other rules still. Only the best are worth a joint fit.
        gains = np.where(cuts["gain"] > 0, cuts["gain"] - cuts["penalty"], 0.0) / costs[:, None]
        candidates = []
        for best in np.argsort(-gains, axis=None, kind="stable")[:_SHORTLIST]:
            index, feature = divmod(int(best), cuts.shape[1])
            if gains[index, feature] > 0:
                model, leaf = scanned[index]
                split = self._splitter.split(leaf, feature, cuts[index, feature])
                promise = split.net_gain(model.new_term(split).gain) / costs[index]
                needed = min_gain * strictness * split.cut["noise"]
                candidates.append(Candidate(model, split, costs[index], promise, needed))
        return sorted(candidates, key=lambda candidate: -candidate.promise)

    def _cost(self, model: LinearModel, leaf: GrowingNode) -> float:
        """A tree that begins an epoch costs a rule in every output, which only some will use."""
        begins_epoch = leaf.tree is None and self.rules(new_tree_in=model) > self.rules()
        return math.sqrt(len(self.models)) if begins_epoch else 1.0

    def _can_split(self, model: LinearModel, leaf: GrowingNode) -> bool:
        if leaf.split or leaf.sign is None or leaf.depth >= self._params.max_depth:
            return False
        if leaf.tree is None:
            return self.rules(new_tree_in=model) < self._budget
        leaves = 1 + sum(split.parent.tree == leaf.tree for split in model.splits)
        return self.rules() < self._budget and leaves < self._params.max_leaves

    def _update_scores(self) -> None:
        for model in self.models:
            model.update_scores()

    def _refit(self, smoothing: float = 1.0, *, is_final: bool = False) -> None:
        self._objective.update(smoothing)
        for model in self.models:
            model.refit(is_final=is_final)
