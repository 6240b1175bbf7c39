"""Makes boosters for one table, which is binned once for them all."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats
from chefboost_like.fit.base import Grower, Slate
from chefboost_like.fit.boosting import Booster
from chefboost_like.fit.classic.grower import TextbookGrower
from chefboost_like.fit.ordered import as_ranks
from chefboost_like.fit.scores import LocalSheet
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.threads import usable_threads
from chefboost_like.training.defaults import Plan
from chefboost_like.training.folds import Fold, fold_numbers

if TYPE_CHECKING:
    from chefboost_like.fit.histogram.binning import Binned

_CELLS_FOR_THREADS = 20_000


class Workshop(Protocol):
    @property
    def rows(self) -> int:
        """How many rows there are to train on."""

    @property
    def side_by_side(self) -> int:
        """How many boosters are best run at once, each on one thread."""

    def booster(
        self, plan: Plan, fold: Fold | None, *, alone: bool = False
    ) -> AbstractContextManager[Booster]:
        """A new model that learns from all rows but the fold's. `alone` is on one thread."""


def seed_of(plan: Plan, earlier: Ensemble | None, fold: Fold | None) -> list[int]:
    return [plan.seed, len(earlier.trees) if earlier else 0, fold.number if fold else 0]


class LocalWorkshop:
    """For a table in this process's memory."""

    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        earlier: Ensemble | None = None,
        validation: Dataset | None = None,
    ) -> None:
        self._data, self._plan, self._earlier = data, plan, earlier
        self._validation, self._threads = validation, usable_threads(plan.threads)
        self._places = RowRange.whole(len(data))
        self._dealt: dict[int, Array] = {}
        self.rows = len(data)
        # On a tiny table the threads would mostly wait for each other's turn in Python.
        worth_it = plan.method == "tuned" and len(data) * len(data.features) > _CELLS_FOR_THREADS
        self.side_by_side = self._threads if worth_it else 1

    @contextmanager
    def booster(self, plan: Plan, fold: Fold | None, *, alone: bool = False) -> Iterator[Booster]:
        shop = self._with_validation if fold and not fold.share else self
        data, is_training = shop._data, shop._learns(fold)
        sheet = LocalSheet(
            data.target, data.weight, plan.loss, shop._places, is_training, shop._scores
        )
        seed, threads = seed_of(plan, self._earlier, fold), 1 if alone else self.side_by_side
        with closing(shop._grower(plan, sheet.slate, seed, threads)) as grower:
            yield Booster(plan, sheet, grower, continues=self._earlier is not None)

    @cached_property
    def _with_validation(self) -> LocalWorkshop:
        """The validation rows follow the training rows, and shape neither bins nor samples."""
        assert self._validation
        shop = LocalWorkshop(end_to_end([self._data, self._validation]), self._plan, self._earlier)
        shop.rows, shop._places = self.rows, replace(shop._places, total=self.rows)
        return shop

    @cached_property
    def _scores(self) -> Floats | None:
        if self._earlier is None:
            return None
        return self._earlier.scores(self._data.features, len(self._data), self._threads)

    @cached_property
    def _binned(self) -> Binned:
        from chefboost_like.fit.histogram.binning import SAMPLE, bin_table
        from chefboost_like.fit.histogram.crossing import with_crossings

        data = as_ranks(self._data, self._plan.orders)
        binned = bin_table(data.schema.columns, data.features, len(data), self.rows, self._threads)
        return with_crossings(binned, data, RowRange.whole(self.rows).sample(SAMPLE))

    def _learns(self, fold: Fold | None) -> Flags | None:
        if fold is None:
            return None
        if not fold.share:
            return np.arange(len(self._data)) < self.rows
        if fold.count not in self._dealt:
            self._dealt[fold.count] = fold_numbers(self._data, fold.count, self._plan.seed)
        return self._dealt[fold.count] != fold.number

    def _grower(self, plan: Plan, slate: Slate, seed: list[int], threads: int) -> Grower:
        if plan.method == "textbook":
            return TextbookGrower(as_ranks(self._data, plan.orders), slate, plan.params, seed)
        # Imported here because loading Numba takes longer than a whole textbook run.
        from chefboost_like.fit.histogram.grower import HistogramGrower

        return HistogramGrower(self._binned, slate, plan.params, seed, threads)
