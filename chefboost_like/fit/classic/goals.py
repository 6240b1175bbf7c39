"""What a tree is to fit: amounts or classes. A goal looks at many nodes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.fit.classic.criteria import Criterion, deviation, deviation_reduction

_TIE = 1e-7  # of the deviation: a square root halves the digits that a sum keeps
_CLASS_TIE = 1e-12

# From some of a batch's rows, the group of each and the count of groups: (sums, groups).
type Tally = Callable[[Ints | slice, Ints, int], Floats]


class Batch:
    """The rows of several nodes, end to end."""

    def __init__(self, parts: Sequence[Ints]) -> None:
        self.sizes = np.array([len(part) for part in parts])
        self.rows = np.concatenate(parts)
        self.owners = np.repeat(np.arange(len(parts)), self.sizes)
        self._starts = self.sizes.cumsum() - self.sizes

    def places(self, nodes: Ints) -> Ints | slice:
        """Where the rows of some nodes are."""
        if len(nodes) == len(self.sizes):
            return slice(None)
        sizes = self.sizes[nodes]
        shifts = np.repeat(self._starts[nodes] + sizes - sizes.cumsum(), sizes)
        return shifts + np.arange(len(shifts))

    def totals(self, values: Floats) -> Floats:
        """Each node's sum, taken in pairs, which keeps more digits than a running total.

        Each starts from a zero, so that it is the very number that `sum` gives.
        """
        zeros = self._starts + np.arange(len(self.sizes))
        return np.add.reduceat(np.insert(values, self._starts, 0.0), zeros)


class Summary(NamedTuple):
    """What a node's rows say."""

    value: float  # what the node returns if it is a leaf
    weight: float
    spread: float  # how mixed its targets are; 0 if there is one target value
    loss: float  # its squared error or its impurity, summed over its rows
    tie: float  # scores closer than this differ by rounding alone
    shares: Sequence[float] = ()  # of each class, if a leaf is to keep them


class Goal(Protocol):
    @property
    def criterion(self) -> Criterion:
        """Chooses among the columns."""

    @property
    def cut_criterion(self) -> Criterion:
        """Chooses among one column's thresholds, and says which columns may compete."""

    def summarise(self, batch: Batch) -> tuple[list[Summary], Tally]: ...


@dataclass(frozen=True)
class Amounts:
    """The goal of fitting amounts by standard-deviation reduction."""

    gradient: Floats  # each amount times its weight
    hessian: Floats
    weight: Floats
    grain: float  # amounts closer than this differ by rounding alone
    criterion: Criterion = deviation_reduction
    cut_criterion: Criterion = deviation_reduction

    def summarise(self, batch: Batch) -> tuple[list[Summary], Tally]:
        gradient, weight = self.gradient[batch.rows], self.weight[batch.rows]
        total, mass = batch.totals(gradient), batch.totals(weight)
        centred = gradient / weight - (total / mass)[batch.owners]
        terms = (weight, weight * centred, weight * centred**2)

        def tally(places: Ints | slice, groups: Ints, count: int) -> Floats:
            return np.array([np.bincount(groups, term[places], count) for term in terms])

        spread = deviation(tally(slice(None), batch.owners, len(mass)))
        # Under squared error the hessians are the weights, so this is the plain mean.
        curvature = mass if self.hessian is self.weight else batch.totals(self.hessian[batch.rows])
        value = np.where(abs(total) > self.grain * mass, total, 0) / np.maximum(curvature, 1e-150)
        tie = _TIE * spread + self.grain
        fields = value, mass, spread * (spread > self.grain), mass * spread**2, tie
        return list(map(Summary, *(each.tolist() for each in fields), strict=True)), tally


@dataclass(frozen=True)
class Classes:
    """The goal of separating classes. A leaf's value is the index of its heaviest class."""

    target: Ints
    classes: int
    weight: Floats
    impurity: Callable[[Floats], Floats]
    criterion: Criterion
    cut_criterion: Criterion
    keeps_shares: bool

    def summarise(self, batch: Batch) -> tuple[list[Summary], Tally]:
        target, weight = self.target[batch.rows], self.weight[batch.rows]

        def tally(places: Ints | slice, groups: Ints, count: int) -> Floats:
            cells = target[places] * count + groups
            sums = np.bincount(cells, weight[places], self.classes * count)
            return np.asarray(sums, np.float64).reshape(-1, count)

        counts = tally(slice(None), batch.owners, len(batch.sizes))
        mass, spread = counts.sum(axis=0), self.impurity(counts)
        shares = counts / mass
        fields = shares.argmax(axis=0), mass, spread, mass * spread, np.full(len(mass), _CLASS_TIE)
        kept = (shares if self.keeps_shares else shares[:0]).T.tolist()
        return list(map(Summary, *(each.tolist() for each in fields), kept, strict=True)), tally
