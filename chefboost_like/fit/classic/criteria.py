"""How good a split is.

A criterion sees only sums. Its argument has the shape (sums, branches, ...), where any further
axes list candidate splits, and it returns one score per candidate: the higher, the better.
For amounts the sums are of 1, y and y squared. For classes they are each class's weight.
A branch may be empty.
"""

from collections.abc import Callable

import numpy as np

from chefboost_like.arrays import Floats

type Criterion = Callable[[Floats], Floats]


def deviation(sums: Floats) -> Floats:
    """The population standard deviation, from the sums of 1, y and y squared."""
    weight, total, squares = _or_one(sums[0]), sums[1], sums[2]
    return np.sqrt(np.maximum(squares / weight - (total / weight) ** 2, 0.0))


def deviation_reduction(sums: Floats) -> Floats:
    return _fall(deviation, sums[0], sums)


def entropy(counts: Floats) -> Floats:
    """In bits."""
    shares = counts / _or_one(counts.sum(axis=0))
    return 0.0 - (shares * np.log2(_or_one(shares))).sum(axis=0)


def gini(counts: Floats) -> Floats:
    """The chance that two rows drawn at random differ in class."""
    return 1 - ((counts / _or_one(counts.sum(axis=0))) ** 2).sum(axis=0)


def information_gain(sums: Floats) -> Floats:
    return _fall(entropy, sums.sum(axis=0), sums)


def gain_ratio(sums: Floats) -> Floats:
    """The information gain, over the entropy of the branches' sizes."""
    return information_gain(sums) / np.maximum(entropy(sums.sum(axis=0)), 1e-12)


def gini_reduction(sums: Floats) -> Floats:
    return _fall(gini, sums.sum(axis=0), sums)


def chi_square(sums: Floats) -> Floats:
    """Pearson's statistic for the table of classes by branches."""
    classes, branches = sums.sum(axis=1, keepdims=True), sums.sum(axis=0)
    expected = classes * branches / branches.sum(axis=0)
    return ((sums - expected) ** 2 / _or_one(expected)).sum(axis=(0, 1))


def _or_one(numbers: Floats) -> Floats:
    """1 in place of 0, as a divisor or under a logarithm."""
    return numbers + (numbers == 0)


def _fall(impurity: Callable[[Floats], Floats], sizes: Floats, sums: Floats) -> Floats:
    """The node's impurity, less the row-weighted impurities of its branches."""
    return impurity(sums.sum(axis=1)) - (sizes / sizes.sum(axis=0) * impurity(sums)).sum(axis=0)
