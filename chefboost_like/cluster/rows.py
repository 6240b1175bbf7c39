"""The training rows of a table that is spread over a cluster's workers."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client

from chefboost_like.cluster.connection import connected, results
from chefboost_like.cluster.parts import Glimpse, Recipe, bin_rows, glimpse, make_part
from chefboost_like.cluster.pieces import Pieces, boxed
from chefboost_like.cluster.remote import RemoteGrower, RemoteScores
from chefboost_like.cluster.stations import Stations
from chefboost_like.cluster.survey import survey, survey_more, take_sample
from chefboost_like.errors import TableError
from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.fit.boosting import BoostingFitter
from chefboost_like.fit.histogram.binning import BinMapper, lowest_code
from chefboost_like.fit.histogram.crossing import with_crossings
from chefboost_like.fit.histogram.layout import MAX_SUM
from chefboost_like.fit.ordered import as_ranks
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.table.options import Format
from chefboost_like.table.schema import Schema
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.rows import Rows, roles_of, with_saved_roles
from chefboost_like.training.weights import class_factors

_log = logging.getLogger(__name__)


@contextmanager
def rows_on_cluster(
    source: Any, options: Options, format: Format, saved: Schema | None, address: str | None
) -> Iterator[Rows]:
    """`saved` is the schema of a model to continue."""
    pieces = Pieces.of(source, format)
    with connected(address, options.threads) as client:
        yield ClusterRows(client, pieces, options, saved)


class ClusterRows(Rows):
    def __init__(
        self, client: Client, pieces: Pieces, options: Options, saved: Schema | None
    ) -> None:
        table = take_sample(client, pieces)
        if saved:
            options = with_saved_roles(options, saved, table)
            found = survey_more(client, pieces, saved, options.weight)
        else:
            pieces = replace(pieces, names=table.names)
            found = survey(client, pieces, table, roles_of(options, table))
        self.title = pieces.title
        self.count = sum(found.rows)
        self.options = options
        if self.count >= MAX_SUM:
            raise TableError(f"{self.title} has {self.count:,} rows; the limit is {MAX_SUM - 1:,}")

        self._client = client
        self._pieces = pieces
        self._fit_numbers = itertools.count()
        firsts = np.cumsum([0, *found.rows]).tolist()
        self._ranges = {
            piece: RowRange(firsts[piece], rows, self.count)
            for piece, rows in enumerate(found.rows)
            if rows
        }
        shared = (boxed(found.schema), boxed(options))
        tasks = [pieces.task(n, glimpse, *shared, boxed(r)) for n, r in self._ranges.items()]
        self._glimpses: list[Glimpse] = results(client, tasks)
        sample = end_to_end([seen.sample for seen in self._glimpses])
        self.data = replace(sample, schema=found.schema, notes=found.notes)
        self.excerpt = Excerpt.joined([seen.excerpt for seen in self._glimpses])

    def load(
        self,
        plan: Plan,
        preparation: Preparation,
        earlier: Ensemble | None,
        validation: Dataset | None,
    ) -> None:
        """Have the workers bin their rows."""
        schema = self.data.schema  # which the workers read by, before the preparation
        super().load(plan, preparation, earlier, validation)
        options = self.options
        validation = self.validation
        sample = as_ranks(self.data, plan.orders)
        lowest = [seen.lowest.tolist() for seen in self._glimpses]
        if validation:
            lowest.append(list(map(lowest_code, validation.features)))
        scheme = BinMapper(
            sample.schema.columns, sample.features, np.min(lowest, axis=0).tolist(), 1
        )
        no_rows = scheme.binned(*scheme.code(sample.features, 0))
        self._no_rows = with_crossings(no_rows, sample, np.arange(len(sample)))

        factors = None
        if options.weight or options.class_weight:
            masses = np.sum([seen.masses for seen in self._glimpses], axis=0)
            factors = class_factors(schema, masses, self.count, options)
        recipe = Recipe(schema, options, preparation, plan.orders, scheme, factors, self.earlier)
        # Where each piece's first row of each class comes when the table is sorted by class.
        counts = np.array([seen.counts for seen in self._glimpses])
        class_starts = counts.sum(axis=0).cumsum() - counts.sum(axis=0)
        firsts = class_starts + counts.cumsum(axis=0) - counts
        shared = boxed(recipe)
        tasks = [
            self._pieces.task(piece, make_part, shared, boxed(row_range), first)
            for (piece, row_range), first in zip(self._ranges.items(), firsts, strict=True)
        ]
        parts = self._client.compute(tasks)
        sizes = [row_range.count for row_range in self._ranges.values()]
        self._training = Stations(self._client, scheme, parts, sizes, self.count)
        self._validating = self._training
        if validation:
            if factors is not None and validation.weight is None:
                validation = replace(validation, weight=np.ones(len(validation)))
            ranks = np.zeros((1 if schema.labels else 0, len(validation)), np.uint32)
            part = replace(bin_rows(validation, recipe), ranks=ranks)
            parts = [*parts, self._client.compute(boxed(part))]
            sizes = [*sizes, len(validation)]
            self._validating = Stations(self._client, scheme, parts, sizes, self.count)

    @contextmanager
    def fitter(
        self, plan: Plan, fold: Fold | None, callback: Callback, *, threaded: bool = True
    ) -> Iterator[Fitter]:
        stations = self._validating if fold else self._training
        if stations is not self._validating:
            self._validating.release()
        number = next(self._fit_numbers)
        stations.tell(number, "open", plan, fold)
        scores = RemoteScores(stations, number, plan.loss, self.count)
        seed = self.seed(plan, fold)
        grower = RemoteGrower(stations, number, self._no_rows, scores, plan.params, seed)
        with closing(grower):
            yield BoostingFitter(plan, scores, grower, continues=self.earlier is not None)
        _log.debug("%(round_trips)d round trips, %(bytes)d bytes a worker", vars(stations.traffic))
