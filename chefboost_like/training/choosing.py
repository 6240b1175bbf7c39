"""The default method's trials. They settle whether the rules multiply, and which trees pay.

A trial's *cost* is its held-out error, made larger by the model's size. The least cost wins.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import MAX_EPOCHS, Plan
from chefboost_like.threads import parallel_map
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import VALIDATION, Fold
from chefboost_like.training.forecasting import with_lasting_tables
from chefboost_like.training.rows import Rows
from chefboost_like.training.tuning import MOST_RULES
from chefboost_like.training.validation import Trial, cross_validate, error_of_constant

_SIZE_POWER = 0.0144  # twice the rules must buy 1% of the error
_BASE_RULES = 100  # are added to every size, since a few pages more or less matter little
_HOPEFUL_POWER = _SIZE_POWER / 2  # a trial goes on at this price, as slow gains may yet add up
_EPOCHS_PER_ROW = 2  # at most; more would only trace the rows
_ROWS_FOR_THREADS = 10_000  # with fewer, fitting tables is mostly Python, and threads would wait
# Near 0, any rule can take 1% off an error. So tables need no trees if they leave only this share
# of a constant's error, and trees earn nothing for an error below it, or below the log loss here.
_SURE_SHARE = 0.025
_EXACT_SHARE = 1e-14  # the same for amounts, where one huge effect must not hide the rest
_SURE_LOG_LOSS = 0.004  # where the right class has 99.6%
_MANY_LEVELS = 100  # from so many on, a category that gets no table is kept from the trees too
_PATIENCE = 12  # epochs with no gain before a trial stops
_PATIENCE_SHARE = 5  # and one more for each so many up to the best

# Whole tables leave trees nothing to learn from the levels that they have memorised. So tables
# keep only a share of their effects when trees follow.
_SHARE = 0.5
# Where trees gain much, columns do not add up. Tables of few rows then give a wild amount for
# the odd row, too seldom for held-out rows to show it. So there they keep less.
_SMALL_SHARE = 0.15
_SLOW_RATE = 0.1  # there the trees do most of the work, and twice as many gain 2 to 6%
_STEADY_ROWS = 5000
_FIRST_LEAVES = 12  # small trees are tried first, since they are enough for most noisy tables
_FIRST_EPOCHS = 50
_MUCH = 0.05  # of the cost

# So few rows cannot show that a long model is better. They get a few trees at a high rate.
_TINY_ROWS = 100
_TINY_MARGIN = 0.15  # of the cost; chance alone often gives less
_TINY_FILES = 8
_TINY_LEAVES = 6
_TINY_RATE = 0.7


def choose(rows: Rows, plan: Plan, folds: Sequence[Fold], callback: Callback) -> Trial:
    """The trial that won, up to its best epoch, with the plan for all the rows."""
    is_log = plan.loss.name == "log"
    enough = error_of_constant(rows, plan, folds) * (_SURE_SHARE if is_log else _EXACT_SHARE)
    trials = _Trials(rows, folds, callback, min(enough, _SURE_LOG_LOSS) if is_log else enough)
    losses = filter(None, (plan.loss, plan.multiplying))
    plans = [replace(plan, method="tables", loss=loss) for loss in losses]
    if rows.options.time:
        callback.on_stage("Trying tables on later rows", 1)
        plans = [with_lasting_tables(rows, each, folds) for each in plans]
    else:
        _fit_tables_ahead(rows, plans, folds, callback)
    alone = list(map(trials.run, plans))
    alone.sort(key=trials.cost)
    if plan.method == "tables" or alone[0].errors[-1] <= enough:
        return alone[0]
    epochs = min(_EPOCHS_PER_ROW * rows.count, MAX_EPOCHS)
    plan = replace(alone[0].plan, method=plan.method, epochs=epochs)
    plan = _without_idle_columns(rows, plan, folds)
    if rows.count <= _TINY_ROWS:
        plan = _for_tiny_table(rows, plan)
        tried = [trials.run(plan)] if plan.epochs else []
        to_beat = trials.cost(alone[0]) * (1 - _TINY_MARGIN)
        with_trees = [trial for trial in tried if trials.cost(trial) < to_beat]
    else:
        with_trees = _with_trees(trials, replace(plan, table_share=_SHARE), alone)
    best = min([alone[0], *with_trees], key=trials.cost)
    if best is alone[0]:
        return best
    trees = int(trials.costs(best).argmin()) + 1
    end = best.table_epochs + trees
    epochs = round(trees / (1 - folds[0].share))  # more rows take longer to overfit
    plan = replace(best.plan, epochs=min(epochs, plan.epochs or epochs))
    return Trial(plan, best.table_epochs, best.errors[:end], best.rules[:end])


class _Trials:
    def __init__(
        self, rows: Rows, folds: Sequence[Fold], callback: Callback, negligible: float
    ) -> None:
        self._negligible = negligible
        self.rows = rows
        self._folds = folds
        self._callback = callback

    def run(self, plan: Plan) -> Trial:
        return cross_validate(self.rows, plan, self._folds, self._callback, self._stops)

    def costs(self, trial: Trial, power: float = _SIZE_POWER) -> Floats:
        """After each epoch of trees, or with no trees after the last table."""
        first = min(trial.table_epochs, len(trial.errors) - 1)
        sizes = np.array(trial.rules[first:]) + min(_BASE_RULES, self.rows.count)
        return np.maximum(trial.errors[first:], self._negligible) * sizes**power

    def cost(self, trial: Trial) -> float:
        return float(self.costs(trial).min())

    def has_settled(self, trial: Trial) -> bool:
        costs = self.costs(trial, _HOPEFUL_POWER)
        best = int(costs.argmin())
        return len(costs) - best > _PATIENCE + best // _PATIENCE_SHARE

    def _stops(self, trial: Trial) -> bool:
        return self.has_settled(trial) or trial.rules[-1] > MOST_RULES


def _fit_tables_ahead(
    rows: Rows, plans: list[Plan], folds: Sequence[Fold], callback: Callback
) -> None:
    """The rows keep them. If the link is known, the final tables can be fitted at the same time."""
    fits: list[tuple[Plan, Fold | None]] = [*product(plans, folds)]
    if len(plans) == 1 and folds[0] != VALIDATION:
        fits.append((plans[0], None))

    def fit(plan_and_fold: tuple[Plan, Fold | None]) -> None:
        rows.tables(*plan_and_fold)
        callback.on_step()

    callback.on_stage("Fitting tables", len(fits))
    parallel_map(fit, fits, rows.threads if rows.count >= _ROWS_FOR_THREADS else 1)


def _without_idle_columns(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> Plan:
    """Leave out each category of many levels that no table uses.

    Where some rows are far noisier than others, trees would take its chance differences for real.
    """
    columns = enumerate(rows.data.schema.columns)
    idle = {index for index, column in columns if len(column.levels) >= _MANY_LEVELS}
    for fold in folds if idle else ():
        for table in rows.tables(plan, fold).trees():
            idle -= set(table.columns)
    left_out = plan.params.left_out | {frozenset([index]) for index in idle}
    return replace(plan, params=replace(plan.params, left_out=left_out))


def _with_trees(trials: _Trials, plan: Plan, alone: list[Trial]) -> list[Trial]:
    """Small trees first, and larger ones only if there seems to be more to learn."""
    leaves = trials.rows.options.max_leaves or min(plan.params.max_leaves, _FIRST_LEAVES)
    small_trees = replace(plan.params, max_leaves=leaves)
    first = trials.run(replace(plan, params=small_trees, epochs=_FIRST_EPOCHS))
    gains_much = trials.cost(first) < trials.cost(alone[0]) * (1 - _MUCH)
    if gains_much and trials.rows.count < _STEADY_ROWS and not trials.rows.data.schema.labels:
        rate = _SLOW_RATE if plan.rate_is_free else plan.learning_rate
        plans = (replace(each.plan, method=plan.method, epochs=plan.epochs) for each in alone)
        return [trials.run(replace(x, table_share=_SMALL_SHARE, learning_rate=rate)) for x in plans]
    if gains_much or not trials.has_settled(first):
        return [first, trials.run(plan)]
    return [first]


def _for_tiny_table(rows: Rows, plan: Plan) -> Plan:
    """As many epochs of trees as fit in a few files with the tables, which may be none."""
    epochs = max((_TINY_FILES - len(rows.tables(plan, None).trees())) // plan.loss.outputs, 0)
    leaves = rows.options.max_leaves or min(plan.params.max_leaves, _TINY_LEAVES)
    params = replace(plan.params, max_leaves=leaves, shrink_rows=0.0)
    rate = _TINY_RATE if plan.rate_is_free else plan.learning_rate
    return replace(plan, params=params, learning_rate=rate, epochs=epochs)
