"""Each column's contribution to each row's score: exact SHAP values."""

import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.manifest import slopes_to_json, tree_to_json, words_to_json
from chefboost_like.runtime import shapley
from chefboost_like.table.schema import Schema
from chefboost_like.threads import parallel_map, usable_threads
lazy from chefboost_like.explain.kernel import add_contributions, as_arrays

# Rows times nodes that repay making the kernel's arrays, loading Numba too, or starting a thread.
_WORTH_ARRAYS = 30_000
_WORTH_NUMBA = 300_000
_WORTH_THREADS = 100_000
_BATCH = 256  # rows whose cells and totals stay in cache while every tree passes


def by_column(schema: Schema, amounts: Floats) -> Floats:
    """Credit the derived features' amounts to their columns. Features are the last axis."""
    sources = [feature.sources for feature in schema.derived]
    return np.asarray(shapley.by_column(amounts.T, sources)).T


class TreeShap:
    def __init__(self, model: Ensemble) -> None:
        trees = [tree_to_json(tree) for tree in model.trees]
        slopes = [slopes_to_json(tree) for tree in model.trees]
        words = [words_to_json(tree) for tree in model.trees]
        self._model = model
        self._trees = shapley.FlatTrees(trees, model.outputs, slopes, words)
        self._tested = model.walker.columns
        self._work = 0
        self.base = np.array(self._trees.base)  # each output's score when no column is known

    def __call__(self, features: Sequence[Array], rows: int, threads: int | None = None) -> Floats:
        """The contributions of the user's own columns: (rows, outputs, columns)."""
        return by_column(self._model.schema, self.of_features(features, rows, threads))

    def of_features(
        self, features: Sequence[Array], rows: int, threads: int | None = None
    ) -> Floats:
        """With the derived features apart from their columns: (rows, outputs, features)."""
        totals = np.zeros((rows, len(self.base), len(features)))
        work = rows * len(self._trees.nodes)
        self._work += work  # so that a server's many small calls reach the kernel too
        if self._work >= (_WORTH_ARRAYS if "numba" in sys.modules else _WORTH_NUMBA):
            threads = usable_threads(threads) if work > _WORTH_THREADS else 1
            self._compiled(features, totals, threads)
        elif rows:
            self._interpreted(features, totals)
        for number, mean in self._trees.word_means.items():
            tree = self._model.trees[number]
            assert tree.words
            feature = tree.words.column
            totals[:, tree.output, feature] += tree.words.total(features[feature]) - mean
        return totals

    def _interpreted(self, features: Sequence[Array], totals: Floats) -> None:
        cells = self._cells(features, 0, len(totals)).tolist()
        size = self._trees.scratch_size
        found = totals.tolist()
        arguments = *self._trees.parts(), cells, [False] * size, [0.0] * size, found
        shapley.add_contributions(*arguments)
        totals[:] = found

    def _compiled(self, features: Sequence[Array], totals: Floats, threads: int) -> None:
        arrays = self._arrays
        size = self._trees.scratch_size
        batch = min(_BATCH, len(totals) // threads + 1)

        def add(start: int) -> None:
            part = totals[start : start + batch]
            cells = self._cells(features, start, len(part))
            arguments = *arrays, cells, np.empty(size, np.bool_), np.empty(size), part
            add_contributions(*arguments)

        parallel_map(add, range(0, len(totals), batch), threads)

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        return as_arrays(self._trees)

    def _cells(self, features: Sequence[Array], start: int, rows: int) -> Floats:
        cells = np.zeros((rows, len(features)))
        for index in self._tested:
            cells[:, index] = features[index][start : start + rows]
        return cells
