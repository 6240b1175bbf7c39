"""Each column's contribution to each row's score."""

import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.manifest import tree_to_json
from chefboost_like.runtime import shapley
from chefboost_like.threads import parallel_map, usable_threads

# Rows times nodes that repay making the kernel's arrays, loading Numba too, or starting a thread.
_WORTH_ARRAYS, _WORTH_NUMBA, _WORTH_THREADS = 30_000, 300_000, 100_000
_BATCH = 256  # rows whose cells and totals stay in cache while every tree passes


class Contributor:
    def __init__(self, model: Ensemble) -> None:
        self._forest = shapley.FlatTrees(
            [tree_to_json(tree) for tree in model.trees], model.outputs
        )
        self._tested = model.walker.columns
        self._work = 0
        self.base = np.array(self._forest.base)  # each output's score when no column is known

    def __call__(self, features: Sequence[Array], rows: int, threads: int | None = None) -> Floats:
        """Exact SHAP values: (rows, outputs, columns)."""
        totals = np.zeros((rows, len(self.base), len(features)))
        work = rows * len(self._forest.nodes)
        self._work += work  # so that a server's many small calls reach the kernel too
        if self._work >= (_WORTH_ARRAYS if "numba" in sys.modules else _WORTH_NUMBA):
            self._compiled(
                features, totals, usable_threads(threads) if work > _WORTH_THREADS else 1
            )
        elif rows:
            self._interpreted(features, totals)
        return totals

    def _interpreted(self, features: Sequence[Array], totals: Floats) -> None:
        cells, room = (
            self._cells(features, slice(0, len(totals))).tolist(),
            self._forest.scratch_size,
        )
        found = totals.tolist()
        arguments = *self._forest.parts(), cells, [False] * room, [0.0] * room, found
        shapley.add_contributions(*arguments)
        totals[:] = found

    def _compiled(self, features: Sequence[Array], totals: Floats, threads: int) -> None:
        from chefboost_like.explain.kernel import add_contributions

        arrays, room, rows = self._arrays, self._forest.scratch_size, len(totals)
        size = min(_BATCH, rows // threads + 1)

        def add(start: int) -> None:
            span = slice(start, min(start + size, rows))
            cells = self._cells(features, span)
            arguments = *arrays, cells, np.empty(room, np.bool_), np.empty(room), totals[span]
            add_contributions(*arguments)

        parallel_map(add, range(0, rows, size), threads)

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        from chefboost_like.explain.kernel import as_arrays

        return as_arrays(self._forest)

    def _cells(self, features: Sequence[Array], span: slice) -> Floats:
        cells = np.zeros((span.stop - span.start, len(features)))
        for index in self._tested:
            cells[:, index] = features[index][span]
        return cells
