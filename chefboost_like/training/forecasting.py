"""What later rows say of a model that saw only earlier ones.

They give its error as a forecast, and settle whether a trend is continued. Under --time they also
settle which tables are kept.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.codegen.outline import iso_date, short
from chefboost_like.fit.base import Plan
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.rows import Rows
from chefboost_like.training.validation import cross_validate
from chefboost_like.wording import counted, quoted
lazy from chefboost_like.model.lookup import table_values

_LEAST_GAIN = 0.02  # of the error, that a trend or a change of tables must save
_FAR_WORSE = 2.0  # times a level's error with no trend
_LEAST_LEVEL_ROWS = 5  # with fewer, chance could do that
_MOST_CONTRADICTING = 0.08  # of the later rows: one shop in twelve
_MOST_REFITS = 6  # of the tables, each without one more of them


def describe_later(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> str:
    """Which rows some folds by time hold out."""
    count = 0
    for fold in folds:
        with rows.scores(plan, fold) as scores:
            count += scores.count_measured()
    period = folds[0].period
    assert period
    column = rows.data.schema.columns[period.column]
    is_date = column.kind == "date"
    start = column.with_clock(iso_date(period.start)) if is_date else short(period.start)
    which = f"the latest {counted(count, 'row')} by {quoted(column.name)}, from {start} on"
    if len(folds) > 1:
        return f"{which}, in {len(folds)} folds that each learnt only from earlier rows"
    return which


def with_trend(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> Plan:
    """The plan, set to continue a trend if all rows show one, and later rows bear it out."""
    level = replace(plan, continues_trend=False)
    if not plan.has_tables:
        return level
    final = rows.tables(plan, None)
    if not (final.of_clock and any(final.of_clock.steady_rises())):
        return level
    rules = sum(tree.n_rules for tree in final.trees(continues_trend=True))
    if plan.max_rules and rules > plan.max_rules:
        return level
    best = _better(rows, level, replace(plan, continues_trend=True), folds)
    return level if best is level or _some_levels_contradict(rows, plan, folds[-1]) else best


def _some_levels_contradict(rows: Rows, plan: Plan, fold: Fold) -> bool:
    """Whether the trend makes the error on later rows far worse for some shops, say."""
    assert fold.period
    sample = rows.sample()
    later = sample.take(np.flatnonzero(fold.period.split(sample.features)[1]))

    def errors(continues_trend: bool) -> Floats:
        scores = np.zeros((plan.loss.outputs, len(later)))
        if rows.earlier:
            scores = rows.earlier.scores(later.features, len(later), plan.threads)
        for tree in rows.tables(plan, fold).trees(continues_trend=continues_trend):
            scores[tree.output] += table_values(tree, later.features, len(later))
        return plan.loss.errors(later.target, scores)

    excess = errors(continues_trend=True) - _FAR_WORSE * errors(continues_trend=False)
    for column, codes in zip(later.schema.columns, later.features, strict=False):
        if column.kind == "category":
            _, levels, counts = np.unique(codes, return_inverse=True, return_counts=True)
            contradicts = (np.bincount(levels, excess) > 0) & (counts >= _LEAST_LEVEL_ROWS)
            if counts[contradicts].sum() >= _MOST_CONTRADICTING * len(later):
                return True
    return False


def with_lasting_tables(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> Plan:
    """The plan, less the columns, features and pairs whose effects later rows contradict.

    The clock's own table always stays. Its pairs, and trees that split on it, mostly hold passing
    effects, which a forecast would keep for ever. So trees may not, and the pairs stay only if
    later rows clearly gain by them.
    """
    clock = plan.params.clock
    assert clock is not None
    tried = {frozenset([clock])}
    plan = with_trend(rows, _without(plan, tried), folds)
    others = set(range(len(rows.data.schema.features))) - {clock}
    plan = _better(rows, _without(plan, {frozenset([clock, x]) for x in others}), plan, folds)
    for _ in range(_MOST_REFITS):
        harms = _harms(rows, plan, folds)
        suspects = [each for each in harms if harms[each] > _LEAST_GAIN and each not in tried]
        if not suspects:
            break
        worst = max(suspects, key=harms.__getitem__)
        tried.add(worst)
        plan = _better(rows, plan, _without(plan, {worst}), folds)
    return with_trend(rows, plan, folds)


def _without(plan: Plan, tables: set[frozenset[int]]) -> Plan:
    return replace(plan, params=replace(plan.params, left_out=plan.params.left_out | tables))


def _better(rows: Rows, usual: Plan, rival: Plan, folds: Sequence[Fold]) -> Plan:
    """The usual plan, unless the rival's tables clearly do better."""
    to_beat = _error_of_tables(rows, usual, folds) * (1 - _LEAST_GAIN)
    return rival if _error_of_tables(rows, rival, folds) < to_beat else usual


def _harms(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> dict[frozenset[int], float]:
    """For each table's columns, the share of the error that goes if the table is only taken off."""
    total = 0.0
    savings: dict[frozenset[int], float] = {}
    outputs = range(plan.loss.outputs)
    for fold in folds:
        fitted = rows.tables(plan, fold)
        with rows.scores(plan, fold) as scores:
            add = rows.table_rows(fold, scores).add_table
            for tree in fitted.trees(continues_trend=plan.continues_trend):
                add(tree)
            error = scores.error()[0]
            total += error
            for table in fitted.tables:
                for output in outputs:
                    add(table.tree(output, -1.0, 0.0))
                savings[table.columns] = savings.get(table.columns, 0.0) + error - scores.error()[0]
                for output in outputs:
                    add(table.tree(output, 1.0, 0.0))
    return {columns: saving / (total or np.inf) for columns, saving in savings.items()}


def _error_of_tables(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> float:
    alone = replace(plan, method="tables", table_share=1.0)
    return cross_validate(rows, alone, folds, Callback()).errors[-1]
