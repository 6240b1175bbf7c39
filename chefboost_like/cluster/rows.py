"""The training rows of a table that is spread over a cluster's workers."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client

from chefboost_like.arrays import Array
from chefboost_like.cluster.actors import ActorPool
from chefboost_like.cluster.connection import connected, results
from chefboost_like.cluster.pieces import Pieces, boxed
from chefboost_like.cluster.preprocessing import Preprocessor, RowStats, bin_piece, piece_stats
from chefboost_like.cluster.remote import RemoteGrower, RemoteScores, RemoteTableRows
from chefboost_like.cluster.survey import survey, survey_more, take_sample
from chefboost_like.errors import TableError
from chefboost_like.fit.base import Plan
from chefboost_like.fit.boosting import Grower
from chefboost_like.fit.histogram.binning import BinMapper, lowest_code
from chefboost_like.fit.histogram.crossing import with_crossings
from chefboost_like.fit.histogram.layout import MAX_SUM
from chefboost_like.fit.ordered import as_ranks
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.axes import make_axes
from chefboost_like.fit.tables.rows import LocatedRows, TableRows
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange
from chefboost_like.table.options import Format
from chefboost_like.table.schema import MISSING, Schema
from chefboost_like.training.folds import VALIDATION, Fold
from chefboost_like.training.preparation import Preparation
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
        tasks = [pieces.task(n, piece_stats, *shared, boxed(r)) for n, r in self._ranges.items()]
        by_piece = results(client, tasks)
        self._class_counts = np.array([stats.class_counts for stats in by_piece])
        self._stats = RowStats.joined(by_piece)
        self.data = replace(self._stats.sample, schema=found.schema, notes=found.notes)
        self.excerpt = self._stats.excerpt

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
        lowest = self._lowest_codes(sample.schema)
        if validation:
            cells = as_ranks(validation, {}).features
            lowest = np.minimum(lowest, list(map(lowest_code, cells)))
        mapper = BinMapper(sample.schema.features, sample.features, lowest.tolist())
        narrow, wide = mapper.transform(sample.features, 0)
        self._no_rows = with_crossings(mapper.binned(narrow, wide), sample, np.arange(len(sample)))

        self._axes = make_axes(self.data, plan.orders) if plan.has_tables else {}

        factors = None
        if options.weight or options.class_weight:
            factors = class_factors(schema, self._stats.class_weights, self.count, options)
        preprocessor = Preprocessor(
            schema, options, preparation, plan.orders, mapper, self._axes, factors, self.earlier
        )
        # Where each piece's first row of each class comes when the table is sorted by class.
        class_starts = self._stats.class_counts.cumsum() - self._stats.class_counts
        first_ranks = class_starts + self._class_counts.cumsum(axis=0) - self._class_counts
        shared = boxed(preprocessor)
        tasks = [
            self._pieces.task(piece, bin_piece, shared, boxed(row_range), ranks)
            for (piece, row_range), ranks in zip(self._ranges.items(), first_ranks, strict=True)
        ]
        parts = self._client.compute(tasks)
        sizes = [row_range.count for row_range in self._ranges.values()]
        self._training = ActorPool(self._client, mapper, self._axes, parts, sizes, self.count)
        self._validating = self._training
        if validation:
            if factors is not None and validation.weight is None:
                validation = replace(validation, weight=np.ones(len(validation)))
            parts = [*parts, self._client.compute(boxed(preprocessor.binned(validation)))]
            sizes = [*sizes, len(validation)]
            self._validating = ActorPool(self._client, mapper, self._axes, parts, sizes, self.count)

    def _lowest_codes(self, schema: Schema) -> Array:
        """The workers have not derived any feature yet. One of dates is missing where they are."""
        lowest = self._stats.lowest_codes[: len(schema.columns)].copy()
        if self.preparation.clock_bounds:  # nor have they read any stray date as missing
            lowest[self.preparation.clock] = MISSING
        derived = [
            1 if feature.formula in ("word", "words") else lowest[list(feature.sources)].min()
            for feature in schema.derived
        ]
        return np.array([*lowest, *derived])

    @contextmanager
    def scores(self, plan: Plan, fold: Fold | None) -> Iterator[Scores]:
        actors = self._validating if fold == VALIDATION else self._training
        if actors is not self._validating:
            self._validating.release()
        scores = RemoteScores(actors, next(self._fit_numbers), plan.loss, self.count)
        scores.tell("open", plan, fold, self.own_axes(fold))
        try:
            yield scores
        finally:
            scores.tell("close")
        _log.debug("%(round_trips)d round trips, %(bytes)d bytes a worker", actors.traffic)

    def grower(self, plan: Plan, fold: Fold | None, scores: Scores, threaded: bool) -> Grower:
        return RemoteGrower(self._no_rows, scores, plan.params, self.seed(plan, fold), 1)

    def table_rows(self, fold: Fold | None, scores: Scores) -> TableRows:
        axes = self.own_axes(fold)
        return RemoteTableRows(LocatedRows(self._axes if axes is None else axes, (), 0), scores)
