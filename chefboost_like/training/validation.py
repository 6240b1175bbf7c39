"""Measures a plan on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from chefboost_like.fit.base import Fitter, Plan
from chefboost_like.threads import parallel_map
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.loop import run_epochs
from chefboost_like.training.rows import Rows

_STRIDE = 16  # epochs that several folds run between looks at their joint error
_LEVELS_PER_RULE = 12  # so many listed levels take the room of one rule


@dataclass(frozen=True)
class Trial:
    plan: Plan
    table_epochs: int  # the first so many epochs are tables
    errors: list[float] = field(default_factory=list)  # the held-out error after each epoch
    rules: list[float] = field(default_factory=list)  # the size of the model by then


def cross_validate(
    rows: Rows,
    plan: Plan,
    folds: Sequence[Fold],
    callback: Callback,
    stops: Callable[[Trial], bool] | None = None,
) -> Trial:
    """Train without each fold, and measure on it. The folds advance and stop together."""
    is_single = len(folds) == 1
    with ExitStack() as stack:
        fitters = [
            stack.enter_context(rows.fitter(plan, fold, callback, threaded=is_single))
            for fold in folds
        ]
        trial = Trial(plan, max(fitter.table_epochs for fitter in fitters))
        tree_epochs = max(fitter.epochs - fitter.table_epochs for fitter in fitters)
        runs = [_measured_epochs(fitter, trial.table_epochs, tree_epochs) for fitter in fitters]
        advance = partial(_next_epochs, 1 if is_single else _STRIDE)
        epochs = trial.table_epochs + tree_epochs
        callback.on_stage("Trying on held-out rows", epochs)
        while len(trial.errors) < epochs:
            measured = parallel_map(advance, runs, min(rows.threads, len(folds)))
            for total, weight, rules in np.sum(measured, axis=0).tolist():
                trial.errors.append(total / weight)
                trial.rules.append(rules / len(folds))
                callback.on_step()
            if stops and len(trial.errors) > trial.table_epochs and stops(trial):
                break
    return trial


def error_of_constant(rows: Rows, plan: Plan, folds: Sequence[Fold]) -> float:
    """The held-out error of giving every row the same prediction."""
    sums = np.zeros(2)
    for fold in folds:
        with rows.scores(plan, fold) as scores:
            for output, constant in enumerate(scores.best_constants()):
                scores.fill(output, constant)
            sums += scores.error()
    return float(sums[0] / sums[1])


type _Measures = tuple[float, float, float]  # summed error, summed weight, and rules so far


def _measured_epochs(fitter: Fitter, table_epochs: int, tree_epochs: int) -> Iterator[_Measures]:
    """A fitter that has fewer epochs of either kind keeps its last error."""
    run = run_epochs(fitter)
    rules = 0.0
    for epoch in range(table_epochs + tree_epochs):
        is_waiting = fitter.table_epochs <= epoch < table_epochs
        for tree in [] if is_waiting else next(run, []):
            rules += (len(tree.nodes) + 1) / 2 + len(tree.members) / _LEVELS_PER_RULE
        yield *fitter.scores.error(), rules


def _next_epochs(count: int, run: Iterator[_Measures]) -> list[_Measures]:
    return list(islice(run, count))
