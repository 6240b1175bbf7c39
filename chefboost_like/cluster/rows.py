"""Makes boosters for a table on a cluster."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
from distributed import Client

from chefboost_like.cluster.connection import results
from chefboost_like.cluster.parts import Glimpse, Recipe, bin_rows, glimpse, make_part
from chefboost_like.cluster.pieces import Pieces, boxed
from chefboost_like.cluster.remote import RemoteGrower, RemoteSheet
from chefboost_like.cluster.stations import Stations
from chefboost_like.cluster.survey import Survey
from chefboost_like.errors import TableError
from chefboost_like.fit.boosting import Booster
from chefboost_like.fit.histogram.binning import Scheme, lowest_code
from chefboost_like.fit.histogram.crossing import with_crossings
from chefboost_like.fit.histogram.layout import BUDGET
from chefboost_like.fit.ordered import as_ranks
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.training.defaults import Plan
from chefboost_like.training.folds import Fold
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.weights import class_factors
from chefboost_like.training.workshop import seed_of

_log = logging.getLogger(__name__)


class ClusterWorkshop:
    """`sample` is all that the client holds of the table. `load` must precede `booster`."""

    side_by_side = 1

    def __init__(self, client: Client, pieces: Pieces, survey: Survey, options: Options) -> None:
        self._client, self._pieces, self._options = client, pieces, options
        self._sizes = {number: rows for number, rows in enumerate(survey.rows) if rows}
        self.rows = sum(survey.rows)
        if self.rows >= BUDGET:
            raise TableError(f"{pieces.title} has {self.rows:,} rows; the limit is {BUDGET - 1:,}")
        firsts, schema = np.cumsum([0, *survey.rows]).tolist(), boxed(survey.schema)
        places = {n: boxed(RowRange(firsts[n], rows, self.rows)) for n, rows in self._sizes.items()}
        self._places = places
        shared = boxed(options)
        tasks = [pieces.task(n, glimpse, schema, shared, where) for n, where in places.items()]
        self._glimpses: list[Glimpse] = results(client, tasks)
        sample = end_to_end([seen.sample for seen in self._glimpses])
        self.sample = replace(sample, schema=survey.schema, notes=survey.notes)
        self.excerpt = Excerpt.joined([seen.excerpt for seen in self._glimpses])
        self._numbers = count()

    def load(
        self,
        prepared: Dataset,
        preparation: Preparation,
        plan: Plan,
        earlier: Ensemble | None,
        validation: Dataset | None,
    ) -> None:
        """Have the workers bin their rows. `prepared` is the sample after the preparation."""
        schema, seen, options = self.sample.schema, self._glimpses, self._options
        self.sample = as_ranks(prepared, plan.orders)
        lowest = [one.lowest.tolist() for one in seen]
        lowest += [list(map(lowest_code, validation.features))] if validation else []
        columns = self.sample.schema.columns
        scheme = Scheme(columns, self.sample.features, np.min(lowest, axis=0).tolist(), 1)
        factors = None
        if options.weight or options.class_weight:
            masses = np.sum([one.masses for one in seen], axis=0)
            factors = class_factors(schema, masses, self.rows, options)
        recipe = Recipe(schema, options, preparation, plan.orders, scheme, factors, earlier)
        counts = np.array([one.counts for one in seen])
        firsts = counts.sum(axis=0).cumsum() - counts.sum(axis=0) + counts.cumsum(axis=0) - counts
        shared, sizes = boxed(recipe), list(self._sizes.values())
        pieces = zip(self._places.items(), firsts, strict=True)
        parts = self._client.compute(
            [self._pieces.task(n, make_part, shared, where, at) for (n, where), at in pieces]
        )
        self._earlier, empty = earlier, scheme.binned(*scheme.code(self.sample.features, 0))
        self._empty = with_crossings(empty, self.sample, np.arange(len(self.sample)))
        self._training = self._validating = Stations(self._client, scheme, parts, sizes, self.rows)
        if validation:
            if factors is not None and validation.weight is None:
                validation = replace(validation, weight=np.ones(len(validation)))
            part = bin_rows(validation, recipe)
            part = replace(
                part, ranks=np.zeros((int(bool(schema.labels)), len(validation)), np.uint32)
            )
            parts = [*parts, self._client.compute(boxed(part))]
            self._validating = Stations(
                self._client, scheme, parts, [*sizes, len(validation)], self.rows
            )

    @contextmanager
    def booster(self, plan: Plan, fold: Fold | None, *, alone: bool = False) -> Iterator[Booster]:
        stations = self._validating if fold else self._training
        if stations is not self._validating:
            self._validating.release()
        number, seed = next(self._numbers), seed_of(plan, self._earlier, fold)
        stations.tell(number, "open", plan, fold)
        grower = RemoteGrower(
            stations, number, self._empty, self.sample, self.rows, plan.params, seed
        )
        with closing(grower):
            yield Booster(
                plan, RemoteSheet(stations, number), grower, continues=bool(self._earlier)
            )
        _log.debug("%(round_trips)d round trips, %(bytes)d bytes a worker", vars(stations.traffic))
