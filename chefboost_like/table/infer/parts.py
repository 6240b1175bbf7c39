"""Learns the schema of a table that is read in parts, because no one process can hold it.

A sample of rows gives a draft of each column, by which every part is read and summarised. If the
sum contradicts the draft, the draft is revised and the parts are read again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from chefboost_like.arrays import Array
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer import forms, periods
from chefboost_like.table.infer.codes import are_codes, code_note
from chefboost_like.table.infer.column import is_categorical, learn_column, learn_feature
from chefboost_like.table.infer.kinds import IDENTIFIER_SHARE
from chefboost_like.table.infer.learn import AssignedRoles, identifier_notes, learn
from chefboost_like.table.infer.quantities import parse_as
from chefboost_like.table.infer.spellings import Sampler, sampled
from chefboost_like.table.infer.summary import ColumnSummary, summarise_category, summarise_quantity
from chefboost_like.table.infer.target import check_classes, learn_classes, learn_target, usable
from chefboost_like.table.options import MAX_CLASSES, Roles
from chefboost_like.table.read.files import joined
from chefboost_like.table.schema import EMPTY, IDENTIFIER, Column, Schema
from chefboost_like.table.table import Table

_SKETCH_SIZE = 1 << 14  # smallest hashes kept, which count distinct values to within about 1%
_EXAMPLE_ROWS = 9  # of each value: enough to show that it repeats


@dataclass
class PartSummary(ColumnSummary):
    """A column's summary, with what it takes to check a kind that was judged on a sample."""

    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # of an identifier
    examples: dict[str, Table] = field(default_factory=dict)  # some rows that hold each text
    misfits: list[Table] = field(default_factory=list)  # a row that speaks against the form

    def add(self, other: ColumnSummary) -> None:
        super().add(other)
        if isinstance(other, PartSummary):
            self.hashes = np.union1d(self.hashes, other.hashes)[:_SKETCH_SIZE]
            self.misfits = self.misfits or other.misfits
            if len(self.examples) <= MAX_CLASSES:
                self.examples = other.examples | self.examples

    def example_rows(self, origin: str) -> Table:
        return joined(list(dict.fromkeys(self.examples.values())), origin)

    def distinct_share(self, rows: int) -> float:
        """About how many distinct values were hashed, for each row that has one."""
        distinct: float = len(self.hashes)
        if distinct == _SKETCH_SIZE:
            distinct = (_SKETCH_SIZE - 1) * 2.0**64 / float(self.hashes[-1])
        return distinct / (rows - self.n_missing)


@dataclass
class TableSummary:
    rows: int = 0  # that have a target and a weight above 0
    left_out: int = 0
    columns: dict[str, PartSummary] = field(default_factory=lambda: defaultdict(PartSummary))

    def add(self, other: TableSummary) -> None:
        self.rows += other.rows
        self.left_out += other.left_out
        for name, column in other.columns.items():
            self.columns[name].add(column)


def learn_from_parts(
    sample: Table,
    roles: Roles,
    summarise_parts: Callable[[Schema], TableSummary],
    sampler_for: Callable[[Schema], Sampler],
    notes: list[str],
) -> Schema:
    """`summarise_parts` adds up what `summarise` gives for each part, under a draft."""
    draft, whole = _confirmed_draft(sample, roles, summarise_parts)
    name = draft.target.name
    if draft.labels:
        target, labels = learn_classes(name, whole.columns[name], bool(sample.origin), notes)
        check_classes(name, labels)
        draft = Schema(draft.columns, target, labels)
    else:
        target = learn_column(draft.target, whole.columns[name], notes)
        draft = Schema(draft.columns, replace(target, n_missing=0))
    sampler = sampler_for(draft)
    assigned = AssignedRoles(sample, roles)
    codes = {
        c.name: Column(c.name, "category")
        for c in draft.columns
        if assigned.may_be_codes(c.name) and are_codes(c, whole.columns[c.name], sampler)
    }
    if codes:  # their levels take one more reading
        levels = summarise_parts(replace(draft, columns=tuple(codes.values()))).columns
        whole.columns |= {name: levels[name] for name in codes}
    columns = []
    for column in draft.columns:
        name = column.name
        summary = whole.columns[name]
        if name in codes:
            notes.append(code_note(name))
        columns.append(learn_column(codes.get(name, column), summary, notes, sampler))
        if not assigned.role_of[name]:
            notes += forms.stray_notes(name, summary.texts)
        if column.note == IDENTIFIER:
            notes += periods.identifier_notes(name, Distinct.of(sample.cells_of(name)))
    notes += identifier_notes(columns)
    return replace(draft, columns=tuple(columns))


def _confirmed_draft(
    sample: Table, roles: Roles, summarise_parts: Callable[[Schema], TableSummary]
) -> tuple[Schema, TableSummary]:
    """A draft that the summary of all the rows does not contradict, and that summary."""
    assigned = AssignedRoles(sample, roles)
    examples: dict[str, Table] = {}  # of the columns that are empty in the sample
    misfits: dict[str, list[Table]] = defaultdict(list)

    def revise(column: Column, whole: TableSummary) -> Column:
        name = column.name
        summary = whole.columns[name]
        role = assigned.role_of.get(name, "")
        if column.note == EMPTY and summary.examples:
            examples[name] = summary.example_rows(sample.origin)
            return learn_feature(examples[name], name, role, [], alone=assigned.alone).column
        if column.note == IDENTIFIER and summary.distinct_share(whole.rows) < 1:
            rows = examples.get(name, sample)
            used = learn_feature(rows, name, role, [], may_be_identifier=False).column
            # One repeat shows that numbers are no identifier, but an estimate cannot show one.
            is_certain = used.kind == "number" and len(summary.hashes) < _SKETCH_SIZE
            if is_certain or summary.distinct_share(whole.rows) < IDENTIFIER_SHARE:
                return used
        if summary.misfits:
            misfits[name] += summary.misfits
            rows = joined([*misfits[name], _only(examples.get(name, sample), name)], sample.origin)
            again = learn_feature(rows, name, role, [], alone=assigned.alone).column
            return column if again.form == column.form else again
        if summary.texts and name in assigned.role_of and not role:
            form, doubt = periods.find_periods(name, summary.texts)
            is_settled = name in misfits or is_categorical(sample, name)
            if form and not doubt and not is_settled:  # the sample had too few months to tell
                return Column(name, "date", form=form)
        if summary.units and not column.unit:  # the next reading refuses any other unit
            return replace(column, unit=min(summary.units))
        return column

    draft = learn(sample, roles, is_sample=True).schema
    while True:
        lenient = [
            replace(c, lenient=True) if c.form or assigned.role_of[c.name] == "numeric" else c
            for c in draft.columns
        ]
        whole = summarise_parts(replace(draft, columns=tuple(lenient)))
        target = revise(draft.target, whole)
        revised = Schema(tuple(revise(c, whole) for c in draft.columns), target, draft.labels)
        if draft.labels and assigned.task == "auto":  # the sample may have held only 0 and 1
            rows = whole.columns[target.name].example_rows(sample.origin)
            target, labels, _ = learn_target(rows, target.name, "auto", [])
            if not labels:
                revised = Schema(revised.columns, target)
        if revised == draft:
            return draft, whole
        draft = revised


def _only(sample: Table, name: str) -> Table:
    """One column of the sample, without the places of its rows."""
    return Table((name,), (sample.cells_of(name),), len(sample), format=sample.format)


def summarise(tables: Iterator[Table], draft: Schema, weight: str | None) -> TableSummary:
    """Summarise one part, which comes as a series of tables."""
    whole = TableSummary()
    for table in tables:
        rows = usable(table, draft, weight)
        whole.rows += len(rows)
        whole.left_out += len(table) - len(rows)
        if not draft.labels:  # as in memory, a row of no weight still shows how it is written
            _add_column(whole, table, draft.target)
        if not len(rows):
            continue
        for column in draft.columns:
            _add_column(whole, rows, column)
        if draft.labels:
            _add_column(whole, rows, draft.target, with_examples=True)
    return whole


def _add_column(
    whole: TableSummary, table: Table, column: Column, with_examples: bool = False
) -> None:
    if column.kind == "unused" and column.note not in (EMPTY, IDENTIFIER):
        return
    summary = whole.columns[column.name]
    name = table.find(column.name)
    if column.kind in ("number", "date"):
        parsed = parse_as(table, name, replace(column, zone=0))  # all the rows decide the zone
        summary.add(summarise_quantity(table, name, parsed))
        if column.form and (misfits := forms.misfits(parsed)).any():
            alone = replace(table, names=(column.name,), cells=(table.cells_of(name),))
            first = np.arange(len(table)) == misfits.argmax()
            summary.add(PartSummary(misfits=[alone.where(first)]))
        return
    distinct = Distinct.of(table.cells_of(name))
    if column.kind == "category":
        summary.add(summarise_category(table, name, distinct))
    if column.note == IDENTIFIER:
        hashes = pd.util.hash_array(np.array(list(filter(None, distinct.texts)), object))
        summary.add(PartSummary(int(distinct.missing_rows().sum()), hashes=hashes))
    if with_examples or column.note == EMPTY:
        summary.add(PartSummary(examples=_examples(table, name, distinct)))


def _examples(table: Table, name: str, distinct: Distinct) -> dict[str, Table]:
    """The first rows that hold each of a column's first texts, without the other columns."""
    codes = [code for code, text in enumerate(distinct.texts) if text][: MAX_CLASSES + 1]
    earlier_rows = pd.Series(distinct.codes).groupby(distinct.codes).cumcount().to_numpy()
    chosen = np.isin(distinct.codes, codes) & (earlier_rows < _EXAMPLE_ROWS)
    rows = replace(table, names=(name,), cells=(table.cells_of(name),)).where(chosen)
    return {str(distinct.texts[code]): rows for code in codes}


def sampled_rows(
    tables: Iterator[Table], schema: Schema, weight: str | None, start: int, total: int
) -> list[Table]:
    """A part's share of the rows whose targets tell spellings apart."""
    shares = []
    for table in tables:
        rows = usable(table, schema, weight)
        shares.append(rows.where(sampled(total, start, len(rows))))
        start += len(rows)
    return shares
