"""From a table and options to a model and its rule folder."""

import os
from contextlib import ExitStack
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from chefboost_like.errors import OptionError
from chefboost_like.fit.boosting import ImportBack
from chefboost_like.fit.classic.recipe import Recipe, make_recipe
from chefboost_like.fit.classic.training import fit_classic
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options, flag
from chefboost_like.rules.writing import FolderWriter, writing_folder
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.options import Format
from chefboost_like.table.read.source import as_table, is_dask
from chefboost_like.trained import Model, load
from chefboost_like.training.callbacks import Callback, NoteLogger
from chefboost_like.training.defaults import Plan, make_plan
from chefboost_like.training.driver import Publisher, boost
from chefboost_like.training.preparation import Preparation, prepare
from chefboost_like.training.rows import Source, cluster_source, local_source
from chefboost_like.training.weights import weighted


def train(
    data: Any,
    target: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    validation: Any = None,
    validation_weight: str | None = None,
    init: Model | str | os.PathLike[str] | None = None,
    cluster: str | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Model:
    """Train on a DataFrame or a file. `settings` are the command's options, such as `epochs`.

    With `out`, each tree is written there as a rule file and imported back; `force` overwrites
    edited files. Without it nothing is written, and the numbers are the same.
    `validation` gives the held-out rows, and `validation_weight` their column of weights, if that
    is not `weight`. `init` is a model to add more trees to.
    `cluster` is "local" or a Dask scheduler's address; a Dask DataFrame uses the current client.
    """
    options, format = _sort_settings({**settings, "target": target})
    if validation is not None and options.cv:
        raise OptionError("--cv and --validation both choose the held-out rows. Give one of them.")
    if options.classic:
        options.refuse_in_classic(init=init is not None, cluster=cluster or is_dask(data))
    callback = callback or NoteLogger()
    earlier = None if init is None else (init if isinstance(init, Model) else load(init)).ensemble
    options = _continuing(options, earlier) if earlier else options
    saved = earlier.schema if earlier else None
    with ExitStack() as stack:
        if cluster or is_dask(data):
            options = _for_cluster(options)
            source = stack.enter_context(cluster_source(data, options, format, saved, cluster))
        else:
            source = local_source(data, options, format, saved)
        options = source.options
        planner = make_recipe if options.classic else make_plan
        plan = planner(source.data.schema, source.rows, source.excerpt.extremes.target, options)
        preparation = prepare(
            source.excerpt,
            source.rows,
            options,
            plan,
            validates=validation is not None,
            continues=earlier is not None,
        )
        plan = preparation.adapt(plan)
        source = replace(source, data=preparation.apply(source.data))
        source.data.notes.extend(preparation.notes)
        callback.read(source.title, source.rows, source.data)
        held_out = None
        if validation is not None:
            held_out = _held_out(validation, format, source.data, validation_weight)
            held_out = _weighted(held_out, options, plan)
        callback.planned(plan)
        draft = None if out is None else stack.enter_context(writing_folder(Path(out), force=force))
        publisher = partial(_publish, draft, source.data, callback) if draft else None
        model = _fit(source, preparation, held_out, earlier, options, plan, callback, publisher)
        if draft:
            draft.finish(model)
    return Model(model, options.threads)


def _fit(
    source: Source,
    preparation: Preparation,
    held_out: Dataset | None,
    earlier: Ensemble | None,
    options: Options,
    plan: Plan,
    callback: Callback,
    publisher: Publisher | None,
) -> Ensemble:
    if isinstance(plan, Recipe):
        rows = _weighted(source.data, options, plan)
        return fit_classic(rows, held_out, options.cv, plan, callback, publisher)
    if options.max_rules:
        from chefboost_like.fit.budget.training import fit_budget

        rows = _weighted(source.data, options, plan)
        return fit_budget(rows, held_out, options, plan, callback, publisher)
    schema = source.data.schema  # it may have more levels than the earlier model's
    earlier = earlier and replace(earlier, schema=schema)
    return boost(
        source.workshop(source.data, preparation, plan, earlier, held_out),
        schema,
        options,
        plan,
        callback,
        validates=held_out is not None,
        earlier=earlier.trees if earlier else (),
        publisher=publisher,
    )


def _weighted(rows: Dataset, options: Options, plan: Plan) -> Dataset:
    return weighted(rows, options, "textbook" if options.classic else plan.method)


def _publish(
    draft: FolderWriter, rows: Dataset, callback: Callback, model: Ensemble, total: int
) -> ImportBack:
    draft.begin(model, total)
    callback.writing_folder(model, draft.attach)
    return partial(draft.through_file, rows)


def _for_cluster(options: Options) -> Options:
    if options.method == "textbook" or options.max_rules:
        raise OptionError("A cluster trains by the tuned method only, and without --max-rules.")
    return replace(options, method="tuned")


def _sort_settings(settings: dict[str, Any]) -> tuple[Options, Format]:
    options, formats = ({f.name for f in fields(group)} for group in (Options, Format))
    for name in settings.keys() - options - formats:
        near = get_close_matches(name, options | formats, n=1)
        raise OptionError(
            f"{name!r} is not an option." + "".join(f" Did you mean {n!r}?" for n in near)
        )
    return (
        Options(**{name: settings[name] for name in options & settings.keys()}),
        Format(**{name: settings[name] for name in formats & settings.keys()}),
    )


def _held_out(source: Any, format: Format, rows: Dataset, weight: str | None) -> Dataset:
    held_out = encode_labelled(as_table(source, format, rows.schema), rows.schema, weight=weight)
    rows.notes.extend(held_out.notes)
    return held_out


def _continuing(options: Options, earlier: Ensemble) -> Options:
    """A continued model keeps its target, its columns' kinds and its loss."""
    past, schema = earlier.history, earlier.schema
    if earlier.weights:
        raise OptionError("--init continues gradient boosting, not a tree, a forest or AdaBoost.")
    if options.max_rules:
        raise OptionError("--max-rules fits all its rules together, so it cannot go with --init.")
    clashes = {
        "target": options.target and not match_names([options.target], [schema.target.name]),
        "task": options.task not in ("auto", schema.task),
        "loss": options.loss not in ("squared", past.loss),
        "quantile": options.quantile not in (0.5, past.quantile),
        "categorical": options.categorical,
        "numeric": options.numeric,
        "ignore": options.ignore,
    }
    for name in filter(clashes.get, clashes):
        raise OptionError(
            f"{flag(name)} cannot change when training continues: the saved model settles the "
            "target, the loss and how columns are read. Leave it out."
        )
    if added := (options.monotone or {}).items() - past.monotone.items():
        raise OptionError(f"The saved trees were not grown with --monotone {':'.join(min(added))}.")
    loss = "squared" if schema.labels else past.loss
    return replace(options, loss=loss, quantile=past.quantile, monotone=past.monotone)
