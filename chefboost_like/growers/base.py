"""What the boosting loop and a grower agree on. A grower knows no loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.model.tree import Tree


@dataclass
class Slate:
    """The numbers that the loop rewrites, in place, at each epoch. Arrays are (outputs, rows)."""

    scores: Floats
    gradients: Floats  # the way each score should move, times the row's weight
    hessians: Floats  # with no rows if all are 1
    learns: Flags  # by row; the others are held out
    row_hessian: float = 1.0  # the hessian that counts as one row's worth of evidence
    median_residual: float = 0.0  # in size; kept only for the losses that need it


@dataclass(frozen=True)
class Limits:
    max_depth: int
    max_leaves: int
    min_rows: int
    feature_fraction: float = 1.0
    directions: Mapping[int, int] = field(default_factory=dict)  # column -> 1 (up) or -1 (down)


class Grower(Protocol):
    def grow(self, output: int) -> Tree:
        """A tree whose leaves hold full steps, before any learning rate."""

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        """Some rows, and their leaves in the tree just grown: every leaf that has rows is there."""

    def leaves_of(self, rows: Ints) -> Ints:
        """These rows' leaves in the tree just grown."""

    def add(self, tree: Tree) -> None:
        """Add the tree just grown, with its final values, to the slate's scores."""

    def close(self) -> None:
        """Release any threads."""
