"""Fitting, predicting and evaluating."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from chefboost_like.Chefboost.config import completed, settings
from chefboost_like.Chefboost.files import FOLDER, as_dict, own_advice
from chefboost_like.Chefboost.metrics import metrics
from chefboost_like.errors import TableError
from chefboost_like.run import train
from chefboost_like.table.encode import encode_labelled
from chefboost_like.table.wording import counted, listed


def fit(
    df: pd.DataFrame,
    config: Mapping[str, Any] | None = None,
    target_label: str = "Decision",
    validation_df: pd.DataFrame | None = None,
    silent: bool = False,
) -> dict[str, Any]:
    """Train, write the rule files in outputs/rules, and evaluate.

    The result has `trees`, `alphas`, `config` and `evaluation`, and this package's own `model`.
    """
    _check_target(df, target_label)
    kind = df[target_label].dtype
    numeric = types.is_numeric_dtype(kind) and not types.is_bool_dtype(kind)
    config = completed(config, numeric=numeric)
    texts = [
        n for n, kind in df.dtypes.items() if types.is_string_dtype(kind) and n != target_label
    ]
    options = settings(config, numeric=numeric)
    with own_advice():
        trained = train(df, target_label, out=FOLDER, categorical=texts, **options)
    model = as_dict(trained, FOLDER, config, {})
    if not silent:
        files = counted(len(model["trees"]), "rule file")
        print(f"Algorithm: {config['algorithm']}. Wrote {files} in {FOLDER}.")
    for task, rows in (("train", df), ("validation", validation_df)):
        if rows is not None:
            model["evaluation"][task] = evaluate(model, rows, target_label, task, silent)
    return model


def predict(model: Mapping[str, Any], param: Any) -> Any:
    """The label or amount for one row: a list in the columns' order, a dict or a Series."""
    trained = model["model"]
    if hasattr(param, "keys"):
        row: Any = dict(param)
    else:
        row = list(param)
        if len(row) == len(trained.schema.columns) + 1:  # a whole row, which ends in its target
            row.pop()
    return trained.predict([row]).tolist()[0]


def evaluate(
    model: Mapping[str, Any],
    df: pd.DataFrame,
    target_label: str = "Decision",
    task: str = "test",
    silent: bool = False,
) -> dict[str, Any]:
    """ChefBoost's measures on rows that include the target. `task` names them when printed."""
    trained = model["model"]
    if (name := trained.schema.target.name) not in map(str, df.columns):
        _check_target(df, target_label)
        df = df.rename(columns={target_label: name})
    rows = encode_labelled(trained.read(df), trained.schema)
    found = metrics(trained.ensemble, rows)
    if not silent:
        print(f"On the {task} set:")
        for key, value in found.items():
            print(f"  {key}: {value.tolist() if isinstance(value, np.ndarray) else value}")
    return found


def _check_target(df: pd.DataFrame, name: str) -> None:
    if not isinstance(df, pd.DataFrame):
        raise TableError(f"df must be a pandas DataFrame, not {type(df).__name__}.")
    if list(df.columns).count(name) != 1:
        raise TableError(
            f"target_label must name one column, but it is {name!r} and the columns are "
            f"{listed(list(df.columns), 20)}."
        )
