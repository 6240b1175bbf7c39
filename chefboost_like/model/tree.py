"""The one tree type, which feeds scoring, rule files and explanations.

A tree is binary. A row that passes a node's test goes to `yes`; every other row goes to `no`.
No comparison is true of a missing value and no set holds an unseen level, so both go to `no`.
A split with one branch per level is a chain of one-level tests along `no`.

A table is such a chain on one column, or a chain of chains on two. A leaf may have a slope, so
that a number's table is a few straight pieces.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.runtime.shapley import vote

LEAF = 0
AT_MOST = 1  # cell <= threshold
ABOVE = 2  # cell > threshold
IS_MISSING = 3  # the number or date is missing
ONE_OF = 4  # the level's code is among the node's members

NODE = np.dtype(
    [
        ("test", np.int32),
        ("column", np.int32),  # position among the schema's features
        ("yes", np.int32),  # children come after their parent
        ("no", np.int32),
        ("start", np.int32),  # the node's members are tree.members[start:stop], ascending
        ("stop", np.int32),
        ("threshold", np.float64),
        ("value", np.float64),  # what a leaf returns: an amount, or the index of a label
        ("rows", np.int64),  # training rows that reached the node
        ("gain", np.float64),  # fall in training loss that the split promised
    ]
)


class Slope(NamedTuple):
    """Its leaf returns `value + rise * (cell - knot) / unit`, worked out in just that order.

    The tests on the way to the leaf hold a number between two finite bounds. A date is finite
    anyway, so they need only keep a missing one away: that is how a trend goes on.
    """

    column: int
    knot: float
    rise: float
    unit: float  # 1 for a number, and the seconds of a day for a date
    mean: float  # of the cells of the leaf's training rows

    def at(self, cell: Any) -> Any:
        """What is added to the leaf's value. This takes single values or arrays."""
        return self.rise * (cell - self.knot) / self.unit


class WordValues(NamedTuple):
    """A table of words. It adds to its tree's one leaf the sum of the values of a row's words.

    That sum starts from 0, and takes the words in the order of their code points.
    """

    column: int  # a feature of the kind "words"
    codes: Ints  # positions among the feature's levels, ascending
    values: Floats
    rows: Ints  # training rows that had each word
    gain: float = 0.0

    def total(self, bits: Array) -> Floats:
        """The sum for each row of the feature."""
        rows, codes = listed_words(bits)
        by_code = np.zeros(8 * bits.shape[1])
        by_code[self.codes] = self.values
        return np.bincount(rows, by_code[codes], len(bits)).astype(np.float64)


def listed_words(bits: Array) -> tuple[Ints, Ints]:
    """The row and the code of each word that a "words" feature holds, in ascending order."""
    rows, places = np.nonzero(bits)
    unpacked = np.unpackbits(bits[rows, places][:, None], axis=1, bitorder="little")
    entries, bit = np.nonzero(unpacked)
    return rows[entries], 8 * places[entries] + bit


def passes(test: Any, threshold: Any, cell: Any) -> Any:
    """Whether a number or date passes a test. This takes single values or arrays."""
    at_most = (test == AT_MOST) & (cell <= threshold)
    above = (test == ABOVE) & (cell > threshold)
    return at_most | above | ((test == IS_MISSING) & np.isnan(cell))


@dataclass(frozen=True, eq=False)
class Tree:
    nodes: Array  # of NODE; the root is first
    members: Ints
    output: int = 0  # which of the model's scores the tree adds to
    shares: Floats | None = None  # (nodes, classes), if a leaf divides its vote among the classes
    slopes: Mapping[int, Slope] = frozendict()  # by leaf
    is_table: bool = False  # whether it was fitted, and is shown, as a table
    words: WordValues | None = None  # if it is a table of words, which has just one leaf

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.nodes["test"] == LEAF)

    @property
    def columns(self) -> list[int]:
        """The features that the tree uses."""
        if self.words:
            return [self.words.column]
        return sorted(set(self.nodes["column"][self.nodes["test"] != LEAF].tolist()))

    @property
    def n_rules(self) -> int:
        """Its leaves, and for a table of words a line for each value."""
        return len(self.leaves) + (len(np.unique(self.words.values)) if self.words else 0)

    def members_of(self, node: int) -> Ints:
        return self.members[self.nodes["start"][node] : self.nodes["stop"][node]]

    def with_values(self, values: Floats) -> Tree:
        nodes = self.nodes.copy()
        nodes["value"] = values
        return replace(self, nodes=nodes)

    def with_shares(self, of_leaves: Sequence[Sequence[float]]) -> Tree:
        shares = np.zeros((len(self.nodes), len(of_leaves[0])))
        shares[self.leaves] = of_leaves
        return replace(self, shares=shares)

    def votes(self, classes: int) -> Floats:
        """What each leaf of a tree with whole answers gives to each score: (nodes, outputs)."""
        outputs = np.arange(classes or 1)
        return np.asarray(vote(self.nodes["value"][:, None], self.shares, outputs, classes), float)

    def pruned(self) -> Tree:
        """The same answers, without the tests whose every outcome has one value."""
        nodes = self.nodes[["test", "column", "yes", "no", "threshold", "value", "rows"]].tolist()
        only: dict[int, float | None] = {}  # the one value below each node, if it has just one
        for node, (test, _, yes, no, _, value, _) in reversed(list(enumerate(nodes))):
            if test == LEAF:
                only[node] = None if node in self.slopes else value
            else:
                only[node] = only[yes] if only[yes] == only[no] else None
        builder = TreeBuilder()
        stack = [0]
        while stack:
            node = stack.pop()
            test, column, yes, no, threshold, own_value, rows = nodes[node]
            value = only[node]
            if node in self.slopes:
                builder.leaf(own_value, rows, self.slopes[node])
            elif value is None:
                members = self.members_of(node).tolist()
                builder.split(test, column, threshold=threshold, members=members, rows=rows)
                stack += [no, yes]
            else:
                builder.leaf(value, rows)
        return builder.build(self.output, is_table=self.is_table)

    def walk(self) -> Iterator[tuple[int, int]]:
        """Each node in reading order, with the number of `yes` branches that enclose it."""
        yes = self.nodes["yes"].tolist()
        no = self.nodes["no"].tolist()
        stack = [(0, 0)]
        while stack:
            node, nesting = stack.pop()
            yield node, nesting
            if yes[node]:
                stack += [(no[node], nesting), (yes[node], nesting + 1)]


class TreeBuilder:
    """Makes a tree from its nodes in reading order: a split, its `yes` side, its `no` side."""

    def __init__(self) -> None:
        self._nodes: list[list[float]] = []
        self._members: list[int] = []
        self._slopes: dict[int, Slope] = {}
        self._waiting: list[int] = []  # splits whose `no` side has not begun

    def split(
        self,
        test: int,
        column: int,
        *,
        threshold: float = 0.0,
        members: Sequence[int] = (),
        rows: int = 0,
        gain: float = 0.0,
    ) -> int:
        start = len(self._members)
        self._members += sorted(members)
        stop = len(self._members)
        yes = len(self._nodes) + 1
        node = self._add([test, column, yes, 0, start, stop, threshold, 0, rows, gain])
        self._waiting.append(node)
        return node

    def leaf(self, value: float, rows: int = 0, slope: Slope | None = None) -> int:
        if slope:
            self._slopes[len(self._nodes)] = slope
        return self._add([LEAF, 0, 0, 0, 0, 0, 0.0, value, rows, 0.0])

    def build(self, output: int = 0, *, is_table: bool = False) -> Tree:
        if self._waiting or not self._nodes or self._nodes[-1][0] != LEAF:
            raise ValueError("a tree lacks a leaf")
        nodes = np.array([tuple(node) for node in self._nodes], NODE)
        members = np.array(self._members, np.int32)
        return Tree(nodes, members, output, slopes=frozendict(self._slopes), is_table=is_table)

    def _add(self, fields: list[float]) -> int:
        node = len(self._nodes)
        if self._nodes and self._nodes[-1][0] == LEAF:
            if not self._waiting:
                raise ValueError("a tree has a node that no row can reach")
            self._nodes[self._waiting.pop()][3] = node
        self._nodes.append(fields)
        return node
