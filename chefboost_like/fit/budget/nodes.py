"""Trees while they can still change.

A split adds one *step* to the rows of one of its sides, and a leaf's value is the sum of the steps
on its path. So all trees together are a linear model with one unknown per split.

A monotone column is kept so by the steps' signs. Rows that reach a column's favoured end may only
be stepped up, and rows that reach the other end only down. Rows between two cuts take no step.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.fit.budget.grid import Test


@dataclass(eq=False)
class Node:
    rows: Array  # emptied while the node is split
    depth: int = 0
    sign: int | None = 0  # that steps below it must have: 0 for either, None if none is allowed
    number: int = 0  # among all nodes that its grove has made
    slot: int = -1  # its tree's position in the grove; -1 for a tree that is not begun
    split: Split | None = None

    def walk(self) -> Iterator[Node]:
        """This node and those below it, in reading order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if node.split:
                stack += [node.split.no, node.split.yes]

    def leaves(self) -> list[Node]:
        return [node for node in self.walk() if not node.split]


@dataclass(eq=False)
class Split:
    parent: Node
    test: Test
    yes: Node
    no: Node
    stepped: Node  # one of those two
    trust: float  # the share of the step that is likely to be real
    toll: float  # the gain that chance alone would give
    noise: float
    gain: float = 0.0  # when it was made
    relative_noise: float = 1.0  # to its grove's then, which later splits go on to lower

    @property
    def is_twig(self) -> bool:
        return not (self.yes.split or self.no.split)

    def merit(self, gain: float) -> float:
        """How much of a gain on the training rows should hold on new rows."""
        return self.trust**2 * gain - self.toll

    def make(self) -> None:
        self.parent.split, self.parent.rows = self, np.empty(0, self.yes.rows.dtype)

    def undo(self) -> None:
        self.parent.split = None
        self.parent.rows = np.sort(np.concatenate([self.yes.rows, self.no.rows]), kind="stable")


def child_signs(sign: int, direction: int) -> tuple[int | None, int | None]:
    """The signs of the low and the high side, where a column with this direction is cut."""
    if not direction:
        return sign, sign
    return (-direction if sign != direction else None, direction if sign != -direction else None)
