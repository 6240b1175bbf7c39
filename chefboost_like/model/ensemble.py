"""A trained model as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.model.links import Link
from chefboost_like.model.scorer import Scorer
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.table.schema import Label, Schema

_FEW_ROWS = 100  # fewer are walked through all trees at once, sooner than a table at a time


@dataclass(frozen=True)
class History:
    """How a model was trained."""

    method: str
    loss: str
    learning_rate: float
    measure: str  # the name of the error below
    training: tuple[float, ...] = ()  # after each epoch
    held_out: tuple[float, ...] = ()  # after each epoch, on rows that those trees did not see
    held_out_on: str = ""  # which rows those were
    quantile: float = 0.5  # for the quantile loss
    monotone: Mapping[str, str] = frozendict()
    algorithm: str = ""  # for the methods "tree", "forest" and "adaboost"
    table_share: float = 1.0  # of their effects, that the tables kept when trees followed them
    constant: float | None = None  # the error of the best constant, on the held-out rows
    clock: str = ""  # the column that said which rows were the later ones; its table is whole
    continues_trend: bool = False  # whether that table goes on rising or falling past its end
    # If a date is used, and other rows were held out: the error on the latest rows, of a model
    # that saw only earlier ones.
    latest: float | None = None
    latest_on: str = ""  # which rows those were
    latest_constant: float | None = None


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees that add up to one score per output, and the link from scores to predictions.

    With `weights`, each tree gives a whole answer instead, an amount or a label, and has that
    weight. A score is then the weighted sum of the amounts, or of the votes for one label.
    """

    schema: Schema
    link: Link
    trees: tuple[Tree, ...]
    history: History
    weights: tuple[float, ...] = ()

    @property
    def outputs(self) -> int:
        return len(self.schema.labels) if self.link in ("softmax", "shares") else 1

    @property
    def n_rules(self) -> int:
        """The count of the trees' leaves and the tables' lines."""
        return sum(tree.n_rules for tree in self.trees)

    @property
    def epochs(self) -> int:
        return len(self.weights) or len(self.trees) // self.outputs

    @property
    def leaf_labels(self) -> tuple[Label, ...]:
        """The labels that the leaves' values stand for. Empty if they are amounts."""
        return self.schema.labels if self.weights else ()

    @property
    def is_one_tree(self) -> bool:
        return self.history.method == "tree"

    @property
    def used_features(self) -> list[int]:
        return sorted({feature for tree in self.trees for feature in tree.columns})

    @property
    def used_columns(self) -> list[int]:
        """The positions of the user's columns that some rule uses, or uses a feature of."""
        return sorted({index for x in self.used_features for index in self.schema.sources_of(x)})

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.trees)

    def scores(self, features: Sequence[Array], rows: int, threads: int | None = None) -> Floats:
        """The summed trees for typed columns: (outputs, rows). All scoring starts here."""
        if self.weights or rows < _FEW_ROWS:
            return self.walker.scores(features, rows, self.outputs, self._votes)
        scores = np.zeros((self.outputs, rows))
        self._scorer.add_to(scores, features, threads)
        return scores

    def additive(self) -> Ensemble:
        """The same scores from trees that simply add up. A vote becomes a tree for each label."""
        if self._votes is None:
            return self
        tables = np.split(self._votes, self.walker.roots[1:])
        trees = (
            replace(tree.with_values(values), output=output, shares=None)
            for tree, table in zip(self.trees, tables, strict=True)
            for output, values in enumerate(table.T)
        )
        return replace(self, trees=tuple(trees), weights=())

    @cached_property
    def _votes(self) -> Floats | None:
        """With `weights`, what each of the walker's nodes adds to each score."""
        if not self.weights:
            return None
        classes = len(self.schema.labels)
        pairs = zip(self.weights, self.trees, strict=True)
        return np.concatenate([weight * tree.votes(classes) for weight, tree in pairs])

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.trees, self.schema.features)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out what scoring has cached."""
        return {part.name: getattr(self, part.name) for part in fields(self)}
