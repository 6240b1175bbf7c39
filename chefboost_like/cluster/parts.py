"""What workers make of a piece once the schema is known: a sample, and then the binned rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.errors import TableError
from chefboost_like.fit.histogram.binning import SAMPLE, BinMapper, lowest_code
from chefboost_like.fit.ordered import Orders, as_ranks
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.infer.target import usable
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table
from chefboost_like.training.folds import class_ranks
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.weights import class_masses, reweighted


@dataclass(frozen=True)
class Glimpse:
    sample: Dataset  # the piece's share of the table's sample
    counts: Ints  # rows of each class; regression has one
    masses: Floats
    lowest: Ints
    excerpt: Excerpt


@dataclass(frozen=True)
class Recipe:
    """All that turns raw rows into a part."""

    schema: Schema
    options: Options
    preparation: Preparation
    orders: Orders
    scheme: BinMapper
    factors: Floats | None
    earlier: Ensemble | None


@dataclass(frozen=True)
class Part:
    """Binned rows. Rows are the last axis of every array, and an unneeded array is empty."""

    narrow: Array
    wide: Array
    target: Floats
    weight: Array  # (1, rows), as are the ranks
    ranks: Array  # each row's group, or else its place in the table sorted by class
    scores: Array

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    @classmethod
    def joined(cls, parts: Sequence[Part], spans: Sequence[slice]) -> Part:
        cut = list(zip(parts, spans, strict=True))
        arrays = ([getattr(part, f.name)[..., span] for part, span in cut] for f in fields(cls))
        return cls(*(np.concatenate(same, axis=-1) for same in arrays))


def _typed(
    tables: Iterator[Table], schema: Schema, options: Options, places: RowRange
) -> Iterator[tuple[Dataset, RowRange]]:
    """Each batch of a piece's rows, and where it lies in the whole table."""
    first = places.first
    for table in tables:
        kept = usable(table, schema, options.weight)
        if len(kept):
            data = encode_labelled(kept, schema, weight=options.weight, group=options.group)
            yield data, RowRange(first, len(data), places.total)
            first += len(data)
    if first != places.first + places.count:
        raise TableError(f"{table.title} changed while it was being read")


def glimpse(tables: Iterator[Table], schema: Schema, options: Options, places: RowRange) -> Glimpse:
    samples, counts, masses, lowest, excerpts = [], [], [], [], []
    for data, where in _typed(tables, schema, options, places):
        samples.append(data.take(where.sample(SAMPLE)))
        counts.append(class_masses(Dataset(schema, [], data.target)))
        masses.append(class_masses(data))
        lowest.append(list(map(lowest_code, data.features)))
        excerpts.append(Excerpt.of(data, where))
    return Glimpse(
        end_to_end(samples),
        np.sum(counts, axis=0).astype(np.int64),
        np.sum(masses, axis=0),
        np.min(lowest, axis=0),
        Excerpt.joined(excerpts),
    )


def make_part(tables: Iterator[Table], recipe: Recipe, places: RowRange, firsts: Ints) -> Part:
    """`firsts` holds the place, in the table sorted by class, of the piece's first row of each."""
    parts = []
    for data, where in _typed(tables, recipe.schema, recipe.options, places):
        data = recipe.preparation.apply(data, where.first)
        if recipe.factors is not None:
            data = reweighted(data, recipe.factors)
        parts.append(bin_rows(data, recipe))
    part = Part.joined(parts, [slice(None)] * len(parts)) if len(parts) > 1 else parts[0]
    if recipe.schema.labels and not recipe.preparation.groups:
        return replace(part, ranks=class_ranks(part.target, firsts)[None].astype(np.uint32))
    return part


def bin_rows(data: Dataset, recipe: Recipe) -> Part:
    rows, nothing = len(data), np.empty((0, len(data)))
    return Part(
        *recipe.scheme.code(as_ranks(data, recipe.orders).features, rows),
        np.array(data.target),  # a copy, since a view would keep the whole raw piece in memory
        nothing if data.weight is None else data.weight[None],
        nothing if data.ranks is None else data.ranks[None].astype(np.uint32),
        recipe.earlier.scores(data.features, rows, 1) if recipe.earlier else nothing,
    )
