"""Spends a budget of rules on trees alone, or on tables and then trees, whichever is better."""

from collections.abc import Callable

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import Plan
from chefboost_like.fit.budget.cuts import MAX_LEVELS
from chefboost_like.fit.budget.fitting import fit_trees
from chefboost_like.fit.budget.objective import robust_spread
from chefboost_like.fit.budget.scorecard import fit_scorecard
from chefboost_like.fit.histogram.binning import SAMPLE
from chefboost_like.fit.losses import Loss, Robust, weighted_quantile
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.tables.axes import make_axes
from chefboost_like.fit.tables.rows import LocatedRows, TableRows
from chefboost_like.table.dataset import Dataset, RowRange

_TABLE_SHARE = 0.75  # of the budget: the most that tables may take
# How many free parameters a rule is worth. A split is the best of very many, and a line is shrunk.
_PARAMETERS_PER_SPLIT = 2.0
_PARAMETERS_PER_LINE = 0.5


def fit_budget(data: Dataset, plan: Plan, on_rule: Callable[[], None]) -> list[Fitted]:
    """The best model found with at most `plan.max_rules` leaves and lines in all."""
    budget = plan.max_rules or 1
    trees = fit_trees(data, plan, budget, on_rule)
    if not plan.tries_tables:
        return trees
    tables = _fit_tables(data, plan, max(int(_TABLE_SHARE * budget), plan.loss.outputs))
    levels = sum(len(each.tree.members) for each in tables)
    if levels > MAX_LEVELS * budget or not any(each.tree.columns for each in tables):
        return trees
    left = budget - sum(len(each.tree.leaves) for each in tables)
    mixed = tables
    if left > plan.loss.outputs:
        mixed = tables + fit_trees(data, plan, left, earlier=_scores(tables, data, plan.loss))
    return min(trees, mixed, key=lambda fitted: _expected_error(fitted, data, plan))


def _fit_tables(data: Dataset, plan: Plan, max_rules: int) -> list[Fitted]:
    every_row = RowRange.whole(len(data))
    sample = data.take(every_row.sample(SAMPLE))
    located = LocatedRows(make_axes(sample, plan.orders), data.features, len(data))
    loss = plan.loss.for_newton(robust_spread(sample.target))
    scores = Scores(data.target, data.weight, loss, every_row)
    tables = fit_scorecard(TableRows(located, scores), plan.params, max_rules)
    return [Fitted(table) for table in tables.trees()]


def _scores(fitted: list[Fitted], data: Dataset, loss: Loss) -> Floats:
    scores = np.zeros((loss.outputs, len(data)))
    for each in fitted:
        scores[each.tree.output] += each.values(data)
    return scores


def _expected_error(fitted: list[Fitted], data: Dataset, plan: Plan) -> float:
    """The training error, plus what so many parameters take off it by chance, as in the AIC."""
    errors = plan.loss.errors(data.target, _scores(fitted, data, plan.loss))
    error = float(np.average(errors, weights=data.weight))
    per_parameter = 2 * error
    if plan.loss.name == "log":
        per_parameter = 1.0
    elif isinstance(plan.loss, Robust):  # a few wild rows may hold most of the mean
        per_parameter = 2 * weighted_quantile(errors, data.weight, 0.5)
    trees = [each.tree for each in fitted]
    splits = sum(len(tree.leaves) - 1 for tree in trees if not tree.is_table)
    lines = sum(len(tree.leaves) for tree in trees if tree.is_table)
    parameters = _PARAMETERS_PER_SPLIT * splits + _PARAMETERS_PER_LINE * lines
    return error + per_parameter * parameters * plan.params.rows_per_case / len(data)
