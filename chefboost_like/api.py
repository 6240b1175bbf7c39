"""`train`: from a table and options to a model and its rule folder."""

import os
from contextlib import ExitStack
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from chefboost_like.errors import OptionError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import TEXTBOOK_BELOW, Options, flag
from chefboost_like.rules.writing import writing_folder
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.options import Format
from chefboost_like.table.read.source import as_table, is_dask
from chefboost_like.trained import Model, load
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.defaults import make_plan
from chefboost_like.training.driver import train_model
from chefboost_like.training.features import choose_features, offers_features
from chefboost_like.training.preparation import prepare
from chefboost_like.training.rows import LocalRows, Rows
lazy from chefboost_like.cluster.rows import rows_on_cluster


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
    callback = callback or Callback()
    validates = validation is not None
    on_cluster = bool(cluster) or is_dask(data)
    if validates and (options.cv or options.time):
        other = "--cv" if options.cv else "--time"
        raise OptionError(
            f"{other} and --validation both choose the held-out rows. Give one of them."
        )
    if on_cluster and (options.method == "textbook" or options.max_rules):
        raise OptionError("A cluster cannot train by the textbook method, or with --max-rules.")
    if options.classic:
        options.refuse_in_classic(init=init is not None, cluster=on_cluster)
    earlier = None
    if init is not None:
        earlier = (init if isinstance(init, Model) else load(init)).ensemble
        options = _continuing(options, earlier)
    saved = earlier.schema if earlier else None

    with ExitStack() as stack:
        rows: Rows
        if on_cluster:
            rows = stack.enter_context(rows_on_cluster(data, options, format, saved, cluster))
            if options.method == "auto" and rows.count < TEXTBOOK_BELOW:
                rows.options = replace(rows.options, method="tuned")
        else:
            rows = LocalRows(data, options, format, saved)

        plan = make_plan(rows.data.schema, rows.count, rows.excerpt, rows.options, earlier)
        preparation = prepare(
            rows.excerpt, rows.count, rows.options, plan, validates=validates, continues=bool(saved)
        )
        plan = preparation.adapt(plan)
        if plan.derives_features and not earlier and offers_features(preparation.schema):
            sample = preparation.cleaned(rows.sample())
            preparation.schema = choose_features(sample, rows.count, plan)
        if validates:
            table = as_table(validation, format, preparation.schema)
            validation = encode_labelled(table, preparation.schema, weight=validation_weight)
        rows.load(plan, preparation, earlier, validation)
        callback.on_start(rows.title, rows.count, rows.data, plan)

        folder = None
        if out is not None:
            folder = stack.enter_context(writing_folder(Path(out), force=force))
        return Model(train_model(rows, plan, callback, folder), options.threads)


def _sort_settings(settings: dict[str, Any]) -> tuple[Options, Format]:
    options = {field.name for field in fields(Options)}
    formats = {field.name for field in fields(Format)}
    for name in settings.keys() - options - formats:
        near = get_close_matches(name, options | formats, n=1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise OptionError(f"{name!r} is not an option.{hint}")
    return (
        Options(**{name: settings[name] for name in options & settings.keys()}),
        Format(**{name: settings[name] for name in formats & settings.keys()}),
    )


def _continuing(options: Options, earlier: Ensemble) -> Options:
    """A continued model keeps its target, its columns' kinds and its loss."""
    past = earlier.history
    schema = earlier.schema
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
    added = (options.monotone or {}).items() - past.monotone.items()
    if added:
        raise OptionError(f"The saved trees were not grown with --monotone {':'.join(min(added))}.")
    loss = "squared" if schema.labels else past.loss
    return replace(options, loss=loss, quantile=past.quantile, monotone=past.monotone)
