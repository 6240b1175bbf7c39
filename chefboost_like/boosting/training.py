"""A whole run: try on held-out rows, settle the rate and the epochs, then train on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.boosting.loop import Gauge, ImportBack
from chefboost_like.boosting.plan import MAX_EPOCHS, P, Plan, weighted
from chefboost_like.boosting.stopping import deal_folds, enough_epochs, trial
from chefboost_like.boosting.watcher import Watcher
from chefboost_like.boosting.workshop import Workshop
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import Tree
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset

# Given a model with no new trees yet, and how many it will have in all: the way through files.
Publisher: TypeAlias = Callable[[Ensemble, int], ImportBack]

GAUGED_ROWS = 10_000  # the training error of a larger table is measured on this many rows
_TRIAL_ROWS = 15_000  # folds are run until about this many rows have been held out
_CANNOT_OVERFIT = 100_000  # rows from which a given number of epochs needs no trial
_FOLDS = 6


@dataclass(frozen=True)
class _Course:
    """What the trial settled."""

    rate: float
    epochs: int
    held_out: tuple[float, ...] = ()
    held_out_on: str = ""


def boost(
    data: Dataset,
    options: Options,
    plan: Plan,
    watcher: Watcher,
    *,
    validation: Dataset | None = None,
    earlier: Ensemble | None = None,
    publisher: Publisher | None = None,
) -> Ensemble:
    """Train a model, or continue an `earlier` one. Without a publisher no file is involved."""
    data = weighted(data, options, plan.method)
    shop = Workshop(data, plan, earlier, len(data.target))
    if validation:
        course = _validate(shop, weighted(validation, options, plan.method), earlier, watcher)
    else:
        course = _cross_validate(shop, options, watcher)

    loss, trees = plan.loss, earlier.trees if earlier else ()
    history = History(plan.method, loss.name, course.rate, loss.measure, quantile=options.quantile)
    history = replace(history, monotone=dict(options.monotone or {}))
    model = Ensemble(data.schema, loss.link, trees, history)
    import_back = publisher(model, len(trees) + course.epochs * loss.outputs) if publisher else None
    grown, errors = _final_run(shop, course, import_back, watcher)
    history = replace(
        history, training=errors, held_out=course.held_out, held_out_on=course.held_out_on
    )
    return replace(model, trees=trees + grown, history=history)


def _validate(shop: Workshop, rows: Dataset, earlier: Ensemble | None, watcher: Watcher) -> _Course:
    """A trial on the user's own held-out rows. The final run repeats it exactly."""
    known, plan = len(shop.data.target), shop.plan
    both = Workshop(_joined(shop.data, rows), plan, earlier, known)
    learns = np.arange(len(both.data.target)) < known
    errors = _try(both, [learns], watcher, may_stop=not plan.epochs)
    epochs = plan.epochs or enough_epochs(errors)
    return _Course(plan.rate, epochs, _reported(plan, errors[:epochs]), "the validation rows")


def _cross_validate(shop: Workshop, options: Options, watcher: Watcher) -> _Course:
    plan, rows = shop.plan, len(shop.data.target)
    finds_rate = plan.method == "tuned" and not options.learning_rate and rows < _CANNOT_OVERFIT
    if rows == 1 or (plan.epochs and not (options.cv or finds_rate)):
        return _Course(plan.rate, plan.epochs or 1)

    folds = deal_folds(shop.data, options.cv or min(_FOLDS, rows), plan.seed)
    share = 1 / len(folds)
    if not options.cv:
        folds = folds[: min(P["folds"], max(1, round(_TRIAL_ROWS / rows)))]
    errors = _try(shop, folds, watcher, may_stop=finds_rate or not plan.epochs)
    where = f"{share:.0%} of the rows" if len(folds) == 1 else f"{len(folds)} folds of the rows"
    if plan.epochs and not finds_rate:
        return _Course(plan.rate, plan.epochs, _reported(plan, errors), where)
    tried = enough_epochs(errors) if not plan.epochs else int(errors.argmin()) + 1
    # More rows bear more epochs before they are overfitted.
    wanted = round(tried / (1 - share) ** P["stretch"])
    epochs, rate = plan.epochs or min(wanted, MAX_EPOCHS), plan.rate
    if wanted < epochs:  # go the same distance in more, shorter steps
        rate = float(f"{rate * wanted / epochs:.2g}")
    return _Course(rate, epochs, _reported(plan, errors[:tried]), where)


def _try(shop: Workshop, folds: list[Flags], watcher: Watcher, *, may_stop: bool) -> Floats:
    epochs = shop.plan.epochs or MAX_EPOCHS
    watcher.stage("Trying on held-out rows", epochs)
    return trial(shop, folds, epochs, watcher, may_stop=may_stop)


def _final_run(
    shop: Workshop, course: _Course, import_back: ImportBack | None, watcher: Watcher
) -> tuple[tuple[Tree, ...], tuple[float, ...]]:
    """The trees, and the training error after each epoch."""
    rows, trees, errors = len(shop.data.target), [], []
    watcher.stage("Training", course.epochs)
    with shop.booster(np.ones(rows, np.bool_)) as booster:
        scores = booster.slate.scores
        gauged = np.linspace(0, rows - 1, min(rows, GAUGED_ROWS)).round().astype(np.intp)
        gauge = Gauge(shop.data, shop.plan, booster, gauged)

        def keep(tree: Tree) -> None:
            trees.append(tree)
            watcher.grown(tree, getattr(booster.grower, "working", None))

        for _ in range(course.epochs):
            booster.epoch(course.rate, import_back, keep)
            errors.append(gauge.read())
            watcher.epoch(scores)
            watcher.tick()
    return tuple(trees), _reported(shop.plan, np.array(errors))


def _reported(plan: Plan, errors: Floats) -> tuple[float, ...]:
    return tuple(float(f"{plan.loss.report(error):.7g}") for error in errors.tolist())


def _joined(first: Dataset, second: Dataset) -> Dataset:
    features = [np.concatenate(pair) for pair in zip(first.features, second.features, strict=True)]
    weight = None
    if first.weight is not None or second.weight is not None:
        parts = (first, second)
        weight = np.concatenate(
            [np.ones(len(p.target)) if p.weight is None else p.weight for p in parts]
        )
    target = np.concatenate([first.target, second.target])
    return replace(first, features=features, target=target, weight=weight)
