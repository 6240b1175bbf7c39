"""Finds the dates and numbers that lie far outside those of training, and says so."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.wording import counted, quoted
lazy from chefboost_like.explain.words import cell_text

# How far outside is far, as a share of the training range.
_NUMBER_MARGIN = 0.5
_DATE_MARGIN = 0.05  # enough to spare the next few days


class TrainingRanges:
    """The ranges of the columns that a model's rules use."""

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        schema = model.schema
        self._bounds: dict[int, tuple[float, float]] = {}  # by column, with the margins
        for index in model.used_columns:
            column = schema.columns[index]
            if column.name in schema.ranges:
                low, high = schema.ranges[column.name]
                share = _DATE_MARGIN if column.kind == "date" else _NUMBER_MARGIN
                margin = share * high - share * low
                self._bounds[index] = (low - margin, high + margin)

    def count_far(self, features: Sequence[Array]) -> dict[str, int]:
        """For each column that has any, the count of rows far outside its range."""
        counts = {}
        for index, (low, high) in self._bounds.items():
            cells = features[index]
            count = int(np.count_nonzero(cells < low) + np.count_nonzero(cells > high))
            if count:
                counts[self._model.schema.columns[index].name] = count
        return counts

    def notes(self, counts: Mapping[str, int]) -> list[str]:
        columns = self._model.schema.columns
        far = (index for index in self._bounds if columns[index].name in counts)
        return [self._note(index, counts[columns[index].name]) for index in far]

    def _note(self, index: int, rows: int) -> str:
        column = self._model.schema.columns[index]
        low, high = self._model.schema.ranges[column.name]
        note = (
            f"Column {quoted(column.name)} is far outside its range in training "
            f"({cell_text(column, low)} to {cell_text(column, high)}) in {counted(rows, 'row')}."
        )
        ends = [end for tree in self._model.trees for end in _trend_ends(tree, index, high)]
        if ends:
            until = f"up to {cell_text(column, max(ends))}" if max(ends) < np.inf else "with no end"
            return f"{note} Its trend is continued {until}, but not before that range."
        if column.kind == "date":
            return f"{note} No trend is continued: the level at the nearer end is held."
        return note


def _trend_ends(tree: Tree, column: int, last: float) -> Iterator[float]:
    """The ends of the straight pieces that lie mostly after the last value of training."""
    thresholds = tree.nodes["threshold"][tree.nodes["column"] == column]
    for slope in tree.slopes.values():
        if slope.column == column and slope.rise:
            end = thresholds[thresholds > slope.knot].min(initial=np.inf)
            if end - last > last - slope.knot:
                yield float(end)
