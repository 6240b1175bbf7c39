"""Fitting, predicting and evaluating."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from chefboost_like.api import train
from chefboost_like.Chefboost.config import completed, settings
from chefboost_like.Chefboost.files import FOLDER, POSITION, as_dict, own_advice
from chefboost_like.Chefboost.metrics import metrics
from chefboost_like.errors import TableError
from chefboost_like.fit.classic.algorithms import title
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.schema import Schema
from chefboost_like.training.callbacks import NoteKeeper
from chefboost_like.wording import counted, listed

_TARGET = "Decision"


def fit(
    df: pd.DataFrame,
    config: Mapping[str, Any] | None = None,
    target_label: str = _TARGET,
    validation_df: pd.DataFrame | None = None,
    silent: bool = False,
) -> dict[str, Any]:
    """Train, write the rule files in outputs/rules, and evaluate.

    The result has `trees`, `alphas`, `config` and `evaluation`, and also `target_position` and
    this package's own `model`.
    """
    _check_target(df, target_label)
    numeric = _holds_numbers(df[target_label].dtype)
    kinds = df.dtypes.drop(target_label)
    config = completed(config, numeric=numeric)
    if config["enableAdaboost"] and numeric and (df[target_label].dropna() % 1).any():
        raise TableError(
            f"AdaBoost is for classes, but {target_label!r} holds fractions. Use enableGBM."
        )
    # A column is what its dtype says, even if it looks like an identifier or a date.
    options: dict[str, Any] = settings(config, numeric=numeric) | {
        "categorical": [name for name, kind in kinds.items() if types.is_string_dtype(kind)],
        "numeric": [name for name, kind in kinds.items() if _holds_numbers(kind)],
    }
    keeper = NoteKeeper()
    with own_advice():
        trained = train(df, target_label, out=FOLDER, callback=keeper, **options)
    position = list(df.columns).index(target_label)
    model = as_dict(trained, FOLDER, {"config": config, "evaluation": {}, POSITION: position})
    if not silent:
        print(*keeper.notes, _summary(trained.ensemble), sep="\n")
    for task, rows in (("train", df), ("validation", validation_df)):
        if rows is not None:
            model["evaluation"][task] = evaluate(model, rows, target_label, task, silent)
    return model


def predict(model: Mapping[str, Any], param: Any) -> Any:
    """The label or amount for one row: a list in the columns' order, a dict or a Series."""
    trained = model["model"]
    if isinstance(param, str | bytes) or getattr(param, "ndim", 1) != 1:
        raise TableError(
            f"predict takes one row as a list, a dict or a Series, not this "
            f"{type(param).__name__}. For a table, call model['model'].predict(df)."
        )
    if hasattr(param, "keys") and not _is_unnamed(param, trained.schema):
        row: Any = dict(param)
    else:
        row = list(param)
        if len(row) == len(trained.schema.columns) + 1:  # a whole row of the training frame
            del row[model[POSITION]]
    return trained.predict([row]).tolist()[0]


def evaluate(
    model: Mapping[str, Any],
    df: pd.DataFrame,
    target_label: str = _TARGET,
    task: str = "test",
    silent: bool = False,
) -> dict[str, Any]:
    """ChefBoost's measures on rows that include the target. `task` names them when printed."""
    trained = model["model"]
    name = trained.schema.target.name
    own = [column for column in getattr(df, "columns", ()) if str(column) == name]
    if not (own and target_label == _TARGET):
        _check_target(df, target_label)
        truth = df[target_label]
        df = df.drop(columns=own)
        df[name] = truth
    with own_advice():
        found = metrics(trained.ensemble, trained.read(df))
    if not silent:
        print(f"On the {task} set:")
        for key, value in found.items():
            print(f"  {key}: {value.tolist() if isinstance(value, np.ndarray) else value}")
    return found


def _summary(model: Ensemble) -> str:
    schema = model.schema
    past = model.history
    files = counted(len(model.trees), "rule file")
    holds = f"{len(schema.labels)} classes" if schema.labels else "numbers"
    method = title(past.method, past.algorithm) if past.algorithm else "gradient boosting"
    return f"{schema.target.name!r} holds {holds}. Method: {method}. Wrote {files} in {FOLDER}."


def _is_unnamed(row: Any, schema: Schema) -> bool:
    """Whether a Series is only numbered from 0, though the model's columns have other names."""
    is_numbered = isinstance(row, pd.Series) and row.index.equals(pd.RangeIndex(len(row)))
    return is_numbered and not all(column.name.isdigit() for column in schema.columns)


def _holds_numbers(kind: Any) -> bool:
    return bool(types.is_numeric_dtype(kind) and not types.is_bool_dtype(kind))


def _check_target(df: pd.DataFrame, name: str) -> None:
    if not isinstance(df, pd.DataFrame):
        raise TableError(f"df must be a pandas DataFrame, not {type(df).__name__}.")
    if list(df.columns).count(name) != 1:
        raise TableError(
            f"target_label must name one column, but it is {name!r} and the columns are "
            f"{listed(list(df.columns), 20)}."
        )
