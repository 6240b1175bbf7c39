"""The trees of one output, and the joint fit of all their steps."""

from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.fit.budget.algebra import add_up, inverse, overlap, times
from chefboost_like.fit.budget.nodes import Node, Split
from chefboost_like.fit.budget.objective import Objective

_RIDGE_ROWS = 50.0  # rows of no effect that each step is taken to have, while nothing is explained
_RIDGE_SHARE = 0.1  # of a small table: the most that those rows may be
_WEAK_GAIN = 4.0  # a split that gains so many times the noise keeps half its step
_SURE_GAIN = 200.0  # a split that gains so many times the noise is spared half its ridge
_REPEAT = 1e-7  # of a side's hessian: less news than this is rounding error
_PINNED = 1e12  # times the whole hessian: the ridge that holds a step at zero


class Trial(NamedTuple):
    """What a split would do, with every step fitted anew."""

    gain: float
    overlaps: Floats  # its new row of the Gram matrix
    pull: float


class Grove:
    """Unknown 0 is a constant, and unknown i + 1 is the step of `splits[i]`."""

    def __init__(self, objective: Objective, output: int) -> None:
        self._objective, self.output = objective, output
        self._before = objective.scores[output].copy()  # the scores of earlier groves
        self._all_rows = np.arange(len(self._before), dtype=np.uint32)
        self._places = np.empty((len(self._before), 0), np.uint32)  # each row's leaf in each tree
        self._parents = np.zeros(1, np.int64)
        self.roots: list[Node] = []
        self.splits: list[Split] = []
        self.steps: Floats = np.zeros(1)
        self._gram: Floats = np.empty((0, 0))
        self._hessians = objective.hessians[output]
        self._first_scatter = 0.0

    def seedling(self) -> Node:
        return Node(self._all_rows)

    def linearise(self, shrunk: bool = False) -> None:
        """Take in the objective's new gradients, and solve for the steps."""
        objective, rows = self._objective, len(self._all_rows)
        self._anchor = self.steps
        self._pulls_by_row = objective.gradients[self.output] + self._hessians * (
            objective.scores[self.output] - self._before
        )
        self._pulls = self._sums(self._all_rows, self._pulls_by_row)
        if not (objective.is_quadratic and len(self._gram)):
            self._gram = self._whole_gram()
        self.noise = objective.noise(self.output) * rows / max(rows - len(self.splits), 1)
        row = float(self._hessians.mean())
        scatter = self.noise * row if objective.loss.has_hessian else self.noise / row
        self._first_scatter = max(self._first_scatter, scatter)
        # The less noise is left, the less reason there is to hold steps back.
        ridge_rows = min(_RIDGE_ROWS, _RIDGE_SHARE * rows) * scatter / self._first_scatter
        self.ridge = row * max(ridge_rows, 1e-9 * rows**0.5)
        self._solve(self.ridge)
        if shrunk:
            self._solve(self._final_ridges())

    def advance(self) -> None:
        """Move the objective's scores to the solved steps, or as far that way as is safe."""
        change = self.steps - self._anchor
        largest, limit = float(np.abs(change).max()), self._objective.loss.max_step
        if largest > limit:
            self.steps = self._anchor + change * (limit / largest)
        scores = self._objective.scores[self.output]
        np.add(self._before, self.steps[0], out=scores)
        add_up(self._places, self.values(), scores)

    def values(self) -> Floats:
        """The sum of the steps down to each node, by its number."""
        values = np.zeros(len(self._parents))
        for split, step in zip(self.splits, self.steps[1:].tolist(), strict=True):
            values[split.yes.number] = values[split.no.number] = values[split.parent.number]
            values[split.stepped.number] += step
        return values

    def try_out(self, split: Split) -> Trial:
        rows = split.stepped.rows
        overlaps = self._sums(rows, self._hessians)
        pull = float(self._pulls_by_row.take(rows).sum())
        excess = pull - float(times(overlaps, self.steps))
        novelty = _unexplained(overlaps, self._inverse)
        is_useful = novelty > 0 and excess * (split.stepped.sign or 0) >= 0
        return Trial(excess**2 / (novelty + self.ridge) if is_useful else 0.0, overlaps, pull)

    def repeats(self, trial: Trial) -> bool:
        """Whether the present steps can already say what the split would. It only eases a ridge."""
        plain = inverse(self._gram, _REPEAT / 1e4 * self._gram.diagonal())
        return _unexplained(trial.overlaps, plain) < _REPEAT * trial.overlaps[0]

    def add(self, split: Split, trial: Trial) -> None:
        parent = split.parent
        if parent.slot < 0:
            parent.slot, parent.number = len(self.roots), self._new_number(0)
            self.roots.append(parent)
            self._places = np.column_stack([self._places, self._all_rows])
        for child in (split.yes, split.no):
            child.slot, child.number = parent.slot, self._new_number(parent.number)
            self._places[child.rows, child.slot] = child.number
        split.gain, split.relative_noise = trial.gain, split.noise / self.noise
        split.make()
        self.splits.append(split)
        edge = np.append(trial.overlaps, trial.overlaps[0])
        self._gram = np.vstack([np.column_stack([self._gram, trial.overlaps]), edge])
        self._pulls, self._anchor = np.append(self._pulls, trial.pull), np.append(self._anchor, 0.0)
        self._solve(self.ridge)

    def _new_number(self, parent: int) -> int:
        self._parents = np.append(self._parents, parent)
        return len(self._parents) - 1

    def _sums(self, rows: Array, amounts: Floats) -> Floats:
        """For each unknown, the sum of the amounts of those of the rows that it moves."""
        if not self.roots:
            return np.array([amounts.take(rows).sum()])
        sums = np.zeros(len(self._parents))
        overlap(rows, self._places, amounts, self._parents, sums)
        sums[0] = sums[self.roots[0].number]
        return sums[[0, *(split.stepped.number for split in self.splits)]]

    def _whole_gram(self) -> Floats:
        by_node: dict[Node, Floats] = {}

        def sums(node: Node) -> Floats:
            if node not in by_node:
                split = node.split
                by_node[node] = (
                    sums(split.yes) + sums(split.no)
                    if split
                    else self._sums(node.rows, self._hessians)
                )
            return by_node[node]

        everywhere = self._sums(self._all_rows, self._hessians)
        return np.array([everywhere, *(sums(split.stepped) for split in self.splits)])

    def _final_ridges(self) -> Floats:
        """Ridges that take from each step the part that is likely to be chance."""
        evidence = np.minimum(1 / self._inverse.diagonal(), self._gram.diagonal())[1:]
        trusts = np.array([split.trust for split in self.splits])
        strengths = (
            np.array([split.gain / split.relative_noise for split in self.splits]) / self.noise
        )
        doubts = 1 / trusts - 1 + _WEAK_GAIN / strengths
        return evidence * doubts + self.ridge / (1 + strengths / _SURE_GAIN)

    def _solve(self, step_ridges: Floats | float) -> None:
        ridges = np.zeros(len(self._gram))
        ridges[1:] = step_ridges
        signs = np.array([0, *(split.stepped.sign for split in self.splits)])
        pinned = np.zeros(len(signs), bool)
        while True:
            self._inverse = inverse(self._gram, ridges + pinned * (_PINNED * self._gram[0, 0]))
            self.steps = np.where(pinned, 0.0, times(self._inverse, self._pulls))
            if not (wrong := self.steps * signs < 0).any():
                return
            pinned[np.argmin(np.where(wrong, self.steps * signs, 0.0))] = True


def _unexplained(overlaps: Floats, inverted: Floats) -> float:
    """How much of a side's hessian is left once the present steps have imitated it."""
    return float(overlaps[0] - times(overlaps, times(inverted, overlaps)))
