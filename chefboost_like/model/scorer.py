"""Chooses how to score each run of a model's trees. Every way gives the same sum, to the bit."""

import sys
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from chefboost_like.arrays import Array, Floats
from chefboost_like.model.lookup import Lookups
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.table.schema import Column
lazy from chefboost_like.model.masks import Masks

# Rows times trees from which compiled scoring repays its start: making masks, or loading Numba too.
_WORTH_MASKS = 20_000
_WORTH_NUMBA = 1_500_000
_NODES_FOR_MASKS = 4000  # a mask's cost grows with a tree's leaves, and a walk's with its depth


class Scorer:
    def __init__(self, trees: Sequence[Tree], columns: Sequence[Column]) -> None:
        runs = groupby(trees, lambda tree: tree.is_table or bool(tree.slopes))
        self._runs = [
            Lookups(list(run)) if is_lookup else _PlainTrees(list(run), columns)
            for is_lookup, run in runs
        ]

    def add_to(self, scores: Floats, features: Sequence[Array], threads: int | None) -> None:
        """Add the trees to `scores` (outputs, rows), in the order of their files."""
        for run in self._runs:
            run.add_to(scores, features, threads)


class _PlainTrees:
    """Trees with no slope, which masks can score."""

    def __init__(self, trees: Sequence[Tree], columns: Sequence[Column]) -> None:
        self._walker = Walker(trees)
        self._columns = columns

    def add_to(self, scores: Floats, features: Sequence[Array], threads: int | None) -> None:
        trees = len(self._walker.roots)
        worth = _WORTH_MASKS if "numba" in sys.modules else _WORTH_NUMBA
        is_shallow = len(self._walker.nodes) <= _NODES_FOR_MASKS * trees
        if scores.shape[1] * trees >= worth and is_shallow:
            self._masks.add_to(scores, features, threads)
        else:
            self._walker.add_to(scores, features)

    @cached_property
    def _masks(self) -> Masks:
        return Masks(self._walker, self._columns)
