"""The trees of one output as a linear model, whose coefficients are all fitted together.

BLAS is avoided, since its sums vary with the number of threads.
"""

from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.jit import kernel
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.splitter import GrowingNode, Split

_L2_ROWS = 50.0  # rows of no effect that each split is taken to have, while nothing is explained
_MAX_L2_SHARE = 0.1  # of a small table: the most that those rows may be
_MIN_L2 = 1e-9  # times the root of the rows: enough to keep the Gram matrix invertible
_WEAK_GAIN = 4.0  # a split that gains so many times the noise keeps half its coefficient
_SURE_GAIN = 200.0  # a split that gains so many times the noise is spared half its L2
_COLLINEAR = 1e-7  # of a side's hessian: if the other splits leave less, that is rounding error
_PINNING_L2 = 1e12  # times the whole hessian: it holds a coefficient at zero


class NewTerm(NamedTuple):
    """What a split would add to the normal equations."""

    gain: float  # with every coefficient fitted anew
    gram_row: Floats
    target: float


class LinearModel:
    """Coefficient 0 is the intercept, and coefficient i + 1 is that of `splits[i]`."""

    def __init__(self, objective: Objective, output: int) -> None:
        self._objective = objective
        self.gradients: Floats = objective.gradients[output]
        self.hessians: Floats = objective.hessians[output]
        self._scores = objective.scores[output]
        self._offsets = self._scores.copy()  # the scores of earlier batches
        self.rows = np.arange(len(self._scores), dtype=np.uint32)
        self._leaves = np.empty((len(self.rows), 0), np.uint32)  # each row's leaf in each tree
        self._parents = np.zeros(1, np.int64)  # by node number; a root's parent is 0
        self.roots: list[GrowingNode] = []
        self.splits: list[Split] = []
        self.coefficients: Floats = np.zeros(1)
        self._gram: Floats = np.empty((0, 0))
        self._largest_error = 0.0

    def refit(self, *, is_final: bool = False) -> None:
        """Take in the objective's new gradients, and solve for the coefficients."""
        rows = len(self.rows)
        self._applied = self.coefficients  # those that the scores hold
        self._row_targets = self.gradients + self.hessians * (self._scores - self._offsets)
        self._targets = self._sums(self.rows, self._row_targets)
        if not (self._objective.is_quadratic and len(self._gram)):
            self._gram = self._whole_gram()
        noise = self._objective.noise(self.gradients, self.hessians)
        self.noise = noise * rows / max(rows - len(self.splits), 1)
        hessian = float(self.hessians.mean())
        error = self.noise * hessian if self._objective.loss.has_hessian else self.noise / hessian
        self._largest_error = max(self._largest_error, error)
        # The less error is left, the less reason there is to hold the coefficients back.
        l2_rows = min(_L2_ROWS, _MAX_L2_SHARE * rows) * error / self._largest_error
        self.l2 = hessian * max(l2_rows, _MIN_L2 * rows**0.5)
        self._solve(self.l2)
        if is_final:
            self._solve(self._final_l2())

    def update_scores(self) -> None:
        """Move the objective's scores to the solved coefficients, or as far that way as is safe."""
        change = self.coefficients - self._applied
        largest = float(np.abs(change).max())
        if largest > self._objective.loss.max_step:
            self.coefficients = self._applied + change * (self._objective.loss.max_step / largest)
        values = np.zeros(len(self._parents))
        for split, coefficient in zip(self.splits, self.coefficients[1:].tolist(), strict=True):
            for side in (split.yes, split.no):
                side.value = split.parent.value + (coefficient if side is split.moved else 0.0)
                values[side.number] = side.value
        np.add(self._offsets, self.coefficients[0], out=self._scores)
        add_leaf_values(self._leaves, values, self._scores)

    def new_term(self, split: Split) -> NewTerm:
        gram_row = self._sums(split.moved.rows, self.hessians)
        target = float(self._row_targets.take(split.moved.rows).sum())
        excess = target - float(_dot(gram_row, self.coefficients))
        hessian = _unexplained(gram_row, self._inverse)
        is_useful = hessian > 0 and excess * (split.moved.sign or 0) >= 0
        return NewTerm(excess**2 / (hessian + self.l2) if is_useful else 0.0, gram_row, target)

    def is_collinear(self, term: NewTerm) -> bool:
        """Whether the present splits can already say what this one would. It only eases the L2."""
        unregularised = inverse(self._gram, _COLLINEAR / 1e4 * self._gram.diagonal())
        return _unexplained(term.gram_row, unregularised) < _COLLINEAR * term.gram_row[0]

    def add(self, split: Split, term: NewTerm) -> None:
        parent = split.parent
        if parent.tree is None:
            self._enter(parent, len(self.roots), 0)
            self.roots.append(parent)
            self._leaves = np.column_stack([self._leaves, self.rows])
        for child in (split.yes, split.no):
            self._enter(child, parent.tree, parent.number)
            self._leaves[child.rows, child.tree] = child.number
        parent.split = split
        parent.rows = np.empty(0, np.uint32)
        split.gain = term.gain
        split.relative_noise = split.cut["noise"] / self.noise
        self.splits.append(split)
        last_row = np.append(term.gram_row, term.gram_row[0])
        self._gram = np.vstack([np.column_stack([self._gram, term.gram_row]), last_row])
        self._targets = np.append(self._targets, term.target)
        self._applied = np.append(self._applied, 0.0)
        self._solve(self.l2)

    def _enter(self, node: GrowingNode, tree: int | None, parent: int) -> None:
        node.tree = tree
        node.number = len(self._parents)
        self._parents = np.append(self._parents, parent)

    def _sums(self, rows: Array, amounts: Floats) -> Floats:
        """For each coefficient, the sum of the amounts of those of the rows that it moves."""
        if not self.roots:
            return np.array([amounts.take(rows).sum()])
        sums = np.zeros(len(self._parents))
        sum_by_node(rows, self._leaves, amounts, self._parents, sums)
        return sums[[self.roots[0].number, *(split.moved.number for split in self.splits)]]

    def _whole_gram(self) -> Floats:
        by_node: dict[GrowingNode, Floats] = {}  # only the leaves that some coefficient moves

        def sums(node: GrowingNode) -> Floats:
            if node.split:
                return sums(node.split.yes) + sums(node.split.no)
            if node not in by_node:
                by_node[node] = self._sums(node.rows, self.hessians)
            return by_node[node]

        everywhere = self._sums(self.rows, self.hessians)
        return np.array([everywhere, *(sums(split.moved) for split in self.splits)])

    def _final_l2(self) -> Floats:
        """The L2 that takes from each coefficient the part that is likely to be chance."""
        evidence = np.minimum(1 / self._inverse.diagonal(), self._gram.diagonal())[1:]
        reliabilities = np.array([split.cut["reliability"] for split in self.splits])
        gains = np.array([split.gain / split.relative_noise for split in self.splits]) / self.noise
        doubts = 1 / reliabilities - 1 + _WEAK_GAIN / gains
        return evidence * doubts + self.l2 / (1 + gains / _SURE_GAIN)

    def _solve(self, l2_of_splits: Floats | float) -> None:
        """Solve, and pin at zero the coefficient that is most of the wrong sign, until none is."""
        l2 = np.zeros(len(self._gram))
        l2[1:] = l2_of_splits
        signs = np.array([0, *(split.moved.sign for split in self.splits)])
        is_pinned = np.zeros(len(signs), bool)
        while True:
            self._inverse = inverse(self._gram, l2)
            self.coefficients = np.where(is_pinned, 0.0, _dot(self._inverse, self._targets))
            signed = self.coefficients * signs
            if not signed.min() < 0:
                return
            is_pinned[signed.argmin()] = True
            l2[is_pinned] = _PINNING_L2 * self._gram[0, 0]


def _unexplained(gram_row: Floats, inverted: Floats) -> float:
    """How much of a side's hessian is left once the present splits have imitated it."""
    return float(gram_row[0] - _dot(gram_row, _dot(inverted, gram_row)))


def _dot(matrix: Floats, vector: Floats) -> Floats:
    return (matrix * vector).sum(axis=-1)


def inverse(gram: Floats, l2: Floats) -> Floats:
    """The inverse of a Gram matrix with `l2` added to its diagonal."""
    matrix = np.ascontiguousarray(gram + np.diag(l2))
    _gauss_jordan(matrix, np.empty(len(matrix)))
    return matrix


@kernel
def _gauss_jordan(matrix: Floats, pivot_row: Floats) -> None:
    for pivot in range(len(matrix)):
        scale = 1.0 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(len(matrix)):
            pivot_row[column] = matrix[pivot, column] * scale
        for index in range(len(matrix)):
            row = matrix[index]
            factor = row[pivot]
            row[pivot] = 0.0
            for column in range(len(row)):
                row[column] -= factor * pivot_row[column]
        for column in range(len(matrix)):
            matrix[pivot, column] = pivot_row[column]


@kernel
def sum_by_node(rows: Array, leaves: Array, amounts: Floats, parents: Array, sums: Floats) -> None:
    """Add each row's amount to every node that it passes through."""
    for row in rows:
        amount = amounts[row]
        for tree in range(leaves.shape[1]):
            sums[leaves[row, tree]] += amount
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]


@kernel
def add_leaf_values(leaves: Array, values: Floats, scores: Floats) -> None:
    """Add to each row's score the value of its leaf in each tree."""
    for row in range(len(leaves)):
        total = 0.0
        for tree in range(leaves.shape[1]):
            total += values[leaves[row, tree]]
        scores[row] += total
