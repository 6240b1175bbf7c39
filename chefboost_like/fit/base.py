"""What the boosting loop and a grower agree on. A grower knows no loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.model.tree import Tree
from chefboost_like.table.dataset import RowRange


@dataclass
class Slate:
    """The numbers that the loop rewrites, in place, at each epoch. Arrays are (outputs, rows)."""

    scores: Floats
    gradients: Floats  # the way each score should move, times the row's weight
    hessians: Floats  # with no rows if all are 1
    is_training: Flags  # by row; the others are held out
    places: RowRange
    median_residual: float = 0.0  # in size; kept only for the losses that need it
    sample: Ints | None = None  # the learning rows that size a robust loss's next steps


@dataclass(frozen=True)
class TreeParams:
    max_depth: int
    max_leaves: int
    min_rows: int
    feature_fraction: float = 1.0
    directions: Mapping[int, int] = field(default_factory=dict)  # column -> 1 (up) or -1 (down)
    # The rest are for the tuned method.
    rows_per_case: float = 1.0  # where rows repeat one observation, so many count as one
    keeps_dominant: bool = False  # a column that explains much of what is left is never drawn out
    l2_rows: float = 0.0  # rows of no effect that each side of a split is taken to have as well
    shrink_rows: float = 0.0  # the children of a node with so many rows take half their steps
    noise: float = 0.0  # the random part of each gain, in variances of the table's own noise
    relative_random_strength: float = 0.0  # more of that, as a share of the gain
    level_penalty: float = 0.0  # discounts a gain by its levels: long sets are often wrong
    weak_gain: float = 0.0  # a split that gains so many such variances takes half its step


class Grower(Protocol):
    def grow(self, output: int, row_hessian: float) -> Tree:
        """A tree whose leaves hold full steps, before any learning rate.

        `row_hessian` is the hessian that counts as one row's worth of evidence.
        """

    def witnesses(self, tree: Tree) -> tuple[Ints, Ints]:
        """Some rows, and their leaves in the tree just grown: every leaf that has rows is there."""

    def sampled_leaves(self) -> Ints:
        """The slate's sample's leaves in the tree just grown."""

    def add(self, tree: Tree) -> None:
        """Add the tree just grown, with its final values, to the slate's scores."""

    def close(self) -> None:
        """Release any threads."""
