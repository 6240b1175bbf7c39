"""Makes boosters for one table, which is binned once for them all."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from chefboost_like.arrays import Flags, Floats
from chefboost_like.boosting.loop import Booster
from chefboost_like.boosting.plan import Plan
from chefboost_like.compiled.threads import usable_threads
from chefboost_like.growers.base import Grower, Slate
from chefboost_like.growers.textbook.grower import TextbookGrower
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.dataset import Dataset


class Workshop:
    def __init__(self, data: Dataset, plan: Plan, earlier: Ensemble | None, known: int) -> None:
        """Rows past the first `known` are for validation, and shape nothing."""
        self.data, self.plan = data, plan
        rows = len(data.target)
        self._earlier: Floats | None = None
        if earlier:
            self._earlier = earlier.scores(data.features, rows, plan.threads)
        self._seed = [plan.seed, len(earlier.trees) if earlier else 0]
        self._make = self._textbook if plan.method == "textbook" else self._tuned(known)

    @contextmanager
    def booster(
        self, learns: Flags, fold: int = 0, threads: int | None = None
    ) -> Iterator[Booster]:
        def make(slate: Slate) -> Grower:
            return self._make(
                slate, [*self._seed, fold], threads or usable_threads(self.plan.threads)
            )

        booster = Booster(self.data, self.plan, learns, make, self._earlier)
        with closing(booster.grower):
            yield booster

    def _textbook(self, slate: Slate, seed: list[int], threads: int) -> Grower:
        return TextbookGrower(self.data, slate, self.plan.limits, seed)

    def _tuned(self, known: int) -> Callable[[Slate, list[int], int], Grower]:
        # Imported here because loading Numba takes longer than a whole textbook run.
        from chefboost_like.growers.tuned.binning import bin_table
        from chefboost_like.growers.tuned.grower import TunedGrower

        data, plan = self.data, self.plan
        threads = usable_threads(plan.threads)
        binned = bin_table(data.schema.columns, data.features, len(data.target), known, threads)
        return lambda slate, seed, threads: TunedGrower(binned, slate, plan.limits, seed, threads)
