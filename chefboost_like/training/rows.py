"""The training rows, and the fitter that each method needs on them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, cast

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError
from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.fit.boosting import BoostingFitter, Grower
from chefboost_like.fit.classic.ensembles import fit_classic
from chefboost_like.fit.ordered import as_ranks
from chefboost_like.fit.prefitted import Fitted, PrefittedFitter
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.textbook_grower import TextbookGrower
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options, column_names
from chefboost_like.table.dataset import Dataset, RowRange, end_to_end
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.infer.learn import identifier_notes, learn
from chefboost_like.table.infer.widen import widen
from chefboost_like.table.options import Format, Roles
from chefboost_like.table.read.source import as_table
from chefboost_like.table.schema import GROUP, WEIGHT, Schema, column_in_role
from chefboost_like.table.table import Table
from chefboost_like.threads import usable_threads
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import (
    VALIDATION,
    Fold,
    choose_folds,
    fold_numbers,
    folds_by_time,
)
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.weights import weighted
from chefboost_like.wording import quoted

# These load Numba, which takes longer than a whole textbook run.
lazy from chefboost_like.fit.budget.choosing import fit_budget
lazy from chefboost_like.fit.budget.objective import robust_spread
lazy from chefboost_like.fit.budget.scorecard import fit_scorecard
lazy from chefboost_like.fit.histogram.binning import SAMPLE, Binned, bin_table
lazy from chefboost_like.fit.histogram.crossing import with_crossings
lazy from chefboost_like.fit.histogram.grower import HistogramGrower
lazy from chefboost_like.fit.tables.axes import Axes, make_axes
lazy from chefboost_like.fit.tables.fitter import TablesFirstFitter
lazy from chefboost_like.fit.tables.fitting import Tables, fit_tables
lazy from chefboost_like.fit.tables.rows import LocatedRows, TableRows
lazy from chefboost_like.training.trend_limits import ready_for_trend

_CELLS_FOR_THREADS = 20_000  # with fewer, threads would mostly wait for their turn in Python


class Rows(ABC):
    """All that training needs to know of a table, whether it is in memory or on a cluster."""

    title: str
    count: int
    options: Options  # with the weight and group columns of a model that is continued
    data: Dataset  # on a cluster, only a sample
    excerpt: Excerpt
    threads = 1  # how many folds are best run at once

    def load(
        self,
        plan: Plan,
        preparation: Preparation,
        earlier: Ensemble | None,
        validation: Dataset | None,
    ) -> None:
        """Get ready to fit. `earlier` is a model to continue."""
        self.preparation = preparation
        columns = zip(self.data.schema.columns, preparation.schema.columns, strict=True)
        outdated = identifier_notes([old for old, new in columns if new.kind == "text"])
        self.data = preparation.apply(self.data)
        self.data.notes[:] = [note for note in self.data.notes if note not in outdated]
        self.data.notes.extend([*preparation.notes, *(validation.notes if validation else ())])
        # The table may have more levels than the earlier model knew.
        self.earlier = earlier and replace(earlier, schema=self.data.schema)
        self.validation = validation and weighted(validation, self.options, plan)
        self._fitted_tables: dict[tuple[object, ...], Tables] = {}
        self._own_axes: dict[Fold, Axes] = {}
        self._plan = plan

    def sample(self) -> Dataset:
        """The same rows, whether the table is in memory or on a cluster."""
        if len(self.data) <= SAMPLE:
            return self.data
        return self.data.take(RowRange.whole(self.count).sample(SAMPLE))

    @abstractmethod
    def scores(self, plan: Plan, fold: Fold | None) -> AbstractContextManager[Scores]:
        """New scores for all rows, in which those of the fold are held out."""

    @abstractmethod
    def grower(self, plan: Plan, fold: Fold | None, scores: Scores, threaded: bool) -> Grower:
        """A grower of trees on those scores."""

    @abstractmethod
    def table_rows(self, fold: Fold | None, scores: Scores) -> TableRows:
        """The passes that tables make over those scores."""

    @contextmanager
    def fitter(
        self, plan: Plan, fold: Fold | None, callback: Callback, *, threaded: bool = True
    ) -> Iterator[Fitter]:
        """A new fitter that learns from all rows but those of the fold."""
        tables = []
        if plan.has_tables:
            tables = self.tables(plan, fold).trees(plan.table_share, plan.continues_trend)
        with ExitStack() as stack:
            scores = stack.enter_context(self.scores(plan, fold))
            fitter: Fitter | None = None
            if plan.is_boosting:
                grower = stack.enter_context(closing(self.grower(plan, fold, scores, threaded)))
                continues = bool(self.earlier or tables)
                fitter = BoostingFitter(plan, scores, grower, continues=continues)
            if not fitter or tables:
                fitter = TablesFirstFitter(tables, self.table_rows(fold, scores), fitter)
            yield fitter

    def tables(self, plan: Plan, fold: Fold | None) -> Tables:
        """They are fitted once for each fold and link, whatever trees are tried after them."""
        fold = None if fold == VALIDATION else fold
        key = (fold, plan.loss.link, plan.params.left_out)
        if key not in self._fitted_tables:
            spread = robust_spread(self.excerpt.sample.target)
            newton = replace(plan, loss=plan.loss.for_newton(spread))
            with self.scores(newton, fold) as scores:
                rows = self.table_rows(fold, scores)
                if plan.max_rules:
                    tables = fit_scorecard(rows, plan.params, plan.max_rules)
                else:
                    tables = fit_tables(rows, plan.params, continues=bool(self.earlier))
            if tables.of_clock:
                tables = ready_for_trend(
                    tables, self._earlier_sample(fold), plan.loss, self.earlier
                )
            self._fitted_tables[key] = tables
        return self._fitted_tables[key]

    def _earlier_sample(self, fold: Fold | None) -> Dataset:
        """The sample, less the rows that a fold by time must not see."""
        sample = self.sample()
        if not (fold and fold.period):
            return sample
        is_training, _ = fold.period.split(sample.features)
        return sample.take(np.flatnonzero(is_training))

    def own_axes(self, fold: Fold | None) -> Axes | None:
        """A fold by time has knots only among its earlier rows, as the final model has."""
        if not (fold and fold.period and self._plan.has_tables):
            return None
        if fold not in self._own_axes:
            self._own_axes[fold] = make_axes(self._earlier_sample(fold), self._plan.orders)
        return self._own_axes[fold]

    def later_folds(self, asked: int | None = None) -> list[Fold]:
        """There are none with no clock, or if a model that is continued has seen their times."""
        clock = self.preparation.clock
        folds = [] if clock is None else folds_by_time(self.sample(), clock, asked)
        if self.options.time and not folds:
            raise OptionError(
                f"--time needs at least {(asked or 1) + 1} different values in "
                f"{quoted(self.options.time)}, to hold out the later ones."
            )
        seen_until = self.preparation.seen_until
        if all(fold.period and fold.period.start > seen_until for fold in folds):
            return folds
        if self.options.time:
            raise OptionError(
                "--time holds out the latest rows, but the model of --init may have seen rows as "
                "late as those. Give it more new rows, or train a new model."
            )
        return []

    def folds(self, plan: Plan) -> list[Fold]:
        if self.options.time:
            return self.later_folds(self.options.cv)
        if self.validation:
            return [VALIDATION]
        groups = self.preparation.groups
        n_groups = groups.count if groups else None
        return choose_folds(self.count, self.options.cv, n_groups, for_tables=plan.has_tables)

    def seed(self, plan: Plan, fold: Fold | None) -> list[int]:
        earlier_trees = len(self.earlier.trees) if self.earlier else 0
        return [plan.seed, earlier_trees, fold.number if fold else 0]


class LocalRows(Rows):
    """A table in this process's memory."""

    def __init__(self, source: Any, options: Options, format: Format, saved: Schema | None) -> None:
        """`saved` is the schema of a model to continue."""
        table = as_table(source, format, saved)
        if saved:
            options = with_saved_roles(options, saved, table)
            schema = widen(saved, table.without_totals(), options.weight)
            self.data = encode_labelled(table, schema, weight=options.weight, group=options.group)
        else:
            self.data = learn(table, roles_of(options, table), format)
        self.title = table.title
        self.count = len(self.data)
        self.options = options
        self.excerpt = Excerpt.of(self.data, RowRange.whole(self.count))

    def load(
        self,
        plan: Plan,
        preparation: Preparation,
        earlier: Ensemble | None,
        validation: Dataset | None,
    ) -> None:
        super().load(plan, preparation, earlier, validation)
        data = weighted(self.data, self.options, plan)
        if (
            plan.method in ("auto", "tuned")
            and self.count * len(data.features) > _CELLS_FOR_THREADS
        ):
            self.threads = usable_threads(plan.threads)
        self._training = _FitData(data, self.count, plan, self.earlier)
        if self.validation:
            both = end_to_end([data, self.validation])
            self._validating = _FitData(both, self.count, plan, self.earlier)
        self._fold_numbers = cache(lambda count: fold_numbers(data, count, plan.seed))
        self._fitted_on_all: list[Fitted] = []

    @contextmanager
    def scores(self, plan: Plan, fold: Fold | None) -> Iterator[Scores]:
        source = self._source(fold)
        data = source.data
        is_training = None
        is_measured = None
        if fold == VALIDATION:
            is_training = np.arange(len(data)) < self.count
        elif fold and fold.period:
            is_training, is_measured = fold.period.split(data.features)
        elif fold:
            is_training = self._fold_numbers(fold.count) != fold.number
        row_range = RowRange(0, len(data), self.count)
        yield Scores(
            data.target, data.weight, plan.loss, row_range, is_training, source.start, is_measured
        )

    def grower(self, plan: Plan, fold: Fold | None, scores: Scores, threaded: bool) -> Grower:
        source = self._source(fold)
        seed = self.seed(plan, fold)
        if plan.method == "textbook":
            return TextbookGrower(as_ranks(source.data, plan.orders), scores, plan.params, seed)
        threads = self.threads if threaded else 1
        return HistogramGrower(source.binned, scores, plan.params, seed, threads)

    def table_rows(self, fold: Fold | None, scores: Scores) -> TableRows:
        source = self._source(fold)
        axes = self.own_axes(fold)
        if axes is None:
            return TableRows(source.located, scores)
        return TableRows(LocatedRows(axes, source.data.features, self.count), scores)

    @contextmanager
    def fitter(
        self, plan: Plan, fold: Fold | None, callback: Callback, *, threaded: bool = True
    ) -> Iterator[Fitter]:
        if plan.is_boosting or plan.has_tables:
            with super().fitter(plan, fold, callback, threaded=threaded) as fitter:
                yield fitter
        else:
            with self.scores(plan, fold) as scores:
                fitted = self._fit_at_once(plan, fold, scores, callback)
                yield PrefittedFitter(fitted, self._source(fold).data, scores)

    def _source(self, fold: Fold | None) -> _FitData:
        return self._validating if fold == VALIDATION else self._training

    def _fit_at_once(
        self, plan: Plan, fold: Fold | None, scores: Scores, callback: Callback
    ) -> list[Fitted]:
        data = self._training.data
        if fold and fold != VALIDATION:
            data = data.take(np.flatnonzero(scores.is_training))
            return _fit(data, plan, f"Fold {fold.number + 1} of {fold.count}", callback)
        if not self._fitted_on_all:  # validation rows measure the very trees of the final run
            self._fitted_on_all = _fit(data, plan, "Fitting", callback)
        return self._fitted_on_all


def _fit(data: Dataset, plan: Plan, stage: str, callback: Callback) -> list[Fitted]:
    callback.on_stage(stage, plan.max_rules or plan.epochs or 1)
    if plan.max_rules:
        return fit_budget(data, plan, callback.on_step)
    return fit_classic(data, plan, callback.on_step, traces=callback.traces)


class _FitData:
    """A table and what all fits on it share. Any rows after the first `count` are held out."""

    def __init__(self, data: Dataset, count: int, plan: Plan, earlier: Ensemble | None) -> None:
        self.data = data
        self._count = count
        self._plan = plan
        self.start: Floats | None = None  # the scores of the model that is continued
        if earlier:
            self.start = earlier.scores(data.features, len(data), plan.threads)

    @cached_property
    def binned(self) -> Binned:
        data = as_ranks(self.data, self._plan.orders)
        threads = usable_threads(self._plan.threads)
        binned = bin_table(data.schema.features, data.features, len(data), self._count, threads)
        return with_crossings(binned, data, RowRange.whole(self._count).sample(SAMPLE))

    @cached_property
    def located(self) -> LocatedRows:
        sample = self.data.take(RowRange.whole(self._count).sample(SAMPLE))
        axes = make_axes(sample, self._plan.orders)
        return LocatedRows(axes, self.data.features, len(self.data))


def with_saved_roles(options: Options, saved: Schema, table: Table) -> Options:
    """The options, with the saved model's weight and group columns where the table has them."""
    weight = options.weight or column_in_role(WEIGHT, saved, table.names)
    group = options.group
    if not group and options.hold_out == "auto":
        group = column_in_role(GROUP, saved, table.names)
    return replace(options, weight=weight, group=group)


def roles_of(options: Options, table: Table) -> Roles:
    return Roles(
        target=options.target,
        task=cast(Any, options.task),
        weight=options.weight,
        group=options.group,
        categorical=column_names(options.categorical, table.names),
        numeric=column_names(options.numeric, table.names),
        ignore=column_names(options.ignore, table.names),
        monotone=list(options.monotone or ()),
    )
