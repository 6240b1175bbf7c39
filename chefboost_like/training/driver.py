"""One training run: try settings on held-out rows, then train on all rows."""

from dataclasses import replace

from chefboost_like.fit.base import Plan
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.rules.writing import FolderWriter
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.choosing import choose
from chefboost_like.training.clock import calendar_features
from chefboost_like.training.folds import Fold, describe
from chefboost_like.training.forecasting import describe_later, with_trend
from chefboost_like.training.loop import run_epochs
from chefboost_like.training.rows import Rows
from chefboost_like.training.tuning import tune
from chefboost_like.training.validation import Trial, cross_validate, error_of_constant


def train_model(
    rows: Rows, plan: Plan, callback: Callback, folder: FolderWriter | None
) -> Ensemble:
    """Train a model, or add to the one that the rows continue, and write it to the folder."""
    clock = plan.params.clock
    if clock is not None and plan.has_tables:
        calendar = calendar_features(rows.sample(), clock)
        plan = replace(plan, params=replace(plan.params, calendar=calendar))
    folds = rows.folds(plan)
    trial = _run_trials(rows, plan, folds, callback)
    plan = trial.plan
    held_out = trial.errors
    constant = plan.loss.reported([error_of_constant(rows, plan, folds)])[0] if held_out else None
    held_out_on = ""
    latest: list[Fold] = []  # for a second figure
    if rows.options.time:
        held_out_on = describe_later(rows, plan, folds)
    elif held_out:
        held_out_on = describe(folds, rows.preparation.together)
        latest = rows.later_folds()
    if latest:
        plan = with_trend(rows, plan, latest)

    history = History(
        method=plan.method,
        loss=plan.loss.name,
        learning_rate=plan.learning_rate,
        measure=plan.loss.measure,
        held_out_on=held_out_on,
        quantile=rows.options.quantile,
        monotone=dict(rows.options.monotone or {}),
        algorithm=plan.algorithm,
        table_share=plan.table_share,
        constant=constant,
        clock="" if clock is None else rows.data.schema.columns[clock].name,
        continues_trend=plan.continues_trend,
    )
    trees = list(rows.earlier.trees if rows.earlier else ())
    errors = []
    with rows.fitter(plan, None, callback) as fitter:
        model = Ensemble(rows.data.schema, plan.loss.link, tuple(trees), history, fitter.weights)
        if folder:
            folder.begin(model, len(trees) + fitter.epochs * fitter.trees_per_epoch)
        callback.on_training(model, folder)
        callback.on_stage("Training", fitter.epochs)
        for new_trees in run_epochs(fitter, folder):
            trees += new_trees
            errors.append(fitter.scores.mean_error())
            callback.on_epoch(fitter)
            callback.on_step()
        errors = _ending_at(errors, fitter.scores.mean_error(all_rows=True))

    if trial.table_epochs:
        tables = slice(trial.table_epochs)
        held_out[tables] = _resized(held_out[tables], fitter.table_epochs)
    elif held_out and not plan.is_boosting:
        held_out = _resized(held_out, len(errors))
    history = replace(
        history, training=plan.loss.reported(errors), held_out=plan.loss.reported(held_out)
    )
    model = replace(model, trees=tuple(trees), history=history)
    if latest and any(model.schema.columns[i].kind == "date" for i in model.used_columns):
        history = replace(
            history,
            held_out_on=describe(folds, rows.preparation.together, spread=True),
            latest=plan.loss.reported(cross_validate(rows, plan, latest, callback).errors)[-1],
            latest_on=describe_later(rows, plan, latest),
            latest_constant=plan.loss.reported([error_of_constant(rows, plan, latest)])[0],
        )
        model = replace(model, history=history)
    if folder:
        folder.finish(model)
    return model


def _run_trials(rows: Rows, plan: Plan, folds: list[Fold], callback: Callback) -> Trial:
    """The plan with all settings chosen, and its held-out errors if any rows were held out."""
    trial = Trial(plan, 0)
    if folds and plan.has_tables:
        trial = choose(rows, plan, folds, callback)
    elif folds and plan.needs_trial(rows.count):
        plan, errors = tune(rows, plan, folds, callback)
        trial = Trial(plan, 0, errors)
    if rows.validation or rows.options.cv or (rows.options.time and not trial.errors):
        # The user wants the error of just these settings.
        trial = cross_validate(rows, trial.plan, folds, callback)
    return trial


def _ending_at(sampled: list[float], final: float) -> list[float]:
    """A sample's errors after each epoch, scaled so that they end at the error of all rows."""
    scale = final / sampled[-1] if sampled[-1] else 1.0
    return [*(error * scale for error in sampled[:-1]), final]


def _resized(errors: list[float], epochs: int) -> list[float]:
    """A fold may fit more or fewer trees than the model. The last error is of all its trees."""
    padded = errors + errors[-1:] * epochs
    return [*padded[: epochs - 1], errors[-1]]
