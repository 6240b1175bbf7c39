"""What is settled about the rows before training: which belong together, and which are outliers.

It is settled on a few rows that do not depend on how the table is split into parts, and then
applied to each part.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chefboost_like.codegen.outline import iso_date
from chefboost_like.errors import OptionError
from chefboost_like.fit.base import Plan
from chefboost_like.options import Options, column_names
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.table.infer.derive import with_derived
from chefboost_like.table.infer.kinds import has_identifier_name
from chefboost_like.table.schema import Column, Schema
from chefboost_like.training.clock import date_bounds, likely_clock, named_clock, usual_dates
from chefboost_like.training.folds import Groups
from chefboost_like.training.outliers import extreme_rows, find_outliers
from chefboost_like.training.repeats import Repeats, find_repeats, sample_size
from chefboost_like.wording import counted, listed, quoted

_IDENTIFIER = "an identifier of the rows that are held out together"
_ROWS_PER_STRAY = 50  # a stray date that more rows have may mean something, such as "no end"

type Ranges = Mapping[str, tuple[float, float]]  # as in a schema


@dataclass(frozen=True)
class Excerpt:
    """The rows of a table, or of a part of one, on which the preparation is settled."""

    sample: Dataset  # at random, since copies often lie side by side
    extremes: Dataset  # with the lowest and the highest targets
    locations: list[str]  # of the extremes in their file
    ranges: Ranges  # of all the rows

    @classmethod
    def of(cls, data: Dataset, row_range: RowRange) -> Excerpt:
        own = data.features[: len(data.schema.columns)]
        size = sample_size(row_range.total, sum(len(values) > 0 for values in own))
        rows = np.arange(0) if data.schema.labels else extreme_rows(data.target)
        locations = [data.locate(row) for row in rows.tolist()]
        sample = data.take(row_range.random_sample(size))
        return cls(sample, data.take(rows), locations, _ranges(data))

    @classmethod
    def joined(cls, parts: Sequence[Excerpt]) -> Excerpt:
        return cls(
            end_to_end([part.sample for part in parts]),
            end_to_end([part.extremes for part in parts]),
            [location for part in parts for location in part.locations],
            _joined_ranges(part.ranges for part in parts),
        )


def _ranges(data: Dataset) -> Ranges:
    ranges = {}
    for column, cells in zip(data.schema.columns, data.features, strict=False):
        if column.kind in ("number", "date"):
            low = cells.min()
            high = cells.max()
            if not (np.isfinite(low) and np.isfinite(high)):  # most columns are spared this
                finite = cells[np.isfinite(cells)]
                low = finite.min(initial=math.inf)
                high = finite.max(initial=-math.inf)
            if low <= high:
                ranges[column.name] = (float(low) + 0.0, float(high) + 0.0)
    return ranges


def _joined_ranges(parts: Iterable[Ranges]) -> Ranges:
    joined: dict[str, tuple[float, float]] = {}
    for ranges in parts:
        for name, (low, high) in ranges.items():
            lowest, highest = joined.get(name, (low, high))
            joined[name] = (min(low, lowest), max(high, highest))
    return frozendict(sorted(joined.items()))


@dataclass
class Preparation:
    schema: Schema  # with the derived features, and without the columns that identify a group
    groups: Groups | None = None
    rows_per_case: float = 1.0  # how many rows repeat one observation, on average
    together: str = ""  # which rows are held out together, in words
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of the targets
    clock: int | None = None  # the column that says which rows are the later ones
    clock_bounds: tuple[float, float] | None = None  # beyond which its dates are read as missing
    seen_until: float = -math.inf  # the clock's last time in the model that is continued
    notes: list[str] = field(default_factory=list)

    def adapt(self, plan: Plan) -> Plan:
        return replace(
            plan,
            params=replace(plan.params, rows_per_case=self.rows_per_case, clock=self.clock),
            cautious=plan.cautious and replace(plan.cautious, rows_per_case=self.rows_per_case),
        )

    def apply(self, data: Dataset, first: int = 0) -> Dataset:
        """For consecutive rows of the table, from row number `first` on."""
        ranks = self.groups.ranks_of(data, first) if self.groups else None
        return with_derived(replace(self.cleaned(data), ranks=ranks), self.schema)

    def cleaned(self, data: Dataset) -> Dataset:
        """With its targets capped, and with no stray dates or columns that only name a group."""
        target = data.target.clip(*self.bounds) if self.bounds[1] < math.inf else data.target
        features = [
            np.empty(0) if column.kind == "unused" else values
            for column, values in zip(self.schema.features, data.features, strict=False)
        ]
        if self.clock is not None and self.clock_bounds:
            low, high = self.clock_bounds
            dates = features[self.clock]
            features[self.clock] = np.where((dates < low) | (dates > high), np.nan, dates)
        return replace(data, schema=self.schema, features=features, target=target)


def prepare(
    excerpt: Excerpt, rows: int, options: Options, plan: Plan, *, validates: bool, continues: bool
) -> Preparation:
    schema = excerpt.sample.schema
    preparation = Preparation(schema)
    _set_clock(preparation, excerpt.sample, options, continues)
    ranges = {**excerpt.ranges, **_handle_strays(preparation, excerpt, plan)}
    if schema.ranges or not continues:  # a model of format 1 has not kept its own
        preparation.schema = replace(schema, ranges=_joined_ranges([schema.ranges, ranges]))
    validates = validates or bool(options.time)  # in neither case do groups choose the folds
    holds_out = not validates and bool(options.cv or plan.needs_trial(rows))
    # --cv only measures, so what changes the model must not depend on it.
    adapts = plan.method == "budget" or plan.needs_trial(rows)
    if options.group:
        _group_as_asked(preparation, excerpt.sample, options, holds_out)
        # Held-out rows stop trees in time, but only this keeps tables from memorising the groups.
        repeats = find_repeats(excerpt.sample, rows) if plan.has_tables else None
        preparation.rows_per_case = repeats.rows_per_case if repeats else 1.0
    elif options.hold_out == "auto" and (holds_out or adapts):
        repeats = find_repeats(excerpt.sample, rows)
        if repeats and holds_out:
            _group_repeats(preparation, excerpt.sample, repeats)
        if repeats and adapts and (not validates or plan.has_tables or plan.method == "budget"):
            preparation.rows_per_case = repeats.rows_per_case
            if not (continues or validates):
                _drop_identifiers(preparation, repeats, options)
    if plan.loss.name in ("squared", "poisson") and not preparation.schema.labels:
        caps = plan.method in ("auto", "tables", "tuned", "budget") and options.outliers == "cap"
        _handle_outliers(preparation, excerpt, rows, caps)
    return preparation


def _set_clock(
    preparation: Preparation, sample: Dataset, options: Options, continues: bool
) -> None:
    clock = named_clock(sample.schema, options.time) if options.time else likely_clock(sample)
    if clock is None:
        return
    preparation.clock = clock
    column = sample.schema.columns[clock]
    if continues:
        _, preparation.seen_until = sample.schema.ranges.get(column.name, (0, math.inf))
    if options.time and np.isnan(sample.features[clock]).any():
        preparation.notes.append(
            f"Rows in which {quoted(column.name)} is missing are learnt from, and never held out."
        )


def _handle_strays(preparation: Preparation, excerpt: Excerpt, plan: Plan) -> Ranges:
    """Name the clock's stray dates. If it has any, this returns its range without them."""
    if preparation.clock is None:
        return {}
    column = preparation.schema.columns[preparation.clock]
    dates = excerpt.sample.features[preparation.clock]
    if column.kind != "date" or np.isnan(dates).all():
        return {}
    first, last = usual_dates(dates)
    low, high = date_bounds(first, last)
    strays = [iso_date(end) for end in excerpt.ranges[column.name] if not low <= end <= high]
    if not strays:
        return {}
    note = (
        f"Column {quoted(column.name)} has dates far from all others, such as "
        f"{' and '.join(strays)}. The others lie from {iso_date(first)} to {iso_date(last)}."
    )
    count = np.count_nonzero((dates < low) | (dates > high))
    if plan.derives_features and count <= max(len(dates) // _ROWS_PER_STRAY, 1):
        preparation.clock_bounds = (low, high)
        note += " Training reads the far ones as missing."
    else:
        note += " They are kept, and may hide a trend. If they stand for no date, empty them."
    preparation.notes.append(note)
    return {column.name: (first, last)}


def _group_as_asked(
    preparation: Preparation, sample: Dataset, options: Options, holds_out: bool
) -> None:
    if not holds_out:
        return
    groups = Groups.of(sample)
    needed = options.cv or 2
    if groups.count < needed:
        raise OptionError(
            f"--group {options.group} makes {counted(groups.count, 'group')}, but {needed} are "
            "needed to hold some out."
        )
    preparation.groups = groups
    preparation.together = f"the rows of each {quoted(options.group)}"


def _group_repeats(preparation: Preparation, sample: Dataset, repeats: Repeats) -> None:
    if repeats.are_copies:
        finding = "Many rows are copies of each other. Copies"
        preparation.together = "copies"
    else:
        names = listed([sample.schema.columns[index].name for index in repeats.key], 6)
        finding = f"Rows that match in {names} have much the same target, as one entity has. They"
        preparation.together = "the rows of each entity"
    preparation.groups = Groups.of(sample, repeats.key)
    preparation.notes.append(
        f"{finding} are held out together, so the held-out error is that of new cases. "
        "If new rows will repeat the known ones, add --hold-out rows."
    )


def _drop_identifiers(preparation: Preparation, repeats: Repeats, options: Options) -> None:
    """No rule on them could carry over to a new group."""
    columns = list(preparation.schema.columns)
    names = [column.name for column in columns]
    asked_for = (*options.categorical, *options.numeric, *(options.monotone or ()))
    kept = match_names(column_names(asked_for, names), names).values()
    for index in repeats.identifiers:
        column = columns[index]
        is_label = column.kind == "category" or has_identifier_name(column.name)
        if is_label and column.name not in kept:
            columns[index] = Column(column.name, "unused", note=_IDENTIFIER)
            preparation.notes.append(
                f"Column {quoted(column.name)} is not used: it identifies a case that is repeated "
                "in several rows. Name it with --categorical or --numeric to use it."
            )
    preparation.schema = replace(preparation.schema, columns=tuple(columns))


def _handle_outliers(preparation: Preparation, excerpt: Excerpt, rows: int, caps: bool) -> None:
    outliers = find_outliers(excerpt.extremes, excerpt.sample, rows)
    if not outliers:
        return
    targets = excerpt.extremes.target
    found = "; ".join(f"{excerpt.locations[row]}: {targets[row]:.10g}" for row in outliers.rows)
    note = (
        f"The target is far from all others in {counted(len(outliers.rows), 'row')} ({found}). "
        f"The others lie from {outliers.low:.4g} to {outliers.high:.4g}."
    )
    if caps:
        preparation.bounds = (outliers.low, outliers.high)
        note += " Training, and the errors that it reports, cap it there. To keep it, add "
        note += "--outliers keep."
    preparation.notes.append(note)
