"""A whole run: try on held-out rows, settle the plan, then train on all rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from chefboost_like.fit.boosting import ImportBack
from chefboost_like.fit.scores import ending_at
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import Tree
from chefboost_like.options import Options
from chefboost_like.table.schema import Schema
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.defaults import Plan
from chefboost_like.training.early_stopping import run_trial, settle
from chefboost_like.training.folds import VALIDATION, choose_folds, describe
from chefboost_like.training.workshop import Workshop

# Given a model with no new trees yet, and how many it will have in all: the way through files.
type Publisher = Callable[[Ensemble, int], ImportBack]


def boost(
    shop: Workshop,
    schema: Schema,
    options: Options,
    plan: Plan,
    callback: Callback,
    *,
    validates: bool = False,
    earlier: tuple[Tree, ...] = (),
    publisher: Publisher | None = None,
) -> Ensemble:
    """Train a model, or add to the `earlier` trees. Without a publisher no file is involved."""
    folds = [VALIDATION] if validates else choose_folds(shop.rows, options.cv, plan.groups)
    errors: Iterable[float] = ()
    if folds and plan.needs_trial(shop.rows):
        plan, errors = settle(shop, plan, folds, callback)
    epochs, loss = plan.epochs or 1, plan.loss
    if validates or options.cv:  # the user wants the error of just these settings
        errors = run_trial(shop, plan, folds, callback, may_stop=False).errors
    held_out = loss.reported(errors)
    history = History(
        plan.method,
        loss.name,
        plan.rate,
        loss.measure,
        held_out=held_out,
        held_out_on=describe(folds, plan.together) if held_out else "",
        quantile=options.quantile,
        monotone=dict(options.monotone or {}),
    )
    model = Ensemble(schema, loss.link, earlier, history)
    import_back = publisher(model, len(earlier) + epochs * loss.outputs) if publisher else None
    trees, errors = _final_run(shop, plan, epochs, import_back, callback)
    history = replace(history, training=loss.reported(errors))
    return replace(model, trees=(*earlier, *trees), history=history)


def _final_run(
    shop: Workshop, plan: Plan, epochs: int, import_back: ImportBack | None, callback: Callback
) -> tuple[list[Tree], list[float]]:
    """The trees, and the training error after each epoch."""
    trees, errors = [], []
    callback.stage("Training", epochs)
    with shop.booster(plan, None) as booster:

        def keep(tree: Tree) -> None:
            trees.append(tree)
            callback.grown(tree, booster)

        for _ in range(epochs):
            booster.epoch(import_back, keep)
            total, mass = booster.sheet.error()
            errors.append(total / mass)
            callback.epoch(booster)
            callback.tick()
        total, mass = booster.sheet.error(all_rows=True)
    return trees, ending_at(errors, total / mass)
