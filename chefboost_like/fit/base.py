"""What every method is given, a plan, and what it gives to the epoch loop, a fitter."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from chefboost_like.fit.losses import Loss, Residuals
from chefboost_like.fit.ordered import Orders
from chefboost_like.fit.scores import Scores
from chefboost_like.model.tree import Tree

MAX_EPOCHS = 1000  # when the count is found on held-out rows
_CANNOT_OVERFIT = 100_000  # rows from which a given number of epochs needs no trial


@dataclass(frozen=True)
class TreeParams:
    max_depth: int
    max_leaves: int
    min_rows: int
    feature_fraction: float = 1.0
    directions: Mapping[int, int] = frozendict()  # for a monotone column, 1 (up) or -1 (down)
    clock: int | None = None  # the column that says which rows are the later ones
    # Features such as the month. With the clock they could single out its last rows, and give all
    # later ones their luck. So none shares a pair or a tree with it.
    calendar: frozenset[int] = frozenset()
    # Pairs that get no table, and single features that no rule uses. The clock keeps its table.
    left_out: frozenset[frozenset[int]] = frozenset()
    # The rest are for the tuned method. Gains are counted in variances of the table's noise.
    rows_per_case: float = 1.0  # where rows repeat one observation, so many count as one
    keeps_dominant: bool = False  # a column that explains much of what is left is always drawn
    l2_rows: float = 0.0  # L2 regularisation, as rows of no effect added to each side of a split
    shrink_rows: float = 0.0  # the children of a node with so many rows take half their steps
    shrink_gain: float = 0.0  # and so do those of a split with this gain
    random_strength: float = 0.0  # the size of the random part of each gain
    relative_random_strength: float = 0.0  # more of that, as a share of the gain
    level_penalty: float = 0.0  # discounts a gain by its levels, since long sets are often wrong


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The settings of one run: the user's options, with the defaults filled in."""

    method: str  # "auto", "tables", "textbook", "tuned", "budget", "tree", "forest" or "adaboost"
    loss: Loss
    multiplying: Loss | None = None  # to try as well: the same loss with rules that multiply
    table_share: float = 1.0  # of the tables' effects that is kept, if trees follow them
    continues_trend: bool = False  # whether the clock's table goes on rising past its last knot
    params: TreeParams
    cautious: TreeParams | None = None  # to try as well, if held-out rows are to decide
    learning_rate: float = 1.0
    rate_is_free: bool = False  # whether held-out rows may lower the rate
    epochs: int | None = None  # of trees; None if held-out rows, or a budget, are to decide
    max_rules: int | None = None
    tries_tables: bool = False  # whether a budget of rules may go to tables as well as trees
    algorithm: str = ""  # of a tree, a forest or AdaBoost
    max_features: int | None = None  # the columns that compete at a node of a forest's tree
    orders: Orders = frozendict()  # of the categories that are split as numbers are
    seed: int = 0
    threads: int | None = None

    @property
    def has_tables(self) -> bool:
        return self.method in ("auto", "tables")

    @property
    def derives_features(self) -> bool:
        """The textbook and the classic algorithms keep to the user's own columns."""
        return self.method in ("auto", "tables", "tuned", "budget")

    @property
    def is_boosting(self) -> bool:
        """Whether each tree is fitted to what the earlier ones left, and never changed."""
        return self.method in ("auto", "textbook", "tuned")

    def needs_trial(self, rows: int) -> bool:
        """Whether held-out rows are to settle the link, the epochs or the rate."""
        is_undecided = not self.epochs or (self.rate_is_free and rows < _CANNOT_OVERFIT)
        return self.has_tables or (self.is_boosting and is_undecided)


class Fitter(ABC):
    """Makes a model's trees, one epoch at a time."""

    scores: Scores  # what the trees so far predict for each row
    epochs: int
    table_epochs = 0  # the first so many of them are tables
    trees_per_epoch: int
    weights: tuple[float, ...] = ()  # of each tree, if the trees vote and do not add up

    @abstractmethod
    def next_trees(self, residuals: Residuals) -> Iterator[Tree]:
        """The next epoch's trees. Each is added to the scores before the next is asked for."""

    @abstractmethod
    def add_to_scores(self, tree: Tree) -> None:
        """Add the last tree, with the values that its rule file returned."""
