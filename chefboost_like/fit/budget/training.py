"""A whole run within a budget of rules: fit, measure, and pass the trees through their files."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError
from chefboost_like.fit.budget.finishing import Finished
from chefboost_like.fit.budget.fitting import fit_trees
from chefboost_like.fit.losses import Loss
from chefboost_like.fit.ordered import as_levels, as_ranks
from chefboost_like.fit.scores import GAUGED_ROWS, ending_at
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset, RowRange
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.defaults import Plan
from chefboost_like.training.driver import Publisher
from chefboost_like.training.folds import VALIDATION, choose_folds, describe, fold_tables


def fit_budget(
    rows: Dataset,
    held_out: Dataset | None,
    options: Options,
    plan: Plan,
    callback: Callback,
    publisher: Publisher | None,
) -> Ensemble:
    """The best model found with at most `plan.max_rules` leaves in all."""
    loss = plan.loss
    if (plan.max_rules or 0) < loss.outputs:
        raise OptionError(
            f"--max-rules must be at least {loss.outputs}: each class needs a rule of its own."
        )
    # The budget limits the trees' size well enough, unless the user says otherwise.
    plan = replace(plan, params=replace(plan.params, max_leaves=options.max_leaves or sys.maxsize))
    finished = _fit(rows, plan, callback, "Training")
    trees = [one.tree for one in finished]
    history = History(
        "budget",
        loss.name,
        1.0,
        loss.measure,
        quantile=options.quantile,
        monotone=dict(options.monotone or {}),
    )
    if held_out is not None or options.cv:
        folds = choose_folds(len(rows), options.cv) if options.cv else [VALIDATION]
        trials = [(trees, held_out)] if held_out else _trials(rows, plan, len(folds), callback)
        curves = [_errors(*trial, loss, len(trees) // loss.outputs) for trial in trials]
        history = replace(
            history, held_out=_mean(plan, curves), held_out_on=describe(folds, plan.together)
        )
    model = Ensemble(rows.schema, loss.link, (), history)
    if publisher:
        import_back = publisher(model, len(trees))
        trees = [import_back(one.tree, one.rows, one.leaves) for one in finished]
    gauged = rows.take(RowRange.whole(len(rows)).sample(GAUGED_ROWS))
    sampled, mass = _errors(trees, gauged, loss, len(trees) // loss.outputs)
    scores = replace(model, trees=tuple(trees)).scores(rows.features, len(rows), plan.threads)
    final = float(np.average(loss.errors(rows.target, scores), weights=rows.weight))
    training = loss.reported(ending_at((sampled / mass).tolist(), final))
    return replace(model, trees=tuple(trees), history=replace(history, training=training))


def _fit(data: Dataset, plan: Plan, callback: Callback, stage: str) -> list[Finished]:
    budget, shown = plan.max_rules or 1, 0

    def progress(rules: int) -> None:
        nonlocal shown
        while shown < min(rules, budget):
            shown += 1
            callback.tick()

    callback.stage(stage, budget)
    fitted = fit_trees(as_ranks(data, plan.orders), plan, budget, progress)
    return [replace(one, tree=as_levels(one.tree, plan.orders)) for one in fitted]


def _trials(
    data: Dataset, plan: Plan, count: int, callback: Callback
) -> Iterator[tuple[list[Tree], Dataset]]:
    """For each fold, the trees that the other rows give, and the fold's rows."""
    for name, known, unknown in fold_tables(data, count, plan.seed):
        yield [one.tree for one in _fit(known, plan, callback, name)], unknown


def _errors(trees: Sequence[Tree], data: Dataset, loss: Loss, epochs: int) -> tuple[Floats, float]:
    """The summed error after each of so many epochs, and the rows' total weight.

    A fold may have more or fewer trees than the model, so the last epoch takes all that are left.
    """
    weight = np.ones(len(data)) if data.weight is None else data.weight
    scores, totals = np.zeros((loss.outputs, len(data))), np.empty(epochs)
    for epoch in range(epochs):
        stop = (epoch + 1) * loss.outputs if epoch + 1 < epochs else None
        if some := trees[epoch * loss.outputs : stop]:
            scores += Walker(some).scores(data.features, len(data), loss.outputs)
        totals[epoch] = (loss.errors(data.target, scores) * weight).sum()
    return totals, float(weight.sum())


def _mean(plan: Plan, curves: list[tuple[Floats, float]]) -> tuple[float, ...]:
    totals, masses = zip(*curves, strict=True)
    return plan.loss.reported(np.sum(totals, axis=0) / sum(masses))
