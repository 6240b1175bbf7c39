"""A whole run: try on held-out rows, settle the plan, then train on all rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from chefboost_like.boosting.folds import VALIDATION, choose_folds, describe
from chefboost_like.boosting.loop import ImportBack
from chefboost_like.boosting.plan import Plan
from chefboost_like.boosting.sheet import ending_at
from chefboost_like.boosting.stopping import run_trial, settle
from chefboost_like.boosting.watcher import Watcher
from chefboost_like.boosting.workshop import Workshop
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import Tree
from chefboost_like.options import Options
from chefboost_like.table.schema import Schema

# Given a model with no new trees yet, and how many it will have in all: the way through files.
type Publisher = Callable[[Ensemble, int], ImportBack]


def boost(
    shop: Workshop,
    schema: Schema,
    options: Options,
    plan: Plan,
    watcher: Watcher,
    *,
    validates: bool = False,
    earlier: tuple[Tree, ...] = (),
    publisher: Publisher | None = None,
) -> Ensemble:
    """Train a model, or add to the `earlier` trees. Without a publisher no file is involved."""
    folds = [VALIDATION] if validates else choose_folds(shop.rows, options.cv, plan.groups)
    errors: Iterable[float] = ()
    if folds and plan.needs_trial(shop.rows):
        plan, errors = settle(shop, plan, folds, watcher)
    epochs, loss = plan.epochs or 1, plan.loss
    if validates or options.cv:  # the user wants the error of just these settings
        errors = run_trial(shop, plan, folds, watcher, may_stop=False).errors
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
    trees, errors = _final_run(shop, plan, epochs, import_back, watcher)
    history = replace(history, training=loss.reported(errors))
    return replace(model, trees=(*earlier, *trees), history=history)


def _final_run(
    shop: Workshop, plan: Plan, epochs: int, import_back: ImportBack | None, watcher: Watcher
) -> tuple[list[Tree], list[float]]:
    """The trees, and the training error after each epoch."""
    trees, errors = [], []
    watcher.stage("Training", epochs)
    with shop.booster(plan, None) as booster:

        def keep(tree: Tree) -> None:
            trees.append(tree)
            watcher.grown(tree, booster)

        for _ in range(epochs):
            booster.epoch(import_back, keep)
            total, mass = booster.sheet.error()
            errors.append(total / mass)
            watcher.epoch(booster)
            watcher.tick()
        total, mass = booster.sheet.error(all_rows=True)
    return trees, ending_at(errors, total / mass)
