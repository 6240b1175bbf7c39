"""The default method's trials. They settle whether the rules multiply, and which trees pay."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.base import Plan
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.rows import Rows
from chefboost_like.training.validation import Trial, cross_validate

_SIZE_POWER = 0.0144  # twice the rules must buy 1% of the error
_PATIENCE = 12
_PATIENCE_SHARE = 4


def choose(rows: Rows, plan: Plan, folds: Sequence[Fold], callback: Callback) -> tuple[Plan, Trial]:
    losses = filter(None, (plan.loss, plan.multiplying))
    trials = [
        cross_validate(rows, replace(plan, method="tables", loss=loss), folds, callback)
        for loss in losses
    ]
    best = min(trials, key=lambda trial: _costs(trial)[0])
    if plan.method == "tables":
        return best.plan, best
    trial = cross_validate(rows, replace(plan, loss=best.plan.loss), folds, callback, _stops)
    trees = int(_costs(trial).argmin())
    if not trees:
        return best.plan, best
    del trial.errors[trial.table_epochs + trees :]
    return replace(trial.plan, epochs=trees), trial


def _costs(trial: Trial) -> Floats:
    """The error, made larger by the model's size, with no tree and then after each epoch."""
    first = trial.table_epochs - 1
    return np.array(trial.errors[first:]) * np.array(trial.rules[first:]) ** _SIZE_POWER


def _stops(trial: Trial) -> bool:
    costs = _costs(trial)
    best = int(costs.argmin())
    return len(costs) - best > _PATIENCE + best // _PATIENCE_SHARE
