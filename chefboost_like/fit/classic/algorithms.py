"""How each algorithm measures a node's impurity and a split's gain.

A measure sees only sums: of 1, y and y squared for regression, or else of each class's weight.
A split's sums have the shape (sums, branches, ...), where any further axes list candidate splits,
and each candidate gets one gain. A branch may be empty.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats

type Measure = Callable[[Floats], Floats]

_MIN_SPLIT_ENTROPY = 1e-12  # a branch may have almost all of the weight


def deviation(sums: Floats) -> Floats:
    weight = _or_one(sums[0])
    return np.sqrt(np.maximum(sums[2] / weight - (sums[1] / weight) ** 2, 0.0))


def entropy(counts: Floats) -> Floats:
    shares = counts / _or_one(counts.sum(axis=0))
    return 0.0 - (shares * np.log2(_or_one(shares))).sum(axis=0)


def gini(counts: Floats) -> Floats:
    return 1 - ((counts / _or_one(counts.sum(axis=0))) ** 2).sum(axis=0)


def _reduction(impurity: Measure, sums: Floats) -> Floats:
    """The node's impurity, less the row-weighted impurities of its branches."""
    sizes = sums[0] if impurity is deviation else sums.sum(axis=0)
    return impurity(sums.sum(axis=1)) - (sizes / sizes.sum(axis=0) * impurity(sums)).sum(axis=0)


deviation_reduction = partial(_reduction, deviation)
information_gain = partial(_reduction, entropy)
gini_reduction = partial(_reduction, gini)


def gain_ratio(sums: Floats) -> Floats:
    """The information gain, over the entropy of the branches' sizes."""
    return information_gain(sums) / np.maximum(entropy(sums.sum(axis=0)), _MIN_SPLIT_ENTROPY)


def chi_square(sums: Floats) -> Floats:
    """Pearson's statistic for the table of classes by branches."""
    sizes = sums.sum(axis=0)
    expected = sums.sum(axis=1, keepdims=True) * sizes / sizes.sum(axis=0)
    return ((sums - expected) ** 2 / _or_one(expected)).sum(axis=(0, 1))


def _or_one(numbers: Floats) -> Floats:
    """1 in place of 0, as a divisor or under a logarithm."""
    return numbers + (numbers == 0)


class Algorithm(NamedTuple):
    title: str
    impurity: Measure
    impurity_name: str
    plain_gain: Measure  # chooses among one column's thresholds
    gain_name: str
    adjusted_gain: Measure | None = None  # chooses among the columns, if the plain one does not


REGRESSION = Algorithm("regression", deviation, "deviation", deviation_reduction, "reduction")
ALGORITHMS = frozendict(
    {
        "id3": Algorithm("ID3", entropy, "entropy", information_gain, "gain"),
        # By gain ratio, the best threshold would often peel off a single row.
        "c4.5": Algorithm("C4.5", entropy, "entropy", information_gain, "gain ratio", gain_ratio),
        "cart": Algorithm("CART", gini, "Gini", gini_reduction, "reduction"),
        "chaid": Algorithm("CHAID", gini, "Gini", chi_square, "chi-square"),
        "regression": REGRESSION,
    }
)


def title(method: str, algorithm: str) -> str:
    forms = {"tree": "one {} tree", "forest": "a forest of {} trees"}
    return forms.get(method, "AdaBoost on {} trees").format(ALGORITHMS[algorithm].title)
