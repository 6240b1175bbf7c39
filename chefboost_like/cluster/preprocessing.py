"""What workers make of a piece once the schema is known: statistics, and then the binned rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.errors import TableError
from chefboost_like.fit.histogram.binning import SAMPLE, BinMapper, lowest_code
from chefboost_like.fit.ordered import Orders, as_ranks
from chefboost_like.fit.tables.axes import Axes
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.infer.target import usable
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table
from chefboost_like.training.folds import class_ranks
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.weights import reweighted, weight_per_class


@dataclass(frozen=True)
class RowStats:
    """What the client needs to know of some rows to choose their bins and weights."""

    sample: Dataset  # their share of the table's sample
    class_counts: Ints  # regression has one class
    class_weights: Floats
    lowest_codes: Array
    excerpt: Excerpt

    @classmethod
    def joined(cls, stats: Sequence[RowStats]) -> RowStats:
        return cls(
            end_to_end([each.sample for each in stats]),
            np.sum([each.class_counts for each in stats], axis=0),
            np.sum([each.class_weights for each in stats], axis=0),
            np.min([each.lowest_codes for each in stats], axis=0),
            Excerpt.joined([each.excerpt for each in stats]),
        )


@dataclass(frozen=True)
class BinnedRows:
    """Rows that are ready to fit. They are the last axis of every array."""

    narrow: Array
    wide: Array
    target: Floats
    weight: Floats | None
    ranks: Array | None  # each row's group, or else its place in the table sorted by class
    scores: Floats | None  # from a model that is continued
    features: list[Array]  # as they were read, for tables and the clock; empty for the rest

    def __sizeof__(self) -> int:
        *arrays, features = vars(self).values()
        return sum(array.nbytes for array in [*arrays, *features] if array is not None)

    @classmethod
    def joined(cls, parts: Sequence[BinnedRows], spans: Sequence[slice]) -> BinnedRows:
        """A span of each part, end to end. An array that any part lacks is left out."""

        def join(arrays: Sequence[Any]) -> Any:
            if any(array is None for array in arrays):
                return None
            if isinstance(arrays[0], list):  # of features, whose rows are their first axis
                return [join([cells.T for cells in same]).T for same in zip(*arrays, strict=True)]
            return np.concatenate([a[..., s] for a, s in zip(arrays, spans, strict=True)], axis=-1)

        return cls(*map(join, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Preprocessor:
    """All that turns raw rows into binned ones."""

    schema: Schema
    options: Options
    preparation: Preparation
    orders: Orders
    mapper: BinMapper
    axes: Axes
    class_factors: Floats | None
    earlier: Ensemble | None

    def binned(self, data: Dataset) -> BinnedRows:
        narrow, wide = self.mapper.transform(as_ranks(data, self.orders).features, len(data))
        target = data.target.copy()  # a view would keep the whole raw piece in memory
        ranks = None if data.ranks is None else data.ranks.astype(np.uint32)
        scores = self.earlier.scores(data.features, len(data), 1) if self.earlier else None
        features = [
            np.array(cells if index in self.axes or index == self.preparation.clock else ())
            for index, cells in enumerate(data.features)
        ]
        return BinnedRows(narrow, wide, target, data.weight, ranks, scores, features)


def piece_stats(
    tables: Iterator[Table], schema: Schema, options: Options, piece: RowRange
) -> RowStats:
    stats = []
    for data, row_range in _encoded(tables, schema, options, piece):
        sample = data.take(row_range.sample(SAMPLE))
        counts = weight_per_class(replace(data, weight=None)).astype(np.int64)
        lowest = np.array(list(map(lowest_code, data.features)))
        excerpt = Excerpt.of(data, row_range)
        stats.append(RowStats(sample, counts, weight_per_class(data), lowest, excerpt))
    return RowStats.joined(stats)


def bin_piece(
    tables: Iterator[Table], preprocessor: Preprocessor, piece: RowRange, first_ranks: Ints
) -> BinnedRows:
    """`first_ranks` says where its first row of each class is in the table sorted by class."""
    parts = []
    for data, row_range in _encoded(tables, preprocessor.schema, preprocessor.options, piece):
        data = preprocessor.preparation.apply(data, row_range.first)
        if preprocessor.class_factors is not None:
            data = reweighted(data, preprocessor.class_factors)
        parts.append(preprocessor.binned(data))
    rows = BinnedRows.joined(parts, [slice(None)] * len(parts)) if len(parts) > 1 else parts[0]
    if preprocessor.schema.labels and not preprocessor.preparation.groups:
        return replace(rows, ranks=class_ranks(rows.target, first_ranks).astype(np.uint32))
    return rows


def _encoded(
    tables: Iterator[Table], schema: Schema, options: Options, piece: RowRange
) -> Iterator[tuple[Dataset, RowRange]]:
    """Each batch of a piece's rows, and where it lies in the whole table."""
    first = piece.first
    for table in tables:
        kept = usable(table, schema, options.weight)
        if len(kept):
            data = encode_labelled(kept, schema, weight=options.weight, group=options.group)
            yield data, RowRange(first, len(data), piece.total)
            first += len(data)
    if first != piece.first + piece.count:
        raise TableError(f"{table.title} changed while it was being read")
