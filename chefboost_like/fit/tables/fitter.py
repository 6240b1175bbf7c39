"""The default method's fitter: the tables come first, and any trees are boosted on what is left."""

from collections.abc import Iterator
from itertools import batched

from chefboost_like.fit.base import Fitter
from chefboost_like.fit.losses import Residuals
from chefboost_like.fit.tables.rows import TableRows
from chefboost_like.model.tree import Tree


class TablesFirstFitter(Fitter):
    def __init__(self, tables: list[Tree], rows: TableRows, boosting: Fitter | None) -> None:
        """The tables were fitted together. `boosting` works on the scores of `rows`."""
        self.scores = rows.scores
        self.trees_per_epoch = rows.scores.loss.outputs
        self.table_epochs = len(tables) // self.trees_per_epoch
        self.epochs = self.table_epochs + (boosting.epochs if boosting else 0)
        self._waiting = batched(tables, self.trees_per_epoch, strict=True)
        self._rows = rows
        self._boosting = boosting

    def next_trees(self, residuals: Residuals) -> Iterator[Tree]:
        tables = next(self._waiting, ())
        if self._boosting and not tables:
            return self._boosting.next_trees(residuals)
        return iter(tables)

    def add_to_scores(self, tree: Tree) -> None:
        if self._boosting and not tree.is_table:
            self._boosting.add_to_scores(tree)
        else:
            self._rows.add_table(tree)
