"""The sums and the solver of the joint fit. BLAS is avoided, as its sums vary with the threads."""

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.jit import kernel


@kernel
def overlap(rows: Array, places: Array, amounts: Floats, parents: Array, sums: Floats) -> None:
    """Add each row's amount to every node that it passes through. A root's parent is node 0."""
    for row in rows:
        amount = amounts[row]
        for tree in range(places.shape[1]):
            sums[places[row, tree]] += amount
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]


@kernel
def add_up(places: Array, values: Floats, scores: Floats) -> None:
    """Add to each row's score the value of its leaf in each tree."""
    for row in range(len(places)):
        total = 0.0
        for tree in range(places.shape[1]):
            total += values[places[row, tree]]
        scores[row] += total


@kernel
def _invert(matrix: Floats, lead: Floats) -> None:
    for at in range(len(matrix)):
        scale = 1.0 / matrix[at, at]
        matrix[at, at] = 1.0
        for column in range(len(matrix)):
            lead[column] = matrix[at, column] * scale
        for index in range(len(matrix)):
            row = matrix[index]
            factor, row[at] = row[at], 0.0
            for column in range(len(row)):
                row[column] -= factor * lead[column]
        for column in range(len(matrix)):
            matrix[at, column] = lead[column]


def inverse(gram: Floats, ridges: Floats) -> Floats:
    """The inverse of a Gram matrix with the ridges on its diagonal, by Gauss-Jordan elimination."""
    matrix = np.ascontiguousarray(gram + np.diag(ridges))
    _invert(matrix, np.empty(len(matrix)))
    return matrix


def times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix * vector).sum(axis=-1)
