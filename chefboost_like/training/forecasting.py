"""What later rows say of a model that saw only earlier ones.

They give its error as a forecast, and settle whether a trend is continued. Under --time they also
settle which tables are kept.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.codegen.outline import iso_date, short
from chefboost_like.fit.base import Plan
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.rows import Rows
from chefboost_like.training.validation import cross_validate
from chefboost_like.wording import counted, quoted

_LEAST_GAIN = 0.02  # of the error, that must be saved by a trend, or by leaving a table out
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
    if not (plan.has_tables and rows.tables(plan, None).trend):
        return level
    rules = sum(tree.n_rules for tree in rows.tables(plan, None).trees(continues_trend=True))
    if rules > (plan.max_rules or rules):
        return level
    continued = replace(plan, continues_trend=True)
    to_beat = _error_of_tables(rows, level, folds) * (1 - _LEAST_GAIN)
    return continued if _error_of_tables(rows, continued, folds) < to_beat else level


def without_harmful_tables(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> Plan:
    """The plan, less the columns, features and pairs whose effects later rows contradict.

    The time column's own table always stays.
    """
    tried: set[frozenset[int | None]] = {frozenset([plan.params.clock])}
    for _ in range(_MOST_REFITS):
        error = _error_of_tables(rows, plan, folds)
        harms = _harms(rows, plan, folds)
        suspects = [each for each in harms if harms[each] > _LEAST_GAIN and each not in tried]
        if not suspects:
            break
        worst = max(suspects, key=harms.__getitem__)
        tried.add(worst)
        params = replace(plan.params, left_out=plan.params.left_out | {worst})
        without = with_trend(rows, replace(plan, params=params), folds)
        if _error_of_tables(rows, without, folds) < error * (1 - _LEAST_GAIN):
            plan = without
    return plan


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
    """This fits nothing that the rows have kept."""
    alone = replace(plan, method="tables", table_share=1.0)
    return cross_validate(rows, alone, folds, Callback()).errors[-1]
