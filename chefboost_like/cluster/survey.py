"""Learns the schema of a table that no one process holds.

A sample of rows says what kind each column is. Then summaries of all the rows give the levels,
the classes and the gaps, and show up any column that the sample misjudged.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any

import dask
import numpy as np
from distributed import Client

from chefboost_like.cluster.connection import results
from chefboost_like.cluster.pieces import Pieces, boxed
from chefboost_like.cluster.summary import ColumnSummary, Summary, sampled_rows, summarise
from chefboost_like.errors import TableError
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.learn import EMPTY, IDENTIFIER, learn, roles_by_name, task_of
from chefboost_like.table.infer.levels import learn_category
from chefboost_like.table.infer.quantities import describe
from chefboost_like.table.infer.spellings import Sampler, TargetSample
from chefboost_like.table.infer.target import check_classes, encode_target, learn_target
from chefboost_like.table.infer.widen import with_levels
from chefboost_like.table.infer.years import first_year
from chefboost_like.table.options import MAX_CLASSES, Roles
from chefboost_like.table.read.files import joined
from chefboost_like.table.schema import Column, Label, Schema
from chefboost_like.table.table import Table, as_cells
from chefboost_like.wording import counted

_SAMPLE_ROWS, _SAMPLE_PIECES = 50_000, 32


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
        if len(sample := joined(results(client, tasks), pieces.title)):
            return sample
    raise TableError(f"{pieces.title} has no rows")


def _some_rows(tables: Iterator[Table], size: int) -> Table:
    table = next(tables)
    chosen = np.zeros(len(table), np.bool_)
    chosen[RowRange.whole(len(table)).sample(size)] = True
    return table.where(chosen)


def survey(client: Client, pieces: Pieces, sample: Table, roles: Roles) -> Survey:
    if dask.is_dask_collection(pieces.sources[0]):
        sample = replace(sample, origin="")  # its labels were given from Python
    draft, task, notes = _draft(sample, roles)
    rows, whole = _summarise(client, pieces, draft, roles.weight)
    if (mended := _mend(draft, whole, sample, task)) is not draft:
        draft = mended
        rows, whole = _summarise(client, pieces, draft, roles.weight)
    name = draft.target.name
    if draft.labels:
        target, labels = _classes(sample, name, whole.columns[name], "classification", notes)
        check_classes(name, labels)
        draft = replace(draft, target=target, labels=labels)
    else:
        draft = replace(draft, target=_complete(draft.target, whole.columns[name], None, notes))
    sampler = _sampler(client, pieces, draft, roles.weight, rows)
    columns = [_complete(c, whole.columns.get(c.name), sampler, notes) for c in draft.columns]
    notes += [
        f"Column {c.name!r} is not used: it looks like an identifier."
        for c in columns
        if c.note == IDENTIFIER
    ]
    return Survey(replace(draft, columns=tuple(columns)), rows, notes + _left_out(whole))


def survey_more(client: Client, pieces: Pieces, schema: Schema, weight: str | None) -> Survey:
    """For training that continues: the saved schema, with the levels that this table adds."""
    rows, whole = _summarise(client, pieces, schema, weight)
    sampler = _sampler(client, pieces, schema, weight, rows)
    columns = list(schema.columns)
    for at, column in enumerate(columns):
        if column.kind == "category":
            new = _category(column.name, whole.columns[column.name], sampler, [])
            columns[at] = with_levels(column, new)
    return Survey(replace(schema, columns=tuple(columns)), rows, _left_out(whole))


def _sampler(
    client: Client, pieces: Pieces, schema: Schema, weight: str | None, rows: list[int]
) -> Sampler:
    """The pieces are read once more, but only if some column has spellings to merge."""

    @cache
    def fetch() -> TargetSample:
        starts = list(accumulate(rows, initial=0))
        shared = boxed(schema)
        tasks = [
            pieces.task(number, sampled_rows, shared, weight, starts[number], starts[-1])
            for number in range(len(rows))
        ]
        table = joined([part for parts in results(client, tasks) for part in parts], pieces.title)
        target = encode_target(table, schema.target.name, schema)
        return TargetSample(table, target, bool(schema.labels))

    return fetch


def _summarise(
    client: Client, pieces: Pieces, schema: Schema, weight: str | None
) -> tuple[list[int], Summary]:
    parts, whole = results(client, pieces.tasks(summarise, schema, weight)), Summary()
    for part in parts:
        whole.add(part)
    if not whole.rows:
        raise TableError(f"{pieces.title} has no rows with a target and a weight above zero")
    return [part.rows for part in parts], whole


def _draft(sample: Table, roles: Roles) -> tuple[Schema, str, list[str]]:
    """The schema of the sample, which may hold only one class; the task asked for; and notes."""
    name = sample.names[-1] if roles.target is None else sample.find(roles.target)
    role_of = roles_by_name(sample, roles, name, roles.weight and sample.find(roles.weight))
    task = task_of(roles.task, role_of.get(name, ""))
    target, labels, values = learn_target(sample, name, task, [])
    cells = tuple(
        values if n == name else c for n, c in zip(sample.names, sample.cells, strict=True)
    )
    found = learn(replace(sample, cells=cells), replace(roles, task="regression")).schema.columns
    columns = [replace(c, lenient=True) if role_of.get(c.name) == "numeric" else c for c in found]
    return Schema(tuple(columns), target, labels), task, list(sample.notes)


def _mend(draft: Schema, whole: Summary, sample: Table, task: str) -> Schema:
    """The draft itself, or a copy with the kinds put right that all the rows contradict."""
    columns = list(draft.columns)
    for at, column in enumerate(columns):
        found = whole.columns.get(column.name)
        if found and column.note == EMPTY and found.examples:
            columns[at] = _learn_alone(column.name, found.examples)
        if (
            found
            and column.note == IDENTIFIER
            and found.distinct < 0.95 * (whole.rows - found.n_missing)
        ):
            columns[at] = _learn_alone(column.name, sample.column(column.name).tolist() * 2)
        if found and found.units:  # the next summary refuses any other unit
            columns[at] = replace(column, unit=min(found.units))
    target, labels = draft.target, draft.labels
    if labels and task == "auto" and not hasattr(sample.cells_of(target.name), "categories"):
        target, labels = _classes(sample, target.name, whole.columns[target.name], task, [])
    same = tuple(columns) == draft.columns and bool(labels) == bool(draft.labels)
    return draft if same else Schema(tuple(columns), target, labels)


def _learn_alone(name: str, cells: list[Any]) -> Column:
    table = Table((name, f"{name}_"), (as_cells(cells), np.arange(len(cells)) + 0.5), len(cells))
    return learn(table, Roles()).schema.columns[0]


def _complete(
    column: Column, found: ColumnSummary | None, sampler: Sampler | None, notes: list[str]
) -> Column:
    if found is None or column.kind == "unused":
        return column
    if column.kind == "category":
        column = _category(column.name, found, sampler, notes)
    elif column.kind == "number":
        exact = describe(column.name, "number", np.array(found.telling), column.decimal)
        marks = exact.marks + column.marks.replace(column.decimal, "")
        column = replace(column, marks=marks, largest=exact.largest)
    else:
        timed = describe(column.name, "date", np.array(found.telling)).timed
        column = replace(column, timed=timed, first_year=first_year(found.years))
    return replace(column, n_missing=found.n_missing)


def _category(name: str, found: ColumnSummary, sampler: Sampler | None, notes: list[str]) -> Column:
    distinct = Distinct.counted(found.rows_by_value)
    order = next(iter(found.orders)) if len(found.orders) == 1 else ()
    table = Table((name,), (distinct.uniques,), len(distinct), row_word="level")
    return learn_category(table, name, distinct, notes, sampler, order)[0]


def _classes(
    sample: Table, name: str, found: ColumnSummary, task: str, notes: list[str]
) -> tuple[Column, tuple[Label, ...]]:
    """The target, from a short column in which the values are common in the same order."""
    rows = found.rows_by_value
    ranks = {count: rank for rank, count in enumerate(sorted(set(rows.values())), 1)}
    cells = [v for v, n in rows.items() for _ in range(ranks[n] if len(rows) <= MAX_CLASSES else 1)]
    table = Table((name,), (as_cells(cells),), len(cells), sample.origin)
    return learn_target(table, name, task, notes)[:2]


def _left_out(whole: Summary) -> list[str]:
    count = counted(whole.left_out, "row")
    return [f"Left out {count} with no target or a weight of zero."] if whole.left_out else []
