"""Fits a table of words: a ridge regression on which words each row has.

A row has several words, so their values cannot be found one by one as levels' are. Each visit
takes a few steps of conjugate gradients. The last coefficient is a constant that every row has.
"""

from dataclasses import dataclass, replace

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.fit.losses import share_of_gain
from chefboost_like.fit.tables.priors import TINY
from chefboost_like.fit.tables.rows import Scales, TableRows
from chefboost_like.model.tree import Tree, TreeBuilder, WordValues

_STEPS = 8  # of conjugate gradients at each visit
_TAIL = (
    4.0  # degrees of freedom of the effects' t distribution, so that a strong word is left whole
)
_START = 0.1  # of the noise in one row: the variance that the words' effects start from
_LEAST = 1e-4  # and the least that it may fall to, so that it can rise again


class WordFit:
    """One table of words as it stands. Its arrays are (outputs, words + 1)."""

    def __init__(self, rows: TableRows, column: int) -> None:
        self.column = column
        self.parameters = 0.0  # how many were in effect fitted
        self.coefficients = np.zeros((rows.scores.loss.outputs, rows.n_words[column] + 1))
        self.hessians = np.zeros_like(self.coefficients)  # the diagonal
        self.counts = rows.word_rows(column).astype(np.intp)  # of the rows with each word
        self._rows = rows
        self._variance = 0.0

    def best(self, scales: Scales, noise: float, is_free: Flags | bool = True) -> Floats:
        """The coefficients given all other tables. Those that are not free stay as they are."""
        gradients, hessians = self._rows.word_sums(self.column, scales)
        gradients /= scales.gradient
        self.hessians = hessians / scales.hessian
        row_noise = noise * self.counts[-1] / (self.hessians[:, -1].mean() + TINY)
        self._variance = max(self._variance or _START * row_noise, _LEAST * row_noise)
        spreads = (_TAIL + np.square(self.coefficients) / self._variance) / (_TAIL + 1)
        ridge = noise / (self._variance * spreads)
        ridge[:, -1] = 0.0
        residual = (gradients - ridge * self.coefficients) * is_free
        coefficients = self.coefficients + self._solved(residual, ridge, scales, is_free)

        shrunk = self.hessians[:, :-1] / (self.hessians[:, :-1] + ridge[:, :-1])
        self.parameters = float(shrunk.sum())
        self._variance = (np.square(coefficients) / spreads)[:, :-1].sum() / (
            self.parameters + TINY
        )
        return coefficients

    def set(self, coefficients: Floats) -> float:
        """Returns about the weighted sum of the squared steps."""
        steps = coefficients - self.coefficients
        self.coefficients = coefficients
        self._rows.add_words(self.column, steps)
        return float((self.hessians[:, :-1] * np.square(steps[:, :-1])).sum())

    def sizes(self, scales: Scales) -> Floats:
        """For each output, the weighted sum of the squares of the table's effects on the rows."""
        effects = self.coefficients.copy()
        effects[:, -1] = 0.0
        effects[:, -1] = -(self.hessians * effects).sum(axis=1) / (self.hessians[:, -1] + TINY)
        return (effects * self._times_hessians(effects, scales)).sum(axis=1)

    def _solved(
        self, residual: Floats, ridge: Floats, scales: Scales, is_free: Flags | bool
    ) -> Floats:
        """Conjugate gradients for each output, with the diagonal as preconditioner."""
        diagonal = self.hessians + ridge + TINY
        steps = np.zeros_like(residual)
        direction = np.zeros_like(residual)
        last_norm = np.ones((len(residual), 1))
        for _ in range(_STEPS):
            scaled = residual / diagonal
            norm = (residual * scaled).sum(axis=1, keepdims=True)
            direction = scaled + norm / (last_norm + TINY) * direction
            product = (self._times_hessians(direction, scales) + ridge * direction) * is_free
            curvature = (direction * product).sum(axis=1, keepdims=True)
            length = np.divide(norm, curvature, out=np.zeros_like(norm), where=curvature > 0)
            steps += length * direction
            residual = residual - length * product
            last_norm = norm
        return steps

    def _times_hessians(self, vectors: Floats, scales: Scales) -> Floats:
        """The rows round their terms, so they are given vectors of a size that suits the scale."""
        sizes = np.abs(vectors).sum(axis=1, keepdims=True) + TINY
        products = self._rows.word_products(self.column, vectors / sizes, scales)
        return products * (sizes / scales.hessian)


@dataclass(frozen=True)
class ShortWords:
    """A table of words after simplifying."""

    column: int
    values: Floats  # (outputs, words)
    sizes: Floats  # by output
    counts: Ints  # of the rows that have each word, and last of all rows
    decimals: int

    @property
    def columns(self) -> frozenset[int]:
        return frozenset([self.column])

    def tree(self, output: int, share: float, constant: float) -> Tree:
        """The table times `share`, with a constant added."""
        values = np.array([round(x, self.decimals) for x in (self.values[output] * share).tolist()])
        mean = float(values @ self.counts[:-1] / self.counts[-1])  # which the model's constant has
        builder = TreeBuilder()
        builder.leaf(round(constant - mean, self.decimals) + 0.0, int(self.counts[-1]))
        tree = builder.build(output, is_table=True)
        codes = np.flatnonzero(values)
        gain = float(self.sizes[output]) * share_of_gain(share)
        words = WordValues(self.column, codes, values[codes], self.counts[codes], gain)
        return replace(tree, words=words) if len(codes) else tree
