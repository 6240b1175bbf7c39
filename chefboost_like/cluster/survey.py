"""Has the workers summarise their pieces of a table, and adds the summaries up for its schema."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

import dask
import numpy as np
from distributed import Client

from chefboost_like.cluster.connection import results
from chefboost_like.cluster.pieces import Pieces, boxed
from chefboost_like.errors import TableError
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.infer.parts import TableSummary, learn_from_parts, sampled_rows, summarise
from chefboost_like.table.infer.spellings import Sampler, TargetSample
from chefboost_like.table.infer.target import encode_target
from chefboost_like.table.infer.widen import with_new_levels
from chefboost_like.table.options import Roles
from chefboost_like.table.read.files import joined
from chefboost_like.table.schema import Schema
from chefboost_like.table.table import Table
from chefboost_like.wording import counted

_SAMPLE_ROWS = 50_000  # enough to show each column's kind, and little for the client to hold
_SAMPLE_PIECES = 32  # so that a table of thousands of files is not read twice for its sample


@dataclass(frozen=True)
class Survey:
    schema: Schema
    rows: list[int]  # of each piece, that can be learnt from
    notes: list[str]


def take_sample(client: Client, pieces: Pieces) -> Table:
    """Some raw rows from across the table."""
    count = len(pieces.sources)
    for chosen in (RowRange.whole(count).sample(_SAMPLE_PIECES).tolist(), range(count)):
        tasks = [pieces.task(n, _some_rows, _SAMPLE_ROWS // len(chosen) + 1) for n in chosen]
        sample = joined(results(client, tasks), pieces.title)
        if len(sample):
            return sample
    raise TableError(f"{pieces.title} has no rows")


def _some_rows(tables: Iterator[Table], size: int) -> Table:
    table = next(tables)
    chosen = np.zeros(len(table), np.bool_)
    chosen[RowRange.whole(len(table)).sample(size)] = True
    return table.where(chosen)


def survey(client: Client, pieces: Pieces, sample: Table, roles: Roles) -> Survey:
    """Learn the schema of a new table."""
    if dask.is_dask_collection(pieces.sources[0]):
        sample = replace(sample, origin="")  # its labels were given from Python
    workers = _Workers(client, pieces, roles.weight)
    notes = list(sample.notes)
    schema = learn_from_parts(sample, roles, workers.summarise, workers.sampler, notes)
    return Survey(schema, workers.rows, notes + workers.notes)


def survey_more(client: Client, pieces: Pieces, schema: Schema, weight: str | None) -> Survey:
    """For training that continues: the saved schema, with the levels that this table adds."""
    workers = _Workers(client, pieces, weight)
    categories = tuple(column for column in schema.columns if column.kind == "category")
    whole = workers.summarise(replace(schema, columns=categories))
    widened = with_new_levels(schema, whole.columns.__getitem__, workers.sampler(schema))
    return Survey(widened, workers.rows, workers.notes)


class _Workers:
    """Sends the tasks. `rows` and `notes` are those of the latest summary."""

    def __init__(self, client: Client, pieces: Pieces, weight: str | None) -> None:
        self._client = client
        self._pieces = pieces
        self._weight = weight
        self.rows: list[int] = []
        self.notes: list[str] = []

    def summarise(self, draft: Schema) -> TableSummary:
        parts = results(self._client, self._pieces.tasks(summarise, draft, self._weight))
        whole = TableSummary()
        for part in parts:
            whole.add(part)
        if not whole.rows:
            title = self._pieces.title
            raise TableError(f"{title} has no rows with a target and a weight above zero")
        self.rows = [part.rows for part in parts]
        if whole.left_out:
            count = counted(whole.left_out, "row")
            self.notes = [f"Left out {count} with no target or a weight of zero."]
        return whole

    def sampler(self, schema: Schema) -> Sampler:
        """The pieces are read once more, but only if some column has spellings to merge."""
        return cache(lambda: self._sample_targets(schema))

    def _sample_targets(self, schema: Schema) -> TargetSample:
        *starts, total = accumulate(self.rows, initial=0)
        shared = boxed(schema)
        tasks = [
            self._pieces.task(number, sampled_rows, shared, self._weight, start, total)
            for number, start in enumerate(starts)
        ]
        shares = [share for piece in results(self._client, tasks) for share in piece]
        table = joined(shares, self._pieces.title)
        target = encode_target(table, schema.target.name, schema)
        return TargetSample(table, target, bool(schema.labels))
